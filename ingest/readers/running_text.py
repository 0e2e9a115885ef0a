"""Raw text of any size as a stream of blocks, each cut into sentences and words.

Text repeats itself, so a block is first split at white space into *parts*. Only the distinct parts meet a
regular expression, and arrays spread what was learnt about them over the block.
"""

import json
import os
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

from ...store.errors import LexstoreError
from ...store.indexes import ranges
from ...store.reporting import Advance, log, progress
from .conllu import is_conllu, read_conllu
from .files import lines, open_binary, text_blocks
from .sentences import Sentence
from .words import split_words

pc: Any = pyarrow.compute  # its functions are made at import, so a type checker sees none

BLOCK_CHARS = 1 << 22
BLOCK_SENTENCES = 5_000  # of a treebank
PIECE_WORDS = 300  # a longer sentence is cut into pieces of about this many words
MAX_PART_BYTES = 500  # a longer run without white space is data, not language

DOC_TAG = re.compile(r"<(?:doc id=[^\n]*|/doc)>")
# Most parts are one Latin word, perhaps with 's, among marks that are always a word each.
SIMPLE_PART = r"""^[("]*[0-9A-Za-zÀ-ÖØ-öø-ž]+(-[0-9A-Za-z]+)*('s)?[)"]*[.,;:!?]?[)"]*$"""
IS_MARK = np.isin(np.arange(256), list(b'()".,;:!?'))
SENTENCE_END = r"""[.!?…。！？؟।]["'”’»)\]]*$"""
SENTENCE_START = r"""^["'“‘„«(\[¿¡]*[\p{Lu}\p{Lt}\p{Lo}]"""
ABBREVIATION = r"""(^|[.("“])(\pL|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|Gen|Col|Lt|Capt|Sgt|Rev|Sen|Rep|Gov|Fig|vs|cf)\.$"""

Files = Sequence[Path | str] | Path | str
Indices = NDArray[np.integer]


@dataclass(frozen=True)
class Block:
    """Consecutive sentences of one file."""

    forms: pa.Array  # `lowered` words, with few repeats
    words: Indices  # (words,) the running words, as indices into `forms`
    bounds: Indices  # (sentences + 1,) where each sentence starts in `words`
    sentences: Callable[[Indices], NDArray[np.object_]]  # a `Sentence` or the uncut text for each index


def read_blocks(files: Files, description: str) -> Iterator[tuple[Path, Block]]:
    """Stream plain text, WikiExtractor's output and CoNLL-U, gzipped or not, in order, with progress."""
    paths = paths_of(files)
    threads = min(os.cpu_count() or 1, 4)  # more would only wait for the interpreter's lock
    with progress(description, total_bytes(paths)) as advance, ThreadPoolExecutor(threads) as pool:
        for path in paths:
            if is_conllu(path):
                yield from ((path, _treebank_block(batch)) for batch in treebank_batches(path, advance))
                continue
            pending: deque[Future[Block]] = deque()
            for text in _resized(_paragraphs(path, advance)):
                pending.append(pool.submit(_text_block, text, path))
                if len(pending) > threads:
                    yield path, pending.popleft().result()
            yield from ((path, future.result()) for future in pending)


def paths_of(files: Files) -> list[Path]:
    """The paths, having checked that each opens: a typo in the last must not waste hours."""
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, Path | str) else files)]
    for path in paths:
        with open_binary(path):
            pass
    return paths


