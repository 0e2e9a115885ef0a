"""Drawing the sentences in which each word or phrase is encoded.

Every pair of a word and a sentence gets a pseudo-random priority, from the seed, the word and the sentence's
place in the corpus alone. A word's draw is its lowest priorities: uniform, and blind to the other words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from ..store.errors import LexstoreError
from ..store.indexes import ranges, scramble
from .readers.running_text import Block, Files, Indices, lowered, pc, read_blocks
from .readers.sentences import Sentence, cut
from .readers.words import split_words

Phrase = tuple[str, ...]  # lowered words

HIT = np.dtype([("priority", "u8"), ("place", "i8"), ("phrase", "i4"), ("first", "i4"), ("length", "i4")])
HELD = np.dtype([("place", "i8"), ("sentence", "O"), ("source", "O")])
# A priority's lowest bits choose among a phrase's occurrences in one sentence.
PLACE_BITS = np.uint64(12)


class Sentences(Sequence[Sentence]):
    """Plain text is cut into words as it is asked for: cut, it takes 25 times the memory."""

    def __init__(self, held: list[str | Sentence]) -> None:
        self.held = held

    def __len__(self) -> int:
        return len(self.held)

    def __getitem__(self, index: Any) -> Any:
        return list(map(_sentence, self.held[index])) if isinstance(index, slice) else _sentence(self.held[index])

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


def draw_contexts(files: Files, words: list[str], contexts: int, seed: int) -> Draw:
    """Draw up to `contexts` sentences for each word or phrase, and one occurrence in each.

    They match as whole words, in NFC and without case. Memory follows the draw, not the files.
    """
    if contexts < 1:
        raise LexstoreError(f"--contexts must be 1 or more, not {contexts}.")
    numbers: dict[Phrase, int] = {}
    phrases = (tuple(split_words(word)) for word in _straight(lowered(words)).to_pylist())
    phrase_of = [numbers.setdefault(phrase, len(numbers)) for phrase in phrases]
    trie, reservoir = _Trie(list(numbers)), _Reservoir(list(numbers), contexts, seed)
    for path, block in read_blocks(files, "Drawing contexts"):
        reservoir.offer(block, path.name, *trie.find(block))
    hits, held = reservoir.pruned()

    # Words that differ only in case, such as `Dog` and `dog`, share one phrase's hits.
    starts, stops = (np.searchsorted(hits["phrase"], phrase_of, side) for side in ("left", "right"))
    hits, word = hits.take(ranges(starts, stops - starts)), np.repeat(np.arange(len(words)), stops - starts)
    order = np.argsort(hits["place"] * len(words) + word)
    hits = hits.take(order)
    sentences, sources = Sentences(held["sentence"].tolist()), held["source"].tolist()
    sentence = np.searchsorted(held["place"], hits["place"])
    return Draw(sentences, sources, word[order], sentence, hits["first"], hits["length"])


class _Trie:
    """Finds all phrases in a block at once, one word deeper at each step."""

    def __init__(self, phrases: list[Phrase]) -> None:
        terms: dict[str, int] = {}
        edges: dict[tuple[int, int], int] = {}  # from a node, by a term, to a node; the root is node 0
        ends: dict[int, int] = {}
        for number, phrase in enumerate(phrases):
            # A treebank may hold as one word what plain text has as two: `Mr.`
            whole = "".join(phrase)
            for spelling in [phrase, (whole,)] if tuple(split_words(whole)) == phrase else [phrase]:
                node = 0
                for word in spelling:
                    term = terms.setdefault(word, len(terms))
                    node = edges.setdefault((node, term), len(edges) + 1)
                ends[node] = number
        self.terms = pa.array(list(terms), pa.string())  # any other word is the term after these
        self.phrase = np.array([ends.get(node, -1) for node in range(len(edges) + 1)])
        self.opening = np.array([edges.get((0, term), 0) for term in range(len(terms) + 1)])
        deeper = sorted((node << 32 | term, to) for (node, term), to in edges.items() if node)
        self.keys, self.targets = np.array([*deeper, (2**62, 0)]).T
        self.forks = np.isin(np.arange(len(self.phrase)), self.keys >> 32)

    def find(self, block: Block) -> tuple[Indices, Indices, Indices, Indices]:
        """Each occurrence's phrase, sentence in the block, first word in that sentence, and length."""
        term = pc.index_in(_straight(block.forms), self.terms).fill_null(len(self.terms)).to_numpy()
        opening = self.opening[term]
        at = np.flatnonzero((opening > 0).take(block.words))
        node = opening.take(block.words[at])
        sentence = np.repeat(np.arange(len(block.bounds) - 1), np.diff(np.searchsorted(at, block.bounds)))
        found = []
        while not found or len(at):
            length = len(found) + 1
            end = np.flatnonzero(self.phrase[node] >= 0)
            first = at[end] - block.bounds[sentence[end]]
            found.append((self.phrase[node[end]], sentence[end], first, np.full(len(end), length)))
            on = np.flatnonzero(self.forks[node])
            on = on[at[on] + length < block.bounds[sentence[on] + 1]]
            keys = node[on] << 32 | term[block.words[at[on] + length]]
            edge = np.searchsorted(self.keys, keys)
            taken = self.keys[edge] == keys
            at, sentence, node = at[on[taken]], sentence[on[taken]], self.targets[edge[taken]]
        phrase, sentence, first, length = map(np.concatenate, zip(*found, strict=True))
        return phrase, sentence, first, length


