"""The treeplex's layout, and the passes over it that learners share.

Infosets are grouped by depth and number of actions, roots first. Action `a` of a group's `i`-th
infoset is stored at `base + a * count + i`, so that inner loops run over `i` and vectorise.
Vectors have `tree.size` entries, with the empty sequence at 0. Scratch arrays named for infosets
have one entry for each.
"""

import math
from typing import NamedTuple

from lrl_agents._runtime import kernel
from lrl_agents._runtime.vectors import copy, fill
from lrl_agents._support.arrays import Floats, Ints


class Layout(NamedTuple):
    size: int
    groups: int
    table: Ints
    """Four entries a group: `base`, `count`, `width` (its actions) and its first infoset."""
    parent: Ints
    """The parent sequence of each infoset."""


@kernel
def group(tree: Layout, index: int) -> tuple[int, int, int, int]:
    at = 4 * index
    return tree.table[at], tree.table[at + 1], tree.table[at + 2], tree.table[at + 3]


@kernel
def add_to_parents(tree: Layout, first: int, count: int, infosets: Floats, out: Floats) -> None:
    for j in range(first, first + count):
        out[tree.parent[j]] += infosets[j]


@kernel
def sum_actions(tree: Layout, index: int, values: Floats, infosets: Floats) -> None:
    """Sum `values` over the actions of each infoset in one group."""
    base, count, width, first = group(tree, index)
    fill(infosets, 0.0, first, first + count)
    for a in range(width):
        for i in range(count):
            infosets[first + i] += values[base + a * count + i]


@kernel
def max_actions(tree: Layout, index: int, values: Floats, infosets: Floats) -> None:
    """The largest of `values` among the actions of each infoset in one group."""
    base, count, width, first = group(tree, index)
    for i in range(count):
        infosets[first + i] = values[base + i]
    for a in range(1, width):
        for i in range(count):
            infosets[first + i] = max(infosets[first + i], values[base + a * count + i])


@kernel
def expect_actions(
    tree: Layout, index: int, mass: Floats, values: Floats, infosets: Floats
) -> None:
    """Sum `mass * values` over the actions of each infoset in one group."""
    base, count, width, first = group(tree, index)
    fill(infosets, 0.0, first, first + count)
    for a in range(width):
        for i in range(count):
            s = base + a * count + i
            infosets[first + i] += mass[s] * values[s]


@kernel
def normalize_actions(tree: Layout, index: int, mass: Floats, infosets: Floats) -> None:
    """Scale `mass` to sum to 1 at each infoset of one group; uniform where there is none."""
    base, count, width, first = group(tree, index)
    sum_actions(tree, index, mass, infosets)
    uniform = 1.0 / width
    for a in range(width):
        for i in range(count):
            s = base + a * count + i
            share = mass[s] / infosets[first + i]
            mass[s] = share if infosets[first + i] > 0.0 else uniform


@kernel
def to_behavior(tree: Layout, strategy: Floats, out: Floats, infosets: Floats) -> None:
    copy(out, strategy, 0, tree.size)
    out[0] = 1.0
    for index in range(tree.groups):
        normalize_actions(tree, index, out, infosets)


@kernel
def to_sequence_form(tree: Layout, behavior: Floats, out: Floats, infosets: Floats) -> None:
    out[0] = 1.0
    for index in range(tree.groups):
        base, count, width, first = group(tree, index)
        for j in range(first, first + count):
            infosets[j] = out[tree.parent[j]]
        for a in range(width):
            for i in range(count):
                s = base + a * count + i
                out[s] = behavior[s] * infosets[first + i]


@kernel
def sum_subtrees(tree: Layout, values: Floats, infosets: Floats) -> None:
    """Add to each sequence's value those of all the sequences below it."""
    for index in range(tree.groups - 1, -1, -1):
        _, count, _, first = group(tree, index)
        sum_actions(tree, index, values, infosets)
        add_to_parents(tree, first, count, infosets, values)


@kernel
def best_value(
    tree: Layout, utility: Floats, out: Floats, values: Floats, infosets: Floats
) -> None:
    """The best response's value, in `out[0]`. `values` gets the best from each sequence on."""
    copy(values, utility, 0, tree.size)
    for index in range(tree.groups - 1, -1, -1):
        _, count, _, first = group(tree, index)
        max_actions(tree, index, values, infosets)
        add_to_parents(tree, first, count, infosets, values)
    out[0] = values[0]


@kernel
def best_response(
    tree: Layout, utility: Floats, out: Floats, values: Floats, infosets: Floats
) -> None:
    """A pure best response in sequence form. A tie goes to the first action."""
    best_value(tree, utility, out, values, infosets)
    out[0] = 1.0
    for index in range(tree.groups):
        base, count, width, first = group(tree, index)
        for i in range(count):
            reach = out[tree.parent[first + i]]
            for a in range(width):
                s = base + a * count + i
                out[s] = reach if values[s] == infosets[first + i] else 0.0
                reach -= out[s]


@kernel
def advantages(
    tree: Layout, mass: Floats, utility: Floats, out: Floats, infosets: Floats, totals: Floats
) -> None:
    """Each action's counterfactual value less its infoset's, with 0 for the empty sequence.

    `mass` is the strategy, in behaviour form or in sequence form with no zeros. The result
    differs from the lifted utility of Algorithm 1 only by a combination of the constraints.
    """
    copy(out, utility, 0, tree.size)
    for index in range(tree.groups - 1, -1, -1):
        base, count, width, first = group(tree, index)
        # Measured from the first action, equal values give an advantage of exactly zero.
        for i in range(count):
            infosets[first + i] = 0.0
            totals[first + i] = mass[base + i]
        for a in range(1, width):
            for i in range(count):
                s = base + a * count + i
                out[s] -= out[base + i]
                infosets[first + i] += mass[s] * out[s]
                totals[first + i] += mass[s]
        for i in range(count):
            lead = infosets[first + i] / totals[first + i]
            infosets[first + i] = out[base + i] + lead
            out[base + i] = -lead
        for a in range(1, width):
            for i in range(count):
                out[base + a * count + i] += out[base + i]
        add_to_parents(tree, first, count, infosets, out)
    out[0] = 0.0


@kernel
def softmax(tree: Layout, scores: Floats, out: Floats, infosets: Floats, totals: Floats) -> None:
    """The behaviour of playing each pure strategy `v` in proportion to `exp <scores, v>`.

    It overwrites `scores`, and leaves the logarithm of the normaliser in `scores[0]`.
    """
    out[0] = 1.0
    for index in range(tree.groups - 1, -1, -1):
        base, count, width, first = group(tree, index)
        max_actions(tree, index, scores, infosets)
        for a in range(width):
            for i in range(count):
                s = base + a * count + i
                lag = scores[s] - infosets[first + i]
                # Below this, products down the tree turn subnormal, which is slow.
                out[s] = 1.0 if lag == 0.0 else 0.0 if lag < -80.0 else math.exp(lag)
        normalize_actions(tree, index, out, totals)
        for j in range(first, first + count):
            if totals[j] != 1.0:
                infosets[j] += math.log(totals[j])
        add_to_parents(tree, first, count, infosets, scores)
