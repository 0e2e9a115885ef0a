"""A table's column of sentences as a corpus, and the tokens that its rows point at."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from ...store.commit import Commit
from ...store.errors import LexstoreError, listing
from ..readers.sentences import Sentence, check_limits, cut, in_batches
from ..readers.words import split_words
from .numbering import add_corpus

Positions = Sequence[Sequence[int]]  # for each row, the positions of its word or phrase, from 1


class SentenceRows:
    """One sentence for each row of a table, cut into words. Rows with equal text share a sentence."""

    def __init__(self, sources: Mapping[str, Sequence[str | None]]) -> None:
        """`sources` has each file's name and its rows' texts. Rows are counted through all of them."""
        self._name = ", ".join(sources)
        self._sources: dict[str, list[Sentence]] = {source: [] for source in sources}
        self.rows: list[Sentence] = []
        known: dict[str, tuple[int, Sentence]] = {}
        indices = []
        for source, texts in sources.items():
            for written in texts:
                text = (written or "").strip()
                if text not in known:
                    known[text] = len(known), check_limits(cut(text), source, len(self.rows) + 1, "row")
                    self._sources[source].append(known[text][1])
                indices.append(known[text][0])
                self.rows.append(known[text][1])
        self._indices = np.array(indices, np.int64)
        empty = {row: "" for row, sentence in enumerate(self.rows) if not sentence.forms}
        self._refuse(empty, "there is no sentence", "Write one, or delete the row.")

    def find(self, targets: Sequence[str | None]) -> Positions:
        """Where each row's word or phrase stands: as whole words, in exact case or failing that in any."""
        positions, absent, repeated = [], {}, {}
        for row, (sentence, target) in enumerate(zip(self.rows, targets, strict=True)):
            wanted = split_words(_plain(target or ""))
            forms = sentence.forms if sentence.text.isascii() else list(map(_plain, sentence.forms))
            starts = _starts(forms, wanted) or _starts(_folded(forms), _folded(wanted))
            if len(starts) == 1:
                positions.append(range(starts[0], starts[0] + len(wanted)))
            elif starts:
                repeated[row] = f"{target!r} is at positions {listing(starts)} of {_shown(sentence)}"
            else:
                absent[row] = f"{target or ''!r} is not among the words {_shown(sentence)}"
        remedy = "a column of positions, counted from 1 with punctuation, and give --position COL."
        self._refuse(absent, "the target does not occur", f"Write it as the sentence has it, or add {remedy}")
        self._refuse(repeated, "the target occurs more than once", f"Add {remedy}")
        return positions

    def at(self, numbers: Sequence[object]) -> Positions:
        """Each row's stated position, once it is seen to lie in the sentence."""
        positions, wrong = [], {}
        for row, (sentence, number) in enumerate(zip(self.rows, numbers, strict=True)):
            if isinstance(number, int | float) and 1 <= number <= len(sentence.forms) and number % 1 == 0:
                positions.append([int(number)])
            else:
                wrong[row] = f"{number!r} is not 1 to {len(sentence.forms)}, in {_shown(sentence)}"
        self._refuse(wrong, "no word has that position", "Positions count from 1, and punctuation counts.")
        return positions

    def add_to(
        self, commit: Commit, corpus: str, *, replace: bool, drop_vectors: bool = False, **targets: Positions
    ) -> dict[str, pa.Array]:
        """Add the corpus. Return the rows' `sentence_id`, and a column of token ids for each of `targets`.

        Such a column holds lists if any of its rows has a phrase.
        """
        sources = [(source, in_batches(sentences)) for source, sentences in self._sources.items()]
        ids = add_corpus(commit, corpus, sources, replace=replace, drop_vectors=drop_vectors)
        columns = {"sentence_id": pa.array(ids.sentence_id[self._indices])}
        before_first = (ids.first_token[self._indices] - 1).tolist()
        for name, positions in targets.items():
            tokens = [[base + at for at in row] for base, row in zip(before_first, positions, strict=True)]
            columns[name] = pa.array(tokens if max(map(len, tokens)) > 1 else [token for [token] in tokens])
        return columns

    def _refuse(self, faults: dict[int, str], cause: str, remedy: str) -> None:
        if faults:
            first, example = next(iter(faults.items()))
            rows = f"{'rows' if len(faults) > 1 else 'row'} {listing([row + 1 for row in faults], 10)}"
            detail = f" In row {first + 1}, {example}." if example else ""
            raise LexstoreError(f"{self._name}: {cause} in {rows} (the header is not counted).{detail} {remedy}")


def _plain(text: str) -> str:
    """Without the differences that depend on where a text was typed."""
    return unicodedata.normalize("NFC", text).replace("’", "'")


def _folded(words: list[str]) -> list[str]:
    return [word.casefold() for word in words]


def _starts(forms: list[str], wanted: list[str]) -> list[int]:
    """The positions, from 1, at which the words `wanted` begin."""
    first = wanted[0] if wanted else None
    return [at + 1 for at, form in enumerate(forms) if form == first and forms[at : at + len(wanted)] == wanted]


def _shown(sentence: Sentence) -> str:
    return "[" + " ".join(sentence.forms[:30])[:200] + (" ...]" if len(sentence.forms) > 30 else "]")
