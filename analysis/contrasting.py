"""`contrast`: how groups of rows differ in their decoded features."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from ..query.columns import column_named, free_name
from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result
from ..query.selections import Combine
from ..store.casing import fold
from ..store.errors import LexstoreError, listing, nearest
from ..store.reporting import log
from .figures import plots
from .inference.contrasts import Levels, Tests, tests_of
from .maps.decoder import rows_for_map
from .maps.fitted import FeatureMap
from .sampling.codes import column_codes
from .sampling.groups import Relations
from .sampling.population import Population

MOST_LEVELS = 200


@one_snapshot
def contrast(
    db: Connection,
    map: str | FeatureMap,
    space: str,
    rows: Rows,
    *,
    by: str,
    levels: str | Sequence[object] | None = None,
    pair: str | None = None,
    group: str | None = None,
    key: Key = None,
    combine: Combine = "mean",
) -> Result:
    """Each feature's mean prediction for each value of `by`, and a test of their difference.

    `levels` names two values, A and B; `difference` is A less B, within each value of the column `pair` if one is
    named. The interval and `p` count that both the rows' groups and the map's training words are samples.
    `p_fixed_map` takes the map as exact. Both are Bonferroni-corrected for the number of features.
    """
    decoder, selection, population = rows_for_map(db, map, space, rows, key, combine)
    names, kept, design = _design(population, by, levels, pair, group)
    vectors = population.vectors(selection, kept)
    predicted = decoder.predict(vectors, kept)
    features = decoder.fitted.features
    held_out = decoder.fitted.held_out
    undefined = np.full(len(features), np.nan)
    tests = Tests(low=undefined, high=undefined, p=undefined, p_uncorrected=undefined, p_fixed_map=undefined)
    if decoder.check_held_out(kept) and held_out and held_out.models:
        tests = tests_of(design, predicted, partial(held_out.variance, vectors, decoder.has_seen(kept)))
        if np.isnan(tests.p).all():
            log.warning("No p-values: each side needs several groups of rows. If they are unrelated, add --group none.")

    means = dict(zip(names, design.means(predicted), strict=True))
    comparison = " - ".join(names) if len(names) == 2 else None
    if comparison:
        log.info("The difference is %s less %s.", *names)
    numbers = {
        "difference": design.contrasts(predicted)[0] if comparison else undefined,
        "ci_low": tests.low,
        "ci_high": tests.high,
        "p": tests.p,
        "p_uncorrected": tests.p_uncorrected,
        "p_fixed_map": tests.p_fixed_map,
    }
    columns = {}
    for name, mean in means.items():
        columns[free_name(name, ["feature", "comparison", *numbers, *columns])] = mean
    table = pa.table(
        {"feature": features}
        | {name: pa.array(column, from_pandas=True) for name, column in (columns | numbers).items()}
        | {"comparison": pa.array([comparison] * len(features), pa.string())}
    )
    brief = ["feature", *columns, "difference", "ci_low", "ci_high", "p"]
    return Result(table, partial(plots.contrast, features, means, tests.p), brief)


def _design(
    population: Population, by: str, levels: str | Sequence[object] | None, pair: str | None, group: str | None
) -> tuple[list[str], np.ndarray, Levels]:
    """The names of the levels, the rows that are compared, and how."""
    values, codes = column_codes(population.table, by)
    every_name = [str(value) for value in values]
    chosen = _chosen(every_name, levels, column_named(population.table, by))
    names = [every_name[code] for code in chosen]
    population.require(codes >= 0, f"value in '{by}'")
    kept = np.flatnonzero(population.usable & np.isin(codes, chosen))
    pairs = None
    if pair is not None:
        if len(chosen) != 2:
            raise LexstoreError(f"--pair compares two groups, and '{by}' has {len(chosen)}. Name two with --levels.")
        pair_codes = column_codes(population.table, pair)[1]
        kept = kept[_has_partner(pair_codes[kept], codes[kept] == chosen[0], pair)]
        pairs = np.unique(pair_codes[kept], return_inverse=True)[1]
    if empty := [name for name, code in zip(names, chosen, strict=True) if code not in codes[kept]]:
        raise LexstoreError(f"no usable rows are left for {listing(empty)}.")
    level_of_code = np.zeros(len(values), np.int64)
    level_of_code[chosen] = range(len(chosen))
    links = Relations(population, group, codes[:, None]).links(kept)
    return names, kept, Levels(level_of_code[codes[kept]], links, pairs)


def _chosen(names: list[str], levels: str | Sequence[object] | None, column: str) -> list[int]:
    if levels is None:
        if not 2 <= len(names) <= MOST_LEVELS:
            raise LexstoreError(f"--by needs 2 to {MOST_LEVELS} groups, and '{column}' has {len(names):,}.")
        return list(range(len(names)))
    asked = [str(level).strip() for level in (levels.split(",") if isinstance(levels, str) else levels)]
    folded = [fold(name) for name in names]
    for level in asked:
        if fold(level) not in folded:
            raise LexstoreError(f"'{column}' has no value '{level}'. {nearest(level, names)}")
    chosen = [names.index(level) if level in names else folded.index(fold(level)) for level in asked]
    if len(set(chosen)) != 2 or len(chosen) != 2:
        raise LexstoreError("--levels names two different values, as in --levels A,B.")
    return chosen


def _has_partner(pairs: np.ndarray, is_first: np.ndarray, column: str) -> np.ndarray:
    """A mask of the rows whose pair has both sides."""
    has_partner = (pairs >= 0) & np.isin(pairs, pairs[is_first]) & np.isin(pairs, pairs[~is_first])
    if alone := int((~has_partner).sum()):
        log.warning(f"{alone:,} rows have no partner with the same '{column}'. They are left out.")
    return has_partner
