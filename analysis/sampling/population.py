"""ROWS, as an analysis sees them: which have vectors, their words, and an order that SQL's does not affect."""

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...query.columns import find_column
from ...query.connection import Connection, Rows
from ...query.keys import Key, Keys, token_column
from ...query.lookup import Lookup
from ...query.scaling import Scaling
from ...query.selections import Selection
from ...store.casing import fold_array
from ...store.errors import LexstoreError
from ...store.reporting import log
from .codes import column_codes

Words = list[str]  # one for each row, without case
LEMMA = "coalesce(lemma, form)"  # a token's word, in SQL
TO_DRAW_SOME = "To draw some, end the query with ORDER BY hash(KEY) LIMIT N."
MOST_MEMBERS = 32  # In a longer list, one word is too small a part of the vector to give a label away.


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
        spaces = [part.stored.space for selection in selections for part in selection.parts if part.stored]
        self.was_read_in_documents = any(space.context == "document" for space in spaces)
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
        scaling = Scaling.of(selection, standardize=True)
        return np.hstack([scaling(vectors) for vectors in self.lookup.vectors_by_key(selection, rows)])

    def ordered(self, among: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The usable rows of the mask `among`, by key and then by `labels`, (rows, columns)."""
        rows = np.flatnonzero(among & self.usable)
        if len(rows) < 2:
            raise LexstoreError(f"only {len(rows)} of {among.sum():,} rows can be used, which is too few.")
        # One number for each row's labels. Unequal weights keep rows with unequal labels from tying.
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
