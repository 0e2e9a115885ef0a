"""What kind of corpus a file holds: plain text, or a word on each line, and then in which columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice, takewhile
from pathlib import Path
from statistics import mode

from ...store.errors import LexstoreError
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
        own = _checked(names or _declared_columns(sample) or _evident_columns(path, sample, rows, has_tabs), path)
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


def _evident_columns(path: Path, sample: list[str], rows: list[str], has_tabs: bool) -> Sequence[str]:
    """The columns that the first lines show beyond doubt. `rows` are those lines less comments and empty ones."""
    if not rows or CONLLU_ROW.match(rows[0]):
        return CONLLU if rows else PLAIN
    split = [row.split("\t" if has_tabs else None, MOST_COLUMNS) for row in rows]
    width = mode(map(len, split))
    even = [cells for cells in split if len(cells) == width]
    if len(even) < 0.75 * len(split) or width > MOST_COLUMNS:
        return PLAIN
    columns = _named_columns(list(zip(*even, strict=True)))
    forms = columns["FORM"]
    if 10 * sum(" " in form for form in forms) > len(forms):
        return PLAIN

    are_filled = (bool(line) for line in sample if not line.startswith("#"))
    group_sizes = [len(list(group)) for is_filled, group in groupby(are_filled) if is_filled]
    has_sentences = len(group_sizes) > 1 and max(group_sizes) > 1
    has_chunks = any("-" in tag for name in ("NER", "CHUNK") for tag in columns.get(name, ()))
    has_tags = bool(columns.keys() & {"UPOS", "XPOS", "NER"})
    has_stops = bool(set(forms) & set(".!?。"))
    if sample[0].startswith(DOCUMENT_START) or (has_sentences and (has_tags or has_chunks or has_stops)):
        return list(columns)
    if has_chunks and len(sample) < SAMPLE_LINES:  # a single sentence
        return list(columns)
    are_words = all(len(form) <= LONGEST_WORD and len(split_words(form.removesuffix("."))) < 2 for form in forms)
    if are_words and ((has_tags and len(rows) > 2) or (has_sentences and (has_tabs or width == 1))):
        raise LexstoreError(
            f"{path} may have a word on each line. If so, put an empty line after each sentence and give "
            f"--columns {','.join(columns).lower()}. If each line is a sentence, give --columns text."
        )
    return PLAIN


def _named_columns(columns: list[tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """The word comes first, or after its number. The other columns are named for the tags that they hold."""
    is_numbered = len(columns) > 1 and columns[0][:2] in [("1", "2"), ("1", "1")] and "".join(columns[0]).isdecimal()
    named = dict(zip(["ID", "FORM"] if is_numbered else ["FORM"], columns, strict=False))
    is_all_capitals = "".join(named["FORM"]).isupper()  # then words look like tags
    for number, cells in enumerate(columns[len(named) :], len(named) + 1):
        kind = _kind_of_tags(cells, is_all_capitals)
        named[kind if kind and kind not in named else f"COLUMN_{number}"] = cells
    return named


def _kind_of_tags(cells: Sequence[str], is_all_capitals: bool) -> str | None:
    if all(map(IOB_TAG.fullmatch, cells)):
        return "CHUNK" if {"B-NP", "I-NP"} & set(cells) else "NER"
    if all(map(UNIVERSAL_TAG.fullmatch, cells)):
        return "UPOS"
    are_tags = "".join(cells).isupper() and any(map(CAPITALS.search, cells))
    return "XPOS" if are_tags and not is_all_capitals else None
