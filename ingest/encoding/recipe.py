"""What to encode with, and how: all that a process needs to make a space's vectors."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal, get_args

from ...query.commands import folder_record
from ...query.selections import parse_layers
from ...store.catalog import Store, folder_of
from ...store.chunks import checksum_of
from ...store.errors import LexstoreError, check_choice, require
from ...store.provenance import MadeWith, Settings, Space, SpaceKind
from ...store.snapshot import Snapshot
from .models.network import Checkpoint, Shape
from .narrowing import Dtype

Pool = Literal["mean", "first", "last", "max"]
Precision = Literal["auto", "float32", "float16", "bfloat16"]
Context = Literal["sentence", "document"]

# In stores of format 1, a local model's revision is the hash of every file with one of these endings.
FORMAT_1_FILES = (".json", ".safetensors", ".bin", ".model", ".txt")


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run a model. `layers` may be `none`, where only the surprisal is wanted."""

    layers: str | int = "all"
    pool: Pool = "mean"
    revision: str | None = None
    no_bos: bool = False
    device: str = "auto"
    precision: Precision = "auto"
    dtype: Dtype = "float16"
    cluster: str | None = None
    trust_remote_code: bool = False
    context: Context = "sentence"  # how much the model reads around a word
    surprisal: bool = False

    def __post_init__(self) -> None:
        for name, kind in (("pool", Pool), ("precision", Precision), ("dtype", Dtype), ("context", Context)):
            check_choice(name, getattr(self, name), get_args(kind))


@dataclass(frozen=True)
class Recipe:
    checkpoint: Checkpoint
    name: str  # of the model, as the store records it
    depth: int
    layers: tuple[int, ...]  # empty if only the surprisal is wanted
    options: Options

    @property
    def dim(self) -> int:
        return _shape(self.checkpoint).dim

    @property
    def bytes_per_vector(self) -> int:
        """Of all its layers, on disk."""
        return len(self.layers) * self.dim * (2 if self.options.dtype == "float16" else 4)

    def space(self, store: Store, name: str, kind: SpaceKind, settings: Settings) -> Space:
        """`settings` are those of the command, to which the model's are added."""
        made_with = MadeWith(
            lexstore=version("lexstore"),
            torch=version("torch"),
            transformers=version("transformers"),
            trust_remote_code=self.options.trust_remote_code or None,
        )
        if self.checkpoint.is_folder:
            made_with = replace(made_with, **folder_record(self.checkpoint.source, folder_of(store)))
        context = None if self.options.context == "sentence" else self.options.context
        settings = replace(settings, pool=self.options.pool, bos=not self.options.no_bos, context=context)
        return Space(name, kind, self.name, self.checkpoint.revision, self.layers, self.depth, settings, made_with)


def recipe_for(
    model: str | Path, options: Options, extends: Space | None = None, others: Collection[Space] = ()
) -> Recipe:
    """Find a model without loading it. To extend a space, a hub model stays at that space's revision.

    `others` are the store's spaces, with which a new one shares its revision if it has the same weights.
    """
    require("transformers", "ingest")
    require("torch", "ingest")
    from .models.hub import loading_errors, pinned_revision

    path = Path(model).expanduser()
    if path.is_file() and path.suffix == ".gguf":
        raise LexstoreError(f"{model} is a GGUF file of quantised weights. Use the model that it was made from.")
    if path.is_file():
        raise LexstoreError(f"{model} is a file. Give the model's whole folder, with its config and its tokenizer.")
    source = name = str(model)
    with loading_errors(model):
        if path.is_dir():
            folder = path.resolve()
            source = str(folder)
            name = folder.name
            revision = _folder_revision(folder, options.revision, [extends] if extends else others)
        elif extends and extends.model == name and not extends.made_with.folder and not options.revision:
            revision = extends.revision
        else:
            revision = pinned_revision(name, options.revision)
        checkpoint = Checkpoint(source, revision, options.trust_remote_code)
        if extends and extends.revision == revision:  # the same weights, perhaps under another name
            name, depth = extends.model, extends.depth
        else:
            depth = _shape(checkpoint).depth
    return Recipe(checkpoint, name, depth, _layers(str(options.layers), depth, name), options)


@cache
def _shape(checkpoint: Checkpoint) -> Shape:
    """This imports torch, which takes seconds. So an ingest that has nothing left to do never asks."""
    from .models.hub import loading_errors
    from .models.kinds import kind_of

    with loading_errors(checkpoint.source):
        return kind_of(checkpoint.source).shape(checkpoint)


def recipe_in(store: Store, space: str, model: str | Path, options: Options, *, replace: bool) -> Recipe:
    """The recipe for an ingest into `space`, which may exist already."""
    snapshot = Snapshot.if_any(store)
    others = [stored.space for stored in snapshot.all_spaces] if snapshot else []
    return recipe_for(model, options, existing(store, space, replace=replace), others)


def existing(store: Store, space: str, *, replace: bool) -> Space | None:
    """The space or draft whose revision an ingest should keep to."""
    if not (snapshot := Snapshot.if_any(store)):
        return None
    finished = None if replace else snapshot.find_space(space)
    stored = finished or snapshot.find_space(space, draft=True)
    return stored.space if stored else None


def _layers(text: str, depth: int, model: str) -> tuple[int, ...]:
    if text == "all":
        return tuple(range(depth + 1))
    if text == "none":
        return ()
    layers = sorted({layer for group in parse_layers(text, depth) for layer in group})
    for layer in (layers[0], layers[-1]):
        if not 0 <= layer <= depth:
            raise LexstoreError(f"{model} has layers 0 to {depth}, not {layer}.")
    return tuple(layers)


def _folder_revision(folder: Path, asked: str | None, spaces: Collection[Space]) -> str:
    """A hash of a local model's files, so that changed weights never extend an old space.

    The model keeps its hash of format 1 if that is the revision `asked` for, or that of one of `spaces`.
    """
    from .models.folders import model_files

    files = list(model_files(folder))
    revision = checksum_of(*files)
    known = {asked} if asked else {space.revision for space in spaces if space.made_with.folder}
    older_files = sorted(path for path in folder.iterdir() if path.suffix in FORMAT_1_FILES and path.is_file())
    might_be_older = known and revision not in known and older_files != files
    if might_be_older and (older := checksum_of(*older_files)) in known:
        return older
    if asked not in (None, revision):
        raise LexstoreError(f"the model in {folder} has the revision {revision}, not {asked}.")
    return revision
