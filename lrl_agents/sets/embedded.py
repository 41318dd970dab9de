"""Sets in the user's coordinates, which learners see shifted and without their zeros."""

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import copy, dot
from lrl_agents._support.arrays import Floats, Ints, finite_vector, frozen
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.standard import StandardSet


@kernel
def _pull(size: int, kept: int, index: Ints, offset: Floats, utility: Floats, out: Floats) -> None:
    out[0] = dot(utility, offset, 0, size)
    for k in range(kept):
        out[1 + k] = utility[index[k]]


@kernel
def _push(size: int, kept: int, index: Ints, offset: Floats, point: Floats, out: Floats) -> None:
    copy(out, offset, 0, size)
    for k in range(kept):
        out[index[k]] += point[1 + k]


class EmbeddedSet(StrategySet):
    """The vectors `offset`, plus `y[1:]` at the entries `index`, for `y` in a standard set."""

    def __init__(self, standard: StandardSet, index: Ints, offset: Floats) -> None:
        self._standard = standard
        self.index = frozen(np.array(index, dtype=np.int64))
        self.offset = frozen(np.array(offset, dtype=np.float64))
        self.dimension = len(offset)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self.dimension} dimensions>"

    @property
    def standard(self) -> StandardSet:
        return self._standard

    def embed(self, point: Floats) -> Floats:
        """A point of the standard set in the user's coordinates."""
        strategy = self.offset.copy()
        strategy[self.index] += point[1:]
        return strategy

    def standardize(self, strategy: Floats) -> Floats:
        """The inverse of `embed`."""
        return np.append(1.0, (strategy - self.offset)[self.index])

    def center(self) -> Floats:
        return self.embed(self._standard.center())

    def off_faces(self, point: Floats) -> Floats:
        return self.embed(self._standard.off_faces(self.standardize(point)))

    def best_response(self, utility: ArrayLike) -> Floats:
        kept = finite_vector("utility", utility, self.dimension)[self.index]
        return self.embed(self._standard.best_response(np.append(0.0, kept)))

    def violation(self, strategy: Floats, slack: Floats | float = 0.0) -> float:
        shifted, slack = strategy - self.offset, np.broadcast_to(slack, self.dimension)
        stray = np.delete(np.abs(shifted) - slack, self.index).max(initial=0)
        point = np.append(1.0, shifted[self.index])
        return max(float(stray), self._standard.violation(point, np.append(0.0, slack[self.index])))

    def bind_pull(self, utility: Floats, out: Floats) -> Routine:
        """A routine that restates a utility vector for the standard set."""
        return bind(_pull, self.dimension, len(self.index), self.index, self.offset, utility, out)

    def bind_push(self, point: Floats, out: Floats) -> Routine:
        """A routine for `embed`."""
        return bind(_push, self.dimension, len(self.index), self.index, self.offset, point, out)

    def bind_best_response(self, utility: Floats, out: Floats) -> Routine:
        pulled, point = np.zeros((2, self._standard.dimension))
        respond = self._standard.bind_best_response(pulled, point)
        return chain([self.bind_pull(utility, pulled), respond, self.bind_push(point, out)])

    def bind_best_value(self, utility: Floats, out: Floats, team: ThreadTeam) -> Routine:
        pulled = np.zeros(self._standard.dimension)
        return chain(
            [self.bind_pull(utility, pulled), self._standard.bind_best_value(pulled, out, team)]
        )
