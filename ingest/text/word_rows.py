"""A table with a word of running text in each row, as a corpus: `ingest table --word`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from ...store.commit import Commit
from ...store.indexes import ranges
from ...store.reporting import log
from ..readers.arrays import Indices, Mask, changes, mask, pc
from ..readers.running_text import sentence_bounds
from ..readers.sentences import Sentence, check_limits
from .numbering import add_corpus, by_source
from .repeats import refuse_rows_for_each_reader
from .table_rows import TableRows

FOR_READERS = (
    "If each reader has a row for each word, add --position COL, the word's number in its document: "
    "the rows of one word then share a token_id."
)


@dataclass(frozen=True)
class TextOrder:
    """Where the rows of a table stand in the text."""

    row_of_word: Indices  # (words,) the first row of each
    word_of_row: Indices  # (rows,)
    document_starts: Indices  # (documents,) the first word of each
    document_rows: Indices  # (documents,) the first row of each


class WordRows:
    """Each cell is one token. The rows are in the text's order, unless a column of positions places them."""

    def __init__(self, rows: TableRows, word: str, document: str | None, position: str | None) -> None:
        """The last three arguments name columns."""
        self._rows = rows
        cells = rows.filled(word, "word")
        if (row := pc.index(pc.match_substring_regex(cells, r"[\t\n]"), True).as_py()) >= 0:
            remedy = "If quote marks are text in this file, give --no-quoting."
            raise rows.error(row, f"the word {cells[row].as_py()[:50]!r} has a tab or a line break. {remedy}")
        self._documents = rows.documents(document)
        if position is None:
            starts, each = rows.document_starts(self._documents, FOR_READERS), np.arange(len(cells))
            # The longer a text, the longer the phrases that it repeats by chance.
            phrase = max(3, len(str(len(cells))))
            refuse_rows_for_each_reader(rows, each, word, document, phrase, FOR_READERS)
            self._order = TextOrder(each, each, starts, starts)
        else:
            if document is None:  # the files may be one for each reader
                self._documents = pa.repeat(self._documents[0], len(cells))
            self._order = _order_by_position(rows, cells, self._documents, position)
        self._words = cells.take(self._order.row_of_word)
        self._bounds = sentence_bounds(self._words, self._order.document_starts)

    def add_to(self, commit: Commit, name: str, *, replace: bool, drop_vectors: bool) -> dict[str, pa.Array]:
        """Add the corpus, and return each row's `sentence_id` and `token_id`."""
        ids = add_corpus(commit, name, by_source(self._sentences()), replace=replace, drop_vectors=drop_vectors)
        lengths = np.diff(self._bounds)
        return {
            "sentence_id": pa.array(np.repeat(ids.sentence_id, lengths)[self._order.word_of_row]),
            "token_id": pa.array(ranges(ids.first_token, lengths)[self._order.word_of_row]),
        }

    def _sentences(self) -> Iterator[tuple[str, Sentence]]:
        """Each after the name of its document's file."""
        order, words = self._order, self._words.to_pylist()
        document_rows = order.document_rows[np.searchsorted(order.document_starts, self._bounds[:-1], "right") - 1]
        for (start, stop), document_row in zip(pairwise(self._bounds.tolist()), document_rows.tolist(), strict=True):
            forms = words[start:stop]
            starts = accumulate((len(form) + 1 for form in forms), initial=0)
            spans = [(at, at + len(form)) for at, form in zip(starts, forms, strict=False)]
            sentence = Sentence(" ".join(forms), forms, spans, document=self._documents[document_row].as_py())
            check_limits(sentence, *self._rows.place(int(order.row_of_word[start])), "row")
            yield self._rows.place(document_row)[0], sentence


def _order_by_position(rows: TableRows, cells: pa.Array, documents: pa.Array, column: str) -> TextOrder:
    """Rows with the same document and position are one word, in whichever file they stand."""
    positions = rows.whole_numbers(column, "position")
    document_of_row = documents.dictionary_encode().indices.to_numpy()  # numbered as they first appear
    in_order = np.lexsort((positions, document_of_row))
    starts_word = changes(pa.array(document_of_row[in_order])) | changes(pa.array(positions[in_order]))
    row_of_word = in_order[starts_word]
    word_of_row = np.empty_like(in_order)
    word_of_row[in_order] = np.cumsum(starts_word) - 1

    expected = cells.take(row_of_word[word_of_row])
    if (differs := mask(pc.not_equal(cells, expected))).any():
        row = int(differs.argmax())
        raise rows.error(
            row,
            f"word {positions[row]} of document {documents[row].as_py()!r} is {cells[row].as_py()[:50]!r} here, and "
            f"{expected[row].as_py()[:50]!r} in an earlier row. --position must count through the whole document, "
            "and --document must tell the texts apart. If each file is a text of its own, give --document source.",
        )
    starts_document = changes(pa.array(document_of_row[row_of_word]))
    if len(after_gaps := row_of_word[_follow_gaps(positions[row_of_word], starts_document)]):
        message = "Positions are skipped in %d places, first before word %d of document %r. The text lacks those words."
        log.warning(message, len(after_gaps), positions[after_gaps[0]], documents[after_gaps[0]].as_py())
    document_rows = np.unique(document_of_row, return_index=True)[1]
    return TextOrder(row_of_word, word_of_row, np.flatnonzero(starts_document), document_rows)


def _follow_gaps(positions: Indices, starts_document: Mask) -> Mask:
    """(words,) which lack the word before them. Documents count from 0 or 1, or go on where another has ended."""
    is_first = positions <= min(1, positions.min())
    goes_on = np.isin(positions - 1, positions[np.roll(starts_document, -1)])
    return np.where(starts_document, ~(is_first | goes_on), positions > np.roll(positions, 1) + 1)
