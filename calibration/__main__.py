"""`python -m calibration [TEXT]` runs the cells whose names have TEXT, and prints the table of docs/methods.md."""

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from lexstore.analysis.solvers.parallel import cores

from . import on_a_store, on_arrays, on_geometry
from .designs import PLANS
from .judging import Cell, Verdict, judge

REPEATS, FRESH_REPEATS = 400, 2_000


def verdicts_of(cell: Cell) -> list[Verdict]:
    """Among so many figures some fail by chance, so each that fails is judged again on fresh repeats alone."""
    with threadpool_limits(1):
        verdicts = judge(cell, range(REPEATS))
        if all(verdict.passes for verdict in verdicts):
            return verdicts
        fresh = judge(cell, range(REPEATS, REPEATS + FRESH_REPEATS))
    return [first if first.passes else again for first, again in zip(verdicts, fresh, strict=True)]


def worst(verdicts: list[Verdict]) -> str:
    """The worst share, and the greatest width, of any cell."""
    if not verdicts:
        return ""
    shares = np.array([verdict.share for verdict in verdicts])
    share = shares.max() if verdicts[0].kind == "false alarms" else shares.min()
    return str(Verdict("", "", share, max(verdict.width for verdict in verdicts)))


def table(found: dict[tuple[str, str], dict[str, list[Verdict]]], plans: list[str]) -> str:
    """`found` has, for each kind and figure, the verdicts under each plan."""
    lines = [["Figure", "Measure", *(plan or "Worst cell" for plan in plans)], ["---"] * (2 + len(plans))]
    for (kind, figure), by_plan in sorted(found.items(), key=lambda item: item[0][0]):
        if any(plan in by_plan for plan in plans):
            lines.append([figure, kind, *(worst(by_plan.get(plan, [])) for plan in plans)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(wanted: str = "") -> None:
    every_cell = (*on_arrays.cells(), *on_geometry.cells(), *on_a_store.cells())
    cells = [cell for cell in every_cell if wanted in f"{cell.rows} {cell.plan}"]
    found, failures = defaultdict(lambda: defaultdict(list)), 0
    with ProcessPoolExecutor(cores()) as pool:
        for cell, verdicts in zip(cells, pool.map(verdicts_of, cells), strict=True):
            for verdict in verdicts:
                mark = "" if verdict.passes else "  FAILS"
                print(f"{cell.rows}; {cell.plan}; {verdict.figure}; {verdict.kind}: {verdict}{mark}", file=sys.stderr)
                found[verdict.kind, verdict.figure][cell.plan].append(verdict)
                failures += not verdict.passes
    print(table(found, list(PLANS)), table(found, [""]), sep="\n\n")
    sys.exit(f"{failures} figure(s) failed." if failures else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
