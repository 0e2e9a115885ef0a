"""Finding thousands of words and phrases at once in blocks of running text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...store.casing import fold_array
from ..readers.arrays import Indices, pc
from ..readers.running_text import Block
from ..readers.words import split_words

Phrase = tuple[str, ...]  # case-folded words

ROOT = 0
NO_PHRASE = -1


@dataclass(frozen=True)
class Occurrences:
    """Each array is (occurrences,)."""

    phrase: Indices  # into the phrases that were sought
    sentence: Indices  # in the block
    first: Indices  # the phrase's first word in its sentence, from 0
    length: Indices  # in words


def phrases_of(words: list[str]) -> list[Phrase]:
    return [tuple(split_words(word)) for word in _straight(fold_array(words)).to_pylist()]


class PhraseFinder:
    """A trie in arrays, so that all of a block's candidates go one word deeper at each step.

    A *term* is the number of a word that occurs in some phrase. All other words share the term after the last.
    """

    def __init__(self, phrases: list[Phrase]) -> None:
        terms: dict[str, int] = {}
        children: dict[tuple[int, int], int] = {}  # by node and term
        ends: dict[int, int] = {}  # the phrase that ends at a node
        for number, phrase in enumerate(phrases):
            for spelling in _spellings(phrase):
                node = ROOT
                for word in spelling:
                    term = terms.setdefault(word, len(terms))
                    node = children.setdefault((node, term), len(children) + 1)
                ends[node] = number
        nodes = range(len(children) + 1)
        self.words = pa.array(list(terms), pa.string())  # (terms,)
        self.phrase_at = np.array([ends.get(node, NO_PHRASE) for node in nodes])  # (nodes,)
        self.has_children = np.isin(nodes, [node for node, _ in children])  # (nodes,)
        self.first_node = np.array([children.get((ROOT, term), ROOT) for term in range(len(terms) + 1)])
        edges = sorted((self._edge(node, term), child) for (node, term), child in children.items())
        beyond_all = (self._edge(len(nodes), 0), ROOT)  # so that every search lands on an edge
        self.edges, self.children = np.array([*edges, beyond_all]).T

    def find(self, block: Block) -> Occurrences:
        term_of_form = pc.index_in(_straight(block.forms), self.words).fill_null(len(self.words)).to_numpy()
        node_of_form = self.first_node[term_of_form]
        # Three arrays of (candidates,): where each starts in the block, its sentence, and the node that it has reached.
        start = np.flatnonzero((node_of_form != ROOT).take(block.words))
        sentence = np.repeat(np.arange(len(block.bounds) - 1), np.diff(np.searchsorted(start, block.bounds)))
        node = node_of_form.take(block.words[start])
        found = []
        while not found or len(start):
            length = len(found) + 1
            whole = np.flatnonzero(self.phrase_at[node] != NO_PHRASE)
            first = start[whole] - block.bounds[sentence[whole]]
            found.append((self.phrase_at[node[whole]], sentence[whole], first, np.full(len(whole), length)))

            going_on = np.flatnonzero(self.has_children[node])
            going_on = going_on[start[going_on] + length < block.bounds[sentence[going_on] + 1]]
            wanted = self._edge(node[going_on], term_of_form[block.words[start[going_on] + length]])
            nearest = np.searchsorted(self.edges, wanted)
            exists = self.edges[nearest] == wanted
            start = start[going_on[exists]]
            sentence = sentence[going_on[exists]]
            node = self.children[nearest[exists]]
        return Occurrences(*map(np.concatenate, zip(*found, strict=True)))

    def _edge(self, node: Any, term: Any) -> Any:
        """One number for each pair of a node and a term, or for arrays of them."""
        return node * (len(self.words) + 1) + term


def _spellings(phrase: Phrase) -> list[Phrase]:
    """A treebank may hold as one word what plain text has as two: `Mr.`"""
    whole = "".join(phrase)
    return [phrase, (whole,)] if tuple(split_words(whole)) == phrase else [phrase]


def _straight(words: pa.Array) -> pa.Array:
    """People type `o'clock`, and books print `o’clock`."""
    return pc.replace_substring(words, "’", "'")
