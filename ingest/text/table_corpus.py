"""A table's columns of sentences as a corpus, and the tokens that its rows point at."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from ...store.commit import Commit
from ...store.errors import LexstoreError, listing
from ...store.reporting import log
from ..readers.arrays import changes
from ..readers.sentences import Sentence, Span, check_limits, cut, cut_at
from ..readers.words import unmarked_breaks
from .numbering import add_corpus, by_source
from .repeats import refuse_rows_for_each_reader
from .table_rows import TableRows
from .targets import TargetError

FOR_READERS = (
    "If each reader has a row for each sentence, load one reader's rows, "
    "or leave out --document: equal sentences then share a sentence_id."
)


class TableCorpus:
    """First `locate` all targets, then `add_to`, then ask for the ids.

    Cells with equal text share a sentence. With a column of documents the rows are running text, and share one only
    if they follow each other and `has_targets`.
    """

    def __init__(
        self, rows: TableRows, columns: Sequence[str], document: str | None = None, has_targets: bool = False
    ) -> None:
        self._rows = rows
        self._sentences: list[Sentence] = []
        self._sources: list[str] = []  # of each sentence, like the next
        self._ids: list[tuple[int, int]] = []  # of the sentence, and of its first token
        self._breaks: dict[int, set[int]] = defaultdict(set)  # by sentence: where targets start and end
        self._indices: dict[str, list[int]] = {name: [] for name in columns}  # each row's sentence
        texts = {name: [(cell or "").strip() for cell in rows.texts(name).to_pylist()] for name in columns}
        documents = [None] * len(rows.table)
        if document is not None:
            documents = rows.documents(document).to_pylist()
            rows.document_starts(rows.documents(document), FOR_READERS)

        shared: dict[object, int] = {}
        for row, own_document in enumerate(documents):
            source, number = rows.place(row)
            for name, indices in self._indices.items():
                text = texts[name][row]
                key = text if document is None else (source, own_document, name)
                index = shared.get(key)
                is_new = index is None or self._sentences[index].text != text
                if is_new or (document is not None and not has_targets):
                    shared[key] = len(self._sentences)
                    self._sentences.append(check_limits(cut(text), source, number, "row"))
                    self._sentences[-1].document = own_document
                    self._sources.append(source)
                indices.append(shared[key])
        for name, cells in texts.items():
            empty = TargetError("there is no sentence", "", "Write one, or delete the row.")
            self._refuse(name, {row: empty for row, text in enumerate(cells) if not text})
            if document is not None:
                adding = np.flatnonzero(changes(pa.array(self._indices[name])))
                refuse_rows_for_each_reader(rows, adding, name, document, 2, FOR_READERS)

    def sentences(self, column: str) -> list[Sentence]:
        return [self._sentences[index] for index in self._indices[column]]

    def locate(self, column: str, choose: Callable[..., Span], *values: Iterable[object]) -> list[Span]:
        """Each row's target in `column`. `choose` is one of `targets`, and gets the sentence and the row's `values`."""
        places, faults = [], {}
        for row, (index, *own) in enumerate(zip(self._indices[column], *values, strict=True)):
            try:
                places.append(choose(self._sentences[index], *own))
                self._breaks[index].update(places[-1])
            except TargetError as fault:
                faults[row] = fault
        self._refuse(column, faults)
        return places

    def add_to(self, commit: Commit, name: str, *, replace: bool, drop_vectors: bool) -> None:
        self._cut_out_targets()
        sources = by_source(zip(self._sources, self._sentences, strict=True))
        ids = add_corpus(commit, name, sources, replace=replace, drop_vectors=drop_vectors)
        self._ids = list(zip(ids.sentence_id.tolist(), ids.first_token.tolist(), strict=True))

    def sentence_ids(self, column: str) -> pa.Array:
        return pa.array([self._ids[index][0] for index in self._indices[column]])

    def token_ids(self, column: str, places: Sequence[Span]) -> pa.Array:
        """The token at each row's place. If any place has several, every row gets a list."""
        tokens = []
        for index, place in zip(self._indices[column], places, strict=True):
            first, stop = (bisect_left(self._sentences[index].spans, (edge,)) for edge in place)
            _, first_id = self._ids[index]
            tokens.append(list(range(first_id + first, first_id + stop)))
        return pa.array(tokens if max(map(len, tokens)) > 1 else [token for [token] in tokens])

    def _cut_out_targets(self) -> None:
        """Make a token of each target that lies inside a longer one."""
        divided = []
        for index, breaks in self._breaks.items():
            sentence = self._sentences[index]
            text = sentence.text
            if inner := breaks.difference(*sentence.spans):
                self._sentences[index] = cut_at(sentence, inner)
                for at in sorted(inner - unmarked_breaks(text)):
                    divided += [f"{text[start:at]}|{text[at:end]}" for start, end in sentence.spans if start < at < end]
        if divided:  # as spans would that count from 1, or in bytes
            log.warning("Spans divide words in %d places, which makes tokens: %s.", len(divided), listing(divided))

    def _refuse(self, column: str, faults: dict[int, TargetError]) -> None:
        """Stop at the first fault, and list the rows of its file that have the same."""
        if not faults:
            return
        row, first = next(iter(faults.items()))
        source, number = self._rows.place(row)
        alike = [self._rows.place(row) for row, fault in faults.items() if fault.cause == first.cause]
        numbers = [number for own, number in alike if own == source]
        where = f"{source}, column {column!r}" if len(self._indices) > 1 else source
        rows = f"{'rows' if len(numbers) > 1 else 'row'} {listing(numbers, 10)} (the header is not counted)"
        if others := len(alike) - len(numbers):
            rows += f", and in {others:,} of other files"
        detail = f" In row {number}, {first.detail}." if first.detail else ""
        raise LexstoreError(f"{where}: {first.cause} in {rows}.{detail} {first.remedy}")
