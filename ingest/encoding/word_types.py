"""`ingest types`: a vector for each word, as the mean over its contexts."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace as changed
from pathlib import Path
from unicodedata import normalize

import numpy as np
import xxhash

from ...query.columns import find_column
from ...query.connection import Rows, connect
from ...query.keys import Keys, keys_table
from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import Store
from ...store.errors import LexstoreError, counted, listing
from ...store.provenance import Settings, Space
from ...store.reporting import log
from ...store.spaces import growing, space_to_grow
from ...store.vectors import StoredSpace
from ..arguments import whole_number
from ..contexts import Draw, draw_contexts
from ..readers.files import Files, byte_blocks, paths_of
from .averages import average_tokens
from .frames import BUILT_IN, checked_frames, framed
from .narrowing import Dtype
from .recipe import Options, Pool, Precision, existing, recipe_in
from .runs import announce, planned, run_jobs
from .type_plan import TypePlan

CONTEXTS = 1000


@recorded
def ingest_types(
    store: Store,
    space: str,
    files: Files = (),
    *,
    model: str | Path | None = None,
    words: Rows = None,
    frame: str | Sequence[str] = (),
    contexts: int = CONTEXTS,
    seed: int = 0,
    encoding: str | None = None,
    columns: Sequence[str] | str | None = None,
    from_space: str | None = None,
    rows: Rows = None,
    layers: str | int = "all",
    pool: Pool | None = None,
    revision: str | None = None,
    no_bos: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    dtype: Dtype | None = None,
    cluster: str | None = None,
    trust_remote_code: bool = False,
    replace: bool = False,
    dry_run: bool = False,
) -> Result:
    """Make a type space, by encoding or from a stored token space.

    With `model`, it averages each of `words` over its contexts. Without `files` those are frames: one or more
    sentences with a gap, such as `frame="The word is {}."`, and by default some English ones. With `files` they are
    up to `contexts` sentences drawn from them; `encoding` and `columns` are then those of `ingest_corpus`.
    Calling it again adds the words that the space lacks. By default `pool` is mean and `dtype` float16.

    With `from_space`, it averages that space's `layers` over `rows`, which have `word` and `token_id`.
    By default `dtype` is then float32.
    """
    dtype = dtype or ("float32" if from_space else "float16")
    options = Options(
        layers=layers,
        pool=pool or "mean",
        revision=revision,
        no_bos=no_bos,
        device=str(device),
        precision=precision,
        dtype=dtype,
        cluster=cluster,
        trust_remote_code=trust_remote_code,
    )
    paths = paths_of(files) if files else []
    frames = checked_frames(frame)
    contexts = whole_number("--contexts", contexts, least=1)
    seed = whole_number("--seed", seed)
    for_text = {
        "--contexts": contexts != CONTEXTS,
        "--seed": seed != 0,
        "--encoding": encoding is not None,
        "--columns": columns is not None,
    }
    if from_space and rows is not None and not (model or paths) and words is None:
        for_a_model = {
            "--frame": bool(frames),
            "--revision": revision is not None,
            "--no-bos": no_bos,
            "--device": device != "auto",
            "--precision": precision != "auto",
            "--cluster": cluster is not None,
            "--trust-remote-code": trust_remote_code,
            "--dry-run": dry_run,
        }
        _refuse_unused("--from averages stored vectors, and", for_text | for_a_model)
        db = connect(store)
        return average_tokens(db, space, from_space, rows, layers=str(layers), pool=pool, dtype=dtype, replace=replace)
    if not model or words is None or from_space or rows is not None:
        raise LexstoreError("give either --model and --words, with or without text files, or --from and --rows alone.")
    if layers == "none":
        raise LexstoreError("a type space needs a layer. --layers none is for `ingest tokens --surprisal`.")

    extends = existing(store, space, replace=replace)
    if paths:
        _refuse_unused("with text files, each word's contexts are drawn from them, so this", {"--frame": bool(frames)})
        settings = Settings(contexts=contexts, seed=seed, text=_fingerprint(paths))
        settings = _with_reading(settings, encoding, columns, extends)
    else:
        _refuse_unused("without text files, each word is put into frames, so this", for_text)
        frames = frames or _default_frames(None if replace else extends)
        settings = Settings(frames=frames)
    asked = words_in(store, words)
    recipe = recipe_in(store, space, model, options, replace=replace)
    wanted = recipe.space(store, space, "type", settings)

    def contexts_of(lacking: list[str]) -> Draw:
        if frames:
            return framed(lacking, frames)
        return draw_contexts(paths, lacking, contexts, seed, encoding=encoding, columns=columns)

    def plan_for(base: StoredSpace | None) -> tuple[TypePlan, dict[str, int]]:
        """The words to encode, and the counts of those that are left out."""
        sound, damaged = _held(base)
        lacking = [word for word in dict.fromkeys([*asked, *damaged]) if word not in sound]
        draw = contexts_of(lacking) if lacking else None
        left_out = {"reused": len(sound.intersection(asked)), "without_contexts": len(report_absent(lacking, draw))}
        return TypePlan(lacking, draw, recipe, is_framed=bool(frames)), left_out

    if dry_run:
        plan, _ = plan_for(space_to_grow(store, wanted, replace=replace))
        return planned(space, recipe, len(plan.words), {"to_encode": len(plan.words), "contexts": plan.contexts})
    with growing(store, wanted, replace=replace) as writer:
        plan, left_out = plan_for(writer.base)
        announce(writer.folder, recipe, len(plan.words), "word", plan.contexts)
        tally = run_jobs(plan, recipe, writer)
        if writer.is_empty:
            raise LexstoreError(
                f"the text has none of the words ({listing(asked)})." if paths else "the words are blank."
            )
    counts = {"encoded": len(plan.words), **left_out, "contexts": plan.contexts}
    return Result.of([{"space": space, **counts, **tally.cells()}])


def _refuse_unused(reason: str, is_given: dict[str, bool]) -> None:
    if unused := [option for option, given in is_given.items() if given]:
        raise LexstoreError(f"{reason} has no use for {listing(unused)}.")


def _default_frames(extends: Space | None) -> list[str]:
    """Those of the space that is extended, and for a new one the built-in frames."""
    if extends and extends.settings.text:
        raise LexstoreError(
            f"space '{extends.name}' was made from text files. Give them again to extend it, "
            f"choose another name, or add --replace."
        )
    built_in = checked_frames(BUILT_IN)
    frames = (extends and extends.settings.frames) or built_in
    if frames == built_in:
        log.warning("Using the built-in frames, which are English. For another language, give --frame or text files.")
    return frames


def words_in(store: Store, rows: Rows) -> list[str]:
    """The distinct words of ROWS, in NFC: its column `word`, or its only column."""
    table = keys_table(rows) if isinstance(rows, list | tuple | np.ndarray) else connect(store).rows(rows)
    name = table.column_names[0] if table.num_columns == 1 else find_column(table, "word")
    if name is None or (keys := Keys.of(table, name)).are_tokens:
        raise LexstoreError(f"--words needs a text column named word, and the rows have {listing(table.column_names)}.")
    if not len(keys.members):
        raise LexstoreError("--words names no words.")
    return list(dict.fromkeys(normalize("NFC", word) for word in keys.members.to_pylist()))


def report_absent(words: list[str], draw: Draw | None) -> list[str]:
    """Name the words for which nothing was drawn."""
    found = set(draw.word.tolist()) if draw else set()
    if absent := [word for i, word in enumerate(words) if i not in found]:
        log.warning("The text lacks %s: %s", counted(len(absent), "word"), listing(absent, 20))
    return absent


def _held(base: StoredSpace | None) -> tuple[set[str], list[str]]:
    """The words in a space's sound segments, and those in its damaged ones."""
    if base is None:
        return set(), []
    held = base.sound_keys().to_pylist()
    return {key["word"] for key in held if key["sound"]}, [key["word"] for key in held if not key["sound"]]


def _with_reading(
    settings: Settings, encoding: str | None, columns: Sequence[str] | str | None, extends: Space | None
) -> Settings:
    """Add how the files are read. A space with no record of that takes any way, since format 1 kept none."""
    if encoding and not (extends and extends.settings.encoding is None):
        with suppress(LookupError):  # the reader refuses an unknown name
            name = codecs.lookup(encoding).name
            settings = changed(settings, encoding=None if name == "utf-8" else name)
    if columns and not (extends and extends.settings.columns is None):
        settings = changed(settings, columns=columns if isinstance(columns, str) else ",".join(columns))
    return settings


def _fingerprint(paths: list[Path]) -> str:
    """Tells one body of text from another by each file's size and first megabytes, without reading it all."""
    digest = xxhash.xxh3_64()
    for path in paths:
        digest.update(next(byte_blocks(path), b"") + str(path.stat().st_size).encode())
    return digest.hexdigest()
