"""Model families from tiny configs, in each precision, against transformers on one sentence."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from lexstore.ingest import encode
from lexstore.store import LexstoreError

TINY = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 64,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": 2,
    "eos_token_id": 3,
}
GROUPED = {"num_key_value_heads": 1, "head_dim": 16}
SEQ2SEQ = {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "decoder_layers": 1, "decoder_attention_heads": 2}
T5 = {"d_kv": 16, "d_ff": 32}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32}

# Each family's `model_type`, and what its config needs beside TINY.
PACKED = {
    "albert": {"embedding_size": 8},  # one block, used twice
    "bert": {},
    "camembert": {},
    "distilbert": {"hidden_dim": 32},
    "electra": {"embedding_size": 8},
    "falcon": {},
    "gemma": GROUPED,
    "gemma3_text": GROUPED,
    "gpt2": {},
    "gpt_neox": {},
    "gptj": {"rotary_dim": 8},
    "granite": GROUPED,
    "llama": GROUPED,
    "mistral": GROUPED | {"sliding_window": 20},  # shorter than some sentences
    "mixtral": GROUPED | {"num_local_experts": 2},
    "modernbert": {"cls_token_id": 2, "sep_token_id": 3, "local_attention": 40},
    "olmo2": GROUPED,
    "opt": {"ffn_dim": 32, "word_embed_proj_dim": 32},
    "phi": {},
    "phi3": {},
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "roberta": {},
    "xlm-roberta": {},
}
PADDED = {
    "bart": SEQ2SEQ,
    "bloom": {},
    "convbert": {"embedding_size": 32},  # convolves over padding
    "deberta": {},
    "deberta-v2": {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "conv_kernel_size": 3},
    "gemma2": GROUPED,
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 8},
    "longformer": {"attention_window": 8},
    "m2m_100": SEQ2SEQ,  # NLLB
    "mamba": {"state_size": 4},
    "mpnet": {"pad_token_id": 1},
    "mt5": T5,
    "t5": T5,
    "xglm": {"ffn_dim": 32},
    "xlnet": {"d_inner": 32, "d_head": 16, "max_position_embeddings": None},
}
# Models whose text side has a config of its own: that config's name, the module's path, and the rest.
COMPOSITE = {
    "clip": ("text_config", "text_model", {"vision_config": VISION}),
    "siglip": ("text_config", "text_model", {"vision_config": VISION}),
    "gemma3": ("text_config", "language_model", {"vision_config": VISION, "mm_tokens_per_image": 4}),
    "t5gemma": ("encoder", "encoder", {"decoder": TINY | GROUPED}),
}
FAMILIES = sorted({*PACKED, *PADDED, *COMPOSITE})


@pytest.fixture(scope="module")
def family(tiny_bert, tmp_path_factory):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert)

    def make(name, dtype=torch.float32, **changes):
        values = TINY | {"vocab_size": len(tokenizer)} | (PACKED | PADDED).get(name, GROUPED) | changes
        values = {key: value for key, value in values.items() if value is not None}
        if name in COMPOSITE:
            text_config, _, rest = COMPOSITE[name]
            values = {text_config: values, "vocab_size": len(tokenizer), **rest}
        folder = tmp_path_factory.mktemp(name)
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **values))
        model.to(dtype).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_matches_transformers_in_each_precision(name, family, oracle, awkward, packed_batches):
    model = family(name)
    encoded = encode(model, awkward)
    expected = oracle(model, part=COMPOSITE[name][1] if name in COMPOSITE else None).like(encoded, awkward)
    assert oracle.errors(encoded.array, expected).max() < 1e-4
    assert name in COMPOSITE or any(packed_batches) == (name in PACKED)
    for precision, most in (("float16", 0.005), ("bfloat16", 0.03)):
        errors = oracle.errors(encode(model, awkward, precision=precision).array, expected)
        assert 1e-5 < np.quantile(errors, 0.95) < most, precision


def test_the_docs_list_these_families():
    docs = (Path(__file__).parents[3] / "docs/encoding.md").read_text("utf-8")
    table = docs.split("## Models that are tested")[1].split("\n## ")[0]
    assert sorted(re.findall(r"`([\w-]+)`", "".join(re.findall(r"^\|.*", table, re.MULTILINE)))) == FAMILIES


@pytest.mark.parametrize("name", ["xglm", "gemma"])
def test_what_a_model_computes_for_itself_is_not_rounded_like_its_checkpoint(name, family, oracle, awkward):
    model = family(name, torch.bfloat16)
    encoded = encode(model, awkward)
    assert oracle.errors(encoded.array, oracle(model).like(encoded, awkward)).max() < 1e-5


def test_a_long_row_under_longrope_changes_no_other(family, oracle, awkward, stored):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [9.0] * 8}
    model = family("phi3", rope_parameters=rope, original_max_position_embeddings=16)
    encoded = encode(model, awkward)
    assert oracle.errors(encoded.array, oracle(model).like(encoded, awkward)).max() < 1e-4


def test_a_model_that_loops_over_its_blocks_is_refused(family):
    """It has more layers than blocks, so the layer that its config calls the last is a middle one."""
    loops = {"n_input_layers": 1, "n_recurrent_layers": 1, "n_output_layers": 1, "n_recurrent_loops": 2}
    with pytest.raises(LexstoreError, match="gives 4 layers, and its config says 3"):
        encode(family("dory", num_hidden_layers=3, **loops), "The seal.")
