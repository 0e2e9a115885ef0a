"""Surprisal and entropy, against published values and against transformers on one text at a time."""

import csv
import re
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest
import torch
import transformers
from tokenizers import CharBPETokenizer, SentencePieceBPETokenizer

from lexstore.ingest.encoding import devices, encoder, prediction
from lexstore.ingest.readers.sentences import cut
from lexstore.store import LexstoreError

NATS_PER_BIT = np.log(2)
TEXTS = ['She wrote "otter" twice.', "I don't know.", "I don't  mind, café 😀", "Hi", "The seal broke the seal.", "7 é"]
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
GROUPED = {"num_key_value_heads": 1, "head_dim": 8}

# Heads that scale, cap, add a bias, narrow the states first, or sit on a model that cannot be packed.
CAUSAL = {
    "llama": GROUPED,
    "cohere": {"logit_scale": 3.0},
    "granite": GROUPED | {"logits_scaling": 0.3},
    "gemma2": GROUPED | {"final_logit_softcapping": 0.5},
    "phi": {},
    "opt": {"ffn_dim": 16, "word_embed_proj_dim": 8},
    "bloom": {},
    "mamba": {"state_size": 4},
}
MASKED = {"bert": {}, "distilbert": {"hidden_dim": 16}, "albert": {"embedding_size": 8}, "deberta-v2": {}}


@pytest.fixture(scope="module")
def tokenizers(tiny_bert, tiny_gpt2, sentences):
    """By their marks."""
    special = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    found = {}
    for mark, trained in (("▁", SentencePieceBPETokenizer()), ("</w>", CharBPETokenizer())):
        trained.train_from_iterator(sentences, 300, special_tokens=list(special.values()), show_progress=False)
        found[mark] = transformers.PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer, **special)
    for mark, model in (("Ġ", tiny_gpt2), ("##", tiny_bert)):
        found[mark] = transformers.AutoTokenizer.from_pretrained(model)
    return found


@pytest.fixture(scope="module")
def language_model(tokenizers, tmp_path_factory):
    def make(family, mark="Ġ", loader=None, **changes):
        tokenizer = tokenizers["##" if family in MASKED else mark]
        marks = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
        values = TINY | marks | {"max_position_embeddings": 48, "initializer_range": 0.3, "init_std": 0.3}
        values |= (CAUSAL | MASKED).get(family, {}) | changes
        config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **values)
        torch.manual_seed(0)
        loader = loader or (
            transformers.AutoModelForMaskedLM if family in MASKED else transformers.AutoModelForCausalLM
        )
        model = loader.from_config(config)
        for name, weight in model.named_parameters():
            if name.endswith("bias"):
                torch.nn.init.normal_(weight, std=0.3)
        folder = tmp_path_factory.mktemp(family)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(autouse=True)
def _several_blocks_of_logits(monkeypatch, request):
    if "data" not in request.fixturenames:
        monkeypatch.setattr(prediction, "NARROWEST_BLOCK", 70)
        monkeypatch.setitem(devices.TUNINGS, "cpu", replace(devices.TUNINGS["cpu"], logits=1))


def written(text):
    """A sentence whose tokens are what stands between spaces."""
    words = list(re.finditer(r"\S+", text))
    return replace(cut(text), forms=[word[0] for word in words], spans=[word.span() for word in words])


def entropies(log_p):
    return -(log_p.exp() * log_p).sum(-1)


class PlainCausal:
    """P(word) = P(its pieces) x P(a boundary follows) / P(a boundary came before), in float64."""

    def __init__(self, model, mark):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        names = self.tokenizer.convert_ids_to_tokens(range(self.model.config.vocab_size))
        self.starts = torch.tensor([str(name).startswith(mark) for name in names])
        self.ends = self.starts.index_fill(0, torch.tensor(self.tokenizer.eos_token_id), True)

    @torch.no_grad()
    def __call__(self, text, bos=True):
        """(2, written words): surprisal and entropy in bits."""
        pieces = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        ids = pieces["input_ids"]
        log_p = self.model(torch.tensor([[self.tokenizer.bos_token_id] * bos + ids])).logits[0].double().log_softmax(-1)
        if not bos:
            log_p = torch.cat([log_p[:1] * np.nan, log_p])
        boundary = log_p[:, self.ends].logsumexp(-1)
        if not self.starts[ids[0]]:
            boundary[0] = log_p[0, ~self.starts].logsumexp(-1)
        piece_ends = [end for _, end in pieces["offset_mapping"]]
        edges = [0, *np.searchsorted(piece_ends, [end for _, end in written(text).spans], "right")]
        of_piece = log_p[range(len(ids)), ids]
        surprisal = [boundary[a] - of_piece[a:b].sum() - boundary[b] for a, b in pairwise(edges)]
        return np.array([surprisal, entropies(log_p)[edges[:-1]]]) / NATS_PER_BIT


