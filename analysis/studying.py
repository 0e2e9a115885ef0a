"""`study`: every experiment of a paper, on stored spaces, as a report."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args

from ..query.connection import Connection, one_snapshot, several
from ..query.results import Result
from ..query.selections import stored_names
from ..store.errors import LexstoreError, check_choice
from ..store.reporting import log
from .studies.report import write_report
from .studies.report_items import Figure, Heading

Paper = Literal["proietti", "chersoni"]
LIBRARIES = ("lexstore", "duckdb", "numpy", "scipy")


@one_snapshot
def study(db: Connection, paper: Paper, spaces: str | Sequence[str], *, folder: str | Path, seed: int = 0) -> Result:
    """Write `report.html`, `tables/`, `figures/` and `provenance.json` into `folder`, and list what is there.

    It needs no model. If data sets or vectors are missing, the error names them all, with their commands.
    """
    check_choice("paper", paper, get_args(Paper))
    folder = Path(folder)
    names = several(spaces)
    program = import_module(f".studies.{paper}", __package__)
    if not names:
        raise LexstoreError("name at least one space.")
    subjects = program.prepare(db, names)
    folder.mkdir(parents=True, exist_ok=True)
    exhibits = []
    with _warnings_once() as left_out:
        sections = (program.paper, program.calibrated, program.beyond)
        for exhibit in chain.from_iterable(section(db, subjects, seed) for section in sections):
            exhibits.append(exhibit)
            if isinstance(exhibit, Heading) and exhibit.title:
                log.getChild("study").info(exhibit.title)
    record = _record(db, paper, names, program.DATASETS, seed) | {"left_out": left_out}
    write_report(folder, program.TITLE, program.CITATION, exhibits, record)
    log.info("Wrote %s", folder / "report.html")
    return Result.of(
        {
            "file": f"figures/{e.name}.pdf" if isinstance(e, Figure) else f"tables/{e.name}.csv",
            "caption": e.caption,
        }
        for e in exhibits
        if not isinstance(e, Heading) and e.caption
    )


@contextmanager
def _warnings_once() -> Iterator[list[str]]:
    """Dozens of analyses would each name their features and folds. Keep and collect their warnings, once each."""
    seen: list[str] = []

    def is_news(record: logging.LogRecord) -> bool:
        if new := record.levelno >= logging.WARNING and record.getMessage() not in seen:
            seen.append(record.getMessage())
        return new

    log.addFilter(is_news)
    try:
        yield seen
    finally:
        log.removeFilter(is_news)


def _record(db: Connection, paper: str, names: list[str], datasets: Sequence[str], seed: int) -> dict[str, Any]:
    used = [name for text in names for name in stored_names(text)]
    spaces = db.sql("FROM spaces WHERE list_contains(?, name)", [used]).to_arrow_table().to_pylist()
    return {
        "study": paper,
        "arguments": names,
        "seed": seed,
        **{library: version(library) for library in LIBRARIES},
        "store_id": db.snapshot.store_id,
        "datasets": list(datasets),
        "spaces": [space | {"settings": json.loads(space["settings"])} for space in spaces],
    }
