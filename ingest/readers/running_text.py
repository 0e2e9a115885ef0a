"""Raw text of any size as a stream of blocks, each cut into sentences and words.

Text repeats itself, so a block is first split at white space into *parts*. Only the distinct parts meet a
regular expression, and arrays spread what was learnt about them over the block.
"""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...store.casing import fold_array
from ...store.errors import LexstoreError
from ...store.indexes import ranges
from ...store.machine import usable_cores
from ...store.reporting import Advance, log, progress
from .arrays import Indices, mask, pc
from .conllu import read_conllu
from .corpus_file import CorpusFile
from .files import lines, text_blocks, total_bytes
from .sentences import Batch, Sentence
from .words import split_words

BLOCK_CHARS = 1 << 22
PIECE_WORDS = 300  # a longer sentence is cut into pieces of about this many words
MAX_PART_BYTES = 500  # a longer run without white space is data, not language

DOC_TAG = re.compile(r"<(?:doc id=[^\n]*|/doc)>")
# Most parts are one Latin word, perhaps with 's, among marks that are always a word each.
SIMPLE_PART = r"""^[("]*[0-9A-Za-zÀ-ÖØ-öø-ž]+(-[0-9A-Za-z]+)*('s)?[)"]*[.,;:!?]?[)"]*$"""
IS_MARK = np.isin(np.arange(256), list(b'()".,;:!?'))
SENTENCE_END = r"""[.!?…。！？؟।]["'”’»)\]]*$"""
SENTENCE_START = r"""^["'“‘„«(\[¿¡]*[\p{Lu}\p{Lt}\p{Lo}]"""
ABBREVIATION = r"""(^|[.("“])(\pL|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|Gen|Col|Lt|Capt|Sgt|Rev|Sen|Rep|Gov|Fig|vs|cf)\.$"""


@dataclass(frozen=True)
class Block:
    """Consecutive sentences of one file."""

    forms: pa.Array  # case-folded words, with few repeats
    words: Indices  # (words,) the running words, as indices into `forms`
    bounds: Indices  # (sentences + 1,) where each sentence starts in `words`
    sentences: Callable[[Indices], Sequence[Sentence | str]]  # those at some indices; plain text is not yet cut


def read_blocks(files: Sequence[CorpusFile], description: str) -> Iterator[tuple[CorpusFile, Block]]:
    """Stream plain text, WikiExtractor's output and files with a word on each line, in order, with progress."""
    threads = min(usable_cores(), 4)  # more would only wait for the interpreter's lock
    size = total_bytes([file.path for file in files])
    with progress(description, size) as advance, ThreadPoolExecutor(threads) as pool:
        for file in files:
            if not file.is_plain:
                yield from ((file, _treebank_block(batch)) for batch in read_conllu(file, advance))
                continue
            pending: deque[Future[Block]] = deque()
            for text in _resized(_paragraphs(file, advance)):
                pending.append(pool.submit(_text_block, text, file.path))
                if len(pending) > threads:
                    yield file, pending.popleft().result()
            yield from ((file, future.result()) for future in pending)


def sentence_bounds(words: pa.Array, document_starts: Indices) -> Indices:
    """(sentences + 1,) where each starts among words that still have their punctuation, such as `ran.`"""
    encoded = words.dictionary_encode()
    after_stops = _full_stops(encoded.dictionary, encoded.indices.to_numpy()) + 1
    bounds = np.unique(np.concatenate([document_starts, after_stops, [len(words)]]))
    return _in_pieces(bounds, np.arange(len(words) + 1))


def _treebank_block(batch: Batch) -> Block:
    forms = batch.words["form"].combine_chunks().dictionary_encode()
    return Block(fold_array(forms.dictionary), forms.indices.to_numpy(), batch.bounds, lambda at: list(batch.take(at)))


def _paragraphs(file: CorpusFile, advance: Advance) -> Iterator[str]:
    """Runs of whole lines, less what WikiExtractor puts around its articles."""
    path, encoding = file.path, file.encoding
    first = next((line.lstrip() for _, line in lines(path, encoding=encoding) if line.strip()), "")
    if first.startswith('{"'):
        return (_article(line, path, number) for number, line in lines(path, advance, encoding) if line.strip())
    # The tags go wherever they stand, since a dump that was split or joined may start in mid-article.
    return (DOC_TAG.sub("", block) for block in text_blocks(path, advance, encoding))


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
            held, size = [], 0
            start = cut
        held.append(text[start:])
        size += len(text) - start
        if size >= BLOCK_CHARS:
            yield "".join(held)
            held, size = [], 0
    yield "".join(held)


