"""The options of `ingest table` that say which columns hold sentences, and which point at a word in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from ...store.errors import LexstoreError
from ...store.reporting import log
from ..readers.sentences import Span
from ..readers.table_file import name_key, own_name
from . import targets
from .table_corpus import TableCorpus

NO_TARGET = "none"  # as --target: the position is not to be checked against the column `word`

Repeatable = Sequence[str] | str | None


@dataclass(frozen=True)
class Pointer:
    """One `--sentence`, with the `--target`, `--position` and `--span` that go with it."""

    sentence: str
    target: str | None
    position: int | str | None
    span: str | None

    @property
    def text_columns(self) -> list[str]:
        return [name for name in (self.sentence, self.target, self.span) if name not in (None, NO_TARGET)]

    def locate(self, corpus: TableCorpus, table: pa.Table, source: str) -> list[Span] | None:
        """The place of each row's target in its sentence, if an option chooses one."""
        words = None if self.target in (None, NO_TARGET) else texts_of(table, self.target, source)
        if self.span is not None:
            cells = texts_of(table, self.sentence, source)
            spans = table[own_name(table.column_names, self.span, source)].to_pylist()
            if words is None:
                return corpus.locate(self.sentence, targets.at_span, cells, spans)
            return corpus.locate(self.sentence, targets.target_at_span, cells, spans, words)
        if self.position is None:
            return None if words is None else corpus.locate(self.sentence, targets.find, words)

        positions = _positions(table, self.position, source)
        if words is not None:
            return corpus.locate(self.sentence, targets.target_at_position, positions, words)
        if self.target is None and "word" in table.column_names and name_key(self.sentence) != "word":
            return corpus.locate(self.sentence, targets.word_at_position, positions, texts_of(table, "word", source))
        places = corpus.locate(self.sentence, targets.at_position, positions)
        # Counting from 0, or without punctuation, gives valid positions of the wrong words. Showing some tells.
        shown = zip(corpus.sentences(self.sentence), places[:5], strict=False)
        log.info("The first rows' words at that position: %s", ", ".join(one.text[a:b] for one, (a, b) in shown))
        return places


def pointers_of(
    sentence: Repeatable, target: Repeatable, position: Sequence[int | str] | int | str | None, span: Repeatable
) -> list[Pointer]:
    """Each of the last three is given once for all sentence columns, or once for each."""
    sentences = _listed(sentence)
    if len(set(map(name_key, sentences))) < len(sentences):
        raise LexstoreError("--sentence names a column twice. For two words of one sentence, give each a row.")
    if _listed(position) and _listed(span):
        raise LexstoreError("--position and --span both place the word. Give one of them.")
    choices = []
    for option, given in ("--target", _listed(target)), ("--position", _listed(position)), ("--span", _listed(span)):
        if given and not sentences:
            raise LexstoreError(f"{option} chooses a word in a sentence. Add --sentence COL.")
        if len(given) not in (0, 1, len(sentences)):
            raise LexstoreError(
                f"{option} is given {len(given)} times for {len(sentences)} --sentence. Give it once, or once for each."
            )
        choices.append(given if len(given) > 1 else (given or [None]) * len(sentences))
    return [Pointer(*options) for options in zip(sentences, *choices, strict=True)]


def texts_of(table: pa.Table, column: str, source: str) -> list[str | None]:
    values = table[own_name(table.column_names, column, source)]
    if values.type != pa.string():
        raise LexstoreError(f"column {column!r} of {source} holds {values.type}, not text. Choose another.")
    return values.to_pylist()


def _positions(table: pa.Table, position: int | str, source: str) -> list[object]:
    is_number = str(position).lstrip("-").isdecimal() and position not in table.column_names
    if is_number:
        return [int(position)] * table.num_rows
    return table[own_name(table.column_names, str(position), source)].to_pylist()


def _listed(value: object) -> list:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
