"""`--covariates`: columns of ROWS, as numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...query.columns import column_named, find_column
from ...store.errors import LexstoreError
from .features import feature_matrix, holds_numbers, numbers_matching
from .population import Population, column_codes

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
    for name in (each.strip() for each in covariates):
        is_pattern = not find_column(table, name) and not set(name).isdisjoint("*?[")
        names += numbers_matching(table, name) if is_pattern else [column_named(table, name)]
    if not names:
        raise LexstoreError("name at least one covariate.")
    return list(dict.fromkeys(names))


def covariate_matrix(population: Population, names: Sequence[str]) -> np.ndarray:
    """(rows, columns). A covariate of text gets a column for each class. Rows that lack a value are left out."""
    matrix = np.hstack([_columns(population.table, name) for name in names])
    population.require(np.all(np.isfinite(matrix), axis=1), "value for some covariate")
    if 0 < population.usable.sum() < ROWS_FOR_A_COLUMN * matrix.shape[1]:
        raise LexstoreError(
            f"the covariates make {matrix.shape[1]:,} columns, which is too many for {population.usable.sum():,} "
            f"rows. Each needs {ROWS_FOR_A_COLUMN}."
        )
    return matrix


def _columns(table: pa.Table, name: str) -> np.ndarray:
    if holds_numbers(table[name].type):
        return feature_matrix(table, [name])
    classes, codes = column_codes(table, name)
    if not 1 <= len(classes) <= MOST_CLASSES:
        raise LexstoreError(
            f"the covariate '{name}' holds {table[name].type}, with {len(classes):,} distinct values. "
            f"A covariate holds numbers, or 1 to {MOST_CLASSES} classes."
        )
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(classes)))
