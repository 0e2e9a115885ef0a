"""A corpus as numbers: read once, spooled to a temporary file, and replayed for each epoch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ...store.casing import fold_array
from ...store.errors import LexstoreError
from ...store.reporting import progress
from ..readers.arrays import Indices
from ..readers.conllu import read_conllu
from ..readers.corpus_file import CorpusFile
from ..readers.files import total_bytes
from ..readers.running_text import read_blocks
from ..readers.sentences import Batch
from .settings import Training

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
        ids = np.full(len(entries), -1, np.int32)
        ids[frequent] = np.arange(len(frequent))
        chances = np.zeros(len(entries), np.float32)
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
        self.file = file
        self.size = 0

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

    def __init__(self, files: Sequence[CorpusFile], settings: Training, spool: IO[bytes]) -> None:
        tally = Tally()
        self.spool = Spool(spool)
        self.sentence_count = 0
        for _, block in read_blocks(files, "Reading"):
            numbers = tally.numbers(block.forms.to_pylist())[block.words]
            tally.count(numbers)
            self.spool.append(numbers, block.bounds)
            self.sentence_count += len(block.bounds) - 1
        self.settings = settings.sized(int(tally.counts.sum()))
        self.words = self.contexts = tally.vocabulary(self.settings, "words")
        self.paired = np.zeros(len(self.words.entries), bool)  # whether a pass has given the word a context

    def sentences(self, rng: np.random.Generator) -> Iterator[tuple[Indices, Indices, float]]:
        """One subsampled pass: each block's word ids, its sentences' bounds, and its share of the corpus."""
        for numbers, bounds, share in self.spool:
            kept = np.flatnonzero(self.words.survivors(numbers, rng))
            ids = self.words.ids[numbers[kept]]
            bounds = np.searchsorted(kept, bounds)
            lengths = np.diff(bounds)
            self.paired[ids[np.repeat(lengths > 1, lengths)]] = True
            yield ids, bounds, share

    def pairs(self, rng: np.random.Generator) -> Iterator[tuple[Pairs, float]]:
        """One subsampled pass: each block's pairs, and its share of the corpus."""
        window = self.settings.window
        steps = np.array([step for step in range(-window, window + 1) if step], np.int32)
        for ids, bounds, share in self.sentences(rng):
            lengths = np.diff(bounds)
            place = np.arange(len(ids)) - np.repeat(bounds[:-1], lengths)  # (words,) in its sentence
            beside = place[:, None] + steps  # (words, steps)
            at, step = np.nonzero((beside >= 0) & (beside < np.repeat(lengths, lengths)[:, None]))
            yield Pairs(ids[at], ids[at + steps[step]], np.abs(steps)[step]), share


class DependencyCorpus:
    """Treebanks. A word's contexts are its head and its dependents."""

    def __init__(self, files: Sequence[CorpusFile], settings: Training, spool: IO[bytes]) -> None:
        remedy = f"{settings.context} contexts need dependencies. Parse the text, or use --context w2."
        if unparsed := next((file for file in files if "HEAD" not in file.columns), None):
            raise LexstoreError(f"{unparsed.path} is not CoNLL-U, and {remedy}")
        words, contexts = Tally(), Tally()
        self.spool = Spool(spool)
        with progress("Reading", total_bytes([file.path for file in files])) as advance:
            for file in files:
                is_parsed = False
                for batch in read_conllu(file, advance):
                    forms = fold_array(batch.words["form"].combine_chunks()).to_pylist()
                    words.count(words.numbers(forms))
                    pairs = list(dependency_pairs(batch, forms, typed=settings.context == "synt"))
                    numbers = contexts.numbers([context for _, context in pairs])
                    contexts.count(numbers)
                    self.spool.append(words.numbers([word for word, _ in pairs]), numbers)
                    is_parsed |= any(batch.words["head"].to_pylist()) and any(batch.words["deprel"].to_pylist())
                if not is_parsed:
                    raise LexstoreError(f"{file.path} has nothing in its HEAD or DEPREL column, and {remedy}")
        self.settings = settings.sized(int(words.counts.sum()))
        self.words = words.vocabulary(self.settings, "words")
        self.contexts = contexts.vocabulary(self.settings, f"{settings.context} contexts")
        self.paired = np.zeros(len(self.words.entries), bool)  # whether a pass has given the word a context

    def pairs(self, rng: np.random.Generator) -> Iterator[tuple[Pairs, float]]:
        """One subsampled pass: each block's pairs, and its share of the corpus."""
        for words, contexts, share in self.spool:
            kept = self.words.survivors(words, rng) & self.contexts.survivors(contexts, rng)
            words = self.words.ids[words[kept]]
            contexts = self.contexts.ids[contexts[kept]]
            self.paired[words] = True
            yield Pairs(words, contexts, np.ones_like(words)), share


Corpus = WindowCorpus | DependencyCorpus


def dependency_pairs(batch: Batch, words: list[str], *, typed: bool) -> Iterator[tuple[str, str]]:
    """Each of the batch's `words` with each word linked to it, and if `typed` also how.

    In `dogs bark`, `bark` has the typed context `nsubj>dogs`, and `dogs` has `nsubj<bark`.
    """
    sentence_starts = np.repeat(batch.bounds[:-1], np.diff(batch.bounds)).tolist()
    heads, relations = (batch.words[column].to_pylist() for column in ("head", "deprel"))
    for word, start, head, relation in zip(words, sentence_starts, heads, relations, strict=True):
        if head and is_word(word) and is_word(governor := words[start + head - 1]):
            yield governor, f"{relation}>{word}" if typed else word
            yield word, f"{relation}<{governor}" if typed else governor


def is_word(form: str) -> bool:
    """Whether it has a letter or a digit. Punctuation is neither a word nor a context."""
    return any(map(str.isalnum, form))
