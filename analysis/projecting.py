"""`project`: the rows in two dimensions, or along an axis between two sets of words."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from ..query.columns import GIVEN, column_named, with_columns
from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result
from ..query.scaling import Scaling
from ..query.selections import Combine, labels, select
from ..store.errors import LexstoreError, check_choice
from ..store.reporting import progress
from .cells import repeated
from .figures import plots
from .figures.page import Scene, write_page
from .geometry import layouts
from .geometry.axes import Axis, Ends
from .sampling.captions import captions_of
from .sampling.population import Population

Method = Literal["pca", "tsne"]

MOST_ROWS = 250_000
TSNE_ROWS = range(5, 50_001)
AXIS_NAMES = {"pca": plots.COMPONENTS, "tsne": ("t-SNE", "")}


class Projection(Result):
    """A table of `project`, whose `plot` also writes `.html`: one page to explore, which needs no network."""

    def __init__(self, table: pa.Table, scene: Scene, brief: list[str | None]) -> None:
        super().__init__(table, partial(plots.projection, scene), brief)
        self._scene = scene

    def plot(self, file: str | os.PathLike[str] | None = None) -> Any:
        """The Matplotlib figure, also written to `file` if one is given. For `.html` there is only the file."""
        if file is not None and Path(file).suffix.lower() == ".html":
            return write_page(self._scene, Path(file))
        return super().plot(file)


@one_snapshot
def project(
    db: Connection,
    space: str,
    rows: Rows,
    *,
    method: Method | None = None,
    axis: Axis | None = None,
    color: str | None = None,
    key: Key = None,
    standardize: bool = False,
    seed: int = 0,
    combine: Combine = "mean",
) -> Projection:
    """The rows with their `x` and `y` in each layer, by `pca` (the default) or by `tsne`.

    `axis` is `"small,tiny:large,huge"`, or two lists of words. `score` and `x` then tell where a row lies on the line
    from the first words (-1) to the second (1). `color` is the column that colours the picture.
    """
    if axis is not None and method is not None:
        raise LexstoreError("give --method or --axis, not both.")
    method = method or "pca"
    check_choice("method", method, get_args(Method))
    selections = select(db.snapshot, space, combine)
    if method == "tsne" and len(selections) > 1:
        raise LexstoreError(f"t-SNE takes one layer at a time. Name one, as in {selections[-1]}, or use pca.")
    population = Population(db, rows, key, selections, most_rows=MOST_ROWS)
    color = color and column_named(population.table, color)
    if method == "tsne" and (count := int(population.usable.sum())) not in TSNE_ROWS:
        raise LexstoreError(f"t-SNE takes {TSNE_ROWS[0]} to {TSNE_ROWS[-1]:,} rows, not {count:,}. Use pca.")
    ends = None if axis is None else Ends(db.snapshot, axis, selections)
    if ends and len(population.key_names) > 1:
        raise LexstoreError("--axis takes one --key.")
    kept = population.ordered(np.ones(len(population.table), bool), np.zeros((len(population.table), 1)))

    layers: list[np.ndarray] = []
    with progress("Projecting", len(selections)) as advance:
        for selection in selections:
            if ends:
                scaling = Scaling.of(selection, standardize=standardize)
                low, high = scaling(ends.vectors(selection))
                points = layouts.along_axis(scaling(population.vectors(selection, kept)), low, high)
            else:
                x = population.scaled_vectors(selection, kept, standardize=standardize)
                points = layouts.tsne(x, seed) if method == "tsne" else layouts.principal_components(x)
            points = points[np.argsort(kept)]
            if layers:  # so that stepping through the layers does not flip the picture
                free = slice(1 if ends else 0, None)  # --axis fixes the sign of x
                points[:, free] = layouts.turned_like(points[:, free], layers[-1][:, free])
            layers.append(points)
            advance(1)

    kept = np.sort(kept)
    table = population.table.take(kept)
    tables = []
    for label, points in zip(labels(selections), layers, strict=True):
        added = repeated(label, len(kept)) | {"x": points[:, 0], "y": points[:, 1]}
        if ends:
            added["score"] = points[:, 0]
        tables.append(with_columns(table, added, GIVEN))
    axis_names = (str(ends), "first principal component of the rest") if ends else AXIS_NAMES[method]
    points_by_name = {str(selection): points for selection, points in zip(selections, layers, strict=True)}
    scene = Scene(table, captions_of(population, kept), points_by_name, axis_names, color)
    brief = [*population.naming_columns, color, "layer", *(["score"] if ends else ["x", "y"])]
    return Projection(pa.concat_tables(tables, promote_options="default"), scene, brief)
