"""Learners that are built around another one."""

from typing import Any

import numpy as np

from lrl_agents._runtime import Routine, chain
from lrl_agents._support.arrays import Floats
from lrl_agents.learners.base import BoundLearner
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet


class Wrapper(BoundLearner):
    """Takes its settings, averaging and report from `inner`."""

    def __init__(self, strategy_set: StrategySet, first: Floats, inner: BoundLearner) -> None:
        super().__init__(strategy_set, first)
        self.inner = inner
        self.settings = dict(inner.settings)
        self.average_power, self.average_period = inner.average_power, inner.average_period
        self.second_average_power = inner.second_average_power
        self.revision = inner.revision
        self._adopt("inner", inner)

    def _adopt(self, name: str, part: BoundLearner) -> None:
        """Save `part` with this learner. It must go on working in its own `strategy`."""
        self.state.include(name, part.state)
        self.state.keep(f"{name}.strategy", part.strategy, part.strategy_set.declared_order)

    @property
    def lifted_point(self) -> Floats:
        return self.inner.lifted_point  # type: ignore[attr-defined]

    def report(self) -> dict[str, Any]:
        return self.inner.report()


class Embedded(Wrapper):
    """Plays in the user's coordinates what `inner` plays in the set's standard form."""

    def __init__(self, strategy_set: EmbeddedSet, inner: BoundLearner) -> None:
        super().__init__(strategy_set, strategy_set.embed(inner.strategy), inner)
        self._set, self.responds = strategy_set, inner.responds

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        point, pulled = self.inner.strategy, np.zeros(len(self.inner.strategy))
        update = self.inner.attach(point, pulled)
        return chain(
            [self._set.bind_pull(utility, pulled), update, self._set.bind_push(point, strategy)]
        )
