"""Routing: each player splits a flow, and pays for the latency that it meets."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.vectors import fill
from lrl_agents._support.arrays import Floats, Ints, finite_vector
from lrl_agents.errors import InputError, flag, positive
from lrl_agents.games.base import Game
from lrl_agents.sets.flows import FlowPolytope
from lrl_agents.sets.theorem_bounds import GameConstants

Trip = tuple[Hashable, Hashable, float]


class _Network(NamedTuple):
    players: int
    arcs: int
    edges: int
    terms: int
    edge_of: Ints
    coefficients: Floats
    atomic: float
    """1 if a player counts the delay that it causes to its own flow, and otherwise 0."""


class _Traffic(NamedTuple):
    """By edge. `own` is one player's flow, in both directions together."""

    load: Floats
    latency: Floats
    slope: Floats
    own: Floats


@kernel
def _congest(network: _Network, flows: Floats, traffic: _Traffic) -> None:
    players, arcs, edges, terms, edge_of, coefficients, _ = network
    fill(traffic.load, 0.0, 0, edges)
    for player in range(players):
        for arc in range(arcs):
            traffic.load[edge_of[arc]] += flows[player * arcs + arc]
    for edge in range(edges):
        latency = slope = 0.0
        for power in range(terms - 1, -1, -1):
            slope = slope * traffic.load[edge] + latency
            latency = latency * traffic.load[edge] + coefficients[edge * terms + power]
        traffic.latency[edge], traffic.slope[edge] = latency, slope


@kernel
def _marginal_payoffs(
    network: _Network, first: int, last: int, flows: Floats, traffic: _Traffic, out: Floats
) -> None:
    _, arcs, edges, _, edge_of, _, atomic = network
    _, latency, slope, own = traffic
    for player in range(first, last):
        fill(own, 0.0, 0, edges)
        for arc in range(arcs):
            own[edge_of[arc]] += flows[player * arcs + arc]
        for arc in range(arcs):
            edge = edge_of[arc]
            out[player * arcs + arc] = -(latency[edge] + atomic * own[edge] * slope[edge])


@kernel
def _payoffs(
    network: _Network, first: int, last: int, flows: Floats, traffic: _Traffic, out: Floats
) -> None:
    for player in range(first, last):
        out[player] = 0.0
        for arc in range(network.arcs):
            out[player] -= (
                flows[player * network.arcs + arc] * traffic.latency[network.edge_of[arc]]
            )


def _coefficients(edges: Sequence[tuple[Any, ...]], latencies: Sequence[Any]) -> Floats:
    rows = []
    for edge, latency in zip(edges, latencies, strict=True):
        if isinstance(latency, np.poly1d):  # It lists its highest power first.
            latency = latency.coefficients[::-1]
        elif isinstance(latency, np.polynomial.Polynomial):
            latency = latency.convert().coef
        elif latency is None or callable(latency):
            raise InputError(
                f"The edge {edge} has no latency polynomial. Give it coefficients [c0, c1, ...]."
            )
        rows.append(finite_vector(f"The latency of {edge}", latency, max(np.size(latency), 1)))
        if rows[-1].min() < 0:
            raise InputError(f"The latency of {edge} has a negative coefficient.")
    terms = max(map(len, rows), default=1)
    return np.array([np.pad(row, (0, terms - len(row))) for row in rows]).reshape(-1, terms)


