"""Searches of a directed graph, whose `arcs` have a row (tail, head) each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints, starts_of


def links(nodes: int, arcs: Ints, weights: Floats | float = 1.0) -> Any:
    """The graph for SciPy's searches. Parallel arcs stay apart."""
    from scipy.sparse import csr_array

    order = np.argsort(arcs[:, 0], kind="stable")
    starts = starts_of(np.bincount(arcs[:, 0], minlength=nodes)).astype(np.int32)
    weights = np.broadcast_to(weights, len(arcs))[order]
    return csr_array((weights, arcs[order, 1].astype(np.int32), starts), (nodes, nodes))


def on_cycles(nodes: int, arcs: Ints) -> Any:
    """Whether each arc lies on a cycle."""
    from scipy.sparse.csgraph import connected_components

    distinct = np.column_stack(np.divmod(np.unique(arcs @ (nodes, 1)), nodes))
    component = connected_components(links(nodes, distinct), connection="strong")[1]
    return component[arcs[:, 0]] == component[arcs[:, 1]]


def search(arcs: Ints, roots: Iterable[int]) -> dict[int, int]:
    """Breadth first from each root not yet met: the nodes in order, with the arcs to them."""
    leaving = defaultdict(list)
    for arc, (tail, head) in enumerate(arcs.tolist()):
        leaving[tail].append((arc, head))
    found: dict[int, int] = {}
    for root in roots:
        queue = [] if root in found else [root]
        found.setdefault(root, -1)
        for node in queue:
            for arc, head in leaving[node]:
                if head not in found:
                    found[head] = arc
                    queue.append(head)
    return found


def _carried(arcs: Ints, found: dict[int, int], demands: Ints) -> Floats:
    """By arc, the flow that brings each node its demand from its root in `found`."""
    flow, owed, tails = np.zeros(len(arcs)), demands.tolist(), arcs[:, 0].tolist()
    for node, arc in reversed(found.items()):
        if arc >= 0:
            flow[arc] = owed[node]
            owed[tails[arc]] += owed[node]
    return flow


def inner_flow(nodes: int, arcs: Ints, source: int, sink: int) -> Floats:
    """A flow of 1 that is strictly between 0 and 1 on every arc where some flow is.

    Any flow differs from one path by cycles of that path's residual graph, so add a little of a
    circulation that goes from a root through each arc of those cycles, and back.
    """
    path = _carried(arcs, search(arcs, [source]), np.bincount([sink], minlength=nodes))
    residual = np.where(path[:, None] > 0, arcs[:, ::-1], arcs)
    moves = on_cycles(nodes, residual)
    rounds = np.zeros(len(arcs)) + moves
    for way in (residual[moves], residual[moves, ::-1]):
        demands = np.bincount(way[:, 0], minlength=nodes)
        rounds[moves] += _carried(way, search(way, range(nodes)), demands)
    return path + (1 - 2 * path) * rounds / (2 * rounds.max() or 1.0)
