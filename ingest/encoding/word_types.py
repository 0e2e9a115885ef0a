"""`ingest types`: a vector for each word, as the mean over its contexts."""

from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import xxhash

from ...query.connection import Rows, connect
from ...query.keys import Keys, keys_table
from ...query.results import Result, find_column
from ...store.catalog import Store
from ...store.errors import LexstoreError, listing
from ...store.indexes import ranges
from ...store.reporting import log
from ...store.spaces import continued, growing
from ...store.vectors import StoredSpace
from ..contexts import Draw, draw_contexts
from ..readers.files import byte_blocks
from ..readers.running_text import Files, paths_of
from .alignment import Passage
from .averages import average_tokens
from .job_runner import run_jobs
from .jobs import SENTENCE_COST, TypeJob
from .recipe import Options, Recipe, existing, recipe_for
from .tokens import announce, planned

MOST_JOB_BYTES = 1 << 27  # of the sums that a job holds


def ingest_types(
    store: Store,
    space: str,
    files: Files = (),
    *,
    model: str | Path | None = None,
    words: Rows = None,
    contexts: int = 1000,
    seed: int = 0,
    from_space: str | None = None,
    rows: Rows = None,
    replace: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Result:
    """Make a type space, by encoding or from a stored token space.

    With `model`, it draws up to `contexts` sentences from `files` for each of `words`, and averages as
    it encodes. Calling it again adds the words that the space lacks. `options` are those of `ingest_tokens`.
    With `from_space`, it averages that space's vectors over `rows`, which have `word` and `token_id`.
    """
    paths = paths_of(files) if files else []
    if from_space and rows is not None and not (model or paths or dry_run) and words is None:
        return average_tokens(connect(store), space, from_space, rows, replace=replace)
    if not (model and paths) or words is None or from_space or rows is not None:
        raise LexstoreError("give either --model, --words and text files, or --from and --rows alone.")
    asked = words_in(store, words)
    recipe = recipe_for(model, Options(**options), existing(store, space, replace=replace))
    wanted = recipe.space(store, space, "type", contexts=contexts, seed=seed, text=_fingerprint(paths))

    def plan_for(base: StoredSpace | None) -> tuple[TypePlan, int]:
        """The words to encode, and how many are reused."""
        sound, damaged = _held(base)
        lacking = [word for word in dict.fromkeys([*asked, *damaged]) if word not in sound]
        draw = draw_contexts(paths, lacking, contexts, seed) if lacking else None
        return TypePlan(lacking, draw, recipe), len(sound.intersection(asked))

    if dry_run:
        plan, _ = plan_for(continued(store, wanted, replace=replace))
        return planned(space, recipe, len(plan.words), {"to_encode": len(plan.words), "contexts": plan.contexts})
    with growing(store, wanted, replace=replace) as writer:
        plan, reused = plan_for(writer.base)
        announce(writer.folder, recipe, len(plan.words), "words", plan.contexts)
        tally = run_jobs(plan.next_job, plan.size, recipe, writer)
        if writer.is_empty:
            raise LexstoreError(f"the text has none of the words ({listing(asked)}).")
    counts = {"encoded": len(plan.words), "reused": reused, "without_contexts": len(plan.absent)}
    return Result.of([{"space": space, **counts, "contexts": plan.contexts, **tally.cells()}])


def words_in(store: Store, rows: Rows) -> list[str]:
    """The distinct words of ROWS, in NFC: its column `word`, or its only column."""
    table = keys_table(rows) if isinstance(rows, list | tuple | np.ndarray) else connect(store).rows(rows)
    name = table.column_names[0] if table.num_columns == 1 else find_column(table, "word")
    if name is None or (keys := Keys.of(table, name)).are_tokens:
        raise LexstoreError(f"--words needs a text column named word, and the rows have {listing(table.column_names)}.")
    if not len(keys.members):
        raise LexstoreError("--words names no words.")
    return list(dict.fromkeys(normalize("NFC", word) for word in keys.members.to_pylist()))


def report_absent(words: list[str], draw: Draw | None) -> list[str]:
    """Name the words for which nothing was drawn."""
    found = set(draw.word.tolist()) if draw else set()
    if absent := [word for i, word in enumerate(words) if i not in found]:
        log.warning("%d word(s) do not occur in the text: %s", len(absent), listing(absent, 20))
    return absent


def _held(base: StoredSpace | None) -> tuple[set[str], list[str]]:
    """The words in a space's sound segments, and those in its damaged ones."""
    if base is None:
        return set(), []
    damaged = set(base.damaged_segments())
    held = base.snapshot.fetch("SELECT word, segment FROM lexstore.words WHERE owner = ?", base.owner)
    return {word for word, at in held if at not in damaged}, [word for word, at in held if at in damaged]


def _fingerprint(paths: list[Path]) -> str:
    """Tells one body of text from another by each file's size and first megabytes, without reading it all."""
    digest = xxhash.xxh3_64()
    for path in paths:
        digest.update(next(byte_blocks(path), b"") + str(path.stat().st_size).encode())
    return digest.hexdigest()


class TypePlan:
    """Hands out jobs of whole words, so that each finished segment is final."""

    def __init__(self, words: list[str], draw: Draw | None, recipe: Recipe) -> None:
        self.absent = report_absent(words, draw)
        self.words: list[str] = []
        self.contexts = self.size = self._next = 0
        if draw is not None and len(draw.word):
            self._draw, self._order = draw, np.argsort(draw.word, kind="stable")
            found, firsts = np.unique(draw.word[self._order], return_index=True)
            self.words, self.contexts = [words[i] for i in found], len(draw.word)
            self._bounds = np.append(firsts, self.contexts)
            costs = np.array([len(text) + SENTENCE_COST for text in draw.sentences.texts()])
            self._sizes = np.cumsum([0, *np.add.reduceat(costs[draw.sentence[self._order]], firsts)])
            self.size = int(self._sizes[-1])
        self._most_words = max(1, MOST_JOB_BYTES // (4 * recipe.dim * len(recipe.layers)))

    def next_job(self, size: int) -> TypeJob | None:
        if (first := self._next) == len(self.words):
            return None
        fitting = int(np.searchsorted(self._sizes, self._sizes[first] + max(size, 1)))
        self._next = stop = min(fitting, first + self._most_words, len(self.words))
        draw, chosen = self._draw, self._order[self._bounds[first] : self._bounds[stop]]
        used, sentence = np.unique(draw.sentence[chosen], return_inverse=True)
        passage = Passage.of([draw.sentences[i] for i in used])
        lengths = draw.length[chosen]
        targets = ranges(np.searchsorted(passage.sentence, sentence) + draw.first[chosen], lengths)
        return TypeJob(
            passage.wanting(targets),
            int(self._sizes[stop] - self._sizes[first]),
            self.words[first:stop],
            np.repeat(np.arange(len(chosen)), lengths),
            np.repeat(np.arange(stop - first), np.diff(self._bounds[first : stop + 1])),
        )
