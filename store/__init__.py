"""The format on disk: catalog, arrays and commit. It knows nothing of linguistics or models."""

from .errors import LexstoreError

__all__ = ["LexstoreError"]
