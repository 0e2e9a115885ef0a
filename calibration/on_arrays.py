"""The analyses, simulated on arrays."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from lexstore.analysis.inference import jackknife
from lexstore.analysis.inference.contrasts import Levels, Tests, tests_of
from lexstore.analysis.inference.estimates import Estimate, bonferroni
from lexstore.analysis.inference.held_out import Contributions, Tested
from lexstore.analysis.inference.outcomes import Outcomes
from lexstore.analysis.maps.held_out_fits import HeldOutFits, fit_held_out
from lexstore.analysis.maps.scores import METRICS, Scores
from lexstore.analysis.solvers import covariates, ridge
from lexstore.analysis.solvers.classifiers import Classifier
from lexstore.analysis.solvers.metrics import training_means
from lexstore.analysis.solvers.models import Model
from lexstore.analysis.solvers.regressors import Regressor
from lexstore.analysis.solvers.top_features import TopFeatures

from .designs import CAUSES, LAYOUTS, PLANS, SIGNALS, Design
from .judging import Cell, Figures, Interval, P

NARROW = ("feature_rho", "explained_variance", "unique_variance", "accuracy")
WITH_INTERVALS = [metric for metric in METRICS if not metric.endswith("_pooled")]


def cells() -> Iterator[Cell]:
    for layout, signal, plan in product(LAYOUTS, SIGNALS, PLANS):
        design = Design(layout, signal)
        yield Cell(f"map: {layout}, signal {signal}", plan, partial(maps, design, plan))
        yield Cell(f"probe: {layout}, signal {signal}", plan, partial(probes, design, plan))
    for layout, signal in product(LAYOUTS, SIGNALS):
        for plan in ("10 folds", "loo") if layout == "grouped" else ("10 folds",):
            yield Cell(f"covariates: {layout}, signal {signal}", plan, partial(gains, Design(layout, signal), plan))
    for layout in LAYOUTS:
        yield Cell(f"layers: {layout}", "10 folds", partial(useless_layers, Design(layout, "none")))
        for method in ("ridge", "pls"):
            yield Cell(f"contrast: {layout}, {method}", "", partial(contrasts, Design(layout, "strong"), method))
        yield Cell(f"similarity: {layout}", "", partial(similarities, Design(layout, "none")))
    yield Cell("similarity: 8 pairs", "", partial(similarities, Design("independent", "none", rows=8)))
    yield Cell("similarity: all pairs of 20 words", "", all_pairs)


class Mapped:
    """One space's held-out predictions by ridge."""

    def __init__(self, x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray) -> None:
        held = fold >= 0
        self.tested = Tested.of(groups, fold)
        self.scores = Scores(ridge.cross_validate(x, y, fold, groups)[held], y[held], training_means(y, fold)[held])

    def contributions(self, metric: str) -> Contributions:
        return self.scores.contributions(metric, np.ones(len(self.scores.gold), bool), self.tested)

    def interval(self, metric: str) -> Interval:
        return _held_out_interval(self.tested, metric, self.contributions(metric))

    def against(self, other: "Mapped", metric: str) -> tuple[Interval, float]:
        """The interval of the difference, and its p."""
        found = self.tested.estimate(metric, self.contributions(metric).less(other.contributions(metric)))
        return Interval(float(found.value), *map(float, found.interval()), truth=0), float(found.p())


def _held_out_interval(tested: Tested, metric: str, contributions: Contributions) -> Interval:
    low, high = tested.interval(metric, contributions)
    must_be_narrow = metric in NARROW and not tested.only_training
    return Interval(float(np.nanmean(contributions.values)), float(low), float(high), must_be_narrow)


