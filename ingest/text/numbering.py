"""Putting sentences and their tokens into the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from ...store.commit import Commit, check_new_name
from ...store.corpora import next_ids, outline_query, release, reserve_ids, take_out
from ...store.errors import LexstoreError
from ...store.indexes import ranges
from ..readers.sentences import Batch, Sentence, in_batches

INSERT_WORDS = 50_000  # the batches of small files wait for this many, since each statement has its own cost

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
    numbering = Numbering(commit, old)
    sentence_ids, first_tokens, tokens = [], [], 0
    waiting: list[tuple[pa.Table, pa.Table]] = []
    for source, batches in sources:
        first_number = 1
        for batch in batches:
            ids = numbering.ids_for(batch)
            waiting.append(_catalog_rows(source, first_number, batch, ids))
            if sum(len(words) for _, words in waiting) >= INSERT_WORDS:
                _insert(commit, name, waiting)
                waiting.clear()
            first_number += len(batch)
            sentence_ids.append(ids.sentence_id)
            first_tokens.append(ids.first_token)
            tokens += ids.tokens
    if not tokens:
        raise LexstoreError(f"there are no sentences for corpus '{name}': the input is empty.")
    if waiting:
        _insert(commit, name, waiting)
    reserve_ids(commit, numbering.next_sentence, numbering.next_token)
    if old is not None:
        release(commit, name, old, drop_vectors=drop_vectors)
    commit.note("made", "corpus", name)
    return CorpusIds(np.concatenate(sentence_ids), np.concatenate(first_tokens), tokens)


class Numbering:
    """Gives a sentence the ids of an equal one in the outline `old`, while there is one left, and otherwise new ids."""

    def __init__(self, commit: Commit, old: pa.Table | None) -> None:
        self._commit = commit
        self.next_sentence, self.next_token = next_ids(commit)
        self._old = None if old is None else old.sort_by([("fingerprint", "ascending"), ("sentence_id", "ascending")])
        if self._old is not None:
            self._fingerprints = _fingerprints(self._old)
            self._used = np.zeros(len(self._old), np.int64)  # at the first of equal sentences: how many are taken

    def ids_for(self, batch: Batch) -> CorpusIds:
        lengths = batch.sentences["length"].to_numpy()
        sentence_ids, first_tokens = np.zeros((2, len(batch)), np.int64)
        if self._old is not None:
            unchanged, old_rows = self._take_equal(batch)
            kept = self._old.take(old_rows)
            sentence_ids[unchanged] = kept["sentence_id"].to_numpy()
            first_tokens[unchanged] = kept["first_token"].to_numpy()
        new = np.flatnonzero(sentence_ids == 0)
        sentence_ids[new] = self.next_sentence + np.arange(len(new))
        first_tokens[new] = self.next_token + np.cumsum(lengths[new]) - lengths[new]
        self.next_sentence += len(new)
        self.next_token += int(lengths[new].sum())
        return CorpusIds(sentence_ids, first_tokens, int(lengths.sum()))

    def _take_equal(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The sentences of a batch that an old one is left for, and the rows of those in the outline."""
        provisional = CorpusIds(np.arange(len(batch)), batch.bounds[:-1], len(batch.words))
        sentences = pa.table({"sentence_id": provisional.sentence_id, "text": batch.sentences["text"]})
        query = outline_query('"$sentences"', '"$words"')
        outline = self._commit.table(query, sentences=sentences, words=_numbered_words(batch, provisional))
        fingerprints = _fingerprints(outline)
        starts = np.searchsorted(self._fingerprints, fingerprints, "left")
        stops = np.searchsorted(self._fingerprints, fingerprints, "right")
        unchanged, old_rows = [], []
        for sentence, start, stop in zip(outline["sentence_id"].to_pylist(), starts, stops, strict=True):
            if start < stop and self._used[start] < stop - start:
                unchanged.append(sentence)
                old_rows.append(start + self._used[start])
                self._used[start] += 1
        return np.array(unchanged, np.int64), np.array(old_rows, np.int64)


def _fingerprints(outline: pa.Table) -> np.ndarray:
    return outline["fingerprint"].to_numpy().astype("S16")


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
