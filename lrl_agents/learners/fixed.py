"""Opponents that do not learn."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, chain
from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Floats
from lrl_agents.learners.base import BoundLearner
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.treeplex import Treeplex

FIXED_POLICY, FIXED_STRATEGY = "fixed-policy", "fixed-strategy"
"""What a save calls these seats."""


class FixedStrategy(BoundLearner):
    """Plays one strategy for ever."""

    explores = True  # It learns nothing, so there is no need.
    learns = False

    def __init__(self, strategy_set: StrategySet, strategy: ArrayLike) -> None:
        super().__init__(strategy_set, strategy_set.checked("The fixed strategy", strategy))
        self.rebuild = partial(FixedStrategy, strategy_set, self.strategy.copy())

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        return chain([])

    def pure_update(self, arrays: Any, strategy: Value, utility: Value) -> tuple[Any, Value]:
        return arrays, strategy


class FixedBehavior(FixedStrategy):
    """Plays the same action probabilities for ever."""

    def __init__(self, treeplex: Treeplex, behavior: Floats) -> None:
        super().__init__(treeplex, treeplex.sequence_form(behavior))
        self._behavior = self.state.keep("behavior", np.array(behavior), treeplex.declared_order)
        self.rebuild = partial(FixedBehavior, treeplex, self._behavior)

    def behavior(self) -> Floats:
        return self._behavior.copy()


class Uniform(FixedStrategy):
    """Plays uniformly at every infoset; on other sets, their centre."""

    def __init__(self, strategy_set: StrategySet) -> None:
        super().__init__(strategy_set, strategy_set.center())


class BestResponse(BoundLearner):
    """In the loop, best-responds to the others' strategies for the same round.

    Driven by hand, it best-responds to the last utility that it saw.
    """

    responds = True
    learns = False

    def __init__(self, strategy_set: StrategySet) -> None:
        super().__init__(strategy_set, strategy_set.center())

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        return self.strategy_set.bind_best_response(utility, strategy)

    def pure_update(self, arrays: Any, strategy: Value, utility: Value) -> tuple[Any, Value]:
        return arrays, self.strategy_set.best_response(utility)
