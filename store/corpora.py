"""The ids of sentences and tokens, and taking a corpus out so that nothing is left pointing astray.

A sentence's tokens have consecutive ids. Ids only grow, and a sentence that keeps its id keeps its tokens.
"""

import numpy as np
import pyarrow as pa

from .catalog import Catalog, identifier
from .errors import LexstoreError, listing
from .indexes import ranges
from .migrations import corpus_queries
from .space_index import drop_tokens, segments_holding
from .surprisals import drop_surprisals
from .token_columns import holds_sentence_ids, holds_token_ids, is_list, stored_columns
from .vectors import StoredSpace, stored_spaces

_CONTEXT = "unhex(md5(list(sentence_id ORDER BY sentence_number)::VARCHAR)) AS context"  # of a document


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
             contexts AS (SELECT source, document, {_CONTEXT} FROM own GROUP BY ALL)
        FROM ({outline}) JOIN own USING (sentence_id) JOIN contexts USING (source, document) ORDER BY sentence_id"""
    return catalog.table(query, corpus)


def document_contexts(catalog: Catalog) -> pa.Table:
    """The `context` of every document, as in `corpus_outline`."""
    sentences = corpus_queries(catalog)["sentences"]
    return catalog.table(f"SELECT {_CONTEXT} FROM ({sentences}) GROUP BY corpus, source, document")


def have_contexts(catalog: Catalog, token_ids: np.ndarray, contexts: pa.Table) -> bool:
    """Whether the documents of some tokens still read as they did when `document_contexts` gave `contexts`."""
    query = f"""
        WITH theirs AS (FROM sentences SEMI JOIN (FROM tokens SEMI JOIN "$ids" USING (token_id)) USING (sentence_id))
        FROM (SELECT {_CONTEXT} FROM sentences SEMI JOIN theirs USING (corpus, source, document)
              GROUP BY corpus, source, document)
        ANTI JOIN "$known" USING (context) LIMIT 1"""
    return not len(catalog.table(query, ids=pa.table({"token_id": token_ids}), known=contexts))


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
    """Check that no table and no space needs the sentences that were taken out and have not come back.

    A space whose model read whole documents also loses all that it has of a document that has changed.
    """
    lost = catalog.table('FROM "$old" ANTI JOIN sentences USING (sentence_id) ORDER BY first_token', old=outline)
    token_ids = ranges(lost["first_token"].to_numpy(), lost["length"].to_numpy())
    sentence_ids = np.sort(lost["sentence_id"].to_numpy())
    tables = catalog.user_names("table") if len(lost) else []
    if pointing := [name for name in tables if _points_at(catalog, name, token_ids, sentence_ids)]:
        raise LexstoreError(
            f"rows of table {listing(pointing)} point at tokens that corpus '{corpus}' would lose. "
            f"Remove the table first with `lexstore rm`, or give the new corpus another name."
        )
    spaces = stored_spaces(catalog)
    if (names := _drop_from(catalog, spaces, token_ids)) and not drop_vectors:
        raise LexstoreError(
            f"space {listing(names)} holds vectors or surprisals of tokens that corpus "
            f"'{corpus}' would lose. Add --drop-vectors to discard just those, or keep the corpus."
        )
    if of_documents := [stored for stored in spaces if stored.space.context == "document"]:
        stale = changed_contexts(catalog, corpus, outline)
        if (names := _drop_from(catalog, of_documents, stale)) and not drop_vectors:
            raise LexstoreError(
                f"space {listing(names)} read whole documents of corpus '{corpus}', and some of those would change. "
                f"Add --drop-vectors to discard just their vectors and surprisals, or keep the corpus."
            )


def _drop_from(catalog: Catalog, spaces: list[StoredSpace], token_ids: np.ndarray) -> list[str]:
    """Take some sorted tokens out of spaces, and name those that held any. A refused commit undoes it."""
    names = set()
    for stored in spaces if len(token_ids) else []:
        if segments := segments_holding(catalog, stored.owner, token_ids):
            drop_tokens(catalog, token_ids, segments)
            drop_surprisals(catalog, stored.owner, token_ids)
            names.add(stored.space.name)
    return sorted(names)


def _points_at(catalog: Catalog, table: str, token_ids: np.ndarray, sentence_ids: np.ndarray) -> bool:
    for column in stored_columns(catalog, table):
        if holds_token_ids(column):
            lost = token_ids
        elif holds_sentence_ids(column):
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
