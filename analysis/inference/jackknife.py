"""How uncertain a mean over rows is, when groups of rows are what was sampled: by leaving out each group in turn.

Values are (rows,) or (rows, columns). `links` has one or more arrays of codes, (rows,), and rows that share a code
are related, also across two arrays: a word is the same word in either key. A code of -1 relates nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .estimates import Estimate

Links = Sequence[np.ndarray]


def mean(values: np.ndarray, links: Links) -> Estimate:
    """`values`, (rows,), is NaN for a row that does not count."""
    counts = ~np.isnan(values)
    return ratio(values[counts], np.ones(counts.sum()), [codes[counts] for codes in links])


def ratio(totals: np.ndarray, weights: np.ndarray, links: Links) -> Estimate:
    """The sum of `totals` over that of `weights`, (rows,)."""
    return _estimate([_Term(totals, weights)], links)


def difference(values: np.ndarray, is_first: np.ndarray, links: Links) -> Estimate:
    """The mean of the rows of the mask `is_first`, less that of the others. A group may have rows of both."""
    first = _Term((values.T * is_first).T, is_first.astype(float))
    second = _Term(-(values.T * ~is_first).T, (~is_first).astype(float))
    return _estimate([first, second], links)


def effective_count(sizes: np.ndarray) -> float:
    """How many groups of equal size would be worth as much as these (Kish 1965)."""
    return float(sizes.sum() ** 2 / np.square(sizes).sum()) if sizes.any() else 0.0


def freedom_of(sizes: np.ndarray) -> float:
    """The degrees of freedom of a jackknife over groups of these sizes."""
    return max(effective_count(sizes) - 1, 1)


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The sum of each group's rows, in the order of their codes."""
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(values[order], np.flatnonzero(np.diff(groups[order], prepend=-2)))


@dataclass(frozen=True)
class _Term:
    totals: np.ndarray
    weights: np.ndarray

    @property
    def value(self) -> np.ndarray:
        return self.totals.sum(0) / (self.weights.sum() or np.nan)

    def shifts(self, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """How far each group, given as a code for each of `rows`, pulls the value. One with all the weight cannot."""
        residuals = self.totals - np.multiply.outer(self.weights, self.value)
        left = self.weights.sum() - group_sums(self.weights[rows], groups)
        return (group_sums(residuals[rows], groups).T / np.where(left > 1e-9, left, np.inf)).T


def _estimate(terms: list[_Term], links: Links) -> Estimate:
    """Of the sum of `terms`."""
    value = np.asarray(sum(term.value for term in terms))
    links = _with_lone_rows(links)
    links = [codes for codes in links if all(len(np.unique(codes[term.weights > 0])) > 1 for term in terms)]
    if not links:
        return Estimate(value, np.full(value.shape, np.nan), 1)
    variances = [_squared_shifts(terms, np.arange(len(codes)), codes).sum(0) for codes in links]
    if len(links) > 1:
        variances.append(_crossed_variance(terms, np.column_stack(links)))
    importance = sum((term.weights / term.weights.sum() ** 2 for term in terms), np.zeros(()))
    sizes = min((group_sums(importance, codes) for codes in links), key=effective_count)
    return Estimate(value, np.max(variances, axis=0) * (1 - 1 / len(sizes)), freedom_of(sizes))


def _squared_shifts(terms: list[_Term], rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(groups,) or (groups, columns)."""
    return np.square(sum(term.shifts(rows, groups) for term in terms))


def _crossed_variance(terms: list[_Term], codes: np.ndarray) -> np.ndarray:
    """Leaves out each code, in whichever column of (rows, links) it stands (Cameron, Gelbach and Miller 2011).

    A cell is the rows that have the same codes. One with three codes is left out three times, so two are taken off.
    """
    codes = np.sort(codes, axis=1)
    is_distinct = np.diff(codes, axis=1, prepend=-1) > 0  # (rows, links): false where a row repeats a code
    by_code = _squared_shifts(terms, np.nonzero(is_distinct)[0], codes[is_distinct])
    _, first_row_of_cell, cell = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    by_cell = _squared_shifts(terms, np.arange(len(codes)), cell)
    surplus = is_distinct.sum(1)[first_row_of_cell] - 1  # (cells,)
    return by_code.sum(0) - surplus @ by_cell


def _with_lone_rows(links: Links) -> list[np.ndarray]:
    """Every -1 becomes a code of that row's own."""
    unused = max(codes.max(initial=0) for codes in links) + 1
    return [np.where(codes < 0, unused + np.arange(len(codes)), codes) for codes in links]