def total_bytes(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def treebank_batches(path: Path | str, advance: Advance) -> Iterator[list[Sentence]]:
    sentences = read_conllu(path, advance)
    return iter(lambda: list(islice(sentences, BLOCK_SENTENCES)), [])


def lowered(words: Sequence[str] | pa.Array) -> pa.Array:
    """The words in NFC and lower case, as a store's lookup compares them."""
    forms = pa.array(words, pa.string())
    foreign = pc.invert(pc.string_is_ascii(forms))
    composed = [unicodedata.normalize("NFC", form) for form in forms.filter(foreign).to_pylist()]
    return pc.utf8_lower(pc.replace_with_mask(forms, foreign, pa.array(composed, pa.string())))


def _treebank_block(batch: list[Sentence]) -> Block:
    forms = pa.array([form for sentence in batch for form in sentence.forms]).dictionary_encode()
    bounds = np.cumsum([0, *(len(sentence.forms) for sentence in batch)])
    return Block(lowered(forms.dictionary), forms.indices.to_numpy(), bounds, np.array(batch, object).take)


def _paragraphs(path: Path, advance: Advance) -> Iterator[str]:
    """Runs of whole lines, less what WikiExtractor puts around its articles."""
    first = next((line.lstrip() for _, line in lines(path) if line.strip()), "")
    if first.startswith('{"'):
        return (_article(line, path, number) for number, line in lines(path, advance) if line.strip())
    # The tags go wherever they stand, since a dump that was split or joined may start in mid-article.
    return (DOC_TAG.sub("", block) for block in text_blocks(path, advance))


def _article(line: str, path: Path, number: int) -> str:
    try:
        return json.loads(line)["text"] + "\n"
    except (ValueError, LookupError, TypeError, RecursionError):
        raise LexstoreError(
            f'{path}, line {number}: the file starts as JSON Lines, but this is no object with a "text". '
            "Give each line one, or save the text alone."
        ) from None


def _resized(texts: Iterable[str]) -> Iterator[str]:
    """The same text in runs of about `BLOCK_CHARS`. Only a line longer than that is cut, at spaces."""
    held: list[str] = []
    size = 0
    for text in texts:
        start = 0
        while (cut := text.find(" ", start + BLOCK_CHARS)) > 0:
            yield "".join([*held, text[start:cut]])
            held, size, start = [], 0, cut
        held.append(text[start:])
        size += len(text) - start
        if size >= BLOCK_CHARS:
            yield "".join(held)
            held, size = [], 0
    yield "".join(held)


def _text_block(text: str, path: Path) -> Block:
    data = text.encode(errors="replace")  # JSON can spell half of a surrogate pair
    codes = np.frombuffer(data.replace("\xa0".encode(), b"  "), np.uint8)
    blank = np.concatenate([[True], (codes == 32) | (codes == 10) | (codes == 9)])
    offsets = np.append(np.flatnonzero(blank[:-1] > blank[1:]), len(data)).astype(np.int32)
    encoded = _slices(data, offsets).dictionary_encode()  # each part with the white space after it
    parts, distinct = encoded.indices.to_numpy(), pc.utf8_trim(encoded.dictionary, " \n\t\xa0")

    closing = _mask(pc.match_substring(encoded.dictionary, "\n"))
    closes = closing.take(parts)
    closes[_full_stops(distinct, parts)] = True
    overlong = pc.binary_length(distinct).to_numpy() > MAX_PART_BYTES
    if overlong.any():
        dropped = np.flatnonzero(overlong.take(parts))
        closes[dropped] = closes[dropped - 1] = True
        distinct = pc.if_else(overlong, "", distinct)
        message = "%s: left out %d runs of over %d bytes with no space. Text needs spaces between its words."
        log.warning(message, path, len(dropped), MAX_PART_BYTES)
    closes[-1:] = True

    forms, words_of = _cut(distinct)
    running = words_of.take(encoded.indices)
    before = running.offsets.to_numpy()  # how many words precede each part
    starts = _in_pieces(np.append(0, np.flatnonzero(closes) + 1), before)
    filled = np.flatnonzero(np.diff(before[starts]))
    texts = _slices(data, offsets[starts])
    return Block(
        lowered(forms),
        running.values.to_numpy(),
        np.append(before[starts[filled]], before[-1]),
        lambda at: pc.utf8_trim_whitespace(texts.take(filled[at])).to_numpy(zero_copy_only=False),
    )


def _cut(parts: pa.Array) -> tuple[pa.Array, pa.ListArray]:
    """The distinct words of the parts, and for each part its words as indices into them."""
    simple = _mask(pc.match_substring_regex(parts, SIMPLE_PART))
    others = pa.array(list(map(split_words, parts.filter(~simple).to_pylist())), pa.list_(pa.string()))
    both = pa.concat_arrays([_cut_at_marks(parts.filter(simple)), others])
    words = both.values.dictionary_encode()
    order = np.where(simple, np.cumsum(simple), simple.sum() + np.cumsum(~simple)) - 1
    return words.dictionary, pa.ListArray.from_arrays(both.offsets, words.indices).take(order)


def _cut_at_marks(parts: pa.Array) -> pa.ListArray:
    """What `split_words` gives for simple parts, without a call for each."""
    _, offsets, data = parts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(parts) + 1)
    codes = np.frombuffer(data, np.uint8, offsets[-1])
    marks = IS_MARK.take(codes)
    cuts = np.append(marks | (codes == ord("'")), False) | np.append(False, marks)
    cuts[offsets] = True
    words = _slices(data, np.flatnonzero(cuts).astype(np.int32))
    return pa.ListArray.from_arrays(np.cumsum(cuts, dtype=np.int32)[offsets] - 1, words)


def _full_stops(distinct: pa.Array, parts: Indices) -> Indices:
    """The parts that end a sentence in mid-line: a stop that is no abbreviation's, and then a capital."""
    stops = ~_mask(pc.ascii_is_alnum(distinct))
    stops[stops] = _mask(pc.match_substring_regex(distinct.filter(stops), SENTENCE_END))
    stops[stops] = ~_mask(pc.match_substring_regex(distinct.filter(stops), ABBREVIATION))
    at = np.flatnonzero(stops.take(parts[:-1]))
    following = pa.array(parts[at + 1]).dictionary_encode()
    opens = pc.match_substring_regex(distinct.take(following.dictionary), SENTENCE_START)
    return at[_mask(opens.take(following.indices))]


def _in_pieces(starts: Indices, before: Indices) -> Indices:
    """The parts that start a sentence, and those that start a further piece of a long one."""
    extra = np.maximum(np.diff(before[starts]) - 1, 0) // PIECE_WORDS
    cuts = np.repeat(before[starts[:-1]], extra) + PIECE_WORDS * ranges(np.ones_like(extra), extra)
    return np.sort(np.append(starts, np.searchsorted(before, cuts.astype(before.dtype))))


def _slices(data: bytes | pa.Buffer, offsets: Indices) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _mask(flags: pa.Array) -> NDArray[np.bool_]:
    return flags.to_numpy(zero_copy_only=False)
