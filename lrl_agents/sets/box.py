"""Boxes. Once λ is fixed each coordinate is a clipped formula, so a step is a search over λ."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import NOT_CONVERGED, OK, Routine, bind, kernel
from lrl_agents._runtime.rules.vocabulary import Value, in_place
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, finite_vector
from lrl_agents.errors import InputError
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.quadratic_model import Optimum, QuadraticModel, centered_on
from lrl_agents.sets.standard import LinearConstraints, StandardSet

_MAX_ITERATIONS = 200
_MARGIN = 2.0**-51

Bounds = tuple[int, Floats, Floats]


@kernel
def _clip_to_best_scale(
    box: Bounds, ideal: Floats, g: Floats, w: Floats, logarithmic: bool, out: Floats
) -> int:
    """Maximise `Σ g y + w log y`, or `Σ g y - w y² / 2`, over the lifted box.

    `ideal` holds each term's own maximiser. While the same entries stay clipped, the derivative
    in λ is `linear + curved / λ`, or `linear - curved λ`. So jump to its root, and bisect
    whenever that leaves the bracket.
    """
    size, low, high = box
    below, above, scale = 0.0, 1.0, 1.0
    for _ in range(_MAX_ITERATIONS):
        linear, curved = g[0], w[0]
        out[0] = scale
        for s in range(1, size):
            bound = high[s] if ideal[s] >= scale * high[s] else low[s]
            if ideal[s] >= scale * high[s] or ideal[s] <= scale * low[s]:
                out[s] = scale * bound
                linear += g[s] * bound
                curved += w[s] if logarithmic else w[s] * bound * bound
            else:
                out[s] = ideal[s]
        root = (-curved / linear if linear < 0.0 else 1.0) if logarithmic else linear / curved
        root = min(max(root, 0.0), 1.0)
        if abs(root - scale) <= 1e-14 * scale or above - below <= 1e-14 * above:
            return OK
        if root > scale:
            below = scale
        else:
            above = scale
        inside = below < root < above or (root == 0.0 and below == 0.0)
        scale = root if inside else 0.5 * (below + above)
    return NOT_CONVERGED


@kernel
def _step(box: Bounds, g: Floats, w: Floats, ideal: Floats, point: Floats) -> int:
    for s in range(box[0]):
        ideal[s] = -w[s] / g[s] if g[s] < 0.0 else math.inf
        if not math.isfinite(g[s] + w[s]):
            return NOT_CONVERGED
    return _clip_to_best_scale(box, ideal, g, w, True, point)


@kernel
def _proximal(box: Bounds, model: QuadraticModel, ideal: Floats, lifted: bool) -> int:
    size, point, curvature, slope, step, _ = model
    for s in range(size):
        ideal[s] = point[s] + slope[s] / curvature[s]
        slope[s] += curvature[s] * point[s]
    if not lifted:
        slope[0] = math.inf
    status = _clip_to_best_scale(box, ideal, slope, curvature, False, step)
    for s in range(size):
        step[s] -= point[s]
    return status


@kernel
def _best_value(box: Bounds, utility: Floats, out: Floats) -> None:
    size, low, high = box
    out[0] = 0.0
    for s in range(size):
        out[0] += utility[s] * (high[s] if utility[s] > 0.0 else low[s])


class _BoxSolver:
    name = "newton"

    def __init__(self, box: Bounds) -> None:
        self._box, self.start = box, Optimum(box[2], np.zeros(box[0]))

    def at(self, point: Floats) -> Optimum:
        return Optimum(point, centered_on(point))

    def point(self, state: Optimum) -> Value:
        return state.point

    def step(self, state: Optimum, change: Value, weights: Value, tolerance: float) -> Optimum:
        objective = state.objective + change
        weights = np.full_like(objective, 1.0) * weights
        return Optimum(in_place(self._bind, objective, weights, state.point)[-1], objective)

    def _bind(self, objective: Floats, weights: Floats, point: Floats) -> Routine:
        return bind(_step, self._box, objective, weights, np.zeros(len(point)), point)


class StandardBox(StandardSet):
    has_proximal_oracle = True

    def __init__(self, low: Floats, high: Floats, shift: Floats | float = 0.0) -> None:
        """`shift` is how far the box lies from the user's, whose coordinates round too."""
        self.low, self.high = np.append(1.0, low), np.append(1.0, high)
        self.dimension, self.magnitudes = len(self.low), self.high
        self._box = self.dimension, self.low, self.high
        above, below = (
            np.minimum(_MARGIN * (end + shift), (high - low) / 2) for end in (low, high)
        )
        self._inner = np.append(1.0, low + above), np.append(1.0, high - below)

    def __repr__(self) -> str:
        return "a box"

    def best_response(self, utility: ArrayLike) -> Floats:
        return np.where(np.greater(utility, 0), self.high, self.low)

    def center(self) -> Floats:
        return (self.low + self.high) / 2

    def random_point(self, rng: np.random.Generator) -> Floats:
        return rng.uniform(self.low, self.useful_corner())

    def off_faces(self, point: Value) -> Value:
        return np.clip(point, *self._inner)

    def violation(self, strategy: Floats, slack: Floats | float = 0.0) -> float:
        return float((np.maximum(self.low - strategy, strategy - self.high) - slack).max(initial=0))

    def contains(self, strategy: Value) -> Value:
        excess = np.maximum(self.low - strategy, strategy - self.high)
        return (excess - self._slack(strategy)).max() <= 0

    def linear_constraints(self) -> LinearConstraints:
        return LinearConstraints.box(self.low[1:], self.high[1:])

    def newton(self) -> _BoxSolver:
        return _BoxSolver(self._box)

    def bind_proximal(self, model: QuadraticModel, lifted: bool) -> Routine:
        return bind(_proximal, self._box, model, np.zeros(self.dimension), lifted)

    def bind_best_value(self, utility: Floats, out: Floats, team: ThreadTeam) -> Routine:
        return bind(_best_value, self._box, utility, out)


class Box(EmbeddedSet):
    """The vectors with `low ≤ x ≤ high`. Two numbers give an interval."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        try:
            low, high = np.broadcast_arrays(
                np.atleast_1d(low).astype(float), np.asarray(high, float)
            )
        except (TypeError, ValueError):
            raise InputError("A box's low and high must be numbers, of the same shape.") from None
        if np.isinf(low).any() or np.isinf(high).any():
            raise InputError("The box is unbounded: every bound must be finite.")
        self.low = finite_vector("low", low, max(low.size, 1)).copy()
        self.high = finite_vector("high", high, len(self.low)).copy()
        if (self.low > self.high).any():
            raise InputError(f"The box is empty: low > high at entry {np.argmax(low > high)}.")
        offset = np.minimum(self.low, 0.0)
        kept = np.flatnonzero(self.high > offset)
        standard = StandardBox((self.low - offset)[kept], (self.high - offset)[kept], -offset[kept])
        super().__init__(standard, kept, offset)


class _StandardLongInterval(StandardBox):
    def __init__(self, high: float, useful: float) -> None:
        super().__init__(np.zeros(1), np.array([high]))
        self.magnitudes = np.array([1.0, useful])

    def center(self) -> Floats:
        return np.array([1.0, 0.5]) * self.magnitudes

    def useful_corner(self) -> Floats:
        return np.array(self.magnitudes)


class LongInterval(Box):
    """[0, high], whose centre is that of [0, useful]."""

    def __init__(self, high: float, useful: float) -> None:
        super().__init__(0, high)
        self._standard = _StandardLongInterval(high, useful)
