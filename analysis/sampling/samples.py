"""From ROWS to what an analysis fits on: usable rows in a fixed order, their groups, and their folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from ...query.connection import Connection, Rows
from ...query.keys import Key, Keys, token_column
from ...query.lookup import Lookup
from ...query.results import column_named, find_column
from ...query.selections import Selection
from ...store.errors import LexstoreError, nearest
from ...store.reporting import log
from ..inference.statistics import Resampler
from . import folds

Cv = int | float | str | None
DEFAULT_FOLDS = 10


def coded(values: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct values in order, and each value's index among them: -1 for NULL, NaN or an empty cell."""
    values = [tuple(value) if isinstance(value, list) else value for value in values]
    distinct = [value for value in set(values) if value == value and value not in (None, "")]
    distinct.sort(key=repr if distinct and isinstance(distinct[0], tuple) else None)
    index = {value: i for i, value in enumerate(distinct)}
    return distinct, np.array([index.get(value, -1) for value in values], np.int64)


def column_codes(table: pa.Table, name: str) -> tuple[list[Any], np.ndarray]:
    return coded(table[column_named(table, name)].to_pylist())


@dataclass(frozen=True)
class Sample:
    """Rows of a study population, in an order that does not depend on how SQL returned them."""

    rows: np.ndarray  # indexes into the population's table
    groups: np.ndarray
    fold: np.ndarray
    skipped: int
    seed: int

    @cached_property
    def tested(self) -> np.ndarray:
        return self.fold >= 0

    @cached_property
    def resampler(self) -> Resampler:
        """Of the tested rows."""
        return Resampler(self.groups[self.tested], self.seed)