@pytest.mark.parametrize(("family", "mark"), [*((family, "Ġ") for family in CAUSAL), ("llama", "▁")])
def test_a_causal_model_equals_the_plain_computation(language_model, reader, packed_batches, family, mark):
    model = language_model(family, mark)
    found = reader(model, surprisal=True, layers="none")(map(written, TEXTS))
    expected = np.hstack(list(map(PlainCausal(model, mark), TEXTS)))
    np.testing.assert_allclose([found.surprisal, found.entropy], expected, atol=1e-3)
    assert not hasattr(found, "vectors")


@torch.no_grad()
def test_pieces_that_mark_the_end_of_a_word_need_no_correction(language_model, reader):
    model = language_model("llama", "</w>")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer("The seal broke")["input_ids"]]])
    mean_nats = transformers.AutoModelForCausalLM.from_pretrained(model)(ids, labels=ids).loss.item()
    found = reader(model, surprisal=True)(["The seal broke"])
    assert found.surprisal.sum() * NATS_PER_BIT == pytest.approx(mean_nats * (ids.numel() - 1), abs=1e-3)


def test_the_tokens_of_a_written_word_sum_to_it_and_a_shared_piece_counts_once(language_model, reader):
    read = reader(language_model("llama"), surprisal=True)
    text = 'The seal, "the otter".'
    tokens = [(0, 1), (1, 3), (4, 8), (4, 8), (8, 9), (10, 11), (11, 14), (15, 20), (20, 21), (21, 22)]
    split = read([replace(cut(text), forms=[text[a:b] for a, b in tokens], spans=tokens)])
    whole = read([written(text)])
    np.testing.assert_allclose(np.add.reduceat(split.surprisal, [0, 2, 5, 7]), whole.surprisal, atol=1e-4)
    assert (split.surprisal == 0).tolist() == [False, True, False, True, *[False] * 6]  # `The` is one piece


@pytest.mark.parametrize("family", ["llama", "bert"])
def test_vectors_and_surprisal_change_neither_each_other_nor_with_the_targets(language_model, reader, family):
    model = language_model(family)
    read = reader(model, surprisal=True, layers="0,1")
    both = read(TEXTS)
    np.testing.assert_allclose(both.vectors, reader(model, layers="0,1")(TEXTS).vectors, atol=1e-5)
    np.testing.assert_allclose(both.surprisal, reader(model, surprisal=True, layers="none")(TEXTS).surprisal, atol=1e-4)
    some = [9, 0, 3, 3, 21]
    np.testing.assert_allclose(read(TEXTS, targets=some).surprisal, both.surprisal[some], atol=1e-4)


def test_without_a_start_token_the_first_word_has_none(language_model, reader):
    model = language_model("llama")
    found = reader(model, surprisal=True, no_bos=True)(map(written, TEXTS))
    expected = np.hstack([PlainCausal(model, "Ġ")(text, bos=False) for text in TEXTS])
    np.testing.assert_allclose([found.surprisal, found.entropy], expected, atol=1e-3)
    assert np.isnan(found.surprisal).sum() == len(TEXTS)


def test_past_the_limit_a_word_is_foreseen_from_at_least_half_a_window(language_model, reader, sentences):
    model, story = language_model("llama"), [written(text) for text in sentences[:12]]
    read, plain = reader(model, surprisal=True), PlainCausal(model, "Ġ")
    found = read(story, documents=[0] * 12)
    ids = plain.tokenizer(" ".join(sentences[:12]))["input_ids"]
    assert len(ids) > 2 * 47 and not np.isnan(found.surprisal).any()
    for words, window in ((slice(5), ids[:47]), (slice(-5, None), ids[-47:])):
        expected = plain(plain.tokenizer.decode(window))[0]
        np.testing.assert_allclose(found.surprisal[words], expected[words], atol=1e-3)

    endless = read([written(f"The {'xq' * 40} broke the seal")])
    assert np.isnan(endless.surprisal).tolist() == [False, True, False, False, False]


