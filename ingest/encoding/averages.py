"""`ingest types --from`: a type space from the vectors of a stored token space. It needs no model."""

from dataclasses import replace as changed
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...query.columns import column_named
from ...query.connection import Connection, Rows, one_snapshot
from ...query.keys import Keys
from ...query.lookup import Lookup
from ...query.results import Result
from ...query.selections import Selection, select
from ...store.errors import LexstoreError
from ...store.provenance import Space
from ...store.snapshot import Snapshot
from ...store.spaces import writing
from .jobs import Means
from .narrowing import Dtype, narrowed

BLOCK_ROWS = 32_768
SEGMENT_VALUES = 1 << 25


@one_snapshot
def average_tokens(
    db: Connection, space: str, source: str, rows: Rows, *, layers: str, pool: str | None, dtype: Dtype, replace: bool
) -> Result:
    """Each word's mean over its rows, in the layers that `layers` or `source@...` lists.

    `pool`, if it is given, must be the one that `source` was made with.
    """
    name, _, own_layers = source.partition("@")
    if own_layers and layers != "all":
        raise LexstoreError(f"name the layers either in --from {source} or with --layers, not in both.")
    tokens, selections = _source_layers(db.snapshot, name, own_layers or layers)
    if pool not in (None, tokens.settings.pool):
        raise LexstoreError(f"the pieces in '{name}' are pooled already, so --pool {pool} needs a new token space.")

    given = db.rows(rows)
    table = _words_and_tokens(db.snapshot, given)
    digest = db.snapshot.table('SELECT bit_xor(hash(word, token_id)) FROM "$rows"', rows=table)[0][0]
    lookup = Lookup(db.snapshot, table, ["token_id"], rows)
    kept = np.flatnonzero(lookup.kept(list(selections.values())))
    if not len(kept):
        raise LexstoreError("none of the rows has a word and a vector.")
    coded = table["word"].take(kept).combine_chunks().dictionary_encode()
    word = coded.indices.to_numpy()  # of each kept row, ascending
    counts = np.bincount(word)

    has_all_layers = not own_layers and layers == "all"
    new = changed(
        tokens,
        name=space,
        kind="type",
        layers=tuple(sorted(selections)),
        settings=changed(tokens.settings, from_=tokens.name, rows=str(digest)),
        made_with=changed(
            tokens.made_with, surprisal=None, deepest=tokens.made_with.deepest if has_all_layers else None
        ),
    )
    words_per_segment = max(1, SEGMENT_VALUES // sum(map(db.snapshot.space(name).dim, selections)))
    with writing(db, new, replace=replace) as writer:
        for first, stop in pairwise([*range(0, len(counts), words_per_segment), len(counts)]):
            means = Means(word - first, 1 / counts[word], stop - first)
            begin, end = np.searchsorted(word, [first, stop])
            for block in np.array_split(np.arange(begin, end), 1 + (end - begin) // BLOCK_ROWS):
                means.add(block, ((layer, lookup.vectors(one, kept[block])) for layer, one in selections.items()))
            vectors = {layer: narrowed(mean, dtype) for layer, mean in means.layers.items()}
            writer.add_words(pa.array(coded.dictionary[first:stop]), vectors, counts[first:stop])
    return Result.of([{"space": space, "words": len(counts), "contexts": len(kept), "skipped": len(given) - len(kept)}])


def _source_layers(snapshot: Snapshot, name: str, layers: str) -> tuple[Space, dict[int, Selection]]:
    """The token space, and a selection for each of its layers that is listed. A range stands for each of its own."""
    parts = [part for selection in select(snapshot, f"{name}@{layers}") for part in selection.parts]
    stored = parts[0].stored
    if "+" in name + layers or not stored or stored.space.kind != "token":
        raise LexstoreError(f"--from takes one token space, such as bert or bert@8,12, and '{name}' is not one.")
    return stored.space, {layer: select(snapshot, f"{name}@{layer}")[0] for part in parts for layer in part.layers}


def _words_and_tokens(snapshot: Snapshot, rows: pa.Table) -> pa.Table:
    """The `word`, in NFC, and the `token_id` of the rows that have a word, in the order of the words."""
    table = pa.table({name: rows[column_named(rows, name)] for name in ("word", "token_id")})
    if Keys.of(table, "word").are_tokens:
        raise LexstoreError("the column `word` must hold text.")
    query = 'SELECT nfc_normalize(word::VARCHAR) AS word, token_id FROM "$rows" WHERE word IS NOT NULL ORDER BY ALL'
    return snapshot.table(query, rows=table)
