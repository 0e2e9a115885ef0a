"""`python -m benchmarks [MODULE | MODULE.FUNCTION]...` runs benchmarks and prints a Markdown table.

A benchmark is a function `bench_*(scratch: Path)` that yields figures.
"""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

print("| Work | lexstore | Baseline | Ratio | Goal |\n|---|---|---|---|---|")
for wanted in sys.argv[1:] or [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]:
    module, _, only = wanted.partition(".")
    if module in ("__main__", "growth"):
        continue
    for name, benchmark in list(vars(importlib.import_module(f"benchmarks.{module}")).items()):
        if name.startswith(f"bench_{only}"):
            with tempfile.TemporaryDirectory() as scratch:
                for figure in benchmark(Path(scratch)):
                    goal = f"{figure.goal:.3g}" + ("" if figure.ratio >= figure.goal else " (missed)")
                    cells = figure.work, figure.ours, figure.baseline, f"{figure.ratio:.3g}", goal
                    print("| " + " | ".join(cells) + " |", flush=True)
