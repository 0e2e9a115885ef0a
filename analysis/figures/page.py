"""The page of `project --plot FILE.html`: one file with Plotly's script, the page's own, and the data."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...query.exports import replacing
from ...store.errors import LexstoreError
from ..sampling.captions import Caption
from .colouring import Colouring
from .palette import COLOURS

MOST_CELLS = 30_000_000  # points times columns, where a layer counts as two


@dataclass(frozen=True)
class Scene:
    """What a picture of `project` shows."""

    table: pa.Table
    captions: list[Caption]
    layers: dict[str, np.ndarray]  # under a name such as `bert@8`, the (rows, 2) points
    axis_names: tuple[str, str]
    color: str | None


def write_page(scene: Scene, path: Path) -> None:
    import jinja2
    from plotly.offline import get_plotlyjs

    points, columns = len(scene.table), scene.table.num_columns + 2 * len(scene.layers)
    if points * columns > MOST_CELLS:
        raise LexstoreError(
            f"with these columns and layers a page holds {MOST_CELLS // columns:,} points, not "
            f"{points:,}. Select fewer rows or columns, or draw a .png."
        )
    here = Path(__file__)
    template = jinja2.Template(here.with_suffix(".html").read_text("utf-8"), autoescape=True)
    scripts = [get_plotlyjs(), here.with_suffix(".js").read_text("utf-8")]
    title = next(iter(scene.layers)).partition("@")[0]
    with replacing(path, (".html",)) as page:
        page.write_text(template.render(title=title, data=_data(scene), scripts=scripts), "utf-8")


def _data(scene: Scene) -> dict[str, Any]:
    """What page.js reads."""
    return {
        "layers": [
            {"name": name, "x": _packed(points[:, 0]), "y": _packed(points[:, 1])}
            for name, points in scene.layers.items()
        ],
        "axisNames": scene.axis_names,
        "before": [caption.before for caption in scene.captions],
        "words": [caption.word for caption in scene.captions],
        "after": [caption.after for caption in scene.captions],
        "columns": [_column(name, scene.table.column(i)) for i, name in enumerate(scene.table.column_names)],
        "colourBy": scene.color,
        "palette": COLOURS,
    }


def _column(name: str, column: pa.ChunkedArray) -> dict[str, Any]:
    colouring = Colouring.of(column)
    return {"name": name, "values": _packed(colouring.values, "<f8"), "classes": colouring.classes}


def _packed(numbers: np.ndarray, dtype: str = "<f4") -> str:
    return base64.b64encode(numbers.astype(dtype).tobytes()).decode()
