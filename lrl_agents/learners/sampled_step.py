"""`eta=auto` without optimism, for noisy utilities: a weight on each logarithm of LRL-OFTRL.

With `a` the counterfactual advantages and `V[s]` the sum of `(y[s] a[s])²` over all rounds, the
weight is `1.2 √(V[s] + 0.05 mean(V))`. The optimistic rule forgets old terms and has a far lower
floor; under noise, either lets a few unlucky samples shut an action out for good.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.state import State
from lrl_agents.learners.log_weights import local_size, set_weights

_GAIN = 1.2
_FLOOR = 0.05


class _Memory(NamedTuple):
    unit: Floats
    """The size of the first advantages. Measuring in it keeps the squares within range."""
    variation: Floats


@kernel
def _adapt(
    size: int,
    memory: _Memory,
    point: Floats,
    advantage: Floats,
    change: Floats,
    weights: Floats,
) -> None:
    unit, variation = memory
    if unit[0] == 0.0:
        unit[0] = local_size(size, point, advantage)
        if unit[0] == 0.0:
            return
    per_unit = 1.0 / unit[0]
    for s in range(size):
        change[s] = advantage[s] * per_unit
        variation[s] += (point[s] * change[s]) ** 2
    set_weights(size, variation, _GAIN, _FLOOR, weights)


class SampledStep:
    tolerance = 1e-2

    def __init__(self, size: int, order: Ints | None) -> None:
        self._size = size
        self.state = State()
        self._memory = _Memory(
            self.state.keep("unit", np.zeros(1)),
            self.state.keep("variation", np.zeros(size), order),
        )

    def bind(self, point: Floats, advantage: Floats, change: Floats, weights: Floats) -> Routine:
        vectors = point, advantage, change, weights
        return bind(_adapt, self._size, self._memory, *vectors)
