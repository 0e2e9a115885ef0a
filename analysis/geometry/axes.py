"""`--axis LOW,LOW:HIGH,HIGH`: the two ends of a line through a space, each the mean of some words."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...query.keys import keys_table
from ...query.lookup import Lookup
from ...query.selections import Selection
from ...store.casing import fold_sql
from ...store.errors import LexstoreError, listing
from ...store.snapshot import Snapshot

Axis = str | tuple[Sequence[str], Sequence[str]]

# A word's tokens: those that are written so, and those that have it as their lemma.
TOKENS_OF_WORDS = f"""
    SELECT i, token_id FROM "$words" JOIN tokens ON {fold_sql("word")} = {fold_sql("form")}
    UNION SELECT i, token_id FROM "$words" JOIN tokens ON {fold_sql("word")} = {fold_sql("lemma")}
    ORDER BY ALL"""


class Ends:
    """In a token space, a word's vector is the mean of all its tokens that were encoded."""

    def __init__(self, snapshot: Snapshot, axis: Axis, selections: Sequence[Selection]) -> None:
        self.low, self.high = _parsed(axis)
        words = [*self.low, *self.high]
        spaces = {part.stored for selection in selections for part in selection.parts if part.stored}
        if any(stored.space.kind == "token" for stored in spaces):
            asked = pa.table({"word": words, "i": np.arange(len(words))})
            word, token_ids = (column.to_numpy() for column in snapshot.table(TOKENS_OF_WORDS, words=asked).columns)
            is_held = np.all([s.token_slots(token_ids) >= 0 for s in spaces if s.space.kind == "token"], axis=0)
            keys = [token_ids[is_held & (word == i)].tolist() for i in range(len(words))]
            if lacking := [repr(word) for word, own in zip(words, keys, strict=True) if not own]:
                raise LexstoreError(
                    f"'{selections[0].space}' is a token space, and holds no token of {listing(lacking)}. "
                    f"Encode some sentences that have the words of --axis."
                )
        else:
            keys = words
        self._lookup = Lookup(snapshot, keys_table(keys))
        self._lookup.kept(selections, "error", remedy="Every word of --axis needs one.")

    def __str__(self) -> str:
        return f"{', '.join(self.low)} (-1) to {', '.join(self.high)} (1)"

    def vectors(self, selection: Selection) -> np.ndarray:
        """(2, dim): the low end and the high one."""
        words = self._lookup.vectors(selection, np.arange(self._lookup.rows))
        return np.array([side.mean(0) for side in np.split(words, [len(self.low)])])


def _parsed(axis: Axis) -> list[list[str]]:
    sides = [side.split(",") for side in axis.split(":")] if isinstance(axis, str) else axis
    sides = [[word.strip() for word in ([side] if isinstance(side, str) else side) if word.strip()] for side in sides]
    if len(sides) != 2 or not all(sides):
        raise LexstoreError(f"--axis takes two lists of words, as in small,tiny:large,huge, and not {axis!r}.")
    return sides
