"""Which tokens a space still lacks. `sentence_plan` and `document_plan` make jobs of them.

The lists live in DuckDB, which spills to disk, so memory does not grow with the corpus.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...query.connection import Connection, Rows
from ...query.keys import Key, Keys, key_columns, token_column
from ...store.errors import LexstoreError, counted
from ...store.snapshot import Snapshot
from ...store.surprisals import surprisals_query
from ...store.vectors import StoredSpace
from .jobs import SAMPLE_SENTENCES

PLANNING_MEMORY = "2GB"
NO_RUNS = pa.schema({"token_id": pa.int64(), "length": pa.int32(), "sound": pa.bool_()}).empty_table()


def asked_tokens(db: Connection, corpora: Sequence[str], rows: Rows, key: Key) -> pa.Table:
    """The `token_id`s in `rows`, having checked that they and `corpora` exist."""
    if bool(corpora) == (rows is not None):
        raise LexstoreError("say what to encode with either --corpus NAME or --rows ROWS.")
    for corpus in corpora:
        db.snapshot.check_corpus(corpus)
    ids = np.empty(0, np.int64)
    if rows is not None:
        table = db.rows(rows)
        for keys in (Keys.of(table, name).with_tokens(db.snapshot) for name in key_columns(table, key)):
            if len(keys.members) and not keys.are_tokens:
                raise LexstoreError(
                    f"the key '{keys.name}' holds words, and this encodes tokens. Select a token_id, "
                    f"or use `lexstore ingest types` for a vector per word."
                )
            ids = np.union1d(ids, keys.members.cast(pa.int64()).to_numpy())
        token_column(db.snapshot, ids, "position")
    return pa.table({"token_id": ids})


class Lacking:
    """Makes the table `$lacking` in a snapshot: `token_id`, `sentence_id` and `is_new`, for each token to encode.

    New tokens are those of `corpora` and `asked` that `base` does not hold, and those in its damaged segments.
    With `surprisal`, the table also has all other tokens of `base` that have none yet.
    """

    def __init__(
        self, snapshot: Snapshot, corpora: Sequence[str], asked: pa.Table, base: StoredSpace | None, *, surprisal: bool
    ) -> None:
        self.snapshot = snapshot
        snapshot.run(f"SET memory_limit = '{PLANNING_MEMORY}'")
        self._list_wanted(corpora, asked, base, surprisal)
        snapshot.run(
            """CREATE TEMP TABLE "$lacking" AS
               SELECT token_id, sentence_id, is_new FROM "$wanted" WHERE is_new OR lacks_surprisal"""
        )
        self._refuse_withheld_text()
        [(self.new, self.reused, self.surprisals)] = snapshot.fetch(
            """SELECT count(*) FILTER (is_new), count(*) FILTER (is_asked AND NOT is_new),
                      count(*) FILTER (lacks_surprisal) FROM "$wanted" """
        )
        # Finished sentences are sampled too, so that a resumed run judges the model as the first did.
        sample = f"""SELECT text FROM sentences SEMI JOIN "$wanted" USING (sentence_id)
                     ORDER BY hash(sentence_id) LIMIT {SAMPLE_SENTENCES}"""
        self.sample: tuple[str, ...] = tuple(snapshot.column(sample))
        snapshot.run('DROP TABLE "$wanted"')

    def _list_wanted(self, corpora: Sequence[str], asked: pa.Table, base: StoredSpace | None, surprisal: bool) -> None:
        """`$wanted` is `$lacking` with the tokens that were asked for and are done."""
        scored = surprisals_query(self.snapshot, base.owner if base and surprisal else None)
        self.snapshot.run(
            f"""CREATE TEMP TABLE "$wanted" AS
                WITH held AS (SELECT unnest(range(token_id, token_id + length)) AS token_id, sound FROM "$held")
                SELECT * EXCLUDE (sound) FROM (
                    SELECT token_id, sentence_id, sound, sound IS NOT TRUE AS is_new,
                           list_contains(?::VARCHAR[], corpus) OR token_id IN (FROM "$asked") AS is_asked,
                           ? AND token_id NOT IN (SELECT token_id FROM ({scored})) AS lacks_surprisal
                    FROM tokens LEFT JOIN held USING (token_id))
                WHERE is_asked OR NOT sound OR (sound AND lacks_surprisal)""",
            list(corpora),
            surprisal,
            asked=asked,
            held=base.sound_keys() if base else NO_RUNS,
        )

    def _refuse_withheld_text(self) -> None:
        """Some treebanks may not publish their text, and have `_` for every word."""
        count, corpus = self.snapshot.fetch(
            """SELECT count(*), min(corpus) FROM (
                   SELECT corpus FROM tokens WHERE sentence_id IN (SELECT sentence_id FROM "$lacking")
                   GROUP BY corpus, sentence_id
                   HAVING bool_and(form = '_') AND bool_or(upos NOT IN ('PUNCT', 'SYM', 'X')))"""
        )[0]
        if count:
            raise LexstoreError(
                f"every word is _ in {counted(count, 'sentence')}, as in '{corpus}', so the text was withheld. "
                f"Restore it as the treebank's notes say, or encode the rest with --rows and WHERE form <> '_'."
            )
