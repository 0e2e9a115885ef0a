"""`verify`: checksums, and the catalog against the arrays."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import duckdb
import pyarrow as pa

from ...query.results import Result
from ...store.catalog import Store, identifier
from ...store.chunks import Chunk
from ...store.commit import committing
from ...store.errors import LexstoreError
from ...store.reporting import progress
from ...store.snapshot import Snapshot
from ...store.vectors import CORES

# Each query gives the owners for which the catalog contradicts itself.
CONTRADICTIONS = {
    "a segment lacks a layer, or its layers differ in rows": """
        SELECT owner FROM lexstore.chunks JOIN lexstore.spaces USING (owner) GROUP BY owner, segment, layers
        HAVING count(*) <> len(layers) OR count(DISTINCT shape[1]) > 1""",
    "keys point past the rows of a segment": """
        SELECT owner FROM (
            SELECT owner, segment, row + length AS needed FROM lexstore.token_runs
            UNION ALL SELECT owner, segment, row + 1 FROM lexstore.words
        ) LEFT JOIN (SELECT segment, min(shape[1]) AS held FROM lexstore.chunks GROUP BY segment) USING (segment)
        WHERE needed > coalesce(held, 0)""",
    "a key has two vectors": """
        SELECT owner FROM held_tokens GROUP BY owner, token_id HAVING count(*) > 1
        UNION ALL SELECT owner FROM lexstore.words GROUP BY owner, word HAVING count(*) > 1""",
    "it holds tokens that no corpus has": "SELECT owner FROM held_tokens ANTI JOIN tokens USING (token_id)",
}
HELD_TOKENS = "SELECT owner, unnest(range(token_id, token_id + length)) AS token_id FROM lexstore.token_runs"
COLUMNS = pa.schema(dict.fromkeys(("name", "kind", "status", "chunk"), pa.string()))


def verify(store: Store) -> Result:
    """Read the whole store: a row with the `status` `ok` for each sound space and map, and one for each fault.

    A chunk that fails its checksum is marked, so that reads refuse it and its ingest, run again, rebuilds it.
    """
    while True:
        snapshot = Snapshot(store)
        owners = snapshot.fetch(
            "SELECT owner, name, 'space' FROM lexstore.spaces UNION ALL SELECT owner, name, 'map' FROM lexstore.maps"
        )
        chunks = {chunk: owner for owner, _, _ in owners for chunk in snapshot.chunks(owner)}
        faults = _faults(snapshot, list(chunks))
        if "missing" not in faults.values() or not snapshot.is_stale():  # else a commit may have removed it
            break
    _mark(snapshot, [chunk for chunk in chunks if chunk.damaged != (faults.get(chunk, "missing") != "missing")])
    problems = [(chunks[chunk], fault, chunk.path) for chunk, fault in faults.items()]
    for problem, query in CONTRADICTIONS.items():
        culprits = snapshot.column(f"WITH held_tokens AS ({HELD_TOKENS}) SELECT DISTINCT owner FROM ({query})")
        problems += [(owner, problem, None) for owner in culprits]
    rows = list(_unreadable_tables(snapshot)) or [("catalog", "catalog", "ok", None)]
    for owner, name, kind in sorted(owners, key=lambda row: row[1]):
        rows += [(name, kind, *rest) for of, *rest in problems if of == owner] or [(name, kind, "ok", None)]
    return Result(pa.table(list(zip(*rows, strict=True)), schema=COLUMNS))


def _faults(snapshot: Snapshot, chunks: list[Chunk]) -> dict[Chunk, str]:
    faults = {}
    with (
        progress("Verifying", sum(chunk.bytes for chunk in chunks)) as advance,
        ThreadPoolExecutor(CORES) as pool,
    ):
        for chunk, fault in zip(chunks, pool.map(lambda c: c.thorough_fault(snapshot.folder), chunks), strict=True):
            advance(chunk.bytes)
            if fault:
                faults[chunk] = fault
    return faults


def _mark(snapshot: Snapshot, changed: list[Chunk]) -> None:
    """Flip the `damaged` mark of these chunks. A store on a read-only disk is only reported on."""
    if changed:
        with suppress(LexstoreError), committing(snapshot.folder) as commit:
            for chunk in changed:
                update = "UPDATE lexstore.chunks SET damaged = ? WHERE segment = ? AND name = ?"
                commit.run(update, not chunk.damaged, chunk.segment, chunk.name)


def _unreadable_tables(snapshot: Snapshot) -> Iterator[tuple[str, str, str, None]]:
    """DuckDB checks each block of the catalog as it reads it."""
    for table in snapshot.names("table"):
        try:
            snapshot.run(f"SELECT max(hash(COLUMNS(*))) FROM {identifier(table)}")
        except duckdb.Error as error:
            yield table, "table", str(error), None