class _Reservoir:
    """The hits of lowest priority so far for each phrase, and their sentences."""

    def __init__(self, phrases: list[Phrase], size: int, seed: int) -> None:
        self.size = size
        salts = [xxhash.xxh3_64_intdigest(" ".join([str(seed), *phrase]).encode()) for phrase in phrases]
        self.salts = np.array(salts, np.uint64)
        self.bars = np.full(len(phrases), 2**64 - 1, np.uint64)  # the priority that a new hit must beat
        self.hits = [np.empty(0, HIT)]  # those that survived the last pruning, then each later block's
        self.held = [np.empty(0, HELD)]  # their sentences, by place in the corpus
        self.seen = 0

    def offer(
        self, block: Block, source: str, phrase: Indices, sentence: Indices, first: Indices, length: Indices
    ) -> None:
        places = np.arange(self.seen, self.seen + len(block.bounds) - 1, dtype=np.uint64)
        priority = scramble(self.salts[phrase] ^ scramble(places)[sentence]) >> PLACE_BITS << PLACE_BITS
        low = np.flatnonzero(priority < self.bars[phrase])
        hits = np.empty(len(low), HIT)
        hits["phrase"], hits["first"], hits["length"] = phrase[low], first[low], length[low]
        hits["place"] = sentence[low] + self.seen
        hits["priority"] = priority[low] | scramble(priority[low] + first[low].astype("u8")) >> (64 - PLACE_BITS)
        wanted = np.flatnonzero(np.bincount(sentence[low]))
        held = np.empty(len(wanted), HELD)
        held["place"], held["source"] = wanted + self.seen, source
        held["sentence"] = block.sentences(wanted)
        self.held.append(held)
        self.seen += len(places)
        self.hits.append(hits)
        if sum(map(len, self.hits[1:])) > len(self.hits[0]):
            self.pruned()

    def pruned(self) -> tuple[NDArray[np.void], NDArray[np.void]]:
        """Drop what can no longer be drawn. Returns the other hits, by phrase, and their sentences."""
        hits = np.concatenate(self.hits)
        order = np.argsort(hits["priority"])
        narrow = hits["phrase"].astype(np.min_scalar_type(len(self.bars)))  # 16 bits sort in linear time
        order = order[np.argsort(narrow[order], kind="stable")]
        pairs = hits["place"] * len(self.bars) + narrow
        order = order[np.diff(pairs[order], prepend=-1) != 0]
        counts = np.bincount(narrow[order], minlength=len(self.bars))
        starts, full = np.cumsum(counts) - counts, counts >= self.size
        if full.any():
            self.bars[full] = hits["priority"][order[starts[full] + self.size - 1]]
        hits = hits.take(order[ranges(starts, np.minimum(counts, min(self.size, len(order))))])
        held = np.concatenate(self.held)
        held = held[np.isin(held["place"], hits["place"])]
        self.hits, self.held = [hits], [held]
        return hits, held


def _straight(words: pa.Array) -> pa.Array:
    """People type `o'clock`, and books print `o’clock`."""
    return pc.replace_substring(words, "’", "'")


def _sentence(held: str | Sentence) -> Sentence:
    return cut(held) if isinstance(held, str) else held
