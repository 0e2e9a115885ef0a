"""Telling the ratings in a table of norms from the numbers that stand beside them."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...store.errors import LexstoreError, listing

# Words in a column's name
SPREADS = {"sd", "sds", "std", "stdev", "stddev", "deviation", "variance", "se", "sem", "stderr"}
MEANS = {"m", "mean", "means", "avg", "average"}
BOOKKEEPING = {
    *("n", "nobs", "nraters", "raters", "responses", "participants", "subjects", "rater", "participant", "subject"),
    *("no", "nr", "index", "row", "trial", "list", "block", "session", "len", "letters", "syllables", "phonemes"),
}
BOOKKEEPING_OR_RATING = {"item", "split", "number", "num", "count", "counts", "total", "rat", "rank", "order", "length"}
SPREAD_ENDING = re.compile(r".{3}(sd|[\W_](var|ci))$", re.IGNORECASE)  # valsd, valence_var
FREQUENCY = re.compile(r"freq|subtlex|zipf|^lg10", re.IGNORECASE)
# What R, pandas and lexstore call a column that has no name
UNNAMED = re.compile(r"column_?[01]|unnamed: ?0|x|\.\.\.1|row\.?names", re.IGNORECASE)
NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

LEAST_ROWS = 10  # Fewer values say little about what a column is.
WIDEST = 10  # A rating's span is at most this many times the median one,
NARROWEST = 100  # and at least the median over this.


@dataclass(frozen=True)
class _Column:
    name: str
    values: np.ndarray  # without NULLs, and not empty

    @cached_property
    def words(self) -> set[str]:
        return {word.lower() for word in NAME_WORD.findall(self.name)}

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.values == np.round(self.values)).all())

    @cached_property
    def is_sparse(self) -> bool:
        return bool((self.values == 0).mean() > 0.5)

    @cached_property
    def span(self) -> float:
        return float(np.ptp(self.values))

    @property
    def is_flag(self) -> bool:
        return self.is_whole and self.values.min() == 0 and self.span == 1

    @property
    def is_distinct(self) -> bool:
        return len(np.unique(self.values)) == len(self.values)

    @property
    def is_numbering(self) -> bool:
        """Whether it counts up, through each number about as often."""
        counts = np.unique(self.values, return_counts=True)[1]
        return len(counts) == self.span + 1 and bool(np.ptp(counts) <= 1)

    @property
    def is_named_as_id(self) -> bool:
        if not self.is_whole:
            return False
        return "id" in self.words or (UNNAMED.fullmatch(self.name) is not None and self.is_distinct)

    @property
    def looks_like_row_numbers(self) -> bool:
        if not self.is_whole or len(self.values) < LEAST_ROWS or self.span < len(self.values) - 1:
            return False
        return bool((np.diff(self.values) > 0).all()) or self.is_numbering

    @property
    def is_statistic(self) -> bool:
        is_called_a_spread = self.words & SPREADS or SPREAD_ENDING.search(self.name)
        return bool(is_called_a_spread and self.values.min() >= 0) or FREQUENCY.search(self.name) is not None

    @property
    def is_bookkeeping(self) -> bool:
        return self.is_whole and bool(self.words & BOOKKEEPING)

    @property
    def may_be_bookkeeping(self) -> bool:
        return self.is_whole and bool(self.words & BOOKKEEPING_OR_RATING)


def ratings_among(numeric: Mapping[str, np.ndarray]) -> list[str]:
    """The names of the columns that are ratings. NaN stands for NULL."""
    columns = [_Column(name, values[np.isfinite(values)]) for name, values in numeric.items()]
    columns = [column for column in columns if len(column.values)]
    if _is_sparse(columns):  # Long norms after PIVOT, where a feature may be called anything.
        return [c.name for c in columns if c.is_sparse or not (c.is_named_as_id or _is_doubtful(c))]
    columns = [column for column in columns if not column.is_named_as_id]
    plain = [column for column in columns if not _is_doubtful(column)]
    if not plain:  # With no rating beside them, frequencies or counts are what is to be predicted.
        columns = [column for column in columns if column.name.lower() not in ("item", "split")]
        return [column.name for column in [c for c in columns if not c.looks_like_row_numbers] or columns]
    return [c.name for c in columns if not _is_doubtful(c) or (c.may_be_bookkeeping and _resembles(c, plain))]


def check_one_kind(ratings: Mapping[str, np.ndarray], left_out: list[str]) -> None:
    """Stop where the columns are plainly not one kind of rating, since a mean over them would say nothing."""
    columns = [_Column(name, values[np.isfinite(values)]) for name, values in ratings.items()]
    columns = [column for column in columns if column.span]
    if len(columns) < 2 or _is_sparse(columns):
        return
    means = _means(columns, left_out)
    alike = means if means and _differ_in_scale(columns, means) else _of_usual_scale(columns)
    if len(alike) < len(columns):
        examples = [*alike[:1], *[column for column in columns if column.name not in {c.name for c in alike}][:3]]
        scales = [f"{c.name} ({c.values.min():.4g} to {c.values.max():.4g})" for c in examples]
        proposal = shlex.quote(",".join(column.name for column in alike))
        raise LexstoreError(
            f"the numeric columns are not one kind of rating: {listing(scales)}. "
            f"Say which to predict, as in --features {proposal}, or take all with --features '*'."
        )


def _is_sparse(columns: list[_Column]) -> bool:
    return sum(column.is_sparse for column in columns) > max(len(columns) / 2, 1)


def _is_doubtful(column: _Column) -> bool:
    return column.is_statistic or column.is_bookkeeping or column.may_be_bookkeeping or column.looks_like_row_numbers


def _resembles(column: _Column, ratings: list[_Column]) -> bool:
    """Whether whole numbers are on the scale of ratings that are whole numbers too."""
    low, high = min(c.values.min() for c in ratings), max(c.values.max() for c in ratings)
    is_within = low - 1 <= column.values.min() and column.values.max() <= high + 1
    covers_scale = column.span >= np.median([c.span for c in ratings]) / 2
    return all(c.is_whole for c in ratings) and is_within and covers_scale and not column.is_numbering


def _means(columns: list[_Column], left_out: list[str]) -> list[_Column]:
    """Those that are called a mean, in a table that has an SD too."""
    has_spreads = any(word.lower() in SPREADS for name in left_out for word in NAME_WORD.findall(name))
    return [column for column in columns if has_spreads and column.words & MEANS]


def _differ_in_scale(columns: list[_Column], means: list[_Column]) -> bool:
    spans = [column.span for column in means]
    return any(not min(spans) / 2 <= column.span <= max(spans) * 2 for column in columns)


def _of_usual_scale(columns: list[_Column]) -> list[_Column]:
    """Leaves out flags of 0 and 1 among fractions, and spans far from the median."""
    has_rows = min(len(column.values) for column in columns) >= LEAST_ROWS
    if has_rows and not all(column.is_whole for column in columns):
        columns = [column for column in columns if not column.is_flag]
    usual = np.quantile([column.span for column in columns], 0.5, method="lower")
    least = usual / NARROWEST if has_rows else 0
    return [column for column in columns if least <= column.span <= usual * WIDEST]
