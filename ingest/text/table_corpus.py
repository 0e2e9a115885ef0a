"""A table's columns of sentences as a corpus, and the tokens that its rows point at."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import pyarrow as pa

from ...store.commit import Commit
from ...store.errors import LexstoreError, listing
from ...store.reporting import log
from ..readers.sentences import Sentence, Span, check_limits, cut, cut_at, in_batches
from ..readers.words import unmarked_breaks
from .numbering import add_corpus
from .targets import TargetError


class TableCorpus:
    """Cells with equal text share a sentence. First `locate` all targets, then `add_to`, then ask for the ids."""

    def __init__(self, sources: Mapping[str, int], columns: Mapping[str, Sequence[str | None]]) -> None:
        """`sources` has each file's name and how many rows it gave, and `columns` the cells of all files."""
        self._rows = [(source, number) for source, count in sources.items() for number in range(1, count + 1)]
        self._texts = {name: [(cell or "").strip() for cell in cells] for name, cells in columns.items()}
        self._sentences: dict[str, Sentence] = {}  # by text, like the next two
        self._breaks: dict[str, set[int]] = defaultdict(set)  # where targets start and end
        self._ids: dict[str, tuple[int, int]] = {}  # of the sentence, and of its first token
        self._texts_by_source: dict[str, list[str]] = defaultdict(list)
        for (source, number), *texts in zip(self._rows, *self._texts.values(), strict=True):
            for text in texts:
                if text not in self._sentences:
                    self._sentences[text] = check_limits(cut(text), source, number, "row")
                    self._texts_by_source[source].append(text)
        for name, texts in self._texts.items():
            empty = TargetError("there is no sentence", "", "Write one, or delete the row.")
            self._refuse(name, {row: empty for row, text in enumerate(texts) if not text})

    def sentences(self, column: str) -> list[Sentence]:
        return [self._sentences[text] for text in self._texts[column]]

    def locate(self, column: str, choose: Callable[..., Span], *values: Iterable[object]) -> list[Span]:
        """Each row's target in `column`. `choose` is one of `targets`, and gets the sentence and the row's `values`."""
        places, faults = [], {}
        for row, (sentence, *own) in enumerate(zip(self.sentences(column), *values, strict=True)):
            try:
                places.append(choose(sentence, *own))
                self._breaks[sentence.text].update(places[-1])
            except TargetError as fault:
                faults[row] = fault
        self._refuse(column, faults)
        return places

    def add_to(self, commit: Commit, name: str, *, replace: bool, drop_vectors: bool) -> None:
        self._cut_out_targets()
        sources = [
            (source, in_batches(self._sentences[text] for text in texts))
            for source, texts in self._texts_by_source.items()
        ]
        ids = add_corpus(commit, name, sources, replace=replace, drop_vectors=drop_vectors)
        pairs = zip(ids.sentence_id.tolist(), ids.first_token.tolist(), strict=True)
        self._ids = dict(zip(self._sentences, pairs, strict=True))

    def sentence_ids(self, column: str) -> pa.Array:
        return pa.array([self._ids[text][0] for text in self._texts[column]])

    def token_ids(self, column: str, places: Sequence[Span]) -> pa.Array:
        """The token at each row's place. If any place has several, every row gets a list."""
        tokens = []
        for sentence, place in zip(self.sentences(column), places, strict=True):
            first, stop = (bisect_left(sentence.spans, (edge,)) for edge in place)
            _, first_id = self._ids[sentence.text]
            tokens.append(list(range(first_id + first, first_id + stop)))
        return pa.array(tokens if max(map(len, tokens)) > 1 else [token for [token] in tokens])

    def _cut_out_targets(self) -> None:
        """Make a token of each target that lies inside a longer one."""
        divided = []
        for text, breaks in self._breaks.items():
            sentence = self._sentences[text]
            if inner := breaks.difference(*sentence.spans):
                self._sentences[text] = cut_at(sentence, inner)
                for at in sorted(inner - unmarked_breaks(text)):
                    divided += [f"{text[start:at]}|{text[at:end]}" for start, end in sentence.spans if start < at < end]
        if divided:  # as spans would that count from 1, or in bytes
            log.warning("Spans divide words in %d places, which makes tokens: %s.", len(divided), listing(divided))

    def _refuse(self, column: str, faults: dict[int, TargetError]) -> None:
        """Stop at the first fault, and list the rows of its file that have the same."""
        if not faults:
            return
        row, first = next(iter(faults.items()))
        source, number = self._rows[row]
        alike = [self._rows[row] for row, fault in faults.items() if fault.cause == first.cause]
        numbers = [number for own, number in alike if own == source]
        where = f"{source}, column {column!r}" if len(self._texts) > 1 else source
        rows = f"{'rows' if len(numbers) > 1 else 'row'} {listing(numbers, 10)} (the header is not counted)"
        if others := len(alike) - len(numbers):
            rows += f", and in {others:,} of other files"
        detail = f" In row {number}, {first.detail}." if first.detail else ""
        raise LexstoreError(f"{where}: {first.cause} in {rows}.{detail} {first.remedy}")
