"""Working through jobs, here or on a cluster, and committing each segment as it is finished."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from ...store.errors import require
from ...store.reporting import Advance, progress
from ...store.segments import Segment, SegmentWriter
from ...store.spaces import SpaceWriter
from .batching import Windows
from .jobs import Job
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
        self.size = self._least = first

    def observe(self, outcome: Outcome) -> None:
        fitting = outcome.size * SEGMENT_SECONDS / max(outcome.seconds, 1e-3)
        self.size = int(min(max(fitting, self._least / 8), 16 * max(outcome.size, self._least), LARGEST_SIZE))


# Gives the next job, of about so many characters, or None when there is no more.
NextJob = Callable[[int], Job | None]


@dataclass(frozen=True)
class Outcome:
    segment: Segment
    size: int
    seconds: float
    targets: int
    without_pieces: int
    unknown_pieces: int
    precision: str | None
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
    counts = len(windows.has_pieces), int((~windows.has_pieces).sum()), windows.pieces.unknown
    seconds = time.perf_counter() - start
    return Outcome(segment, job.size, seconds, *counts, encoder.precision, encoder.network.start_token)


def run_jobs(next_job: NextJob, total: int, recipe: Recipe, writer: SpaceWriter) -> Tally:
    """Encode jobs of `total` characters in all into a space."""
    tally = Tally()
    if not total:
        return tally
    start = time.perf_counter()
    if recipe.options.cluster or "," in recipe.options.device:
        require("distributed", "cluster")
        from .cluster import Workers

        workers = Workers(recipe, writer)
    else:
        workers = ThisProcess(recipe, writer)
    with closing(workers):
        workers.start()
        tally.load_seconds = time.perf_counter() - start
        with progress("Encoding", total) as advance, closing(Committer(writer, tally)) as committer:
            for outcome in workers.outcomes(next_job, total, advance):
                committer.add(outcome)
        tally.seconds = time.perf_counter() - start - tally.load_seconds
    return tally


class Committer:
    """Commits on a thread of its own, since that is slow in a large store. Each commit takes all that is ready."""

    def __init__(self, writer: SpaceWriter, tally: Tally) -> None:
        self._writer, self._tally = writer, tally
        self._thread, self._closing = ThreadPoolExecutor(1), Event()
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
        writer, tally = self._writer, self._tally
        if not self._ready:
            return
        while self._ready:
            outcome = self._ready.popleft()
            tally.targets += outcome.targets
            tally.without_pieces += outcome.without_pieces
            tally.unknown_pieces += outcome.unknown_pieces
            made_with = writer.space.made_with
            precisions = {*made_with.get("precision", "").split("+"), outcome.precision or ""} - {""}
            learnt = {"precision": "+".join(sorted(precisions)), "start_token": outcome.start_token}
            writer.space = replace(writer.space, made_with=made_with | learnt)
            writer.add(outcome.segment)
        writer.commit()
        self._closing.wait(SECONDS_BETWEEN_COMMITS)


class ThisProcess:
    def __init__(self, recipe: Recipe, writer: SpaceWriter) -> None:
        self._recipe, self._writer = recipe, writer

    def start(self) -> None:
        from .encoder import Encoder

        self._encoder = Encoder(self._recipe, self._recipe.options.device)

    def close(self) -> None:
        self.__dict__.pop("_encoder", None)

    def outcomes(self, next_job: NextJob, total: int, advance: Advance) -> Iterator[Outcome]:
        encoder = self._encoder
        pace = Pace(FIRST_SIZE["gpu" if encoder.device.type == "cuda" else "cpu"])

        def prepared(size: int) -> tuple[Job, Windows] | None:
            job = next_job(size)
            return (job, encoder.prepare(job.passage)) if job else None

        with ThreadPoolExecutor(1) as ahead:  # the next job is tokenized while this one runs
            upcoming = ahead.submit(prepared, pace.size)
            while current := upcoming.result():
                upcoming = ahead.submit(prepared, pace.size)
                outcome = perform(*current, encoder, self._writer.folder, self._writer.lock, advance)
                pace.observe(outcome)
                yield outcome
