"""`similarity`: the cosine of two keys in each row."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..query.connection import Connection, Rows, one_snapshot, several
from ..query.lookup import centre
from ..query.results import GROUP, Result, column_named, grouped, with_columns
from ..query.selections import Combine, Selection, labels, select
from ..store.errors import LexstoreError
from .figures import plots
from .inference.statistics import Resampler
from .maps.fitted import FeatureMap, load_map
from .sampling.samples import Population, column_codes
from .solvers.metrics import defined_mean

BLOCK_ROWS = 32_768


@one_snapshot
def similarity(
    db: Connection,
    spaces: str | Sequence[str],
    rows: Rows,
    *,
    key: Sequence[str],
    by: str | None = None,
    center: bool = False,
    map: str | FeatureMap | None = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """The rows with their `cosine` in each space and layer; with `by`, each group's mean and 95% interval.

    `center` first takes the space's mean from every vector. With `map`, the cosine is that of the
    decoded features.
    """
    if len(several(key)) != 2:
        raise LexstoreError("name the two columns to compare: --key A --key B.")
    selections, fitted = select(db.snapshot, spaces, combine), None if map is None else load_map(db, map)
    population = Population(db, rows, key, selections)
    if not len(kept := np.flatnonzero(population.usable)):
        raise LexstoreError("none of the rows has both vectors.")
    table = population.table.take(kept)
    column = by and column_named(table, by)
    values, codes = column_codes(table, column) if column else ([None], np.zeros(len(kept), np.int64))
    tables, means = [], []
    for selection, label in zip(selections, labels(selections), strict=True):
        cosines = _cosines(population, selection, kept, center, fitted)
        cells = {name: pa.repeat(value, len(kept)) for name, value in label.items()}
        tables.append(with_columns(table, cells | {"cosine": pa.array(cosines, from_pandas=True)}))
        means.append((label, cosines))

    def summary() -> tuple[Result, str | None]:
        found = []
        for code in np.unique(codes):
            resampler, cell = (
                Resampler(np.flatnonzero(codes == code), seed),
                values[code] if code >= 0 else None,
            )
            for label, cosines in means:
                own = np.sort(cosines[codes == code])
                low, high = resampler.interval(own)
                figures = {
                    "rows": len(own),
                    "cosine": float(defined_mean(own)),
                    "ci_low": low,
                    "ci_high": high,
                }
                found.append({GROUP: cell} | label | figures)
        return grouped(found, column or None)

    def draw() -> object:
        result, name = summary()
        return plots.scores(result.rows(), "cosine", name)

    return Result(summary()[0].table if by else pa.concat_tables(tables, promote_options="default"), draw)


def _cosines(
    population: Population, selection: Selection, rows: np.ndarray, center: bool, fitted: FeatureMap | None
) -> np.ndarray:
    """NaN where a vector is zero."""
    if fitted:
        fitted.check(selection, 1)
    view = fitted.predict if fitted else lambda vectors: vectors.astype(np.float64)
    origin = view(centre(selection)[None]) if center else 0
    cosines = []
    for block in np.array_split(rows, 1 + len(rows) // BLOCK_ROWS):
        a, b = (view(half) - origin for half in np.hsplit(population.vectors(selection, block), 2))
        lengths = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
        cosines.append(np.vecdot(a, b) / np.where(lengths > 0, lengths, np.nan))
    return np.concatenate(cosines).clip(-1, 1)
