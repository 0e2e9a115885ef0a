"""Frames: sentences with a gap, which give each word of a list its contexts without a corpus."""

from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from ...store.errors import LexstoreError
from ..contexts import Draw, Sentences
from ..readers.sentences import Sentence, check_limits, cut

GAP = "{}"

# docs/word-vectors.md tells how these were chosen.
BUILT_IN = (
    "I would describe it with the word {}, and so would most people.",
    "Imagine {}.",
    'The word "{}" brings many things to mind.',
    "They were talking about {}.",
)


def checked_frames(frames: str | Sequence[str]) -> list[str]:
    """The frames as a space records them: each once and sorted, since their order changes no mean."""
    given = [frames] if isinstance(frames, str) else list(frames)
    for frame in given:
        if frame.count(GAP) != 1:
            raise LexstoreError(
                f"a frame has one {GAP}, where the word goes, and {frame!r} has {frame.count(GAP) or 'none'}. "
                f'Write it like --frame "The word is {GAP}."'
            )
    return sorted({_tidy(frame) for frame in given})


def framed(words: list[str], frames: Sequence[str]) -> Draw:
    """Each word or phrase in each frame, in the case that it is written in. A blank one gets no context."""
    fillers = [_tidy(word) for word in words]
    lengths = np.array([len(check_limits(cut(text), "--words", i, "word").forms) for i, text in enumerate(fillers, 1)])
    kept = np.flatnonzero(lengths)
    sentences = _FilledFrames([fillers[i] for i in kept], frames)
    words_before_gap = [len(cut(frame.partition(GAP)[0]).forms) for frame in frames]
    return Draw(
        sentences,
        sources=[],
        word=np.repeat(kept, len(frames)),
        sentence=np.arange(len(sentences)),
        first=np.tile(words_before_gap, len(kept)),
        length=np.repeat(lengths[kept], len(frames)),
    )


class _FilledFrames(Sentences):
    """The first word in each frame, then the second, and so on."""

    def __init__(self, fillers: list[str], frames: Sequence[str]) -> None:
        super().__init__([frame.replace(GAP, filler) for filler in fillers for frame in frames])
        self._fillers = fillers
        self._frames = frames

    def __getitem__(self, index: Any) -> Any:
        """The word is cut apart from its frame, so that `{}-like` or `{}s` leaves it a word of its own."""
        word, frame = divmod(int(index), len(self._frames))
        before, _, after = self._frames[frame].partition(GAP)
        sentence = Sentence("", [], [])
        for part in map(cut, (before, self._fillers[word], after)):
            offset = len(sentence.text)
            sentence.text += part.text
            sentence.forms += part.forms
            sentence.spans += [(offset + start, offset + end) for start, end in part.spans]
        return sentence


def _tidy(text: str) -> str:
    return " ".join(normalize("NFC", text).split())
