"""Draws a hold'em strategy on the 13×13 grid."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from lrl_agents.experiments.plots.figures import new_figure, plot_text
from lrl_agents.games.poker.grid import SIDE, Grid, cell_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_grid(grid: Grid, axes: Any = None) -> "Figure":
    """A cell's width is shared among the actions, and its height is how much of it is in range."""
    axes = new_figure("", panel=(8, 8.3))[1][0, 0] if axes is None else axes
    rows, columns = np.nonzero(grid.weights)
    shares, heights = grid.probabilities[rows, columns].T, grid.fullness[rows, columns]
    lefts = columns + shares.cumsum(axis=0) - shares
    for (action, share), left, width, color in zip(
        grid.frequencies.items(), lefts, shares, grid.colors, strict=True
    ):
        style = {"align": "edge", "color": color, "label": f"{action} ({share:.1%})"}
        axes.bar(left, heights, width, SIDE - 1 - rows, linewidth=0, **style)
    for row, column in itertools.product(range(SIDE), repeat=2):
        color = "white" if grid.fullness[row, column] > 0.92 else "0.2"
        axes.text(column + 0.07, SIDE - row - 0.08, cell_name(row, column), va="top", color=color)
    axes.set(xticks=range(SIDE + 1), yticks=range(SIDE + 1), xlim=(0, SIDE), ylim=(0, SIDE))
    axes.set(aspect="equal", facecolor="0.94", title=plot_text(grid.title, 80))
    axes.tick_params(length=0, labelbottom=False, labelleft=False)
    axes.grid(color="white", linewidth=1.5)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False)
    return axes.figure
