"""A corpus as numbers: read once, spooled to a temporary file, and replayed for each epoch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ...store.errors import LexstoreError
from ...store.reporting import progress
from ..readers.conllu import is_conllu
from ..readers.running_text import (
    Files,
    Indices,
    lowered,
    paths_of,
    read_blocks,
    total_bytes,
    treebank_batches,
)
from ..readers.sentences import Sentence
from .settings import WINDOW, Training

Vectors = NDArray[np.floating]


@dataclass(frozen=True)
class Vocabulary:
    """The entries that are frequent enough, most frequent first. An entry's id is its place here."""

    entries: list[str]
    counts: Indices  # (entries,)
    ids: Indices  # (spooled numbers,) the id of each, or -1 for a rare one
    chances: NDArray[np.float32]  # (spooled numbers,) that an occurrence survives subsampling

    def survivors(self, numbers: Indices, rng: np.random.Generator) -> NDArray[np.bool_]:
        return rng.random(len(numbers), np.float32) < self.chances[numbers]


class Tally(dict[str, int]):
    """Numbers strings as they are first seen, and counts them."""

    def __init__(self) -> None:
        self.counts = np.zeros(0, np.int64)

    def __missing__(self, entry: str) -> int:
        self[entry] = number = len(self)
        return number

    def numbers(self, entries: list[str]) -> Indices:
        return np.fromiter(map(self.__getitem__, entries), np.int32, len(entries))

    def count(self, numbers: Indices) -> None:
        if len(self) > len(self.counts):
            self.counts = np.pad(self.counts, (0, len(self)))
        np.add.at(self.counts, numbers, 1)

    def vocabulary(self, settings: Training, what: str) -> Vocabulary:
        entries = list(self)
        frequent = [n for n in np.flatnonzero(self.counts >= settings.min_count) if is_word(entries[n])]
        if len(frequent) < 2:
            raise LexstoreError(
                f"fewer than two {what} occur {settings.min_count:,} times or more. "
                "Lower --min-count, or give more text."
            )
        frequent.sort(key=lambda number: (-self.counts[number], entries[number]))
        counts = self.counts[frequent]
        ids, chances = np.full(len(entries), -1, np.int32), np.zeros(len(entries), np.float32)
        ids[frequent] = np.arange(len(frequent))
        rarity = settings.subsample * counts.sum() / counts
        chances[frequent] = np.sqrt(rarity) + rarity if settings.subsample else 1  # as word2vec has it
        return Vocabulary([entries[number] for number in frequent], counts, ids, chances)


@dataclass(frozen=True)
class Pairs:
    """Occurrences of a word with a context, in corpus order. Each array is (pairs,)."""

    words: Indices
    contexts: Indices
    distances: Indices  # in words; 1 for a dependency


class Spool:
    """Pairs of integer arrays in a file, so that memory does not follow the corpus."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.size = file, 0

    def append(self, first: Indices, second: Indices) -> None:
        try:
            for array in first, second:
                np.save(self.file, array.astype(np.int32))
        except OSError as error:
            raise LexstoreError(
                f"the temporary copy of the corpus cannot be written ({error}). "
                "Set TMPDIR to a folder with room for 4 bytes a word, or 16 with dependency contexts."
            ) from None
        self.size = self.file.tell()

    def __iter__(self) -> Iterator[tuple[Indices, Indices, float]]:
        """Each pair of arrays, and its share of the whole."""
        self.file.seek(0)
        while (start := self.file.tell()) < self.size:
            yield np.load(self.file), np.load(self.file), (self.file.tell() - start) / self.size


class WindowCorpus:
    """Running words. A word's contexts are its neighbours in the sentence."""

    def __init__(self, files: Files, settings: Training, file: IO[bytes]) -> None:
        tally, self.spool, self.sentence_count = Tally(), Spool(file), 0
        for _, block in read_blocks(files, "Reading"):
            numbers = tally.numbers(block.forms.to_pylist())[block.words]
            tally.count(numbers)
            self.spool.append(numbers, block.bounds)
            self.sentence_count += len(block.bounds) - 1
        self.words = self.contexts = tally.vocabulary(settings, "words")
        self.paired = np.zeros(len(self.words.entries), bool)  # whether a pass has given the word a context

    def sentences(self, rng: np.random.Generator) -> Iterator[tuple[Indices, Indices, float]]:
        """One subsampled pass: each block's word ids, its sentences' bounds, and its share of the corpus."""
        for numbers, bounds, share in self.spool:
            kept = np.flatnonzero(self.words.survivors(numbers, rng))
            ids, bounds = self.words.ids[numbers[kept]], np.searchsorted(kept, bounds)
            self.paired[ids[np.repeat(np.diff(bounds) > 1, np.diff(bounds))]] = True
            yield ids, bounds, share

    def pairs(self, rng: np.random.Generator) -> Iterator[tuple[Pairs, float]]:
        """One subsampled pass: each block's pairs, and its share of the corpus."""
        steps = np.array([step for step in range(-WINDOW, WINDOW + 1) if step], np.int32)
        for ids, bounds, share in self.sentences(rng):
            lengths = np.diff(bounds)
            place = np.arange(len(ids)) - np.repeat(bounds[:-1], lengths)
            beside = place[:, None] + steps
            at, step = np.nonzero((beside >= 0) & (beside < np.repeat(lengths, lengths)[:, None]))
            yield Pairs(ids[at], ids[at + steps[step]], np.abs(steps)[step]), share


