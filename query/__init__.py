"""Reads a store: SQL, vectors for rows, neighbours and exports."""

from .connection import Connection, connect, sql
from .results import Result

__all__ = ["Connection", "Result", "connect", "sql"]
