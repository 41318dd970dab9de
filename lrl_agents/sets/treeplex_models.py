"""Solves quadratic models over a treeplex: under its equalities alone, or over the whole set.

The second is the exact proximal oracle of Proposition 4 and Appendix B.2. The marginal cost of
sending mass `x` down a sequence is concave and piecewise linear in `x`, with a kink wherever a
sequence below starts to be played. Its inverse is convex. An infoset sums its actions' inverses,
and the inverse of that sum is the infoset's marginal cost. A function is held as its kinks'
positions and changes of slope, so slopes are only ever added, which keeps them accurate.

No sequence carries more than 1, so kinks past that are dropped. The time is the number of kinks
left, summed over the sequences: at worst size × depth, and near linear where mass leaks away.
"""

import math
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.sets.passes import Layout, group
from lrl_agents.sets.quadratic_model import QuadraticModel, step_lambda


@kernel
def _direction(
    tree: Layout, model: QuadraticModel, total_h: Floats, total_b: Floats, lifted: bool
) -> None:
    _, y, h, b, step, _ = model
    for index in range(tree.groups - 1, -1, -1):
        base, count, width, first = group(tree, index)
        # Summing the constraint's own residual keeps rounding errors from piling up.
        for j in range(first, first + count):
            total_h[j] = 0.0
            total_b[j] = -y[tree.parent[j]]
        for a in range(width):
            for i in range(count):
                s = base + a * count + i
                give = 1.0 / h[s]
                h[s] = give
                total_h[first + i] += give
                total_b[first + i] += b[s] * give + y[s]
        for j in range(first, first + count):
            total_h[j] = 1.0 / total_h[j]
            total_b[j] *= total_h[j]
        for j in range(first, first + count):
            h[tree.parent[j]] += total_h[j]
            b[tree.parent[j]] += total_b[j]
    step_lambda(model, b[0], h[0], lifted)
    for index in range(tree.groups):
        base, count, width, first = group(tree, index)
        for j in range(first, first + count):
            total_b[j] -= total_h[j] * step[tree.parent[j]]
        for a in range(width):
            for i in range(count):
                s = base + a * count + i
                step[s] = (b[s] - total_b[first + i]) * h[s]


def bind_direction(tree: Layout, model: QuadraticModel, lifted: bool) -> Routine:
    """A routine that solves `model` in two passes, letting entries go negative."""
    return bind(_direction, tree, model, *np.zeros((2, len(tree.parent))), lifted)


class _Kinks(NamedTuple):
    """A slot for each sequence. A subtree's slots are adjacent, with its root's first."""

    position: Floats
    change: Floats
    owner: Ints


class _Costs(NamedTuple):
    """By sequence: the slots its kinks fill, and its marginal cost at 0 and final slope."""

    start: Ints
    stop: Ints
    at_zero: Floats
    final_slope: Floats


@kernel
def _place_subtrees(tree: Layout, sizes: Ints, start: Ints, stop: Ints) -> None:
    """In the order in which the pass up the tree reaches them, so kinks only ever move left."""
    start[0], stop[0] = 0, tree.size
    for index in range(tree.groups):
        base, count, width, first = group(tree, index)
        for i in range(count - 1, -1, -1):
            parent = tree.parent[first + i]
            for a in range(width - 1, -1, -1):
                s = base + a * count + i
                start[s], stop[s] = stop[parent] - sizes[s], stop[parent]
                stop[parent] = start[s]


@kernel
def _move(source: _Kinks, at: int, target: _Kinks, to: int) -> None:
    target.position[to] = source.position[at]
    target.change[to] = source.change[at]
    target.owner[to] = source.owner[at]


@kernel
def _run_end(position: Floats, start: int, stop: int) -> int:
    end = start + 1
    while end < stop and not position[end] < position[end - 1]:
        end += 1
    return min(end, stop)


@kernel
def _sort(kinks: _Kinks, spare: _Kinks, start: int, stop: int) -> None:
    """A stable merge of the sorted runs that subtrees leave."""
    while _run_end(kinks.position, start, stop) < stop:
        low = start
        while low < stop:
            middle = _run_end(kinks.position, low, stop)
            high = _run_end(kinks.position, middle, stop)
            for k in range(low, middle):
                _move(kinks, k, spare, k)
            left, right, to = low, middle, low
            while left < middle:
                if right < high and kinks.position[right] < spare.position[left]:
                    _move(kinks, right, kinks, to)
                    right += 1
                else:
                    _move(spare, left, kinks, to)
                    left += 1
                to += 1
            low = high


