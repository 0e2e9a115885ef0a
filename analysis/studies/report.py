"""A study's folder: one self-contained page, and each table and figure as files of its own."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...query.display import cell_text
from ...query.exports import replacing, write_figure
from .report_items import Exhibit, Figure, Heading, Table

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "ρ": r"$\rho$",
        "“": "``",
        "”": "''",
        "[": "{[}",
        "*": "{*}",
    }
)
PUBLISHED = "published"


def write_report(folder: Path, title: str, citation: str, exhibits: Sequence[Exhibit], record: dict[str, Any]) -> None:
    import jinja2

    for name in ("tables", "figures"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    blocks = [_block(exhibit, folder) for exhibit in exhibits]
    provenance = json.dumps(record, indent=2, ensure_ascii=False)
    (folder / "provenance.json").write_text(provenance + "\n", "utf-8")
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    with replacing(folder / "report.html", (".html",)) as page:
        page.write_text(template.render(title=title, citation=citation, blocks=blocks, record=record), "utf-8")


def _block(exhibit: Exhibit, folder: Path) -> dict[str, Any]:
    """Write an exhibit's files, and return what the page needs to show it."""
    if isinstance(exhibit, Heading):
        return {"kind": "heading"} | vars(exhibit)
    if isinstance(exhibit, Figure):
        figure, png = exhibit.draw(), folder / "figures" / f"{exhibit.name}.png"
        write_figure(figure, png)
        figure.set_layout_engine("none")  # the layout is settled, and takes as long as drawing
        write_figure(figure, png.with_suffix(".pdf"))
        image = base64.b64encode(png.read_bytes()).decode()
        return {"kind": "figure", "image": image, "width": round(figure.get_figwidth() * 92)} | vars(exhibit)
    exhibit.result.write(folder / "tables" / f"{exhibit.name}.csv")
    columns, rows = _cells(exhibit)
    (folder / "tables" / f"{exhibit.name}.tex").write_text(_latex(exhibit, columns, rows), "utf-8")
    return {"kind": "table", "columns": columns, "rows": rows} | vars(exhibit)


def _cells(exhibit: Table) -> tuple[list[dict[str, Any]], list[tuple[str, ...]]]:
    """The columns that have anything in them, and the rows as text. A published value follows ours, in two decimals."""
    columns, cells = [], []
    for field, values in zip(exhibit.result.table.schema, exhibit.result.table.columns, strict=True):
        theirs = field.name.endswith(PUBLISHED)
        numeric = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        texts = [_text(value, field.name) for value in values.to_pylist()]
        if any(texts):
            columns.append({"name": PUBLISHED if theirs else field.name, "numeric": numeric, "published": theirs})
            cells.append(texts)
    return columns, list(zip(*cells, strict=True))


def _text(value: object, column: str) -> str:
    if not isinstance(value, float):
        return cell_text(value)
    if column.rpartition(" ")[2] in ("p", "p_uncorrected") and value < 0.001:
        return "< 0.001"
    return f"{value:z.2f}" if column.endswith(PUBLISHED) else f"{value:z.3f}"


def _latex(exhibit: Table, columns: list[dict[str, Any]], rows: list[tuple[str, ...]]) -> str:
    """A tabular for the booktabs package, to `\\input` into a table environment."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cell.translate(LATEX_ESCAPES) for cell in cells) + r" \\"

    alignment = "".join("r" if column["numeric"] else "l" for column in columns)
    head = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line([column["name"] for column in columns]),
        r"\midrule",
    ]
    comment = [f"% {cell_text(exhibit.caption)}"] if exhibit.caption else []
    return "\n".join([*comment, *head, *map(line, rows), r"\bottomrule", r"\end{tabular}", ""])
