"""Sentences from a word on each line: CoNLL-U, CoNLL-U Plus, and the tagged files of the CoNLL shared tasks.

The first two are defined at https://universaldependencies.org/format.html and /ext-format.html.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...store.reporting import Advance, log
from .arrays import Indices, mask, pc
from .corpus_file import CONLLU, DOCUMENT_START, CorpusFile
from .sentences import MAX_WORD_CHARS, Batch, Sentence, check_limits
from .spelling import Multiword, spell
from .word_lines import Lines, rows_and_comments

RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
EMPTY_NODE = re.compile(r"\d+\.\d+")
NEW_DOCUMENT = rf"^(#\s*newdoc\b|{DOCUMENT_START})"
DOCUMENT_ID = re.compile(r"#\s*newdoc\s+id\s*=\s*(.+)")
NO_NUMBER = -1


def read_conllu(file: CorpusFile, advance: Advance | None = None) -> Iterator[Batch]:
    """Stream a file's sentences. One whose `# text` its words do not spell gets the words' own text."""
    documents = _Documents(file.source)
    rewritten: list[int] = []
    withheld = 0
    for rows, comments in rows_and_comments(file, advance):
        words, multiwords = _words(rows, file) if "ID" in file.columns else (rows, [])
        records, firsts, lengths = np.unique(words.records, return_index=True, return_counts=True)
        document = documents.of(records, comments)
        if not len(records):
            continue
        forms = words["FORM"]
        if (empty := int(pc.index(forms, "").as_py())) >= 0:
            raise file.error(words.numbers[empty], "a word has an empty FORM. Write the word, or _.")
        annotations = _annotations(words, np.repeat(lengths, lengths), file)
        stated = _comment("text", records, comments)
        spelt = spell(forms, annotations["misc"], np.append(firsts, len(forms)), multiwords, stated)
        for long in np.flatnonzero(pc.binary_length(spelt.texts).to_numpy() > MAX_WORD_CHARS):
            own_forms = forms.slice(firsts[long], lengths[long]).to_pylist()
            check_limits(Sentence(spelt.texts[long].as_py(), own_forms, []), file.path, records[long])
        rewritten += records[spelt.rewritten].tolist()
        withheld += np.logical_and.reduceat(mask(pc.equal(forms, "_")), firsts)[lengths > 1].sum()
        sent_id = _comment("sent_id", records, comments)
        yield Batch(
            pa.table({"text": spelt.texts, "sent_id": sent_id, "document": document, "length": lengths}),
            pa.table({"form": forms, "start_char": spelt.starts, "end_char": spelt.ends, **annotations}),
        )
    if rewritten:
        message = "%s: '# text' differs from the words in %d sentences, first at line %d. The words count."
        log.warning(message, file.path, len(rewritten), rewritten[0])
    if withheld:
        log.warning("%s: every word is _ in %d sentences. Their text was withheld from the file.", file.path, withheld)


@dataclass
class _Documents:
    """Follows a file's documents. One that has no id is called `FILE#1`, `FILE#2` and so on.

    One that repeats an id gets its number too, so that a name stands for one run of sentences.
    """

    source: str
    current: str | None = None
    seen: set[str] = field(default_factory=set)

    def of(self, records: Indices, comments: Lines) -> pa.Array:
        """The document of each record, given the comments that follow those seen so far."""
        starts = comments.where(mask(pc.match_substring_regex(comments["TEXT"], NEW_DOCUMENT)))
        names = [self.current]
        for text in starts["TEXT"].to_pylist():
            named = DOCUMENT_ID.match(text)
            name = named[1] if named else self.source
            while name in self.seen or name == self.source:
                name += f"#{len(self.seen) + 1}"
            self.seen.add(name)
            names.append(name)
        self.current = names[-1]
        return pa.array(names, pa.string()).take(np.searchsorted(starts.records, records, "right"))


def _comment(key: str, records: Indices, comments: Lines) -> pa.Array:
    """The value of each record's `# key = value`, or NULL."""
    start = rf"^#\s*{key}\s*=\s*"
    found = comments.where(mask(pc.match_substring_regex(comments["TEXT"], start)))
    values = pc.replace_substring_regex(found["TEXT"], start, "", max_replacements=1)
    return values.take(pc.index_in(records, pa.array(found.records)))


