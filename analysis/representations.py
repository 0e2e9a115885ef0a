"""`rsa`: whether two spaces, or a space and some ratings, arrange the same rows alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Literal, TypeVar

import numpy as np

from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result
from ..query.selections import Combine, Selection, labels, select
from ..store.errors import LexstoreError, check_choice, counted
from ..store.reporting import log, progress
from .cells import Cells
from .figures import plots
from .geometry.pairs import Pairs, Strips, all_scores, centred_products, ranked_distances, sums_by_row, within_kinds
from .inference import pair_scores
from .inference.estimates import correct_p_values
from .maps.targets import Targets
from .sampling.features import Features
from .sampling.groups import Relations
from .sampling.population import TO_DRAW_SOME, Population
from .solvers.moments import Standardised
from .solvers.parallel import cores, each

T = TypeVar("T")
Method = Literal["spearman", "cka"]
Prepare = Callable[[np.ndarray, Pairs], Strips]
METHODS: dict[str, Prepare] = {"spearman": ranked_distances, "cka": centred_products}

LEAST_ROWS = 4
MOST_ROWS = 20_000
MOST_HEAT_VALUES = 10**9  # that a heat map holds at once: each layer's ranks, or for CKA its vectors
BYTES_FOR_A_PAIR = 12  # its sort key and its rank
LENGTH_STEP = 1.02  # Lists count as equally long within this factor.
OTHER_SALT = 0x5DEECE66D << 24  # for `random` as --against: any number above all token ids
NO_TEST = dict.fromkeys(("ci_low", "ci_high", "p", "p_uncorrected"), np.nan)


@dataclass(frozen=True)
class _Side:
    """One of the things that are compared. `vectors` reads its (rows, dim)."""

    source: Selection | None  # None for the ratings
    vectors: Callable[[], np.ndarray]


@one_snapshot
def rsa(
    db: Connection,
    spaces: str | Sequence[str],
    *,
    rows: Rows,
    against: str | None = None,
    features: Features = None,
    method: Method = "spearman",
    key: Key = None,
    group: str | None = None,
    standardize: bool = False,
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """Compare each space and layer with those of `against`, or else with the rated `features` of the rows.

    `spearman` correlates the cosine distances of all pairs of rows, and `cka` is linear and unbiased. Intervals and
    tests count rows, and treat those that share a word, or a value of `group`, as one. Several layers against
    several make a heat map, which has neither. `standardize` z-scores each dimension; nothing is drawn by `seed`.
    """
    check_choice("method", method, list(METHODS))
    if against is not None and features is not None:
        raise LexstoreError("compare with a space (--against) or with ratings (--features), not with both.")
    own = select(db.snapshot, spaces, combine)
    others = [] if against is None else list(map(_with_other_noise, select(db.snapshot, against, combine)))
    population = Population(db, rows, key, [*own, *others])
    rated = None if others else _ratings(population, rows, features, group, method, standardize)
    y = np.zeros((len(population.table), 1)) if rated is None else rated.y
    _check_row_count(population)
    population.require_directions([*own, *others])  # Two spaces that lack the same words would seem to agree.
    _check_row_count(population)
    kept = population.ordered(np.ones(len(y), bool), y)

    def side(selection: Selection) -> _Side:
        return _Side(selection, partial(population.scaled_vectors, selection, kept, standardize=standardize))

    def ratings() -> np.ndarray:
        return Standardised.of(y, kept).values if standardize else y[kept]

    first = [side(selection) for selection in own]
    second = [side(selection) for selection in others] or [_Side(None, ratings)]
    relations = Relations(population, group, y, rated.names if rated else ())
    if len(first) > 1 and len(second) > 1:
        figures = _heat_map(method, first, second, len(kept))
    else:
        lengths = _kinds_of_length(population, kept)
        figures = _with_tests(METHODS[method], first, second, _groups(relations, kept), lengths)
    if any(np.isnan(cells.get("score_adjusted", cells["score"])) for cells in figures):
        log.warning("There is no score where all pairs of rows are equally far apart.")
    names = product(labels(own), _against_labels(others))
    counts = {"method": method, "rows": len(kept), "skipped": len(y) - len(kept)}
    summary = Result.of(a | b | counts | cells for (a, b), cells in zip(names, figures, strict=True))
    against_layer = "against_layer" if len(others) > 1 else None
    brief = ["space", "layer", against_layer, "score", "score_adjusted", "ci_low", "ci_high", "p"]
    return Result(summary.table, partial(plots.likeness, summary.rows()), brief)


def _check_row_count(population: Population) -> None:
    count = int(population.usable.sum())
    if not LEAST_ROWS <= count <= MOST_ROWS:
        remedy = TO_DRAW_SOME if count > MOST_ROWS else "Select more."
        raise LexstoreError(
            f"rsa compares all pairs, and takes {LEAST_ROWS} to {MOST_ROWS:,} rows, not {count:,}. {remedy}"
        )


def _against_labels(others: list[Selection]) -> list[Cells]:
    if not others:
        return [{"against": "features", "against_layer": None}]
    return [{"against": cells["space"], "against_layer": cells["layer"]} for cells in labels(others)]


def _with_other_noise(selection: Selection) -> Selection:
    """`random` on this side must not have the values that it has on the other."""
    parts = (part if part.stored else replace(part, random_salt=OTHER_SALT) for part in selection.parts)
    return replace(selection, parts=tuple(parts))


def _ratings(
    population: Population, source: Rows, features: Features, group: str | None, method: str, standardize: bool
) -> Targets:
    rated = Targets(population, source, features, [group])
    if method == "spearman" and len(rated.names) == 1:
        log.info("With one feature, the distance of two rows is their difference in it.")
    elif method == "spearman" and not standardize:
        population.require(np.any(rated.y, axis=1), "rating but 0, and so no cosine")
    return rated


def _groups(relations: Relations, rows: np.ndarray) -> np.ndarray:
    """A word that all rows share is the subject of the question, and relates none."""
    groups = relations.for_folds(rows).of_row
    return np.arange(len(rows)) if relations.is_default and not groups.any() else groups


def _heat_map(method: str, first: list[_Side], second: list[_Side], rows: int) -> list[Cells]:
    """A layer that is on both sides is prepared once."""
    sides = {side.source: side for side in (*first, *second)}
    pairs = Pairs.all_of(rows)
    values_each = pairs.count if method == "spearman" else first[0].vectors().size
    if len(sides) * values_each > MOST_HEAT_VALUES:
        share = MOST_HEAT_VALUES / (len(sides) * values_each)
        most_rows = int(rows * (share**0.5 if method == "spearman" else share))
        raise LexstoreError(
            f"a heat map of these {len(sides)} layers takes at most {most_rows:,} rows, not {rows:,}. "
            f"Use fewer rows, or fewer layers, as in @0,4,8,12."
        )
    geometries = _for_each(list(sides.values()), lambda x: METHODS[method](x, pairs), pairs)
    place = {source: i for i, source in enumerate(sides)}
    scores = all_scores(geometries, [place[side.source] for side in first], [place[side.source] for side in second])
    return [{"score": score} | NO_TEST for score in scores.ravel().tolist()]


def _kinds_of_length(population: Population, rows: np.ndarray) -> np.ndarray:
    """A code for each row, which is the same for lists of about one length."""
    # The mean of n vectors has 1 / n of their variance, and the keys' variances add up.
    variances = sum(1 / keys.sizes[rows] for keys in population.lookup.keys)
    return np.unique(np.round(np.log(variances) / np.log(LENGTH_STEP)), return_inverse=True)[1]


def _with_tests(
    prepare: Prepare, first: list[_Side], second: list[_Side], groups: np.ndarray, lengths: np.ndarray
) -> list[Cells]:
    """One side has a single member. `lengths` has each row's kind of length."""
    single, swept = (second[0], first) if len(second) == 1 else (first[0], second)
    everything = Pairs.all_of(len(groups))
    unrelated = Pairs(groups)
    sums = _sums(prepare, single, swept, everything)
    figures: list[Cells] = [{"score": float(pair_scores.score_of(own.sum(0)))} for own in sums]
    if not pair_scores.can_be_judged(unrelated.sizes):
        log.warning(
            f"No interval or test: the rows make {counted(len(unrelated.sizes), 'group')}, and that needs "
            f"{pair_scores.LEAST_GROUPS} of about equal size. If the rows are unrelated, add --group none."
        )
        return [cells | NO_TEST for cells in figures]
    kinds = int(lengths.max()) + 1
    if len(lengths) - kinds + 1 < pair_scores.LEAST_GROUPS:
        log.warning(
            "No interval or test: nearly every list has a length of its own, and any two spaces agree on lengths. "
            "Use more rows, or lists of one length."
        )
        return [cells | NO_TEST for cells in figures]

    def adjusted(x: np.ndarray, pairs: Pairs) -> Strips:
        return within_kinds(prepare(x, pairs), pairs, lengths) if lengths.any() else prepare(x, pairs)

    causes = []
    if unrelated.count < everything.count:
        causes.append("pairs of related rows")
    if lengths.any():
        causes.append("the lengths of the lists or sentences")
    if causes:
        log.info(f"Any two spaces agree on {' and on '.join(causes)}. score_adjusted, and its p, leave that out.")
        sums = _sums(adjusted, single, swept, unrelated)
    for cells, own in zip(figures, sums, strict=True):
        cells |= pair_scores.judged(own, groups, cells["score"], kinds)
        if not causes:
            del cells["score_adjusted"]
    return correct_p_values(figures)


def _sums(prepare: Prepare, single: _Side, swept: list[_Side], pairs: Pairs) -> list[np.ndarray]:
    """`sums_by_row` of each of `swept` with `single`."""
    fixed = list(prepare(single.vectors(), pairs))
    return _for_each(swept, lambda x: sums_by_row(prepare(x, pairs), fixed, pairs), pairs)


def _for_each(sides: list[_Side], work: Callable[[np.ndarray], T], pairs: Pairs) -> list[T]:
    """`work` on each side's vectors, on all cores. This thread reads them, a few sides at a time."""
    done = []
    with progress("Comparing", len(sides)) as advance:
        for start in range(0, len(sides), cores()):
            vectors = [side.vectors() for side in sides[start : start + cores()]]
            done += each(work, vectors, BYTES_FOR_A_PAIR * pairs.count)
            advance(len(vectors))
    return done
