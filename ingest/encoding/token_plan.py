"""Which tokens a space still lacks, ordered so that equal sentences meet and lengths fall steadily.

The plan lives in DuckDB, which spills to disk, so memory does not grow with the corpus.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...query.connection import Connection, Rows
from ...query.keys import Key, Keys, key_columns, token_column
from ...store.errors import LexstoreError
from ...store.snapshot import Snapshot
from ...store.vectors import StoredSpace
from .alignment import Passage
from .jobs import SENTENCE_COST, TokenJob

PLANNING_MEMORY = "2GB"


def asked_tokens(db: Connection, corpora: Sequence[str], rows: Rows, key: Key) -> pa.Table:
    """The `token_id`s in `rows`, having checked that they and `corpora` exist."""
    if bool(corpora) == (rows is not None):
        raise LexstoreError("say what to encode with either --corpus NAME or --rows ROWS.")
    for corpus in corpora:
        db.snapshot.check_corpus(corpus)
    ids = np.empty(0, np.int64)
    if rows is not None:
        table = db.rows(rows)
        for keys in (Keys.of(table, name) for name in key_columns(table, key)):
            if len(keys.members) and not keys.are_tokens:
                raise LexstoreError(
                    f"the key '{keys.name}' holds words, and this encodes tokens. Select a token_id, "
                    f"or use `lexstore ingest types` for a vector per word."
                )
            ids = np.union1d(ids, keys.members.cast(pa.int64()).to_numpy())
        token_column(db.snapshot, ids, "position")
    return pa.table({"token_id": ids})


class TokenPlan:
    """Hands out jobs for the tokens of `corpora` and `asked` that `base` does not hold in sound segments."""

    def __init__(self, snapshot: Snapshot, corpora: Sequence[str], asked: pa.Table, base: StoredSpace | None) -> None:
        self._snapshot = snapshot
        snapshot.run(f"SET memory_limit = '{PLANNING_MEMORY}'")
        snapshot.run(
            """CREATE TEMP TABLE "$wanted" AS
               WITH held AS (
                   SELECT unnest(range(token_id, token_id + length)) AS token_id,
                          NOT list_contains($2::VARCHAR[], segment) AS sound
                   FROM lexstore.token_runs WHERE owner = $1)
               SELECT token_id, sentence_id, sound IS TRUE AS done FROM tokens LEFT JOIN held USING (token_id)
               WHERE list_contains($3::VARCHAR[], corpus) OR token_id IN (FROM "$asked") OR NOT sound""",
            base.owner if base else "",
            base.damaged_segments() if base else [],
            list(corpora),
            asked=asked,
        )
        [(self.reused, self.tokens)] = snapshot.fetch(
            'SELECT count(*) FILTER (done), count(*) FILTER (NOT done) FROM "$wanted"'
        )
        # Sentences that are equal in text and in words share a `rank`, and are encoded once.
        snapshot.run(
            """CREATE TEMP TABLE "$ranks" AS
               SELECT sentence_id, text, dense_rank() OVER (ORDER BY length(text) DESC, text, words) - 1 AS rank
               FROM (SELECT sentence_id, bit_xor(hash(position, form, start_char, end_char)) AS words FROM tokens
                     WHERE sentence_id IN (SELECT sentence_id FROM "$wanted" WHERE NOT done) GROUP BY sentence_id)
               JOIN sentences USING (sentence_id) ORDER BY rank"""
        )
        snapshot.run(
            """CREATE TEMP TABLE "$plan" AS
               SELECT rank, sentence_id, position, form, start_char, end_char, token_id, done IS FALSE AS wanted
               FROM tokens JOIN "$ranks" USING (sentence_id)
               LEFT JOIN (SELECT token_id, done FROM "$wanted") USING (token_id) ORDER BY rank"""
        )
        snapshot.run('DROP TABLE "$wanted"')
        lengths = snapshot.table('SELECT any_value(length(text)) FROM "$ranks" GROUP BY rank ORDER BY rank')[0]
        self._sizes = np.cumsum(np.concatenate([[0], lengths.to_numpy() + SENTENCE_COST]))
        self.sentences, self.size, self._next = len(lengths), int(self._sizes[-1]), 0

    def next_job(self, size: int) -> TokenJob | None:
        if (first := self._next) == self.sentences:
            return None
        self._next = stop = min(int(np.searchsorted(self._sizes, self._sizes[first] + max(size, 1))), self.sentences)
        within = f"WHERE rank >= {first} AND rank < {stop}"
        texts = self._snapshot.column(f'SELECT any_value(text) FROM "$ranks" {within} GROUP BY rank ORDER BY rank')
        plan = self._snapshot.table(f'FROM "$plan" {within} ORDER BY rank, sentence_id, position')
        rank, ids, position, starts, ends, token_ids, wanted = (
            plan[name].to_numpy()
            for name in ("rank", "sentence_id", "position", "start_char", "end_char", "token_id", "wanted")
        )
        original = ids == ids[np.searchsorted(rank, rank)]  # the first of equal sentences stands for all
        sentence = rank[original] - first
        passage = Passage(
            texts,
            sentence,
            plan["form"].filter(original).combine_chunks(),
            np.column_stack([starts, ends])[original],
            np.searchsorted(sentence, rank[wanted] - first) + position[wanted] - 1,
        )
        return TokenJob(passage, int(self._sizes[stop] - self._sizes[first]), token_ids[wanted])
