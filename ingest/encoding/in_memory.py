"""`encode`: words and their vectors, without a store."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...query.results import Result
from ...store.errors import LexstoreError
from ..readers.sentences import Sentence, check_limits, cut
from .alignment import Passage
from .jobs import spread_sample
from .recipe import Context, Options, Pool, Precision, recipe_for
from .stretches import stretches_of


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
    context: Context = "sentence",
    surprisal: bool = False,
    layers: str | int = "all",
    pool: Pool = "mean",
    revision: str | None = None,
    no_bos: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    trust_remote_code: bool = False,
) -> Encoded:
    """Cut sentences into words as `ingest_corpus` does, and give the vectors that `ingest_tokens` would store.

    With `context="document"` the sentences are one document. `surprisal` adds the columns `surprisal` and `entropy`.
    A word without pieces, such as a zero-width space, has no row.
    """
    options = Options(
        layers=layers,
        pool=pool,
        revision=revision,
        no_bos=no_bos,
        device=str(device),
        precision=precision,
        trust_remote_code=trust_remote_code,
        context=context,
        surprisal=surprisal,
    )
    if layers == "none" and not surprisal:
        raise LexstoreError('with layers="none" there is nothing to give. Add surprisal=True, or name some layers.')
    cut_sentences = _cut_all([sentences] if isinstance(sentences, str) else sentences)
    plain = Passage.of(cut_sentences)
    if not len(plain.targets):
        raise LexstoreError("the sentences have no words.")
    recipe = recipe_for(model, options)
    from .encoder import Encoder

    encoder = Encoder(recipe, options.device, spread_sample(plain.texts))
    windows = encoder.prepare(_as_document(cut_sentences) if context == "document" else plain)
    words = np.flatnonzero(windows.has_pieces)
    if not len(words):
        raise LexstoreError(f"the tokenizer of {recipe.name} drops every word of the sentences.")
    vectors: dict[int, np.ndarray] = {}
    bits = np.empty((2, len(words)), np.float32)  # surprisal and entropy
    for output in encoder.run(windows, "float32"):
        rows = np.searchsorted(words, output.targets)
        for layer, block in output.layers.items():
            if layer not in vectors:
                vectors[layer] = np.empty((len(words), block.shape[1]), np.float32)
            vectors[layer][rows] = block
        if surprisal:
            bits[:, rows] = output.surprisal, output.entropy

    sentence = plain.sentence[words]
    columns = {
        "sentence": sentence + 1,
        "position": words - np.searchsorted(plain.sentence, sentence) + 1,
        "word": plain.forms.take(words),
        "start_char": plain.spans[words, 0],
        "end_char": plain.spans[words, 1],
    }
    if surprisal:
        columns["surprisal"], columns["entropy"] = (pa.array(values, mask=np.isnan(values)) for values in bits)
    return Encoded(pa.table(columns), vectors)


def _as_document(sentences: list[Sentence]) -> Passage:
    """Its targets are the words of the sentences, each once and in order."""
    offsets = np.cumsum([0, *(len(sentence.text) + 1 for sentence in sentences)])
    stretches = stretches_of(np.zeros(len(sentences), np.int64), offsets)
    lines, documents = stretches.lines_of(np.unique(stretches.of_line))
    passage = Passage.of([sentences[line] for line in lines])
    is_own = stretches.of_line[lines] == documents
    return replace(passage, targets=np.flatnonzero(is_own[passage.sentence]), documents=documents)


def _cut_all(texts: Iterable[str]) -> list[Sentence]:
    sentences = []
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise LexstoreError(f"sentence {number} must be a string, and is of the type {type(text).__name__}.")
        sentences.append(check_limits(cut(text), "the sentences", number, "number"))
    return sentences
