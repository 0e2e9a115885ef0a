"""`decode --text`: the one place where encoding and analysis meet, in a store that lasts for one sentence."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .. import ingest
from ..analysis import FeatureMap, decode, load_map
from ..ingest.readers.words import split_words
from ..query import Connection, Result, connect
from ..query.commands import model_of
from ..store.catalog import Store
from ..store.errors import LexstoreError
from ..store.vectors import StoredSpace


def decode_text(store: Store, map: str, text: str, *, top: int | None = 5) -> Result:
    """Encode a sentence with the model that a map was fitted on, and decode each of its words."""
    db, text = connect(store), " ".join(text.split())
    fitted = load_map(db, map)
    if not (words := split_words(text)):
        raise LexstoreError("--text has no words.")
    parts = fitted.settings["provenance"]
    if not any(part.get("pool") for part in parts):  # a static model needs no context
        return decode(db, fitted, fitted.settings["space"], words, top=top, combine=_combine(fitted))
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch, file = Path(folder, "sentence.lex"), Path(folder, "sentence.txt")
        file.write_text(text, "utf-8")
        ingest.ingest_corpus(scratch, "text", file)
        for i, part in enumerate(parts):
            ingest.ingest_tokens(scratch, str(i), corpus="text", **_encoding(db, part))
        space = "+".join(f"{i}@{part['layer']}" for i, part in enumerate(parts))
        with closing(connect(scratch)) as sentence:
            rows = "SELECT position, form AS word, token_id FROM tokens ORDER BY position"
            result = decode(sentence, fitted, space, rows, top=top, combine=_combine(fitted))
    result.table = result.table.drop_columns("token_id")
    return result


def _combine(fitted: FeatureMap) -> Any:
    return next((part["combine"] for part in fitted.settings["provenance"] if part.get("combine")), "mean")


def _encoding(db: Connection, part: dict[str, Any]) -> dict[str, Any]:
    """The options of `ingest_tokens` that give vectors like those of one part of a map."""
    if not part.get("pool"):
        raise LexstoreError("--text cannot join a language model with stored vectors. Use SPACE and ROWS.")
    alike: list[StoredSpace] = [s for s in db.snapshot.all_spaces if s.space.revision == part["revision"]]
    local = next((model_of(stored) for stored in alike if "folder" in stored.space.made_with), None)
    model = {"model": local} if local else {"model": part["model"], "revision": part["revision"]}
    return model | {
        "layers": part["layer"],
        "pool": part["pool"],
        "no_bos": not part["bos"],
        "dtype": "float32",
    }
