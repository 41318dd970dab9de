"""The step by a primal-dual Newton method. On a treeplex each iteration takes linear time.

At the optimum `y z = w`, and `g` equals `μ e₀ - z` up to a combination of the set's equalities,
where `μ` prices the cap on λ. So `z` and `μ` stand in for `g`: the solver is told only how `g`
changes, and never subtracts two large running sums.

A full Newton step restores every optimality condition but `y z = w`. The point returned is
therefore the exact optimum for weights that are each within `tolerance` of `w`, relatively.
"""

from collections.abc import Callable

import numpy as np

from lrl_agents._runtime import NOT_CONVERGED, OK, Handle, Routine, bind, call, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.state import State
from lrl_agents.sets.quadratic_model import EXACT, QuadraticModel

_MAX_ITERATIONS = 2000
_BOLD_ITERATIONS = 12
_MAX_SHRINK = 0.9


@kernel
def step_length(size: int, values: Floats, step: Floats, shrink: float) -> float:
    """The largest step up to 1 that takes no more than the share `shrink` off any value."""
    length = 1.0
    for s in range(size):
        if length * step[s] < -shrink * values[s]:
            length = -shrink * values[s] / step[s]
    return length


@kernel
def _solve(
    model: QuadraticModel,
    direction: Handle,
    z: Floats,
    price: Floats,
    owed: Floats,
    w: Floats,
    inverse: Floats,
    tolerance: float,
    resolution: float,
) -> int:
    """`owed` is the change in `g` that `z` has not yet taken in. It ends as zeros."""
    size, y, h, b, step, new_price = model
    for iteration in range(_MAX_ITERATIONS):
        for s in range(size):
            inverse[s] = 1.0 / y[s]
            h[s] = z[s] * inverse[s]
        for s in range(size):
            b[s] = owed[s] + (w[s] * inverse[s] - z[s])
        b[0] += price[0]
        call(direction)

        dual_step = b
        blocked = 0
        for s in range(size):
            dual_step[s] = (w[s] - z[s] * step[s]) * inverse[s] - z[s]
            blocked += (step[s] < -_MAX_SHRINK * y[s]) | (dual_step[s] < -_MAX_SHRINK * z[s])
        # Holding back only the entries that would overshoot is faster. Shortening the whole
        # step is surer, so that comes second.
        cautious = blocked > 0 and iteration >= _BOLD_ITERATIONS
        primal = step_length(size, y, step, _MAX_SHRINK) if cautious else 1.0
        dual = step_length(size, z, dual_step, _MAX_SHRINK) if cautious else 1.0

        for s in range(size):
            wanted = z[s] + dual * dual_step[s]
            z[s] = max(wanted, (1.0 - _MAX_SHRINK) * z[s])
            owed[s] = (1.0 - dual) * owed[s] + (z[s] - wanted)
        settled, allowance = 0, resolution * y[0]
        for s in range(size):
            y[s] = max(y[s] + primal * step[s], (1.0 - _MAX_SHRINK) * y[s])
            settled += abs(y[s] * z[s] - w[s]) <= tolerance * w[s] + allowance * z[s]
        price[0] += dual * (new_price[0] - price[0])
        if not blocked and settled == size:
            return OK
        if not y[0] > 0.0:
            break
    return NOT_CONVERGED


class Newton:
    """Starts at the optimum for `w = 1` and `g = price · e₀ - 1 / start`.

    `bind_direction(model)` solves a model under the set's equalities and the cap on λ alone.
    """

    def __init__(
        self,
        start: Floats,
        price: float,
        bind_direction: Callable[[QuadraticModel], Routine],
        order: Ints | None = None,
    ) -> None:
        self._bind_direction = bind_direction
        self.state = State()
        self.point = self.state.keep("point", start.copy(), order)
        self.dual = self.state.keep("dual", 1 / start, order)
        self.price = self.state.keep("price", np.array([price]))

    def bind(
        self, change: Floats, weights: Floats, tolerance: float = EXACT, resolution: float = 0.0
    ) -> Routine:
        """Errors in the strategy below `resolution` are let pass too."""
        model, scratch = QuadraticModel.at(self.point), np.empty(len(self.point))
        direction, duals = self._bind_direction(model), (self.dual, self.price)
        return bind(
            _solve, model, direction, *duals, change, weights, scratch, tolerance, resolution
        )
