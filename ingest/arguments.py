"""Checking the numbers that come from Python, where no command line has parsed them."""

from numbers import Integral, Real

from ..store.errors import LexstoreError


def whole_number(option: str, value: object, least: int | None = None) -> int:
    """`value` as Python's own int. A store cannot record one of NumPy's."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise LexstoreError(f"{option} must be a whole number, not {value!r}.")
    if least is not None and int(value) < least:
        raise LexstoreError(f"{option} must be {least} or more, not {value}.")
    return int(value)


def real_number(option: str, value: object) -> float:
    """`value` as Python's own int or float."""
    if not isinstance(value, Real):
        raise LexstoreError(f"{option} must be a number, not {value!r}.")
    return int(value) if isinstance(value, Integral) else float(value)
