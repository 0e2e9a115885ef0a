"""Where the papers' own methods are not lexstore's defaults: maps that decode words they have seen, and rank tests."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ...query.connection import Connection, Rows
from ...query.selections import select_one
from ..inference.estimates import bonferroni
from ..inference.rank_tests import rank_test
from ..maps.fitted import FeatureMap
from ..maps.held_out_fits import HeldOutFits
from ..maps.targets import Targets
from ..sampling.population import Population
from ..solvers.regressors import Regressor


def papers_map(db: Connection, space: str, targets: Rows, components: int) -> FeatureMap:
    """One PLS fit on all rows, which decodes its own training words like any others."""
    selection = select_one(db.snapshot, space)
    rated = Targets(Population(db, targets, None, [selection]), targets, None, [])
    regressor, rows = Regressor.of("pls", components, None, 0), rated.all_rows()
    model = regressor.fit(rated.population.vectors(selection, rows), rated.y[rows], rows)
    return rated.as_map(model, HeldOutFits(), selection, regressor, len(rows))


def outcome_tests(by_outcome: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Chersoni et al.'s tests: Kruskal-Wallis over all outcomes, and Mann-Whitney's for each pair, corrected."""

    def row(test: str, outcomes: Sequence[str]) -> dict[str, Any]:
        [statistic], [p] = rank_test([by_outcome[name][:, None] for name in outcomes])
        n = sum(len(by_outcome[name]) for name in outcomes)
        return {
            "test": test,
            "between": ", ".join(outcomes),
            "n": n,
            "statistic": statistic,
            "p": p,
            "p_uncorrected": p,
        }

    pairs = [row("Mann-Whitney", pair) for pair in combinations(by_outcome, 2)]
    for pair, corrected in zip(pairs, bonferroni([pair["p"] for pair in pairs]), strict=True):
        pair["p"] = corrected
    return [row("Kruskal-Wallis", list(by_outcome)), *pairs] if len(by_outcome) > 2 else pairs