class Routing(Game):
    """Routing on a NetworkX graph. `trips` has a (source, destination, amount) for each player.

    Each edge's attribute `latency` holds coefficients `[c0, c1, ...]`, for a latency of
    `c0 + c1 f + ...` under the total flow `f`. In an undirected graph both directions count
    towards `f`. A strategy is a flow for each of `arcs`, and a payoff is minus the flow's delay.

    An `atomic` player is one firm, which minimises the delay of its whole flow. Otherwise it is a
    crowd of drivers who each take a quickest route, and an equilibrium is Wardrop's.
    """

    def __init__(
        self,
        graph: Any,
        trips: Sequence[Trip],
        *,
        atomic: bool = True,
        latency: str = "latency",
        name: str = "routing",
    ) -> None:
        import networkx as nx

        if not isinstance(graph, nx.Graph):
            raise InputError(f"Routing needs a NetworkX graph, not {type(graph).__name__}.")
        self.atomic = flag("atomic", atomic)
        self.multilinear = self.has_crowds = not self.atomic
        self.graph = graph = graph.copy()
        self.edges = list(graph.edges)
        """As NetworkX names them, with a key in a multigraph."""
        self.arcs = self.edges + [
            (v, u, *key) for u, v, *key in self.edges if not graph.is_directed()
        ]
        coefficients = _coefficients(self.edges, [graph.edges[e].get(latency) for e in self.edges])
        self.trips = [_checked_trip(graph, trip) for trip in trips]

        number = {node: index for index, node in enumerate(graph)}
        ends = np.array([(number[u], number[v]) for u, v, *_ in self.arcs]).reshape(-1, 2)
        edge_of = np.arange(len(self.arcs)) % len(self.edges)

        @cache
        def flows(source: Hashable, sink: Hashable, amount: float) -> FlowPolytope:
            alone = polynomial.polyval(np.array([amount]), coefficients.T)[edge_of, 0]
            return FlowPolytope(len(number), ends, number[source], number[sink], amount, alone)

        super().__init__(name, [flows(*trip) for trip in self.trips])
        self._network = _Network(
            self.num_players,
            len(self.arcs),
            len(self.edges),
            coefficients.shape[1],
            edge_of,
            coefficients,
            float(self.atomic),
        )

        if all(map(_is_plain, [*graph, *self.edges])):
            self._set_recipe(
                "routing",
                kind=("Multi" if graph.is_multigraph() else "")
                + ("DiGraph" if graph.is_directed() else "Graph"),
                nodes=list(graph.nodes(data="pos")),
                edges=list(zip(self.edges, coefficients, strict=True)),
                trips=self.trips,
                **({} if self.atomic else {"atomic": False}),  # Older fingerprints lack the key.
            )

    @classmethod
    def from_data(
        cls, kind: str, nodes: Any, edges: Any, trips: Any, name: str, atomic: bool = True
    ) -> "Routing":
        """Build from the lists of a recipe."""
        import networkx as nx

        kinds = {
            each.__name__: each for each in (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
        }
        graph = kinds[kind]()
        graph.add_nodes_from((node, {"pos": pos} if pos else {}) for node, pos in _tupled(nodes))
        for edge, coefficients in _tupled(edges):
            graph.add_edge(*edge, latency=coefficients)
        return cls(graph, _tupled(trips), atomic=atomic, name=name)

    def _bind(self, finish: Any, flows: Floats, out: Floats, players: range) -> Routine:
        network, traffic = self._network, _Traffic._make(np.zeros((4, len(self.edges))))
        congest = bind(_congest, network, flows, traffic)
        return chain(
            [congest, bind(finish, network, players.start, players.stop, flows, traffic, out)]
        )

    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        return [self._bind(_marginal_payoffs, strategies, utilities, players)]

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine:
        return self._bind(_payoffs, strategies, payoffs, players)

    def constants(self) -> GameConstants:
        # No arc carries more than a player's amount, and latencies and their derivatives rise.
        amounts = np.array([amount for *_, amount in self.trips]) * len(self.arcs) / len(self.edges)
        latency, slope, bend = (
            polynomial.polyval(
                amounts.sum(), polynomial.polyder(self._network.coefficients.T, order)
            )
            for order in range(3)
        )
        own = amounts.max() * self.atomic
        return replace(
            super().constants(),
            gradient_bound=float((latency + own * slope).max()),
            smoothness=float(((1 + self.atomic) * slope + own * bend).max()),
        )

    def outcome(self, strategies: Sequence[Floats]) -> dict[str, Any]:
        """By edge: each player's flow, in both directions together, the total and the latency."""
        flows = np.reshape(strategies, (self.num_players, -1, len(self.edges))).sum(axis=1)
        load = flows.sum(axis=0)
        latency = polynomial.polyval(load, self._network.coefficients.T, tensor=False)
        return {
            "flows": [dict(zip(self.edges, row, strict=True)) for row in flows.tolist()],
            "total_flow": dict(zip(self.edges, load.tolist(), strict=True)),
            "latency": dict(zip(self.edges, latency.tolist(), strict=True)),
            "total_delay": float(load @ latency),
        }


def _checked_trip(graph: Any, trip: Trip) -> Trip:
    import networkx as nx

    if not isinstance(trip, Sequence) or len(trip) != 3:
        raise InputError(f"A trip is (source, destination, amount), not {trip!r}.")
    source, destination, amount = trip
    for node in (source, destination):
        if node not in graph:
            raise InputError(f"The graph has no node {node!r}.")
    if source == destination:
        raise InputError(f"The trip {trip!r} ends where it starts.")
    if not nx.has_path(graph, source, destination):
        raise InputError(f"The destination {destination!r} is unreachable from {source!r}.")
    return source, destination, positive("A trip's amount", amount)


def _is_plain(label: object) -> bool:
    """Whether JSON can hold the label, and `_tupled` can bring it back."""
    return (
        all(map(_is_plain, label))
        if type(label) is tuple
        else isinstance(label, str | int | np.integer)
    )


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list | tuple) else value
