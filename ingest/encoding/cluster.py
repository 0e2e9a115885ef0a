"""Encoding on Dask workers. Each loads the model once and writes its own segments; only the client commits."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask.config
from distributed import Client, KilledWorker, LocalCluster, as_completed, get_worker

from ...store.errors import LexstoreError
from ...store.machine import usable_cores
from ...store.reporting import Advance, log
from ...store.spaces import SpaceWriter
from .job_runner import Outcome, Pace, first_size_on_a_cpu, perform
from .jobs import Job, Plan
from .recipe import Recipe

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 15

_one_at_a_time = threading.Lock()  # a worker may have many threads, and has one model


@lru_cache(maxsize=1)
def _encoder(recipe: Recipe, sample: tuple[str, ...], worker: object) -> Any:
    """The model of this process. Workers that the client started are numbered, and take a device each."""
    from .encoder import Encoder

    devices = recipe.options.device.split(",")
    number = worker if isinstance(worker, int) else 0
    return Encoder(recipe, devices[number % len(devices)].strip(), sample)


def _load(recipe: Recipe, sample: tuple[str, ...], dask_worker: Any) -> None:
    with _one_at_a_time:
        _encoder(recipe, sample, dask_worker.name)


def _work(job: Job, recipe: Recipe, sample: tuple[str, ...], folder: Path, lock: str) -> Outcome:
    if not (folder / "locks" / lock).exists():
        raise LexstoreError(f"a worker cannot see {folder}. Put the store on a file system that all share.")
    with _one_at_a_time:
        encoder = _encoder(recipe, sample, get_worker().name)
        return perform(job, encoder.prepare(job.passage), encoder, folder, lock, lambda _: None)


class Workers:
    """The workers of `--cluster`, or one new worker for each device of `--device`."""

    def __init__(self, plan: Plan, recipe: Recipe, writer: SpaceWriter) -> None:
        self._plan = plan
        self._recipe = recipe
        self._writer = writer
        self._open = ExitStack()

    def start(self) -> None:
        options = self._recipe.options
        if options.cluster and "," in options.device:
            raise LexstoreError("with --cluster, --device names one device. Start a worker for each GPU.")
        try:
            address = options.cluster or self._open.enter_context(_local_cluster(options.device.count(",") + 1))
            self._client: Any = self._open.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise LexstoreError(f"cannot reach a Dask scheduler at {options.cluster}: {error}") from error
        if not self._client.nthreads():
            log.warning("Waiting for a worker to join %s", options.cluster)
            self._client.wait_for_workers(1)
        if not options.cluster:  # a cluster's workers come and go, and load the model with their first job
            for failure in self._client.run(_load, self._recipe, self._plan.sample, on_error="return").values():
                if failure:
                    raise failure

    def close(self) -> None:
        self._open.close()

    def outcomes(self, advance: Advance) -> Iterator[Outcome]:
        """Dask runs the job of a worker that died on another; its half-written files are swept up later."""
        client = self._client
        shared = (self._recipe, self._plan.sample, self._writer.folder, self._writer.lock)
        pace = Pace(first_size_on_a_cpu(self._recipe), surprisal=self._recipe.options.surprisal)
        running = as_completed(loop=client.loop)
        left = self._plan.size
        while True:
            slots = 2 * max(len(client.nthreads()), 1)  # each worker has a job waiting
            while running.count() < slots:
                # Jobs shrink toward the end, so that all workers finish together.
                size = max(min(pace.size, left // slots), pace.size // 16, pace.least)
                if not (job := self._plan.next_job(size)):
                    break
                running.add(client.submit(_work, job, *shared, pure=False))
                left -= job.size
            if running.is_empty():
                return
            try:
                outcome = next(running).result()
            except KilledWorker as error:
                raise LexstoreError(
                    "workers keep dying on one job, perhaps for lack of memory. What they finished is kept."
                ) from error
            pace.observe(outcome)
            advance(outcome.size)
            yield outcome


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    # By default Dask has malloc hand back every freed block, so that each batch faults its memory in anew.
    threads = max(1, usable_cores() // workers)
    environment = {"MALLOC_TRIM_THRESHOLD_": None, "OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    settings = {"distributed.nanny.pre-spawn-environ": environment, "distributed.worker.profile.enabled": False}
    with (
        dask.config.set(settings),
        patch.dict(os.environ),  # Dask passes the environment on by changing ours
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster
