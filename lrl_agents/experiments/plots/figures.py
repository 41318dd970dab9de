"""What all the plots share. Matplotlib is imported only when one is drawn."""

import io
import math
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from lrl_agents._support.text import printable
from lrl_agents.experiments.plots.fonts import drawable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers tell apart. The dashes serve in greyscale.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ((), (4, 1.5), (1, 1), (6, 1.2, 1, 1.2), (2, 2), (9, 2), (3, 1, 1, 1, 1, 1), (1, 3))
MOST_STYLES = len(_COLORS) * len(_DASHES)
_ROUNDING = 1e-14  # So far below its largest value, a gap is rounding error.
_MOST_TICKS = 5


def line_style(index: int) -> dict[str, Any]:
    """The first `MOST_STYLES` all differ."""
    return {"color": _COLORS[index % len(_COLORS)], "dashes": _DASHES[index % len(_DASHES)]}


def plot_text(text: object, width: int = 70, lines: int = 3) -> str:
    """`text` wrapped, and escaped so that Matplotlib reads no formula in it."""
    wrapped = textwrap.wrap(drawable(printable(text)), width, max_lines=lines, placeholder="…")
    return "\n".join(wrapped).replace("$", r"\$")


def new_figure(
    title: object, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (6.4, 4.2)
) -> tuple["Figure", Any]:
    """A figure that needs no display, and its 2-D array of axes."""
    from lrl_agents.experiments.plots.print_figure import PrintFigure

    width = panel[0] * columns
    figure = PrintFigure(figsize=(width, panel[1] * rows + 0.3), dpi=200, layout="constrained")
    if title:
        figure.suptitle(plot_text(title, int(width * 10)))
    return figure, figure.subplots(rows, columns, squeeze=False)


def png_bytes(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def pdf_bytes(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return buffer.getvalue()


def _powers_of_ten(low: int, high: float, most: int) -> list[float]:
    """From `10 ** low`, evenly spaced."""
    stride = max(1, math.ceil((math.floor(high) - low + 1) / most))
    return [10.0**power for power in range(low, math.floor(high) + 1, stride)]


def _with_two_decades(low: float, high: float) -> tuple[float, float]:
    """The nearest limits with two powers of ten between them. One tick gives no scale."""
    first, last = 10.0 ** math.ceil(math.log10(low)), 10.0 ** math.floor(math.log10(high))
    if first < last:
        return low, high
    return (first / 10.5, high) if low / first < last / high else (low, last * 10.5)


def log_x_axis(axes: Any, label: str = "Rounds") -> None:
    """Call it after drawing."""
    axes.set_xscale("log")
    axes.set_xlabel(label)
    axes.grid(alpha=0.3, linewidth=0.5)
    low, high = axes.dataLim.intervalx
    if 0 < 30 * low < high:
        axes.set_xticks([], minor=True)
        axes.set_xlim(_with_two_decades(*axes.get_xlim()), auto=None)
        axes.xaxis.get_major_locator().set_params(numticks=_MOST_TICKS + 1)
    else:
        axes.set_xscale("linear")
        axes.locator_params("x", nbins=_MOST_TICKS - 1)


def log_y_axis(axes: Any, even_if_negative: bool = True) -> None:
    """A log scale, with a linear stretch around zero if a curve gets there. Call it after drawing.

    Values that lie within a factor of thirty keep a linear scale.
    """
    drawn = [line.get_ydata() for line in axes.lines]
    drawn += [path.vertices[:, 1] for band in axes.collections for path in band.get_paths()]
    drawn = [np.asarray(each)[np.isfinite(each)] for each in drawn if np.isfinite(each).any()]
    values = np.concatenate([[], *drawn])
    top = np.abs(values).max(initial=0)
    floors = [max(_ROUNDING * np.abs(each).max(), _ROUNDING**3 * top) for each in drawn]
    sizes = np.abs(
        np.concatenate([[], *(x[abs(x) > f] for x, f in zip(drawn, floors, strict=True))])
    )
    crosses = values.min(initial=0) < -1e-9 * top
    if not top > 30 * sizes.min(initial=top) or (crosses and not even_if_negative):
        return
    if values.min() >= sizes.min():
        axes.set_yscale("log")
        axes.set_ylim(_with_two_decades(*axes.get_ylim()), auto=None)
        axes.set_yticks([], minor=True)
        axes.yaxis.get_major_locator().set_params(numticks=_MOST_TICKS + 1)
        return
    # A curve that crosses zero comes close to it by chance, which should not stretch the axis.
    low = math.floor(np.log10(np.quantile(sizes, 0.1 * crosses)))
    spans = [np.log10(max(side, 10.0**low)) - low for side in (values.max(), -values.min())]
    gap = max(sum(spans), 1) / (_MOST_TICKS + 1)
    axes.set_yscale("symlog", linthresh=10.0**low, linscale=gap)
    axes.set_yticks([], minor=True)
    ticks = [0.0]
    for sign, span in zip((1, -1), spans, strict=True):
        most = round(_MOST_TICKS * span / max(sum(spans), 1))
        ticks += [sign * tick for tick in _powers_of_ten(low, low + span, most)] if most else []
    axes.autoscale_view()
    axes.set_yticks(sorted(ticks))
