"""Weights `t ** power` on the rounds, in a unit that doubles with `t`, so no sum overflows."""

import numpy as np

from lrl_agents._runtime import kernel
from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import State

_ROUNDS, _UNIT, _MASS, _FIELDS = range(4)


@kernel
def _to_the(base: float, power: int) -> float:
    """Numba's own can raise, which a kernel must not."""
    product = 1.0
    for _ in range(power):
        product *= base
    return product


@kernel
def next_weight(clock: Floats, player: int, power: int) -> tuple[float, float]:
    """Count a round. Returns the factor for the player's sums so far, and the round's weight."""
    if not power:
        return 1.0, 1.0
    at, fade = _FIELDS * player, 1.0
    clock[at + _ROUNDS] += 1.0
    if clock[at + _ROUNDS] > clock[at + _UNIT]:
        clock[at + _UNIT], fade = max(1.0, 2.0 * clock[at + _UNIT]), _to_the(0.5, power)
    weight = _to_the(clock[at + _ROUNDS] / clock[at + _UNIT], power)
    clock[at + _MASS] = fade * clock[at + _MASS] + weight
    return fade, weight


class Weighting:
    """Each player's clock for `next_weight`. Equal weights, of power 0, have nothing to save."""

    def __init__(self, power: int, players: int, state: State) -> None:
        self.power, self.prefix = power, "late_" * (power > 0)
        self.clock = np.zeros(_FIELDS * players)
        if power:
            state.keep("late_clock", self.clock)

    def mass(self, rounds: int) -> float:
        """The sum of the weights."""
        return float(self.clock[_MASS]) if self.power else rounds
