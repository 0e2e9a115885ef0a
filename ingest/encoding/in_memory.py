"""`encode`: words and their vectors, without a store."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...query.results import Result
from ...store.errors import LexstoreError
from ..readers.sentences import Sentence, check_limits, cut
from .alignment import Passage
from .jobs import spread_sample
from .recipe import Options, Pool, Precision, recipe_for


class Encoded(Result):
    """A row for each word: `sentence` and `position`, both from 1, `word`, `start_char` and `end_char`.

    `vectors[layer]` is that layer's (rows, dim) array, in float32.
    """

    def __init__(self, table: pa.Table, vectors: dict[int, np.ndarray]) -> None:
        super().__init__(table)
        self.vectors = vectors

    @property
    def array(self) -> np.ndarray:
        """(layers, rows, dim), as `get` gives it."""
        return np.stack(list(self.vectors.values()))


def encode(
    model: str | Path,
    sentences: str | Iterable[str],
    *,
    layers: str | int = "all",
    pool: Pool = "mean",
    revision: str | None = None,
    no_bos: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    trust_remote_code: bool = False,
) -> Encoded:
    """Cut sentences into words as `ingest_corpus` does, and give the vectors that `ingest_tokens` would store.

    A word without pieces, such as a zero-width space, has no row.
    """
    passage = Passage.of(_cut_all([sentences] if isinstance(sentences, str) else sentences))
    if not len(passage.targets):
        raise LexstoreError("the sentences have no words.")
    options = Options(layers, pool, revision, no_bos, device, precision, trust_remote_code=trust_remote_code)
    recipe = recipe_for(model, options)
    from .encoder import Encoder

    encoder = Encoder(recipe, device, spread_sample(passage.texts))
    windows = encoder.prepare(passage)
    words = np.flatnonzero(windows.has_pieces)
    if not len(words):
        raise LexstoreError(f"the tokenizer of {recipe.name} drops every word of the sentences.")
    vectors: dict[int, np.ndarray] = {}
    for targets, blocks in encoder.run(windows, "float32"):
        for layer, block in blocks.items():
            if layer not in vectors:
                vectors[layer] = np.empty((len(words), block.shape[1]), np.float32)
            vectors[layer][np.searchsorted(words, targets)] = block

    sentence = passage.sentence[words]
    columns = {
        "sentence": sentence + 1,
        "position": words - np.searchsorted(passage.sentence, sentence) + 1,
        "word": passage.forms.take(words),
        "start_char": passage.spans[words, 0],
        "end_char": passage.spans[words, 1],
    }
    return Encoded(pa.table(columns), vectors)


def _cut_all(texts: Iterable[str]) -> list[Sentence]:
    sentences = []
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise LexstoreError(f"sentence {number} must be a string, and is of the type {type(text).__name__}.")
        sentences.append(check_limits(cut(text), "the sentences", number, "number"))
    return sentences
