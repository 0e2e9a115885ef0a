"""The contexts of some words, drawn or framed, as jobs."""

import numpy as np

from ...store.indexes import ranges
from ..contexts import Draw
from .alignment import Passage
from .jobs import SENTENCE_COST, TypeJob, job_end, spread_sample
from .recipe import Recipe

MOST_JOB_BYTES = 1 << 27  # of the sums that a job holds


class TypePlan:
    """Hands out jobs of whole words, so that each finished segment is final. `words` are those with a context."""

    def __init__(self, words: list[str], draw: Draw | None, recipe: Recipe, *, is_framed: bool) -> None:
        self.words: list[str] = []
        self.sample: tuple[str, ...] = ()
        self.contexts = self.size = self._next = 0
        if draw is None or not len(draw.word):
            return
        self._most_words = max(1, MOST_JOB_BYTES // (4 * recipe.dim * len(recipe.layers)))
        self._draw = draw
        self.contexts = len(draw.word)

        # Word i has the contexts `_order[_bounds[i] : _bounds[i + 1]]`, and `_sizes[i]` is the work before it.
        self._order = np.argsort(draw.word, kind="stable")
        found, firsts = np.unique(draw.word[self._order], return_index=True)
        self._bounds = np.append(firsts, self.contexts)
        self.words = [words[i] for i in found]
        texts = list(draw.sentences.texts())
        costs = np.array([len(text) + SENTENCE_COST for text in texts])
        self._sizes = np.cumsum([0, *np.add.reduceat(costs[draw.sentence[self._order]], firsts)])
        self.size = int(self._sizes[-1])
        # A frame's own words would hide that the tokenizer knows none of those in the list.
        self.sample = spread_sample(self.words if is_framed else texts)

    def next_job(self, size: int) -> TypeJob | None:
        first = self._next
        if first == len(self.words):
            return None
        stop = self._next = min(job_end(self._sizes, first, size), first + self._most_words)

        draw = self._draw
        contexts = self._order[self._bounds[first] : self._bounds[stop]]
        used, sentence = np.unique(draw.sentence[contexts], return_inverse=True)
        passage = Passage.of([draw.sentences[i] for i in used])
        lengths = draw.length[contexts]
        targets = ranges(np.searchsorted(passage.sentence, sentence) + draw.first[contexts], lengths)
        return TypeJob(
            passage.wanting(targets),
            size=int(self._sizes[stop] - self._sizes[first]),
            words=self.words[first:stop],
            context=np.repeat(np.arange(len(contexts)), lengths),
            word=np.repeat(np.arange(stop - first), np.diff(self._bounds[first : stop + 1])),
        )
