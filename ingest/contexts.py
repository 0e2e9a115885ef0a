"""Drawing the sentences in which each word or phrase is encoded.

Every pair of a word and a sentence gets a pseudo-random priority, from the seed, the word and the sentence's
place in the corpus alone. A word's draw is its lowest priorities: uniform, and blind to the other words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from ..store.indexes import ranges, scramble
from .arguments import whole_number
from .readers.arrays import Indices
from .readers.corpus_file import corpus_files
from .readers.files import Files
from .readers.running_text import Block, read_blocks
from .readers.sentences import Sentence, cut
from .text.phrases import Occurrences, Phrase, PhraseFinder, phrases_of

# A hit is an occurrence that may yet be drawn. `place` is its sentence's number in the whole corpus.
HIT = np.dtype([("priority", "u8"), ("place", "i8"), ("phrase", "i4"), ("first", "i4"), ("length", "i4")])
HELD = np.dtype([("place", "i8"), ("sentence", "O"), ("source", "O")])
Records = NDArray[np.void]

# A priority is one 64-bit number, so that one sort orders sentences and, within each, occurrences.
OCCURRENCE_BITS = 12
SENTENCE_BITS = 64 - OCCURRENCE_BITS
WORST_PRIORITY = 2**64 - 1


class Sentences(Sequence[Sentence]):
    """Plain text is cut into words as it is asked for: cut, it takes 25 times the memory."""

    def __init__(self, held: list[str | Sentence]) -> None:
        self.held = held

    def __len__(self) -> int:
        return len(self.held)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        sentence = self.held[index]
        return cut(sentence) if isinstance(sentence, str) else sentence

    def texts(self) -> list[str]:
        """Each sentence's text, at no cost for cutting."""
        return [one if isinstance(one, str) else one.text for one in self.held]


@dataclass(frozen=True)
class Draw:
    """The drawn sentences, and four arrays of (contexts,), ordered by sentence."""

    sentences: Sentences  # each once, in corpus order
    sources: list[str]  # the name of each sentence's file
    word: Indices  # into the words that were asked for
    sentence: Indices  # into `sentences`
    first: Indices  # the context's first word in its sentence, from 0
    length: Indices  # in words


def draw_contexts(
    files: Files,
    words: list[str],
    contexts: int,
    seed: int,
    *,
    encoding: str | None = None,
    columns: Sequence[str] | str | None = None,
) -> Draw:
    """Draw up to `contexts` sentences for each word or phrase, and one occurrence in each.

    They match as whole words, in NFC and without case. Memory follows the draw, not the files.
    `encoding` and `columns` are those of `ingest_corpus`.
    """
    contexts = whole_number("--contexts", contexts, least=1)
    seed = whole_number("--seed", seed)
    numbers: dict[Phrase, int] = {}  # words that differ only in case, such as `Dog` and `dog`, share a phrase
    phrase_of_word = [numbers.setdefault(phrase, len(numbers)) for phrase in phrases_of(words)]
    finder = PhraseFinder(list(numbers))
    reservoir = _Reservoir(list(numbers), contexts, seed)
    for file, block in read_blocks(corpus_files(files, encoding, columns), "Drawing contexts"):
        reservoir.offer(block, file.source, finder.find(block))
    hits, held = reservoir.prune()

    starts = np.searchsorted(hits["phrase"], phrase_of_word, "left")
    counts = np.searchsorted(hits["phrase"], phrase_of_word, "right") - starts
    hits = hits.take(ranges(starts, counts))  # now word by word
    word = np.repeat(np.arange(len(words)), counts)
    order = np.argsort(hits["place"] * len(words) + word)  # by sentence, and then by word
    hits = hits.take(order)
    return Draw(
        Sentences(held["sentence"].tolist()),
        held["source"].tolist(),
        word[order],
        np.searchsorted(held["place"], hits["place"]),
        hits["first"],
        hits["length"],
    )


