"""A Hugging Face tokenizer, made to treat every sentence as plain text."""

import json
from itertools import chain
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ....store.errors import LexstoreError
from ..alignment import Passage, Pieces, align


class PlainTokenizer:
    """`prefix` and `suffix` are the special tokens that it usually puts around a sentence."""

    def __init__(self, tokenizer: Any) -> None:
        if getattr(tokenizer, "backend_tokenizer", None) is None:
            raise LexstoreError(
                f"{type(tokenizer).__name__} gives no character offsets, so its pieces cannot be aligned "
                f"with words. Use a copy of the model that has a tokenizer.json."
            )
        self._use(tokenizer.backend_tokenizer)
        usual = self._backend.encode("a")
        inner = [i for i, added in enumerate(usual.special_tokens_mask) if not added]
        if not inner:
            raise LexstoreError("the model's tokenizer has no vocabulary. Are its tokenizer files missing?")
        self.prefix, self.suffix = usual.ids[: inner[0]], usual.ids[inner[-1] + 1 :]
        self._unknown = tokenizer.unk_token_id
        self._control = list(set(tokenizer.all_special_ids) - {self._unknown})
        self._blank: dict[int, bool] = {}

    def _use(self, backend: Tokenizer) -> None:
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # `[SEP]` in a sentence is text
        self._backend = backend

    def ids(self, text: str) -> list[int]:
        return self._backend.encode(text, add_special_tokens=False).ids

    def pieces(self, passage: Passage) -> Pieces:
        encoded = self._backend.encode_batch(passage.texts, add_special_tokens=False)
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encoded), np.int64)
        if np.isin(ids, self._control).any() and self._hide_control_pieces():
            return self.pieces(passage)
        spans = chain.from_iterable(encoding.offsets for encoding in encoded)
        offsets = np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2)
        bounds = np.cumsum([0, *map(len, encoded)])
        word, piece = align(passage, bounds, offsets, self._are_blank(ids))
        return Pieces(ids, bounds, word, piece, int((ids == self._unknown).sum()))

    def _are_blank(self, ids: np.ndarray) -> np.ndarray:
        """Told by their text, since the offsets of a lone `▁` overlap the next word."""
        distinct, inverse = np.unique(ids, return_inverse=True)
        new = [i for i in distinct.tolist() if i not in self._blank]
        texts = self._backend.decode_batch([[i] for i in new], skip_special_tokens=False)
        self._blank.update((i, not text.replace("▁", "").strip()) for i, text in zip(new, texts, strict=True))
        return np.array([self._blank[i] for i in distinct.tolist()], bool)[inverse]

    def _hide_control_pieces(self) -> bool:
        """A unigram vocabulary (T5, XLM-R) lists `</s>` among its pieces, and would match it in text.

        Renaming them takes a second, so it waits until a text needs it. Tells whether it changed anything.
        """
        described = json.loads(self._backend.to_str())
        control, self._control = self._control, []
        if described["model"]["type"] != "Unigram":
            return False
        vocabulary = described["model"]["vocab"]
        for i in control:
            if i < len(vocabulary):
                vocabulary[i][0] = f"\U0010fffd{i}"
        self._use(Tokenizer.from_str(json.dumps(described)))
        return True
