"""`eta=auto`: LRL-OFTRL with a weight on each round and on each logarithm, set as it plays.

With `a(t)` the advantages, `y` the lifted point and `ω` the weight of round `t`, the next point
maximises `<Σ ω a + ω (0.75 a(t) + 0.45 a(t-1)), y> + Σ w log y`, where for each coordinate

    e = ω y (a(t) - a(t-1))
    V ← V + e² if e > 0, or V + e²/250 if not
    w = 2.5 √(V + 0.00004 mean(V))

A rise in an action's advantage is what causes regret, so that is what slows its coordinate down.
Predicting from two rounds damps the zigzag that long steps would start.

In a *calm* round, one in which the advantages move smoothly, steps lengthen: `V` fades by
`exp(-2.5/t)` and `ω` grows as `t^0.15`. It grows as fast as `t^8` while the past outweighs the
present, or a few huge early utilities would never be lived down. Once steps are long enough to
make play swing, they stop growing, and that lets it converge.

This rule is our own, and no theorem covers it.
"""

import math
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.kernel import reduction
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.state import State
from lrl_agents.learners.log_weights import local_size, set_weights

_GAIN = 2.5
_FALL = 0.004
_FLOOR = 4e-5
_FROM_LAST, _FROM_ONE_BEFORE = 0.75, 0.45
_FORGETTING = 2.5
_LEAST_RECENCY, _MOST_RECENCY = 0.15, 8.0
_ROUGHNESS = (
    0.2  # In a calm round, the squared second difference is at most this much of the first.
)
_ALWAYS_CALM_ROUNDS = 300  # Early play is rough whatever the step.

_ROUNDS, _OMEGA, _PAST, _RECENT = range(4)


class _Memory(NamedTuple):
    scalars: Floats
    variation: Floats
    last: Floats
    last_move: Floats
    prediction: Floats


@reduction
def _survey(size: int, memory: _Memory, point: Floats, advantage: Floats) -> tuple[float, bool]:
    """The size of the advantages, and whether the round is calm."""
    omega, magnitude, moves, turns = memory.scalars[_OMEGA], 0.0, 0.0, 0.0
    for s in range(1, size):
        move = advantage[s] - memory.last[s]
        magnitude += abs(advantage[s])
        moves += (omega * point[s] * move) ** 2
        turns += (omega * point[s] * (move - memory.last_move[s])) ** 2
    return magnitude, turns <= _ROUGHNESS * moves or memory.scalars[_ROUNDS] < _ALWAYS_CALM_ROUNDS


@kernel
def _weigh_round(scalars: Floats, magnitude: float, calm: bool) -> float:
    rounds, omega = scalars[_ROUNDS], scalars[_OMEGA]
    scalars[_RECENT] = math.exp(-_MOST_RECENCY / rounds) * scalars[_RECENT] + magnitude
    if calm and scalars[_RECENT] > 0.0:
        # At this weight, all the rounds so far would add up to as many rounds of the recent size.
        level = scalars[_PAST] / ((1.0 + _MOST_RECENCY) * scalars[_RECENT])
        least, most = 1.0 + _LEAST_RECENCY / rounds, 1.0 + _MOST_RECENCY / rounds
        omega = min(max(level, least * omega), most * omega)
    scalars[_OMEGA] = omega
    scalars[_PAST] += omega * magnitude
    return omega


@kernel
def _adapt(
    size: int, memory: _Memory, point: Floats, advantage: Floats, change: Floats, weights: Floats
) -> None:
    scalars, variation, last, last_move, prediction = memory
    if scalars[_ROUNDS] == 0.0:
        unit = local_size(size, point, advantage)
        if unit == 0.0:
            return
        scalars[_OMEGA] = 1.0 / unit
    scalars[_ROUNDS] += 1.0
    magnitude, calm = _survey(size, memory, point, advantage)
    omega = _weigh_round(scalars, magnitude, calm)
    decay = math.exp(-_FORGETTING / scalars[_ROUNDS]) if calm else 1.0
    for s in range(size):
        move = advantage[s] - last[s]
        error = omega * move * point[s]
        variation[s] = decay * variation[s] + error * error * (1.0 if error > 0.0 else _FALL)
        last_move[s] = move
    for s in range(size):
        seen = advantage[s]
        predicted = omega * (_FROM_LAST * seen + _FROM_ONE_BEFORE * last[s])
        change[s] = omega * seen + (predicted - prediction[s])
        prediction[s], last[s] = predicted, seen
    set_weights(size, variation, _GAIN, _FLOOR, weights)


class AutoStep:
    """Gives the change in the objective, and the new weights, after each utility."""

    tolerance = 0.5  # The weights are a heuristic, so meeting them this closely is enough.

    def __init__(self, size: int, order: Ints | None) -> None:
        self._size = size
        self.state = State()
        vectors = [self.state.keep(name, np.zeros(size), order) for name in _Memory._fields[1:]]
        self._memory = _Memory(self.state.keep("scalars", np.zeros(4)), *vectors)

    def bind(self, point: Floats, advantage: Floats, change: Floats, weights: Floats) -> Routine:
        return bind(_adapt, self._size, self._memory, point, advantage, change, weights)
