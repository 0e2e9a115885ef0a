"""Bringing a copy's corpora, tables, views and maps up to date with its source."""

from pathlib import Path

import duckdb

from ...store.catalog import OWN_TABLES, Catalog, exists, identifier
from ...store.commit import Commit, committing
from ...store.errors import LexstoreError, listing
from ...store.maps import put_map, read_map
from ...store.references import release, set_aside
from ...store.reporting import log
from ...store.snapshot import Snapshot

VIEWS = "SELECT view_name, sql FROM duckdb_views() WHERE database_name = 'store' AND schema_name = 'main'"


def mirror_catalog(source: Snapshot, folder: Path, *, replace: bool) -> None:
    """Add what the copy lacks. What differs is replaced only with `replace`, and what is the copy's own stays."""
    [(store_id, *counters)] = source.fetch("SELECT store_id, next_sentence_id, next_token_id FROM lexstore.meta")
    with committing(folder) as commit:
        if not exists(folder):
            commit.run("UPDATE lexstore.meta SET store_id = ?", store_id)
        if commit.value("SELECT store_id FROM lexstore.meta") != store_id:
            raise LexstoreError(f"{folder} is another store, whose token ids mean other tokens. Copy to a new folder.")
        theirs, ours = _digests(source), _digests(commit)
        differing = [entry for entry in theirs if entry in ours and ours[entry] != theirs[entry]]
        if differing and not replace:
            names = listing([f"{kind} '{name}'" for kind, name in differing])
            if any(kind == "corpus" for kind, _ in differing):
                raise LexstoreError(f"{folder} has another {names}. Add --replace, or copy to a new folder.")
            log.warning("The copy keeps its own %s. Add --replace to take the source's.", names)
        taken = [entry for entry in theirs if entry not in ours or (replace and entry in differing)]
        for kind, name in taken:
            if kind == "table":
                commit.drop_relation(name)
        _take_corpora(source, commit, [name for kind, name in taken if kind == "corpus"])
        _take_relations(source, commit, [name for kind, name in taken if kind == "table"])
        for name in (name for kind, name in taken if kind == "map"):
            put_map(commit, name, *read_map(source, name), replace=True)
        commit.run(
            """UPDATE lexstore.meta
               SET next_sentence_id = greatest(next_sentence_id, ?), next_token_id = greatest(next_token_id, ?)""",
            *counters,
        )


def _digests(catalog: Catalog) -> dict[tuple[str, str], object]:
    """Something that changes with the content, for each corpus, table or view, and map."""
    digests: dict[tuple[str, str], object] = {}
    for table in ("sentences", "tokens"):
        for corpus, digest in catalog.fetch(f"SELECT corpus, sum(hash(*COLUMNS(*))) FROM {table} GROUP BY corpus"):
            digests["corpus", corpus] = (digests.get(("corpus", corpus)), digest)
    for name in catalog.names("table"):
        if name not in OWN_TABLES:
            content = catalog.value(f"SELECT sum(hash(*COLUMNS(*))) FROM {identifier(name)}")
            digests["table", name] = (content, catalog.fetch(f"DESCRIBE {identifier(name)}"))
    digests |= {("table", name): query for name, query in catalog.fetch(VIEWS) if name not in OWN_TABLES}
    maps = """SELECT maps.name, settings, list(checksum ORDER BY chunks.name)
              FROM lexstore.maps JOIN lexstore.chunks USING (owner) GROUP BY ALL"""
    return digests | {("map", name): digest for name, *digest in catalog.fetch(maps)}


def _take_corpora(source: Snapshot, commit: Commit, corpora: list[str]) -> None:
    for corpus in corpora:
        set_aside(commit, corpus)
        for table in ("sentences", "tokens"):
            rows = source.duck.sql(f"FROM {table} WHERE corpus = ?", params=[corpus]).to_arrow_reader()
            commit.run(f'INSERT INTO {table} FROM "$rows"', rows=rows)
        reused = """SELECT count(*) FROM "$tokens" AS old JOIN tokens AS new USING (token_id)
                    JOIN "$sentences" AS was ON was.sentence_id = old.sentence_id
                    JOIN sentences AS now ON now.sentence_id = new.sentence_id
                    WHERE (was.text, old.position, old.form) <> (now.text, new.position, new.form)"""
        if commit.value(reused) or commit.value("SELECT count(*) > count(DISTINCT token_id) FROM tokens"):
            raise LexstoreError(
                f"both stores have gained corpora since the copy was made, and the token ids of '{corpus}' "
                f"mean other tokens in {commit.folder}. Copy to a new folder."
            )
        release(commit, corpus, drop_vectors=True)


def _take_relations(source: Snapshot, commit: Commit, names: list[str]) -> None:
    views = {name: query for name, query in source.fetch(VIEWS) if name in names}
    for name in (name for name in names if name not in views):
        commit.put_table(name, source.duck.sql(f"FROM {identifier(name)}").to_arrow_reader(), replace=False)
    while views:  # a view can be made only after those that it reads
        before = len(views)
        for name in list(views):
            try:
                commit.run(views[name])
                del views[name]
            except duckdb.Error:
                pass
        if len(views) == before:
            log.warning("View %s does not run, and is not copied.", listing(list(views)))
            return
