"""`cluster`: the senses of each word, or groups of words."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from ..query.columns import GIVEN, column_named, with_columns
from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import GROUP, Result, grouped
from ..query.scaling import unit_rows
from ..query.selections import Combine, labels, select
from ..store.errors import LexstoreError, check_choice
from ..store.reporting import log, progress
from .cells import Cells, repeated
from .figures import charts, plots
from .figures.colouring import Colouring
from .geometry.clusters import MOST_CHOSEN, Clusters, find_clusters
from .geometry.layouts import principal_components
from .sampling.captions import captions_of
from .sampling.codes import column_codes, places_by_code, subset_codes
from .sampling.population import Population

Show = Literal["items", "summary"]

MOST_ROWS = 500_000
MOST_CLUSTERS = 10_000
MOST_PANELS = 16
MOST_PICTURED_ROWS = 2_000  # in each panel


@dataclass(frozen=True)
class _Found:
    """The clusters of one value of --by, in one layer."""

    value: Any
    label: Cells
    rows: np.ndarray  # indexes into the table
    clusters: Clusters


@one_snapshot
def cluster(
    db: Connection,
    space: str,
    rows: Rows,
    *,
    by: str | None = None,
    k: int | None = None,
    gold: str | None = None,
    show: Show = "items",
    key: Key = None,
    standardize: bool = False,
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """The rows with their `cluster`, from 1 for the largest. With `by`, each value's rows are clustered apart.

    Unless `k` fixes the number of clusters, it is chosen, and can be 1. The `summary` has each cluster's most central
    row as an `example` and, with `gold`, the adjusted Rand index against that column.
    """
    check_choice("show", show, get_args(Show))
    if k is not None and not 1 <= k <= MOST_CLUSTERS:
        raise LexstoreError(f"-k runs from 1 to {MOST_CLUSTERS:,}, not {k}.")
    selections = select(db.snapshot, space, combine)
    population = Population(db, rows, key, selections, most_rows=MOST_ROWS)
    table = population.table
    column = by and column_named(table, by)
    values, codes = subset_codes(table, column)
    classes = None if gold is None else column_codes(table, gold)[1]
    population.require_directions(selections)
    kept = population.ordered(np.ones(len(table), bool), codes[:, None])
    subsets = places_by_code(codes[kept])
    if k is not None and not column and k > len(kept):
        raise LexstoreError(f"{len(kept):,} rows cannot make {k:,} clusters.")

    by_layer: list[list[_Found]] = []
    pictured: dict[str, charts.Cloud] = {}
    with progress("Clustering", len(selections) * len(kept)) as advance:
        for selection, label in zip(selections, labels(selections), strict=True):
            x = population.scaled_vectors(selection, kept, standardize=standardize)
            by_layer.append([])
            for code, places in subsets:
                found = _Found(values[code], label, kept[places], find_clusters(x[places], k, seed))
                by_layer[-1].append(found)
                if len(selections) == 1 and len(pictured) < MOST_PANELS:
                    pictured[str(found.value) if column else ""] = _cloud(x[places], found.clusters)
                advance(len(places))
    if k is None and any(found.clusters.count == MOST_CHOSEN for layer in by_layer for found in layer):
        log.info(f"{MOST_CHOSEN} clusters are the most that are chosen. For more, give -k.")

    summary, name = grouped(_summary(population, by_layer, classes), column)
    if pictured:
        draw = partial(plots.clusters, pictured, len(subsets))
    else:
        draw = partial(plots.scores, summary.rows(), "clusters" if gold is None else "ari", name)
    layer_column = "layer" if len(selections) > 1 else None
    if show == "summary":
        return Result(summary.table, draw, [name, layer_column, "sizes", "ari", "silhouette", "example"])
    items = pa.concat_tables([_items(table, layer) for layer in by_layer], promote_options="default")
    brief = [column, *population.naming_columns, gold, "given_cluster", layer_column, "cluster", "centrality"]
    return Result(items, draw, brief)


def _items(table: pa.Table, layer: list[_Found]) -> pa.Table:
    """In the order of ROWS."""
    rows = np.concatenate([found.rows for found in layer])
    order = np.argsort(rows)
    added = repeated(layer[0].label, len(rows))
    added["cluster"] = np.concatenate([found.clusters.of_row + 1 for found in layer])[order]
    added["centrality"] = np.concatenate([found.clusters.centrality for found in layer])[order]
    return with_columns(table.take(rows[order]), added, GIVEN)


def _summary(population: Population, by_layer: list[list[_Found]], classes: np.ndarray | None) -> list[Cells]:
    everything = [found for of_one_value in zip(*by_layer, strict=True) for found in of_one_value]
    central = np.concatenate([found.rows[found.clusters.most_central()] for found in everything])
    examples = iter(captions_of(population, central))
    rows = []
    for found in everything:
        clusters = found.clusters
        row = {GROUP: found.value} | found.label | {"rows": len(found.rows), "clusters": clusters.count}
        row |= {"sizes": np.bincount(clusters.of_row).tolist(), "silhouette": clusters.silhouette}
        if classes is not None:
            row["ari"] = _adjusted_rand_index(classes[found.rows], clusters.of_row)
        rows.append(row | {"example": [str(next(examples)) for _ in range(clusters.count)]})
    return rows


def _adjusted_rand_index(classes: np.ndarray, clusters: np.ndarray) -> float:
    """Over the rows that have a class."""
    from sklearn.metrics import adjusted_rand_score

    has_class = classes >= 0
    return adjusted_rand_score(classes[has_class], clusters[has_class]) if has_class.sum() > 1 else np.nan


def _cloud(x: np.ndarray, clusters: Clusters) -> charts.Cloud:
    shown = slice(None, None, 1 + len(x) // MOST_PICTURED_ROWS)
    colouring = Colouring(clusters.of_row[shown], [str(number + 1) for number in range(clusters.count)])
    return charts.Cloud(principal_components(unit_rows(x[shown])), colouring)
