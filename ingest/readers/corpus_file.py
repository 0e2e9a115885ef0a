"""What kind of corpus a file holds: plain text, or a word on each line, and then in which columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice, pairwise, takewhile
from pathlib import Path
from statistics import mode

from ...store.errors import LexstoreError
from ...store.reporting import log
from .files import Files, lines, paths_of, source_names
from .words import split_words

CONLLU = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
PLAIN = ("TEXT",)  # a line is a sentence or a paragraph
DOCUMENT_START = "-DOCSTART-"

SAMPLE_LINES = 1000
LONGEST_ROW = 100_000  # a longer line is prose, and a thousand of those may be gigabytes
MOST_COLUMNS = 30
LONGEST_WORD = 20  # a longer run of letters may be a sentence in a script without spaces

GLOBAL_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
CONLLU_ROW = re.compile(r"\d+([-.]\d+)?\t([^\t]*\t){5}|1 +(\S+ +){5}[\d_]+( +\S+){3} *$")
IOB_TAG = re.compile(r"O|[BIMESLU](-\S+)?")
UNIVERSAL_TAG = re.compile("ADJ|ADP|ADV|AUX|C?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X")
CAPITALS = re.compile("[A-Z]{2}")
SENTENCE_MARKUP = re.compile(r"</s>|<s( [^>]*)?>")
HEADER_NAMES = {"id", "sentence", "word", "token", "form", "lemma", "tag", "pos", "upos", "xpos", "ner", "label"}

Cells = tuple[str, ...]  # one column of the first rows


@dataclass(frozen=True)
class CorpusFile:
    path: Path
    source: str  # its name in the store
    encoding: str | None
    columns: tuple[str, ...]
    has_tabs: bool  # between its columns; otherwise spaces part them

    @property
    def is_plain(self) -> bool:
        return self.columns == PLAIN

    def error(self, line: object, cause: str) -> LexstoreError:
        return LexstoreError(f"{self.path}, line {line}: {cause}")


def corpus_files(
    files: Files, encoding: str | None = None, columns: Sequence[str] | str | None = None
) -> list[CorpusFile]:
    """Look at the start of each file. `columns` names the columns of a word's line, or is `text` for plain text."""
    paths = paths_of(files)
    names = columns.split(",") if isinstance(columns, str) else columns
    found = []
    for path, source in zip(paths, source_names(paths), strict=True):
        sample = _first_lines(path, encoding)
        rows = [line for line in sample if line and not line.startswith(("#", DOCUMENT_START))]
        has_tabs = 2 * sum("\t" in row for row in rows) > len(rows)
        given = _checked(names, path) if names else ()
        if rows and given != PLAIN:
            _check_no_header(rows[0], path)
        own = given or _checked(_declared_columns(sample) or _evident_columns(path, sample, rows, has_tabs), path)
        found.append(CorpusFile(path, source, encoding, own, has_tabs or (own == CONLLU and not names)))
    return found


def _first_lines(path: Path, encoding: str | None) -> list[str]:
    sample = []
    for _, line in islice(lines(path, encoding=encoding), SAMPLE_LINES):
        sample.append(line[:LONGEST_ROW].strip())
        if CONLLU_ROW.match(sample[-1]) or (len(line) > LONGEST_ROW and not line.startswith("#")):
            break  # no later line would tell more
    return sample


def _checked(names: Sequence[str], path: Path) -> tuple[str, ...]:
    columns = tuple(name.strip().upper() for name in names)
    if columns != PLAIN and ("FORM" not in columns or "" in columns or len(set(columns)) < len(columns)):
        raise LexstoreError(
            f"the columns of {path} need distinct names, with FORM for the word, but are {','.join(columns)}. "
            "Give them as in --columns form,xpos,ner or, for plain text, --columns text."
        )
    return columns


def _declared_columns(sample: list[str]) -> list[str]:
    """Those of CoNLL-U Plus."""
    comments = takewhile(lambda line: not line or line.startswith("#"), sample)
    return next((found[1].split() for found in map(GLOBAL_COLUMNS.match, comments) if found), [])


def _check_no_header(row: str, path: Path) -> None:
    cells = set(row.lower().split())
    if len(cells & HEADER_NAMES) > max(1, len(cells) / 2):
        remedy = "Delete that line, and give the names as in --columns form,xpos. For plain text, give --columns text."
        raise LexstoreError(f"{path} seems to start with the names of its columns. {remedy}")


