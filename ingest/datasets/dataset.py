"""What describes a published data set, and what its loader has to work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ...store.commit import Commit
from ...store.errors import LexstoreError, listing
from ..readers.archives import fits
from ..readers.cells import find_column
from ..readers.tables import read_table


@dataclass(frozen=True)
class Download:
    """`sha256` is of the file or, where `members` is a pattern, of those members of the archive.

    GitHub packs a repository anew for each request, so only the members of such an archive are constant.
    """

    url: str
    sha256: str
    members: str | None = None


def on_github(repository: str, commit: str, path: str, sha256: str) -> Download:
    return Download(f"https://raw.githubusercontent.com/{repository}/{commit}/{path}", sha256)


@dataclass(frozen=True)
class Dataset:
    name: str
    title: str
    citation: str
    licence: str
    downloads: Sequence[Download]
    files: Sequence[str]  # glob patterns, each of which must fit a file's name
    load: Callable[["Load"], None]
    tables: Sequence[str] = ()
    folder: str | None = None  # where its makers' repository keeps them, beside others of the same names
    has_corpus: bool = False  # which takes the set's name
    annotates: str | None = None  # the set whose corpus must be in the store


@dataclass(frozen=True)
class Load:
    """One data set on its way into a commit, from which its old tables are already dropped."""

    dataset: Dataset
    commit: Commit
    found: Mapping[str, Path]  # by their paths within the folder or archive
    replace: bool
    drop_vectors: bool

    def file(self, pattern: str | None = None) -> Path:
        """The file that fits one of the set's patterns, by default the first."""
        pattern = pattern or self.dataset.files[0]
        names = [name for name in self.found if fits(name, [pattern])]
        if len(names) > 1:
            raise LexstoreError(f"several files could be {pattern}: {listing(names)}. Give a folder with one.")
        return self.found[names[0]]

    def read(self, *needed: str) -> pa.Table:
        """The set's table, which must have the columns `needed`."""
        table = read_table(self.file())
        for name in needed:
            find_column(table.column_names, name, self.file())
        return table

    def put(self, name: str, query: str = 'FROM "$rows"', **tables: object) -> None:
        """Save a query's result as a table. Each of `tables` is visible to it as `"$name"`."""
        self.commit.put_table(name, self.commit.table(query, **tables), replace=False)
