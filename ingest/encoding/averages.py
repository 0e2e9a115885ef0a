"""`ingest types --from`: a type space from the vectors of a stored token space. It needs no model."""

from dataclasses import replace as changed
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...query.connection import Connection, Rows, one_snapshot
from ...query.keys import Keys
from ...query.lookup import Lookup
from ...query.results import Result, column_named
from ...query.selections import select
from ...store.errors import LexstoreError
from ...store.spaces import writing
from .jobs import Means

BLOCK_ROWS = 32_768
SEGMENT_VALUES = 1 << 25


@one_snapshot
def average_tokens(db: Connection, space: str, source: str, rows: Rows, *, replace: bool) -> Result:
    """Each word's mean over its rows, in every layer of `source`, or in those that `source@...` lists."""
    selections = select(db.snapshot, source if "@" in source else f"{source}@all")
    parts = [part for selection in selections for part in selection.parts]
    stored = parts[0].stored
    if len(parts) > len(selections) or not stored or stored.space.kind != "token" or any(p.layers[1:] for p in parts):
        raise LexstoreError(f"--from takes one token space, such as bert or bert@8,12, and '{source}' is not one.")
    given = db.rows(rows)
    table = given.select([column_named(given, name) for name in ("word", "token_id")]).rename_columns(
        ["word", "token_id"]
    )
    if Keys.of(table, "word").are_tokens:
        raise LexstoreError("the column `word` must hold text.")
    table = db.snapshot.table(
        """SELECT nfc_normalize(word::VARCHAR) AS word, token_id FROM "$rows" WHERE word IS NOT NULL
           ORDER BY ALL""",
        rows=table,
    )
    digest = db.snapshot.table('SELECT bit_xor(hash(word, token_id)) FROM "$rows"', rows=table)[0][0]
    lookup = Lookup(db.snapshot, table, ["token_id"], rows)
    if not len(kept := np.flatnonzero(lookup.kept(selections))):
        raise LexstoreError("none of the rows has a word and a vector.")
    coded = table["word"].take(kept).combine_chunks().dictionary_encode()
    word, counts = coded.indices.to_numpy(), np.bincount(coded.indices.to_numpy())

    layers = {part.layers[0]: selection for part, selection in zip(parts, selections, strict=True)}
    made_with = {key: value for key, value in stored.space.made_with.items() if key != "deepest" or "@" not in source}
    settings = stored.space.settings | {"from": stored.space.name, "rows": str(digest)}
    new = changed(
        stored.space,
        name=space,
        kind="type",
        layers=tuple(sorted(layers)),
        settings=settings,
        made_with=made_with,
    )
    step = max(1, SEGMENT_VALUES // sum(map(stored.dim, layers)))
    with writing(db, new, replace=replace) as writer:
        for first, stop in pairwise([*range(0, len(counts), step), len(counts)]):
            means = Means(word - first, 1 / counts[word], stop - first)
            begin, end = np.searchsorted(word, [first, stop])
            for block in np.array_split(np.arange(begin, end), 1 + (end - begin) // BLOCK_ROWS):
                means.add(
                    block,
                    ((layer, lookup.vectors(selection, kept[block])) for layer, selection in layers.items()),
                )
            writer.add_words(pa.array(coded.dictionary[first:stop]), means.layers, counts[first:stop])
    return Result.of([{"space": space, "words": len(counts), "contexts": len(kept), "skipped": len(given) - len(kept)}])
