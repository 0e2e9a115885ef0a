"""The options of `ingest table` that say which columns hold sentences, and which point at a word in them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...store.errors import LexstoreError
from ...store.reporting import log
from ..readers.sentences import Span
from ..readers.table_file import name_key
from . import targets
from .table_corpus import TableCorpus
from .table_rows import TableRows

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

    def locate(self, corpus: TableCorpus, rows: TableRows) -> list[Span] | None:
        """The place of each row's target in its sentence, if an option chooses one."""
        words = None if self.target in (None, NO_TARGET) else rows.texts(self.target).to_pylist()
        if self.span is not None:
            cells = rows.texts(self.sentence).to_pylist()
            spans = rows.column(self.span).to_pylist()
            if words is None:
                return corpus.locate(self.sentence, targets.at_span, cells, spans)
            return corpus.locate(self.sentence, targets.target_at_span, cells, spans, words)
        if self.position is None:
            return None if words is None else corpus.locate(self.sentence, targets.find, words)

        positions = _positions(rows, self.position)
        if words is not None:
            return corpus.locate(self.sentence, targets.target_at_position, positions, words)
        if self.target is None and "word" in rows.table.column_names and name_key(self.sentence) != "word":
            return corpus.locate(self.sentence, targets.word_at_position, positions, rows.texts("word").to_pylist())
        places = corpus.locate(self.sentence, targets.at_position, positions)
        # Counting from 0, or without punctuation, gives valid positions of the wrong words. Showing some tells.
        shown = zip(corpus.sentences(self.sentence), places[:5], strict=False)
        log.info("The first rows' words at that position: %s", ", ".join(one.text[a:b] for one, (a, b) in shown))
        return places


def pointers_of(
    sentence: Repeatable, target: Repeatable, position: Sequence[int | str] | int | str | None, span: Repeatable
) -> list[Pointer]:
    """Each of the last three is given once for all sentence columns, or once for each."""
    sentences = listed(sentence)
    if len(set(map(name_key, sentences))) < len(sentences):
        raise LexstoreError("--sentence names a column twice. For two words of one sentence, give each a row.")
    if listed(position) and listed(span):
        raise LexstoreError("--position and --span both place the word. Give one of them.")
    choices = []
    for option, given in ("--target", listed(target)), ("--position", listed(position)), ("--span", listed(span)):
        if given and not sentences:
            raise LexstoreError(f"{option} chooses a word in a sentence. Add --sentence COL.")
        if len(given) not in (0, 1, len(sentences)):
            raise LexstoreError(
                f"{option} is given {len(given)} times for {len(sentences)} --sentence. Give it once, or once for each."
            )
        choices.append(given if len(given) > 1 else (given or [None]) * len(sentences))
    return [Pointer(*options) for options in zip(sentences, *choices, strict=True)]


def check_word_options(
    word: str | None,
    document: str | None,
    sentence: Repeatable,
    target: Repeatable,
    position: Sequence[int | str] | int | str | None,
    span: Repeatable,
) -> None:
    if word is None:
        if document is not None and not sentence:
            raise LexstoreError("--document divides running text. Add --word COL or --sentence COL.")
    elif sentence or target or span:
        raise LexstoreError("--word makes a token of each row. Leave out --sentence, --target and --span.")
    elif len(listed(position)) > 1:
        raise LexstoreError("--position is given twice for one --word. Give it once.")


def _positions(rows: TableRows, position: int | str) -> list[object]:
    is_number = str(position).lstrip("-").isdecimal() and position not in rows.table.column_names
    if is_number:
        return [int(position)] * len(rows.table)
    return rows.column(str(position)).to_pylist()


def listed(value: object) -> list:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
