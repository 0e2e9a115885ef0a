"""`decode --text`: the one place where encoding and analysis meet."""

from pathlib import Path
from typing import Any

import numpy as np

from .. import ingest
from ..analysis import decode, load_map
from ..analysis.decoding import decode_vectors
from ..ingest.readers.words import split_words
from ..query import Connection, Result, connect
from ..query.commands import model_of
from ..query.lookup import combined
from ..store.catalog import Store
from ..store.errors import LexstoreError
from ..store.provenance import Origin


def decode_text(
    store: Store,
    map: str,
    text: str,
    *,
    top: int | None = 5,
    model: str | Path | None = None,
    trust_remote_code: bool = False,
) -> Result:
    """Encode a sentence with the model that a map was fitted on, and decode each of its words.

    `model` is that model's folder, if it has moved.
    """
    db = connect(store)
    fitted = load_map(db, map)
    if not (words := split_words(text)):
        raise LexstoreError("--text has no words.")
    origins = fitted.record.provenance
    combine: Any = next((origin.combine for origin in origins if origin.combine), "mean")
    if not any(origin.pool for origin in origins):  # a static model needs no context
        return decode(db, fitted, fitted.record.space, words, top=top, combine=combine)
    if not all(origin.pool for origin in origins):
        raise LexstoreError("--text cannot join a language model with stored vectors. Use SPACE and ROWS.")
    if len(fitted.record.keys) > 1:
        raise LexstoreError("--text has one word in each row, and the map joins several keys. Use SPACE and ROWS.")
    if any(origin.context == "document" for origin in origins):
        raise LexstoreError(
            "the map was fitted on words in their whole documents, and --text is one sentence. Use SPACE and ROWS."
        )

    parts = []
    for origin in origins:
        pool: Any = origin.pool
        encoded = ingest.encode(
            model if model and len(origins) == 1 else _model_for(db, origin, model),
            " ".join(text.split()),
            layers=str(origin.layer),
            pool=pool,
            revision=origin.revision,
            no_bos=not origin.bos,
            trust_remote_code=trust_remote_code,
        )
        parts.append(encoded)

    # One of several joined models may have no pieces for a word.
    positions = list(set.intersection(*(set(part["position"]) for part in parts)))
    vectors = [combined(part.vectors.values(), combine)[np.isin(part["position"], positions)] for part in parts]
    rows = parts[0].table.select(["position", "word"]).filter(np.isin(parts[0]["position"], positions))
    return decode_vectors(fitted, rows, np.hstack(vectors), top=top)


def _model_for(db: Connection, origin: Origin, given: str | Path | None) -> str | Path:
    """Its name on the hub, or its folder: where the store says, else the one given, else in the working folder.

    `encode` checks a folder's revision, so a wrong guess is refused.
    """
    alike = [stored for stored in db.snapshot.all_spaces if stored.space.revision == origin.revision]
    recorded = [model_of(stored) for stored in alike if stored.space.made_with.folder]
    if not recorded:
        return origin.model
    for folder in (*recorded, given, origin.model):
        if folder and Path(folder).expanduser().is_dir():
            return folder
    raise LexstoreError(f"the model '{origin.model}' is no longer in {recorded[0]}. Give its folder with --model.")
