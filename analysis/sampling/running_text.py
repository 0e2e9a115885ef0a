"""Rows that are the words of a text, one after another.

Neighbouring words have like vectors, and what is measured on them drifts along the text. A fold of scattered words
could be predicted from its neighbours, so folds hold whole documents, or long stretches.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .population import Population

LEAST_SHARE = 1 / 3  # of the tokens of their sentences that the rows must cover,
LEAST_PER_SENTENCE = 3  # and how many that must be, on average
SENTENCES_FOR_A_STRETCH = 3  # With fewer, stretches end inside sentences.

PLACES = """
    SELECT dense_rank() OVER (ORDER BY sentences.corpus, source, sentences.document) AS document,
           dense_rank() OVER (ORDER BY sentences.corpus, source, sentence_number) AS sentence, position
    FROM "$asked" JOIN tokens USING (token_id) JOIN sentences USING (sentence_id) ORDER BY i"""
COVERAGE = """
    SELECT count(*) FILTER (token_id IN (SELECT token_id FROM "$asked")), count(*), count(DISTINCT sentence_id)
    FROM tokens WHERE sentence_id IN (SELECT sentence_id FROM tokens SEMI JOIN "$asked" USING (token_id))"""


@dataclass(frozen=True)
class RunningText:
    """Where each row stands. All three are (rows,), and sentences count up through the text."""

    document: np.ndarray
    sentence: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, population: Population, rows: np.ndarray) -> "RunningText | None":
        """None unless each row's first key is one token, and the rows fill much of their sentences."""
        keys, snapshot = population.lookup.keys[0], population.lookup.snapshot
        if not keys.are_tokens or (keys.sizes[rows] != 1).any():
            return None
        asked = pa.table({"token_id": keys.members.take(keys.starts[rows]), "i": np.arange(len(rows))})
        covered, tokens, sentences = (column[0].as_py() for column in snapshot.table(COVERAGE, asked=asked).columns)
        if covered < LEAST_SHARE * tokens or covered < LEAST_PER_SENTENCE * sentences:
            return None
        return cls(*(column.to_numpy() for column in snapshot.table(PLACES, asked=asked).columns))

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
        place = self.sentence
        if len(np.unique(place)) < SENTENCES_FOR_A_STRETCH * folds:
            place = place * (self.position.max() + 1) + self.position
        place = self.document * (place.max() + 1) + place
        ordered = np.sort(place)
        earlier_in_document = np.searchsorted(ordered, place) - (np.cumsum(sizes) - sizes)[self.document]
        stretches = np.ceil(sizes / fold_rows - 1e-9).astype(np.int64)  # of each document
        stretch = earlier_in_document * stretches[self.document] // sizes[self.document]
        return "stretch of the text", (np.cumsum(stretches) - stretches)[self.document] + stretch
