"""How a space was made, and where a map's vectors came from, as typed values. The catalog holds them as JSON."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

SpaceKind = Literal["token", "type"]


@dataclass(frozen=True)
class _Record:
    """Optional values. `dict(record)` has those that are set, under their names in the JSON."""

    others: dict[str, Any] = field(default_factory=dict, kw_only=True)  # what this release has no field for

    @classmethod
    def _json_names(cls) -> dict[str, str]:
        """Each field by its name in the JSON, where `from_` is `from`."""
        return {each.name.removesuffix("_"): each.name for each in fields(cls) if each.name != "others"}

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        names = cls._json_names()
        known = {names[key]: value for key, value in values.items() if key in names}
        return cls(**known, others={key: value for key, value in values.items() if key not in names})

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        for key, name in self._json_names().items():
            if getattr(self, name) is not None:
                yield key, getattr(self, name)
        yield from self.others.items()

    def updated(self, newer: Self) -> Self:
        """This record, with the values that `newer` sets."""
        return self.of(dict(self) | dict(newer))


@dataclass(frozen=True)
class Settings(_Record):
    """All that decides a space's vectors, beside its model, revision and layers."""

    # Encoded by a language model
    pool: str | None = None  # how a word's pieces make its vector
    bos: bool | None = None  # whether a causal model saw a start token
    context: str | None = None  # `document`, if it read more than the sentence; for a trained model, such as `w2`
    # Averaged over contexts that were drawn from text
    contexts: int | None = None
    text: str | None = None  # a fingerprint of the files
    encoding: str | None = None  # of the files, unless it is UTF-8
    columns: str | None = None  # of the files, if they were named
    seed: int | None = None  # of the draw, or of training
    # Averaged over frames
    frames: list[str] | None = None
    # Averaged from a token space
    from_: str | None = None
    rows: str | None = None  # a hash of the words and tokens
    # Imported
    corpus: str | None = None  # whose tokens the file holds
    words: int | None = None  # how many were asked for
    # Trained
    method: str | None = None
    dim: int | None = None
    min_count: int | None = None
    epochs: int | None = None
    subsample: float | None = None
    x_max: float | None = None
    files: list[str] | None = None


@dataclass(frozen=True)
class MadeWith(_Record):
    """What is worth knowing about a space's making, and need not agree when the space is extended."""

    lexstore: str | None = None  # this and the next four are versions
    torch: str | None = None
    transformers: str | None = None
    gensim: str | None = None
    numba: str | None = None
    folder: str | None = None  # the way from the store to a local model
    trust_remote_code: bool | None = None
    precision: str | None = None  # of the computation; several are joined with +
    start_token: str | None = None
    surprisal: str | None = None  # `causal` or `masked`, once the space has surprisals
    threads: int | None = None
    deepest: int | None = None  # in a copy, the deepest layer of the original


@dataclass(frozen=True)
class Space:
    """What a space is. Two ingests may share one only if they agree on all but `made_with`."""

    name: str
    kind: SpaceKind
    model: str
    revision: str | None = None
    layers: tuple[int, ...] = (0,)  # none in a space that has only surprisals
    depth: int = 0  # the model's last layer, stored or not
    settings: Settings = field(default_factory=Settings)
    made_with: MadeWith = field(default_factory=MadeWith, compare=False)

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        """From the columns of the catalog that are named like the fields."""
        return cls(
            name=row["name"],
            kind=row["kind"],
            model=row["model"],
            revision=row["revision"],
            layers=tuple(row["layers"]),
            depth=row["depth"],
            settings=Settings.of(json.loads(row["settings"])),
            made_with=MadeWith.of(json.loads(row["made_with"])),
        )

    def to_row(self) -> dict[str, Any]:
        return vars(self) | {
            "layers": list(self.layers),
            "settings": json.dumps(dict(self.settings)),
            "made_with": json.dumps(dict(self.made_with)),
        }

    @property
    def deepest(self) -> int:
        """The layer that the bare name stands for. A copy keeps it, even if it lacks that layer."""
        return self.layers[-1] if self.made_with.deepest is None else self.made_with.deepest

    @property
    def context(self) -> str | None:
        """What a language model read around each word: its `sentence` or its `document`."""
        return (self.settings.context or "sentence") if self.settings.pool else None

    def is_same_but_for_layers(self, other: "Space") -> bool:
        return replace(self, layers=other.layers, depth=other.depth) == other

    def differences(self, new: "Space") -> str:
        """Where `new` disagrees with this space, as `model gpt2, not bert`."""
        was, now = self._deciding_values(), new._deciding_values()
        differing = [key for key in was | now if was.get(key) != now.get(key)]
        return "; ".join(f"{key} {was.get(key)}, not {now.get(key)}" for key in differing)

    def _deciding_values(self) -> dict[str, Any]:
        layers = ",".join(map(str, self.layers)) or "none"
        model = {"kind": self.kind, "model": self.model, "revision": self.revision, "layers": layers}
        return model | {"context": self.context} | dict(self.settings)


@dataclass(frozen=True)
class Origin:
    """What must agree for two vectors to mean the same. A model's types and tokens do."""

    model: str
    revision: str | None = None
    layer: int | str | None = None  # a number, or a range such as `9..12`
    combine: str | None = None  # how a range makes one vector
    pool: str | None = None
    bos: bool | None = None
    context: str | None = None  # as `Space.context`

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """From a map's record. One that names no context for a language model had sentences."""
        origin = cls(**values)
        return replace(origin, context="sentence") if origin.pool and not origin.context else origin