@torch.no_grad()
def plain_masked(model, text):
    """(2, tokens), hiding each piece and the rest of its token."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForMaskedLM.from_pretrained(model)
    pieces = tokenizer(text, return_offsets_mapping=True)
    found = []
    for start, end in written(text).spans:
        own = [i for i, (a, b) in enumerate(pieces["offset_mapping"]) if start <= a < b <= end]
        copies = torch.tensor([pieces["input_ids"]] * len(own))
        for copy in range(len(own)):
            copies[copy, own[copy:]] = tokenizer.mask_token_id
        log_p = network(copies).logits[range(len(own)), own].log_softmax(-1)
        found.append([-log_p[range(len(own)), [pieces["input_ids"][i] for i in own]].sum(), entropies(log_p)[0]])
    return np.array(found).T / NATS_PER_BIT


@pytest.mark.parametrize("family", MASKED)
def test_a_masked_model_hides_each_piece_and_the_rest_of_its_word(language_model, reader, packed_batches, family):
    model = language_model(family)
    found = reader(model, surprisal=True)(map(written, TEXTS[:2]))
    expected = np.hstack([plain_masked(model, text) for text in TEXTS[:2]])
    np.testing.assert_allclose([found.surprisal, found.entropy], expected, atol=1e-3)


@pytest.mark.parametrize("family", ["llama", "bert"])
@pytest.mark.parametrize(("precision", "most"), [("float16", 0.05), ("bfloat16", 0.4)])
def test_logits_far_from_zero_survive_half_precision(language_model, reader, family, precision, most):
    model = language_model(family)
    exact = reader(model, surprisal=True)(TEXTS)
    read = reader(model, surprisal=True, precision=precision)
    projection = read.encoder.network.module.get_output_embeddings()
    bias = torch.zeros(projection.out_features) if projection.bias is None else projection.bias.float()
    projection.bias = torch.nn.Parameter(bias - 2_000, requires_grad=False)  # which changes no probability
    assert 1e-5 < np.abs(read(TEXTS).surprisal - exact.surprisal).max() < most


@pytest.mark.parametrize(("bits", "passes"), [([0.05] * 3, True), ([0.03] * 200, False), ([0.2], False)])
def test_auto_takes_half_precision_only_if_it_keeps_the_surprisal(bits, passes):
    assert encoder.are_close_enough(np.empty(0), np.append(np.full(3_000, 0.001), bits)) == passes


def test_a_tied_head_is_the_table_of_embeddings_itself(tiny_gpt2, reader):
    module = reader(tiny_gpt2, surprisal=True, precision="float16").encoder.network.module
    assert module.lm_head.weight.data_ptr() == module.transformer.wte.weight.data_ptr()


@pytest.mark.parametrize(
    ("family", "loader", "changes", "cause"),
    [
        ("bert", "AutoModel", {}, r"no trained language-model head \(it lacks cls\."),
        ("llama", "AutoModel", {}, r"no trained language-model head \(it lacks lm_head"),
        ("gpt2", "AutoModelForSequenceClassification", {}, "trained for another task"),
        ("t5", "AutoModel", {"d_kv": 8, "d_ff": 8}, "encoder-decoder"),
        ("splinter", "AutoModel", {}, "'splinter' has no language-model head"),
        ("bert-generation", "AutoModelForCausalLM", {}, "it reads ahead"),
    ],
)
def test_a_model_without_a_trained_head_is_refused(language_model, reader, family, loader, changes, cause):
    model = language_model(family, loader=getattr(transformers, loader), **changes)
    with pytest.raises(LexstoreError, match=f"cannot give surprisal: .*{cause}"):
        reader(model, surprisal=True)


def test_so_is_a_tied_head_whose_model_was_tuned_to_embed_sentences(language_model, reader):
    model = language_model("llama", tie_word_embeddings=True)
    (model / "modules.json").write_text('[{"path": "", "type": "sentence_transformers.models.Transformer"}]')
    with pytest.raises(LexstoreError, match="a sentence-transformers model"):
        reader(model, surprisal=True)


def test_out_of_memory_a_masked_model_reads_fewer_copies_of_one_sentence(language_model, reader, monkeypatch):
    read = reader(language_model("bert"), surprisal=True)
    expected, run = read(TEXTS[:1]).surprisal, read.encoder.network.run

    def scarce(batch, *rest):
        if len(batch.ids) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        run(batch, *rest)

    monkeypatch.setattr(read.encoder.network, "run", scarce)
    np.testing.assert_allclose(read(TEXTS[:1]).surprisal, expected, atol=1e-4)


def test_elmo_is_refused(data, reader):
    with pytest.raises(LexstoreError, match="hold no language-model head"):
        reader(data / "elmo", surprisal=True)


@pytest.mark.parametrize(
    ("model", "file"), [("openai-community/gpt2", "gpt2-small"), ("EleutherAI/pythia-70m", "pythia-70m")]
)
def test_provos_published_surprisals(data, reader, model, file):
    with (data / f"provo/provo-{file}.tsv").open(encoding="utf-8") as table:
        texts = [list(rows) for _, rows in groupby(csv.DictReader(table, delimiter="\t"), lambda row: row["text_id"])]
    rows = texts[2]  # after one of its full stops, a run of spaces is likely enough to matter
    story = [written(sentence) for sentence in re.split(r"(?<=\.) ", " ".join(row["word"] for row in rows))]
    found = reader(model, surprisal=True, layers="none")(story, documents=[0] * len(story))
    assert len(story) > 1
    np.testing.assert_allclose(found.surprisal * NATS_PER_BIT, [float(row["surprisal"]) for row in rows], atol=0.01)


def test_berts_pseudo_surprisal_is_that_of_minicons(data, reader):
    found = reader("google-bert/bert-base-uncased", surprisal=True, layers="none")(["The traveler lost the souvenir."])
    assert found.surprisal.sum() * NATS_PER_BIT == pytest.approx(32.78, abs=0.01)