def _words(rows: Lines, file: CorpusFile) -> tuple[Lines, list[Multiword]]:
    """The rows of words, once their ids are checked, and the multiword tokens. Empty nodes are left out."""
    ids = _whole_numbers(rows["ID"])
    is_word = ids != NO_NUMBER
    before = np.append(0, np.cumsum(is_word))  # (rows + 1,) how many words precede each row
    due = before[:-1] - before[np.searchsorted(rows.records, rows.records)] + 1
    is_wrong = is_word & (ids != due)

    multiwords: list[Multiword] = []
    others = np.flatnonzero(~is_word)
    misc_cells = rows.cells.get("MISC", pa.repeat("_", len(ids)))
    cells = (column.take(others).to_pylist() for column in (rows["ID"], rows["FORM"], misc_cells))
    sentence_ends = before[np.searchsorted(rows.records, rows.records[others], "right")]
    for row, end, id_, form, misc in zip(map(int, others), sentence_ends, *cells, strict=True):
        first = int(before[row])  # the next word
        span = RANGE.fullmatch(id_)
        overlaps = bool(multiwords) and multiwords[-1].stop > first
        if span and not overlaps and due[row] == int(span[1]) <= int(span[2]):
            stop = first + int(span[2]) - int(span[1]) + 1
            if stop > end:
                raise file.error(rows.numbers[row], "this range runs past the sentence's last word. Correct its ID.")
            multiwords.append(Multiword(first, stop, form, misc))
        elif not EMPTY_NODE.fullmatch(id_):
            is_wrong[row] = True
    if is_wrong.any():
        row = int(is_wrong.argmax())
        cause = f"the ID is {rows['ID'][row].as_py()[:20]!r} where {due[row]} is due."
        remedy = "Number each sentence's words from 1, with a blank line after the last."
        raise file.error(rows.numbers[row], f"{cause} {remedy}")
    return rows.where(is_word), multiwords


def _annotations(words: Lines, lengths: Indices, file: CorpusFile) -> dict[str, pa.Array]:
    """The store's columns for each word. `lengths` has the length of each word's sentence.

    A column that CoNLL-U does not have goes into `misc`, as `NAME=value`.
    """

    def values(column: str) -> pa.Array:
        if column not in file.columns:
            return pa.nulls(len(lengths), pa.string())
        return pc.if_else(pc.or_(pc.equal(words[column], "_"), pc.equal(words[column], "")), None, words[column])

    misc = values("MISC")
    for column in (column for column in file.columns if column not in CONLLU):
        extra = pc.binary_join_element_wise(column, values(column), "=")
        misc = pc.coalesce(pc.binary_join_element_wise(misc, extra, "|"), misc, extra)

    written = values("HEAD")
    heads, has_head = _whole_numbers(written.fill_null("")), mask(written.is_valid())
    if (is_wrong := has_head & ((heads == NO_NUMBER) | (heads > lengths))).any():
        word = int(is_wrong.argmax())
        cause = f"HEAD is {written[word].as_py()[:20]!r}, but must be _ or a number from 0 to {lengths[word]}."
        raise file.error(words.numbers[word], cause)
    texts = {column.lower(): values(column) for column in ("LEMMA", "UPOS", "XPOS", "FEATS", "DEPREL")}
    return texts | {"head": pa.array(heads, mask=~has_head), "misc": misc}


def _whole_numbers(cells: pa.Array) -> Indices:
    are_numbers = pc.and_(pc.ascii_is_decimal(cells), pc.less(pc.binary_length(cells), 10))
    return pc.if_else(are_numbers, cells, str(NO_NUMBER)).cast(pa.int64()).to_numpy()