@kernel
def _invert_sequence(s: int, costs: _Costs, kinks: _Kinks, spare: _Kinks) -> None:
    """Turn sorted kinks in mass into kinks in marginal cost. The sequence's own comes first."""
    start, stop = costs.start[s], costs.stop[s]
    slope, slope_after = costs.final_slope[s], spare.change
    for k in range(stop - 1, start, -1):
        slope_after[k] = slope
        slope += kinks.change[k]
    mass, cost = 0.0, costs.at_zero[s]
    kinks.position[start], kinks.change[start], kinks.owner[start] = cost, 1.0 / slope, s
    for k in range(start + 1, stop):
        cost += slope * (kinks.position[k] - mass)
        mass, kinks.position[k] = kinks.position[k], cost
        kinks.change[k] /= slope * slope_after[k]
        slope = slope_after[k]


@kernel
def _invert_infoset(
    stop: int, parent: int, costs: _Costs, kinks: _Kinks, curvature: Floats
) -> None:
    """Turn the sorted kinks in marginal cost that follow the parent's into more of its own."""
    start = costs.stop[parent]
    mass, cost, slope = 0.0, kinks.position[start], kinks.change[start]
    costs.at_zero[parent] += cost
    for k in range(start + 1, stop):
        mass += slope * (kinks.position[k] - cost)
        cost, to = kinks.position[k], costs.stop[parent]
        if mass >= 1.0:
            curvature[kinks.owner[k]] = math.inf
            continue
        steeper = slope + kinks.change[k]
        kinks.position[to], kinks.owner[to] = mass, kinks.owner[k]
        kinks.change[to] = kinks.change[k] / (slope * steeper)
        slope = steeper
        costs.stop[parent] += 1
    costs.final_slope[parent] += 1.0 / slope


@kernel
def _close_unplayed(
    tree: Layout, model: QuadraticModel, costs: _Costs, kinks: _Kinks, spare: _Kinks, lifted: bool
) -> None:
    """Restate the model about the origin, with infinite curvature where the optimum is zero."""
    size, point, curvature, slope, _, _ = model
    for s in range(size):
        slope[s] += curvature[s] * point[s]
        costs.at_zero[s], costs.final_slope[s] = -slope[s], curvature[s]
        costs.stop[s] = costs.start[s] + 1
    for index in range(tree.groups - 1, -1, -1):
        base, count, width, first = group(tree, index)
        for i in range(count):
            parent = tree.parent[first + i]
            stop = costs.stop[parent]
            for s in range(base + i, base + width * count, count):
                _sort(kinks, spare, costs.start[s] + 1, costs.stop[s])
                _invert_sequence(s, costs, kinks, spare)
                for k in range(costs.start[s], costs.stop[s]):
                    _move(kinks, k, kinks, stop)
                    stop += 1
            _sort(kinks, spare, costs.stop[parent], stop)
            _invert_infoset(stop, parent, costs, kinks, curvature)

    # A kink at λ = t is passed if t < 1 and the marginal cost there is still negative.
    cost_at_one = costs.at_zero[0] + costs.final_slope[0]
    for k in range(1, costs.stop[0]):
        cost_at_one += kinks.change[k] * min(kinks.position[k], 1.0)
    limit = 1.0
    if lifted and cost_at_one > 0.0:
        _sort(kinks, spare, 1, costs.stop[0])
        _invert_sequence(0, costs, kinks, spare)
        limit = 0.0
    for k in range(1, costs.stop[0]):
        if kinks.position[k] >= limit:
            curvature[kinks.owner[k]] = math.inf


@kernel
def _step_from_point(model: QuadraticModel) -> None:
    for s in range(model.size):
        model.step[s] = max(model.step[s], 0.0) - model.point[s]


def bind_proximal(
    tree: Layout, subtree_sizes: Floats, model: QuadraticModel, lifted: bool
) -> Routine:
    """A routine that finds which sequences the optimum plays, and then solves for them."""
    size = tree.size
    start, stop = np.zeros(size, dtype=np.int64), np.zeros(size, dtype=np.int64)
    bind(_place_subtrees, tree, subtree_sizes.astype(np.int64), start, stop)()
    costs = _Costs(start, stop, np.zeros(size), np.zeros(size))
    kinks = [_Kinks(np.zeros(size), np.zeros(size), np.zeros(size, np.int64)) for _ in range(2)]
    return chain(
        [
            bind(_close_unplayed, tree, model, costs, *kinks, lifted),
            bind_direction(tree, model._replace(point=np.zeros(size)), lifted),
            bind(_step_from_point, model),
        ]
    )
