"""Takes large offsets out of the utilities of players whose sets are polytopes.

A combination of a polytope's equalities pays the same at all its points, like a toll that every
route meets. Where it dwarfs the rest of a utility, it would set a learner's steps and swamp the
sums behind regret. Other games are left as they are.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.games.offsets import LARGE
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.polytope import StandardPolytope

Centering = Callable[[Floats], Floats]

_ROUNDING = 4e-16
_RIDGE, _PASSES = 1e-12, 3  # The ridge allows redundant rows, and each pass mends the last.


def _centering(points: StrategySet) -> Centering | None:
    """A function that projects a utility on the directions in which a point can move."""
    if not (isinstance(points, EmbeddedSet) and isinstance(points.standard, StandardPolytope)):
        return None
    from scipy import sparse
    from scipy.sparse.linalg import splu

    index, matrix = points.index, points.standard.form.matrix
    rows = matrix[abs(matrix[:, len(index) :]).sum(axis=1) == 0][:, : len(index)]
    if not rows.nnz:
        return None
    columns = rows.T
    factors = splu(sparse.csc_array(rows @ columns + _RIDGE * sparse.eye_array(rows.shape[0])))

    def center(utility: Floats) -> Floats:
        rest, centered = utility[index], np.zeros(len(utility))
        for _ in range(_PASSES):
            rest -= columns @ factors.solve(rows @ rest)
        centered[index] = rest
        return centered

    return center


def centerings(
    sets: Sequence[StrategySet], utilities_at: Callable[[list[Floats]], list[Floats]]
) -> dict[int, Centering]:
    """By player, for those whose offset is large at the centre and at another inner point."""
    centering_of = cache(_centering)
    found = {player: center for player, each in enumerate(sets) if (center := centering_of(each))}
    sizes, rests = np.zeros((2, len(sets)))
    rng = np.random.default_rng(0)
    for is_moved in (False, True):
        if not found:
            break
        probe = [each.center() for each in sets]
        if is_moved:  # The centre may be an equilibrium, where nothing but an offset is left.
            for each, point in zip(sets, probe, strict=True):
                corner = each.best_response(-rng.random(each.dimension))
                point += rng.uniform(0.3, 0.7) * (corner - point)
        for player, utility in enumerate(utilities_at(probe)):
            if player in found:
                sizes[player] = max(sizes[player], abs(utility * (probe[player] != 0)).max())
                rests[player] = max(rests[player], abs(found[player](utility)).max())
                if LARGE * rests[player] >= sizes[player]:
                    del found[player]
    return {player: found[player] for player in found if rests[player] > _ROUNDING * sizes[player]}
