"""What describes a published data set, and what its loader has to work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ...store.commit import Commit
from ...store.errors import LexstoreError, listing
from ..readers.archives import fits
from ..readers.sentences import Span
from ..readers.table_file import TableFile, own_name
from ..readers.tables import read_table
from ..text.table_corpus import TableCorpus
from ..text.table_rows import TableRows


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
    encoding: str | None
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
        table = read_table(TableFile(self.file(), self.encoding))
        for name in needed:
            own_name(table.column_names, name, self.file())
        return table

    def put(self, name: str, query: str = 'FROM "$rows"', **tables: object) -> None:
        """Save a query's result as a table. Each of `tables` is visible to it as `"$name"`."""
        self.commit.put_table(name, self.commit.table(query, **tables), replace=False)

    def put_task(self, name: str, rows: str, *, positive: str, negative: str) -> None:
        """Save the words of the query `rows` that meet one of two conditions, such as the ends of a scale."""
        query = f"SELECT DISTINCT word, ({positive})::BIGINT AS label FROM ({rows}) WHERE {positive} OR {negative}"
        self.put(name, f"{query} ORDER BY word")

    def corpus_of(self, table: pa.Table) -> TableCorpus:
        """That of a table's column `sentence`."""
        return TableCorpus(TableRows(table, {self.file().name: len(table)}), ["sentence"])

    def put_sentences(self, table: pa.Table, corpus: TableCorpus, **targets: Sequence[Span]) -> None:
        """Save the corpus, and the set's table with a column of token ids in front for each of `targets`."""
        corpus.add_to(self.commit, self.dataset.name, replace=self.replace, drop_vectors=self.drop_vectors)
        ids = {name: corpus.token_ids("sentence", places) for name, places in targets.items()}
        ids["sentence_id"] = corpus.sentence_ids("sentence")
        self.put(self.dataset.tables[0], rows=pa.table(ids | table.to_pydict()))
