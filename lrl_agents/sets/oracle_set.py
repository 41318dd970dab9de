"""A user's own set, known through a linear oracle, a proximal oracle, or both."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, callback
from lrl_agents._support.arrays import Floats, Ints, finite_vector
from lrl_agents.errors import ConvergenceError, InputError, whole_number
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.quadratic_model import QuadraticModel
from lrl_agents.sets.standard import StandardSet, called_from_rules

LinearOracle = Callable[[Floats], ArrayLike]
ProximalOracle = Callable[[Floats, Floats], ArrayLike]

# Relative to the set's extent, what counts as zero in a linear and in a proximal oracle's answer.
_LINEAR_ZERO, _PROXIMAL_ZERO = 1e-14, 1e-9
_PUSHES = np.geomspace(1, 1e8, 5)


class _Oracles:
    """The user's functions, with their answers checked."""

    def __init__(
        self, dimension: int, linear: LinearOracle | None, proximal: ProximalOracle | None
    ) -> None:
        self.dimension, self.linear, self.proximal = dimension, linear, proximal

    def solve(self, target: Floats, curvature: Floats, lifted: bool) -> Floats:
        """The lifted point that maximises `<target, x> - Σ curvature x² / 2`."""
        assert self.proximal is not None
        center = curvature**-0.5
        gradient = 1 / center - target
        push = curvature[0] + np.abs(target * center).sum() / center[0]
        for _ in range(100):
            answer = self.proximal(gradient.copy(), center.copy())
            point = finite_vector("The proximal oracle's answer", answer, 1 + self.dimension)
            if lifted or point[0] >= 1 - 1e-9:
                return point
            gradient[0] -= push  # Reward λ until it reaches its cap.
            push *= 4
        raise ConvergenceError("The proximal oracle never returns λ = 1, however much λ pays.")

    def best_response(self, utility: Floats) -> Floats:
        if self.linear is not None:
            name = "The linear oracle's answer (is the set empty or unbounded?)"
            return finite_vector(name, self.linear(utility.copy()), self.dimension).copy()
        # The proximal point method, with ever longer steps.
        direction = np.append(0.0, utility / (np.abs(utility).max() or 1.0))
        unit = np.ones(1 + self.dimension)
        point = self.solve(unit, unit, lifted=False)
        extent = np.abs(point[1:]).max() or 1.0
        for push in _PUSHES:
            last, point = point, self.solve(point + push * extent * direction, unit, lifted=False)
        if np.abs(point).max() > 50 * max(np.abs(last).max(), extent):
            raise InputError("The set is unbounded: its proximal oracle follows a push for ever.")
        return point[1:] / point[0]


class _StandardOracleSet(StandardSet):
    def __init__(
        self,
        oracles: _Oracles,
        index: Ints,
        offset: Floats,
        ends: tuple[Floats, Floats],
        center: Floats,
    ) -> None:
        self._oracles, self._index, self._offset = oracles, index, offset
        self._ends, self._center = [*map(self._standardized, ends)], self._standardized(center)
        self.dimension = 1 + len(index)
        self.has_linear_oracle = oracles.linear is not None
        self.has_proximal_oracle = oracles.proximal is not None

    def __repr__(self) -> str:
        kinds = ["linear"] * self.has_linear_oracle + ["proximal"] * self.has_proximal_oracle
        return f"a set known by its {' and '.join(kinds)} oracle"

    def _standardized(self, strategy: Floats) -> Floats:
        return np.append(1.0, np.maximum(strategy - self._offset, 0.0)[self._index])

    @called_from_rules
    def best_response(self, utility: ArrayLike) -> Floats:
        padded = np.zeros(self._oracles.dimension)
        padded[self._index] = np.asarray(utility)[1:]
        return self._standardized(self._oracles.best_response(padded))

    def center(self) -> Floats:
        return self._center.copy()

    def violation(self, strategy: Floats, slack: Floats | float = 0.0) -> float:
        """A lower bound, from the enclosing box and the way out from the centre."""
        low, high = self._ends
        boxed = (np.maximum(low - strategy, strategy - high) - slack).max(initial=0)
        outward = (strategy - self._center) / np.where(high > low, high - low, np.inf) ** 2
        beyond = outward @ (strategy - self.best_response(outward)) - (abs(outward) * slack).sum()
        return float(max(boxed, beyond / (np.linalg.norm(outward) or 1.0)))

    def bind_proximal(self, model: QuadraticModel, lifted: bool) -> Routine:
        kept, size = np.append(0, 1 + self._index), 1 + self._oracles.dimension
        target, curvature = np.zeros(size), np.ones(size)

        def solve() -> None:
            target[kept] = model.slope + model.curvature * model.point
            curvature[kept] = model.curvature
            model.step[:] = self._oracles.solve(target, curvature, lifted)[kept] - model.point

        return callback(solve)


class OracleSet(EmbeddedSet):
    """A compact convex set of vectors with `dimension` entries.

    `linear(u)` returns a point that maximises `<u, x>`. `proximal(g, c)` is equation (7), on
    vectors `(λ, y)` with one more entry: it minimises `<g, v> + ½ Σ (v/c - 1)²` over `λ` in
    [0, 1] and `y` in `λX`. A set with a proximal oracle must have no negative entries.

    Building it calls the oracle twice for each coordinate, to find the set's extent.
    """

    def __init__(
        self,
        dimension: int,
        *,
        linear: LinearOracle | None = None,
        proximal: ProximalOracle | None = None,
    ) -> None:
        size = whole_number("dimension", dimension, 1)
        if not (callable(linear) or callable(proximal)):
            raise InputError("An OracleSet needs a linear oracle, a proximal oracle, or both.")
        oracles = _Oracles(size, linear, proximal)
        low, high, center = np.zeros((3, size))
        for i in range(size):
            axis = np.eye(1, size, i)[0]
            bottom, top = oracles.best_response(-axis), oracles.best_response(axis)
            low[i], high[i] = bottom[i], top[i]
            center += (bottom + top) / (2 * size)
        extent = max(np.abs(low).max(), np.abs(high).max())
        noise = extent * (_PROXIMAL_ZERO if linear is None else _LINEAR_ZERO)
        if (low > high + 1e-6 * np.abs(high - low).max() + noise).any():
            raise InputError(
                "The oracle does not maximise: it answers -u with more than it does u."
            )
        if proximal is not None and low.min() < -1e-6 * extent:
            raise InputError(
                "A set with a proximal oracle must have no negative entries: shift it."
            )
        offset = np.minimum(low, 0.0) * (proximal is None)
        kept = np.flatnonzero(high - offset > noise)
        standard = _StandardOracleSet(oracles, kept, offset, (low, high), center)
        super().__init__(standard, kept, offset)


def as_set(candidate: Any) -> StrategySet:
    """A built-in set as it is, or a plain object with `dimension` and one or both oracles."""
    if isinstance(candidate, StrategySet):
        return candidate
    linear, proximal = (getattr(candidate, name, None) for name in ("best_response", "proximal"))
    if not hasattr(candidate, "dimension") or not (linear or proximal):
        raise InputError(
            f"{type(candidate).__name__} is not a strategy set: it needs a dimension, and "
            "best_response(u), proximal(g, c), or both."
        )
    return OracleSet(candidate.dimension, linear=linear, proximal=proximal)
