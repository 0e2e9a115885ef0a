"""The fits that a map keeps beside its main one, each without some of the training words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...store.reporting import log
from ..inference.jackknife import freedom_of, group_sums
from ..sampling import folds
from ..sampling.codes import coded_together
from ..sampling.groups import Relations, strongest, without_common
from ..sampling.population import Population, Words
from ..solvers import leaving_out
from ..solvers.metrics import training_means
from ..solvers.models import Model
from ..solvers.regressors import Regressor

MOST_FITS = 10
MOST_INFLUENCE_ROWS = 5_000  # Influences take as much room as the training vectors.
UNSEEN = -2  # in place of a fold, for a word that the map was not fitted on
NO_FIT = -1  # for a word that every fit has seen, such as one that stands in the second key of many rows

Contrasts = Callable[[np.ndarray], np.ndarray]  # (rows, columns) to (contrasts, columns), by differences of means


@dataclass(frozen=True, eq=False)
class Influences:
    """For ridge regression, leaving out a group's rows g takes `pulls[g]' errors[g]` from the weights."""

    pulls: np.ndarray  # (training rows, dim)
    errors: np.ndarray  # (training rows, features)
    groups: np.ndarray  # (training rows,)

    def variance(self, directions: np.ndarray) -> tuple[np.ndarray, float]:
        """Of the weights along each of (directions, dim), as (directions, features); and the degrees of freedom."""
        shifts = (group_sums(self.errors * (self.pulls @ each)[:, None], self.groups) for each in directions)
        return np.array([np.square(each).sum(0) for each in shifts]), freedom_of(np.bincount(self.groups))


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

    def variance(self, vectors: np.ndarray, has_seen_rows: bool, contrasts: Contrasts) -> tuple[np.ndarray, float]:
        """How much contrasts of predictions would vary with other training words, and the degrees of freedom.

        The variance is (contrasts, features), by the jackknife: over the held-out fits, or for ridge over single
        groups, which does not depend on how the folds were drawn. That speaks for the main fit alone, and a held-out
        fit may have chosen a far weaker penalty. So where those predict any rows, the larger of the two counts.
        """
        found = []
        if self.influences is None or has_seen_rows:
            by_fit = np.array([contrasts(model.predict(vectors)) for model in self.models])
            found.append((by_fit.var(0) * (len(by_fit) - 1), len(by_fit) - 1))
        if self.influences:
            found.append(self.influences.variance(contrasts(vectors)))
        variances, freedoms = zip(*found, strict=True)
        return np.max(variances, axis=0), min(freedoms)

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
    """Groups of `rows` that each have all rows of a word of the first key; and the rows' words in every spelling."""

    def of_rows(columns: Sequence[Words]) -> list[Words]:
        return [[words[row] for row in rows] for words in columns]

    lemmas = [population.given_lemmas] if population.given_lemmas else []
    first_key = of_rows([population.forms[0], population.words[0], *lemmas])
    grouping = strongest({"spelling": np.array(coded_together(first_key))} | relations.by_strength(rows))
    if grouping.dropped:
        log.warning(
            "The map's held-out fits cannot also keep rows together by %s. If the ratings follow that, decoding "
            "its own training rows may partly recall them.",
            grouping.dropped[0],
        )
    spellings = first_key + of_rows([*population.forms[1:], *population.words[1:]])
    if members := of_rows(population.members):
        is_rare = without_common(np.array(coded_together(members))) >= 0
        spellings += np.where(is_rare, np.array(members, object), "").tolist()
    return grouping.of_row, spellings


def fit_held_out(
    regressor: Regressor, main: Model, x: np.ndarray, y: np.ndarray, groups: np.ndarray, spellings: Sequence[Words]
) -> HeldOutFits:
    """`main` is the fit on all rows. `groups` and `spellings` are from `word_groups`."""
    count = min(MOST_FITS, int(groups.max()) + 1)
    fold = folds.draw(count, groups, None, regressor.seed)
    can_hold_out = len(fold) - np.bincount(fold).max() >= 2
    fold_of_word = _fold_of_word(spellings, fold)
    if not can_hold_out:
        return HeldOutFits([], dict.fromkeys(fold_of_word, NO_FIT))
    # A fit's training mean is low where its held-out ratings are high. Each is moved to the mean of all rows.
    shifts = y.mean(0) - training_means(y, fold)[np.unique(fold, return_index=True)[1]]
    models = regressor.fit_folds(x, y, fold, groups)
    models = [replace(model, intercept=model.intercept + shift) for model, shift in zip(models, shifts, strict=True)]
    return HeldOutFits(models, fold_of_word, _influences(regressor, main, x, y, groups))


def _fold_of_word(spellings: Sequence[Words], fold: np.ndarray) -> dict[str, int]:
    found: dict[str, int] = {}
    for words in spellings:
        for word, own in zip(words, fold.tolist(), strict=True):
            found[word] = own if found.get(word, own) == own else NO_FIT
    found.pop("", None)
    return found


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
