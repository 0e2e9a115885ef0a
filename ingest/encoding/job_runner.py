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

from ...store.reporting import Advance
from ...store.segments import Segment, SegmentWriter
from ...store.spaces import SpaceWriter
from .batching import Windows
from .jobs import Job, Plan
from .recipe import Recipe

if TYPE_CHECKING:
    from .encoder import Encoder

SEGMENT_SECONDS = 20
SECONDS_BETWEEN_COMMITS = 3
FIRST_SIZE = {"cpu": 4_000, "gpu": 200_000}  # in characters, as all sizes of work are
LARGEST_SIZE = 4_000_000


class Pace:
    """Sizes the next job from the last one's speed, so that a kill loses little on any device."""

    def __init__(self, first: int) -> None:
        self.size = self._first = first

    def observe(self, outcome: Outcome) -> None:
        fitting = outcome.size * SEGMENT_SECONDS / max(outcome.seconds, 1e-3)
        most = min(16 * max(outcome.size, self._first), LARGEST_SIZE)
        self.size = int(min(max(fitting, self._first / 8), most))


@dataclass(frozen=True)
class Outcome:
    segment: Segment
    size: int
    seconds: float
    targets: int
    without_pieces: int
    unknown_pieces: int
    precision: str
    start_token: str | None


@dataclass
class Tally:
    """What a run did. `seconds` leaves out loading the model."""

    targets: int = 0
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
    return Outcome(
        segment=segment,
        size=job.size,
        seconds=time.perf_counter() - start,
        targets=len(windows.has_pieces),
        without_pieces=int((~windows.has_pieces).sum()),
        unknown_pieces=int(windows.pieces.are_unknown.sum()),
        precision=encoder.precision,
        start_token=encoder.network.start_token,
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
        self._tally.targets += outcome.targets
        self._tally.without_pieces += outcome.without_pieces
        self._tally.unknown_pieces += outcome.unknown_pieces
        space = self._writer.space
        earlier = space.made_with.precision.split("+") if space.made_with.precision else []
        precisions = "+".join(sorted({*earlier, outcome.precision}))
        made_with = replace(space.made_with, precision=precisions, start_token=outcome.start_token)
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
        pace = Pace(FIRST_SIZE["gpu" if encoder.device.type == "cuda" else "cpu"])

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
