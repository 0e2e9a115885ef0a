"""Import vectors that another tool made for the tokens of a corpus."""

from dataclasses import replace as changed
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...store.catalog import Store
from ...store.errors import LexstoreError, listing
from ...store.provenance import Settings, Space
from ...store.reporting import log, progress
from ...store.segments import token_keys
from ...store.snapshot import Snapshot
from ...store.spaces import writing
from ..readers.vectors_hdf5 import SentenceVectors, open_hdf5

BATCH_VALUES = 1 << 23
SEGMENT_BATCHES = 64

# By rowid, since a replaced corpus keeps the ids of its unchanged sentences wherever they now stand.
SENTENCES = """
    SELECT list(token_id ORDER BY position) AS token_ids, string_agg(form, ' ' ORDER BY position) AS text
    FROM tokens JOIN sentences USING (sentence_id)
    WHERE sentences.corpus = ? GROUP BY sentences.rowid ORDER BY sentences.rowid"""


def import_tokens(store: Store, space: Space, path: Path, corpus: str, replace: bool) -> dict[str, int]:
    """Data set `i` of the HDF5 file belongs to the corpus's sentence `i`, counted from 0."""
    snapshot = Snapshot(store)
    snapshot.check_corpus(corpus)
    sentences = snapshot.table(SENTENCES, corpus)
    token_ids = sentences["token_ids"].combine_chunks()
    with open_hdf5(path) as file:
        _check(file, sentences, corpus)
        layers = tuple(range(file.layers))
        space = changed(space, layers=layers, depth=layers[-1], settings=Settings(corpus=corpus))
        indices, lengths = np.array(list(file.lengths.items())).T
        batch_of = np.cumsum(lengths) * file.layers * file.dim // BATCH_VALUES
        batches = np.split(indices, np.flatnonzero(np.diff(batch_of)) + 1)
        rows = 0
        with (
            writing(store, space, replace=replace) as writer,
            progress(f"Reading {path.name}", len(indices)) as advance,
        ):
            for start in range(0, len(batches), SEGMENT_BATCHES):
                segment = writer.new_segment()
                held, lacking = [], []
                for batch in batches[start : start + SEGMENT_BATCHES]:
                    vectors = np.concatenate([file.read(index) for index in batch], axis=1)
                    ids = token_ids.take(batch).flatten().to_numpy()
                    absent = np.isnan(vectors[0, :, 0])
                    segment.append({layer: vectors[layer, ~absent] for layer in layers})
                    held.append(ids[~absent])
                    lacking.append(ids[absent])
                    advance(len(batch))
                writer.add(segment.finish(token_keys(np.concatenate(held), np.concatenate(lacking))))
                rows += sum(map(len, held))
    if without := int(lengths.sum()) - rows:
        log.warning("Tokens that are NaN throughout, and so have no vector: %s.", f"{without:,}")
    if left := len(sentences) - len(indices):
        log.warning("%s has no data set for %d of the %d sentences of '%s'.", path, left, len(sentences), corpus)
    return {
        "rows": rows,
        "dim": file.dim,
        "layers": file.layers,
        "sentences": len(indices),
        "without_pieces": without,
    }


def _check(file: SentenceVectors, sentences: pa.Table, corpus: str) -> None:
    """Refuse a file whose sentences are not the corpus's, in its order and cut into the same words."""
    texts: list[str] = sentences["text"].to_pylist()
    lengths = sentences["token_ids"].combine_chunks().value_lengths().to_pylist()
    remedy = "Load the very sentences that were encoded, in their order and with the same words, as CoNLL-U."
    known = set(texts)
    reworded = []
    for index, length in file.lengths.items():
        if index >= len(texts):
            raise LexstoreError(
                f"{file.path} has a data set {index}, but corpus '{corpus}' has only {len(texts):,} "
                f"sentences, and data sets count from 0. {remedy}"
            )
        ours = f"sentence {index + 1} of '{corpus}' ({texts[index][:60]!r})"
        if length != lengths[index]:
            raise LexstoreError(
                f"{file.path}: data set {index} has {length} words, but {ours} has {lengths[index]}. {remedy}"
            )
        # Tools record a sentence in their own spelling, so only another sentence's text proves a fault.
        if (text := file.texts.get(index, texts[index])) != texts[index]:
            if text in known:
                raise LexstoreError(f"{file.path}: data set {index} is for {text[:60]!r}, not {ours}. {remedy}")
            reworded.append(f"{text[:60]!r} for {ours}")
    if reworded:
        log.warning("%s spells sentences otherwise: %s. Check the corpus.", file.path, listing(reworded, 2))