class Population:
    """ROWS, looked up in some selections. `usable` marks the rows that all of them have a vector for."""

    def __init__(self, db: Connection, rows: Rows, key: Key, selections: Sequence[Selection]) -> None:
        self.table = db.rows(rows)
        if not len(self.table):
            raise LexstoreError("the query gives no rows.")
        self.lookup = Lookup(db.snapshot, self.table, key, rows)
        self.usable = self.lookup.kept(selections)
        self._said: set[str] = set()

    @property
    def key_names(self) -> list[str]:
        return [keys.name for keys in self.lookup.keys]

    def require(self, present: np.ndarray, what: str) -> None:
        """Leave out the rows that have no `what`."""
        if lacking := int((self.usable & ~present).sum()):
            log.warning(f"{lacking:,} of {len(present):,} rows have no {what}. They are left out.")
        self.usable = self.usable & present

    def vectors(self, selection: Selection, rows: np.ndarray) -> np.ndarray:
        return self.lookup.vectors(selection, rows)

    def _texts(self, keys: Keys, expression: str) -> np.ndarray:
        """Codes for each row's key in lower case, where a token stands as `expression`."""
        members = token_column(self.lookup.snapshot, keys.members, expression) if keys.are_tokens else keys.members
        texts = [normalize("NFC", text).lower() for text in members.to_pylist()]
        if (keys.sizes != 1).any():
            ends = np.cumsum(keys.sizes).tolist()
            texts = [" ".join(texts[end - size : end]) for end, size in zip(ends, keys.sizes.tolist(), strict=True)]
        return coded(texts)[1]

    @cached_property
    def words(self) -> list[np.ndarray]:
        """For each key, a code for each row's word: a token's lemma, else its form."""
        return [self._texts(keys, "coalesce(lemma, form)") for keys in self.lookup.keys]

    @cached_property
    def _sort_keys(self) -> list[np.ndarray]:
        return [column_codes(self.table, name)[1] for name in self.key_names]

    @cached_property
    def _links(self) -> dict[str, np.ndarray]:
        """What makes rows related by default, beside the word of each further key."""
        links = {"word": self.words[0]}
        for name in ("lemma", "item") if self.lookup.keys[0].are_tokens else ("item",):
            if find_column(self.table, name):
                links[name] = column_codes(self.table, name)[1]
        return links

    def ordered(self, among: np.ndarray, tiebreak: np.ndarray) -> np.ndarray:
        """The usable rows of the mask `among`, by key and then by `tiebreak`."""
        rows = np.flatnonzero(among & self.usable)
        if len(rows) < 2:
            raise LexstoreError(f"only {len(rows)} of {among.sum():,} rows can be used, which is too few.")
        return rows[np.lexsort([column[rows] for column in (tiebreak, *self._sort_keys[::-1])])]

    def groups(self, rows: np.ndarray, group: str | None) -> tuple[np.ndarray, str]:
        """The group of each of `rows`, and what they are grouped by."""
        if group and group.lower() == "none":
            return np.arange(len(rows)), "nothing"
        if group:
            return folds.linked(column_codes(self.table, group)[1][rows]), column_named(self.table, group)
        links = [codes[rows] for codes in self._links.values()]
        name = ("lemma, else form" if self.lookup.keys[0].are_tokens else "word") + ", and item" * (
            "item" in self._links
        )
        groups = folds.linked(*links, *(codes[rows] for codes in self.words[1:]))
        if not self.words[1:]:
            return groups, name
        if np.bincount(groups).max() <= len(rows) / 2:
            return groups, f"{name}, for every key"
        return folds.linked(*links), f"{name}, for {self.key_names[0]} alone (all keys would join most rows)"

    def cv_column(self, cv: Cv) -> str | None:
        """The column that `cv` names, if it names one."""
        if cv is None:
            return find_column(self.table, "split")
        if isinstance(_parsed(cv), int | float) or cv == "loo":
            return None
        if found := find_column(self.table, str(cv)):
            return found
        raise LexstoreError(
            f"--cv is a number of folds, loo, a test share or a column, and there is no column '{cv}'. "
            f"{nearest(str(cv), self.table.column_names)}"
        )

    def sample(
        self,
        among: np.ndarray,
        tiebreak: np.ndarray,
        cv: Cv,
        group: str | None,
        seed: int,
        *,
        classes: bool = False,
    ) -> Sample:
        """Folds for the rows of the mask `among`. With `classes`, `tiebreak` holds classes to spread evenly."""
        if seed < 0:
            raise LexstoreError(f"--seed must be 0 or more, not {seed}.")
        column = self.cv_column(cv)
        if column:
            given = self._given_folds(column, among)
            among = among & (given >= -1)
            rows = self.ordered(among, tiebreak)
            groups, grouping = self.groups(rows, group)
            fold = np.where(given[rows] < 0, -1, np.unique(given[rows].clip(0), return_inverse=True)[1])
            if (fold == fold[0]).all():
                raise LexstoreError(f"column '{column}' puts all usable rows on one side. Choose another --cv.")
            self._say(f"Folds: from column '{column}'. Intervals resample rows grouped by {grouping}.")
        else:
            rows = self.ordered(among, tiebreak)
            groups, grouping = self.groups(rows, group)
            plan = _parsed(DEFAULT_FOLDS if cv is None else cv)
            _check_groups(plan, groups, grouping, given=bool(group))
            fold = folds.draw(plan, groups, tiebreak[rows] if classes else None, seed)
            how = (
                "one group out at a time"
                if plan == "loo"
                else f"a test share of {plan}"
                if isinstance(plan, float)
                else plan
            )
            self._say(f"Folds: {how}, with rows grouped by {grouping}.")
        return Sample(rows, groups, fold, int(among.sum()) - len(rows), seed)

    def _given_folds(self, column: str, among: np.ndarray) -> np.ndarray:
        """Each row's fold by a column: -1 for `train`, and -2 for a value that is left out."""
        values, codes = column_codes(self.table, column)
        names = [str(value).strip().lower() for value in values]
        if "train" in names and "test" in names:
            fold = np.array([*({"train": -1, "test": 0}.get(name, -2) for name in names), -2])[codes]
        else:
            fold = np.where(codes < 0, -2, codes)
        if left_out := int((among & (fold == -2)).sum()):
            self._say(f"{left_out:,} rows are in no fold of column '{column}', and are left out.")
        return fold

    def _say(self, note: str) -> None:
        """Once, though there may be many tasks."""
        if note not in self._said:
            self._said.add(note)
            log.info(note)


def _parsed(cv: int | float | str) -> int | float | str:
    try:
        number = float(cv)
    except ValueError:
        return cv
    if 0 < number < 1:
        return number
    if number >= 2 and number.is_integer():
        return int(number)
    raise LexstoreError(f"--cv {cv} is neither 2 or more folds nor a test share between 0 and 1.")


def _check_groups(plan: int | float | str, groups: np.ndarray, grouping: str, *, given: bool) -> None:
    sizes = np.bincount(groups)
    remedy = "name another column with --group, or use --group none if the rows are unrelated"
    if len(sizes) < (needed := plan if isinstance(plan, int) else 2):
        fewer = f"Use --cv {len(sizes)}, or " if len(sizes) > 1 else "Please "
        raise LexstoreError(
            f"grouped by {grouping}, the {len(groups):,} rows make {len(sizes)} group(s), "
            f"and these folds need {needed}. {fewer}{remedy}."
        )
    if not given and needed > 2 and sizes.max() > 0.75 * len(groups):
        raise LexstoreError(
            f"grouped by {grouping}, {sizes.max():,} of the {len(groups):,} rows make one group, "
            f"so its fold would have little to train on. Please {remedy}."
        )
