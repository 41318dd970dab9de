"""Plots of the average strategies in a convex game's own terms."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from lrl_agents.experiments.plots.figures import new_figure, plot_text
from lrl_agents.experiments.plots.fonts import with_fonts
from lrl_agents.games.cournot import Market
from lrl_agents.games.routing import Routing
from lrl_agents.play.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELS = 30


def _draw_quantities(run: Run, axes: Any) -> None:
    outcome = run.outcome
    quantities = outcome["quantities"]
    axes.bar(run.game.players, quantities, width=0.8 if len(quantities) <= _MOST_LABELS else 1.0)
    axes.set(xlabel="Firm", ylabel="Quantity", title=f"Price {outcome['price']:.4g}")
    axes.xaxis.get_major_locator().set_params(integer=True)


def _draw_flows(game: Routing, outcome: dict[str, Any], axes: Any) -> None:
    import networkx as nx

    places = nx.get_node_attributes(game.graph, "pos")
    if not all(np.shape(places.get(node)) == (2,) for node in game.graph):
        places = nx.kamada_kawai_layout(game.graph.to_undirected(), weight=None)
    flows, labelled = outcome["total_flow"], len(game.edges) <= _MOST_LABELS
    most = max(flows.values()) or 1.0
    parallel = Counter(frozenset(edge[:2]) for edge in flows)
    drawn: Counter[frozenset[Any]] = Counter()
    first_tail: dict[frozenset[Any], Any] = {}
    for (tail, head, *_), flow in flows.items():
        pair = frozenset((tail, head))
        bend = 0.5 * (drawn[pair] - (parallel[pair] - 1) / 2)
        bend *= 1 if first_tail.setdefault(pair, tail) == tail else -1
        drawn[pair] += 1
        start, end = np.array(places[tail], float), np.array(places[head], float)
        style = {
            "arrowstyle": "-|>" if game.graph.is_directed() else "-",
            "connectionstyle": f"arc3,rad={bend}",
            "linewidth": 0.5 + 5 * flow / most,
            "color": "C0" if flow > 1e-3 * most else "0.8",
            "shrinkA": 11 if labelled else 2,
            "shrinkB": 11 if labelled else 2,
        }
        axes.annotate("", end, start, arrowprops=style)
        if labelled:
            middle = (start + end) / 2 + bend / 2 * (end - start)[::-1] * (1, -1)
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            axes.text(*middle, f"{flow:.3f}", ha="center", va="center", size="small", bbox=box)
            axes.update_datalim([middle])
    axes.scatter(*np.array(list(places.values())).T, s=8, color="0.3", alpha=float(not labelled))
    for node, place in places.items() if labelled else ():
        weight = "bold" if str(node).isascii() else "normal"  # Other fonts may have no bold.
        axes.text(*place, plot_text(node, 12), ha="center", va="center", weight=weight)
    axes.set_title(f"Total flow by edge; total delay {outcome['total_delay']:.4g}")
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    axes.axis("off")


def _draw_coordinates(run: Run, axes: Any) -> None:
    for name, strategy in zip(run.game.player_names, run.average_strategies(), strict=True):
        axes.plot(strategy, "o", label=" " + plot_text(name, 30))
    axes.set(xlabel="Coordinate", ylabel="Average strategy")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    if run.game.num_players <= 10:
        axes.legend()


def plot_outcome(run: Run, axes: Any = None) -> "Figure":
    """Quantities by firm, flows by edge, or in any other game the strategies' coordinates."""
    axes = new_figure(run.game.name)[1][0, 0] if axes is None else axes
    if isinstance(run.game, Market):
        _draw_quantities(run, axes)
    elif isinstance(run.game, Routing):
        _draw_flows(run.game, run.outcome, axes)
    else:
        _draw_coordinates(run, axes)
    return with_fonts(axes.figure)
