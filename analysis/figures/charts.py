"""Matplotlib figures in one style: sized by their content, and legible without telling red from green."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from .colouring import Colouring
from .palette import COLOURS, MARKERS

ROW_INCHES, CHARACTER_INCHES = 0.23, 0.075
LONGEST_LABEL = 48


class Point(NamedTuple):
    at: Any  # a number on a curve, a category among dots, or None for a level that holds throughout
    value: float
    low: float
    high: float


class Cloud(NamedTuple):
    points: np.ndarray  # (rows, 2)
    colouring: Colouring | None
    labels: Sequence[str] = ()  # one for each point, or none


def _text(label: object) -> str:
    """A user's text as it is: Matplotlib would read `$` as mathematics, and hide `_x` from a legend."""
    text = str(label).replace("$", r"\$")
    text = f" {text}" if text.startswith("_") else text
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def _inches(labels: Sequence[object]) -> float:
    return CHARACTER_INCHES * max((len(_text(label)) for label in labels), default=0)


def _figure(width: float, height: float, rows: int = 1, columns: int = 1, sharey: bool = True) -> tuple[Any, list[Any]]:
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        axes.set_axisbelow(True)
    return figure, panels


def _four_to_a_row(panels: int) -> tuple[int, int]:
    """The rows and columns that so many panels need."""
    return ceil(panels / 4), min(panels, 4)


def _legend(axes: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)


def curves(series: Mapping[str, Sequence[Point]], across: str, up: str) -> Any:
    """A line with a band for each series. One that has a single point is drawn as a level."""
    figure, [axes] = _figure(6 + _inches(list(series)), 3.8)
    for (name, points), colour, marker in zip(series.items(), cycle(COLOURS), cycle(MARKERS)):
        if len(points) == 1:
            axes.axhline(points[0].value, color=colour, linestyle="--", linewidth=1.2, label=_text(name))
        else:
            at, values, low, high = np.array(sorted(points), np.float64).T
            axes.plot(at, values, color=colour, marker=marker, markersize=4, label=_text(name))
            axes.fill_between(at, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(xlabel=across, ylabel=up)
    axes.grid(color="0.92")
    _legend(axes)
    return figure


def dots(series: Mapping[str, Sequence[Point]], label: str, majorities: Mapping[str, float]) -> Any:
    """A row for each category, with a point and its interval for each series."""
    names = list(dict.fromkeys(point.at for points in series.values() for point in points))
    height = 1.1 + len(names) * max(ROW_INCHES * 1.3, 0.11 * len(series))
    figure, [axes] = _figure(5.5 + _inches(names) + _inches(list(series)), min(height, 60))
    for i, ((name, points), colour, marker) in enumerate(zip(series.items(), cycle(COLOURS), cycle(MARKERS))):
        rows = np.array([names.index(point.at) for point in points]) + 0.7 * ((i + 0.5) / len(series) - 0.5)
        values, low, high = np.array([point[1:] for point in points], np.float64).T
        axes.hlines(rows, low, high, color=colour, linewidth=1.2)
        axes.plot(values, rows, marker, color=colour, markersize=5, label=_text(name) or None)
    if majorities:
        rows = [names.index(name) for name in majorities]
        axes.plot(list(majorities.values()), rows, "|", color="0.35", markersize=12, label="majority")
    axes.set_yticks(range(len(names)), map(_text, names))
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="x", color="0.92")
    _legend(axes)
    return figure


def bars(names: Sequence[str], panels: Mapping[str, tuple[np.ndarray, np.ndarray]], label: str) -> Any:
    """Side by side, a panel of bars for each of (values, whether each is significant). The others are hollow."""
    figure, axes_of = _figure(
        _inches(names) + max(4.5, 2.1 * len(panels)), 1.3 + ROW_INCHES * len(names), 1, len(panels)
    )
    for axes, (title, (values, solid)) in zip(axes_of, panels.items(), strict=True):
        colours = np.where(values >= 0, COLOURS[0], COLOURS[1])
        fills = np.where(solid, colours, "white")
        axes.barh(range(len(names)), values, 0.7, color=fills.tolist(), edgecolor=colours.tolist())
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.set_yticks(range(len(names)), map(_text, names))
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.set_title(_text(title), fontsize=10)
        axes.grid(axis="x", color="0.92")
        if axes is not axes_of[0]:
            axes.sharex(axes_of[0])
    figure.supxlabel(f"{_text(label)}\n(solid where corrected p < 0.05)", fontsize=10)
    return figure


