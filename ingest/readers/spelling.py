"""From a treebank's words back to its sentences as they were written, and to each word's place in them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .arrays import Indices, mask, pc
from .sentences import Span

NO_SPACE = "SpaceAfter=No"


@dataclass(frozen=True)
class Multiword:
    """One written token for the words from `first` up to `stop`: `don't`, or German `im` for `in dem`."""

    first: int
    stop: int
    form: str
    misc: str


@dataclass(frozen=True)
class Spelt:
    texts: pa.Array  # (sentences,)
    starts: Indices  # (words,) in characters of its sentence's text
    ends: Indices
    rewritten: list[int]  # the sentences whose stated text their words do not spell


def spell(forms: pa.Array, misc: pa.Array, bounds: Indices, multiwords: list[Multiword], stated: pa.Array) -> Spelt:
    """`forms` and `misc` are (words,), `bounds` has where each sentence starts in them, and `stated` its `# text`."""
    tokens, has_space = _written_tokens(forms, misc, multiwords)
    has_space[bounds[1:] - 1] = False
    spaced = pc.binary_join_element_wise(tokens, pc.if_else(has_space, " ", ""), "")
    texts = pc.binary_join(pa.ListArray.from_arrays(bounds, spaced), "")
    lengths = pc.utf8_length(tokens).to_numpy()
    starts = np.cumsum(lengths + has_space) - lengths - has_space
    starts = (starts - np.repeat(starts[bounds[:-1]], np.diff(bounds))).astype(np.int32)

    # A stated text that differs only in its white space is the better one.
    differs = mask(pc.and_(pc.not_equal(stated, texts), pc.not_equal(stated, "")).fill_null(False))
    rewritten = []
    for sentence in np.flatnonzero(differs):
        first, stop = bounds[sentence : sentence + 2]
        if spans := _spans(stated[sentence].as_py(), tokens[first:stop].to_pylist()):
            starts[first:stop] = [start for start, _ in spans]
        else:
            differs[sentence] = False
            rewritten.append(sentence)

    ends = starts + lengths
    for token in multiwords:
        parts, start = forms[token.first : token.stop].to_pylist(), starts[token.first]
        is_divided = "".join(parts) == token.form
        spans = _spans(token.form, parts) if is_divided else [(0, len(token.form))] * len(parts)
        starts[token.first : token.stop], ends[token.first : token.stop] = start + np.transpose(spans)
    return Spelt(pc.if_else(differs, stated, texts), starts, ends, rewritten)


def _written_tokens(forms: pa.Array, misc: pa.Array, multiwords: list[Multiword]) -> tuple[pa.Array, np.ndarray]:
    """What is written for each word, and whether a space follows. A multiword token stands for its first word."""
    has_space = ~mask(pc.match_substring(misc, NO_SPACE).fill_null(False))
    is_part = np.zeros(len(forms), bool)
    written: list[str] = []
    for token in multiwords:
        is_part[token.first : token.stop] = True
        written += [token.form] + [""] * (token.stop - token.first - 1)
        has_space[token.first : token.stop] = False
        has_space[token.stop - 1] = NO_SPACE not in token.misc
    return pc.replace_with_mask(forms, is_part, pa.array(written, pa.string())), has_space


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
