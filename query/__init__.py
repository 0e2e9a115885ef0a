"""Reads a store: SQL, vectors for rows, neighbours and exports."""

from .connection import Connection, connect, sql
from .extraction import get
from .inventory import history, ls, show
from .neighbours import near
from .results import Result

__all__ = ["Connection", "Result", "connect", "get", "history", "ls", "near", "show", "sql"]
