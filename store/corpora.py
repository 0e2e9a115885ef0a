"""The ids of sentences and tokens, and taking a corpus out so that nothing is left pointing astray.

A sentence's tokens have consecutive ids. Ids only grow, and a sentence that keeps its id keeps its tokens.
"""

import numpy as np
import pyarrow as pa

from .catalog import Catalog, identifier
from .errors import LexstoreError, listing
from .indexes import ranges
from .space_index import drop_tokens, segments_holding
from .token_columns import holds_integers, holds_token_ids, is_list, stored_columns


def next_ids(catalog: Catalog) -> tuple[int, int]:
    """The first sentence id and the first token id that were never given out."""
    return catalog.fetch("SELECT next_sentence_id, next_token_id FROM lexstore.meta")[0]


def reserve_ids(catalog: Catalog, next_sentence: int, next_token: int) -> None:
    """See to it that no lower id is given out again."""
    update = """UPDATE lexstore.meta
                SET next_sentence_id = greatest(next_sentence_id, ?), next_token_id = greatest(next_token_id, ?)"""
    catalog.run(update, next_sentence, next_token)


def outline_query(sentences: str = "sentences", tokens: str = "tokens") -> str:
    """SQL for a row per sentence: `sentence_id`, `first_token`, `length` and `fingerprint`.

    The fingerprint has 16 bytes, and covers all that decides the sentence's vectors: its text, and how it is cut.
    """
    return f"""
        SELECT sentence_id, first_token, length, unhex(md5(text || ' ' || words)) AS fingerprint
        FROM (SELECT sentence_id, min(token_id) AS first_token, count(*) AS length,
                     bit_xor(hash(position::INTEGER, form, start_char::INTEGER, end_char::INTEGER)) AS words
              FROM {tokens} GROUP BY sentence_id)
        JOIN {sentences} USING (sentence_id) ORDER BY sentence_id"""


def corpus_outline(catalog: Catalog, corpus: str) -> pa.Table:
    """The outline of one corpus, with each sentence's `source`, `document`, `sentence_number` and `context`.

    `context` is a hash of the ids of all sentences of its document, in their order.
    """
    outline = outline_query("(FROM sentences WHERE corpus = $1)", "(FROM tokens WHERE corpus = $1)")
    query = f"""
        WITH own AS (SELECT sentence_id, source, document, sentence_number FROM main.sentences WHERE corpus = $1),
             contexts AS (
                SELECT source, document, unhex(md5(list(sentence_id ORDER BY sentence_number)::VARCHAR)) AS context
                FROM own GROUP BY ALL)
        FROM ({outline}) JOIN own USING (sentence_id) JOIN contexts USING (source, document) ORDER BY sentence_id"""
    return catalog.table(query, corpus)


def changed_contexts(catalog: Catalog, corpus: str, outline: pa.Table) -> np.ndarray:
    """The tokens that were taken out and have come back, but in a document that reads differently."""
    query = """SELECT first_token, length FROM "$old" old SEMI JOIN "$new" new
               ON old.sentence_id = new.sentence_id AND old.context != new.context ORDER BY first_token"""
    changed = catalog.table(query, old=outline, new=corpus_outline(catalog, corpus))
    return ranges(changed["first_token"].to_numpy(), changed["length"].to_numpy())


def take_out(catalog: Catalog, corpus: str) -> pa.Table:
    """Delete a corpus, and return its outline. Put back any of its sentences, and then call `release`."""
    outline = corpus_outline(catalog, corpus)
    catalog.run("DELETE FROM tokens WHERE corpus = ?", corpus)
    catalog.run("DELETE FROM sentences WHERE corpus = ?", corpus)
    return outline


def release(catalog: Catalog, corpus: str, outline: pa.Table, *, drop_vectors: bool) -> None:
    """Check that no table and no space needs the sentences that were taken out and have not come back."""
    lost = catalog.table('FROM "$old" ANTI JOIN sentences USING (sentence_id) ORDER BY first_token', old=outline)
    if not len(lost):
        return
    token_ids = ranges(lost["first_token"].to_numpy(), lost["length"].to_numpy())
    sentence_ids = np.sort(lost["sentence_id"].to_numpy())
    tables = [name for name in catalog.user_names("table") if _points_at(catalog, name, token_ids, sentence_ids)]
    if tables:
        raise LexstoreError(
            f"rows of table {listing(tables)} point at tokens that corpus '{corpus}' would lose. "
            f"Remove the table first with `lexstore rm`, or give the new corpus another name."
        )
    holders = segments_holding(catalog, token_ids)
    if holders and not drop_vectors:
        raise LexstoreError(
            f"space {listing(sorted(set(holders.values())))} holds vectors of tokens that corpus "
            f"'{corpus}' would lose. Add --drop-vectors to discard just those, or keep the corpus."
        )
    drop_tokens(catalog, token_ids, list(holders))


def _points_at(catalog: Catalog, table: str, token_ids: np.ndarray, sentence_ids: np.ndarray) -> bool:
    for column in stored_columns(catalog, table):
        if holds_token_ids(column):
            lost = token_ids
        elif column.name.lower() == "sentence_id" and holds_integers(column):
            lost = sentence_ids
        else:
            continue
        ids = f"unnest({identifier(column.name)})" if is_list(column.type) else identifier(column.name)
        query = f'FROM (SELECT {ids} AS id FROM {identifier(table)}) SEMI JOIN "$lost" USING (id) LIMIT 1'
        if len(catalog.table(query, lost=pa.table({"id": lost}))):
            return True
    return False


def ids_collide(one: Catalog, other: Catalog) -> bool:
    """Whether a sentence id or a token id means something else in two stores that were one."""
    query = f"FROM ({outline_query()}) JOIN (SELECT sentence_id, corpus FROM sentences) USING (sentence_id)"
    collisions = f"""
        FROM (FROM "$other" UNION ({query}))
        QUALIFY count(*) OVER (PARTITION BY sentence_id) > 1
             OR first_token + length > lead(first_token) OVER (ORDER BY first_token)
        LIMIT 1"""
    return len(one.table(collisions, other=other.table(query))) > 0
