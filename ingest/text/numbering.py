"""Putting sentences and their tokens into the catalog."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from ...store.commit import Commit, claim
from ...store.errors import LexstoreError
from ...store.indexes import ranges
from ...store.references import release, set_aside
from ..readers.sentences import Sentence

BATCH_SENTENCES = 8_192
ANNOTATIONS = {
    "lemma": "lemmas",
    "upos": "upos",
    "xpos": "xpos",
    "feats": "feats",
    "deprel": "deprels",
    "misc": "misc",
}

Sources = Iterable[tuple[str, Iterable[Sentence]]]  # each file's name, and its sentences


@dataclass(frozen=True)
class CorpusIds:
    """For each sentence in the order given. Its word at index `i` has the id `first_token + i`."""

    sentence_id: np.ndarray
    first_token: np.ndarray
    tokens: int


def add_corpus(commit: Commit, name: str, sources: Sources, *, replace: bool, drop_vectors: bool = False) -> CorpusIds:
    """Add a corpus to a commit.

    Where it replaces one, sentences that have not changed keep their ids, and with them their vectors.
    The others must not be in use, so drop a table that is about to be replaced before calling this.
    """
    unchanged: dict[tuple, deque[tuple[int, int]]] = {}
    if replacing := claim(commit, "corpus", name, replace):
        set_aside(commit, name)
        unchanged = _ids_by_content(commit)
    [(next_sentence, next_token)] = commit.fetch("SELECT next_sentence_id, next_token_id FROM lexstore.meta")
    numbered = ((source, n, sentence) for source, sentences in sources for n, sentence in enumerate(sentences, 1))
    all_ids, tokens = [], 0
    for batch in _batches(numbered):
        ids = []
        for _, _, sentence in batch:
            if unchanged and (old := unchanged.get((sentence.text, tuple(sentence.forms), tuple(sentence.spans)))):
                ids.append(old.popleft())
            else:
                ids.append((next_sentence, next_token))
                next_sentence, next_token = next_sentence + 1, next_token + len(sentence.forms)
            tokens += len(sentence.forms)
        all_ids.append(np.array(ids).T)
        _insert(commit, name, batch, *all_ids[-1])
    if not tokens:
        raise LexstoreError(f"there are no sentences for corpus '{name}': the input is empty.")
    commit.run("UPDATE lexstore.meta SET next_sentence_id = ?, next_token_id = ?", next_sentence, next_token)
    if replacing:
        release(commit, name, drop_vectors=drop_vectors)
    commit.note("made", "corpus", name)
    sentence_ids, first_tokens = np.hstack(all_ids)
    return CorpusIds(sentence_ids, first_tokens, tokens)


def _batches(items: Iterator[tuple[str, int, Sentence]]) -> Iterator[list[tuple[str, int, Sentence]]]:
    return iter(lambda: list(islice(items, BATCH_SENTENCES)), [])


def _ids_by_content(commit: Commit) -> dict[tuple, deque[tuple[int, int]]]:
    """The sentence id and first token id of each old sentence, by all that decides its vectors."""
    ids = defaultdict(deque)
    for sentence_id, first_token, text, forms, spans in commit.fetch(
        """SELECT sentence_id, min(token_id), any_value(text), list(form ORDER BY position),
                  list((start_char, end_char) ORDER BY position)
           FROM "$tokens" JOIN "$sentences" USING (sentence_id) GROUP BY sentence_id ORDER BY sentence_id"""
    ):
        ids[text, tuple(forms), tuple(spans)].append((sentence_id, first_token))
    return ids


def _insert(
    commit: Commit,
    corpus: str,
    batch: list[tuple[str, int, Sentence]],
    ids: np.ndarray,
    first_tokens: np.ndarray,
) -> None:
    sources, numbers, sentences = zip(*batch, strict=True)
    lengths = np.array([len(sentence.forms) for sentence in sentences])

    def per_word(field: str, kind: pa.DataType) -> pa.Array:
        if not any(getattr(sentence, field) for sentence in sentences):  # as in plain text
            return pa.nulls(lengths.sum(), kind)
        lists = (getattr(sentence, field) or [None] * len(sentence.forms) for sentence in sentences)
        return pa.array(list(chain.from_iterable(lists)), kind)

    documents = pa.array([getattr(sentence, "document", None) or source for source, _, sentence in batch], pa.string())
    spans = np.fromiter(chain.from_iterable(chain.from_iterable(s.spans for s in sentences)), np.int32)
    tokens = {
        "token_id": ranges(first_tokens, lengths),
        "sentence_id": np.repeat(ids, lengths),
        "position": ranges(np.ones_like(lengths), lengths),
        "form": per_word("forms", pa.string()),
        "head_id": per_word("heads", pa.int64()),
        "start_char": spans[::2],
        "end_char": spans[1::2],
        "document": documents.take(np.repeat(np.arange(len(batch)), lengths)),
        **{column: per_word(field, pa.string()) for column, field in ANNOTATIONS.items()},
    }
    commit.run(
        """INSERT INTO tokens BY NAME
           SELECT ? AS corpus, * REPLACE (token_id - position + nullif(head_id, 0) AS head_id) FROM "$new" """,
        corpus,
        new=pa.table(tokens),
    )
    texts = {
        "sentence_id": np.ascontiguousarray(ids),
        "source": sources,
        "sentence_number": numbers,
        "sent_id": pa.array([sentence.sent_id for sentence in sentences], pa.string()),
        "text": [sentence.text for sentence in sentences],
        "document": documents,
    }
    commit.run('INSERT INTO sentences BY NAME SELECT ? AS corpus, * FROM "$new"', corpus, new=pa.table(texts))
