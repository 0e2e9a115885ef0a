"""The grammar of SPACE: `bert`, `bert@8`, `bert@-2`, `bert@9..12`, `bert@all`, `bert@8+glove`, `random:768`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, get_args

from ..store.errors import LexstoreError, check_choice
from ..store.provenance import Origin
from ..store.snapshot import Snapshot
from ..store.vectors import StoredSpace

Combine = Literal["mean", "sum", "concat"]

RANDOM_DIM = 300
MOST_RANDOM_DIM = 65_536


@dataclass(frozen=True)
class Part:
    """Layers of one space that make one vector. Without `stored` it is the random baseline."""

    stored: StoredSpace | None
    layers: tuple[int, ...] = ()
    combine: Combine = "mean"
    random_dim: int = RANDOM_DIM
    random_salt: int = 0  # Another salt gives other values.

    @property
    def layer(self) -> int | str | None:
        first, last = min(self.layers, default=None), max(self.layers, default=None)
        return first if first == last else f"{first}..{last}"

    def origin(self) -> Origin:
        if self.stored is None:
            return Origin(f"random:{self.random_dim}")
        space = self.stored.space
        combine = self.combine if len(self.layers) > 1 else None
        settings = space.settings
        return Origin(space.model, space.revision, self.layer, combine, settings.pool, settings.bos, space.context)

    @property
    def has_layers(self) -> bool:
        """A static model's only layer is not worth naming."""
        return self.stored is not None and self.stored.space.depth > 0


@dataclass(frozen=True)
class Selection:
    """One vector per key: its parts, concatenated. `space` and `layer` label it in results."""

    space: str
    layer: int | str | None
    parts: tuple[Part, ...]

    def __str__(self) -> str:
        first, *others = self.parts
        return f"{self.space}@{self.layer}" if first.has_layers and not others else self.space


def parse_layers(text: str, depth: int) -> list[tuple[int, ...]]:
    """`0,6,9..12` as [(0,), (6,), (9, 10, 11, 12)]. A negative layer counts back from `depth`, which is -1."""
    groups = []
    for item in text.split(","):
        if not (match := re.fullmatch(r"\s*(-?\d{1,4})(?:\.\.(-?\d{1,4}))?\s*", item)):
            raise LexstoreError(f"'{text}' does not name layers. Write 8, -1, 9..12, 0,6,12 or all.")
        first = _from_start(int(match[1]), depth)
        last = _from_start(int(match[2] or match[1]), depth)
        if last < first:
            raise LexstoreError(f"the layers '{item}' run backwards. Write {last}..{first}.")
        groups.append(tuple(range(first, last + 1)))
    return groups


def _from_start(layer: int, depth: int) -> int:
    """One that counts back too far stays negative, so that the error can quote it."""
    return layer + depth + 1 if -depth - 1 <= layer < 0 else layer


def layers_text(layers: Sequence[int]) -> str:
    if len(layers) > 2 and layers[-1] - layers[0] == len(layers) - 1:
        return f"layers {layers[0]} to {layers[-1]}"
    noun = "layers" if len(layers) > 1 else "layer"
    return f"{noun} {', '.join(map(str, layers))}"


def _is_random(name: str) -> bool:
    return name.partition(":")[0] == "random"


def stored_names(space: str) -> list[str]:
    """The stored spaces that a SPACE names, whether or not they exist."""
    names = (term.partition("@")[0].strip() for term in space.split("+"))
    return [name for name in names if not _is_random(name)]


def _parts(snapshot: Snapshot, text: str, combine: Combine) -> list[Part]:
    """The alternatives that one term of a SPACE stands for."""
    name, at, layers = text.strip().partition("@")
    if _is_random(name):
        match = re.fullmatch(r"random(?::(\d{1,9}))?", text.strip())
        if not match or not 0 < (dim := int(match[1] or RANDOM_DIM)) <= MOST_RANDOM_DIM:
            raise LexstoreError(f"write 'random', or 'random:768' with 1 to {MOST_RANDOM_DIM:,} dimensions.")
        return [Part(None, random_dim=dim)]
    stored = snapshot.space(name)
    held = stored.space.layers
    if not held:
        raise LexstoreError(
            f"space '{name}' has surprisals and no vectors. Read them with SQL, from `surprisals`; "
            f"for vectors, make a space without --layers none."
        )
    if layers == "all":
        groups = [(layer,) for layer in held]
    else:
        groups = parse_layers(layers, stored.space.depth) if at else [(stored.space.deepest,)]
    if lacking := [layer for group in groups for layer in group if layer not in held]:
        remedy = f"Use {name}@{held[-1]}, or {name}@all to try each."
        raise LexstoreError(f"space '{name}' has {layers_text(held)}, not {lacking[0]}. {remedy}")
    return [Part(stored, group, combine) for group in groups]


def select(snapshot: Snapshot, spaces: str | Sequence[str], combine: Combine = "mean") -> list[Selection]:
    """Every vector that `spaces` stands for, one for each layer of an `@all`."""
    check_choice("combine", combine, get_args(Combine))
    selections = []
    for text in [spaces] if isinstance(spaces, str) else spaces:
        terms = [_parts(snapshot, term, combine) for term in text.split("+")]
        swept = [i for i, alternatives in enumerate(terms) if len(alternatives) > 1]
        if len(swept) > 1:
            raise LexstoreError(f"'{text}' sweeps the layers of two spaces at once. Fix the layer of one.")
        label = text if len(terms) > 1 else text.partition("@")[0]
        layered = [i for i, alternatives in enumerate(terms) if alternatives[0].has_layers]
        telling = (swept or layered or [0])[0]  # the term whose layer is reported
        selections += [Selection(label, parts[telling].layer, parts) for parts in product(*terms)]
    if not selections:
        raise LexstoreError("name at least one space.")
    return selections


def select_one(snapshot: Snapshot, space: str, combine: Combine = "mean") -> Selection:
    selection, *others = select(snapshot, space, combine)
    if others:
        raise LexstoreError(
            f"'{space}' names {len(others) + 1} layers, and this takes one vector per row. "
            f"Name one layer, or a range such as @{selection.layer}..{others[-1].layer} to combine them."
        )
    return selection


def labels(selections: Sequence[Selection]) -> list[dict[str, Any]]:
    """The `space` and `layer` cells of each. Layers are numbers, unless a range makes them all text."""
    as_text = any(isinstance(selection.layer, str) for selection in selections)
    return [
        {"space": s.space, "layer": str(s.layer) if as_text and s.layer is not None else s.layer} for s in selections
    ]
