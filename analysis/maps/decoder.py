"""A map, applied to rows so that none is predicted by a fit that has seen its word."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...query.connection import Connection, Rows
from ...query.keys import Key
from ...query.selections import Combine, Selection, select_one
from ...store.errors import LexstoreError
from ...store.reporting import log
from ..sampling.population import Population, Words
from .fitted import FeatureMap, load_map
from .held_out_fits import NO_FIT, UNSEEN


class Decoder:
    """`spellings` has the rows' words in every spelling that may have been trained on, the most exact first."""

    def __init__(self, fitted: FeatureMap, spellings: Sequence[Words]) -> None:
        self.fitted = fitted
        self._fold = fitted.held_out.folds_of(spellings) if fitted.held_out else np.full(len(spellings[0]), UNSEEN)

    @classmethod
    def of(cls, fitted: FeatureMap, population: Population, key: int | None = None) -> "Decoder":
        """For the rows of a population, or for just one of their keys."""
        keys = range(len(population.key_names)) if key is None else [key]
        spellings = [words[i] for i in keys for words in (population.forms, population.words)]
        if key is None and population.given_lemmas:
            spellings.insert(2, population.given_lemmas)
        known = fitted.held_out.fold_of_word if fitted.held_out else {}
        for lists in (population.lookup.keys[i] for i in keys):
            if (lists.sizes > 1).any():  # A list counts as the first training word in it.
                members = zip(lists.row_of_member.tolist(), population.member_words(lists), strict=True)
                first = dict(reversed([(row, word) for row, word in members if word in known]))
                spellings.append([first.get(row, "") for row in range(len(lists.sizes))])
        return cls(fitted, spellings)

    def predict(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, features), from the vectors of `rows`."""
        fold = self._fold[rows]
        models = [self.fitted.model, *(self.fitted.held_out.models if self.fitted.held_out else [])]
        model_of_row = np.maximum(fold + 1, 0)
        predicted = np.empty((len(rows), len(self.fitted.features)))
        for number in np.unique(model_of_row):
            own = np.flatnonzero(model_of_row == number)
            predicted[own] = models[number].predict(vectors, own)
        return predicted

    def seen(self, rows: np.ndarray) -> pa.Array:
        """Whether the map was fitted on each row's word. NULL if it did not keep them."""
        return pa.array(self._fold[rows] != UNSEEN) if self.fitted.held_out else pa.nulls(len(rows), pa.bool_())

    def check_held_out(self, rows: np.ndarray) -> bool:
        """Whether all `rows` are sure to be predicted without their own words. If not, it warns."""
        if self.fitted.held_out is None:
            log.warning(
                "This map does not know its training words, so it may be recalling their ratings, and gives no "
                "p-values. To get them, fit it again:\n  %s",
                self.fitted.refitting_command(),
            )
            return False
        if (self._fold[rows] == NO_FIT).any():
            log.warning("The map has too few words to hold any out. It may recall ratings, and gives no p-values.")
            return False
        return True


def rows_for_map(
    db: Connection, map: str | FeatureMap, space: str, rows: Rows, key: Key, combine: Combine
) -> tuple[Decoder, Selection, Population]:
    """A map's decoder for some rows, in a space that the map is valid for."""
    fitted, selection = load_map(db, map), select_one(db.snapshot, space, combine)
    population = Population(db, rows, key, [selection])
    fitted.check(selection, len(population.key_names))
    if not population.usable.any():
        raise LexstoreError(f"none of the rows has a vector in '{space}'.")
    return Decoder.of(fitted, population), selection, population