def _evident_columns(path: Path, sample: list[str], rows: list[str], has_tabs: bool) -> Sequence[str]:
    """The columns that the first lines show beyond doubt. `rows` are those lines less comments and empty ones."""
    if not rows or CONLLU_ROW.match(rows[0]):
        return CONLLU if rows else PLAIN
    if CONLLU_ROW.match(rows[-1]) and rows[-1].count("\t") == len(CONLLU) - 1:
        return CONLLU  # below a stray line, which the reader will name
    if any(map(SENTENCE_MARKUP.fullmatch, rows)):
        raise LexstoreError(
            f"{path} seems to be a vertical file. Replace each </s> by an empty line, delete the other markup, "
            "and name the columns, as in --columns form,xpos,lemma. If each line is a sentence, give --columns text."
        )
    columns = _named_columns(rows, has_tabs)
    if not columns:
        return PLAIN
    names = ",".join(columns).lower()
    lengths = _sentence_lengths(sample)
    has_sentences = len(lengths) > 1 and max(lengths) > 1
    is_certain = sample[0].startswith(DOCUMENT_START) or (has_sentences and _are_no_prose(columns))
    if is_certain and _is_word_first(columns):
        first = " ".join(columns["FORM"][: min(lengths[0], 20)])
        log.info("%s has a word on each line, read as --columns %s. It starts: %s", path, names, first)
        return list(columns)

    has_tags = len(rows) > 1 and bool(columns.keys() & {"UPOS", "XPOS", "NER", "CHUNK"})
    is_grouped_list = has_sentences and (has_tabs or len(columns) == 1)
    if is_certain or (has_tags and has_sentences) or ((has_tags or is_grouped_list) and _are_single(columns["FORM"])):
        raise LexstoreError(
            f"{path} may have a word on each line. If so, put an empty line after each sentence and name the columns, "
            f"with form for the word, as in --columns {names}. If each line is a sentence, give --columns text."
        )
    return PLAIN


def _sentence_lengths(sample: list[str]) -> list[int]:
    """The numbers of rows between empty lines."""
    are_filled = (bool(line) for line in sample if not line.startswith(("#", DOCUMENT_START)))
    return [len(list(group)) for is_filled, group in groupby(are_filled) if is_filled]


def _are_single(forms: Cells) -> bool:
    return all(len(form) <= LONGEST_WORD and len(split_words(form.removesuffix("."))) < 2 for form in forms)


def _is_word_first(columns: dict[str, Cells]) -> bool:
    """Or after its number."""
    return next(name for name in columns if name != "ID") == "FORM" and _may_be_words(columns["FORM"])


def _are_no_prose(columns: dict[str, Cells]) -> bool:
    """Whether there are tags that cannot be acronyms, or full stops as words."""
    has_known_tags = "UPOS" in columns or "CHUNK" in columns or "O" in columns.get("NER", ())
    return has_known_tags or bool(set(columns["FORM"]) & set(".!?。"))


def _named_columns(rows: list[str], has_tabs: bool) -> dict[str, Cells]:
    """FORM is the first that may hold words, and the others are named for their tags. Empty if the rows are prose."""
    split = [row.split("\t" if has_tabs else None, MOST_COLUMNS) for row in rows]
    width = mode(map(len, split))
    even = [cells for cells in split if len(cells) == width]
    if len(even) < 0.75 * len(split) or width > MOST_COLUMNS:
        return {}
    columns = list(zip(*even, strict=True))
    forms = next(filter(_may_be_words, columns), columns[0])
    if 10 * sum(" " in form for form in forms) > len(forms):
        return {}
    is_all_capitals = "".join(forms).isupper()  # then words look like tags
    named = {}
    for number, cells in enumerate(columns, 1):
        if cells is forms:
            name = "FORM"
        elif number == 1 and _count_words(cells):
            name = "ID"
        else:
            name = _kind_of_tags(cells, is_all_capitals)
        named[name if name and name not in named else f"COLUMN_{number}"] = cells
    return named


def _may_be_words(cells: Cells) -> bool:
    """Not numbers, not tags, and not a sentence's name on each of its rows."""
    repeats = sum(above == below for above, below in pairwise(cells))
    return not "".join(cells).isdecimal() and not _kind_of_tags(cells, False) and 4 * repeats < len(cells)


def _count_words(cells: Cells) -> bool:
    """Whether they start at 1, and then go on by one or start again."""
    steps = pairwise(("0", *cells))
    return all(len(this) < 7 and this.isdecimal() and int(this) in (1, int(last) + 1) for last, this in steps)


def _kind_of_tags(cells: Sequence[str], is_all_capitals: bool) -> str | None:
    if all(map(IOB_TAG.fullmatch, cells)) and set(cells) != {"I"}:  # alone, that is the pronoun
        return "CHUNK" if {"B-NP", "I-NP"} & set(cells) else "NER"
    if all(map(UNIVERSAL_TAG.fullmatch, cells)):
        return "UPOS"
    are_tags = "".join(cells).isupper() and any(map(CAPITALS.search, cells))
    return "XPOS" if are_tags and not is_all_capitals else None
