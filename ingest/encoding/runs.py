"""What `ingest tokens` and `ingest types` share: announcing a plan, and running it here or on a cluster."""

import time
from contextlib import closing
from pathlib import Path

from ...query.results import Result
from ...store.errors import counted, require
from ...store.reporting import log, progress, size_text
from ...store.spaces import SpaceWriter, check_room
from .job_runner import Committer, Tally, ThisProcess
from .jobs import Plan
from .recipe import Recipe


def planned(space: str, recipe: Recipe, vectors: int, counts: dict[str, int]) -> Result:
    """What a dry run prints."""
    model = {
        "model": recipe.name,
        "revision": recipe.checkpoint.revision,
        "layers": list(recipe.layers),
        "dim": recipe.dim,
    }
    size = vectors * recipe.bytes_per_vector
    return Result.of([{"space": space, **model, **counts, "bytes": size, "size": size_text(size)}])


def announce(folder: Path, recipe: Recipe, vectors: int, unit: str, sentences: int) -> None:
    """Give a job's size, and refuse it if the disk cannot hold it."""
    if vectors and recipe.layers:
        size = vectors * recipe.bytes_per_vector
        log.info(
            f"Encoding {counted(vectors, unit)} in {counted(sentences, 'sentence')}, "
            f"{counted(len(recipe.layers), 'layer')} of {recipe.dim:,} dimensions: {size_text(size)} on disk"
        )
        check_room(folder, size)


def run_jobs(plan: Plan, recipe: Recipe, writer: SpaceWriter) -> Tally:
    """Encode all of a plan's jobs into a space."""
    tally = Tally()
    if not plan.size:
        return tally
    start = time.perf_counter()
    if recipe.options.cluster or "," in recipe.options.device:
        require("distributed", "cluster")
        from .cluster import Workers

        workers = Workers(plan, recipe, writer)
    else:
        workers = ThisProcess(plan, recipe, writer)
    with closing(workers):
        workers.start()
        tally.load_seconds = time.perf_counter() - start
        with progress("Encoding", plan.size) as advance, closing(Committer(writer, tally)) as committer:
            for outcome in workers.outcomes(advance):
                committer.add(outcome)
        tally.seconds = time.perf_counter() - start - tally.load_seconds
    return tally
