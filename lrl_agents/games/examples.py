"""The games that a game string can name, beyond OpenSpiel's."""

from typing import Any

import numpy as np

from lrl_agents.errors import InputError, flag, number_in, positive, whole_number
from lrl_agents.games.base import Game
from lrl_agents.games.normal_form import normal_form_game
from lrl_agents.games.polymatrix import Polymatrix
from lrl_agents.games.routing import Routing

_MAX_NUMBERS = 20_000_000
_MAX_ARC_FLOWS = 1_000_000


def _check_size(size: float, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"This game would have more than {limit:,} {what}. Choose a smaller one.")


def _shared_trip(
    graph: Any, ends: tuple[Any, Any], players: int, demand: float, atomic: bool, name: str
) -> Game:
    count = whole_number("players", players, 1)
    _check_size(count * len(graph.edges), _MAX_ARC_FLOWS, "flows by player and edge")
    return Routing(
        graph, [(*ends, positive("demand", demand) / count)] * count, atomic=atomic, name=name
    )


def pigou(
    *, players: int = 2, demand: float = 1.0, degree: int = 1, atomic: bool = True, name: str
) -> Game:
    """Two roads: one with latency 1, and one with latency `f ** degree`."""
    import networkx as nx

    power = whole_number("degree", number_in("degree", degree, 1, 32))
    graph = nx.MultiDiGraph()
    graph.add_nodes_from([("s", {"pos": (0, 0)}), ("t", {"pos": (1, 0)})])
    graph.add_edge("s", "t", "fixed", latency=[1.0])
    graph.add_edge("s", "t", "congestible", latency=[0.0] * power + [1.0])
    return _shared_trip(graph, ("s", "t"), players, demand, atomic, name)


def braess(
    *, players: int = 2, demand: float = 1.0, shortcut: bool = True, atomic: bool = True, name: str
) -> Game:
    """Two routes with latency `1 + f` each, and a free shortcut that joins their `f` parts."""
    import networkx as nx

    graph = nx.DiGraph()
    places = {"s": (0, 0), "a": (1, 0.6), "b": (1, -0.6), "t": (2, 0)}
    graph.add_nodes_from((node, {"pos": pos}) for node, pos in places.items())
    graph.add_edges_from([("s", "a"), ("b", "t")], latency=[0.0, 1.0])
    graph.add_edges_from([("s", "b"), ("a", "t")], latency=[1.0])
    if flag("shortcut", shortcut):
        graph.add_edge("a", "b", latency=[0.0])
    return _shared_trip(graph, ("s", "t"), players, demand, atomic, name)


def grid_routing(
    *,
    size: int = 4,
    players: int = 2,
    demand: float = 1.0,
    seed: int = 0,
    atomic: bool = True,
    name: str,
) -> Game:
    """Corner to corner on one-way streets, with latencies `a + b f` drawn from `seed`."""
    import networkx as nx

    side, rng = whole_number("size", size, 2), np.random.default_rng(whole_number("seed", seed))
    _check_size(side, 100, "streets each way")
    graph = nx.DiGraph()
    for u, v in nx.grid_2d_graph(side, side).edges:
        graph.add_edge(u, v, latency=rng.uniform([0.5, 1.0], [1.0, 3.0]))
    nx.set_node_attributes(graph, {(row, column): (column, -row) for row, column in graph}, "pos")
    return _shared_trip(graph, ((0, 0), (side - 1, side - 1)), players, demand, atomic, name)


def shapley_variant(*, name: str) -> Game:
    """Equation (30) of the swap-regret paper."""
    first = [[0.0, 0.5, 1.5], [1.5, 0.0, 1.0], [0.5, 1.5, 0.0]]
    second = [[0.0, 1.5, 1.0], [1.0, 0.0, 1.5], [1.5, 1.0, 0.0]]
    return normal_form_game([first, second], name=name)


def random_normal_form(*, players: int = 2, actions: int = 3, seed: int = 0, name: str) -> Game:
    """Every payoff is uniform in [-1, 1]."""
    count = whole_number("players", number_in("players", players, 1, 30))
    shape = count, *[whole_number("actions", actions, 1)] * count
    _check_size(count * shape[1] ** count, _MAX_NUMBERS, "payoffs")
    rng = np.random.default_rng(whole_number("seed", seed))
    return normal_form_game(rng.uniform(-1, 1, shape), name=name)


def random_polymatrix(
    *, players: int = 100, neighbors: int = 4, actions: int = 3, seed: int = 0, name: str
) -> Game:
    """Players on a ring, each joined to the nearest `neighbors`. Payoffs are uniform in [-1, 1]."""
    count, degree = whole_number("players", players, 3), whole_number("neighbors", neighbors, 2)
    if degree % 2 or degree >= count:
        raise InputError(f"neighbors must be even, and less than players; not {neighbors}.")
    width, rng = (
        whole_number("actions", actions, 1),
        np.random.default_rng(whole_number("seed", seed)),
    )
    _check_size(count * degree * max(width**2, 50), _MAX_NUMBERS, "payoffs, or too many players")
    edges = {
        (i, (i + step) % count): list(rng.uniform(-1, 1, (2, width, width)))
        for i in range(count)
        for step in range(1, degree // 2 + 1)
    }
    return Polymatrix(edges, name=name)
