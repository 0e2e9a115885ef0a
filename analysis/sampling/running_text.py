"""Rows that follow each other in a text: its words, its sentences, or the words of each scan of a brain.

Neighbouring rows have like vectors, and what is measured on them drifts along the text. A fold of scattered rows
could be predicted from their neighbours, so folds hold whole documents, or long stretches.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...store.indexes import ranges
from ...store.snapshot import Snapshot
from .population import Population

LEAST_SHARE = 1 / 3  # of the tokens of their sentences that the rows must cover,
LEAST_PER_SENTENCE = 3  # and how many that must be, on average
SENTENCES_FOR_A_STRETCH = 3  # With fewer, stretches end inside sentences.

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

    @classmethod
    def of(cls, population: Population, rows: np.ndarray) -> "RunningText | None":
        """None unless the tokens of the rows' first key fill much of their sentences.

        Phrases of unrelated sentences may do that too. So lists of tokens also need a sign that their sentences
        belong together: marked documents, or a list that runs on into another sentence.
        """
        keys, snapshot = population.lookup.keys[0], population.lookup.snapshot
        if not keys.are_tokens:
            return None
        starts, sizes, each = keys.starts[rows], keys.sizes[rows], np.arange(len(rows))
        members = pa.table({"token_id": keys.members.take(ranges(starts, sizes)), "i": np.repeat(each, sizes)})
        covered, tokens, sentences = _first_row(snapshot, COVERAGE, members)
        if covered < LEAST_SHARE * tokens or covered < LEAST_PER_SENTENCE * sentences:
            return None
        has_marked_documents, crosses_sentences, crosses_documents = _first_row(snapshot, SIGNS, members)
        if sizes.max() > 1 and not (has_marked_documents or crosses_sentences):
            return None
        # If one scan holds the end of a document and the start of the next, the file was presented as one text.
        places = PLACES.format(document="source" if crosses_documents else "sentences.document")
        firsts = pa.table({"token_id": keys.members.take(starts), "i": each})
        return cls(*(column.to_numpy() for column in snapshot.table(places, asked=firsts).columns))

    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row that has a next one in its document, and that one."""
        order = np.lexsort((self.position, self.sentence))
        goes_on = np.diff(self.document[order]) == 0
        return order[:-1][goes_on], order[1:][goes_on]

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


def _first_row(snapshot: Snapshot, query: str, asked: pa.Table) -> list[int]:
    return [column[0].as_py() for column in snapshot.table(query, asked=asked).columns]
