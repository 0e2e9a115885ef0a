"""Putting sentences and their tokens into the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from ...store.commit import Commit, check_new_name
from ...store.corpora import corpus_outline, next_ids, release, reserve_ids, take_out
from ...store.errors import LexstoreError
from ...store.indexes import ranges
from ..readers.sentences import Batch, Sentence, in_batches

INSERT_WORDS = 50_000  # the batches of small files wait for this many, since each statement has its own cost

OUTLINE_IDS = ("sentence_id", "first_token", "length")

Sources = Iterable[tuple[str, Iterable[Batch]]]  # each file's name, and its sentences


@dataclass(frozen=True)
class CorpusIds:
    """For each sentence in the order given. Its word at index `i` has the id `first_token + i`."""

    sentence_id: np.ndarray
    first_token: np.ndarray
    tokens: int


def by_source(sentences: Iterable[tuple[str, Sentence]]) -> Sources:
    """From sentences that each come after their file's name."""
    for source, pairs in groupby(sentences, lambda pair: pair[0]):
        yield source, in_batches(sentence for _, sentence in pairs)


def add_corpus(commit: Commit, name: str, sources: Sources, *, replace: bool, drop_vectors: bool = False) -> CorpusIds:
    """Add a corpus to a commit.

    Where it replaces one, sentences that have not changed keep their ids, and with them their vectors.
    The others must not be in use, so drop a table that is about to be replaced before calling this.
    """
    old = take_out(commit, name) if check_new_name(commit, "corpus", name, replace) else None
    first_sentence, first_token = next_sentence, next_token = next_ids(commit)
    lengths = []
    waiting: list[tuple[pa.Table, pa.Table]] = []
    for source, batches in sources:
        first_number = 1
        for batch in batches:
            lengths.append(batch.sentences["length"].to_numpy())
            ids = _consecutive(next_sentence, next_token, lengths[-1])
            waiting.append(_catalog_rows(source, first_number, batch, ids))
            if sum(len(words) for _, words in waiting) >= INSERT_WORDS:
                _insert(commit, name, waiting)
                waiting.clear()
            first_number += len(batch)
            next_sentence += len(batch)
            next_token += ids.tokens
    if next_token == first_token:
        raise LexstoreError(f"there are no sentences for corpus '{name}': the input is empty.")
    if waiting:
        _insert(commit, name, waiting)
    ids = _consecutive(first_sentence, first_token, np.concatenate(lengths))
    if old is not None:
        ids = _give_back_ids(commit, name, old)
        release(commit, name, old, drop_vectors=drop_vectors)
    reserve_ids(commit, int(ids.sentence_id.max()) + 1, int((ids.first_token + np.concatenate(lengths)).max()))
    commit.note("made", "corpus", name)
    return ids


def _consecutive(first_sentence: int, first_token: int, lengths: np.ndarray) -> CorpusIds:
    first_tokens = first_token + np.cumsum(lengths) - lengths
    return CorpusIds(first_sentence + np.arange(len(lengths)), first_tokens, int(lengths.sum()))


def _give_back_ids(commit: Commit, corpus: str, old: pa.Table) -> CorpusIds:
    """Give each sentence of a new corpus the ids of an equal one in the outline `old`, while there is one left.

    Those of the same document are paired first, so that a "Yes." that is added to one takes no ids from another.
    """
    new = corpus_outline(commit, corpus)
    sentence_ids, first_tokens, lengths = (new[name].to_numpy().copy() for name in OUTLINE_IDS)
    first_sentence, first_token = sentence_ids[0], first_tokens[0]
    is_new = np.ones(len(new), bool)
    for key in "fingerprint, source, document", "fingerprint":
        turn = f"row_number() OVER (PARTITION BY {key} ORDER BY sentence_number, sentence_id) AS turn"
        query = f"""SELECT new.sentence_id AS new_id, old.sentence_id, old.first_token
                    FROM (SELECT *, {turn} FROM "$new") new JOIN (SELECT *, {turn} FROM "$old") old
                    USING ({key}, turn)"""
        pairs = commit.table(query, new=new.filter(is_new), old=old)
        paired = pairs["new_id"].to_numpy() - first_sentence
        sentence_ids[paired], first_tokens[paired] = pairs["sentence_id"].to_numpy(), pairs["first_token"].to_numpy()
        is_new[paired] = False
        old = old.filter(~np.isin(old["sentence_id"].to_numpy(), sentence_ids[paired]))
    fresh = _consecutive(first_sentence, first_token, lengths[is_new])
    sentence_ids[is_new], first_tokens[is_new] = fresh.sentence_id, fresh.first_token

    shifts = first_tokens - new["first_token"].to_numpy()
    moves = pa.table({"was": new["sentence_id"], "becomes": sentence_ids, "shift": shifts})
    commit.run('UPDATE sentences SET sentence_id = becomes FROM "$moves" WHERE sentence_id = was', moves=moves)
    update = """UPDATE tokens SET sentence_id = becomes, token_id = token_id + shift, head_id = head_id + shift
                FROM "$moves" WHERE sentence_id = was"""
    commit.run(update, moves=moves)
    return CorpusIds(sentence_ids, first_tokens, int(lengths.sum()))


def _numbered_words(batch: Batch, ids: CorpusIds) -> pa.Table:
    lengths = batch.sentences["length"].to_numpy()
    return (
        batch.words.append_column("token_id", pa.array(ranges(ids.first_token, lengths)))
        .append_column("sentence_id", pa.array(np.repeat(ids.sentence_id, lengths)))
        .append_column("position", pa.array(ranges(np.ones_like(lengths), lengths)))
    )


def _catalog_rows(source: str, first_number: int, batch: Batch, ids: CorpusIds) -> tuple[pa.Table, pa.Table]:
    """Those of a batch's sentences, and those of its words."""
    documents = batch.sentences["document"].fill_null(source)
    sentences = {
        "sentence_id": ids.sentence_id,
        "source": pa.repeat(source, len(batch)),
        "sentence_number": first_number + np.arange(len(batch)),
        "sent_id": batch.sentences["sent_id"],
        "text": batch.sentences["text"],
        "document": documents,
    }
    sentence_of_word = np.repeat(np.arange(len(batch)), batch.sentences["length"].to_numpy())
    words = _numbered_words(batch, ids).append_column("document", documents.take(sentence_of_word))
    return pa.table(sentences), words


def _insert(commit: Commit, corpus: str, rows: list[tuple[pa.Table, pa.Table]]) -> None:
    sentences, words = (pa.concat_tables(tables, promote_options="permissive") for tables in zip(*rows, strict=True))
    commit.run('INSERT INTO sentences BY NAME SELECT ? AS corpus, * FROM "$new"', corpus, new=sentences)
    insert = """INSERT INTO tokens BY NAME
                SELECT ? AS corpus, * EXCLUDE (head), token_id - position + nullif(head, 0) AS head_id FROM "$new" """
    commit.run(insert, corpus, new=words)
