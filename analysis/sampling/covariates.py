"""`--covariates`: columns of ROWS, as numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...query.columns import column_named, find_column
from ...store.catalog import identifier
from ...store.errors import LexstoreError, listing
from .codes import column_codes
from .features import feature_matrix, holds_numbers, numbers_matching
from .population import Population

Covariates = str | Sequence[str] | None
MOST_CLASSES = 200
ROWS_FOR_A_COLUMN = 5  # With fewer, least squares on the covariates is itself mostly noise.


def covariate_names(table: pa.Table, covariates: Covariates) -> list[str]:
    """Each is a column, or a pattern such as `prev_*` for columns of numbers."""
    if covariates is None:
        return []
    if isinstance(covariates, str):
        covariates = [covariates] if find_column(table, covariates) else covariates.split(",")
    names = []
    for name in map(str.strip, covariates):
        is_pattern = not find_column(table, name) and any(sign in name for sign in "*?[")
        names += numbers_matching(table, name) if is_pattern else [column_named(table, name)]
    if not names:
        raise LexstoreError("name at least one covariate.")
    return list(dict.fromkeys(names))


def covariate_matrix(population: Population, names: Sequence[str]) -> np.ndarray:
    """(rows, columns). A covariate of text gets a column for each class. Rows that lack a value are left out."""
    columns = {name: _columns(population.table, name) for name in names}
    matrix = np.hstack(list(columns.values()))
    with_gaps = [name for name in names if not np.isfinite(columns[name][population.usable]).all()]
    population.require(np.all(np.isfinite(matrix), axis=1), f"value for some covariate ({listing(with_gaps)})")
    rows = population.usable.sum()
    if 0 < rows < ROWS_FOR_A_COLUMN * matrix.shape[1]:
        raise LexstoreError(
            f"the covariates make {matrix.shape[1]:,} columns, which is too many for {rows:,} rows. "
            f"Each column needs {ROWS_FOR_A_COLUMN} rows."
        )
    return matrix


def _columns(table: pa.Table, name: str) -> np.ndarray:
    """(rows, 1) for numbers, or (rows, classes) of 0 and 1. A row without a value is NaN."""
    kind = table[name].type
    if holds_numbers(kind):
        return feature_matrix(table, [name])
    classes, codes = column_codes(table, name)
    if not 1 <= len(classes) <= MOST_CLASSES:
        raise LexstoreError(
            f"the covariate '{name}' holds {kind}, with {len(classes):,} distinct values. A covariate holds numbers, "
            f"or 1 to {MOST_CLASSES} classes. If these are numbers, select TRY_CAST({identifier(name)} AS DOUBLE)."
        )
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(classes)))
