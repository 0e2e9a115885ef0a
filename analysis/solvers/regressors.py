"""The methods of `map`: one table of solvers, and one face for them all."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from ...store.errors import LexstoreError, check_choice
from . import estimators, kernel, mlp, pls, pls_tuning, ridge, sparse_pca
from .estimators import Estimator
from .models import Kernel, Linear, Model, Network
from .splits import FitFold, check_fold_count, fold_models, held_out

Method = str | Estimator | None
Reduce = Literal["sparse-pca"] | None
Components = int | str | Sequence[int] | None

MOST_COMPONENTS = 2_000
MOST_PREDICTIONS = 2**28  # numbers of components times rows times features
COMPONENT_RANGE = re.compile(r"\s*(?P<first>\d{1,18})(\.\.(?P<last>\d{1,18})(:(?P<step>\d{1,18}))?)?\s*")


@dataclass(frozen=True)
class Solver:
    """The last two are for a solver that can do all folds faster than one by one. They take `fold` after `y`."""

    fit: Callable[[np.ndarray, np.ndarray, np.ndarray, int], Model]  # from x, y, groups and seed
    model: type[Model]  # what a saved map's arrays are rebuilt as
    loo_rows: int  # the most rows that it leaves out one at a time
    cross_validate: Callable[..., np.ndarray] | None = None
    fit_folds: Callable[..., list[Model]] | None = None


SOLVERS = {
    "ridge": Solver(ridge.fit, Linear, 5_000, ridge.cross_validate, ridge.fit_folds),
    "pls": Solver(pls_tuning.fit, Linear, 5_000, fit_folds=pls_tuning.fit_folds),
    "kernel": Solver(kernel.fit, Kernel, kernel.MOST_FACTORISED, kernel.cross_validate, kernel.fit_folds),
    "mlp": Solver(mlp.fit, Network, 1_000, mlp.cross_validate),
}


@dataclass(frozen=True)
class HeldOut:
    predicted: np.ndarray  # (rows, features)
    components: int | None = None  # for PLS. If the folds chose theirs, the median.


@dataclass(frozen=True)
class Regressor:
    """In every method `x` is (rows, dim) and `y` (rows, features); `splits` explains `fold` and `groups`."""

    method: str
    solver: Solver
    components: tuple[int, ...]  # those that were asked for. PLS chooses its own if there are none.
    reduce: Reduce
    seed: int

    @classmethod
    def of(cls, method: Method, components: Components, reduce: Reduce, seed: int) -> "Regressor":
        if reduce is not None:
            check_choice("reduce", reduce, ["sparse-pca"])
        if method is None:
            method = "ridge" if components is None else "pls"
        if isinstance(method, str):
            check_choice("method", method, list(SOLVERS))
            name, solver = method, SOLVERS[method]
        else:
            estimators.check_kind(method, "regressor")
            name = type(method).__name__
            solver = Solver(partial(estimators.fit_regressor, method), estimators.FittedEstimator, 5_000)
            if reduce:
                raise LexstoreError("reduce is for lexstore's own methods. Use a TransformedTargetRegressor.")
        if name != "pls" and components is not None:
            raise LexstoreError(f"--components is for pls, and {name} has none. Leave it out.")
        return cls(name, solver, () if components is None else _counts(components), reduce, seed)

    def cross_validate(self, x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray) -> list[HeldOut]:
        """One set of predictions, or one for each of `components`."""
        check_fold_count(fold, self.solver.loo_rows, self.method)
        if len(self.components) * y.size > MOST_PREDICTIONS:
            raise LexstoreError(f"that makes over {MOST_PREDICTIONS:,} predictions. Try fewer --components at once.")
        if self.reduce:
            return self._through_reductions(x, y, fold, groups)
        if self.components:
            return list(map(HeldOut, pls.cross_validate(x, y, fold, self.components), self.components))
        if self.method == "pls":
            return [HeldOut(*pls_tuning.cross_validate(x, y, fold, groups, self.seed))]
        if self.solver.cross_validate:
            return [HeldOut(self.solver.cross_validate(x, y, fold, groups, self.seed))]
        return [HeldOut(held_out(self._fitter(x, y, groups), x, y, fold, working_bytes(x)))]

    def fit_folds(self, x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray) -> list[Model]:
        """A map for each fold, fitted without it, and with no more components than its rows allow."""
        if self.solver.fit_folds and not (self.reduce or self.components):
            return self.solver.fit_folds(x, y, fold, groups, self.seed)
        fewest_rows = len(fold) - np.bincount(fold).max()
        affordable = replace(self, components=tuple(min(count, int(fewest_rows) - 1) for count in self.components))
        return fold_models(affordable._fitter(x, y, groups), fold, working_bytes(x))

    def fit(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Model:
        if self.reduce:  # every model ends in a linear layer, into which the way back folds
            reduction = sparse_pca.fit(y)
            model: Any = replace(self, reduce=None).fit(x, reduction.transform(y), groups)
            weights = model.weights @ reduction.loadings
            return replace(model, weights=weights, intercept=reduction.inverse(model.intercept))
        if self.components:
            return pls.fit(x, y, self.components[0])
        return self.solver.fit(x, y, groups, self.seed)

    def _fitter(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> FitFold:
        return lambda train, _: self.fit(x[train], y[train], groups[train])

    def _through_reductions(self, x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray) -> list[HeldOut]:
        """Each fold predicts the components of its own training rows, and maps them back."""
        plain = replace(self, reduce=None)
        variants = [HeldOut(np.full(y.shape, np.nan), count) for count in self.components or [None]]
        for number in range(fold.max() + 1):
            held = fold == number
            reduction = sparse_pca.fit(y[~held])
            reduced = plain.cross_validate(x, reduction.transform(y), np.where(held, 0, -1), groups)
            for variant, scores in zip(variants, reduced, strict=True):
                variant.predicted[held] = reduction.inverse(scores.predicted[held])
        return variants


def working_bytes(x: np.ndarray) -> int:
    """A fit's copy of its training rows, and its squares of them."""
    return 2 * x.nbytes + 48 * min(len(x), ridge.MOST_LEFT_OUT) ** 2


def _counts(components: int | str | Sequence[int]) -> tuple[int, ...]:
    """`30`, `10,30` or `10..100:10`, as numbers."""
    text = components if isinstance(components, str) else ",".join(map(str, np.atleast_1d(components)))
    return tuple(dict.fromkeys(count for item in text.split(",") for count in _range_of(item)))


def _range_of(item: str) -> range:
    if match := COMPONENT_RANGE.fullmatch(item):
        first = int(match["first"])
        last = int(match["last"] or first)
        step = int(match["step"] or 1)
        if 1 <= first <= last <= MOST_COMPONENTS and step:
            return range(first, last + 1, step)
    raise LexstoreError(f"--components takes 1 to {MOST_COMPONENTS:,}, as in 30, 10,30 or 10..100:10, not '{item}'.")
