"""`decode` and `contrast`: a fitted map, applied to any words or tokens."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result, column_named, with_columns
from ..query.selections import Combine, Selection, select_one
from ..store.errors import LexstoreError, listing, nearest
from ..store.reporting import log
from .figures import plots
from .inference.statistics import bonferroni, rank_test
from .maps.fitted import FeatureMap, load_map
from .sampling.samples import Population, column_codes

MOST_GROUPS = 200


def applied(
    db: Connection, map: str | FeatureMap, space: str, rows: Rows, key: Key, combine: Combine
) -> tuple[FeatureMap, Selection, Population]:
    """A map, and rows in a space that it is valid for."""
    fitted, selection = load_map(db, map), select_one(db.snapshot, space, combine)
    population = Population(db, rows, key, [selection])
    fitted.check(selection, len(population.key_names))
    if not population.usable.any():
        raise LexstoreError(f"none of the rows has a vector in '{space}'.")
    return fitted, selection, population


@one_snapshot
def decode(
    db: Connection,
    map: str | FeatureMap,
    space: str,
    rows: Rows,
    *,
    key: Key = None,
    top: int | None = None,
    combine: Combine = "mean",
) -> Result:
    """The rows, with a column of predictions for each feature; or with their `top` features, as lists."""
    if top is not None and top < 1:
        raise LexstoreError(f"--top must be 1 or more, not {top}.")
    fitted, selection, population = applied(db, map, space, rows, key, combine)
    kept = np.flatnonzero(population.usable)
    predicted = fitted.predict(population.vectors(selection, kept))
    taken = {name.lower() for name in fitted.features} - {name.lower() for name in population.key_names}
    table = population.table.select([name for name in population.table.column_names if name.lower() not in taken])
    table = table.take(kept)
    full = with_columns(table, dict(zip(fitted.features, predicted.T, strict=True)))
    name = next((c for c in ("word", "form") if c in full.column_names), population.key_names[0])
    if top is not None:
        best = np.argsort(-predicted, axis=1, kind="stable")[:, :top]
        offsets = np.arange(0, best.size + 1, best.shape[1], dtype=np.int32)
        lists = {
            "top_features": pa.array(fitted.features).take(best.ravel()),
            "top_values": np.take_along_axis(predicted, best, 1).ravel(),
        }
        table = with_columns(
            table, {column: pa.ListArray.from_arrays(offsets, values) for column, values in lists.items()}
        )
    return Result(full if top is None else table, lambda: plots.profiles(full, name, fitted.features))


@one_snapshot
def contrast(
    db: Connection,
    map: str | FeatureMap,
    space: str,
    rows: Rows,
    *,
    by: str,
    levels: str | Sequence[object] | None = None,
    pair: str | None = None,
    key: Key = None,
    combine: Combine = "mean",
) -> Result:
    """Each feature's mean prediction for each value of `by`, and a test of their difference.

    `levels` names two values, A and B; `difference` is A less B. The test is Mann-Whitney's, or
    Wilcoxon's over the values of the column `pair`, or Kruskal-Wallis for more than two groups.
    `p` is Bonferroni-corrected for the number of features.
    """
    fitted, selection, population = applied(db, map, space, rows, key, combine)
    values, codes = column_codes(population.table, by)
    names = [str(value) for value in values]
    chosen = _levels(names, levels, column_named(population.table, by))
    population.require(codes >= 0, f"value in '{by}'")
    kept = np.flatnonzero(population.usable & np.isin(codes, chosen))
    predicted = fitted.predict(population.vectors(selection, kept))
    if pair is None:
        samples = [predicted[codes[kept] == level] for level in chosen]
    elif len(chosen) == 2:
        samples = _paired(predicted, codes[kept] == chosen[0], column_codes(population.table, pair)[1][kept], pair)
    else:
        raise LexstoreError(f"--pair compares two groups, and '{by}' has {len(chosen)}. Name two with --levels.")
    if empty := [names[level] for level, sample in zip(chosen, samples, strict=True) if not len(sample)]:
        raise LexstoreError(f"no usable rows are left for {listing(empty)}.")

    means = {names[level]: sample.mean(0) for level, sample in zip(chosen, samples, strict=True)}
    (a, mean_a), (b, mean_b), *more = means.items()
    p = rank_test(samples, paired=pair is not None)[1]
    comparison = None if more else f"{a} - {b}"
    if comparison:
        log.info("The difference is %s less %s.", a, b)
    numbers = {
        "difference": np.full(len(p), np.nan) if more else mean_a - mean_b,
        "p": bonferroni(p),
        "p_uncorrected": p,
    }
    taken = ("feature", "comparison", *numbers)
    columns = {f"{name}_1" if name.lower() in taken else name: mean for name, mean in means.items()} | numbers
    table = pa.table(
        {"feature": fitted.features}
        | {name: pa.array(column, from_pandas=True) for name, column in columns.items()}
        | {"comparison": pa.array([comparison] * len(p), pa.string())}
    )
    return Result(table, lambda: plots.contrast(fitted.features, means, numbers["p"]))


def _levels(names: list[str], levels: str | Sequence[object] | None, column: str) -> list[int]:
    if levels is None:
        if not 2 <= len(names) <= MOST_GROUPS:
            raise LexstoreError(f"--by needs 2 to {MOST_GROUPS} groups, and '{column}' has {len(names):,}.")
        return list(range(len(names)))
    asked = [str(level).strip() for level in (levels.split(",") if isinstance(levels, str) else levels)]
    folded = [name.lower() for name in names]
    for level in asked:
        if level.lower() not in folded:
            raise LexstoreError(f"'{column}' has no value '{level}'. {nearest(level, names)}")
    chosen = [names.index(level) if level in names else folded.index(level.lower()) for level in asked]
    if len(set(chosen)) != 2 or len(chosen) != 2:
        raise LexstoreError("--levels names two different values, as in --levels A,B.")
    return chosen


def _paired(predicted: np.ndarray, is_first: np.ndarray, pairs: np.ndarray, column: str) -> list[np.ndarray]:
    """For each side, the mean of its rows in every pair that has both sides."""
    whole = np.setdiff1d(np.intersect1d(pairs[is_first], pairs[~is_first]), [-1])
    if alone := int((~np.isin(pairs, whole)).sum()):
        log.warning(f"{alone:,} rows have no partner with the same '{column}'. They are left out.")
    sides = []
    for side in (is_first, ~is_first):
        rows = side & np.isin(pairs, whole)
        place, sums = np.searchsorted(whole, pairs[rows]), np.zeros((len(whole), predicted.shape[1]))
        np.add.at(sums, place, predicted[rows])
        sides.append(sums / np.bincount(place, minlength=len(whole))[:, None])
    return sides