def heat(down: Sequence[str], across: Sequence[str], values: np.ndarray, label: str) -> Any:
    """(down, across) values, written into their cells if there is room."""
    written = len(across) <= 26
    width = 1.7 + _inches(down) + max(len(across) * (0.46 if written else 0.17), 0.9)
    figure, [axes] = _figure(width, 0.7 + 0.75 * _inches(across) + max(ROW_INCHES * len(down), 1.2))
    image = axes.imshow(values, aspect="auto", cmap="cividis", interpolation="nearest")
    axes.set_yticks(range(len(down)), map(_text, down))
    slant = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"} if written else {"rotation": 90}
    axes.set_xticks(range(len(across)), map(_text, across), **slant)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.xaxis.set_tick_params(labelrotation=slant["rotation"])
    for tick in axes.get_xticklabels():
        tick.set(**slant)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values if written else np.empty((0, 0))):
        if not np.isnan(value):
            ink = "black" if image.norm(value) > 0.55 else "white"
            text = f"{value:.2f}" if abs(value) < 100 else f"{value:.0f}"
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=ink, in_layout=False)
    bar = figure.colorbar(image, shrink=min(1, 12 / len(down)), aspect=18, anchor=(0, 1))
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return figure


def boxes(panels: Mapping[str, Mapping[str, np.ndarray]], label: str) -> Any:
    """A panel of box plots for each set of samples, four to a row."""
    rows, columns = _four_to_a_row(len(panels))
    figure, axes_of = _figure(0.8 + (2.4 if columns > 1 else 4) * columns, 0.4 + 2.7 * rows, rows, columns)
    for i, (axes, (title, samples)) in enumerate(zip(axes_of, panels.items(), strict=False)):
        drawn = axes.boxplot(
            list(samples.values()),
            tick_labels=[f"{_text(name)}\n{len(values):,}" for name, values in samples.items()],
            widths=0.6,
            patch_artist=True,
            medianprops={"color": "black", "linewidth": 1.8},
            flierprops={"markersize": 2.5, "markeredgecolor": "0.5"},
        )
        for box, colour in zip(drawn["boxes"], cycle(COLOURS)):
            box.set(facecolor=colour, alpha=0.6)
        axes.set_title(_text(title), fontsize=10)
        axes.set_ylabel(label if i % columns == 0 else "")
        axes.grid(axis="y", color="0.92")
    for axes in axes_of[len(panels) :]:
        axes.remove()
    return figure


def clouds(panels: Mapping[str, Cloud], axis_names: tuple[str, str], colour_name: str | None) -> Any:
    """A scatter plot for each cloud, four to a row, with one legend for all."""
    rows, columns = _four_to_a_row(len(panels))
    side = 5.5 if len(panels) == 1 else 2.9
    figure, axes_of = _figure(1.8 + side * columns, 0.5 + side * rows, rows, columns, sharey=False)
    legend, scale = {}, None
    for axes, (title, cloud) in zip(axes_of, panels.items(), strict=False):
        scale = _scatter(axes, cloud)
        legend |= {name: handle for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)}
        for label, point in zip(cloud.labels, cloud.points, strict=False):
            axes.annotate(_text(label), point, (0, 4), textcoords="offset points", ha="center", fontsize=7)
        axes.set_title(_text(title), fontsize=10)
    for axes in axes_of[len(panels) :]:
        axes.remove()
    title = _text(colour_name or "")
    if legend:
        drawn = figure.legend(
            legend.values(), legend, loc="outside right upper", title=title, frameon=False, fontsize=9
        )
        for handle in drawn.legend_handles:
            handle.set(sizes=[30], alpha=1)
    elif colour_name:
        figure.colorbar(scale, ax=axes_of[: len(panels)], shrink=0.7 / rows, label=title)
    figure.supxlabel(_text(axis_names[0]), fontsize=10)
    figure.supylabel(_text(axis_names[1]), fontsize=10)
    return figure


def _scatter(axes: Any, cloud: Cloud) -> Any:
    """Returns the points that follow a scale of colours, if they do."""
    count, colouring = len(cloud.points), cloud.colouring
    style = {"s": np.clip(4000 / count, 2, 24), "alpha": 0.75, "linewidths": 0, "rasterized": count > 5_000}
    if colouring is None:
        axes.scatter(*cloud.points.T, color=COLOURS[0], **style)
        return None
    if colouring.classes is None:
        axes.scatter(*cloud.points[np.isnan(colouring.values)].T, color=COLOURS[-1], **style)
        return axes.scatter(*cloud.points.T, c=colouring.values, cmap="viridis", **style)
    names = [name or "(empty)" for name in colouring.classes]
    if len(names) > len(COLOURS):
        names[len(COLOURS) - 1 :] = ["others"]
    for i, name in enumerate(names):
        own = cloud.points[np.minimum(colouring.values, len(COLOURS) - 1) == i]
        depth = 0 if i == len(COLOURS) - 1 else 1
        axes.scatter(*own.T, color=COLOURS[i], marker=MARKERS[i], label=_text(name), zorder=depth, **style)
    return None
