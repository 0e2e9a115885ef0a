"""Arguments as others may read them in the history: addresses lose their logins, and paths their folders."""

import glob
import os
import re
from itertools import pairwise
from pathlib import Path

HOST = r"(?:[\w.-]+|\[[\w:]+\])(?::\d+)?"
ADDRESS = re.compile(rf"(?P<scheme>\w+://)(?P<login>.*@)?(?P<place>{HOST}(?:/[^?]*)?)(?:\?.*)?", re.DOTALL)
LOGIN_BEFORE_HOST = re.compile(rf"(?!random:)[\w.-]+:.+@(?P<place>{HOST})", re.DOTALL)  # `random:5+bert@8` is a SPACE
SQL_STRING = re.compile(r"""[eE]?(?P<quote>['"]|\$\w*\$)(?P<body>.*)(?P=quote)\s*""", re.DOTALL)


def shareable(argument: object) -> str:
    """An argument as text. In SQL, only the strings that name a file or an address change."""
    if isinstance(argument, os.PathLike):
        return Path(argument).name
    text = str(argument).encode(errors="replace").decode()
    if address := ADDRESS.fullmatch(text):
        return address["scheme"] + address["place"]
    if _begins_with_folder(text):
        return Path(text).name
    if address := LOGIN_BEFORE_HOST.fullmatch(text):
        return address["place"]
    return _shareable_sql(text) if _has_separator(text) else text


def _shareable_sql(query: str) -> str:
    import duckdb  # only now, so that `--help` answers at once

    data = query.encode()
    starts = [0, *(start for start, _ in duckdb.tokenize(query)), len(data)]
    pieces = []
    before = ""  # the last token that is no bracket
    for token in (data[start:end].decode() for start, end in pairwise(starts)):
        if token.startswith(("--", "/*")):  # it may hold a part of the query that was set aside
            words = token.lstrip("-/* ")
            pieces.append(token.removesuffix(words) + _shareable_sql(words))
            continue
        if string := SQL_STRING.fullmatch(token):
            quote = string["quote"]
            value = string["body"].replace(quote * 2, quote)
            shorter = _shareable_string(value, is_read=before.startswith(("FROM", "JOIN", "READ_", "PARQUET_")))
            if shorter != value:
                token = token.replace(string["body"], shorter.replace(quote, quote * 2), 1)
        elif token.strip() not in ("(", "[", ","):
            before = token.upper()
        pieces.append(token)
    return "".join(pieces)


def _shareable_string(value: str, *, is_read: bool) -> str:
    """An address that the query only compares stays, unless it has a password."""
    if address := ADDRESS.fullmatch(value):
        has_password = ":" in (address["login"] or "")
        return address["scheme"] + address["place"] if is_read or has_password else value
    if _begins_with_folder(value) and Path(value).name != "..":
        path = os.path.expanduser(value)  # noqa: PTH111 - Path's own raises for an unknown user
        if os.path.exists(path) or any(glob.iglob(path, recursive=True)):  # noqa: PTH110, PTH207 - these never raise
            return Path(value).name
    return value


def _has_separator(text: str) -> bool:
    return "/" in text or os.sep in text


def _begins_with_folder(text: str) -> bool:
    """That is, with one that exists, which `google-bert/bert-base` does not."""
    if not _has_separator(text):
        return False
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path's own raises for an unknown user
    first_folder = path.parts[:2] if path.anchor else path.parts[:1]
    return len(path.parts) > len(first_folder) and os.path.isdir(Path(*first_folder))  # noqa: PTH112 - never raises
