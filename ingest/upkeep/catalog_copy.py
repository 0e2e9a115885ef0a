"""Bringing a copy's corpora, tables, views and maps up to date with its source."""

import re
from dataclasses import dataclass

import duckdb

from ...store.catalog import Catalog, Kind, identifier, name_key
from ...store.commit import Commit
from ...store.corpora import ids_collide, next_ids, release, reserve_ids, take_out
from ...store.errors import LexstoreError, listing
from ...store.guard import checked_view_query, view_query
from ...store.history import entries_of, inherit
from ...store.integrity import broken_views
from ...store.maps import copy_map, map_digests
from ...store.migrations import corpus_queries, reworded_views
from ...store.owners import owners
from ...store.reporting import log
from ...store.token_columns import record_token_columns, recorded_token_columns

# Each time that DuckDB reads and prints a VALUES list, it puts another SELECT around it.
AROUND_VALUES = re.compile(r"(SELECT \* FROM \()+(?=VALUES )|\) AS valueslist")


@dataclass(frozen=True)
class Entry:
    kind: Kind
    name: str
    digest: object  # changes with the content

    @property
    def place(self) -> tuple[str, object]:
        """What no two entries of a store share."""
        return ("relation", name_key(self.name)) if self.kind in ("table", "view") else (self.kind, self.name)


class CatalogCopy:
    """What a copy lacks is added. What differs is replaced only with `replace`, and what is the copy's own stays."""

    def __init__(self, source: Catalog, commit: Commit, *, replace: bool) -> None:
        self._source = source
        self._commit = commit
        self._reworded = reworded_views(source)
        if commit.store_id != source.store_id:
            raise LexstoreError(
                f"{commit.folder} is another store, whose token ids mean other tokens. Copy to a new folder."
            )
        held = {entry.place: entry for entry in _entries(commit)}
        offered = _offered_entries(source)
        lacking = [entry for entry in offered if entry.place not in held]
        differing = [entry for entry in offered if entry.place in held and held[entry.place] != entry]
        if _has_corpus([*lacking, *differing]) and ids_collide(commit, source):
            raise LexstoreError(
                f"both stores have gained sentences since the copy was made, and some ids mean other tokens "
                f"in {commit.folder}. Copy to a new folder."
            )
        if differing and not replace:
            names = listing([f"{entry.kind} '{entry.name}'" for entry in differing])
            if _has_corpus(differing):
                raise LexstoreError(f"{commit.folder} has another {names}. Add --replace, or copy to a new folder.")
            log.warning("The copy keeps its own %s. Add --replace to take the source's.", names)
        replacements = differing if replace else []
        self._taken = [*lacking, *replacements]
        self._displaced = [held[entry.place] for entry in replacements]

    def take_text_and_tables(self, *, drop_vectors: bool) -> None:
        """Corpora, tables and views. These change only the commit, so a later refusal undoes them."""
        for entry in self._displaced:
            if entry.kind in ("table", "view"):
                self._commit.drop_relation(entry.name)  # first, so that it holds on to no old corpus
            self._commit.note("removed", entry.kind, entry.name)
        for corpus in self._names("corpus"):
            self._take_corpus(corpus, drop_vectors)
        reserve_ids(self._commit, *next_ids(self._source))
        for table in self._names("table"):
            self._take_table(table)
        self._take_views(self._names("view"))
        self._commit.check_views()

    def take_maps(self) -> None:
        """These write files, so they come after all that may refuse."""
        names = self._names("map")
        for owner in owners(self._source):
            if owner.kind == "map" and owner.name in names:
                for chunk in self._source.chunks(owner.id):
                    chunk.check(self._source.folder)
        for name in names:
            copy_map(self._source, self._commit, name)
            self._note("map", name)

    def _names(self, kind: Kind) -> list[str]:
        return [entry.name for entry in self._taken if entry.kind == kind]

    def _note(self, kind: Kind, name: str) -> None:
        inherit(self._commit, entries_of(self._source, kind, name))
        self._commit.note("copied", kind, name)

    def _take_corpus(self, corpus: str, drop_vectors: bool) -> None:
        old = take_out(self._commit, corpus)
        for table, query in corpus_queries(self._source).items():
            rows = self._source.duck.sql(f"FROM ({query}) WHERE corpus = ?", params=[corpus]).to_arrow_reader()
            self._commit.run(f'INSERT INTO {table} BY NAME FROM "$rows"', rows=rows)
        release(self._commit, corpus, old, drop_vectors=drop_vectors)
        self._note("corpus", corpus)

    def _take_table(self, name: str) -> None:
        rows = self._source.duck.sql(f"FROM {identifier(name)}").to_arrow_reader()
        self._commit.run(f'CREATE TABLE {identifier(name)} AS FROM "$rows"', rows=rows)
        record_token_columns(self._commit, name, recorded_token_columns(self._source, name))
        self._note("table", name)

    def _take_views(self, names: list[str]) -> None:
        """A view can be made only after those that it reads, so go round until no more can be."""
        faults = {name: fault for name in names if (fault := self._try_view(name))}
        if len(faults) < len(names):
            self._take_views(list(faults))
            return
        displaced = {entry.place: entry for entry in self._displaced}
        for name, fault in faults.items():
            if lost := displaced.get(Entry("view", name, None).place):
                raise LexstoreError(
                    f"view '{name}' cannot be made in {self._commit.folder}, where it would replace the {lost.kind} "
                    f"of that name: {fault}\nRemove one of the two, or copy to a new folder."
                )
            log.warning("View '%s' cannot be made in the copy, and is left out: %s", name, fault)

    def _try_view(self, name: str) -> str | None:
        """Make a view, or tell why that fails. As in a migration, one that cannot be reworded stays as written."""
        fault = None
        for query in filter(None, [self._reworded.get(name), view_query(self._source, name)]):
            try:
                checked_view_query(self._commit, query)  # here, it may reach a view of the copy's own
                self._commit.run(f"CREATE VIEW {identifier(name)} AS {query}")
            except (duckdb.Error, LexstoreError) as error:
                fault = str(error).splitlines()[0]
            else:
                self._note("view", name)
                return None
        return fault


