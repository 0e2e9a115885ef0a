"""Which picture each kind of result gets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...store.reporting import log
from . import charts
from .charts import Cloud, Point
from .colouring import Colouring
from .page import Scene

Row = Mapping[str, Any]
COMPONENTS = ("first principal component", "second principal component")

MOST_HEAT_ROWS, MOST_HEAT_COLUMNS, MOST_LINES = 80, 70, 8
MOST_LABELLED_POINTS = 60


def _varying(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """Those of `columns` that tell rows of one space apart, after `space` itself."""
    spaces = len({row["space"] for row in rows})
    return ["space", *(c for c in columns if len({(row["space"], row.get(c)) for row in rows}) > spaces)]


def _label(row: Row, columns: Sequence[str]) -> str:
    words = {"layer": "layer {}", "components": "{} components"}
    return ", ".join(words.get(column, "{}").format(row[column]) for column in columns if row.get(column) is not None)


def _grid(rows: Sequence[Row], down: Sequence[str], across: Sequence[str], value: str) -> tuple[list, list, np.ndarray]:
    cells = {(_label(row, down), _label(row, across)): row[value] for row in rows}
    left, top = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return left, top, np.array([[cells.get((a, b)) for b in top] for a in left], np.float64)


def scores(rows: Sequence[Row], value: str, group: str | None) -> Any:
    """Curves over layers or components where those vary, else a point for each row, with intervals."""
    groups = [group] if group else []
    columns = _varying(rows, ["layer", "components"])
    axis = next((c for c in columns[1:] if not any(isinstance(row[c], str) for row in rows)), None)

    def point(row: Row, at: object) -> Point:
        return Point(at, *(np.nan if row.get(name) is None else row[name] for name in (value, "ci_low", "ci_high")))

    series: dict[str, list[Point]] = {}
    for row in rows:
        if axis:
            name = _label(row, [c for c in (*columns, *groups) if c != axis])
            at = row[axis]
        else:
            name = _label(row, columns) if group else ""
            at = _label(row, groups or columns)
        series.setdefault(name, []).append(point(row, at))
    if len(series) > MOST_LINES:
        across = [axis] if axis else columns
        return _heat(*_grid(rows, [c for c in (*groups, *columns) if c not in across], across, value), value)
    if axis:
        majority = {row["majority"] for row in rows if "majority" in row}
        flat = {"majority": [Point(None, majority.pop(), np.nan, np.nan)]} if len(majority) == 1 else {}
        return charts.curves(series | flat, axis, value)
    majorities = {_label(row, groups or columns): row["majority"] for row in rows if "majority" in row}
    return charts.dots(series, value, majorities)


def likeness(rows: Sequence[Row]) -> Any:
    """RSA's scores: a heat map of several layers against several, or else curves over the side that varies."""
    label = {"spearman": "Spearman's ρ of the distances", "cka": "CKA"}[rows[0]["method"]]
    if len({(row["space"], row["layer"]) for row in rows}) == 1 < len(rows):
        rows = [{**row, "space": row["against"], "layer": row["against_layer"]} for row in rows]
    elif len({row["against_layer"] for row in rows}) > 1:
        rows = [
            {**row, "down": _at(row["space"], row["layer"]), "across": _at(row["against"], row["against_layer"])}
            for row in rows
        ]
        return _heat(*_grid(rows, ["down"], ["across"], "score"), label)
    return scores([{**row, label: row["score"]} for row in rows], label, None)


def _at(space: str, layer: object) -> str:
    return space if layer is None else f"{space} {layer}"


def projection(scene: Scene) -> Any:
    colouring = Colouring.of(scene.table[scene.color]) if scene.color else None
    is_labelled = len(scene.captions) <= MOST_LABELLED_POINTS
    words = [caption.word for caption in scene.captions] if is_labelled else []
    panels = {name: Cloud(points, colouring, words) for name, points in scene.layers.items()}
    return charts.clouds(panels, scene.axis_names, scene.color)


def clusters(panels: Mapping[str, Cloud], groups: int) -> Any:
    """`panels` are the first of so many `groups`."""
    if groups > len(panels):
        log.warning(f"The picture has room for the first {len(panels)} of the {groups:,} values of --by.")
    return charts.clouds(panels, COMPONENTS, "cluster")


def feature_scores(rows: Sequence[Row], groups: Sequence[str]) -> Any:
    return _heat(*_grid(rows, ["feature"], [*_varying(rows, ["layer", "components"]), *groups], "rho"), "Spearman's ρ")


def profiles(table: pa.Table, key: str, features: Sequence[str]) -> Any:
    """Each row's predicted features."""
    shown = table[: MOST_HEAT_COLUMNS + 1]
    values = np.array([shown[name].to_numpy() for name in features])
    return _heat(list(features), [str(name) for name in shown[key].to_pylist()], values, "predicted value")


def contrast(features: Sequence[str], means: Mapping[str, np.ndarray], p: np.ndarray) -> Any:
    """The difference of two groups, largest first; or the means of more."""
    if len(means) > 2:
        return _heat(list(features), list(means), np.column_stack(list(means.values())), "mean prediction")
    (a, first), (b, second) = means.items()
    difference = first - second
    shown = np.argsort(-np.abs(difference))[:MOST_HEAT_ROWS]
    shown = shown[np.argsort(-difference[shown])]
    return charts.bars(np.array(features)[shown].tolist(), {"": (difference[shown], p[shown] < 0.05)}, f"{a} less {b}")


def _heat(down: list[str], across: list[str], values: np.ndarray, label: str) -> Any:
    if len(down) > MOST_HEAT_ROWS or len(across) > MOST_HEAT_COLUMNS:
        log.warning(f"The picture has room for the first {MOST_HEAT_ROWS} rows and {MOST_HEAT_COLUMNS} columns only.")
    return charts.heat(
        down[:MOST_HEAT_ROWS], across[:MOST_HEAT_COLUMNS], values[:MOST_HEAT_ROWS, :MOST_HEAT_COLUMNS], label
    )
