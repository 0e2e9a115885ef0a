"""A table that a corpus is made from: the columns that options name, and the file and document of each row."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate

import numpy as np
import pyarrow as pa

from ...store.errors import LexstoreError
from ..readers.arrays import Indices, changes, pc
from ..readers.table_file import own_name


class TableRows:
    def __init__(self, table: pa.Table, sources: Mapping[str, int], may_repeat: bool = False) -> None:
        """`sources` has each file's name and how many rows it gave. `may_repeat` is `--all-rows`."""
        self.table = table
        self.may_repeat = may_repeat
        self._sources = list(sources)
        self._first_rows = list(accumulate(sources.values(), initial=0))  # of each file, and then the end

    def place(self, row: int) -> tuple[str, int]:
        """A row's file, and its number there from 1."""
        file = bisect_right(self._first_rows, row) - 1
        return self._sources[file], int(row) - self._first_rows[file] + 1

    def error(self, row: int, cause: str) -> LexstoreError:
        source, number = self.place(row)
        return LexstoreError(f"{source}, row {number} (the header is not counted): {cause}")

    def own_name(self, name: str) -> str:
        return own_name(self.table.column_names, name, self._sources[0])

    def column(self, name: str) -> pa.Array:
        return self.table[self.own_name(name)].combine_chunks()

    def texts(self, name: str) -> pa.Array:
        cells = self.column(name)
        if cells.type != pa.string():
            raise LexstoreError(f"column {name!r} of {self._sources[0]} holds {cells.type}, not text. Choose another.")
        return cells

    def filled(self, name: str, what: str) -> pa.Array:
        """A column as text, with no empty cell and no spaces round one."""
        cells = self.column(name)
        cells = self.texts(name) if pa.types.is_nested(cells.type) else cells.cast(pa.string())
        cells = pc.utf8_trim_whitespace(cells.fill_null(""))
        if (row := pc.index(cells, "").as_py()) >= 0:
            raise self.error(row, f"there is no {what} in column {name!r}. Write one, or delete the row.")
        return cells

    def whole_numbers(self, name: str, what: str) -> Indices:
        cells = self.filled(name, what)
        if (row := pc.index(pc.match_substring_regex(cells, r"^-?\d{1,18}$"), False).as_py()) >= 0:
            raise self.error(row, f"the {what} is {cells[row].as_py()[:20]!r}, but must be a whole number.")
        return cells.cast(pa.int64()).to_numpy()

    def documents(self, name: str | None) -> pa.Array:
        """The name of each row's document: its cell in that column, or else its file."""
        return self._files() if name is None else self.filled(name, "document")

    def document_starts(self, documents: pa.Array, other_remedy: str = "") -> Indices:
        """The first row of each document. Its rows must stand together, and a new file starts a new one."""
        files = self._files()
        starts = np.flatnonzero(changes(documents) | changes(files))
        seen = set()
        for row, *key in zip(starts, files.take(starts).to_pylist(), documents.take(starts).to_pylist(), strict=True):
            if tuple(key) in seen:
                cause = f"document {key[1]!r} goes on here after another. Sort the rows so that each stands together."
                raise self.error(int(row), f"{cause} {other_remedy}".strip())
            seen.add(tuple(key))
        return starts

    def _files(self) -> pa.Array:
        return pa.array(self._sources).take(np.repeat(np.arange(len(self._sources)), np.diff(self._first_rows)))