def maps(design: Design, plan: str, rng: np.random.Generator) -> Figures:
    x, equal_x, y = design.draw(rng)
    fold, groups = design.folds(rng, plan), design.groups()
    mapped, equal = (Mapped(each, y, fold, groups) for each in (x, equal_x))
    names = [name for name in WITH_INTERVALS if name != "explained_variance" or plan != "one split"]
    figures: Figures = {f"`{metric}`": mapped.interval(metric) for metric in names}
    figures["`mean_ap`"] = Mapped(x, (y > 3.8).astype(float), fold, groups).interval("mean_ap")
    for metric in (name for name in ("feature_rho", "explained_variance", "mse") if name in names):
        figures[f"`--compare` by `{metric}`, equal spaces"] = P(mapped.against(equal, metric)[1])
    figures["`--compare`, the difference"] = mapped.against(equal, "feature_rho")[0]
    if design.signal == "strong":
        useless = Mapped(design.noise(rng, design.dim), y, fold, groups)
        figures["`--compare`, a useless space"] = P(mapped.against(useless, "feature_rho")[1], is_planted=True)
    return figures


def gains(design: Design, plan: str, rng: np.random.Generator) -> Figures:
    """One rating follows two covariates, which the vectors also hold. With a signal it follows other causes too."""
    causes, fold, groups = design.noise(rng, CAUSES), design.folds(rng, plan), design.groups()
    given = causes[:, :2]
    y = design.ratings(rng, causes)[:, :1] + given.sum(1, keepdims=True)
    regressor = Regressor.of(None, None, None, 0)
    alone, [together] = covariates.cross_validate(regressor, design.vectors(rng, causes), y, given, fold, groups)
    scores, tested = Scores(together.predicted, y, training_means(y, fold), alone), Tested.of(groups, fold)
    unique, known = (
        _held_out_interval(tested, metric, scores.contributions(metric, fold >= 0, tested))
        for metric in ("unique_variance", "covariate_variance")
    )
    figures: Figures = {"`unique_variance`": unique, "`covariate_variance`": known}
    if design.signal == "none":
        figures["`unique_variance`, vectors that add nothing, covers 0"] = replace(unique, truth=0)
    return figures


def useless_layers(design: Design, rng: np.random.Generator) -> Figures:
    causes, fold, groups = design.noise(rng, CAUSES), design.folds(rng, "10 folds"), design.groups()
    y = design.ratings(rng, causes)
    first, *others = (Mapped(design.vectors(rng, causes), y, fold, groups) for _ in range(7))
    p = bonferroni([other.against(first, "feature_rho")[1] for other in others])
    return {"`--compare`, any of seven useless layers": P(p.min())}


@cache
def _fixed_map() -> Model:
    x, _, y = Design("independent", "strong").draw(np.random.default_rng(0))
    return ridge.fit(x, y - y.mean(0))


def probes(design: Design, plan: str, rng: np.random.Generator) -> Figures:
    """`probe`, and `explain` with a map that was fitted on other rows."""
    x, _, y = design.draw(rng)
    accuracy, differences, p = _explained(design, plan, x, y[:, 0] > 2, rng)
    figures: Figures = {"`accuracy`": accuracy}
    for name, found in differences.items():
        figures[f"`explain`, {name}"] = Interval(float(found.value), *map(float, found.interval()))
    if design.signal == "none":
        figures["`explain`, any test"] = P(p)
    elif plan == "10 folds":
        feature = _fixed_map().predict(x)[:, 0]
        is_high = feature / feature.std() + design.noise(rng, 1)[:, 0] / 4 > 0
        figures["`explain`, a class that is high on one feature"] = P(
            _explained(design, plan, x, is_high, rng)[2], True
        )
    return figures