def _has_corpus(entries: list[Entry]) -> bool:
    return any(entry.kind == "corpus" for entry in entries)


def _offered_entries(source: Catalog) -> list[Entry]:
    """All but the views that do not run."""
    broken = broken_views(source)
    if broken:
        log.warning("View %s does not run, and is not copied.", listing(list(broken)))
    return [entry for entry in _entries(source) if entry.kind != "view" or entry.name not in broken]


def _entries(catalog: Catalog) -> list[Entry]:
    """All corpora, tables, views and maps."""
    of_sentences, of_tokens = (
        dict(catalog.fetch(f"SELECT corpus, sum(hash(*COLUMNS(*))) FROM ({query}) GROUP BY corpus"))
        for query in corpus_queries(catalog).values()
    )
    entries = [Entry("corpus", name, (of_sentences[name], of_tokens.get(name))) for name in sorted(of_sentences)]
    for name in catalog.user_names("table"):
        content = catalog.value(f"SELECT sum(hash(*COLUMNS(*))) FROM {identifier(name)}")
        entries.append(Entry("table", name, (content, catalog.fetch(f"DESCRIBE {identifier(name)}"))))
    reworded = reworded_views(catalog)
    for name in catalog.user_names("view"):
        query = reworded.get(name) or view_query(catalog, name)
        as_duckdb_spells_it = catalog.value("SELECT try(json_deserialize_sql(json_serialize_sql(?::VARCHAR)))", query)
        entries.append(Entry("view", name, AROUND_VALUES.sub("", as_duckdb_spells_it or query)))
    return entries + [Entry("map", name, digest) for name, digest in sorted(map_digests(catalog).items())]
