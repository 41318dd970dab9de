"""The proximal oracle on a treeplex by whole passes, since a GPU cannot merge lists of kinks.

At a price, an action supplies a mass that is linear in the price, or nothing if it is *closed*.
Each iteration opens the actions that would supply some at their infoset's last price, and solves
for the prices under which the masses add up. This is policy iteration: the root's price moves one
way until it is right, then those below it, so it ends.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, require, while_loop
from lrl_agents.sets.tree_passes import TreePasses

_MOST_ITERATIONS = 1000
_ROUNDING = 1e-15
_SLACK, _SLACK_POWER = 1e-24, 5  # A mass of 1e-19 after 10 iterations, and 1e-14 after 100.


class _Guess(NamedTuple):
    point: Value
    price: Value
    is_open: Value
    changed: Value
    iterations: Value


def proximal_step(
    tree: TreePasses, lifted: bool, point: Value, curvature: Value, slope: Value
) -> Value:
    """The step that solves this `QuadraticModel` over the lifted set, or with λ = 1."""
    at_origin = slope + curvature * point

    def iterate(last: _Guess) -> _Guess:
        # A parent's rounding can flip an action for ever, so more and more mass counts as none.
        slack = _SLACK * last.iterations**_SLACK_POWER

        def eliminate(curvature: Value, slope: Value, price: Value, was_open: Value) -> Value:
            # Within rounding of its price, an action stays as it is.
            doubt = _ROUNDING * (abs(slope) + abs(price)) + slack * curvature
            lead = slope - price + doubt * (2 * was_open - 1)
            is_best = lead / curvature == (lead / curvature).max(axis=0)
            give = np.where((lead > 0) | is_best | (last.iterations == 0), 1 / curvature, 0.0)
            stiffness = 1 / give.sum(axis=0)
            level = (slope * give).sum(axis=0) * stiffness
            return (stiffness, level), (give, slope, stiffness, level)

        def supply(
            above: Value, give: Value, slope: Value, stiffness: Value, level: Value
        ) -> Value:
            return (slope - level + stiffness * above) * give

        found = tree.fold_up(eliminate, (curvature, at_origin), last.price, last.is_open)
        give, slope, stiffness, level = found
        x = tree.fold_down(supply, np.clip(slope[0] * give[0], 0, 1) if lifted else 1.0, *found)
        price, is_open = level - stiffness * tree.at_parent(x), give > 0
        return _Guess(x, price, is_open, (is_open != last.is_open).any(), last.iterations + 1)

    first = _Guess(point, tree.zeros(), tree.zeros(), 1, 0)
    found = while_loop(
        lambda g: (g.changed != 0) & (g.iterations < _MOST_ITERATIONS), iterate, first
    )
    require(found.changed == 0)
    return np.maximum(found.point, 0) - point
