"""Finding the word or phrase that a row points at in its sentence: by its spelling, its position or its span."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from unicodedata import normalize

from ...store.casing import fold
from ...store.errors import listing
from ..readers.sentences import Sentence, Span, cut, cut_at
from ..readers.words import split_words, unmarked_breaks

SPAN = re.compile(r"\s*(\d{1,9})\s*:\s*(\d{1,9})\s*")
POSITIONS = "a column of positions, counted from 1 with punctuation, and give --position COL."
COUNTING = "Positions count from 1, and punctuation counts."
SPANS = "A span is START:END in the characters of the cell, from 0, with END left out."


@dataclass
class TargetError(Exception):
    """A row that points at no single word. Rows with the same `cause` are reported together."""

    cause: str
    detail: str
    remedy: str


def find(sentence: Sentence, target: str | None) -> Span:
    """The one place of a word or phrase: as whole words, in exact case or failing that in any."""
    found = _occurrences(sentence, target or "", _plain) or _occurrences(sentence, target or "", _folded)
    may_be_within_words = not found or unmarked_breaks(target or "")
    if may_be_within_words and (breaks := unmarked_breaks(sentence.text)):
        found = _occurrences_within_words(cut_at(sentence, breaks), target or "")
    if not found:
        detail = f"{target or ''!r} is not among the words {_shown(sentence)}"
        raise TargetError("the target does not occur", detail, f"Write it as the sentence has it, or add {POSITIONS}")
    if len(found) > 1:
        positions = {start: position for position, (start, _) in enumerate(sentence.spans, 1)}
        if all(start in positions for start, _ in found):
            places = f"positions {listing([positions[start] for start, _ in found])}"
            remedy = f"Add {POSITIONS}"
        else:
            places = listing([f"{start}:{end}" for start, end in found])
            remedy = "Choose one with --span COL."
        detail = f"{target!r} is at {places} of {_shown(sentence)}"
        raise TargetError("the target occurs more than once", detail, remedy)
    return found[0]


def at_position(sentence: Sentence, position: object) -> Span:
    """The place of the word at a position, from 1."""
    if isinstance(position, str) and position.isdecimal() and len(position) < 10:
        position = int(position)
    if not (isinstance(position, int | float) and 1 <= position <= len(sentence.forms) and position % 1 == 0):
        detail = f"{position!r} is not 1 to {len(sentence.forms)}, in {_shown(sentence)}"
        raise TargetError("no word has that position", detail, COUNTING)
    return sentence.spans[int(position) - 1]


def before_end(sentence: Sentence, words: int) -> Span:
    """The place of the word that stands this many before the sentence's full stop."""
    return at_position(sentence, len(sentence.forms) - words)


def target_at_position(sentence: Sentence, position: object, target: str | None) -> Span:
    """The place of a word or phrase that must begin at a position."""
    start, end = at_position(sentence, position)
    for found in _occurrences(sentence, target or "", _folded):
        if found[0] == start:
            return found
    detail = f"position {position} is {sentence.text[start:end]!r} and the target is {target!r}, in {_shown(sentence)}"
    raise TargetError("the position is not the target's", detail, COUNTING)


def word_at_position(sentence: Sentence, position: object, word: str | None) -> Span:
    """As `at_position`, checked against the row's `word`. That may have its punctuation, as readers saw it."""
    start, end = at_position(sentence, position)
    form = sentence.text[start:end]
    word = (word or "").strip()
    parts = split_words(word) if len(word.split()) == 1 else []  # no part of a phrase stands for it
    if word and _folded(form) not in map(_folded, [word, *parts]):
        detail = f"position {position} is {form!r} and the row's word is {word!r}, in {_shown(sentence)}"
        others = (
            "If the column `word` holds phrases, add --target word; if something else, such as lemmas, --target none."
        )
        remedy = f"{COUNTING} {others}"
        raise TargetError("the position is not the word's", detail, remedy)
    return start, end


def at_span(sentence: Sentence, cell: str, span: object) -> Span:
    """A span of a cell as it was written, `START:END` or a pair, as a place in its trimmed sentence."""
    written = SPAN.fullmatch(":".join(map(str, span)) if isinstance(span, list) else str(span))
    start, end = map(int, written.groups()) if written else (0, 0)
    if not start < end <= len(cell):
        raise TargetError("there is no such span", f"{span!r} does not lie within 0:{len(cell)}", SPANS)
    if cell[start:end] != cell[start:end].strip():
        raise TargetError("the span starts or ends in a space", f"{start}:{end} is {cell[start:end][:60]!r}", SPANS)
    margin = cell.index(sentence.text)
    return start - margin, end - margin


def target_at_span(sentence: Sentence, cell: str, span: object, target: str | None) -> Span:
    """As `at_span`, checked against the word or phrase that it must hold."""
    start, end = at_span(sentence, cell, span)
    held = sentence.text[start:end]
    if _folded(held).split() != _folded(target or "").split():
        detail = f"{span} is {held[:60]!r} and the target is {target!r}"
        raise TargetError("the span is not the target's", detail, SPANS)
    return start, end


def _occurrences(sentence: Sentence, target: str, spelling: Callable[[str], str]) -> list[Span]:
    is_spelt_so = spelling(sentence.text) == sentence.text
    forms = sentence.forms if is_spelt_so else list(map(spelling, sentence.forms))
    # A word that is cut off only before another, such as `l'`, would be cut apart on its own.
    whole = spelling(target.strip())
    return _runs(sentence, forms, [whole] if whole in forms else split_words(whole))


def _occurrences_within_words(letters: Sentence, target: str) -> list[Span]:
    wanted = cut_at(cut(target), unmarked_breaks(target))
    return _runs(letters, list(map(_folded, letters.forms)), list(map(_folded, wanted.forms)))


def _runs(sentence: Sentence, forms: list[str], wanted: list[str]) -> list[Span]:
    """The places where `forms`, which spell the sentence's words, run as `wanted` does."""
    first = wanted[0] if wanted else None
    starts = [at for at, form in enumerate(forms) if form == first and forms[at : at + len(wanted)] == wanted]
    return [(sentence.spans[at][0], sentence.spans[at + len(wanted) - 1][1]) for at in starts]


def _plain(text: str) -> str:
    """Without the differences that depend on where a text was typed."""
    return text if text.isascii() else normalize("NFC", text).replace("’", "'")


def _folded(text: str) -> str:
    return fold(_plain(text))


def _shown(sentence: Sentence) -> str:
    return "[" + " ".join(sentence.forms[:30])[:200] + (" ...]" if len(sentence.forms) > 30 else "]")
