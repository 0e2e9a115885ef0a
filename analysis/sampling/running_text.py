"""Rows that follow each other in a text: its words, its sentences, or the words of each scan of a brain.

Neighbouring rows have like vectors, and what is measured on them drifts along the text. A fold of scattered rows
could be predicted from their neighbours, so folds hold whole documents, or long stretches.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...store.indexes import ranges
from ...store.snapshot import Snapshot
from ..solvers.moments import reciprocal
from .population import Population

LEAST_SHARE = 1 / 3  # of the tokens of their sentences that the rows must cover,
LEAST_PER_SENTENCE = 3  # and how many that must be, on average
SENTENCES_FOR_A_STRETCH = 3  # With fewer, stretches end inside sentences.
MOST_FEATURES = 200  # that are looked at for a drift, out of perhaps 50,000 voxels
PAST_CHANCE = 3  # standard errors

PLACES = """
    SELECT dense_rank() OVER (ORDER BY sentences.corpus, source, {document}) AS document,
           dense_rank() OVER (ORDER BY sentences.corpus, source, sentence_number) AS sentence, position
    FROM "$asked" JOIN tokens USING (token_id) JOIN sentences USING (sentence_id) ORDER BY i"""
COVERAGE = """
    SELECT count(*) FILTER (token_id IN (SELECT token_id FROM "$asked")), count(*), count(DISTINCT sentence_id)
    FROM tokens WHERE sentence_id IN (SELECT sentence_id FROM tokens SEMI JOIN "$asked" USING (token_id))"""
SIGNS = """
    SELECT bool_or(sentences.document <> source) AS has_marked_documents,
           count(DISTINCT (i, sentence_id)) > count(DISTINCT i) AS crosses_sentences,
           count(DISTINCT (i, sentences.document)) > count(DISTINCT i) AS crosses_documents
    FROM "$asked" JOIN tokens USING (token_id) JOIN sentences USING (sentence_id)"""


@dataclass(frozen=True)
class RunningText:
    """Where each row's first token stands. The arrays are (rows,), and sentences count up through the text."""

    document: np.ndarray
    sentence: np.ndarray
    position: np.ndarray
    is_dense: bool  # The rows fill much of their sentences, and are not just a few words of each.
    is_connected: bool  # The sentences are known to belong together, and are no list of unrelated ones.

    @classmethod
    def of(cls, population: Population, rows: np.ndarray) -> "RunningText | None":
        """None unless the rows' first key holds tokens that may be those of a text, and not of a list of stimuli."""
        keys, snapshot = population.lookup.keys[0], population.lookup.snapshot
        if not keys.are_tokens:
            return None
        starts, sizes, each = keys.starts[rows], keys.sizes[rows], np.arange(len(rows))
        members = pa.table({"token_id": keys.members.take(ranges(starts, sizes)), "i": np.repeat(each, sizes)})
        covered, tokens, sentences = _first_row(snapshot, COVERAGE, members)
        has_marked_documents, crosses_sentences, crosses_documents = _first_row(snapshot, SIGNS, members)
        shares_sentences = covered >= LEAST_PER_SENTENCE * sentences
        is_dense = shares_sentences and covered >= LEAST_SHARE * tokens
        is_connected = bool(has_marked_documents or crosses_sentences or population.was_read_in_documents)
        # A list may also be a phrase of a stimulus, or all the uses of one word.
        may_be_text = (is_dense and is_connected) if sizes.max() > 1 else (shares_sentences or is_connected)
        if not may_be_text:
            return None
        # If one scan holds the end of a document and the start of the next, the file was presented as one text.
        places = PLACES.format(document="source" if crosses_documents else "sentences.document")
        firsts = pa.table({"token_id": keys.members.take(starts), "i": each})
        document, sentence, position = (column.to_numpy() for column in snapshot.table(places, asked=firsts).columns)
        return cls(document, sentence, position, is_dense, is_connected)

    def drifts(self, labels: np.ndarray, forms: np.ndarray, *, are_classes: bool) -> bool:
        """Whether a row's neighbour tells clearly more about its label than another token of its form does.

        `labels` is (rows, columns), and `forms` has a code for each row. A row with no such token is told nothing.
        """
        place = self.sentence * (self.position.max() + 1) + self.position
        in_order = np.unique(place, return_index=True)[1]  # one row for a token, which may have one for each reader
        shuffled = np.random.default_rng(0).permutation(in_order)
        by_form = shuffled[np.argsort(forms[shuffled], kind="stable")]
        likeness = _likeness_of_classes if are_classes else _likeness_of_numbers
        of_neighbours = likeness(labels, *_pairs(in_order, self.document))
        of_forms = likeness(labels, *_pairs(by_form, forms))
        squares = sum(np.square(each - each.mean()).sum() for each in (of_neighbours, of_forms) if len(each))
        return bool(of_neighbours.sum() - max(of_forms.sum(), 0) > PAST_CHANCE * np.sqrt(squares))

    def units(self, folds: int) -> tuple[str, np.ndarray]:
        """What a fold keeps whole, and a code for each row's: its document, or a stretch if documents are too few."""
        sizes = np.bincount(self.document)
        fold_rows = len(self.document) / folds
        if np.count_nonzero(sizes) >= folds and sizes.max() <= 2 * fold_rows:
            return "document", self.document

        # These two have an entry for each document. The margin keeps rounding from adding a stretch.
        stretches = np.ceil(sizes / fold_rows - 1e-9).astype(np.int64)
        first_stretch = np.cumsum(stretches) - stretches
        in_document = self._rows_before(folds) * stretches[self.document] // sizes[self.document]
        return "stretch of the text", first_stretch[self.document] + in_document

    def _rows_before(self, folds: int) -> np.ndarray:
        """For each row, how many of its document come before its sentence. If sentences are few, before its token."""
        place = self.sentence
        if len(np.unique(place)) < SENTENCES_FOR_A_STRETCH * folds:
            place = place * (self.position.max() + 1) + self.position
        document_start = self.document * (place.max() + 1)
        place = document_start + place
        ordered = np.sort(place)
        return np.searchsorted(ordered, place) - np.searchsorted(ordered, document_start)


def _pairs(order: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of `order` whose next one has the same code, and that next one."""
    goes_on = np.diff(codes[order]) == 0
    return order[:-1][goes_on], order[1:][goes_on]


def _likeness_of_classes(labels: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(pairs,): whether rows `a` and `b` have the same class, less the chance of that."""
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return (labels[a] == labels[b]).all(1) - np.square(shares).sum()


def _likeness_of_numbers(labels: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(pairs,): what rows `a` and `b` add to a correlation, as a mean over the features."""
    some = labels[:, :: 1 + labels.shape[1] // MOST_FEATURES]
    z = (some - some.mean(0)) * reciprocal(some.std(0))
    return (z[a] * z[b]).mean(1)


def _first_row(snapshot: Snapshot, query: str, asked: pa.Table) -> list[int]:
    return [column[0].as_py() for column in snapshot.table(query, asked=asked).columns]
