"""Writes a store: readers, published data sets, encoders and trainers.

Each function's module is imported on first use, so that no command waits for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .datasets.loading import ingest_dataset as ingest_dataset
    from .encoding.in_memory import encode as encode
    from .encoding.tokens import ingest_tokens as ingest_tokens
    from .encoding.word_types import ingest_types as ingest_types
    from .imported.vectors import ingest_vectors as ingest_vectors
    from .text.corpora import ingest_corpus as ingest_corpus
    from .text.tables import ingest_table as ingest_table
    from .text.views import ingest_view as ingest_view
    from .training.train import ingest_train as ingest_train
    from .upkeep.copying import copy as copy
    from .upkeep.removal import rm as rm
    from .upkeep.removal import rm_leftovers as rm_leftovers
    from .upkeep.verification import verify as verify

_MODULES = {
    "copy": "upkeep.copying",
    "encode": "encoding.in_memory",
    "ingest_corpus": "text.corpora",
    "ingest_dataset": "datasets.loading",
    "ingest_table": "text.tables",
    "ingest_tokens": "encoding.tokens",
    "ingest_train": "training.train",
    "ingest_types": "encoding.word_types",
    "ingest_vectors": "imported.vectors",
    "ingest_view": "text.views",
    "rm": "upkeep.removal",
    "rm_leftovers": "upkeep.removal",
    "verify": "upkeep.verification",
}
__all__ = list(_MODULES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
