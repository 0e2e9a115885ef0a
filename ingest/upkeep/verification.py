"""`verify`: checksums, and the catalog against the arrays."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from ...query.results import Result
from ...store.catalog import Store, sql_errors
from ...store.chunks import Chunk
from ...store.commit import committing
from ...store.errors import LexstoreError
from ...store.integrity import (
    OF_CORPORA,
    OF_SPACES,
    OF_SURPRISALS,
    broken_views,
    contradictions,
    mark_damaged,
    unreadable_tables,
)
from ...store.owners import owners
from ...store.reporting import progress
from ...store.snapshot import Snapshot
from ...store.vectors import CORES

COLUMNS = pa.schema(dict.fromkeys(("name", "kind", "status", "chunk"), pa.string()))

Row = tuple[str, str, str, str | None]


def verify(store: Store) -> Result:
    """Read the whole store: a row with the `status` `ok` for each sound space and map, and one for each fault.

    A chunk that fails its checksum is marked, so that reads refuse it and its ingest, run again, rebuilds it.
    """
    while True:
        with sql_errors():
            snapshot = Snapshot(store)
            of_catalog = _catalog_faults(snapshot)
            is_readable = all(kind != "table" for _, kind, _, _ in of_catalog)
            checks = OF_SPACES | OF_SURPRISALS if is_readable and snapshot.format > 1 else OF_SPACES
            of_index = contradictions(snapshot, checks)
            chunks = {owner: snapshot.chunks(owner.id) for owner in owners(snapshot)}
        every_chunk = [chunk for own in chunks.values() for chunk in own]
        faults = _chunk_faults(snapshot.folder, every_chunk)
        may_have_been_removed = "missing" in faults.values() and snapshot.is_stale()
        if not may_have_been_removed:
            break
    _update_marks(snapshot.folder, every_chunk, faults)
    faults |= _restore_metadata(snapshot.folder, [chunk for chunk in every_chunk if chunk not in faults])

    rows = of_catalog or [("catalog", "catalog", "ok", None)]
    for owner, own in chunks.items():
        found = [(faults[chunk], chunk.path) for chunk in own if chunk in faults]
        found += [(fault, None) for culprit, fault in of_index if culprit == owner.id]
        rows += [(owner.name, owner.kind, status, path) for status, path in found or [("ok", None)]]
    return Result(pa.table(list(zip(*rows, strict=True)), schema=COLUMNS))


def _catalog_faults(snapshot: Snapshot) -> list[Row]:
    if unreadable := unreadable_tables(snapshot):
        return [(table, "table", error, None) for table, error in unreadable.items()]
    rows: list[Row] = [(corpus, "corpus", fault, None) for corpus, fault in contradictions(snapshot, OF_CORPORA)]
    return rows + [(view, "view", error, None) for view, error in broken_views(snapshot).items()]


def _chunk_faults(folder: Path, chunks: list[Chunk]) -> dict[Chunk, str]:
    faults = {}
    with progress("Verifying", sum(chunk.bytes for chunk in chunks)) as advance, ThreadPoolExecutor(CORES) as pool:
        for chunk, fault in zip(chunks, pool.map(lambda chunk: chunk.thorough_fault(folder), chunks), strict=True):
            advance(chunk.bytes)
            if fault:
                faults[chunk] = fault
    return faults


def _update_marks(folder: Path, chunks: list[Chunk], faults: dict[Chunk, str]) -> None:
    """A missing chunk keeps the mark that it has, since reads notice it anyway. A read-only store keeps all."""
    corrupt = [chunk for chunk, fault in faults.items() if fault != "missing" and not chunk.damaged]
    restored = [chunk for chunk in chunks if chunk.damaged and chunk not in faults]
    if corrupt or restored:
        with suppress(LexstoreError), committing(folder) as commit:
            mark_damaged(commit, corrupt, True)
            mark_damaged(commit, restored, False)


def _restore_metadata(folder: Path, sound: list[Chunk]) -> dict[Chunk, str]:
    """The catalog has all that a `zarr.json` says, so one that is lost or wrong costs no vector."""
    faults = {}
    for chunk in sound:
        if not chunk.has_metadata(folder):
            faults[chunk] = "without its zarr.json"
            with suppress(OSError):
                chunk.write_metadata(folder)
                faults[chunk] += ", which is now restored"
    return faults
