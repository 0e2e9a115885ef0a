"""The parts of documents that a model reads.

A long document is cut into stretches, and the model reads each with a margin of the text around it. The cuts depend
on the document alone. So a word gets the same numbers whichever job it falls into, and no job has to hold a book.
"""

from dataclasses import dataclass

import numpy as np

from ...store.indexes import ranges
from .alignment import MARGIN_CHARACTERS, STRETCH_CHARACTERS


@dataclass(frozen=True)
class Stretches:
    """A *line* is a sentence's number when the documents are laid end to end."""

    of_line: np.ndarray  # (lines,): the stretch that each belongs to
    first: np.ndarray  # (stretches,): the first line to read, with the margin
    stop: np.ndarray  # (stretches,): the line after the last to read

    def lines_of(self, stretches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lines to read for some stretches, and the stretch that each is read for.

        A line in the margin of one stretch may come a second time, as a line of the next.
        """
        counts = self.stop[stretches] - self.first[stretches]
        return ranges(self.first[stretches], counts), np.repeat(stretches, counts)


def stretches_of(document: np.ndarray, offsets: np.ndarray) -> Stretches:
    """`document` numbers each line's, ascending. `offsets`, (lines + 1,), counts the characters before each line."""
    # These have an entry for each line.
    document_first = np.searchsorted(document, document, "left")
    document_stop = np.searchsorted(document, document, "right")
    number = (offsets[:-1] - offsets[document_first]) // STRETCH_CHARACTERS  # of its stretch, within its document
    begins = (np.diff(document, prepend=-1) != 0) | (np.diff(number, prepend=-1) != 0)

    # These have one for each stretch: the bounds of its own lines, and then those with its margins.
    own_first = np.flatnonzero(begins)
    own_stop = np.append(own_first, len(document))[1:]
    first = np.searchsorted(offsets, offsets[own_first] - MARGIN_CHARACTERS, "right") - 1
    stop = np.searchsorted(offsets, offsets[own_stop] + MARGIN_CHARACTERS, "left")
    return Stretches(
        of_line=np.cumsum(begins) - 1,
        first=np.maximum(first, document_first[own_first]),
        stop=np.minimum(stop, document_stop[own_first]),
    )
