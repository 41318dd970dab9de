"""The ways to split a flow between two nodes of a directed graph."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import OK, Handle, Routine, bind, call, kernel
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import dot, fill
from lrl_agents._support.arrays import Floats, Ints, finite_vector
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.graphs import inner_flow, links, on_cycles, search
from lrl_agents.sets.polytope import StandardPolytope
from lrl_agents.sets.slack_form import SlackForm
from lrl_agents.sets.standard import LinearConstraints, called_from_rules

# The prior's tolls on the arcs of cycles. At the start, about 1 / toll of a flow strays past one.
_FORWARD, _BACKWARD = 20.0, 1000.0


@kernel
def _best_path(
    graph: tuple[int, int, Ints, Ints],
    ends: tuple[int, int],
    utility: Floats,
    best: Floats,
    last_arc: Ints,
    out: Floats,
) -> None:
    """Bellman-Ford. It marks a path in `out[1:]` and sets `out[0]`, unless some cycle gains."""
    nodes, arcs, tails, heads = graph
    for node in range(nodes):
        best[node] = -math.inf
    best[ends[0]] = 0.0
    for _ in range(nodes + 1):
        improved = False
        for arc in range(arcs):
            value = best[tails[arc]] + utility[1 + arc]
            if value > best[heads[arc]]:
                best[heads[arc]], last_arc[heads[arc]], improved = value, arc, True
        if not improved:
            node = ends[1]
            for _step in range(nodes):
                if node == ends[0]:
                    out[0] = 1.0
                    return
                out[1 + last_arc[node]] = 1.0
                node = tails[last_arc[node]]
            return


@kernel
def _path_value(
    size: int, ways: tuple[Handle, Handle], amount: float, u: Floats, path: Floats, out: Floats
) -> int:
    """The second way is a linear program, for when the first finds that a cycle gains."""
    fill(path, 0.0, 0, size)
    call(ways[0])
    out[0] = u[0] + amount * dot(u, path, 1, size)
    return OK if path[0] > 0.0 and math.isfinite(dot(u, u, 0, size)) else call(ways[1])


class StandardFlows(StandardPolytope):
    """A polytope whose linear oracle is a shortest path."""

    def __init__(
        self,
        constraints: LinearConstraints,
        form: SlackForm,
        arcs: Ints,
        trip: tuple[int, int, float],
        find_tolls: Callable[[], Floats],
    ) -> None:
        super().__init__(constraints, form)
        tails, heads = np.ascontiguousarray(arcs.T, dtype=np.int64)
        self._graph = len(constraints.b_eq), len(tails), tails, heads
        self._ends, self._amount, self._find_tolls = trip[:2], trip[2], find_tolls
        self.magnitudes = np.append(1.0, np.full(len(tails), self._amount))

    def _prior(self) -> Floats:
        return np.append(0.0, -self._find_tolls() / self._amount)

    @called_from_rules
    def best_response(self, utility: ArrayLike) -> Floats:
        path = self.zeros()
        self._bind_path(finite_vector("utility", utility, self.dimension), path)()
        if not path[0]:
            return super().best_response(utility)
        path[1:] *= self._amount
        return path

    def bind_best_value(self, utility: Floats, out: Floats, team: ThreadTeam) -> Routine:
        path = self.zeros()
        find = self._bind_path(utility, path)
        fallback = super().bind_best_value(utility, out, team)
        return bind(_path_value, self.dimension, (find, fallback), self._amount, utility, path, out)

    def _bind_path(self, utility: Floats, path: Floats) -> Routine:
        scratch = np.zeros(self._graph[0]), np.zeros(self._graph[0], dtype=np.int64)
        return bind(_best_path, self._graph, self._ends, utility, *scratch, path)

    def _random_corner(self, rng: np.random.Generator) -> Floats:
        """A path, with no flow round a cycle."""
        return self.best_response(-rng.standard_exponential(self.dimension))


def _tolls(
    nodes: int, arcs: Ints, lengths: Floats, ends: tuple[int, int], on_cycle: Any, used: Any
) -> Floats:
    """Nodes are ranked on the way from source to sink. Every cycle has an arc that goes back."""
    from scipy.sparse.csgraph import dijkstra

    weights = lengths + 1e-6 * (np.median(lengths) or 1.0)  # A free arc still counts as progress.
    before, after = (
        dijkstra(links(nodes, way, weights), indices=end)
        for way, end in zip((arcs, arcs[:, ::-1]), ends, strict=True)
    )
    rank = np.argsort(np.argsort(np.arctan2(before, after), kind="stable"))
    return (on_cycle * np.where(rank[arcs[:, 0]] < rank[arcs[:, 1]], _FORWARD, _BACKWARD))[used]


class FlowPolytope(EmbeddedSet):
    """Flows by arc that carry `amount` from `source` to `sink`. Nodes are numbered from 0.

    `arcs` has a row (tail, head) for each arc. No flow enters the source or leaves the sink. Where
    cycles remain, each arc carries at most `amount`, which keeps the set bounded. Play starts
    with next to no flow on those cycles; the arcs' `lengths` say which way is forward.
    """

    def __init__(
        self, nodes: int, arcs: Ints, source: int, sink: int, amount: float, lengths: Floats
    ) -> None:
        from scipy.sparse import csr_array

        tails, heads = arcs.T
        usable = np.flatnonzero((heads != source) & (tails != sink) & (tails != heads))
        reached, reaching = np.zeros((2, nodes), bool)
        reached[list(search(arcs[usable], [source]))] = True
        reaching[list(search(arcs[usable, ::-1], [sink]))] = True
        usable = usable[reached[tails[usable]] & reaching[heads[usable]]]
        roads = arcs[usable]
        on_cycle, inner = on_cycles(nodes, roads), inner_flow(nodes, roads, source, sink)
        used, capped = inner > 0, on_cycle & (inner < 1)
        tolls = partial(_tolls, nodes, roads, lengths[usable], (source, sink), on_cycle, used)

        # A row for each node, then one for each cap, which has a slack.
        index, size, caps = usable[used], used.sum(), np.arange(capped.sum())
        own = np.arange(size)
        rows = np.concatenate((*roads[used].T, nodes + caps[used[capped]], nodes + caps))
        columns = np.concatenate((own, own, own[capped[used]], size + caps))
        signs = np.repeat([1.0, -1.0, 1.0], [size, size, len(rows) - 2 * size])
        matrix = csr_array((signs, (rows, columns)), (nodes + len(caps), size + len(caps)))
        limits = np.append(np.zeros(nodes), np.full(len(caps), amount))
        limits[[source, sink]] = amount, -amount
        interior = amount * np.append(inner[used], 1 - inner[capped])
        form = SlackForm(
            matrix, limits, index, np.zeros(len(arcs)), interior, np.ones_like(interior)
        )
        box = LinearConstraints.box(np.zeros(size), np.where(on_cycle[used], amount, np.inf))
        constraints = box._replace(a_eq=matrix[:nodes, :size], b_eq=limits[:nodes])
        standard = StandardFlows(constraints, form, arcs[index], (source, sink, amount), tolls)
        super().__init__(standard, index, form.offset)
