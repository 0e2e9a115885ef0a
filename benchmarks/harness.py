"""What every benchmark shares: the data folder, timing, and the line that it reports."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LEXSTORE = str(Path(sys.executable).with_name("lexstore"))


@dataclass(frozen=True)
class Figure:
    """One measurement beside its baseline. `ratio` is oriented so that more is better."""

    work: str
    ours: str
    baseline: str
    ratio: float
    goal: float


def race(work: str, ours: float, peer: str, theirs: float, goal: float) -> Figure:
    """The figure for two timings, in seconds."""
    return Figure(work, f"{ours:.3g} s", f"{peer}: {theirs:.3g} s", theirs / ours, goal)


def data(name: str) -> Path:
    """A file or folder of the real data, which `$LEXSTORE_DATA` holds (docs/development.md)."""
    if "LEXSTORE_DATA" not in os.environ:
        sys.exit("The benchmarks need real data. Set LEXSTORE_DATA, as docs/development.md says.")
    return Path(os.environ["LEXSTORE_DATA"]) / name


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The best time of `repeats` calls, and the last result."""
    best, result = float("inf"), None
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_bytes: int
    output: str


def process(*command: object, repeats: int = 1) -> Process:
    """Run a whole process: its best time, and its peak resident memory."""

    def run() -> list[str]:
        # A child's peak memory starts from its parent's, so a small process stands in between.
        done = subprocess.run([sys.executable, "-S", "-c", MEASURE, *map(str, command)], capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return done.stdout.decode().rsplit("\n", 1)

    runs = [run() for _ in range(repeats)]
    seconds, peak = min(tuple(map(float, measured.split())) for _, measured in runs)
    return Process(seconds, int(peak) * (1 if sys.platform == "darwin" else 1024), runs[-1][0])


MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("\\n", time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, end="")
"""
