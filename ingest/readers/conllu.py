"""CoNLL-U, as https://universaldependencies.org/format.html defines it."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...store.errors import LexstoreError
from ...store.reporting import Advance, log
from .files import lines, text_blocks
from .sentences import MAX_SENTENCE_WORDS, Sentence, Span, check_limits

COLUMNS = 10
MAX_RECORD_CHARS = 200 * MAX_SENTENCE_WORDS  # one sentence's rows and comments

BLANK_LINES = re.compile(r"(\n(?:[ \t]*+\n)++)")
WORD_ROW = re.compile(r"\d+([-.]\d+)?\t([^\t]*\t){5}|1 +(\S+ +){5}[\d_]+( +\S+){3} *$")
COMMENT = re.compile(r"#\s*(text|sent_id)\s*=\s*(.*)")
RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
EMPTY_NODE = re.compile(r"\d+\.\d+")
USUAL_IDS = [str(position) for position in range(1, 1000)]

# For each multiword token's first word, from 0: the word after its last, its form and its MISC.
Multiwords = dict[int, tuple[int, str, str]]


class _RowError(Exception):
    """What is wrong with a sentence, and in which of its lines, from 0."""


def is_conllu(path: Path | str) -> bool:
    """Whether the first line that is neither blank nor a comment is a word's row."""
    rows = (line.lstrip() for _, line in lines(path))
    return bool(WORD_ROW.match(next((row for row in rows if row and row[0] != "#"), "")))


def read_conllu(path: Path | str, advance: Advance | None = None) -> Iterator[Sentence]:
    """Stream a file's sentences. One whose `# text` its words do not spell gets the words' own text."""
    rewritten = []
    for line, record in _records(path, advance):
        rows = record.split("\n")
        try:
            sentence, stated = _sentence(rows)
        except _RowError as error:
            cause, offset = error.args
            raise LexstoreError(f"{path}, line {line + offset}: {cause}") from None
        if sentence:
            if stated and stated != sentence.text:
                rewritten.append(line)
            yield check_limits(sentence, path, line)
    if rewritten:
        message = "%s: '# text' differs from the words in %d sentences, first at line %d. The words count."
        log.warning(message, path, len(rewritten), rewritten[0])


def _records(path: Path | str, advance: Advance | None) -> Iterator[tuple[int, str]]:
    """Each run of lines that are not blank, after the number of its first line."""
    line, rest = 1, ""
    for block in text_blocks(path, advance):
        *parts, rest = BLANK_LINES.split(rest + block)
        for record, gap in zip(parts[::2], parts[1::2], strict=True):
            yield line, record
            line += record.count("\n") + gap.count("\n")
        if len(rest) > MAX_RECORD_CHARS:
            raise LexstoreError(
                f"{path}, line {line}: no blank line within {MAX_RECORD_CHARS:,} characters, "
                "which is the limit. Put one after each sentence."
            )
    yield line, rest


def _sentence(rows: list[str]) -> tuple[Sentence | None, str | None]:
    """The sentence in these lines, if they hold any words, and its `# text`."""
    comments = {}
    start = 0
    while start < len(rows) and rows[start].lstrip()[:1] in ("#", ""):
        if comment := COMMENT.match(rows[start].strip()):
            comments[comment[1]] = comment[2]
        start += 1

    # Most sentences hold clean rows of words alone, and one split gives all their cells.
    joined = "\t".join(rows[start:])
    cells, multiwords = joined.split("\t"), {}
    count = len(rows) - start
    if len(cells) != COLUMNS * count or cells[::COLUMNS] != USUAL_IDS[:count] or " " in joined:
        cells, multiwords = _cells_by_row(rows, start)
    if not cells:
        return None, None

    forms = cells[1::COLUMNS]
    if "" in forms:
        raise _RowError("a word has an empty FORM. Write the word, or _.", _row_of(rows, forms.index("")))
    values = [cell if cell != "_" and cell else None for cell in cells]
    stated = comments.get("text")
    text, spans = _located(stated, forms, cells[9::COLUMNS], multiwords)
    sentence = Sentence(
        text,
        forms,
        spans,
        sent_id=comments.get("sent_id"),
        lemmas=values[2::COLUMNS],
        upos=values[3::COLUMNS],
        xpos=values[4::COLUMNS],
        feats=values[5::COLUMNS],
        heads=_heads(values[6::COLUMNS], rows),
        deprels=values[7::COLUMNS],
        misc=values[9::COLUMNS],
    )
    return sentence, stated


