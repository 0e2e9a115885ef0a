"""A table's file with the user's options for reading it, and the names that its columns get."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...query.columns import free_name
from ...store.casing import fold
from ...store.errors import LexstoreError, listing, nearest
from ...store.reporting import log

MAX_TABLE_BYTES = 2_000_000_000
MAX_COLUMNS = 120_000

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
ONE_SEPARATOR = re.compile(r"[\t !#-/:-@\[-`{-~]")  # a tab, a space, or ASCII punctuation other than "
# Commands give these names a meaning, so they have one spelling in the store.
KEY_NAMES = {"word", "lemma", "token_id", "sentence_id", "label", "task", "item", "split", "fold"}
WORD_COLUMNS = {"word", "lemma"}
MISSING = ("", ".", "-", "–", "—", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "#div/0!", "#value!",
           "#ref!", "#num!", "#name?", "#null!")  # fmt: skip


@dataclass(frozen=True)
class TableFile:
    """`ingest_table` explains the options."""

    path: Path
    encoding: str | None = None
    columns: Sequence[str] = ()
    sheet: str | None = None
    separator: str | None = None
    quoting: bool | None = None
    header_rows: tuple[int, ...] = ()
    skip_rows: frozenset[int] = frozenset()
    all_rows: bool = False
    row_names: bool = False
    decimal: str | None = None
    text_columns: Sequence[str] = ()
    na_values: Sequence[str] = ()
    untrimmed: Sequence[str] = ()  # columns that keep their outer spaces, because spans count characters in them
    document: str | None = None  # text too, if the file has it: 1.10 is not 1.1
    # What reading has found out:
    has_semicolons: bool = False  # between its cells, as where the comma is the decimal mark
    unit: str = "line"  # what messages count: rows, where a cell has several lines

    def __post_init__(self) -> None:
        if self.separator is not None and not ONE_SEPARATOR.fullmatch(self.separator):
            raise LexstoreError(f"--separator is one punctuation mark, 'tab' or 'space', not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise LexstoreError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if min((*self.header_rows, *self.skip_rows), default=1) < 1:
            raise LexstoreError("--header-row and --skip-rows count from 1. For no header, give --columns.")
        if both := self.skip_rows.intersection(self.header_rows):
            raise LexstoreError(f"--header-row and --skip-rows both name line {min(both)}. Leave it out of one.")
        if not all(name.strip() for name in self.columns):
            raise LexstoreError("--columns has an empty name. Name every column, as in --columns word,rating.")

    def wants(self, line: int, cells: Sequence[str]) -> bool:
        """Whether a row is filled, and the options leave it in."""
        is_left_in = line in self.header_rows or line > max(self.header_rows, default=0)
        return is_left_in and line not in self.skip_rows and bool("".join(cells).strip())

    def keeps_spaces(self, name: str) -> bool:
        return any(name_key(name) == name_key(kept) for kept in self.untrimmed)

    def error(self, line: int, cause: str) -> LexstoreError:
        return LexstoreError(f"{self.path}, {self.unit} {line}: {cause}")

    def empty(self) -> LexstoreError:
        return LexstoreError(f"{self.path} is empty. Give a file that holds a table.")

    def too_wide(self) -> LexstoreError:
        return LexstoreError(f"{self.path} is over the limit of {MAX_COLUMNS:,} columns. Keep fewer.")

    def text_names(self, names: Sequence[str]) -> set[str]:
        """Those of the columns that are text whatever they hold."""
        asked = {own_name(names, name, self.path) for name in self.text_columns}
        documents = {name for name in names if self.document and name_key(name) == name_key(self.document)}
        return asked | documents | WORD_COLUMNS.intersection(names)


def as_list(names: Sequence[str] | str | None) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names or ())


def line_numbers(given: Sequence[int] | int | str | None, option: str) -> tuple[int, ...]:
    """In order, from `2`, `"2,3"` or `[2, 3]`."""
    if given is None:
        return ()
    items = [
        str(item).strip() for item in (given if isinstance(given, list | tuple | range) else str(given).split(","))
    ]
    if not all(item.isdecimal() and len(item) < 19 for item in items):
        raise LexstoreError(f"{option} takes the numbers of lines, from 1, such as 2 or 2,3, not {given!r}.")
    return tuple(sorted(set(map(int, items))))


def name_key(name: str) -> str:
    """What is compared when a column is looked up."""
    return fold(" ".join(name.split()))


def own_name(names: Sequence[str], wanted: str, source: object) -> str:
    """The name that is `wanted` but for case and stray spaces."""
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    raise LexstoreError(f"{source} has no column {wanted!r}. {nearest(wanted, names)}")


def column_names(written: Sequence[str], file: TableFile) -> list[str]:
    """Names without stray spaces that differ in more than case. An unnamed third column is `column_3`.

    Columns that repeat a name are numbered by their turn: `x`, `x_2`, `x_3`.
    """
    plain = [" ".join(text.split()) or f"column_{number}" for number, text in enumerate(written, 1)]
    taken, turns = set(map(fold, plain)), Counter[str]()
    names, renamed = [], []
    for name in plain:
        turns[fold(name)] += 1
        if (turn := turns[fold(name)]) > 1:
            name = f"{name}_{turn}"
            name = free_name(name, taken) if fold(name) in taken else name
            taken.add(fold(name))
            renamed.append(name)
        names.append(fold(name) if fold(name) in KEY_NAMES else name)
    if renamed:
        log.warning("%s: some columns repeat a name, so they are called %s.", file.path, listing(renamed))
    return names
