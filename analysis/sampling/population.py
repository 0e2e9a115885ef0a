"""ROWS, as an analysis sees them: which have vectors, their words, and an order that SQL's does not affect."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...query.columns import column_named, find_column
from ...query.connection import Connection, Rows
from ...query.keys import Key, Keys, token_column
from ...query.lookup import Lookup
from ...query.scaling import Scaling
from ...query.selections import Selection
from ...store.casing import fold_array
from ...store.errors import LexstoreError
from ...store.reporting import log
from ...store.token_columns import member_type

Words = list[str]  # one for each row, without case
LEMMA = "coalesce(lemma, form)"  # a token's word, in SQL
TO_DRAW_SOME = "To draw some, end the query with ORDER BY hash(KEY) LIMIT N."
MOST_MEMBERS = 32  # In a longer list, one word is too small a part of the vector to give a label away.


def coded(values: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct values in order, and each value's index among them: -1 for NULL, NaN or an empty cell."""
    values = [tuple(value) if isinstance(value, list) else value for value in values]
    distinct = [value for value in set(values) if value == value and value not in (None, "")]
    distinct.sort(key=repr if distinct and isinstance(distinct[0], tuple) else None)
    index = {value: i for i, value in enumerate(distinct)}
    return distinct, np.array([index.get(value, -1) for value in values], np.int64)


def column_codes(table: pa.Table, name: str) -> tuple[list[Any], np.ndarray]:
    column = table[column_named(table, name)]
    if pa.types.is_nested(member_type(column.type)):
        raise LexstoreError(f"the column '{name}' holds {column.type}, which cannot name groups. Cast it to VARCHAR.")
    if column.type == pa.string() or pa.types.is_integer(column.type):
        return _coded_by_arrow(column.combine_chunks())
    return coded(column.to_pylist())


def _coded_by_arrow(values: pa.Array) -> tuple[list[Any], np.ndarray]:
    """As `coded`, for text or whole numbers, and several times faster."""
    import pyarrow.compute

    pc: Any = pyarrow.compute
    distinct = values.unique().drop_null().sort()
    if values.type == pa.string():
        distinct = distinct.filter(pc.not_equal(distinct, ""))
    return distinct.to_pylist(), pc.index_in(values, distinct).fill_null(-1).to_numpy().astype(np.int64)


