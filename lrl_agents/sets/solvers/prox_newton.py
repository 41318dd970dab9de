"""The step by the proximal Newton method: Algorithm 2 of the paper, from Tran-Dinh et al. (2015).

Where Algorithm 2 takes its damped step `1 / (1 + decrement)`, this searches the same line from
there on. That gains at least as much, so Theorem 7's count of iterations still holds.
"""

import math

import numpy as np

from lrl_agents._runtime import NOT_CONVERGED, OK, Handle, Routine, bind, call, kernel
from lrl_agents._runtime.rules.vocabulary import NumPy, Value, in_place, running_on
from lrl_agents._support.arrays import Floats
from lrl_agents.sets.quadratic_model import EXACT, Optimum, QuadraticModel, centered_on, step_length
from lrl_agents.sets.standard import StandardSet

_SIGMA = 0.2
_MAX_ITERATIONS = 5000
_BISECTIONS = 12


@kernel
def _search_line(model: QuadraticModel, g: Floats, w: Floats, damped: float) -> float:
    size, y, _, _, step, _ = model
    low, high = damped, max(damped, step_length(size, y, step, 0.99))
    for _bisection in range(_BISECTIONS):
        middle, slope = 0.5 * (low + high), 0.0
        for s in range(size):
            slope += step[s] * (g[s] + w[s] / (y[s] + middle * step[s]))
        if slope > 0.0:
            low = middle
        else:
            high = middle
    return low


@kernel
def _solve(model: QuadraticModel, oracle: Handle, g: Floats, w: Floats, epsilon: float) -> int:
    size, y, curvature, slope, step, _ = model
    for _iteration in range(_MAX_ITERATIONS):
        for s in range(size):
            curvature[s] = w[s] / (y[s] * y[s])
            slope[s] = g[s] + w[s] / y[s]
        status = call(oracle)
        if status != OK:
            return status
        decrement = 0.0
        for s in range(size):
            decrement += (step[s] / y[s]) ** 2
        decrement = math.sqrt(decrement)
        if not math.isfinite(decrement):
            break
        length = _search_line(model, g, w, 1.0 / (1.0 + decrement)) if decrement > _SIGMA else 1.0
        for s in range(size):
            y[s] += length * step[s]
        if decrement <= epsilon:
            return OK
    return NOT_CONVERGED


class ProxNewton:
    """With `by_frank_wolfe`, it needs only the set's linear oracle."""

    def __init__(self, standard: StandardSet, by_frank_wolfe: bool) -> None:
        self.name = "frank-wolfe" if by_frank_wolfe else "prox-newton"
        self._set, size = standard, standard.dimension
        inside = Optimum(
            standard.interior(), np.zeros(size), standard.oracle_memory(by_frank_wolfe)
        )
        with running_on(NumPy()):
            self.start = self.step(inside, standard.zeros(), 1.0, EXACT)

    def at(self, point: Floats) -> Optimum:
        return Optimum(point, centered_on(point), self.start.oracle)

    def point(self, state: Optimum) -> Value:
        return state.point

    def step(self, state: Optimum, change: Value, weights: Value, tolerance: float) -> Optimum:
        # The last step, which is taken too, squares the error.
        epsilon = min(math.sqrt(tolerance), _SIGMA)

        def bind_solve(point: Floats, g: Floats, w: Floats, *memory: Floats) -> Routine:
            model = QuadraticModel.at(point)
            return bind(_solve, model, self._set.bind_oracle(model, True, memory), g, w, epsilon)

        objective = state.objective + change
        weights = np.full_like(objective, 1.0) * weights
        point, _, _, *memory = in_place(bind_solve, state.point, objective, weights, *state.oracle)
        return Optimum(point, objective, tuple(memory))