class DependencyCorpus:
    """Treebanks. A word's contexts are its head and its dependents."""

    def __init__(self, files: Files, settings: Training, file: IO[bytes]) -> None:
        paths = paths_of(files)
        remedy = f"{settings.context} contexts need dependencies. Parse the text, or use --context w2."
        if unparsed := next((path for path in paths if not is_conllu(path)), None):
            raise LexstoreError(f"{unparsed} is not CoNLL-U, and {remedy}")
        words, contexts, self.spool = Tally(), Tally(), Spool(file)
        with progress("Reading", total_bytes(paths)) as advance:
            for path in paths:
                filled = False
                for batch in treebank_batches(path, advance):
                    forms = lowered([form for one in batch for form in one.forms]).to_pylist()
                    words.count(words.numbers(forms))
                    pairs = list(dependency_pairs(batch, forms, typed=settings.context == "synt"))
                    numbers = contexts.numbers([context for _, context in pairs])
                    contexts.count(numbers)
                    self.spool.append(words.numbers([word for word, _ in pairs]), numbers)
                    filled |= any(any(one.heads or ()) and any(one.deprels or ()) for one in batch)
                if not filled:
                    raise LexstoreError(f"{path} has nothing in its HEAD or DEPREL column, and {remedy}")
        self.words = words.vocabulary(settings, "words")
        self.contexts = contexts.vocabulary(settings, f"{settings.context} contexts")
        self.paired = np.zeros(len(self.words.entries), bool)  # whether a pass has given the word a context

    def pairs(self, rng: np.random.Generator) -> Iterator[tuple[Pairs, float]]:
        """One subsampled pass: each block's pairs, and its share of the corpus."""
        for words, contexts, share in self.spool:
            kept = self.words.survivors(words, rng) & self.contexts.survivors(contexts, rng)
            words, contexts = self.words.ids[words[kept]], self.contexts.ids[contexts[kept]]
            self.paired[words] = True
            yield Pairs(words, contexts, np.ones_like(words)), share


Corpus = WindowCorpus | DependencyCorpus


def dependency_pairs(sentences: list[Sentence], words: list[str], *, typed: bool) -> Iterator[tuple[str, str]]:
    """Each of the sentences' `words` with each word linked to it, and if `typed` also how.

    In `dogs bark`, `bark` has the typed context `nsubj>dogs`, and `dogs` has `nsubj<bark`.
    """
    start = 0
    for sentence in sentences:
        links = zip(sentence.heads or (), sentence.deprels or (), strict=True)
        for at, (head, relation) in enumerate(links, start):
            if head and is_word(word := words[at]) and is_word(governor := words[start + head - 1]):
                yield governor, f"{relation}>{word}" if typed else word
                yield word, f"{relation}<{governor}" if typed else governor
        start += len(sentence.forms)


def is_word(form: str) -> bool:
    """Whether it has a letter or a digit. Punctuation is neither a word nor a context."""
    return any(map(str.isalnum, form))
