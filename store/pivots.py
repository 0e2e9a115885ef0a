"""DuckDB gives no parse tree for a PIVOT that takes its columns from the data. This rewords one so that it does.

    PIVOT t ON a USING sum(b) GROUP BY c    becomes    UNPIVOT t ON a , sum(b) , c

Only keywords change, so the tree has every table and every function of the original. It is never run.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

import duckdb

OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
PIVOT_KEYWORDS = ("PIVOT", "PIVOT_WIDER")
END_OF_PIVOT = ("UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET")


@dataclass(frozen=True)
class Token:
    start: int  # in bytes
    text: str  # in upper case
    depth: int  # how many brackets enclose it


def tokens_of(query: str) -> list[Token]:
    """All but the comments."""
    data = query.encode()
    tokens, depth = [], 0
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(query), (len(data), None)]):
        if kind != duckdb.token_type.comment:
            text = data[start:end].decode().strip().upper()
            depth -= text in CLOSING
            tokens.append(Token(start, text, depth))
            depth += text in OPENING
    return tokens


def pivots_as_unpivots(query: str) -> str:
    tokens = tokens_of(query)
    rewordings = {}
    for i, token in enumerate(tokens):
        if token.text in PIVOT_KEYWORDS:
            rewordings |= dict(_rewordings(token, clauses_of(tokens, i)))
    data = bytearray(query.encode())
    for token in sorted(rewordings, key=lambda token: token.start, reverse=True):
        data[token.start : token.start + len(token.text)] = rewordings[token].encode()
    return data.decode()


def clauses_of(tokens: list[Token], at: int) -> list[Token]:
    """The own tokens of the PIVOT at `at`, from its ON onwards and without what brackets enclose."""
    pivot, following = tokens[at], tokens[at + 1 :]
    if _is_standard_form(pivot, following):
        return []
    within = takewhile(lambda token: token.depth >= pivot.depth, following)
    same_level = (token for token in within if token.depth == pivot.depth)
    own = list(takewhile(lambda token: token.text not in END_OF_PIVOT, same_level))
    ons = [i for i, token in enumerate(own) if token.text == "ON"]
    return own[ons[-1] :] if ons else []  # all but the last belong to joins


def _rewordings(pivot: Token, clauses: list[Token]) -> Iterator[tuple[Token, str]]:
    if clauses:
        yield pivot, "UNPIVOT"
    for before, token in pairwise(clauses):
        if token.text in ("USING", "GROUP"):
            yield token, ","
        elif (before.text, token.text) == ("GROUP", "BY"):
            yield token, ""


def _is_standard_form(pivot: Token, following: list[Token]) -> bool:
    """`t PIVOT (sum(b) FOR a IN (1, 2))` always lists its columns."""
    in_brackets = takewhile(lambda token: token.depth > pivot.depth, following[1:])
    return any(token.text == "FOR" and token.depth == pivot.depth + 1 for token in in_brackets)
