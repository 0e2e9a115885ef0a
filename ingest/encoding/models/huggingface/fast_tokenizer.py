"""A tokenizer of the `tokenizers` library, made to treat every sentence as plain text."""

import json
from itertools import chain
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ...alignment import Split


class FastTokenizer:
    def __init__(self, tokenizer: Any) -> None:
        self._use(tokenizer.backend_tokenizer)
        self._control = list(set(tokenizer.all_special_ids) - {tokenizer.unk_token_id})
        self._blank: dict[int, bool] = {}

    def _use(self, backend: Tokenizer) -> None:
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # `[SEP]` in a sentence is text
        self._backend = backend

    def example(self) -> tuple[list[int], list[int]]:
        """The ids of a short text with the usual special tokens, and a 1 for each id that is one of those."""
        encoding = self._backend.encode("a")
        return encoding.ids, encoding.special_tokens_mask

    def split(self, texts: list[str]) -> Split:
        encoded = self._backend.encode_batch(texts, add_special_tokens=False)
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encoded), np.int64)
        if np.isin(ids, self._control).any():
            self._hide_control_pieces()
            return self.split(texts)
        spans = chain.from_iterable(encoding.offsets for encoding in encoded)
        offsets = np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2)
        offsets[self._are_blank(ids)] = 0
        return Split(ids, np.cumsum([0, *map(len, encoded)]), offsets)

    def _are_blank(self, ids: np.ndarray) -> np.ndarray:
        """Told by their text, since the offsets of a lone `▁` overlap the next word."""
        distinct, inverse = np.unique(ids, return_inverse=True)
        new = [i for i in distinct.tolist() if i not in self._blank]
        texts = self._backend.decode_batch([[i] for i in new], skip_special_tokens=False)
        self._blank.update((i, not text.replace("▁", "").strip()) for i, text in zip(new, texts, strict=True))
        return np.array([self._blank[i] for i in distinct.tolist()], bool)[inverse]

    def _hide_control_pieces(self) -> None:
        """A unigram vocabulary (T5, XLM-R) lists `</s>` among its pieces, and would match it in text.

        Renaming them takes a second, so it waits until a text needs it.
        """
        described = json.loads(self._backend.to_str())
        if described["model"]["type"] == "Unigram":
            vocabulary = described["model"]["vocab"]
            for i in self._control:
                if i < len(vocabulary):
                    vocabulary[i][0] = f"\U0010fffd{i}"
            self._use(Tokenizer.from_str(json.dumps(described)))
        self._control = []
