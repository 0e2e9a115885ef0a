"""Rows with rated features, and the maps that are fitted on them."""

from collections.abc import Sequence

import numpy as np

from ...query.connection import Rows
from ...query.selections import Selection
from ...store.maps import MapRecord
from ...store.sharing import shareable
from ..sampling.features import Features, feature_matrix, feature_names
from ..sampling.groups import Relations
from ..sampling.population import Population
from ..solvers.models import Model
from ..solvers.regressors import Regressor
from .fitted import FeatureMap, origins_of
from .held_out_fits import HeldOutFits, fit_held_out, word_groups


class Targets:
    """The features of a population's rows. `source` is the ROWS, and options have `named` some other columns."""

    def __init__(self, population: Population, source: Rows, features: Features, named: Sequence[str | None]) -> None:
        self.population = population
        self.source = shareable(source) if isinstance(source, str) else None
        self.names = feature_names(population.table, features, [*population.key_names, *named])
        self.y = feature_matrix(population.table, self.names)
        population.require(np.all(np.isfinite(self.y), axis=1), "value for some feature")

    def all_rows(self) -> np.ndarray:
        """The usable rows, in order."""
        return self.population.ordered(np.ones(len(self.y), bool), self.y)

    def fit(self, selection: Selection, regressor: Regressor, rows: np.ndarray, relations: Relations) -> FeatureMap:
        x, y = self.population.vectors(selection, rows), self.y[rows]
        model = regressor.fit(x, y, relations.for_folds(rows).of_row)
        held_out = fit_held_out(regressor, model, x, y, *word_groups(self.population, relations, rows))
        return self.as_map(model, held_out, selection, regressor, len(rows))

    def as_map(
        self, model: Model, held_out: HeldOutFits, selection: Selection, regressor: Regressor, rows: int
    ) -> FeatureMap:
        record = MapRecord(
            space=str(selection),
            provenance=origins_of(selection),
            keys=self.population.key_names,
            method=regressor.method,
            components=model.components,
            reduce=regressor.reduce,
            rows=rows,
            features=self.names,
            targets=self.source,
            penalty=model.penalty,
            seed=regressor.seed,
            held_out_fits=len(held_out.models),
        )
        return FeatureMap(model, record, held_out)
