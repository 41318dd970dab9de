"""What every strategy set offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, callback
from lrl_agents._support.arrays import Floats, Ints, finite_vector, starts_of
from lrl_agents.errors import InputError

_FEASIBILITY = 1e-6  # Loose enough for strategies computed in single precision.


class StrategySet(ABC):
    """A compact convex set of vectors with `dimension` entries."""

    dimension: int
    declared_order: Ints | None = None
    """For a set that stores its coordinates in an order of its own: where each one is."""

    @property
    @abstractmethod
    def standard(self) -> Any:
        """The `StandardSet` that learners see: shifted, without zero coordinates, and λ first."""

    @abstractmethod
    def best_response(self, utility: ArrayLike) -> Floats:
        """A point that maximises `<utility, x>`: the linear oracle of equation (8)."""

    @abstractmethod
    def center(self) -> Floats:
        """A point in the relative interior. The `uniform` agent plays it."""

    @abstractmethod
    def violation(self, strategy: Floats) -> float:
        """By how much `strategy` breaks the set's constraints; 0 inside the set."""

    def checked(self, name: str, strategy: ArrayLike) -> Floats:
        """`strategy` as a vector, or an error that calls it `name` if it is not in the set."""
        vector = finite_vector(name, strategy, self.dimension)
        violation = self.violation(vector)
        if violation > _FEASIBILITY * max(1.0, np.abs(vector).max()):
            raise InputError(f"{name} is not in {self!r}: it is off by {violation:.3g}.")
        return vector

    def bind_best_response(self, utility: Floats, out: Floats) -> Routine:
        """A routine that writes the best response to `utility` into `out`."""
        return callback(lambda: out.__setitem__(..., self.best_response(utility)))

    def bind_best_value(self, utility: Floats, out: Floats) -> Routine:
        """A routine that writes the largest `<utility, x>` into `out[0]`."""
        return callback(lambda: out.fill(utility @ self.best_response(utility)))


def joint_declared_order(sets: Sequence[StrategySet]) -> Ints:
    """`declared_order` for vectors that hold a point of each set, end to end."""
    orders = [
        np.arange(each.dimension) if each.declared_order is None else each.declared_order
        for each in sets
    ]
    starts = starts_of([each.dimension for each in sets])[:-1]
    return np.concatenate([order + start for order, start in zip(orders, starts, strict=True)])
