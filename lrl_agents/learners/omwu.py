"""Optimistic multiplicative weights over a treeplex's pure strategies.

It plays the pure strategy `v` in proportion to `exp(η <Σ u + last u, v>)`. One pass up the tree
and one down do that in linear time: Kernelized OMWU (Farina, Lee, Luo and Kroer, 2022). On a
simplex it is plain OMWU.

`eta=auto` is `1.5 √(log N / V)` for `N` pure strategies. `V` sums, over the rounds, the variance
under the learner's own play of the error in its prediction.
"""

import math
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.kernel import reduction
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError, flag, number_in, positive
from lrl_agents.learners.base import BoundLearner, default_average, treeplex_for
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.treeplex import Treeplex

_AUTO_GAIN = 1.5
# Errors count a little everywhere, or a nearly pure learner would never slow down.
_BACKGROUND = 1e-3


class _Memory(NamedTuple):
    clock: Floats
    """The rounds so far, or under `eta=auto` the square root of `V`."""
    total: Floats
    prediction: Floats


@reduction
def _widen_spread(
    size: int, memory: _Memory, advantage: Floats, strategy: Floats, background: Floats
) -> None:
    spread, _, prediction = memory
    unit = spread[0]  # Measuring in it keeps the squares within range.
    if unit == 0.0:
        for s in range(size):
            unit = max(unit, abs(advantage[s]))
    if unit > 0.0:
        variance, per_unit = 0.0, 1.0 / unit
        for s in range(size):
            error = (advantage[s] - prediction[s]) * per_unit
            variance += (strategy[s] + background[s]) * error * error
        spread[0] = unit * math.sqrt((spread[0] / unit) ** 2 + variance)


@kernel
def _count_round(memory: _Memory) -> None:
    memory.clock[0] += 1.0


@kernel
def _score(
    size: int,
    memory: _Memory,
    advantage: Floats,
    scores: Floats,
    eta: float,
    decay: float,
    optimism: float,
) -> None:
    clock, total, prediction = memory
    rate = eta / clock[0] ** decay if clock[0] > 0.0 else 0.0
    for s in range(size):
        total[s] += advantage[s]
        prediction[s] = optimism * advantage[s]
        scores[s] = rate * (total[s] + prediction[s])


def uniform_over_pure_strategies(tree: Treeplex) -> tuple[Floats, Floats, float]:
    """That mixture's behaviour and sequence form, and the log of the number of pure strategies."""
    scores, behavior, strategy = np.zeros((3, tree.dimension))
    tree.bind_softmax(scores, behavior, strategy)()
    return behavior, strategy, float(scores[0])


class OMWU(BoundLearner):
    """With a number for `eta`, the step after round `t` is `eta / t ** decay`."""

    def __init__(
        self,
        strategy_set: StrategySet,
        *,
        eta: float | str = "auto",
        decay: float = 0.0,
        optimistic: bool = True,
        average: float | str | None = None,
    ) -> None:
        self._tree = tree = treeplex_for("OMWU", strategy_set)
        behavior, self._start, self._log_count = uniform_over_pure_strategies(tree)
        super().__init__(tree, self._start)
        if eta == "auto" and decay:
            raise InputError("decay needs a number for eta.")
        self.settings = {
            "eta": eta if eta == "auto" else positive("eta", eta, "auto"),
            "decay": number_in("decay", decay, 0, 1),
            "optimistic": flag("optimistic", optimistic),
        }
        self._average_with(default_average(eta, average))
        self._behavior = self._keep_vector("behavior", behavior)
        self._memory = _Memory(
            self.state.keep("clock", np.zeros(1)),
            self._keep_vector("total"),
            self._keep_vector("prediction"),
        )

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        tree, size, memory = self._tree, self._tree.dimension, self._memory
        advantage, scores = np.zeros(size), np.zeros(size)
        if self.settings["eta"] == "auto":
            tick = bind(_widen_spread, size, memory, advantage, strategy, _BACKGROUND * self._start)
            rule = _AUTO_GAIN * math.sqrt(self._log_count), 1.0
        else:
            tick, rule = bind(_count_round, memory), (self.settings["eta"], self.settings["decay"])
        optimism = float(self.settings["optimistic"])
        return chain(
            [
                tree.bind_advantages(self._behavior, utility, advantage),
                tick,
                bind(_score, size, memory, advantage, scores, *rule, optimism),
                tree.bind_softmax(scores, self._behavior, strategy),
            ]
        )

    def behavior(self) -> Floats:
        return self._behavior.copy()