class _Reservoir:
    """The hits of lowest priority so far for each phrase, and their sentences."""

    def __init__(self, phrases: list[Phrase], size: int, seed: int) -> None:
        self.size = size
        salts = [xxhash.xxh3_64_intdigest(" ".join([str(seed), *phrase]).encode()) for phrase in phrases]
        self.salts = np.array(salts, np.uint64)  # (phrases,)
        self.to_beat = np.full(len(phrases), WORST_PRIORITY, np.uint64)  # (phrases,) for a new hit to count
        self.hits = [np.empty(0, HIT)]  # those that survived the last pruning, then each later block's
        self.held = [np.empty(0, HELD)]  # their sentences, by place in the corpus
        self.sentences_seen = 0

    def offer(self, block: Block, source: str, found: Occurrences) -> None:
        places = np.arange(len(block.bounds) - 1, dtype=np.uint64) + np.uint64(self.sentences_seen)
        priority = _sentence_priority(self.salts[found.phrase], scramble(places)[found.sentence])
        low = np.flatnonzero(priority < self.to_beat[found.phrase])  # the occurrences that may yet be drawn
        hits = np.empty(len(low), HIT)
        hits["priority"] = priority[low] + _occurrence_priority(priority[low], found.first[low])
        hits["place"] = places[found.sentence[low]]
        hits["phrase"] = found.phrase[low]
        hits["first"] = found.first[low]
        hits["length"] = found.length[low]
        self.hits.append(hits)

        with_hits = np.flatnonzero(np.bincount(found.sentence[low]))
        held = np.empty(len(with_hits), HELD)
        held["place"] = places[with_hits]
        held["sentence"] = np.fromiter(block.sentences(with_hits), object)
        held["source"] = source
        self.held.append(held)

        self.sentences_seen += len(places)
        survivors, *newer = self.hits
        if sum(map(len, newer)) > len(survivors):  # so memory stays near twice the draw, and pruning is rare
            self.prune()

    def prune(self) -> tuple[Records, Records]:
        """Drop what can no longer be drawn. Returns the other hits, by phrase, and their sentences."""
        hits = np.concatenate(self.hits)
        order = _best_first(hits, len(self.salts))
        counts = np.bincount(hits["phrase"][order], minlength=len(self.salts))  # (phrases,)
        starts = np.cumsum(counts) - counts  # (phrases,) in `order`
        is_full = counts >= self.size
        if is_full.any():
            self.to_beat[is_full] = hits["priority"][order[starts[is_full] + self.size - 1]]
        kept = np.minimum(counts, min(self.size, len(order)))
        hits = hits.take(order[ranges(starts, kept)])
        held = np.concatenate(self.held)
        held = held[np.isin(held["place"], hits["place"])]
        self.hits = [hits]
        self.held = [held]
        return hits, held


def _sentence_priority(salts: np.ndarray, scrambled_places: np.ndarray) -> np.ndarray:
    """Pseudo-random in its high `SENTENCE_BITS`, and 0 below them."""
    return (scramble(salts ^ scrambled_places) >> OCCURRENCE_BITS) << OCCURRENCE_BITS


def _occurrence_priority(sentence_priority: np.ndarray, first: Indices) -> np.ndarray:
    """Pseudo-random in its low `OCCURRENCE_BITS`, and 0 above them."""
    return scramble(sentence_priority + first.astype(np.uint64)) >> SENTENCE_BITS


def _best_first(hits: Records, phrases: int) -> Indices:
    """The hits by phrase and then by priority, with only the best occurrence of a phrase in each sentence."""
    phrase = hits["phrase"].astype(np.min_scalar_type(phrases))  # 16 bits sort in linear time
    order = np.argsort(hits["priority"])
    order = order[np.argsort(phrase[order], kind="stable")]
    pair = hits["place"] * phrases + phrase  # one number for each pair of a sentence and a phrase
    return order[np.diff(pair[order], prepend=-1) != 0]
