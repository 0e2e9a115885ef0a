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
from .jobs import SAMPLE_SENTENCES, SENTENCE_COST, TokenJob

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
        self._list_wanted(corpora, asked, base.sound_keys() if base else NO_RUNS)
        self._refuse_withheld_text()
        [(self.reused, self.tokens)] = snapshot.fetch(
            'SELECT count(*) FILTER (done), count(*) FILTER (NOT done) FROM "$wanted"'
        )
        # Finished sentences are sampled too, so that a resumed run judges the model as the first did.
        sample = f"""SELECT text FROM sentences SEMI JOIN "$wanted" USING (sentence_id)
                     ORDER BY hash(sentence_id) LIMIT {SAMPLE_SENTENCES}"""
        self.sample: tuple[str, ...] = tuple(snapshot.column(sample))
        self._rank_sentences()

        lengths = snapshot.table('SELECT any_value(length(text)) FROM "$ranks" GROUP BY rank ORDER BY rank')[0]
        self._sizes = np.cumsum(np.append(0, lengths.to_numpy() + SENTENCE_COST))  # the work before each rank
        self.sentences = len(lengths)
        self.size = int(self._sizes[-1])
        self._next = 0

    def _list_wanted(self, corpora: Sequence[str], asked: pa.Table, held: pa.Table) -> None:
        """`$wanted` has the tokens that were asked for or are damaged, and tells which are `done`."""
        self._snapshot.run(
            """CREATE TEMP TABLE "$wanted" AS
               WITH held AS (SELECT unnest(range(token_id, token_id + length)) AS token_id, sound FROM "$held")
               SELECT token_id, sentence_id, sound IS TRUE AS done FROM tokens LEFT JOIN held USING (token_id)
               WHERE list_contains(?::VARCHAR[], corpus) OR token_id IN (FROM "$asked") OR NOT sound""",
            list(corpora),
            asked=asked,
            held=held,
        )

    def _refuse_withheld_text(self) -> None:
        """Some treebanks may not publish their text, and have `_` for every word."""
        count, corpus = self._snapshot.fetch(
            """SELECT count(*), min(corpus) FROM (
                   SELECT corpus FROM tokens WHERE sentence_id IN (SELECT sentence_id FROM "$wanted" WHERE NOT done)
                   GROUP BY corpus, sentence_id
                   HAVING bool_and(form = '_') AND bool_or(upos NOT IN ('PUNCT', 'SYM', 'X')))"""
        )[0]
        if count:
            raise LexstoreError(
                f"in {count:,} sentence(s), such as those of '{corpus}', every word is _, so their text was withheld. "
                f"Restore it as the treebank's notes say, or encode the rest with --rows and WHERE form <> '_'."
            )

    def _rank_sentences(self) -> None:
        """`$ranks` has the sentences to encode, longest first, and `$plan` has all their tokens.

        Sentences that are equal in text and in words share a `rank`, and are encoded once.
        """
        self._snapshot.run(
            """CREATE TEMP TABLE "$ranks" AS
               SELECT sentence_id, text, dense_rank() OVER (ORDER BY length(text) DESC, text, words) - 1 AS rank
               FROM (SELECT sentence_id, bit_xor(hash(position, form, start_char, end_char)) AS words FROM tokens
                     WHERE sentence_id IN (SELECT sentence_id FROM "$wanted" WHERE NOT done) GROUP BY sentence_id)
               JOIN sentences USING (sentence_id) ORDER BY rank"""
        )
        self._snapshot.run(
            """CREATE TEMP TABLE "$plan" AS
               SELECT rank, sentence_id, position, form, start_char, end_char, token_id, done IS FALSE AS wanted
               FROM tokens JOIN "$ranks" USING (sentence_id)
               LEFT JOIN (SELECT token_id, done FROM "$wanted") USING (token_id) ORDER BY rank"""
        )
        self._snapshot.run('DROP TABLE "$wanted"')

    def next_job(self, size: int) -> TokenJob | None:
        first = self._next
        if first == self.sentences:
            return None
        fitting = int(np.searchsorted(self._sizes, self._sizes[first] + max(size, 1)))
        stop = self._next = min(fitting, self.sentences)
        within = f"WHERE rank >= {first} AND rank < {stop}"
        texts = self._snapshot.column(f'SELECT any_value(text) FROM "$ranks" {within} GROUP BY rank ORDER BY rank')
        tokens = self._snapshot.table(f'FROM "$plan" {within} ORDER BY rank, sentence_id, position')

        # The first of equal sentences stands for all, and each wanted token points at its word in that one.
        sentence = tokens["rank"].to_numpy() - first  # an index into `texts`
        ids = tokens["sentence_id"].to_numpy()
        in_first = ids == ids[np.searchsorted(sentence, sentence)]
        words = tokens.filter(in_first)
        is_wanted = tokens["wanted"].to_numpy()
        wanted = tokens.filter(is_wanted)
        passage = Passage(
            texts,
            sentence=sentence[in_first],
            forms=words["form"].combine_chunks(),
            spans=np.column_stack([words["start_char"], words["end_char"]]),
            targets=np.searchsorted(sentence[in_first], sentence[is_wanted]) + wanted["position"].to_numpy() - 1,
        )
        return TokenJob(passage, int(self._sizes[stop] - self._sizes[first]), wanted["token_id"].to_numpy())
