"""Draws the flows on a road network."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.experiments.plots.figures import plot_text
from lrl_agents.games.routing import Routing

_MOST_EDGES_NUMBERED, _MOST_NODES_NAMED = 30, 60
_MOST_NODES_ARRANGED = 300  # Kamada and Kawai's layout takes cubic time.


def _places(graph: Any) -> dict[Any, Floats]:
    import networkx as nx

    places = nx.get_node_attributes(graph, "pos")
    if not all(np.shape(places.get(node)) == (2,) for node in graph):
        layout = (
            nx.kamada_kawai_layout if len(graph) <= _MOST_NODES_ARRANGED else nx.spectral_layout
        )
        places = layout(nx.Graph(graph), weight=None)
    return {node: np.array(place, float) for node, place in places.items()}


def _lanes(edges: list[Any]) -> Iterator[float]:
    """How far to the right of the middle each edge runs, among those between the same nodes."""
    parallel, drawn = Counter(frozenset(edge[:2]) for edge in edges), Counter[frozenset[Any]]()
    first_tail: dict[frozenset[Any], Any] = {}
    for tail, head, *_ in edges:
        pair = frozenset((tail, head))
        side = 1 if first_tail.setdefault(pair, tail) == tail else -1
        yield side * ((parallel[pair] - 1) / 2 - drawn[pair])
        drawn[pair] += 1


def _draw_numbered(axes: Any, ends: Floats, lanes: Floats, flows: Floats, directed: bool) -> None:
    most = flows.max() or 1.0
    for (start, end), bend, flow in zip(ends, lanes / 2, flows, strict=True):
        style = {
            "arrowstyle": "-|>" if directed else "-",
            "connectionstyle": f"arc3,rad={bend}",
            "linewidth": 0.5 + 4 * flow / most,
            "color": "C0" if flow > 1e-3 * most else "0.8",
            "shrinkA": 13,
            "shrinkB": 13,
        }
        axes.annotate("", end, start, arrowprops=style)
        middle = (start + end) / 2 + bend / 2 * (end - start)[::-1] * (1, -1)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        text = f"{flow:.{max(0, 2 - int(np.floor(np.log10(most))))}f}"
        axes.text(*middle, text, ha="center", va="center", size="small", bbox=box)
        axes.update_datalim([middle])


def _draw_shaded(axes: Any, ends: Floats, lanes: Floats, flows: Floats, directed: bool) -> None:
    """Like a traffic map: straight lanes side by side, darker and wider with more flow."""
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection
    from matplotlib.colors import ListedColormap

    along = ends[:, 1] - ends[:, 0]
    lengths = np.hypot(*along.T)
    along = along / np.where(lengths, lengths, 1)[:, None]
    typical, extent = np.median(lengths), np.ptp(ends, axis=(0, 1)).max() or 1.0
    gap = min(typical / 5, extent / 45)  # Between the middles of two lanes.
    ends = ends + (gap * lanes[:, None] * along[:, ::-1] * (1, -1))[:, None]
    most, widest = flows.max() or 1.0, max(230 * gap / extent, 0.6)
    colors = ListedColormap(colormaps["YlOrRd"](np.linspace(0.2, 1, 256)))
    roads = LineCollection(
        list(ends), array=flows, cmap=colors, linewidths=widest * (0.2 + 0.8 * flows / most)
    )
    roads.set_clim(0, most)
    axes.add_collection(roads)
    if directed:
        heads = {"headwidth": 3, "headlength": 3, "headaxislength": 3, "width": gap / 3.5}
        scale = {"units": "xy", "angles": "xy", "scale": 1.15 / gap, "pivot": "middle"}
        axes.quiver(*ends.mean(axis=1).T, *along.T, color="0.15", zorder=3, **heads, **scale)
    axes.figure.colorbar(roads, ax=axes, label="Flow", shrink=0.7)


def draw_flows(game: Routing, outcome: dict[str, Any], axes: Any) -> None:
    places, flows = _places(game.graph), outcome["total_flow"]
    ends = np.array([(places[tail], places[head]) for tail, head, *_ in flows])
    draw = _draw_numbered if len(flows) <= _MOST_EDGES_NUMBERED else _draw_shaded
    lanes, amounts = np.array([*_lanes(list(flows))]), np.array([*flows.values()])
    draw(axes, ends, lanes, amounts.clip(min=0), game.graph.is_directed())
    axes.update_datalim(list(places.values()))
    for node, place in places.items() if len(places) <= _MOST_NODES_NAMED else ():
        box = {"boxstyle": "round,pad=0.3,rounding_size=0.5", "facecolor": "white", "lw": 0.6}
        axes.text(*place, plot_text(node, 12), ha="center", va="center", size=8, bbox=box, zorder=4)
    delay = outcome["total_delay"]
    axes.set_title(f"Total flow by edge; total delay {delay:{',.0f' if delay >= 1e4 else '.4g'}}")
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.06)
    axes.autoscale_view()
    axes.axis("off")
