"""What a study yields: headings, tables and figures, in the order of its report."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...query.results import Result
from ..figures import charts


@dataclass(frozen=True)
class Heading:
    title: str
    text: str


@dataclass(frozen=True)
class Table:
    """`name` names its files. `differs` says how the run still departs from the paper's."""

    name: str
    caption: str
    result: Result
    differs: str = ""


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    draw: Callable[[], Any]


Exhibit = Heading | Table | Figure
Row = Mapping[str, Any]


def pivot(rows: Iterable[Row], down: str, across: str, value: str) -> Result:
    """A row for each value of `down`, and a column for each of `across`. Cells that meet are averaged."""
    cells: dict[Any, dict[str, list[float]]] = {}
    for row in rows:
        cell = cells.setdefault(row[down], {}).setdefault(row[across], [])
        if row[value] is not None:
            cell.append(row[value])
    return Result.of(
        {down: name} | {column: float(np.mean(found)) if found else np.nan for column, found in line.items()}
        for name, line in cells.items()
    )


def heat_map(name: str, caption: str, grid: Result, label: str, *, best_first: bool = False) -> list[Exhibit]:
    """A pivot as a figure, and as the table of its numbers."""
    first, *columns = grid.columns
    values = np.column_stack([grid[column] for column in columns])
    order = np.argsort(-np.nan_to_num(values).mean(1), kind="stable") if best_first else np.arange(len(grid))
    figure = Figure(name, caption, lambda: charts.heat(grid[first][order].tolist(), columns, values[order], label))
    return [figure, Table(f"{name}-data", "", Result(grid.table.take(order)))]


def narrowed(result: Result, *columns: str) -> Result:
    return Result(result.table.select(columns))
