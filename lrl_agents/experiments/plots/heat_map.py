"""A table of payoffs in colour."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.experiments.plots.figures import plot_text

MOST_LABELLED = 27
"""With more columns, a colour bar takes the place of their names and of the numbers."""


def heat_map(
    axes: Any,
    payoffs: Floats,
    rows: Sequence[str],
    columns: Sequence[Sequence[str]],
    half_widths: Floats | None = None,
    middle: float | None = None,
) -> None:
    """A column's name has several parts. With `middle`, colours diverge from that payoff."""
    from matplotlib.colors import CenteredNorm

    colors = (
        {"cmap": "viridis"} if middle is None else {"cmap": "RdBu", "norm": CenteredNorm(middle)}
    )
    image = axes.imshow(payoffs, aspect="auto", **colors)
    axes.set_facecolor("0.75")
    axes.set_yticks(range(len(rows)), [plot_text(row, 24) for row in rows])
    if len(columns) > MOST_LABELLED:
        axes.set_xticks([])
        axes.figure.colorbar(image, ax=axes)
        return
    names = [", ".join(plot_text(part, 24) for part in column) for column in columns]
    axes.set_xticks(range(len(columns)), names, rotation=30, ha="right")
    for (row, column), payoff in np.ma.ndenumerate(np.ma.masked_invalid(payoffs)):
        text = f"{payoff + 0.0:.4g}"
        if half_widths is not None and half_widths[row, column]:
            text += f"\n± {half_widths[row, column]:.2g}"
        brightness = np.dot(image.to_rgba(payoff)[:3], (0.3, 0.59, 0.11))
        color = "black" if brightness > 0.5 else "white"
        axes.text(column, row, text, ha="center", va="center", color=color, size="small")
