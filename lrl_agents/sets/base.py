"""What every strategy set offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, callback
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints, finite_vector, index_type, starts_of
from lrl_agents.errors import InputError

_FEASIBILITY = 1e-6  # Of a range. Loose enough for strategies computed in single precision.
_DRIFT = 1e-9  # Of an entry: what averaging many rounds may add to it.
_PROBES = 4


def _rounding(vector: Floats, precision: type) -> Floats:
    return 4 * float(np.finfo(precision).eps) * np.abs(vector)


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
    def violation(self, strategy: Floats, slack: Floats | float = 0.0) -> float:
        """By how much `strategy` breaks the set's constraints; 0 inside the set.

        What moving each entry by its `slack` could mend is not counted.
        """

    def declared(self, vector: Floats) -> Floats:
        """A stored vector in declared order."""
        return vector if self.declared_order is None else vector[self.declared_order]

    def from_declared(self, vector: ArrayLike) -> Floats:
        """The stored form of a vector given in declared order."""
        stored = np.empty(self.dimension)
        stored[slice(None) if self.declared_order is None else self.declared_order] = vector
        return stored

    @cached_property
    def ranges(self) -> Floats:
        """About how far each coordinate ranges, from a few corners. It is never too large."""
        center = self.center()
        directions = np.random.default_rng(0).normal(size=(_PROBES, self.dimension))
        directions /= np.abs(center) + (1e-12 * np.abs(center).max() or 1.0)
        corners = [self.best_response(sign * each) for each in directions for sign in (1, -1)]
        return np.ptp([center, *corners], axis=0)

    def units(self) -> Floats:
        """`ranges`, where a coordinate that cannot move takes the least of the others'."""
        moves = self.ranges > 1e-14 * np.abs(self.center())
        return np.where(moves, self.ranges, self.ranges[moves].min() if moves.any() else 0.0)

    def _slack(self, vector: Floats, precision: type = np.float64) -> Floats:
        """How far each entry may be from a point of the set."""
        units = self.units()
        drift = np.minimum(_DRIFT * np.abs(vector), np.where(units > 0, 1e-3 * units, np.inf))
        return _rounding(vector, precision) + drift + _FEASIBILITY * units

    def off_faces(self, point: Floats) -> Floats:
        """`point`, moved off any face that rounding put it on. A gradient may be infinite there."""
        return point

    def checked(self, name: str, strategy: ArrayLike) -> Floats:
        """`strategy` as a vector, or an error that calls it `name` if it is not in the set."""
        vector = finite_vector(name, strategy, self.dimension)
        single = np.asarray(strategy).dtype == np.float32
        precision = np.float32 if single else np.float64
        # Only if rounding does not explain it are the ranges worth finding.
        is_doubtful = self.violation(vector, _rounding(vector, precision)) > 0
        if is_doubtful and self.violation(vector, self._slack(vector, precision)) > 0:
            off = self.violation(vector)
            raise InputError(f"{name} is not in {self!r}: it is off by {off:.3g}.")
        return vector

    def bind_best_response(self, utility: Floats, out: Floats) -> Routine:
        """A routine that writes the best response to `utility` into `out`."""
        return callback(lambda: out.__setitem__(..., self.best_response(utility)))

    def bind_best_value(self, utility: Floats, out: Floats, team: ThreadTeam) -> Routine:
        """A routine that writes the largest `<utility, x>` into `out[0]`."""
        return callback(lambda: out.fill(utility @ self.best_response(utility)))


def joint_declared_order(sets: Sequence[StrategySet]) -> Ints:
    """`declared_order` for vectors that hold a point of each set, end to end."""
    orders = [
        np.arange(each.dimension) if each.declared_order is None else each.declared_order
        for each in sets
    ]
    starts = starts_of([each.dimension for each in sets]).tolist()
    joint = np.concatenate(orders, dtype=index_type(starts[-1]))
    for start, stop in pairwise(starts):
        joint[start:stop] += start
    return joint
