"""What a study needs of a store, so that all that is missing can be named at once."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...query.commands import encoding_command, model_options, program
from ...query.connection import Connection
from ...query.lookup import Lookup
from ...query.selections import Selection, select_one, stored_names
from ...store.errors import LexstoreError
from ...store.space_index import NOT_ENCODED
from ...store.vectors import StoredSpace
from .published import paper_name


@dataclass(frozen=True)
class Subject:
    """One SPACE in a study, under the name that the user gave it."""

    name: str
    selection: Selection

    @property
    def spaces(self) -> list[StoredSpace]:
        return [part.stored for part in self.selection.parts if part.stored]

    @property
    def has_tokens(self) -> bool:
        return any(stored.space.kind == "token" for stored in self.spaces)

    @property
    def in_paper(self) -> str | None:
        return paper_name(self.selection)

    @property
    def dim(self) -> int:
        return sum(part.stored.dim(part.layers[0]) if part.stored else part.random_dim for part in self.selection.parts)

    @property
    def every_layer(self) -> str | None:
        """The SPACE that sweeps its layers, if it has several."""
        [part, *others] = self.selection.parts
        if others or not part.stored or len(part.stored.space.layers) == 1:
            return None
        return f"{part.stored.space.name}@all"


class Prerequisites:
    """Collects what is missing, each with the command that adds it."""

    def __init__(self, db: Connection, datasets: Mapping[str, str]) -> None:
        """`datasets` has a table, or a corpus, by which to tell that each is there."""
        self._db = db
        self._lexstore = shlex.join(program(db.folder))
        self.absent = [name for name, sign in datasets.items() if not db.snapshot.find(sign, "table", "corpus")]
        self._missing = [(f"the data set {name}", f"{self._lexstore} ingest dataset {name}") for name in self.absent]

    def subjects(self, spaces: Sequence[str], commands: Sequence[str]) -> list[Subject]:
        """The spaces that exist. `commands` would make one that does not, with `{}` for its name."""
        found = []
        for text in dict.fromkeys(spaces):
            lacking = [name for name in stored_names(text) if not self._db.snapshot.find_space(name)]
            for name in lacking:
                ways = "\n    or ".join(f"{self._lexstore} {way.format(shlex.quote(name))}" for way in commands)
                self._missing.append((f"the space '{name}'", ways))
            if not lacking:
                found.append(Subject(text, select_one(self._db.snapshot, text)))
        return found

    def tokens(self, subject: Subject, view: str) -> None:
        """Each of a subject's token spaces must have the tokens of `view`, which comes with the data sets."""
        if self._db.snapshot.find(view, "view", "table"):
            ids = self._db.rows(view)[0].drop_null().to_numpy()
        elif self.absent:
            ids = None
        else:  # the view was removed, so the analyses themselves name any tokens that they lack
            return
        for stored in (stored for stored in subject.spaces if stored.space.kind == "token"):
            count = None if ids is None else int((stored.token_slots(ids) == NOT_ENCODED).sum())
            if count != 0:
                what = "then the new tokens" if count is None else f"{count:,} tokens"
                self._missing.append((f"{what} in '{stored.space.name}'", encoding_command(stored, ["--rows", view])))

    def words(self, subject: Subject, view: str, tables: Mapping[str, str]) -> None:
        """Each of a subject's type spaces must have a fair share of the words of each of `tables`."""
        present = [table for dataset, table in tables.items() if dataset not in self.absent]
        for stored in subject.spaces:
            shares = {t: (stored.word_slots(self._db.rows(t)["word"].combine_chunks()) >= 0).mean() for t in present}
            if scarce := [table for table, share in shares.items() if share < 0.25]:
                what = f"most words of {', '.join(scarce)} in '{stored.space.name}'"
                self._missing.append((what, self._types(stored, stored.space.name, view)))

    def types(self, stored: StoredSpace, view: str) -> None:
        """A token space needs a type space of its model beside it."""
        what = f"a type space of the model of '{stored.space.name}', named beside it"
        self._missing.append((what, self._types(stored, f"{stored.space.name}_words", view)))

    def _types(self, stored: StoredSpace, name: str, view: str) -> str:
        settings = stored.space.settings
        if settings.pool is None:
            return f"{self._lexstore} ingest vectors {shlex.quote(name)} FILE --words {view} --replace"
        draw = [] if settings.contexts is None else ["--contexts", str(settings.contexts), "--seed", str(settings.seed)]
        arguments = shlex.join([name, *model_options(stored), *draw, "--words", view])
        return f"{self._lexstore} ingest types {arguments} TEXT_FILE..."

    def check(self) -> None:
        if self._missing:
            lines = (f"  {what}:\n    {command}" for what, command in dict.fromkeys(self._missing))
            raise LexstoreError("the study needs more than the store has.\n" + "\n".join(lines))


def shared_rows(db: Connection, rows: str, subjects: Sequence[Subject]) -> pa.Table:
    """The rows that every subject has a vector for, so that separate calls score the same ones."""
    table = db.rows(rows)
    kept = Lookup(db.snapshot, table, source=rows).kept([subject.selection for subject in subjects])
    return table.take(np.flatnonzero(kept))
