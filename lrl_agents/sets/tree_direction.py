"""The Newton direction on a treeplex, in one pass up and one down."""

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root
from lrl_agents.sets.tree_passes import TreePasses


def _eliminate(curvature: Value, slope: Value, y: Value, parent: Value) -> tuple[Value, Value]:
    """An infoset's best step is `offset + share * its parent's step`. Its value is a quadratic in
    the parent's step, whose curvature and slope go up."""
    give = 1 / curvature
    stiffness = 1 / give.sum(axis=0)
    # Counting the constraint's own residual keeps rounding errors from piling up.
    level = ((slope * give + y).sum(axis=0) - parent[0]) * stiffness
    return (stiffness, level), (curvature, slope, (slope - level) * give, stiffness * give)


def direction(
    tree: TreePasses, lifted: bool, point: Value, curvature: Value, slope: Value
) -> tuple[Value, Value]:
    """Solves a `QuadraticModel` under the equalities alone. Unless `lifted`, λ goes to 1."""
    curvature, slope, offset, share = tree.fold_up(
        _eliminate, (curvature, slope), point, tree.at_parent(point)
    )
    # Entry 0 of these two is spare, and using it saves writing the other two to memory.
    offset, share = at_root(slope, offset), at_root(curvature, share)
    room = 1 - point[0]
    price = offset[0] - share[0] * room
    if lifted:
        room, price = np.where(price < 0, offset[0] / share[0], room), np.maximum(price, 0)
    return tree.fold_down(lambda above, a, b: a + b * above, room, offset, share), price
