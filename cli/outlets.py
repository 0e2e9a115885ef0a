"""How a result gets out: to the screen, a file, a table of the store or a picture."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..store.reporting import log

TERMINAL_ROWS = 500


@dataclass(frozen=True)
class Outlets:
    """Where a result goes."""

    store: Path | None
    format: str | None
    output: Path | None
    into: str | None
    plot: Path | None
    replace: bool

    def check(self, *, vectors: bool, page: bool) -> None:
        """Refuse a bad destination before the work, not after it."""
        from ..query.exports import PICTURES, TABLE_WRITERS, VECTOR_FILES, check_target

        if self.output:
            check_target(self.output, (*TABLE_WRITERS, *(VECTOR_FILES if vectors else ())))
        if self.plot:
            check_target(self.plot, (*PICTURES, ".html") if page else PICTURES)
        if self.into is not None:
            from ..store.commit import check_name

            check_name(self.store, "table", self.into, self.replace)

    def send(self, result: Any) -> None:
        if self.output:
            result.write(self.output)
            log.info(f"Wrote {len(result):,} rows to %s", self.output)
        if self.into is not None:
            result.into(self.store, self.into, replace=self.replace)
            log.info(f"Saved {len(result):,} rows as table '%s'", self.into)
        if self.plot:
            result.plot(self.plot)
            log.info("Drew %s", self.plot)
        if self.format or not (self.output or self.into):
            show(result, self.format)


def show(result: Any, format: str | None = None) -> None:
    """Unless a format is asked for, a terminal gets only the brief columns of a table that is too wide for it."""
    if format in (None, "table"):
        from ..query.display import brief_text, table_text

        terminal = sys.stdout.isatty()
        width = shutil.get_terminal_size().columns if terminal or "COLUMNS" in os.environ else None
        if terminal and width and format is None:
            print(brief_text(result.table, result.brief, TERMINAL_ROWS, width))
        else:
            print(table_text(result.table, TERMINAL_ROWS if terminal else None, width))
    else:
        from ..query.exports import write_text

        write_text(result.table, sys.stdout, format)
    sys.stdout.flush()
