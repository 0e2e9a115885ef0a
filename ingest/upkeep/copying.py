"""`copy`: a smaller, complete store, with only some spaces, layers and rows."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ...query.connection import Connection, Rows, one_snapshot, several
from ...query.keys import TEXT_TYPES, Keys
from ...query.results import Result
from ...query.selections import select
from ...store.catalog import exists, folder_of
from ...store.commit import committing
from ...store.errors import LexstoreError, listing
from ...store.reporting import log
from ...store.spaces import check_room
from ...store.surprisals import check_not_hidden
from ...store.token_columns import holds_integers, holds_sentence_ids, holds_token_ids, member_type, note_if_assumed
from ...store.vectors import StoredSpace, stored_spaces
from .catalog_copy import CatalogCopy
from .space_copy import AskedKeys, SpaceCopy


@one_snapshot
def copy(
    db: Connection,
    dest: str | Path,
    spaces: str | Sequence[str] = (),
    *,
    rows: Rows | Sequence[str] = None,
    replace: bool = False,
    drop_vectors: bool = False,
) -> Result:
    """Copy all corpora, tables, views and maps, and the vectors and surprisals of `spaces` for `rows`.

    Without `spaces` it takes every layer of every space. `rows` is one ROWS or a list of names and
    queries; every token id and word in them is taken. Calling it again resumes or extends the copy.
    `replace` takes the source's version of what differs. Where the copy would then lose vectors, because
    a corpus loses their tokens or a space their rows or layers, it needs `drop_vectors`.
    A call that is refused changes nothing.
    """
    folder = folder_of(dest)
    if folder.resolve().is_relative_to(db.folder.resolve()):
        raise LexstoreError(f"{dest} is the store itself, or lies inside it. Copy to another folder.")
    asked = None if rows is None else _asked_keys(db, rows)
    chosen = _chosen_layers(db, spaces)
    copies = [
        SpaceCopy(source, layers, asked, folder, replace=replace, drop_vectors=drop_vectors)
        for source, layers in chosen.items()
    ]

    def check_spaces(held: list[StoredSpace]) -> None:
        check_room(folder, sum(each.size(held) for each in copies))

    if not exists(folder):
        check_spaces([])  # before a commit makes the folder
    with committing(folder) as commit:
        if not exists(folder):
            commit.adopt_store_id(db.snapshot)
        catalog = CatalogCopy(db.snapshot, commit, replace=replace)
        catalog.take_text_and_tables(drop_vectors=drop_vectors)
        check_spaces(stored_spaces(commit))
        if any(stored.space.made_with.surprisal for stored in chosen):
            check_not_hidden(commit)
        catalog.take_maps()
    return Result.of([each.run() for each in copies] or [{"space": None, "copied": 0}])


def _chosen_layers(db: Connection, spaces: str | Sequence[str]) -> dict[StoredSpace, set[int]]:
    named = several(spaces)
    if not named:
        return {stored: set(stored.space.layers) for stored in map(db.snapshot.space, db.snapshot.names("space"))}
    layers: dict[StoredSpace, set[int]] = {}
    with_vectors = []
    for text in named:
        stored = db.snapshot.find_space(text.removesuffix("@all"))
        if stored and not stored.space.layers:
            layers[stored] = set()
        else:
            with_vectors.append(text)
    for selection in select(db.snapshot, with_vectors) if with_vectors else []:
        for part in selection.parts:
            if part.stored:
                layers.setdefault(part.stored, set()).update(part.layers)
    for stored, chosen in layers.items():
        name = stored.space.name
        if name in named and len(chosen) < len(stored.space.layers):
            log.warning("'%s' stands for its deepest layer. To copy the others too, name %s@all.", name, name)
    return layers


def _asked_keys(db: Connection, rows: Rows | Sequence[str]) -> AskedKeys | None:
    """The token ids in some rows, and the words: those in `word` columns, and the forms of the tokens.

    Rows with sentence ids and no token ids stand for all tokens of their sentences.
    """
    are_several = isinstance(rows, list | tuple) and all(isinstance(each, str) for each in rows)
    if are_several and not rows:
        return None
    ids, words, other_ids = [], [], []
    for table in map(db.rows, rows if are_several else [rows]):
        has_tokens = any(holds_token_ids(column) for column in table.schema)
        for column in table.schema:
            name = column.name.lower()
            if holds_token_ids(column, chosen=True):
                note_if_assumed(column)
                ids.append(Keys.of(table, column.name).members)
            elif "word" in name and member_type(column.type) in TEXT_TYPES:
                words.append(Keys.of(table, column.name).members)
            elif holds_sentence_ids(column):
                if not has_tokens:
                    sentences = pa.table({"sentence_id": Keys.of(table, column.name).members})
                    query = 'SELECT token_id FROM tokens SEMI JOIN "$asked" USING (sentence_id)'
                    ids += db.snapshot.table(query, asked=sentences)["token_id"].chunks
            elif holds_integers(column) and name.endswith("_id"):
                other_ids.append(column.name)
    if other_ids:
        log.info("Not taken for token ids: %s.", listing(other_ids))
    token_ids = pa.chunked_array(ids, pa.int64()).unique()
    query = 'SELECT DISTINCT form FROM tokens SEMI JOIN "$ids" USING (token_id)'
    words += db.snapshot.table(query, ids=pa.table({"token_id": token_ids}))["form"].chunks
    asked = AskedKeys(token_ids, pa.chunked_array(words, pa.string()).unique())
    if not len(asked.token_ids) and not len(asked.words):
        raise LexstoreError("--rows names no token and no word. Select a token_id, sentence_id or word column.")
    return asked
