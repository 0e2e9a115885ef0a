"""The table that every command returns."""

import html
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..store.actions import current_action
from ..store.catalog import Store
from ..store.commit import committing
from ..store.errors import LexstoreError
from ..store.token_columns import with_unknown_origins
from .columns import column_named, free_name

SHOWN_ROWS = 40
GROUP = "$group"


class Result:
    """A table that shows itself in a notebook or a terminal, and converts to what you work with.

    `result["column"]` is a NumPy array. `draw`, where a result has a picture, makes its figure. `brief` names the
    columns that answer the question, for a terminal that has no room for all.
    """

    _draw: Callable[[], Any] | None = None
    brief: Sequence[str | None] = ()

    def __init__(
        self, table: pa.Table, draw: Callable[[], Any] | None = None, brief: Sequence[str | None] = ()
    ) -> None:
        self.table = table
        self._draw = draw
        self.brief = brief
        self.action = current_action()  # what made it, for the history

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, Any]]) -> "Result":
        """A result from dictionaries that have the same keys."""
        return cls(table_of(rows))

    @property
    def columns(self) -> list[str]:
        return self.table.column_names

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> np.ndarray:
        values = self.table[column_named(self.table, column)].combine_chunks()
        if pa.types.is_fixed_size_list(values.type):
            flat = values.values.to_numpy(zero_copy_only=False)
            return flat.reshape(-1, values.type.list_size)[values.offset :][: len(values)]
        return values.to_numpy(zero_copy_only=False)

    def rows(self) -> list[dict[str, Any]]:
        return self.table.to_pylist()

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.table.columns), strict=True))

    def arrow(self) -> pa.Table:
        return self.table

    def df(self) -> Any:
        """A pandas data frame, if pandas is installed."""
        return self.table.to_pandas()

    def pl(self) -> Any:
        """A Polars data frame, if Polars is installed."""
        import polars  # pyright: ignore[reportMissingImports]

        return polars.from_arrow(self.table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)

    def write(self, file: str | os.PathLike[str]) -> None:
        """Write the table in the format that the file's extension names."""
        from .exports import write_file

        write_file(Path(file), lambda: self.table, self.writers())

    def writers(self) -> dict[str, Callable[[Path], None]]:
        """The formats that this kind of result has beyond a table's, by extension."""
        return {}

    def into(self, store: Store, table: str, *, replace: bool = False) -> None:
        """Save the table in a store."""
        with committing(store, self.action) as commit:
            commit.put_table(table, with_unknown_origins(self.table), replace=replace)

    def plot(self, file: str | os.PathLike[str] | None = None) -> Any:
        """The result's Matplotlib figure, also written to `file` if one is given."""
        from .exports import write_figure

        if self._draw is None:
            raise LexstoreError("this result has no picture. Write it with -o, and plot that.")
        figure = self._draw()
        if file is not None:
            write_figure(figure, Path(file))
        return figure

    def __repr__(self) -> str:
        from .display import table_text

        return table_text(self.table, SHOWN_ROWS)

    def _repr_html_(self) -> str:
        from .display import cell_text

        head = "".join(f"<th>{html.escape(name)}</th>" for name in self.columns)
        body = "".join(
            "<tr>" + "".join(f"<td>{html.escape(cell_text(value))}</td>" for value in row) + "</tr>"
            for row in Result(self.table[:SHOWN_ROWS]).fetchall()
        )
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><p>{len(self):,} rows</p>"


def table_of(rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """A table from dictionaries. NaN, which stands for an undefined number, becomes NULL."""
    listed = list(rows)
    names = dict.fromkeys(name for row in listed for name in row)
    columns = {name: [row.get(name) for row in listed] for name in names}
    return pa.table({name: _column(values) for name, values in columns.items()})


def grouped(rows: list[dict[str, Any]], by: str | None) -> tuple[Result, str | None]:
    """A result whose cells under `GROUP` become the column `by`, or `by_1` if it has such a column of its own."""
    table = table_of(rows)
    if by is None:
        return Result(table.drop_columns(GROUP)), None
    name = free_name(by, table.column_names)
    return Result(table.rename_columns({GROUP: name})), name


def _column(values: list[Any]) -> pa.Array:
    undefined = any(isinstance(value, float) for value in values)
    return pa.array(values, pa.float64() if undefined else None, from_pandas=True)
