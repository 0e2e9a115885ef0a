"""Which rows are related, because they share a word, the source of their label, or a part of a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...query.columns import column_named
from .codes import coded, coded_together, column_codes
from .features import bookkeeping_column
from .population import Population
from .running_text import RunningText

Links = dict[str, np.ndarray]  # under their names, arrays for `linked`
DEFAULT_FOLDS = 10
COMMON_SHARE = 0.05  # A word in more of the lists than this is taken for one like `the`.


@dataclass(frozen=True)
class Grouping:
    of_row: np.ndarray  # from 0
    name: str  # what the rows are grouped by
    dropped: tuple[str, ...] = ()  # the links that would have joined over half the rows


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


def strongest(links: Links) -> Grouping:
    """Groups by the first of `links`, and by each later one that does not then join over half the rows."""
    (first, codes), *others = links.items()
    groups, kept, dropped = linked(codes), [first], []
    for name, codes in others:
        joined = linked(groups, codes)
        if joined.max() == groups.max():  # It links nothing new.
            continue
        if np.bincount(joined).max() <= len(joined) / 2:
            groups = joined
            kept.append(name)
        else:
            dropped.append(name)
    return Grouping(groups, ", and ".join(kept), tuple(dropped))


def without_common(members: np.ndarray) -> np.ndarray:
    """The codes of lists' words, (columns, rows), with -1 for those that many lists have."""
    counts = np.bincount(members.ravel() + 1)[members + 1]
    return np.where(counts > max(COMMON_SHARE * members.shape[1], 2), -1, members)


class Relations:
    """The links among a population's rows. `group` is the option --group, and `labels` is (rows, columns).

    A column `item` relates rows unless it is a rating, or one of `features`.
    """

    def __init__(
        self, population: Population, group: str | None, labels: np.ndarray, features: Sequence[str] = ()
    ) -> None:
        self._population = population
        self._labels = labels
        self._is_off = group is not None and group.lower() == "none"
        self._column = None if not group or self._is_off else column_named(population.table, group)
        item = bookkeeping_column(population.table, "item", features)
        self._items = column_codes(population.table, item)[1] if item else None

    @property
    def is_default(self) -> bool:
        return not (self._is_off or self._column)

    def for_folds(self, rows: np.ndarray, folds: int = DEFAULT_FOLDS, *, are_classes: bool = False) -> Grouping:
        """The groups that folds keep whole: as `grouping`, but in running text they are documents or stretches."""
        text = RunningText.of(self._population, rows) if self.is_default else None
        if text is None or not self._follow_the_place(rows, text, are_classes):
            return self.grouping(rows)
        name, units = text.units(folds)
        sources = self._sources(rows)
        is_rated_list = "sentence" in sources and name != "document" and not text.is_connected
        if is_rated_list:  # which may be sorted by its label
            return self.grouping(rows)
        return strongest({name: units} | sources)

    def _follow_the_place(self, rows: np.ndarray, text: RunningText, are_classes: bool) -> bool:
        """Whether labels belong to places in the text, and not to words.

        Numbers for much of a text do, unless some feature is the same wherever a form stands. Other labels must drift.
        """
        labels, forms = self._labels[rows], coded(self._population.forms[0])[1][rows]
        if text.is_dense and not are_classes and not _is_constant_within(labels, forms):
            return True
        return text.drifts(labels, forms, are_classes=are_classes)

    def grouping(self, rows: np.ndarray) -> Grouping:
        """Groups of related rows."""
        if not self.is_default:
            return Grouping(linked(self._given(rows)), self._column or "nothing")
        return strongest(self.by_strength(rows))

    def by_strength(self, rows: np.ndarray) -> Links:
        """Every link. First come those that are the label's source, since all their rows have the same one."""
        keys = self._population.key_names
        words, lemmas, members = (part[:, rows] for part in self._words)
        word = "lemma, else form" if self._population.has_tokens else "word"
        links = self._sources(rows)
        if len(keys) == 1:
            links[word] = np.vstack([words, lemmas])
        else:
            links |= _reversals(words)
            links[f"{word} in {keys[0]}"] = np.vstack([words[:1], lemmas])
            links |= {f"{word} in {key}": codes for key, codes in zip(keys[1:], words[1:], strict=True)}
            links["a word in different keys"] = words
        is_source = {name: _is_constant_within(self._labels[rows], np.atleast_2d(links[name])[0]) for name in links}
        links = dict(sorted(links.items(), key=lambda link: not is_source[link[0]]))
        if len(members):
            links["the rarer words of a list"] = without_common(np.vstack([members, words]))
            links["every word of a list"] = np.vstack([members, words])
        return links

    def links(self, rows: np.ndarray) -> list[np.ndarray]:
        """Every link as (rows,), for a test that can count them all. Equal codes mean the same in any of them."""
        if not self.is_default:
            return [self._given(rows)]
        words, lemmas, members = (part[:, rows] for part in self._words)
        links = [*words, *lemmas, *without_common(members)]
        for codes in self._sources(rows).values():
            unused = max(earlier.max() for earlier in links) + 1
            links.append(np.where(codes < 0, -1, codes + unused))
        # A word that all rows share is the subject of the question, and was not sampled.
        return [codes for codes in links if np.ptp(codes)] or [np.arange(len(rows))]

    def _sources(self, rows: np.ndarray) -> Links:
        """The item, and the sentence where several rows have their label from one."""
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
    def _words(self) -> list[np.ndarray]:
        """Codes, as (columns, rows), for each key's word; for the given lemma, if any; and for the words of lists."""
        population = self._population
        lemmas = [population.given_lemmas] if population.given_lemmas else []
        codes = np.array(coded_together([*population.words, *lemmas, *population.members]))
        return np.split(codes, [len(population.words), len(population.words) + len(lemmas)])


def _reversals(words: np.ndarray) -> Links:
    """A link between (a, b) and (b, a), if any rows of (keys, rows) have the same words in another order."""
    unordered = np.unique(np.sort(words, axis=0), axis=1, return_inverse=True)[1]
    has_reversals = unordered.max() + 1 < np.unique(words, axis=1).shape[1]
    return {"the same words in either order": unordered} if has_reversals else {}


def _shares_a_code(codes: np.ndarray) -> np.ndarray:
    return (codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1)


def _is_constant_within(labels: np.ndarray, codes: np.ndarray) -> bool:
    """Whether some rows share a code, and those agree: on all of (rows, columns), or on one column that varies."""
    shared = np.flatnonzero(_shares_a_code(codes))
    if not len(shared):
        return False
    labels = labels[shared]
    _, first_row, code = np.unique(codes[shared], return_index=True, return_inverse=True)
    agrees = (labels == labels[first_row[code]]).all(0)
    varies_often = (labels != np.median(labels, axis=0)).sum(0) >= 10  # so that agreeing is no accident
    return bool(agrees.all() or (agrees & varies_often).any())
