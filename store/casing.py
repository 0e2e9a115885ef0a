"""How words are compared without case: one rule, for Python, Arrow and SQL.

Text is put into NFC and lowered letter by letter, and Greek's two small sigmas count as one. So `ΟΔΟΣ` is `οδος`
and `İnek` is `inek`, but `Maße` is not `Masse`. A folded word is for comparing, and is no spelling to store or show.
"""

from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import pyarrow as pa


def fold(text: str) -> str:
    # Python would lower İ to two characters.
    return normalize("NFC", text).replace("İ", "i").lower().replace("ς", "σ")


def fold_array(words: Sequence[str | None] | pa.Array) -> pa.Array:
    """`fold` for each of many words. NULL stays NULL."""
    import pyarrow.compute

    pc: Any = pyarrow.compute
    array = pa.array(words, pa.string())
    beyond_ascii = pc.invert(pc.string_is_ascii(array)).fill_null(False)
    folded = pa.array([fold(word) for word in array.filter(beyond_ascii).to_pylist()], pa.string())
    return pc.replace_with_mask(pc.ascii_lower(array), beyond_ascii, folded)


def fold_sql(expression: str) -> str:
    """`fold` of an SQL expression."""
    return f"replace(lower(nfc_normalize({expression})), 'ς', 'σ')"
