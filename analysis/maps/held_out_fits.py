"""The fits that a map keeps beside its main one, each without some of the training words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..inference.jackknife import effective_count, group_sums
from ..sampling import folds
from ..sampling.groups import Relations, divides, linked
from ..sampling.population import Population, Words, coded_together
from ..solvers import leaving_out
from ..solvers.metrics import training_means
from ..solvers.models import Model
from ..solvers.regressors import Regressor

MOST_FITS = 10
MOST_INFLUENCE_ROWS = 5_000  # Influences take as much room as the training vectors.
UNSEEN = -2  # in place of a fold, for a word that the map was not fitted on
NO_FIT = -1  # for a word that every fit has seen, as in a map of one word

Contrasts = Callable[[np.ndarray], np.ndarray]  # (rows, columns) to (contrasts, columns), by differences of means


@dataclass(frozen=True, eq=False)
class Influences:
    """For ridge regression, leaving out a group's rows g takes `pulls[g]' errors[g]` from the weights."""

    pulls: np.ndarray  # (training rows, dim)
    errors: np.ndarray  # (training rows, features)
    groups: np.ndarray  # (training rows,)


@dataclass(frozen=True, eq=False)
class HeldOutFits:
    models: list[Model] = field(default_factory=list)  # by fold
    fold_of_word: Mapping[str, int] = field(default_factory=dict)
    influences: Influences | None = None

    def folds_of(self, spellings: Sequence[Words]) -> np.ndarray:
        """Each row's fold, by the first of `spellings` in which its word is a training word; else `UNSEEN`."""
        fold = np.full(len(spellings[0]), UNSEEN)
        for words in spellings:
            fold = np.where(fold == UNSEEN, [self.fold_of_word.get(word, UNSEEN) for word in words], fold)
        return fold

    def variance(self, vectors: np.ndarray, contrasts: Contrasts) -> tuple[np.ndarray, float]:
        """How much contrasts of predictions would vary with other training words, and the degrees of freedom.

        The variance is (contrasts, features), by the jackknife: over single groups where that has a closed form.
        """
        if self.influences is None:
            by_fit = np.array([contrasts(model.predict(vectors)) for model in self.models])
            return by_fit.var(0) * (len(by_fit) - 1), len(by_fit) - 1
        pulls, errors, groups = self.influences.pulls, self.influences.errors, self.influences.groups
        variances = [
            np.square(group_sums(errors * (pulls @ direction)[:, None], groups)).sum(0)
            for direction in contrasts(vectors)
        ]
        return np.array(variances), max(effective_count(np.bincount(groups)) - 1, 1)

    def arrays(self) -> dict[str, np.ndarray]:
        """All arrays under names such as `fold3_weights` and `influences_pulls`."""
        parts = {f"fold{i}": model.arrays() for i, model in enumerate(self.models)}
        if self.influences:
            parts["influences"] = vars(self.influences)
        return {f"{part}_{name}": array for part, arrays in parts.items() for name, array in arrays.items()}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], kind: type[Model], count: int, fold_of_word: Mapping[str, int]
    ) -> "HeldOutFits":
        def part(prefix: str) -> dict:
            return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

        influences = Influences(**part("influences_")) if part("influences_") else None
        return cls([kind(**part(f"fold{i}_")) for i in range(count)], fold_of_word, influences)


def word_groups(population: Population, relations: Relations, rows: np.ndarray) -> tuple[np.ndarray, list[Words]]:
    """Groups of `rows` that each have all rows of a word, in any spelling; and those spellings.

    They take in the further keys and the sources of labels too, unless that would join over half the rows.
    """
    lemmas = [population.given_lemmas] if population.given_lemmas else []
    first_key = [population.forms[0], population.words[0], *lemmas]
    every_key = [*first_key, *population.forms[1:], *population.words[1:]]
    first_key, every_key = ([[words[row] for row in rows] for words in each] for each in (first_key, every_key))
    sources = list(relations.sources(rows).values())
    for spellings in (every_key, first_key):
        groups = linked(np.array(coded_together(spellings)), *sources)
        if divides(groups):
            return groups, spellings
    return linked(np.array(coded_together(first_key))), first_key


def fit_held_out(
    regressor: Regressor, main: Model, x: np.ndarray, y: np.ndarray, groups: np.ndarray, spellings: Sequence[Words]
) -> HeldOutFits:
    """`main` is the fit on all rows. `groups` and `spellings` are from `word_groups`."""
    count = min(MOST_FITS, int(groups.max()) + 1)
    fold = folds.draw(count, groups, None, regressor.seed)
    can_hold_out = len(fold) - np.bincount(fold).max() >= 2
    fold_of_row = fold.tolist() if can_hold_out else [NO_FIT] * len(fold)
    fold_of_word = {word: own for words in spellings for word, own in zip(words, fold_of_row, strict=True) if word}
    if not can_hold_out:
        return HeldOutFits([], fold_of_word)
    # A fit's training mean is low where its held-out ratings are high. Each is moved to the mean of all rows.
    shifts = y.mean(0) - training_means(y, fold)[np.unique(fold, return_index=True)[1]]
    models = regressor.fit_folds(x, y, fold, groups)
    models = [replace(model, intercept=model.intercept + shift) for model, shift in zip(models, shifts, strict=True)]
    return HeldOutFits(models, fold_of_word, _influences(regressor, main, x, y, groups))


def _influences(
    regressor: Regressor, main: Model, x: np.ndarray, y: np.ndarray, groups: np.ndarray
) -> Influences | None:
    is_plain_ridge = regressor.method == "ridge" and not regressor.reduce
    if not (
        is_plain_ridge and main.penalty and len(x) <= MOST_INFLUENCE_ROWS and leaving_out.is_within_limits(x, groups)
    ):
        return None
    pulls, errors = leaving_out.influences(x, y, groups, main.penalty)
    return Influences(pulls.astype(np.float32), errors.astype(np.float32), groups)
