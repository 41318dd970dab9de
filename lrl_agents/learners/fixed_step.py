"""A constant step size for optimistic FTRL."""

import numpy as np

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.state import State
from lrl_agents.sets.quadratic_model import EXACT


@kernel
def _scale(
    size: int, eta: Floats, prediction: Floats, utility: Floats, change: Floats, optimism: float
) -> None:
    rate = eta[0]
    for s in range(size):
        change[s] = rate * (utility[s] - prediction[s] + optimism * utility[s])
        prediction[s] = optimism * utility[s]


class FixedStep:
    """Gives the change in `g = η (Σ u + last u)` after each utility. The weights stay at 1."""

    tolerance = EXACT

    def __init__(self, size: int, order: Ints | None, optimistic: bool, eta: float) -> None:
        self._size, self._optimism = size, float(optimistic)
        self.state = State()
        self.eta = self.state.keep("eta", np.array([eta]))
        self._prediction = self.state.keep("prediction", np.zeros(size), order)

    def bind(self, point: Floats, utility: Floats, change: Floats, weights: Floats) -> Routine:
        return bind(_scale, self._size, self.eta, self._prediction, utility, change, self._optimism)