def places_by_code(codes: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct code, in order, with the indexes at which it stands."""
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def coded_together(columns: Sequence[Words]) -> list[np.ndarray]:
    """Codes for several columns of words, in which a word has the same code wherever it stands."""
    return np.split(
        _coded_by_arrow(pa.concat_arrays([pa.array(words, pa.string()) for words in columns]))[1], len(columns)
    )


class Population:
    """ROWS, looked up in some selections. `usable` marks the rows that all of them have a vector for."""

    def __init__(
        self, db: Connection, rows: Rows, key: Key, selections: Sequence[Selection], *, most_rows: float = np.inf
    ) -> None:
        self.table = db.rows(rows)
        if not len(self.table):
            raise LexstoreError("the query gives no rows.")
        if len(self.table) > most_rows:
            raise LexstoreError(f"this takes at most {most_rows:,} rows, not {len(self.table):,}. {TO_DRAW_SOME}")
        self.lookup = Lookup(db.snapshot, self.table, key, rows)
        self.usable = self.lookup.kept(selections)
        self._said: set[str] = set()
        self._member_words: dict[tuple[str, str | None], Words] = {}

    @property
    def key_names(self) -> list[str]:
        return [keys.name for keys in self.lookup.keys]

    @property
    def naming_columns(self) -> list[str]:
        """The columns that tell a reader which row this is: the keys, and a token's word if the rows have it."""
        words = [name for name in ("form", "word") if name in self.table.column_names]
        return list(dict.fromkeys([*self.key_names, *words]))

    @property
    def has_tokens(self) -> bool:
        return self.lookup.keys[0].are_tokens

    def require(self, present: np.ndarray, what: str) -> None:
        """Leave out the rows that have no `what`."""
        if lacking := int((self.usable & ~present).sum()):
            log.warning(f"{lacking:,} of {len(present):,} rows have no {what}. They are left out.")
        self.usable = self.usable & present

    def require_directions(self, selections: Sequence[Selection]) -> None:
        """Leave out the rows that have a vector of zeros in any of `selections`. In some files that stands for none."""
        rows = np.flatnonzero(self.usable)
        has_direction = self.usable.copy()
        for selection in selections:
            has_direction[rows] &= self.vectors(selection, rows).any(1)
        self.require(has_direction, "vector but one of zeros")

    def vectors(self, selection: Selection, rows: np.ndarray) -> np.ndarray:
        return self.lookup.vectors(selection, rows)

    def scaled_vectors(self, selection: Selection, rows: np.ndarray, *, standardize: bool) -> np.ndarray:
        """As `vectors`, with each dimension z-scored over its whole space if that is asked for."""
        if not standardize:
            return self.vectors(selection, rows)
        return np.hstack(
            list(map(Scaling.of(selection, standardize=True), self.lookup.vectors_by_key(selection, rows)))
        )

    def ordered(self, among: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The usable rows of the mask `among`, by key and then by `labels`, (rows, columns)."""
        rows = np.flatnonzero(among & self.usable)
        if len(rows) < 2:
            raise LexstoreError(f"only {len(rows)} of {among.sum():,} rows can be used, which is too few.")
        tiebreak = (labels[rows] * np.sqrt(np.arange(2, labels.shape[1] + 2))).sum(1)
        return rows[np.lexsort([tiebreak, *(codes[rows] for codes in reversed(self._key_codes))])]

    def say(self, note: str, level: int = logging.INFO) -> None:
        """Once, though there may be many tasks."""
        if note not in self._said:
            self._said.add(note)
            log.log(level, note)

    @cached_property
    def words(self) -> list[Words]:
        """For each key, each row's word: a token's lemma, else its form. A list's words, sorted, make a phrase."""
        return [_phrases(keys, self.member_words(keys)) for keys in self.lookup.keys]

    @cached_property
    def forms(self) -> list[Words]:
        """As `words`, with each token as it is written."""
        return [_phrases(keys, self.member_words(keys, "form")) for keys in self.lookup.keys]

    @cached_property
    def members(self) -> list[Words]:
        """`by_place`, for every key that has lists."""
        return [words for keys in self.lookup.keys if keys.sizes.max() > 1 for words in self.by_place(keys, LEMMA)]

    def by_place(self, keys: Keys, of_token: str) -> list[Words]:
        """The first word of each row's list, then the second, and so on. Past a list's end it is ''."""
        words = np.array([*self.member_words(keys, of_token), ""], object)
        places = range(min(keys.sizes.max(), MOST_MEMBERS))
        return [words[np.where(place < keys.sizes, keys.starts + place, -1)].tolist() for place in places]

    @cached_property
    def given_lemmas(self) -> Words | None:
        """The column `lemma` beside tokens, whose corpus may have none."""
        name = find_column(self.table, "lemma")
        if not (name and self.has_tokens):
            return None
        lemmas = ["" if lemma is None else str(lemma) for lemma in self.table[name].to_pylist()]
        return fold_array(lemmas).to_pylist()

    @cached_property
    def sentences(self) -> np.ndarray | None:
        """A code for the sentence of each row's first token, else for its `sentence_id`, if it has either."""
        keys = self.lookup.keys[0]
        if keys.are_tokens:
            of_member = token_column(self.lookup.snapshot, keys.members, "sentence_id").to_numpy()
            of_row = np.append(np.unique(of_member, return_inverse=True)[1], -1)[keys.starts]
            return np.where(keys.sizes > 0, of_row, -1)
        return column_codes(self.table, "sentence_id")[1] if find_column(self.table, "sentence_id") else None

    def member_words(self, keys: Keys, of_token: str = LEMMA) -> Words:
        """A word for each member of `keys`. `of_token` is the SQL that gives a token's."""
        asked = (keys.name, of_token if keys.are_tokens else None)
        if asked not in self._member_words:
            members = token_column(self.lookup.snapshot, keys.members, of_token) if keys.are_tokens else keys.members
            self._member_words[asked] = fold_array(members).to_pylist()
        return self._member_words[asked]

    @cached_property
    def _key_codes(self) -> list[np.ndarray]:
        return [column_codes(self.table, name)[1] for name in self.key_names]


def _phrases(keys: Keys, members: Words) -> Words:
    if (keys.sizes == 1).all():
        return members
    bounds = zip(keys.starts.tolist(), keys.sizes.tolist(), strict=True)
    return [" ".join(sorted(members[start : start + size])) for start, size in bounds]
