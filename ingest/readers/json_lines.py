"""JSON Lines: an object for each row. One array of objects, as `--format json` prints it, is read too."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json

from .cells import number_columns, text_names
from .layout import MAX_COLUMNS, TableFile, column_names, name_key

BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


def read_json_lines(data: bytes, file: TableFile) -> pa.Table:
    """Values keep their JSON types. Only a column that mixes types is judged as in a CSV file."""
    if re.match(rb"\s*\{", data):
        with suppress(pa.ArrowException):
            table = arrow_json.read_json(pa.BufferReader(data))
            # Arrow turns text that looks like a date into one, and keeps keys apart that differ in case.
            alike = len(set(map(name_key, table.column_names))) < table.num_columns
            if not alike and not any("timestamp" in str(field.type) for field in table.schema):
                return table
    return _read_irregular(data.decode(), file)


def _read_irregular(text: str, file: TableFile) -> pa.Table:
    starts: list[int] = []
    found: dict[
        str, tuple[str, dict[int, Any]]
    ] = {}  # by key: the name as first written, and each row's value

    def line_of(row: int) -> int:
        return text.count("\n", 0, starts[row]) + 1

    for row, (start, record) in enumerate(_objects(text, file)):
        starts.append(start)
        for name, value in record.items():
            values = found.setdefault(name_key(name), (name, {}))[1]
            if row in values:
                raise file.error(line_of(row), f"two keys differ from {name!r} only in case. Rename one.")
            values[row] = value
        if len(found) > MAX_COLUMNS:
            raise file.error(line_of(row), f"over the limit of {MAX_COLUMNS:,} columns. Keep fewer.")

    names = column_names([name for name, _ in found.values()], file)
    columns, mixed = {}, {}
    for name, (_, values) in zip(names, found.values(), strict=True):
        cells = [values.get(row) for row in range(len(starts))]
        try:
            columns[name] = pa.array(cells)
        except (pa.ArrowException, OverflowError):
            cells = [cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells]
            columns[name] = mixed[name] = pa.chunked_array([cells], pa.string())
    for name in text_names(names, file):
        mixed.pop(name, None)
    return pa.table(columns | number_columns(mixed, line_of, file))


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
                text.count("\n", 0, start) + 1,
                f'not valid JSON Lines ({cause}). Write rows like {{"word": "dog"}}.',
            ) from None
        yield start, record
