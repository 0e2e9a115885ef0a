"""Writes a store: readers, published data sets, encoders and trainers.

Each function's module is imported on first use, so that no command waits for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .copying import copy as copy
    from .corpus import ingest_corpus as ingest_corpus
    from .datasets.loading import ingest_dataset as ingest_dataset
    from .removal import rm as rm
    from .removal import rm_leftovers as rm_leftovers
    from .tables import ingest_table as ingest_table
    from .tables import ingest_view as ingest_view
    from .tokens import ingest_tokens as ingest_tokens
    from .train import ingest_train as ingest_train
    from .vectors import ingest_vectors as ingest_vectors
    from .verification import verify as verify
    from .word_types import ingest_types as ingest_types

_MODULES = {
    "copy": "copying",
    "ingest_corpus": "corpus",
    "ingest_dataset": "datasets.loading",
    "ingest_table": "tables",
    "ingest_tokens": "tokens",
    "ingest_train": "train",
    "ingest_types": "word_types",
    "ingest_vectors": "vectors",
    "ingest_view": "tables",
    "rm": "removal",
    "rm_leftovers": "removal",
    "verify": "verification",
}
__all__ = list(_MODULES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
