"""Import a file of vectors as a space."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ...query.connection import Rows
from ...query.results import Result
from ...store.catalog import Store
from ...store.chunks import checksum_of
from ...store.errors import LexstoreError, listing, require
from ...store.reporting import Advance, log, progress
from ...store.segments import word_keys
from ...store.spaces import writing
from ...store.vectors import Space
from ..encoding.word_types import words_in
from ..readers.running_text import lowered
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


def ingest_vectors(
    store: Store,
    space: str,
    file: str | Path,
    *,
    words: Rows = None,
    corpus: str | None = None,
    replace: bool = False,
) -> Result:
    """Import word2vec, GloVe or fastText vectors, or with `corpus` its tokens' vectors from HDF5.

    `words` keeps only the words of those rows, and a fastText model builds the ones it has not seen.
    The result counts the rows stored, and the keys that were repaired, repeated or not found.
    """
    start, path = time.perf_counter(), Path(file).expanduser()
    if vector_format(path) != "hdf5" and corpus is not None:
        raise LexstoreError(f"--corpus takes token vectors in HDF5, which {path} is not. Leave --corpus out.")
    if corpus is not None and words is not None:
        raise LexstoreError("--words picks from a file of word vectors. With --corpus, leave it out.")
    wanted = None if words is None else words_in(store, words)
    revision = checksum_of(path)
    if corpus is None:
        settings = {} if wanted is None else {"words": len(wanted)}
        counts = _import_words(
            store, Space(space, "type", path.name, revision, settings=settings), path, wanted, replace
        )
    else:
        require("h5py", "hdf5")
        from .token_vectors import import_tokens

        counts = import_tokens(store, Space(space, "token", path.name, revision), path, corpus, replace)
    return Result.of([{"space": space, **counts, "seconds": time.perf_counter() - start}])


def _import_words(store: Store, space: Space, path: Path, wanted: list[str] | None, replace: bool) -> dict[str, int]:
    noted: Noted = {kind: [] for kind in NOTES}
    rows = dim = 0
    with writing(store, space, replace=replace) as writer:
        with progress(f"Reading {path.name}", path.stat().st_size) as advance:
            if wanted is None:
                blocks = _distinct(vector_blocks(path, advance), noted)
            else:
                blocks = _chosen(path, wanted, noted, advance)
            segment, keys = writer.new_segment(), []
            for block in blocks:
                if len(keys) >= SEGMENT_WORDS:
                    writer.add(segment.finish(word_keys(keys)))
                    segment, keys = writer.new_segment(), []
                segment.append({0: block.vectors})
                keys += block.words
                rows, dim = rows + len(block.words), block.vectors.shape[1]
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
    recent, older = set(), np.array([hash("")])
    for block in blocks:
        words, rows = [normalize("NFC", word) for word in block.words], []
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


def _chosen(path: Path, wanted: list[str], noted: Noted, advance: Advance) -> Iterator[Block]:
    """The keys that the store's lookup would pick for `wanted` from the whole file, then the words built."""
    folds = lowered(wanted).to_pylist()
    asked = set(folds)

    def matching(keys: Iterable[str]) -> list[int]:
        return [i for i, fold in enumerate(lowered(list(keys)).to_pylist()) if fold in asked]

    with ExitStack() as stack:
        model = stack.enter_context(open_fasttext(path)) if vector_format(path) == "fasttext" else None
        if model:
            candidates = model.known(matching(map(decode_key, model.keys)))
        else:
            candidates = (block.take(matching(block.words)) for block in vector_blocks(path, advance))
        blocks = list(_distinct(candidates, noted))

        keys = [key for block in blocks for key in block.words]
        exact, caseless = set(keys), {}
        for key, fold in zip(keys, lowered(keys).to_pylist(), strict=True):
            if key == fold or fold not in caseless:  # Lower case wins, and then the earliest.
                caseless[fold] = key
        picks = [word if word in exact else caseless.get(fold) for word, fold in zip(wanted, folds, strict=True)]
        picked = set(picks)
        for block in blocks:
            if rows := [row for row, key in enumerate(block.words) if key in picked]:
                yield block.take(rows)

        lacking = [word for word, pick in zip(wanted, picks, strict=True) if pick is None]
        for block in model.unseen(list(filter(None, lacking))) if model else ():
            noted["from_ngrams"] += block.words
            yield block
        built = set(noted["from_ngrams"])
        noted["not_found"] = [word for word in lacking if word not in built]
