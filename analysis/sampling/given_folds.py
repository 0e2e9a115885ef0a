"""Folds that a column of ROWS gives."""

import numpy as np
import pyarrow as pa

from ...store.casing import fold
from ...store.errors import LexstoreError, listing
from .codes import column_codes

TRAINING, TESTED, LEFT_OUT = -1, 0, -2
TRAIN_NAMES = {"train", "training", "trn"}
TEST_NAMES = {"test", "testing", "tst"}
DEVELOPMENT_NAMES = {"dev", "devel", "development", "val", "valid", "validation", "eval", "evaluation", "heldout"}


def given_folds(table: pa.Table, column: str, among: np.ndarray, *, is_asked_for: bool) -> np.ndarray:
    """Each row's fold, `TRAINING` or `LEFT_OUT`. The values in the mask `among` decide between one split and folds."""
    values, codes = column_codes(table, column)
    names = np.array([fold(str(value)).strip() for value in values] + [""])[codes]
    present = set(names[among].tolist()) - {""}
    if not present & (TRAIN_NAMES | TEST_NAMES | DEVELOPMENT_NAMES):
        if len(present) == 2 and not is_asked_for:
            raise LexstoreError(
                f"column '{column}' has the values {listing(sorted(present))}, which do not say what to train on. "
                f"Call them train and test, or add --cv {column} to test each in turn, or --cv 10 to ignore them."
            )
        return np.where(codes < 0, LEFT_OUT, codes)
    others = present - TRAIN_NAMES
    tested = others & TEST_NAMES or others & DEVELOPMENT_NAMES or (others if len(others) == 1 else set())
    if not (present & TRAIN_NAMES and tested):
        raise LexstoreError(
            f"column '{column}' has the values {listing(sorted(present))}, and one split needs train and test. "
            f"Rename them in the query, or add --cv 10 to ignore them."
        )
    return np.select([np.isin(names, list(TRAIN_NAMES)), np.isin(names, list(tested))], [TRAINING, TESTED], LEFT_OUT)
