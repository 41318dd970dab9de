"""Plots of the average strategies in a convex game's own terms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.experiments.plots.figures import line_style, new_figure, plot_text
from lrl_agents.experiments.plots.fonts import with_fonts
from lrl_agents.experiments.plots.networks import draw_flows
from lrl_agents.games.cournot import Market
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.routing import Routing
from lrl_agents.play.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_PLAYERS_IN_BARS = 40, 4


def _draw_by_player(axes: Any, values: Floats, noun: str) -> None:
    if len(values) <= _MOST_BARS:
        axes.bar(range(len(values)), values)
        axes.set_xlabel(noun)
    else:  # In the players' order, so many would only look like noise.
        axes.fill_between(range(1, len(values) + 1), np.sort(values)[::-1], step="mid")
        axes.set_xlabel(f"{noun}s, from the largest to the smallest")
    axes.locator_params("x", integer=True, min_n_ticks=1)


def _draw_coordinates(run: Run, axes: Any) -> None:
    game, strategies = run.game, run.average_strategies()
    table = np.full((len(strategies), max(map(len, strategies))), np.nan)
    for row, strategy in zip(table, strategies, strict=True):
        row[: len(strategy)] = strategy
    (players, size), title = table.shape, "Average strategy"
    if size == 1:
        _draw_by_player(axes, table[:, 0], "Player")
        axes.set_ylabel(title)
        return
    if players <= _MOST_PLAYERS_IN_BARS and table.size <= _MOST_BARS:
        for player, (name, row) in enumerate(zip(game.player_names, table, strict=True)):
            places = np.arange(size) + 0.8 * ((player + 0.5) / players - 0.5)
            style = {"color": line_style(player)["color"], "hatch": ("", "//", "..", "xx")[player]}
            axes.bar(
                places,
                row,
                0.8 / players,
                label=" " + plot_text(name, 30),
                edgecolor="white",
                **style,
            )
        axes.set_ylabel(title)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    else:
        image = axes.imshow(table, aspect="auto", interpolation="nearest", cmap="viridis")
        axes.figure.colorbar(image, ax=axes, label=title)
        if players <= _MOST_BARS // 2:
            axes.set_yticks(range(players), [plot_text(name, 20) for name in game.player_names])
        else:
            axes.set_ylabel("Player")
    kind = (
        "Action" if game.is_matrix else "Sequence" if isinstance(game, FiniteGame) else "Coordinate"
    )
    axes.set_xlabel(kind)
    axes.locator_params("x", integer=True)


def plot_outcome(run: Run, axes: Any = None) -> "Figure":
    """Quantities by firm, flows by edge, or in any other game the strategies' coordinates."""
    game = run.game
    if axes is None:
        is_map = isinstance(game, Routing) and len(game.edges) > 10
        axes = new_figure(game.name, panel=(6.4, 6.0 if is_map else 4.2))[1][0, 0]
    if isinstance(game, Market):
        _draw_by_player(axes, run.outcome["quantities"], "Firm")
        axes.set(ylabel="Quantity", title=f"Price {run.outcome['price']:.4g}")
    elif isinstance(game, Routing):
        draw_flows(game, run.outcome, axes)
    else:
        _draw_coordinates(run, axes)
    return with_fonts(axes.figure)