def _explained(
    design: Design, plan: str, x: np.ndarray, is_positive: np.ndarray, rng: np.random.Generator
) -> tuple[Interval, dict[str, Estimate], float]:
    """The probe's accuracy, the differences in AP, and their least corrected p."""
    labels, groups = is_positive.astype(int), design.groups()
    fold = design.folds(rng, plan, labels)
    tested, classifier = Tested.of(groups, fold), Classifier(None, 0)
    gold, said = is_positive[fold >= 0], classifier.cross_validate(x, labels, fold, groups)[0].labels[fold >= 0] == 1
    ap = TopFeatures(classifier, "pattern", 3).cross_validate(_fixed_map().predict(x), is_positive, fold, groups)[0]
    outcomes = Outcomes(np.zeros(len(ap), int), gold, said, ap, [tested.groups], tested.inflation)
    differences = {name: found for name, (_, found) in outcomes.differences().items()}
    p = np.fmin.reduce(bonferroni([float(found.p()) for found in differences.values()]))
    return _held_out_interval(tested, "accuracy", Contributions((gold == said) * 1.0)), differences, p


def contrasts(design: Design, method: str, rng: np.random.Generator) -> Figures:
    """New rows of the same layout are decoded, by a real map and by one that was fitted on unrelated ratings."""
    x, _, y = design.draw(rng)
    groups, regressor = design.groups(), Regressor.of(method, 5 if method == "pls" else None, None, 0)

    def tester(ratings: np.ndarray) -> partial:
        model = regressor.fit(x, ratings, groups)
        return partial(_contrast, model, fit_held_out(regressor, model, x, ratings, groups, []))

    real, shuffled = tester(y), tester(design.draw(rng)[2])
    causes = design.noise(rng, CAUSES)
    new, other_use = design.vectors(rng, causes), design.vectors(rng, causes + 0.5)
    two, three = (Levels(rng.permutation(groups.max() + 1)[groups] % count, [groups]) for count in (2, 3))
    rows = np.arange(design.rows)
    paired = Levels(np.repeat([0, 1], design.rows), [np.tile(groups, 2)], np.tile(rows, 2))
    uses = np.vstack([new, other_use])
    (drawn, by_group), (planted, of_uses) = real(two, new), real(paired, uses)
    return {
        "`contrast`, conditions drawn for each group": P(by_group.p.min()),
        "`contrast`, the same by `p_fixed_map`": P(by_group.p_fixed_map.min()),
        "`contrast`, three such conditions": P(real(three, new)[1].p.min()),
        "`contrast --pair`, a map of unrelated ratings": P(shuffled(paired, uses)[1].p.min()),
        "`contrast --pair`, a real map": P(of_uses.p.min(), is_planted=True),
        "`contrast`, the difference": Interval(drawn[0], by_group.low[0], by_group.high[0]),
        "`contrast --pair`, the difference": Interval(planted[0], of_uses.low[0], of_uses.high[0]),
    }


def _contrast(model: Model, held_out: HeldOutFits, levels: Levels, vectors: np.ndarray) -> tuple[np.ndarray, Tests]:
    predicted = model.predict(vectors)
    return levels.contrasts(predicted)[0], tests_of(levels, predicted, partial(held_out.variance, vectors, False))


def similarities(design: Design, rng: np.random.Generator) -> Figures:
    """Each group's word against a partner in each row."""
    groups = design.groups()
    words = _word_vectors(rng, groups.max() + 1 + design.rows)
    return _mean_cosine(words, groups, groups.max() + 1 + np.arange(design.rows))


def all_pairs(rng: np.random.Generator) -> Figures:
    return _mean_cosine(_word_vectors(rng, 20), *np.triu_indices(20, 1))


def _word_vectors(rng: np.random.Generator, count: int) -> np.ndarray:
    """Of length 1. Some lie nearer than others to a direction that all share."""
    vectors = rng.standard_normal((count, 40)) + rng.uniform(0, 1.5, (count, 1))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _mean_cosine(words: np.ndarray, first: np.ndarray, second: np.ndarray) -> Figures:
    found = jackknife.mean(np.vecdot(words[first], words[second]), [first, second])
    return {"`similarity --by`": Interval(float(found.value), *map(float, found.interval(-1, 1)))}
