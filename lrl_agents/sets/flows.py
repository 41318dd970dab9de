"""The ways to split a flow between two nodes of a directed graph."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import bind, kernel
from lrl_agents._support.arrays import Floats, Ints, finite_vector
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.polytope import StandardPolytope
from lrl_agents.sets.slack_form import SlackForm, slack_form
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


class _StandardFlows(StandardPolytope):
    """A polytope whose linear oracle is a shortest path."""

    def __init__(
        self,
        given: LinearConstraints,
        form: SlackForm,
        arcs: Ints,
        trip: tuple[int, int, float],
        tolls: Floats,
    ) -> None:
        super().__init__(given, form)
        tails, heads = np.ascontiguousarray(arcs[form.index].T, dtype=np.int64)
        self._graph = len(given.b_eq), len(tails), tails, heads
        self._ends, self._amount = trip[:2], trip[2]
        self._prior = np.append(0.0, -tolls[form.index] / self._amount)

    @called_from_rules
    def best_response(self, utility: ArrayLike) -> Floats:
        nodes, path = self._graph[0], np.zeros(self.dimension)
        gains = finite_vector("utility", utility, self.dimension)
        scratch = np.zeros(nodes), np.zeros(nodes, dtype=np.int64)
        bind(_best_path, self._graph, self._ends, gains, *scratch, path)()
        if not path[0]:
            return super().best_response(utility)
        path[1:] *= self._amount
        return path

    def _random_corner(self, rng: np.random.Generator) -> Floats:
        """A path, with no flow round a cycle."""
        return self.best_response(-rng.standard_exponential(self.dimension))


def _ranks(nodes: int, arcs: Ints, lengths: Floats, source: int, sink: int) -> Ints:
    """The nodes' places on the way from source to sink. Every cycle has an arc that goes back."""
    from scipy import sparse
    from scipy.sparse.csgraph import dijkstra

    # Of parallel arcs, keep the shortest. A free arc must still count as progress.
    order = np.argsort(lengths)
    kept = order[np.unique(arcs[order], axis=0, return_index=True)[1]]
    weights = lengths[kept] + 1e-6 * (np.median(lengths) or 1.0)
    links = sparse.csr_array((weights, tuple(arcs[kept].T.astype(np.int32))), (nodes, nodes))
    progress = np.arctan2(dijkstra(links, indices=source), dijkstra(links.T, indices=sink))
    return np.argsort(np.argsort(progress, kind="stable"))


class FlowPolytope(EmbeddedSet):
    """Flows by arc that carry `amount` from `source` to `sink`. Nodes are numbered from 0.

    `arcs` has a row (tail, head) for each arc. No flow enters the source or leaves the sink. Where
    cycles remain, each arc carries at most `amount`, which keeps the set bounded. Play starts
    with next to no flow on those cycles; the arcs' `lengths` say which way is forward.
    """

    def __init__(
        self, nodes: int, arcs: Ints, source: int, sink: int, amount: float, lengths: Floats
    ) -> None:
        from scipy import sparse
        from scipy.sparse.csgraph import breadth_first_order, connected_components

        tails, heads = arcs.T
        usable = (heads != source) & (tails != sink) & (tails != heads)
        links = sparse.csr_array((np.ones(usable.sum()), tuple(arcs[usable].T)), (nodes, nodes))
        usable &= np.isin(tails, breadth_first_order(links, source)[0])
        usable &= np.isin(heads, breadth_first_order(links.T, sink)[0])
        component = connected_components(links, connection="strong")[1]
        on_cycle = usable & (component[tails] == component[heads])
        high = np.where(on_cycle, amount, np.inf)
        tolls = np.zeros(len(arcs))
        if on_cycle.any():
            rank = _ranks(nodes, arcs[usable], lengths[usable], source, sink)
            tolls[on_cycle] = np.where(rank[tails] < rank[heads], _FORWARD, _BACKWARD)[on_cycle]

        columns = np.tile(np.arange(len(arcs)), 2)
        signs = np.repeat([1.0, -1.0], len(arcs))
        supply = np.zeros(nodes)
        supply[[source, sink]] = amount, -amount
        given = LinearConstraints.box(np.zeros(len(arcs)), np.where(usable, high, 0.0))._replace(
            a_eq=sparse.csr_array((signs, (arcs.T.ravel(), columns)), (nodes, len(arcs))),
            b_eq=supply,
        )
        form = slack_form(given)
        standard = _StandardFlows(given, form, arcs, (source, sink, amount), tolls)
        super().__init__(standard, form.index, form.offset)
