"""`decode`: a fitted map, applied to any words or tokens."""

from functools import partial

import numpy as np
import pyarrow as pa

from ..query.columns import GIVEN, free_name, step_aside, with_columns
from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result
from ..query.selections import Combine
from ..store.casing import fold_array
from ..store.errors import LexstoreError
from .figures import plots
from .maps.decoder import Decoder, decoder_of_words, rows_for_map
from .maps.fitted import FeatureMap


@one_snapshot
def decode(
    db: Connection,
    map: str | FeatureMap,
    space: str,
    rows: Rows,
    *,
    key: Key = None,
    top: int | None = None,
    combine: Combine = "mean",
) -> Result:
    """The rows, with a column of predictions for each feature; or with their `top` features, as lists.

    A row whose word the map has `seen` is predicted by a fit that left that word out.
    """
    decoder, selection, population = rows_for_map(db, map, space, rows, key, combine)
    kept = np.flatnonzero(population.usable)
    return _decoded(decoder, population.table, kept, population.vectors(selection, kept), population.key_names, top)


def decode_vectors(fitted: FeatureMap, rows: pa.Table, vectors: np.ndarray, *, top: int | None = None) -> Result:
    """As `decode`, for vectors that are in no store, (rows, dim). `rows` has their `word`."""
    decoder = decoder_of_words(fitted, fold_array(rows["word"].combine_chunks()).to_pylist())
    return _decoded(decoder, rows, np.arange(len(rows)), vectors, ["word"], top)


def _decoded(
    decoder: Decoder, rows: pa.Table, kept: np.ndarray, vectors: np.ndarray, keys: list[str], top: int | None
) -> Result:
    if top is not None and top < 1:
        raise LexstoreError(f"--top must be 1 or more, not {top}.")
    decoder.check_held_out(kept)
    features = decoder.fitted.features
    predicted = decoder.predict(vectors, kept)
    table = step_aside(rows.take(kept), features, GIVEN)
    table = with_columns(table, {free_name("seen", features): decoder.seen(kept)})
    full = with_columns(table, dict(zip(features, predicted.T, strict=True)))
    name = next((column for column in ("word", "form") if column in full.column_names), keys[0])
    shown = full if top is None else with_columns(table, _top_features(predicted, features, top))
    answers = features if top is None else ["top_features", "top_values"]
    brief = [*dict.fromkeys([*keys, name]), "seen", *answers]
    return Result(shown, partial(plots.profiles, full, name, features), brief)


def _top_features(predicted: np.ndarray, features: list[str], top: int) -> dict[str, pa.Array]:
    best = np.argsort(-predicted, axis=1, kind="stable")[:, :top]
    offsets = np.arange(0, best.size + 1, best.shape[1], dtype=np.int32)
    return {
        "top_features": pa.ListArray.from_arrays(offsets, pa.array(features).take(best.ravel())),
        "top_values": pa.ListArray.from_arrays(offsets, np.take_along_axis(predicted, best, 1).ravel()),
    }
