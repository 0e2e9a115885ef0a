"""A map, applied to rows so that none is predicted by a fit that has seen its word."""

import numpy as np
import pyarrow as pa

from ...query.connection import Connection, Rows
from ...query.keys import Key, Keys, keys_table
from ...query.lookup import Lookup
from ...query.selections import Combine, Selection, select_one
from ...store.errors import LexstoreError
from ...store.indexes import ranges
from ...store.reporting import log
from ..sampling.population import LEMMA, Population, Words
from ..solvers.parallel import blocks
from .fitted import FeatureMap, load_map
from .held_out_fits import NO_FIT, UNSEEN, HeldOutFits


class Decoder:
    """`folds`, (words, rows), has for each word of each row the fit that left it out, `UNSEEN` or `NO_FIT`."""

    def __init__(self, fitted: FeatureMap, folds: np.ndarray) -> None:
        self.fitted = fitted
        has_fit = folds >= 0
        # All four are (rows,).
        self._is_seen = (folds != UNSEEN).any(0)
        self._fold = folds[has_fit.argmax(0), np.arange(folds.shape[1])]  # of the first word that has a fit
        self._needs_several_fits = (has_fit & (folds != self._fold)).any(0)
        self._is_exposed = (folds == NO_FIT).any(0) | self._needs_several_fits  # Every fit has seen one of its words.

    def predict(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, features), from the vectors of `rows`."""
        return self._by_fold(vectors, self._fold[rows])

    def _by_fold(self, vectors: np.ndarray, fold: np.ndarray) -> np.ndarray:
        predicted = np.empty((len(fold), len(self.fitted.features)))
        for number in np.unique(fold):
            model = self.fitted.held_out.models[number] if self.fitted.held_out and number >= 0 else self.fitted.model
            own = np.flatnonzero(fold == number)
            predicted[own] = model.predict(vectors, own)
        return predicted

    def has_seen(self, rows: np.ndarray) -> bool:
        return bool(self._is_seen[rows].any())

    def seen(self, rows: np.ndarray) -> pa.Array:
        """Whether the map was fitted on a word of each row. NULL if it did not keep its words."""
        return pa.array(self._is_seen[rows]) if self.fitted.held_out else pa.nulls(len(rows), pa.bool_())

    def check_held_out(self, rows: np.ndarray) -> bool:
        """Whether all `rows` are sure to be predicted without their own words. If not, it warns."""
        if self.fitted.held_out is None:
            log.warning(
                "This map does not know its training words, so it may be recalling their ratings, and gives no "
                "p-values. To get them, fit it again:\n  %s",
                self.fitted.refitting_command(),
            )
            return False
        if exposed := int(self._is_exposed[rows].sum()):
            log.warning(
                f"For {exposed:,} of the {len(rows):,} rows, every fit of the map has seen one of their words. It may "
                f"be recalling their ratings, and gives no p-values. Leave out the rows that `decode` marks as seen."
            )
        return not exposed


class ListDecoder(Decoder):
    """For one key with lists. Where their words need different fits, each is decoded alone and the results averaged."""

    def __init__(
        self, fitted: FeatureMap, folds: np.ndarray, population: Population, keys: Keys, selection: Selection
    ) -> None:
        super().__init__(fitted, folds)
        self._is_exposed = (folds == NO_FIT).any(0)
        self._keys = keys
        self._selection = selection
        self._members = Lookup(population.lookup.snapshot, keys_table(keys.members))
        spellings = [population.member_words(keys, "form"), population.member_words(keys)]
        self._fold_of_member = _held_out(fitted).folds_of(spellings)

    def predict(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        predicted = super().predict(vectors, rows)
        places = np.flatnonzero(self._needs_several_fits[rows])
        for block in blocks(len(places), vectors.shape[1] * int(self._keys.sizes.max())):
            own = rows[places[block]]
            sizes = self._keys.sizes[own]
            members = ranges(self._keys.starts[own], sizes)
            each = self._by_fold(self._members.vectors(self._selection, members), self._fold_of_member[members])
            predicted[places[block]] = np.add.reduceat(each, np.cumsum(sizes) - sizes) / sizes[:, None]
        return predicted


def decoder_of_words(fitted: FeatureMap, words: Words) -> Decoder:
    return Decoder(fitted, _held_out(fitted).folds_of([words])[None])


def decoder_of(fitted: FeatureMap, population: Population, selection: Selection, key: int | None = None) -> Decoder:
    """For the rows of a population, or for just one of their keys, by its number."""
    held_out = _held_out(fitted)
    numbers = range(len(population.key_names)) if key is None else [key]
    folds = []
    for number in numbers:
        spellings = [population.forms[number], population.words[number]]
        if key is None and number == 0 and population.given_lemmas:
            spellings.append(population.given_lemmas)
        folds.append(held_out.folds_of(spellings))
    with_lists = [keys for keys in (population.lookup.keys[number] for number in numbers) if keys.sizes.max() > 1]
    for keys in with_lists:
        by_spelling = zip(*(population.by_place(keys, each) for each in ("form", LEMMA)), strict=True)
        folds += [held_out.folds_of(spellings) for spellings in by_spelling]
    if with_lists and len(numbers) == 1:
        return ListDecoder(fitted, np.array(folds), population, with_lists[0], selection)
    return Decoder(fitted, np.array(folds))


def _held_out(fitted: FeatureMap) -> HeldOutFits:
    return fitted.held_out or HeldOutFits()


def rows_for_map(
    db: Connection, map: str | FeatureMap, space: str, rows: Rows, key: Key, combine: Combine
) -> tuple[Decoder, Selection, Population]:
    """A map's decoder for some rows, in a space that the map is valid for."""
    fitted, selection = load_map(db, map), select_one(db.snapshot, space, combine)
    population = Population(db, rows, key, [selection])
    fitted.check(selection, len(population.key_names))
    if not population.usable.any():
        raise LexstoreError(f"none of the rows has a vector in '{space}'.")
    return decoder_of(fitted, population, selection), selection, population
