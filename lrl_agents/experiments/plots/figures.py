"""What all the plots share. Matplotlib is imported only when one is drawn."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lrl_agents._support.text import printable
from lrl_agents.experiments.plots.fonts import drawable, with_fonts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS = {
    "regret": "Largest regret",
    "cce_gap": "CCE gap",
    "nash_conv": "NashConv, average strategy",
    "current_nash_conv": "NashConv, last strategy",
}


class Curve(NamedTuple):
    label: str
    history: Mapping[str, Any]
    style: dict[str, Any]


def plot_text(text: object, width: int = 70) -> str:
    """`text` wrapped, and escaped so that Matplotlib reads no formula in it."""
    lines = textwrap.wrap(drawable(printable(text)), width, max_lines=3, placeholder="…")
    return "\n".join(lines).replace("$", r"\$")


def new_figure(
    title: object, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (6.4, 4.2)
) -> tuple["Figure", Any]:
    """A figure that needs no display, and its 2-D array of axes."""
    from matplotlib.figure import Figure

    width = panel[0] * columns
    figure = Figure(figsize=(width, panel[1] * rows + 0.3), dpi=120, layout="constrained")
    figure.suptitle(plot_text(title, int(width * 10)))
    return figure, figure.subplots(rows, columns, squeeze=False)


def png_bytes(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def log_x_axis(axes: Any, label: str = "Rounds") -> None:
    axes.set_xscale("log")
    axes.set_xlabel(label)
    axes.grid(alpha=0.3)


def log_y_axis(axes: Any) -> None:
    """A log scale that leaves out zeros, unless there is nothing else to show."""
    if any(max(line.get_ydata(), default=0) > 0 for line in axes.lines):
        axes.set_yscale("log", nonpositive="mask")


def plot_measures(
    title: str, curves: Sequence[Curve], upper_bounds: bool, against: str = "rounds"
) -> "Figure":
    """A panel each for regret, the CCE gap and both NashConvs. Curves may share a label."""
    labels: dict[str, Any] = dict.fromkeys(curve.label for curve in curves)
    figure, grid = new_figure(title, 2, 2, panel=(5.2, 3.5 + len(labels) / 25))
    for axes, (measure, name) in zip(grid.flat, _PANELS.items(), strict=True):
        for label, history, style in curves:
            if measure in history:
                by_player = np.array(history[measure], float).reshape(len(history[against]), -1)
                (labels[label],) = axes.plot(history[against], by_player.max(axis=1), **style)
        axes.set_title(name + " (upper bound)" * upper_bounds)
        axes.set_visible(bool(axes.lines))
        log_x_axis(axes, against.capitalize())
        if measure != "regret" or all(min(line.get_ydata()) > 0 for line in axes.lines):
            log_y_axis(axes)
    labels = {label: line for label, line in labels.items() if line is not None}
    names = [plot_text(label, 50) for label in labels]
    columns = 4 if max(map(len, names), default=0) < 25 else 2
    if names:
        figure.legend(list(labels.values()), names, loc="outside lower center", ncols=columns)
    return with_fonts(figure)
