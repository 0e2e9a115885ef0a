"""Import a file of vectors as a space."""

import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ...query.connection import Rows
from ...query.results import Result, table_of
from ...store.actions import recorded
from ...store.casing import fold, fold_array
from ...store.catalog import Store
from ...store.chunks import checksum_of
from ...store.errors import LexstoreError, listing, require
from ...store.provenance import Settings, Space
from ...store.reporting import log, progress
from ...store.segments import word_keys
from ...store.spaces import SpaceWriter, writing
from ..encoding.word_types import words_in
from ..readers.files import paths_of
from ..readers.vectors import vector_blocks, vector_format
from ..readers.vectors_block import Block, decode_key
from ..readers.vectors_fasttext import open_fasttext

SEGMENT_WORDS = 250_000

NOTES = {
    "repaired": "Keys that are not valid UTF-8, kept with the stray bytes spelled out",
    "repeated": "Keys that repeat an earlier one, exactly or in NFC, whose first vector is kept",
    "unnamed": "Vectors with an empty key, left out",
    "phrases": "Keys with spaces in them",
    "from_ngrams": "Words outside the vocabulary, built from their n-grams",
    "not_found": "Words that the file lacks",
}
Noted = dict[str, list[str]]  # the keys that each of NOTES is about


@recorded
def ingest_vectors(
    store: Store,
    space: str,
    file: str | Path,
    *,
    encoding: str | None = None,
    words: Rows = None,
    corpus: str | None = None,
    replace: bool = False,
) -> Result:
    """Import word2vec, GloVe or fastText vectors, or with `corpus` its tokens' vectors from HDF5.

    `encoding` is that of text which is not UTF-8.
    `words` keeps only the words of those rows, and a fastText model builds the ones it has not seen.
    The result counts the rows stored, and the keys that were repaired, repeated or not found.
    """
    start = time.perf_counter()
    [path] = paths_of(file)
    file_format = vector_format(path)
    if file_format != "hdf5" and corpus is not None:
        raise LexstoreError(f"--corpus takes token vectors in HDF5, which {path} is not. Leave --corpus out.")
    if encoding is not None and file_format != "text":
        raise LexstoreError(f"--encoding is for vectors as text, and {path} is binary. Leave it out.")
    if corpus is not None and words is not None:
        raise LexstoreError("--words picks from a file of word vectors. With --corpus, leave it out.")
    wanted = None if words is None else words_in(store, words)
    revision = checksum_of(path)
    if corpus is None:
        settings = Settings(words=None if wanted is None else len(wanted))
        with writing(store, Space(space, "type", path.name, revision, settings=settings), replace=replace) as writer:
            counts = _import_words(writer, path, encoding, wanted)
    else:
        require("h5py", "hdf5")
        from .token_vectors import import_tokens

        counts = import_tokens(store, Space(space, "token", path.name, revision), path, corpus, replace)
    table = table_of([{"space": space, **counts, "seconds": time.perf_counter() - start}])
    return Result(table, brief=["space", *(name for name, count in counts.items() if count), "seconds"])


def _import_words(writer: SpaceWriter, path: Path, encoding: str | None, wanted: list[str] | None) -> dict[str, int]:
    noted: Noted = {kind: [] for kind in NOTES}
    rows = dim = 0
    segment = writer.new_segment()
    keys: list[str] = []
    with progress(f"Reading {path.name}", path.stat().st_size) as advance:
        blocks = vector_blocks(path, advance, encoding)
        for block in _distinct(blocks, noted) if wanted is None else _chosen(path, blocks, wanted, noted):
            if len(keys) >= SEGMENT_WORDS:
                writer.add(segment.finish(word_keys(keys)))
                segment = writer.new_segment()
                keys = []
            segment.append({0: block.vectors})
            keys += block.words
            rows += len(block.words)
            dim = block.vectors.shape[1]
    if not rows:
        asked = f" of --words ({listing(wanted)})" if wanted is not None else ""
        raise LexstoreError(f"{path} has no vector for any word{asked}. Check the file and the words.")
    writer.add(segment.finish(word_keys(keys)))
    for kind, words in noted.items():
        if words:
            say = log.info if kind in ("phrases", "from_ngrams") else log.warning
            say("%s: %s (%s).", NOTES[kind], f"{len(words):,}", listing([repr(word) for word in words]))
    return {"rows": rows, "dim": dim} | {kind: len(words) for kind, words in noted.items()}


def _distinct(blocks: Iterable[Block], noted: Noted) -> Iterator[Block]:
    """The blocks in NFC, with the first vector of each key. None is empty."""
    # A set of millions of strings would outweigh all else, so older keys are kept as sorted 64-bit hashes.
    recent: set[str] = set()
    older = np.array([hash("")])
    for block in blocks:
        words = [normalize("NFC", word) for word in block.words]
        rows = []
        hashes = np.fromiter(map(hash, words), np.int64, len(words))
        is_old = older.take(older.searchsorted(hashes), mode="clip") == hashes
        for row, (word, old) in enumerate(zip(words, is_old.tolist(), strict=True)):
            if old or word in recent:
                noted["repeated" if word else "unnamed"].append(word)
            else:
                recent.add(word)
                rows.append(row)
        if len(recent) >= SEGMENT_WORDS:
            older = np.sort(np.append(older, np.fromiter(map(hash, recent), np.int64)))
            recent.clear()
        noted["repaired"] += block.repaired
        noted["phrases"] += [word for word in words if " " in word]
        if rows:
            yield Block(words, block.vectors).take(rows)


def _chosen(path: Path, blocks: Iterable[Block], wanted: list[str], noted: Noted) -> Iterator[Block]:
    """The keys that the store's lookup would pick for `wanted` from the whole file, then the words built."""
    asked = set(map(fold, wanted))

    def matching(keys: Iterable[str]) -> list[int]:
        return [row for row, key in enumerate(fold_array(list(keys)).to_pylist()) if key in asked]

    with open_fasttext(path) if vector_format(path) == "fasttext" else nullcontext() as model:
        if model:
            candidates = model.known(matching(map(decode_key, model.keys)))  # without computing the others
        else:
            candidates = (block.take(matching(block.words)) for block in blocks)
        found = list(_distinct(candidates, noted))
        picks = _picks([key for block in found for key in block.words], wanted)
        picked = set(picks.values())
        for block in found:
            if rows := [row for row, key in enumerate(block.words) if key in picked]:
                yield block.take(rows)

        lacking = [word for word in wanted if word not in picks]
        for block in model.unseen(list(filter(None, lacking))) if model else ():
            noted["from_ngrams"] += block.words
            yield block
        built = set(noted["from_ngrams"])
        noted["not_found"] = [word for word in lacking if word not in built]


def _picks(keys: list[str], wanted: list[str]) -> dict[str, str]:
    """The key for each wanted word that has one: itself, else the one in lower case, else the earliest in any."""
    caseless: dict[str, str] = {}
    for key in sorted(keys, key=lambda key: key != key.lower()):
        caseless.setdefault(fold(key), key)
    exact = set(keys)
    return {word: word if word in exact else caseless[fold(word)] for word in wanted if fold(word) in caseless}