def _text_block(text: str, path: Path) -> Block:
    data = text.encode(errors="replace")  # JSON can spell half of a surrogate pair
    offsets = _part_offsets(data)  # (parts + 1,) in bytes
    encoded = _slices(data, offsets).dictionary_encode()  # each part with the white space after it
    parts = encoded.indices.to_numpy()  # (parts,) as indices into `distinct`
    distinct = pc.utf8_trim(encoded.dictionary, " \n\t\xa0")

    ends_sentence = mask(pc.match_substring(encoded.dictionary, "\n")).take(parts)  # (parts,)
    ends_sentence[_full_stops(distinct, parts)] = True
    overlong = pc.binary_length(distinct).to_numpy() > MAX_PART_BYTES
    if overlong.any():
        dropped = np.flatnonzero(overlong.take(parts))
        ends_sentence[dropped] = True
        ends_sentence[dropped - 1] = True
        distinct = pc.if_else(overlong, "", distinct)
        message = "%s: left out %d runs of over %d bytes with no space. Text needs spaces between its words."
        log.warning(message, path, len(dropped), MAX_PART_BYTES)
    ends_sentence[-1:] = True

    forms, words_of_distinct = _cut(distinct)
    words_of_parts = words_of_distinct.take(encoded.indices)
    words_before = words_of_parts.offsets.to_numpy()  # (parts + 1,)
    first_parts = _in_pieces(np.append(0, np.flatnonzero(ends_sentence) + 1), words_before)  # (sentences + 1,)
    with_words = np.flatnonzero(np.diff(words_before[first_parts]))  # the sentences that are not empty
    texts = _slices(data, offsets[first_parts])
    return Block(
        fold_array(forms),
        words_of_parts.values.to_numpy(),
        np.append(words_before[first_parts[with_words]], words_before[-1]),
        lambda at: pc.utf8_trim_whitespace(texts.take(with_words[at])).to_pylist(),
    )


def _part_offsets(data: bytes) -> Indices:
    """The byte at which each run without white space starts, and then the end."""
    codes = np.frombuffer(data.replace("\xa0".encode(), b"  "), np.uint8)
    is_blank = np.concatenate([[True], (codes == ord(" ")) | (codes == ord("\n")) | (codes == ord("\t"))])
    follows_blank, is_filled = is_blank[:-1], ~is_blank[1:]
    return np.append(np.flatnonzero(follows_blank & is_filled), len(data)).astype(np.int32)


def _cut(parts: pa.Array) -> tuple[pa.Array, pa.ListArray]:
    """The distinct words of the parts, and for each part its words as indices into them."""
    simple = mask(pc.match_substring_regex(parts, SIMPLE_PART))
    others = pa.array(list(map(split_words, parts.filter(~simple).to_pylist())), pa.list_(pa.string()))
    both = pa.concat_arrays([_cut_at_marks(parts.filter(simple)), others])
    words = both.values.dictionary_encode()
    place_in_both = np.where(simple, np.cumsum(simple), simple.sum() + np.cumsum(~simple)) - 1
    return words.dictionary, pa.ListArray.from_arrays(both.offsets, words.indices).take(place_in_both)


def _cut_at_marks(parts: pa.Array) -> pa.ListArray:
    """What `split_words` gives for simple parts, without a call for each."""
    _, offsets, data = parts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(parts) + 1)
    codes = np.frombuffer(data, np.uint8, offsets[-1])
    marks = IS_MARK.take(codes)
    starts_word = np.append(marks | (codes == ord("'")), False)  # (bytes + 1,) at a mark or at 's,
    starts_word[1:] |= marks  # after a mark,
    starts_word[offsets] = True  # and where a part starts
    words = _slices(data, np.flatnonzero(starts_word).astype(np.int32))
    return pa.ListArray.from_arrays(np.cumsum(starts_word, dtype=np.int32)[offsets] - 1, words)


def _full_stops(distinct: pa.Array, parts: Indices) -> Indices:
    """The parts that end a sentence in mid-line: a stop that is no abbreviation's, and then a capital."""
    stops = ~mask(pc.ascii_is_alnum(distinct))
    stops[stops] = mask(pc.match_substring_regex(distinct.filter(stops), SENTENCE_END))
    stops[stops] = ~mask(pc.match_substring_regex(distinct.filter(stops), ABBREVIATION))
    at = np.flatnonzero(stops.take(parts[:-1]))
    following = pa.array(parts[at + 1]).dictionary_encode()
    opens = pc.match_substring_regex(distinct.take(following.dictionary), SENTENCE_START)
    return at[mask(opens.take(following.indices))]


def _in_pieces(starts: Indices, before: Indices) -> Indices:
    """The parts that start a sentence, and those that start a further piece of a long one."""
    extra = np.maximum(np.diff(before[starts]) - 1, 0) // PIECE_WORDS
    cuts = np.repeat(before[starts[:-1]], extra) + PIECE_WORDS * ranges(np.ones_like(extra), extra)
    return np.sort(np.append(starts, np.searchsorted(before, cuts.astype(before.dtype))))


def _slices(data: bytes | pa.Buffer, offsets: Indices) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
