"""Working through jobs at a steady pace, and committing each segment as it is finished."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from ...store.provenance import MadeWith
from ...store.reporting import Advance
from ...store.segments import Segment, SegmentWriter
from ...store.spaces import SpaceWriter
from .batching import Windows
from .jobs import Job, Plan, TokenJob
from .recipe import Recipe

if TYPE_CHECKING:
    from .encoder import Encoder

SEGMENT_SECONDS = 20
SECONDS_BETWEEN_COMMITS = 3
FIRST_SIZE = {"cpu": 4_000, "gpu": 200_000}  # in characters, as all sizes of work are
LARGE_MODEL = 24 * 1_024**2  # BERT-large's layers times its width squared
LARGEST_SIZE = 4_000_000
MOST_GROWTH = 16  # times, from one job to the next
LEAST_WINDOWS = 4  # in a job that is part of a document, since the window at each of its ends is run twice
CHARACTERS_PER_PIECE = 4


def first_size_on_a_cpu(recipe: Recipe) -> int:
    """A small model starts with more, since a job of a few batches cannot fill them."""
    if recipe.options.surprisal:  # which may take far longer than the model's size suggests
        return FIRST_SIZE["cpu"]
    times_smaller = LARGE_MODEL // (max(recipe.depth, 1) * recipe.dim**2)
    return min(FIRST_SIZE["cpu"] * min(max(times_smaller, 1), MOST_GROWTH), LARGEST_SIZE)


class Pace:
    """Sizes the next job from the last one's speed, so that a kill loses little on any device."""

    def __init__(self, first: int, *, surprisal: bool = False) -> None:
        self._first = first // 8 if surprisal else first  # a masked model needs a pass for each piece
        self.size = self._first
        self.least = 0  # a smaller job would spend its time on context

    def observe(self, outcome: Outcome) -> None:
        at_this_speed = outcome.size * SEGMENT_SECONDS / max(outcome.seconds, 1e-3)
        # One job's time may be a fluke, so the size neither collapses nor leaps.
        smallest = self._first / 8
        largest = min(MOST_GROWTH * max(outcome.size, self._first), LARGEST_SIZE)
        size = int(min(max(at_this_speed, smallest), largest))
        self.least = min(LEAST_WINDOWS * CHARACTERS_PER_PIECE * outcome.shared_window, LARGEST_SIZE)
        self.size = max(size, self.least)


@dataclass(frozen=True)
class Outcome:
    segment: Segment
    size: int
    seconds: float
    without_pieces: int
    unknown_pieces: int
    made_with: MadeWith  # what only the loaded model can tell
    shared_window: int = 0  # the pieces in the longest window that another job may have to run too


@dataclass
class Tally:
    """What a run did. `seconds` leaves out loading the model."""

    without_pieces: int = 0
    unknown_pieces: int = 0
    load_seconds: float = 0.0
    seconds: float = 0.0

    def cells(self) -> dict[str, float]:
        """The columns that the results of `ingest tokens` and `ingest types` share."""
        return {name: getattr(self, name) for name in ("unknown_pieces", "seconds", "load_seconds")}


def perform(job: Job, windows: Windows, encoder: Encoder, folder: Path, lock: str, advance: Advance) -> Outcome:
    """Encode one job into one segment. A worker runs this very function."""
    start = time.perf_counter()
    segment = job.write(encoder, windows, SegmentWriter(folder, lock), advance)
    surprisal = None
    if encoder.recipe.options.surprisal:
        surprisal = "causal" if encoder.network.limits.causal else "masked"
    # A masked model runs a window for each piece anyway, so small jobs cost it nothing.
    shares_windows = job.passage.documents is not None and surprisal != "masked"
    return Outcome(
        segment=segment,
        size=job.size,
        seconds=time.perf_counter() - start,
        without_pieces=int((job.is_new & ~windows.has_pieces).sum()) if isinstance(job, TokenJob) else 0,
        unknown_pieces=int(windows.pieces.are_unknown.sum()),
        made_with=MadeWith(precision=encoder.precision, start_token=encoder.network.start_token, surprisal=surprisal),
        shared_window=int(windows.lengths.max(initial=0)) if shares_windows else 0,
    )


class Committer:
    """Commits on a thread of its own, since that is slow in a large store. Each commit takes all that is ready."""

    def __init__(self, writer: SpaceWriter, tally: Tally) -> None:
        self._writer = writer
        self._tally = tally
        self._thread = ThreadPoolExecutor(1)
        self._closing = Event()
        self._ready: deque[Outcome] = deque()
        self._commits: deque[Future[None]] = deque()

    def add(self, outcome: Outcome) -> None:
        self._ready.append(outcome)
        self._commits.append(self._thread.submit(self._commit))
        while self._commits and self._commits[0].done():
            self._commits.popleft().result()

    def close(self) -> None:
        self._closing.set()
        self._thread.shutdown()
        for commit in self._commits:
            commit.result()

    def _commit(self) -> None:
        if not self._ready:
            return
        while self._ready:
            self._take(self._ready.popleft())
        self._writer.commit()
        self._closing.wait(SECONDS_BETWEEN_COMMITS)

    def _take(self, outcome: Outcome) -> None:
        self._tally.without_pieces += outcome.without_pieces
        self._tally.unknown_pieces += outcome.unknown_pieces
        space = self._writer.space
        records = (space.made_with, outcome.made_with)  # a space made on several devices has `float16+float32`
        precisions = {name for record in records if record.precision for name in record.precision.split("+")}
        made_with = replace(space.made_with.updated(outcome.made_with), precision="+".join(sorted(precisions)))
        self._writer.space = replace(space, made_with=made_with)
        self._writer.add(outcome.segment)


class ThisProcess:
    """Does what `cluster.Workers` does, without workers."""

    def __init__(self, plan: Plan, recipe: Recipe, writer: SpaceWriter) -> None:
        self._plan = plan
        self._recipe = recipe
        self._writer = writer

    def start(self) -> None:
        from .encoder import Encoder

        self._encoder = Encoder(self._recipe, self._recipe.options.device, self._plan.sample)

    def close(self) -> None:
        """Let go of the model, which a notebook's traceback would otherwise keep on the device."""
        if hasattr(self, "_encoder"):
            del self._encoder

    def outcomes(self, advance: Advance) -> Iterator[Outcome]:
        encoder = self._encoder
        encoder.expect(self._plan.size // CHARACTERS_PER_PIECE)
        first_size = FIRST_SIZE["gpu"] if encoder.device.type == "cuda" else first_size_on_a_cpu(self._recipe)
        pace = Pace(first_size, surprisal=self._recipe.options.surprisal)

        def prepared(size: int) -> tuple[Job, Windows] | None:
            job = self._plan.next_job(size)
            return (job, encoder.prepare(job.passage)) if job else None

        with ThreadPoolExecutor(1) as ahead:  # the next job is tokenized while this one runs
            upcoming = ahead.submit(prepared, pace.size)
            while current := upcoming.result():
                upcoming = ahead.submit(prepared, pace.size)
                outcome = perform(*current, encoder, self._writer.folder, self._writer.lock, advance)
                pace.observe(outcome)
                yield outcome
