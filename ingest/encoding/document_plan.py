"""Jobs for tokens that are read in their documents."""

import numpy as np
import pyarrow as pa

from ...store.catalog import identifier
from ...store.errors import LexstoreError
from ...store.migrations import corpus_queries
from ...store.snapshot import Snapshot
from ...store.token_columns import stored_columns
from .alignment import Passage
from .jobs import SENTENCE_COST, TokenJob, job_end
from .stretches import stretches_of
from .token_plan import Lacking

MOST_CHARACTERS = 1_000_000  # that a job holds, with the text that is only context
CONTEXT_COST = 2_000  # the most characters before a sentence that count toward its work: about one window


class DocumentPlan:
    """Lays the documents end to end, and hands out their wanted lines in order.

    A *line* is a sentence's number in that order. It is *wanted* if it holds a lacking token.
    """

    def __init__(self, lacking: Lacking) -> None:
        self._snapshot = lacking.snapshot
        self.sample = lacking.sample
        self._list_lines()
        for corpus in self._snapshot.column('SELECT DISTINCT corpus FROM "$lines" WHERE is_whole_file'):
            _refuse_merged_sentences(self._snapshot, corpus)
        lines = self._snapshot.table('SELECT document, length(text) + 1, is_wanted FROM "$lines" ORDER BY line')
        document, lengths, is_wanted = (column.to_numpy() for column in lines.columns)
        offsets = np.cumsum(np.append(0, lengths))  # the characters before each line
        self._stretches = stretches_of(document, offsets)

        # These have an entry for each wanted line.
        self._wanted = np.flatnonzero(is_wanted)
        self._stretch = self._stretches.of_line[self._wanted]
        work, text = self._costs(offsets)
        self._work_before = np.cumsum(np.append(0, work))  # with a last entry for all the work
        self._text_so_far = np.cumsum(text)

        self.documents = int(document.max(initial=0))
        self.sentences = len(self._wanted)
        self.size = int(self._work_before[-1])
        self._next = 0

    def _costs(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each wanted line, in characters: the work that it adds to a job, and the text.

        The work includes the context that no earlier wanted line has paid for. The first wanted line of a stretch
        brings in all of that stretch's text, and the others none.
        """
        first = self._stretches.first[self._stretch]
        stop = self._stretches.stop[self._stretch]
        opens_stretch = np.diff(self._stretch, prepend=-1) != 0
        first_unread = np.where(opens_stretch, first, np.roll(self._wanted, 1) + 1)
        context = np.minimum(offsets[self._wanted] - offsets[first_unread], CONTEXT_COST)
        work = context + np.diff(offsets)[self._wanted] + SENTENCE_COST
        return work, np.where(opens_stretch, offsets[stop] - offsets[first], 0)

    def _list_lines(self) -> None:
        """`$lines` has every sentence of the documents that hold a lacking token, and `$plan` has their tokens."""
        self._snapshot.run(
            f"""CREATE TEMP TABLE "$lines" AS
                WITH marked AS (
                    SELECT *, sentence_id IN (SELECT sentence_id FROM "$lacking") AS is_wanted
                    FROM ({corpus_queries(self._snapshot)["sentences"]}))
                SELECT row_number() OVER (ORDER BY corpus, source, own.document, sentence_number) - 1 AS line,
                       dense_rank() OVER (ORDER BY corpus, source, own.document) AS document,
                       sentence_id, text, is_wanted, corpus, own.document = source AS is_whole_file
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
        stop = self._job_end(first, max(size, 1))
        self._next = stop

        # The job reads whole stretches. Its own lines are wanted ones, and not those that it reads as a margin.
        lines, read_for = self._stretches.lines_of(np.unique(self._stretch[first:stop]))
        is_own = (self._stretches.of_line[lines] == read_for) & np.isin(lines, self._wanted[first:stop])
        chosen = pa.table({"line": lines, "sentence": np.arange(len(lines)), "is_own": is_own})
        of_chosen = f'JOIN "$chosen" USING (line) WHERE line BETWEEN {lines.min()} AND {lines.max()}'
        texts = self._snapshot.table(f'SELECT text FROM "$lines" {of_chosen} ORDER BY sentence', chosen=chosen)
        words = self._snapshot.table(
            f"""SELECT *, is_own AND is_new IS NOT NULL AS is_target FROM "$plan" {of_chosen}
                ORDER BY sentence, position""",
            chosen=chosen,
        )

        passage = Passage(
            texts["text"].to_pylist(),
            sentence=words["sentence"].to_numpy(),
            forms=words["form"].combine_chunks(),
            spans=np.column_stack([words["start_char"], words["end_char"]]),
            targets=np.flatnonzero(words["is_target"]),
            documents=read_for,
        )
        targets = words.take(passage.targets)
        work = int(self._work_before[stop] - self._work_before[first])
        return TokenJob(passage, work, targets["token_id"].to_numpy(), targets["is_new"].to_numpy())

    def _job_end(self, first: int, size: int) -> int:
        """The wanted line after the last of a job that starts at `first`, and is about `size` of work.

        A window that two jobs share is run twice, so a job goes on to the end of a stretch if that at most doubles it.
        """
        stop = job_end(self._work_before, first, size)
        stretch_end = np.searchsorted(self._stretch, self._stretch[stop - 1], "right")
        if self._work_before[stretch_end] - self._work_before[stop] <= size:
            stop = stretch_end
        too_much_text = np.searchsorted(self._text_so_far, self._text_so_far[first] + MOST_CHARACTERS, "right")
        return int(min(stop, too_much_text))


def _refuse_merged_sentences(snapshot: Snapshot, corpus: str) -> None:
    """Without --document, `ingest table --sentence` keeps equal cells once, so a story would lack its second "Yes."

    A table that gives its whole text again for each reader has lost nothing: every sentence comes equally often.
    """
    if not snapshot.find(corpus, "table"):
        return
    columns = stored_columns(snapshot, corpus).names
    if "sentence_id" not in columns or "token_id" in columns:
        return
    repeated = snapshot.column(
        f"""WITH turns AS (
                SELECT sentence_id FROM {identifier(corpus)}
                QUALIFY sentence_id IS DISTINCT FROM lag(sentence_id) OVER (ORDER BY rowid)),
            counted AS (SELECT sentence_id, count(*) AS times FROM turns GROUP BY ALL)
            SELECT text FROM counted JOIN sentences USING (sentence_id)
            WHERE times > (SELECT min(times) FROM counted) ORDER BY sentence_id LIMIT 1"""
    )
    if repeated:
        raise LexstoreError(
            f"the table '{corpus}' has {repeated[0]!r} in several places, and its corpus keeps that sentence once, so "
            f"the model would not read the text as it stands. Load the table again with one row for each sentence, "
            f"and with --document COL. If the sentences are unrelated, leave out --context document."
        )
