"""`similarity`: the cosine of two keys in each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..query.columns import column_named, with_columns
from ..query.connection import Connection, Rows, one_snapshot, several
from ..query.lookup import centre
from ..query.results import GROUP, Result, grouped
from ..query.selections import Combine, Selection, labels, select
from ..store.errors import LexstoreError
from .figures import plots
from .inference import jackknife
from .maps.decoder import decoder_of
from .maps.fitted import FeatureMap, load_map
from .sampling.groups import Relations
from .sampling.population import Population, column_codes

BLOCK_ROWS = 32_768


@dataclass(frozen=True)
class _Subset:
    value: Any  # of the column --by
    places: np.ndarray  # among the rows that were kept
    links: list[np.ndarray]


@one_snapshot
def similarity(
    db: Connection,
    spaces: str | Sequence[str],
    rows: Rows,
    *,
    key: Sequence[str],
    by: str | None = None,
    group: str | None = None,
    center: bool = False,
    map: str | FeatureMap | None = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """The rows with their `cosine` in each space and layer; with `by`, each value's mean and 95% interval.

    The interval counts rows that share a word as related, or those that share a value of `group`; nothing is drawn
    by `seed`. `center` first takes the space's mean from every vector. With `map`, the cosine is that of the
    decoded features.
    """
    if len(several(key)) != 2:
        raise LexstoreError("name the two columns to compare: --key A --key B.")
    selections = select(db.snapshot, spaces, combine)
    population = Population(db, rows, key, selections)
    kept = np.flatnonzero(population.usable)
    if not len(kept):
        raise LexstoreError("none of the rows has both vectors.")
    column = by and column_named(population.table, by)
    subsets = _subsets(population, kept, column, group)
    fitted = None if map is None else load_map(db, map)
    cosines = [_cosines(population, selection, kept, center, fitted) for selection in selections]
    cells = labels(selections)
    if column:
        summary, name = _summary(subsets, cells, cosines, column)
        return Result(summary.table, partial(plots.scores, summary.rows(), "cosine", name))
    table, tables = population.table.take(kept), []
    for label, own in zip(cells, cosines, strict=True):
        added = {name: pa.repeat(value, len(kept)) for name, value in label.items()}
        tables.append(with_columns(table, added | {"cosine": pa.array(own, from_pandas=True)}))
    return Result(pa.concat_tables(tables, promote_options="default"), partial(_draw_means, subsets, cells, cosines))


def _subsets(population: Population, kept: np.ndarray, by: str | None, group: str | None) -> list[_Subset]:
    values, codes = column_codes(population.table, by) if by else ([None], np.zeros(len(population.table), np.int64))
    relations = Relations(population, group, codes[:, None])
    subsets = []
    for code in np.unique(codes[kept]):
        places = np.flatnonzero(codes[kept] == code)
        subsets.append(_Subset(values[code] if code >= 0 else None, places, relations.links(kept[places])))
    return subsets


def _summary(
    subsets: list[_Subset], cells: list[dict[str, Any]], cosines: list[np.ndarray], by: str | None
) -> tuple[Result, str | None]:
    rows = []
    for subset in subsets:
        for label, own in zip(cells, cosines, strict=True):
            found = jackknife.mean(own[subset.places], subset.links)
            low, high = found.interval(-1, 1)
            figures = {"cosine": float(found.value), "ci_low": float(low), "ci_high": float(high)}
            rows.append({GROUP: subset.value} | label | {"rows": len(subset.places)} | figures)
    return grouped(rows, by)


def _draw_means(subsets: list[_Subset], cells: list[dict[str, Any]], cosines: list[np.ndarray]) -> Any:
    return plots.scores(_summary(subsets, cells, cosines, None)[0].rows(), "cosine", None)


def _cosines(
    population: Population, selection: Selection, rows: np.ndarray, center: bool, fitted: FeatureMap | None
) -> np.ndarray:
    """NaN where a vector is zero."""
    origin = centre(selection) if center else None
    decoders = []
    if fitted:
        fitted.check(selection, 1)
        decoders = [decoder_of(fitted, population, selection, key) for key in (0, 1)]
        if decoders[0].check_held_out(rows):  # One warning is enough.
            decoders[1].check_held_out(rows)
        origin = None if origin is None else fitted.predict(origin)
    cosines = []
    for block in np.array_split(rows, 1 + len(rows) // BLOCK_ROWS):
        sides = np.hsplit(population.vectors(selection, block), 2)
        if decoders:
            sides = [decoder.predict(side, block) for decoder, side in zip(decoders, sides, strict=True)]
        a, b = (side.astype(np.float64) - (0 if origin is None else origin) for side in sides)
        lengths = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
        cosines.append(np.vecdot(a, b) / np.where(lengths > 0, lengths, np.nan))
    return np.concatenate(cosines).clip(-1, 1)
