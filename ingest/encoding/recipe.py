"""What to encode with, and how: all that a process needs to make a space's vectors."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

from ...query.commands import folder_record
from ...query.selections import parse_layers
from ...store.catalog import Store, folder_of
from ...store.chunks import checksum_of
from ...store.errors import LexstoreError, check_choice, require
from ...store.snapshot import Snapshot
from ...store.vectors import Space, StoredSpace
from .models.elmo_files import elmo_files, is_elmo
from .models.hub import hub_errors, pinned_revision, shape_of

Pool = Literal["mean", "first", "last", "max"]
Precision = Literal["auto", "float32", "float16", "bfloat16"]
Dtype = Literal["float16", "float32"]

MODEL_FILES = (".json", ".safetensors", ".bin", ".model", ".txt")


@dataclass(frozen=True)
class Options:
    """The options that `ingest tokens` and `ingest types` share."""

    layers: str | int = "all"
    pool: Pool = "mean"
    revision: str | None = None
    no_bos: bool = False
    device: str = "auto"
    precision: Precision = "auto"
    dtype: Dtype = "float16"
    cluster: str | None = None
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        for name, kind in (("pool", Pool), ("precision", Precision), ("dtype", Dtype)):
            check_choice(name, getattr(self, name), get_args(kind))


@dataclass(frozen=True)
class Recipe:
    """A model at one fixed revision. `source` is a name on the hub, or an absolute folder."""

    source: str
    name: str
    revision: str
    depth: int
    dim: int
    layers: tuple[int, ...]
    options: Options

    @property
    def bytes_per_vector(self) -> int:
        """Of all its layers, on disk."""
        return len(self.layers) * self.dim * (2 if self.options.dtype == "float16" else 4)

    def space(self, store: Store, name: str, kind: Literal["token", "type"], **settings: Any) -> Space:
        made_with = {library: version(library) for library in ("lexstore", "torch", "transformers")}
        if Path(self.source).is_absolute():
            made_with |= folder_record(self.source, folder_of(store))
        settings = {"pool": self.options.pool, "bos": not self.options.no_bos, **settings}
        return Space(name, kind, self.name, self.revision, self.layers, self.depth, settings, made_with)


def recipe_for(model: str | Path, options: Options, extends: StoredSpace | None = None) -> Recipe:
    """Find a model without loading it. To extend a space, a hub model stays at that space's revision."""
    require("transformers", "ingest")
    require("torch", "ingest")
    folder, name = Path(model).expanduser(), str(model)
    if folder.is_dir():
        if options.revision:
            raise LexstoreError(f"--revision is for models on the hub, and {model} is a folder.")
        source, name, revision = str(folder.resolve()), folder.resolve().name, _fingerprint(folder)
    elif extends and extends.space.model == name and "folder" not in extends.space.made_with and not options.revision:
        source, revision = name, str(extends.space.revision)
    else:
        source, revision = name, pinned_revision(name, options.revision)
    if extends and extends.space.revision == revision:  # the same weights under another name
        name = extends.space.model
    with hub_errors(model):
        depth, dim = shape_of(source, revision, options.trust_remote_code)
    return Recipe(source, name, revision, depth, dim, _layers(str(options.layers), depth, name), options)


def existing(store: Store, space: str, *, replace: bool) -> StoredSpace | None:
    """The space or draft whose revision an ingest should keep to."""
    if not (snapshot := Snapshot.if_any(store)):
        return None
    return (None if replace else snapshot.find_space(space)) or snapshot.find_space(space, draft=True)


def _layers(text: str, depth: int, model: str) -> tuple[int, ...]:
    if text == "all":
        return tuple(range(depth + 1))
    layers = sorted({layer for group in parse_layers(text, depth) for layer in group})
    for layer in (layers[0], layers[-1]):
        if not 0 <= layer <= depth:
            raise LexstoreError(f"{model} has layers 0 to {depth}, not {layer}.")
    return tuple(layers)


def _fingerprint(folder: Path) -> str:
    """A local model's revision: a hash of its files, so that changed weights never extend an old space."""
    files = elmo_files(folder) if is_elmo(folder) else sorted(p for p in folder.iterdir() if p.suffix in MODEL_FILES)
    return checksum_of(*files)
