"""What the two rules behind `eta=auto` share."""

import math

from lrl_agents._runtime import kernel
from lrl_agents._runtime.vectors import total
from lrl_agents._support.arrays import Floats


@kernel
def local_size(size: int, point: Floats, advantage: Floats) -> float:
    """The largest `|y a|`. Taking the first that is not zero as the unit keeps weights near 1."""
    largest = 0.0
    for s in range(size):
        largest = max(largest, abs(point[s] * advantage[s]))
    return largest


@kernel
def set_weights(size: int, variation: Floats, gain: float, floor: float, weights: Floats) -> None:
    """`gain √(V + floor mean(V))` for each logarithm, and `gain √mean(V)` for λ's."""
    mean = total(variation, 0, size) / size
    for s in range(size):
        weights[s] = gain * math.sqrt(variation[s] + floor * mean)
    weights[0] = gain * math.sqrt(mean)
