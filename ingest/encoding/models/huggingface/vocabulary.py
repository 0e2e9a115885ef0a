"""A model's tokenizer, checked against the model, whichever way it is written."""

from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
import transformers

from .....store.errors import LexstoreError, require
from .....store.reporting import log
from ...alignment import Passage, Pieces, align
from ..hub import cannot_load
from ..network import Checkpoint
from .checkpoint import loading_options
from .fast_tokenizer import FastTokenizer
from .slow_tokenizer import SlowTokenizer

TOKENIZER_FILES = ("tokenizer*", "vocab*", "*.model", "*.spm", "*.tiktoken")
SAVE_TOKENIZER = "Save the tokenizer that it was trained with into its folder, with save_pretrained()."
SPARE_EMBEDDINGS = 2_048  # many models have some, to reach a round number
SPACE_MARKS = {"Ġ", "▁", " "}  # a space as byte-level BPE, SentencePiece and plain bytes write it


class Vocabulary:
    """`prefix` and `suffix` are the special tokens that usually stand around a sentence.

    `bos` is the start token, alone in a list, or an empty list.
    """

    def __init__(self, checkpoint: Checkpoint, config: Any) -> None:
        """`config` is that of the model's text side."""
        self._source = checkpoint.source
        self._embeddings: int = config.vocab_size
        self._tokenizer = tokenizer = _load(checkpoint)
        self._special = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
        is_fast = getattr(tokenizer, "backend_tokenizer", None) is not None
        self._splitter = FastTokenizer(tokenizer) if is_fast else SlowTokenizer(tokenizer)

        # Without its files, a tokenizer loads all the same, with its special tokens and at most a mark for spaces.
        ids, are_special = self._splitter.example()
        if len(tokenizer) <= len(self._special) + 1 or all(are_special):
            raise cannot_load(self._source, "it has no tokenizer, or one without a vocabulary", SAVE_TOKENIZER)
        self._check_size(config)
        self._check_embedded(np.array(ids))

        inner = np.flatnonzero(np.logical_not(are_special))
        self.prefix: list[int] = ids[: inner[0]]
        self.suffix: list[int] = ids[inner[-1] + 1 :]
        starts = (tokenizer.bos_token_id, getattr(config, "bos_token_id", None), tokenizer.eos_token_id)
        usable = [i for i in starts if isinstance(i, int) and i < min(len(tokenizer), self._embeddings)]
        self.bos = usable[:1]
        self.longest_input: int = tokenizer.model_max_length
        self.mask_id: int | None = tokenizer.mask_token_id
        self._ends = [tokenizer.eos_token_id, tokenizer.sep_token_id, *np.ravel(getattr(config, "eos_token_id", []))]

    def name_of(self, piece: int) -> str:
        return self._tokenizer.convert_ids_to_tokens(piece)

    def pieces(self, passage: Passage) -> Pieces:
        split = self._splitter.split(passage.texts)
        self._check_embedded(split.ids)
        word, piece = align(passage, split.bounds, split.offsets)
        return Pieces(split.ids, split.bounds, word, piece, self._tokenizer.unk_token_id)

    def word_starts(self, size: int) -> np.ndarray:
        """For each of `size` ids, whether its piece starts a word. None does if the tokenizer marks only ends."""
        ids = self._tokenizer.get_vocab()
        initials = {self.name_of(int(i))[0] for i in self._splitter.split(["a a"]).ids}
        if marks := tuple(initials & SPACE_MARKS):  # as published, this leaves out Pythia's added runs of spaces
            starts = [i for piece, i in ids.items() if piece.startswith(marks)]
        elif any(f"##{letter}" in ids for letter in ascii_lowercase):  # WordPiece marks the pieces that start none
            control = set(self._tokenizer.all_special_ids) - {self._tokenizer.unk_token_id}
            starts = [i for piece, i in ids.items() if not piece.startswith("##") and i not in control]
        else:
            starts = []
        return np.isin(np.arange(size), starts)

    def text_ends(self, size: int) -> np.ndarray:
        """For each of `size` ids, whether it ends a text."""
        return np.isin(np.arange(size), [i for i in self._ends if i in self._special])

    def random_pieces(self, count: int) -> np.ndarray:
        """Ordinary pieces to try the model on, always the same ones."""
        embedded = np.arange(min(len(self._tokenizer), self._embeddings))
        return np.random.default_rng(0).choice(np.setdiff1d(embedded, list(self._special)), count)

    def _check_embedded(self, ids: np.ndarray) -> None:
        """A token that was added without an embedding, often one for padding, does no harm until a text has it."""
        if ids.max(initial=0) >= self._embeddings:
            raise LexstoreError(
                f"the tokenizer of '{self._source}' has more pieces ({len(self._tokenizer):,}) than the model has "
                f"embeddings ({self._embeddings:,}), and {self.name_of(int(ids.max()))!r} has none. {SAVE_TOKENIZER}"
            )

    def _check_size(self, config: Any) -> None:
        """Refuse a tokenizer that is plainly another model's."""
        size = len(self._tokenizer)
        sizes = f"its tokenizer has {size:,} pieces, and the model has {self._embeddings:,} embeddings"
        if size - len(self._special) > self._embeddings:
            raise cannot_load(self._source, f"{sizes}, so they do not belong together", SAVE_TOKENIZER)
        if self._embeddings - size > max(SPARE_EMBEDDINGS, size // 10):
            # That alone proves nothing, since a model trained from scratch may keep its family's usual size.
            marks = (getattr(config, f"{name}_token_id", None) for name in ("pad", "bos", "eos"))
            if any(isinstance(i, int) and 0 <= i < size and i not in self._special for i in marks):
                raise cannot_load(self._source, f"{sizes} and other special tokens", SAVE_TOKENIZER)
            log.warning("Check that '%s' has the tokenizer that it was trained with: %s.", self._source, sizes)


def _load(checkpoint: Checkpoint) -> Any:
    options = loading_options(checkpoint)
    folder = Path(checkpoint.source, options["subfolder"])
    if checkpoint.is_folder and not any(any(folder.glob(pattern)) for pattern in TOKENIZER_FILES):
        raise cannot_load(checkpoint.source, "it has no tokenizer", SAVE_TOKENIZER)
    try:
        return transformers.AutoTokenizer.from_pretrained(checkpoint.source, **options)
    except (ImportError, ValueError) as error:
        if "tiktoken" in str(error):  # which transformers tries when it could not read a SentencePiece model
            require("sentencepiece", "ingest")
        raise
