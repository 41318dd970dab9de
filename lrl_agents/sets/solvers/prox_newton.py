"""The step by the proximal Newton method: Algorithm 2 of the paper, from Tran-Dinh et al. (2015).

Where Algorithm 2 takes its damped step `1 / (1 + decrement)`, this searches the same line from
there on. That gains at least as much, so Theorem 7's count of iterations still holds.
"""

import math
from collections.abc import Callable

import numpy as np

from lrl_agents._runtime import NOT_CONVERGED, OK, Handle, Routine, bind, call, kernel
from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import State
from lrl_agents.sets.quadratic_model import EXACT, QuadraticModel
from lrl_agents.sets.solvers.newton import step_length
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
def _solve(
    model: QuadraticModel, oracle: Handle, g: Floats, change: Floats, w: Floats, epsilon: float
) -> int:
    size, y, curvature, slope, step, _ = model
    for s in range(size):
        g[s] += change[s]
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
    """`bind_oracle(model, lifted)` solves a model over the whole lifted set."""

    def __init__(
        self, standard: StandardSet, bind_oracle: Callable[[QuadraticModel, bool], Routine]
    ) -> None:
        self._bind_oracle = bind_oracle
        size, order = standard.dimension, standard.declared_order
        self.state = State()
        self.point = self.state.keep("point", standard.interior(), order)
        self._objective = self.state.keep("objective", np.zeros(size), order)
        self.bind(standard.prior, np.ones(size))()

    def bind(self, change: Floats, weights: Floats, tolerance: float = EXACT) -> Routine:
        model = QuadraticModel.at(self.point)
        # The last step, which is taken too, squares the error.
        epsilon = min(math.sqrt(tolerance), _SIGMA)
        oracle = self._bind_oracle(model, True)
        return bind(_solve, model, oracle, self._objective, change, weights, epsilon)
