"""Jobs for tokens that are read in their documents."""

import numpy as np
import pyarrow as pa

from ...store.migrations import corpus_queries
from .alignment import Passage
from .jobs import SENTENCE_COST, TokenJob
from .stretches import stretches_of
from .token_plan import Lacking

MOST_CHARACTERS = 1_000_000  # that a job holds, with the text that is only context
CONTEXT_COST = 2_000  # the most characters before a sentence that count toward its work: about one window


class DocumentPlan:
    def __init__(self, lacking: Lacking) -> None:
        self._snapshot = lacking.snapshot
        self.sample = lacking.sample
        self._list_lines()
        lines = self._snapshot.table('SELECT document, length(text) + 1, is_wanted FROM "$lines" ORDER BY line')
        document, lengths, is_wanted = (column.to_numpy() for column in lines.columns)
        offsets = np.cumsum(np.append(0, lengths))
        self._stretches = stretches_of(document, offsets)

        # These have an entry for each line that holds a lacking token.
        self._wanted = np.flatnonzero(is_wanted)
        self._stretch = self._stretches.of_line[self._wanted]
        first, stop = self._stretches.first[self._stretch], self._stretches.stop[self._stretch]
        opens_stretch = np.diff(self._stretch, prepend=-1) != 0
        first_unread = np.where(opens_stretch, first, np.roll(self._wanted, 1) + 1)
        context = np.minimum(offsets[self._wanted] - offsets[first_unread], CONTEXT_COST)
        self._sizes = np.cumsum(np.append(0, context + lengths[self._wanted] + SENTENCE_COST))  # the work before it
        self._held = np.cumsum(opens_stretch * (offsets[stop] - offsets[first]))  # the text up to its stretch's end

        self.documents = int(document.max(initial=0))
        self.sentences = len(self._wanted)
        self.size = int(self._sizes[-1])
        self._next = 0

    def _list_lines(self) -> None:
        """`$lines` has every sentence of the documents that hold a lacking token, and `$plan` has their tokens."""
        self._snapshot.run(
            f"""CREATE TEMP TABLE "$lines" AS
                WITH marked AS (
                    SELECT *, sentence_id IN (SELECT sentence_id FROM "$lacking") AS is_wanted
                    FROM ({corpus_queries(self._snapshot)["sentences"]}))
                SELECT row_number() OVER (ORDER BY corpus, source, own.document, sentence_number) - 1 AS line,
                       dense_rank() OVER (ORDER BY corpus, source, own.document) AS document,
                       sentence_id, text, is_wanted
                FROM marked AS own SEMI JOIN (FROM marked WHERE is_wanted) USING (corpus, source, document)
                ORDER BY line"""
        )
        self._snapshot.run(
            """CREATE TEMP TABLE "$plan" AS
               SELECT line, position, form, start_char, end_char, token_id, is_new
               FROM tokens JOIN "$lines" USING (sentence_id)
               LEFT JOIN (SELECT token_id, is_new FROM "$lacking") USING (token_id) ORDER BY line"""
        )
        self._snapshot.run('DROP TABLE "$lacking"')

    def next_job(self, size: int) -> TokenJob | None:
        first = self._next
        if first == self.sentences:
            return None
        stop = self._next = self._job_end(first, max(size, 1))

        lines, documents = self._stretches.lines_of(np.unique(self._stretch[first:stop]))
        is_own = (self._stretches.of_line[lines] == documents) & np.isin(lines, self._wanted[first:stop])
        chosen = pa.table({"line": lines, "sentence": np.arange(len(lines)), "is_own": is_own})
        of_chosen = f'JOIN "$chosen" USING (line) WHERE line BETWEEN {lines.min()} AND {lines.max()} ORDER BY sentence'
        texts = self._snapshot.table(f'SELECT text FROM "$lines" {of_chosen}', chosen=chosen)["text"]
        query = f'SELECT *, is_own AND is_new IS NOT NULL AS is_target FROM "$plan" {of_chosen}, position'
        words = self._snapshot.table(query, chosen=chosen)

        passage = Passage(
            texts.to_pylist(),
            sentence=words["sentence"].to_numpy(),
            forms=words["form"].combine_chunks(),
            spans=np.column_stack([words["start_char"], words["end_char"]]),
            targets=np.flatnonzero(words["is_target"]),
            documents=documents,
        )
        targets = words.take(passage.targets)
        size = int(self._sizes[stop] - self._sizes[first])
        return TokenJob(passage, size, targets["token_id"].to_numpy(), targets["is_new"].to_numpy())

    def _job_end(self, first: int, size: int) -> int:
        """A window that two jobs share is run twice, so a job ends with a stretch if that at most doubles it."""
        stop = min(np.searchsorted(self._sizes, self._sizes[first] + size), self.sentences)
        stretch_end = np.searchsorted(self._stretch, self._stretch[stop - 1], "right")
        if self._sizes[stretch_end] - self._sizes[stop] <= size:
            stop = stretch_end
        return int(min(stop, np.searchsorted(self._held, self._held[first] + MOST_CHARACTERS, "right")))
