"""The methods of `map`, behind one face."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Literal, get_args

import numpy as np

from ...store.errors import LexstoreError, check_choice
from ..sampling.folds import check_size
from . import pls, sparse_pca
from .models import Model

Method = Literal["pls", "ridge", "kernel", "mlp"]
Reduce = Literal["sparse-pca"] | None
Components = int | str | Sequence[int] | None

DEFAULT_COMPONENTS = 30
MOST_COMPONENTS = 2_000
MOST_PREDICTIONS = 2**28  # numbers of components times rows times features


@dataclass(frozen=True)
class Regressor:
    method: Method
    components: tuple[int, ...]  # empty but for PLS
    reduce: Reduce
    seed: int

    @classmethod
    def of(cls, method: Method, components: Components, reduce: Reduce, seed: int) -> "Regressor":
        check_choice("method", method, get_args(Method))
        if reduce is not None:
            check_choice("reduce", reduce, ["sparse-pca"])
        if method != "pls" and components is not None:
            raise LexstoreError(f"--components is for pls, and {method} has none. Leave it out.")
        counts = _counts(DEFAULT_COMPONENTS if components is None else components) if method == "pls" else ()
        return cls(method, counts, reduce, seed)

    @property
    def variants(self) -> Sequence[int | None]:
        """The `components` of each set of predictions that `cross_validate` gives."""
        return self.components or [None]

    @property
    def _solver(self) -> Any:
        return import_module(f".{self.method}", __package__)

    def cross_validate(self, x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Held-out predictions of (rows, features), as (variants, rows, features)."""
        check_size(fold, self.method)
        if len(self.variants) * y.size > MOST_PREDICTIONS:
            raise LexstoreError(f"that makes over {MOST_PREDICTIONS:,} predictions. Try fewer --components at once.")
        if self.reduce:
            plain, predicted = replace(self, reduce=None), np.full((len(self.variants), *y.shape), np.nan)
            for held in (fold == i for i in range(fold.max() + 1)):
                reduction = sparse_pca.fit(y[~held])
                scores = plain.cross_validate(x, reduction.transform(y), np.where(held, 0, -1), groups)
                predicted[:, held] = reduction.inverse(scores[:, held])
            return predicted
        if self.method == "pls":
            return pls.cross_validate(x, y, fold, self.components)
        return self._solver.cross_validate(x, y, fold, groups, self.seed)[None]

    def fit(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Model:
        if self.reduce:  # every model ends in a linear layer, into which the way back folds
            reduction = sparse_pca.fit(y)
            model: Any = replace(self, reduce=None).fit(x, reduction.transform(y), groups)
            return replace(
                model,
                weights=model.weights @ reduction.loadings,
                intercept=reduction.inverse(model.intercept),
            )
        if self.method == "pls":
            return pls.fit(x, y, self.components[0])
        return self._solver.fit(x, y, groups, self.seed)


def _counts(components: int | str | Sequence[int]) -> tuple[int, ...]:
    """`30`, `10,30` or `10..100:10`, as numbers."""
    text = components if isinstance(components, str) else ",".join(map(str, np.atleast_1d(components)))
    counts = []
    for item in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})(?:\.\.(\d{1,18})(?::(\d{1,18}))?)?\s*", item)
        first, last, step = map(int, (match[1], match[2] or match[1], match[3] or 1)) if match else (0, 0, 0)
        if not (1 <= first <= last <= MOST_COMPONENTS and step):
            raise LexstoreError(
                f"--components takes 1 to {MOST_COMPONENTS:,}, as in 30, 10,30 or 10..100:10, not '{item}'."
            )
        counts += range(first, last + 1, step)
    return tuple(dict.fromkeys(counts))