def _cells_by_row(rows: list[str], start: int) -> tuple[list[str], Multiwords]:
    """The cells of all words in one list, and the multiword tokens. Empty nodes are left out."""
    words: list[str] = []
    multiwords: Multiwords = {}
    count = covered = covered_by = 0
    for offset, row in enumerate(rows[start:], start):
        if row.lstrip()[:1] in ("#", ""):
            continue
        cells = row.split("\t")
        if " " in row:
            cells = [cell.strip(" ") for cell in cells]
        if len(cells) < COLUMNS or any(cells[COLUMNS:]):
            raise _RowError(f"CoNLL-U has 10 columns between tabs, and this line has {len(cells)}.", offset)
        if cells[0] == str(count + 1):
            words += cells[:COLUMNS]
            count += 1
        elif (span := RANGE.fullmatch(cells[0])) and covered < count + 1 == int(span[1]) <= int(span[2]):
            covered, covered_by = int(span[2]), offset
            multiwords[count] = covered, cells[1], cells[9]
        elif not EMPTY_NODE.fullmatch(cells[0]):
            raise _RowError(
                f"the ID is {cells[0][:20]!r} where {count + 1} is due. "
                "Number each sentence's words from 1, with a blank line after the last.",
                offset,
            )
    if covered > count:
        raise _RowError(f"this range runs past the sentence's {count} words. Correct its ID.", covered_by)
    return words, multiwords


def _heads(cells: list[str | None], rows: list[str]) -> list[int | None]:
    heads = [(int(cell) if cell.isdecimal() and len(cell) < 10 else -1) if cell else None for cell in cells]
    for index, head in enumerate(heads):
        if head and not 0 < head <= len(cells):
            cause = f"HEAD is {cells[index]!r}, but must be _ or a number from 0 to {len(cells)}."
            raise _RowError(cause, _row_of(rows, index))
    return heads


def _row_of(rows: list[str], word: int) -> int:
    return [row.partition("\t")[0].strip() for row in rows].index(str(word + 1))


def _located(stated: str | None, forms: list[str], misc: list[str], multiwords: Multiwords) -> tuple[str, list[Span]]:
    """The sentence as it was written, and each word's span in it."""
    tokens = forms
    if multiwords:
        tokens, misc = forms.copy(), misc.copy()
        for first, (stop, form, notes) in reversed(multiwords.items()):
            tokens[first:stop], misc[first:stop] = [form], [notes]

    text = stated
    if not text or not (spans := _spans(text, tokens)):
        gaps = ["" if "SpaceAfter=No" in notes else " " for notes in misc[:-1]]
        text = "".join(map(str.__add__, tokens, [*gaps, ""]))
        spans = _spans(text, tokens)

    for first, (stop, form, _) in multiwords.items():
        parts, start = forms[first:stop], spans[first][0]
        divided = "".join(parts) == form
        within = _spans(form, parts) if divided else [(0, len(form))] * len(parts)
        spans[first : first + 1] = [(start + begin, start + end) for begin, end in within]
    return text, spans


def _spans(text: str, tokens: list[str]) -> list[Span]:
    """Where each token lies, or nothing unless the text is these tokens and white space."""
    spans = []
    end = 0
    for token in tokens:
        start = text.find(token, end)
        if start != end and (start < 0 or not text[end:start].isspace()):
            return []
        end = start + len(token)
        spans.append((start, end))
    return [] if text[end:].strip() else spans
