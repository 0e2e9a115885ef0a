"""JSON Lines: an object for each row. One array of objects, as `--format json` prints it, is read too."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from .arrays import pc
from .numbers import number_columns
from .table_file import MAX_COLUMNS, TableFile, column_names, name_key

MAX_DEPTH = 50
ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"\n'))
BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]]+|(?:#|//).*)*+")


def read_json_lines(data: bytes, file: TableFile) -> pa.Table:
    """Values keep their JSON types. A column of strings, or of mixed types, is judged as in a CSV file."""
    _check_depth(data, file)
    table = _read_regular(data) or _read_irregular(data.decode(), file)
    names = column_names(table.column_names, file)
    columns = dict(zip(names, table.columns, strict=True))
    texts = {
        name: column if file.keeps_spaces(name) else pc.utf8_trim_whitespace(column)
        for name, column in columns.items()
        if column.type == pa.string()
    }

    def line_of(row: int) -> int:
        text = data.decode()
        return _line_at(text, next(islice(_objects(text, file), row, None))[0])

    return pa.table(columns | texts | number_columns(texts, file.text_names(names), line_of, file))


def _check_depth(data: bytes, file: TableFile) -> None:
    """Arrow's parser recurses, and older releases of it end the process on deep nesting."""
    without_escapes = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    # Most strings hold no bracket, and dropping them early saves time.
    marks = np.frombuffer(without_escapes.translate(None, ALL_BUT_STRUCTURE).replace(b'""', b""), np.uint8)
    marks = marks[~np.logical_xor.accumulate(marks == ord('"'))]  # those outside strings
    depths = np.cumsum(np.isin(marks, list(b"[{")).astype(np.int32) - np.isin(marks, list(b"]}")))
    if (too_deep := depths > MAX_DEPTH).any():
        line = 1 + int(np.sum(marks[: too_deep.argmax()] == ord("\n")))
        raise file.error(line, f"values are nested deeper than the limit of {MAX_DEPTH}. Flatten them.")


def _read_regular(data: bytes) -> pa.Table | None:
    with suppress(pa.ArrowException):
        table = arrow_json.read_json(pa.BufferReader(data))
        # Arrow turns text that looks like a date into one, and keeps keys apart that differ in case.
        alike = len(set(map(name_key, table.column_names))) < table.num_columns
        if not alike and not any("timestamp" in str(field.type) for field in table.schema):
            return table
    return None


def _read_irregular(text: str, file: TableFile) -> pa.Table:
    found: dict[str, tuple[str, dict[int, Any]]] = {}  # by key: its first spelling, and each row's value
    rows = 0
    for rows, (start, record) in enumerate(_objects(text, file), 1):
        for name, value in record.items():
            values = found.setdefault(name_key(name), (name, {}))[1]
            if rows in values:
                raise file.error(_line_at(text, start), f"two keys spell {name!r}. Rename one.")
            values[rows] = value
        if len(found) > MAX_COLUMNS:
            raise file.too_wide()
    return pa.table({name: _column(list(map(values.get, range(1, rows + 1)))) for name, values in found.values()})


def _column(cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array([cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells])


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _objects(text: str, file: TableFile) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, after the offset at which it starts."""
    decode = json.JSONDecoder(strict=False).raw_decode
    end = 0
    while (gap := BETWEEN_OBJECTS.match(text, end)) and (start := gap.end()) < len(text):
        try:
            record, end = decode(text, start)
            if not isinstance(record, dict):
                raise ValueError("a row must be an object")
            if text.find("\\u", start, end) >= 0:
                json.dumps(record, ensure_ascii=False).encode()  # fails on half of a surrogate pair
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or getattr(error, "reason", error)
            raise file.error(
                _line_at(text, start),
                f'not valid JSON Lines ({cause}). Write rows like {{"word": "dog"}}.',
            ) from None
        yield start, record
