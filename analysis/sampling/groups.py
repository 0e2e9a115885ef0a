"""Which rows are related, because they share a word or the source of their label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...query.columns import column_named, find_column
from .population import Population, coded_together, column_codes

Links = dict[str, np.ndarray]  # under its name, a code for each row. Rows that share one are related; -1 is none.


@dataclass(frozen=True)
class Grouping:
    of_row: np.ndarray  # from 0
    name: str  # what the rows are grouped by
    is_partial: bool = False  # whether some links were dropped


def linked(*links: np.ndarray) -> np.ndarray:
    """A group for each row, from 0, such that rows that share a code in any of `links` share a group.

    A link is (rows,), or (columns, rows) where a code is the same in any column. -1 links nothing.
    """
    groups = np.arange(links[0].shape[-1])
    while True:
        before = groups
        for codes in map(np.atleast_2d, links):
            least = np.full(codes.max(initial=0) + 2, len(groups))
            for column in codes:
                np.minimum.at(least, column, groups)
            groups = np.where(codes < 0, groups, least[codes]).min(0)
        np.minimum.at(groups, before, groups.copy())  # a group's first row learns what any member learnt
        groups = groups[groups]
        if np.array_equal(groups, before):
            return np.unique(groups, return_inverse=True)[1]


def divides(groups: np.ndarray) -> bool:
    """Whether no group has over half the rows."""
    return np.bincount(groups).max() <= len(groups) / 2


class Relations:
    """The links among a population's rows. `group` is the option --group, and `labels` is (rows, columns).

    A column `item` relates rows unless it is one of `features`.
    """

    def __init__(
        self, population: Population, group: str | None, labels: np.ndarray, features: Sequence[str] = ()
    ) -> None:
        self._population = population
        self._labels = labels
        self._is_off = group is not None and group.lower() == "none"
        self._column = None if not group or self._is_off else column_named(population.table, group)
        item = find_column(population.table, "item")
        self._items = column_codes(population.table, item)[1] if item and item not in features else None

    @property
    def is_default(self) -> bool:
        return not (self._is_off or self._column)

    def grouping(self, rows: np.ndarray) -> Grouping:
        """Groups that folds keep whole. If all links would join over half of `rows`, the weaker ones are dropped."""
        if not self.is_default:
            return Grouping(linked(self._given(rows)), self._column or "nothing")
        words = self._words[:, rows]
        own_word = [words[0], *words[len(self._population.key_names) :]]  # the first key's, and its given lemma
        word = "lemma, else form" if self._population.has_tokens else "word"
        sources, reversals = self.sources(rows), self._reversals(rows)
        has_two_keys = len(self._population.key_names) > 1
        name = ", and ".join([f"{word}, in any key" if has_two_keys else word, *sources])
        everything = linked(words, *sources.values())
        if divides(everything) or not (sources or has_two_keys):
            return Grouping(everything, name)
        if sources:
            return Grouping(linked(*sources.values(), *reversals), f"{' and '.join(sources)} alone", is_partial=True)
        first_key = linked(np.array(own_word), *reversals)
        if reversals and not divides(first_key):
            return Grouping(linked(*reversals), "their two words, in either order", is_partial=True)
        return Grouping(first_key, f"{word}, in {self._population.key_names[0]} alone", is_partial=True)

    def links(self, rows: np.ndarray) -> list[np.ndarray]:
        """Every link, for a test that can count them all. Equal codes mean the same in any of them."""
        if not self.is_default:
            return [self._given(rows)]
        links = list(self._words[:, rows])
        for codes in self.sources(rows).values():
            unused = max(earlier.max() for earlier in links) + 1
            links.append(np.where(codes < 0, -1, codes + unused))
        # A word that all rows share is the subject of the question, and was not sampled.
        return [codes for codes in links if np.ptp(codes)] or [np.arange(len(rows))]

    def sources(self, rows: np.ndarray) -> Links:
        """The item and the sentence, where several rows have their label from one."""
        sources = {}
        if self._items is not None and _shares_a_code(self._items[rows]).any():
            sources["item"] = self._items[rows]
        sentences = self._population.sentences
        if sentences is not None and _is_constant_within(self._labels[rows], sentences[rows]):
            sources["sentence"] = sentences[rows]
        return sources

    def _given(self, rows: np.ndarray) -> np.ndarray:
        return np.arange(len(rows)) if self._column is None else self._column_codes[rows]

    @cached_property
    def _column_codes(self) -> np.ndarray:
        return column_codes(self._population.table, str(self._column))[1]

    @cached_property
    def _words(self) -> np.ndarray:
        """(columns, rows): the word in each key, and then the given lemma if there is one."""
        lemmas = self._population.given_lemmas
        return np.array(coded_together([*self._population.words, *([lemmas] if lemmas else [])]))

    def _reversals(self, rows: np.ndarray) -> list[np.ndarray]:
        """A link between (a, b) and (b, a), if any rows have the same words in another order."""
        words = self._words[: len(self._population.key_names), rows]
        unordered = np.unique(np.sort(words, axis=0), axis=1, return_inverse=True)[1] if len(words) > 1 else None
        if unordered is None or unordered.max() + 1 == np.unique(words, axis=1).shape[1]:
            return []
        return [unordered]


def _shares_a_code(codes: np.ndarray) -> np.ndarray:
    return (codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1)


def _is_constant_within(labels: np.ndarray, sentences: np.ndarray) -> bool:
    """Whether some sentences have several rows, and those agree: on all of (rows, columns), or on one that varies."""
    shared = np.flatnonzero(_shares_a_code(sentences))
    if not len(shared):
        return False
    labels = labels[shared]
    _, first, sentence = np.unique(sentences[shared], return_index=True, return_inverse=True)
    agrees = (labels == labels[first[sentence]]).all(0)
    varies_often = (labels != np.median(labels, axis=0)).sum(0) >= 10  # so that agreeing is no accident
    return bool(agrees.all() or (agrees & varies_often).any())
