"""Write vectors as `.npy` or `.zarr`, a block at a time, so that the file may be larger than memory."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..store.reporting import log, progress
from .columns import free_name
from .keys import Keys

Shape = tuple[int, int, int]  # layers, rows, dim
Blocks = Callable[[int, int], Iterator[np.ndarray]]  # from a layer's index and a number of rows, to its vectors

CHUNK_VALUES = 1 << 19  # zarr reads a chunk whole, so it is kept to 2 MB
BLOCK_CHUNKS = 8
KEY_CHUNK_ROWS = 1 << 18
OWN_NAMES = ("vectors", "layer", "row", "dim", "sentence", "position", "form")
NO_TOKEN = -1


def _chunk_rows(dim: int) -> int:
    return max(1, CHUNK_VALUES // max(dim, 1))


def _each_block(shape: Shape, blocks: Blocks) -> Iterator[tuple[int, slice, np.ndarray]]:
    """A layer's index, some of its rows, and their vectors."""
    layers, rows, dim = shape
    size = BLOCK_CHUNKS * _chunk_rows(dim)
    with progress("Writing", layers * rows) as advance:
        for layer in range(layers):
            for i, block in enumerate(blocks(layer, size)):
                yield layer, slice(i * size, i * size + len(block)), block
                advance(len(block))


def write_npy(path: Path, shape: Shape, blocks: Blocks) -> None:
    """One layer is written as (rows, dim)."""
    header = {"descr": "<f4", "fortran_order": False, "shape": shape if shape[0] > 1 else shape[1:]}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for _, _, block in _each_block(shape, blocks):
            file.write(np.ascontiguousarray(block, "<f4").data)


def write_zarr(
    path: Path,
    shape: Shape,
    blocks: Blocks,
    *,
    labels: Sequence[dict[str, Any]],
    keys: Sequence[Keys],
    places: pa.Table | None,
    made_by: str | None,
) -> None:
    """One group, whose arrays name their dimensions as xarray needs. docs/tables.md lists them."""
    import zarr

    group = zarr.create_group(path, attributes={"space": labels[0]["space"], "made_by": made_by})
    vectors = group.create_array(
        "vectors",
        shape=shape,
        chunks=(1, min(_chunk_rows(shape[2]), max(shape[1], 1)), max(shape[2], 1)),
        dtype="float32",
        fill_value=np.nan,
        compressors=None,
        dimension_names=("layer", "row", "dim"),
        config={"write_empty_chunks": True},
    )
    for layer, rows, block in _each_block(shape, blocks):
        vectors[layer, rows] = block

    beside = {"layer": ("layer", np.array([label["layer"] or 0 for label in labels]))}
    if places is not None:
        beside |= _sentence_arrays(places)
    for column in keys:
        beside |= _key_arrays(column, taken=[*OWN_NAMES, *beside])
    for name, (dimension, values) in beside.items():
        is_text = values.dtype.kind in "OU"
        array = group.create_array(
            name,
            shape=values.shape,
            chunks=(min(KEY_CHUNK_ROWS, max(len(values), 1)),),
            dtype=str if is_text else values.dtype,
            dimension_names=(dimension,),
        )
        array[:] = values
    with warnings.catch_warnings(action="ignore"):  # that this is not yet in zarr's standard; xarray asks for it
        zarr.consolidate_metadata(path)


def _key_arrays(keys: Keys, taken: list[str]) -> dict[str, tuple[str, np.ndarray]]:
    """A column of keys, by the name of each array, with its dimension. Lists are laid end to end."""
    is_safe_as_file = keys.name.isascii() and keys.name.isidentifier() and not keys.name.startswith("_")
    usual = "token_id" if keys.are_tokens else "word"
    name = free_name(keys.name if is_safe_as_file else usual, taken)
    members = keys.members.to_numpy(zero_copy_only=False)
    if (keys.sizes > 1).any():
        return {name: (f"{name}_member", members), free_name(f"{name}_offset", taken): ("row", keys.starts)}
    values = np.full(len(keys.sizes), NO_TOKEN if keys.are_tokens or keys.are_sentences else "", members.dtype)
    values[keys.sizes == 1] = members
    return {name: ("row", values)}


def _sentence_arrays(places: pa.Table) -> dict[str, tuple[str, np.ndarray]]:
    """Each row's word and position, and where in the rows each sentence begins."""
    sentence_ids = places["sentence_id"].to_numpy()
    offsets = np.flatnonzero(np.diff(sentence_ids, prepend=0))
    if len(offsets) > len(np.unique(sentence_ids)):
        log.warning("A sentence's rows are apart, so it has several offsets. For one, add: ORDER BY token_id")
    return {
        "form": ("row", places["form"].to_numpy()),
        "position": ("row", places["position"].to_numpy()),
        "sentence_id": ("sentence", sentence_ids[offsets]),
        "sentence_offset": ("sentence", offsets),
        "sentence_length": ("sentence", np.diff(offsets, append=len(sentence_ids))),
    }
