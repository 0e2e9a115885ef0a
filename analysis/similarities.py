"""`similarity`: the cosine of two keys in each row, its mean in groups of rows, and how well it tracks a rating."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..query.columns import column_named, with_columns
from ..query.connection import Connection, Rows, one_snapshot, several
from ..query.results import GROUP, Result, grouped
from ..query.selections import Combine, labels, select
from ..store.errors import LexstoreError
from ..store.reporting import log
from .cells import Cells, repeated
from .figures import plots
from .geometry.cosines import Cosines
from .inference import jackknife
from .inference.correlations import LEAST_GROUPS, Correlation
from .inference.estimates import comparison_cells, correct_p_values, interval_cells
from .maps.fitted import FeatureMap, load_map
from .sampling.codes import places_by_code, subset_codes
from .sampling.features import numeric_column
from .sampling.groups import Relations
from .sampling.population import Population

MOST_ROWS = 5_000_000


@dataclass(frozen=True)
class _Subset:
    value: Any  # of the column --by
    asked: int  # its rows in ROWS
    places: np.ndarray  # among the rows that were kept
    links: list[np.ndarray]


@one_snapshot
def similarity(
    db: Connection,
    spaces: str | Sequence[str],
    rows: Rows,
    *,
    key: Sequence[str],
    against: str | None = None,
    compare: bool = False,
    by: str | None = None,
    group: str | None = None,
    pairwise: bool = False,
    center: bool = False,
    standardize: bool = False,
    map: str | FeatureMap | None = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """The rows with their `cosine` in each space and layer; with `by`, each value's mean and 95% interval.

    With `against`, Spearman's `rho` of the cosine with that column, which `compare` tests against the first space's.
    Intervals count rows that share a word as related, or those that share a value of `group`; nothing is drawn
    by `seed`. For two lists, `pairwise` takes the mean cosine of all pairs, and not the cosine of the two means.
    `center` first takes the space's mean from every vector, and `standardize` also divides each dimension by its
    standard deviation. With `map`, the cosine is that of the decoded features.
    """
    if len(several(key)) != 2:
        raise LexstoreError("name the two columns to compare: --key A --key B.")
    selections = select(db.snapshot, spaces, combine)
    if compare and (against is None or len(selections) < 2):
        raise LexstoreError("--compare needs --against, and two or more spaces or layers.")
    measure = Cosines(center, standardize, pairwise, None if map is None else load_map(db, map))
    population = Population(db, rows, key, selections, most_rows=MOST_ROWS)
    if not population.usable.any():
        raise LexstoreError("none of the rows has both vectors.")
    ratings = None if against is None else _ratings(population, against)
    kept = np.flatnonzero(population.usable)
    column = by and column_named(population.table, by)
    subsets = _subsets(population, kept, column, group, ratings)  # now, since a plot may outlive the connection
    cosines = [measure.of(population, selection, kept) for selection in selections]
    cells = labels(selections)
    if ratings is not None:
        summary, name = grouped(_correlations(subsets, cells, cosines, ratings[kept], compare), column)
        figures = ["difference", "p"] if compare else ["ci_low", "ci_high", "rows"]
        brief = [name, "space", "layer", "rho", *figures]
        return Result(summary.table, partial(plots.scores, summary.rows(), "rho", name), brief)
    if column:
        summary, name = grouped(_means(subsets, cells, cosines), column)
        return Result(summary.table, partial(plots.scores, summary.rows(), "cosine", name))
    table = population.table.take(kept)
    tables = [
        with_columns(table, repeated(label, len(kept)) | {"cosine": pa.array(own, from_pandas=True)})
        for label, own in zip(cells, cosines, strict=True)
    ]
    brief = [*population.key_names, "space", "layer", "cosine"]
    return Result(
        pa.concat_tables(tables, promote_options="default"), partial(_draw_means, subsets, cells, cosines), brief
    )


def _ratings(population: Population, against: str) -> np.ndarray:
    """The column to correlate with. Rows that lack it are left out."""
    ratings = numeric_column(population.table, against, "--against")
    population.require(np.isfinite(ratings), f"value for '{against}'")
    if len(np.unique(ratings[population.usable])) < 2:
        raise LexstoreError(f"'{against}' does not vary among the rows that have both vectors.")
    return ratings


def _subsets(
    population: Population, kept: np.ndarray, by: str | None, group: str | None, ratings: np.ndarray | None
) -> list[_Subset]:
    values, codes = subset_codes(population.table, by)
    relations = Relations(population, group, (codes if ratings is None else ratings)[:, None])
    asked = np.bincount(codes + 1).tolist()
    return [
        _Subset(values[code], asked[code + 1], places, relations.links(kept[places]))
        for code, places in places_by_code(codes[kept])
    ]


def _means(subsets: list[_Subset], cells: list[Cells], cosines: list[np.ndarray]) -> list[Cells]:
    cosines = _on_the_same_rows(cosines)
    rows = []
    for subset in subsets:
        for label, own in zip(cells, cosines, strict=True):
            found = jackknife.mean(own[subset.places], subset.links)
            figures = {"cosine": float(found.value)} | interval_cells(found.interval(-1, 1))
            rows.append({GROUP: subset.value} | label | {"rows": _defined(own[subset.places])} | figures)
    return rows


def _correlations(
    subsets: list[_Subset], cells: list[Cells], cosines: list[np.ndarray], ratings: np.ndarray, compare: bool
) -> list[Cells]:
    # In single precision, cosines that differ only by rounding are ties.
    cosines = [own.astype(np.float32) for own in _on_the_same_rows(cosines)]
    rows = []
    for subset in subsets:
        correlations = [Correlation.of(own[subset.places], ratings[subset.places], subset.links) for own in cosines]
        counted = _defined(cosines[0][subset.places])
        for label, correlation in zip(cells, correlations, strict=True):
            found = correlation.estimate()
            row = {GROUP: subset.value} | label | {"rows": counted, "skipped": subset.asked - counted}
            row |= {"rho": float(found.value)} | interval_cells(found.correlation_interval())
            if compare:
                is_first = correlation is correlations[0]
                row |= comparison_cells(None if is_first else correlation.less(correlations[0]).estimate())
            rows.append(row)
    if any(np.isnan(row["rho"]) for row in rows):
        log.warning("There is no rho where the cosines, or the ratings, are all the same.")
    if any(np.isnan(row["ci_low"]) and abs(row["rho"]) < 1 - 1e-9 for row in rows):
        log.warning(f"There is no interval where the rows count as fewer than {LEAST_GROUPS} groups. See --group.")
    return correct_p_values(rows) if compare else rows


def _on_the_same_rows(cosines: list[np.ndarray]) -> list[np.ndarray]:
    """A row with a vector of zeros in one space counts in none."""
    undefined = np.any([np.isnan(own) for own in cosines], axis=0)
    if undefined.any():
        log.warning(f"{undefined.sum():,} rows have a vector of zeros, and so no cosine. They are left out.")
    return [np.where(undefined, np.nan, own) for own in cosines]


def _defined(values: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(values)))


def _draw_means(subsets: list[_Subset], cells: list[Cells], cosines: list[np.ndarray]) -> Any:
    summary, _ = grouped(_means(subsets, cells, cosines), None)
    return plots.scores(summary.rows(), "cosine", None)
