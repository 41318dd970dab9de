"""Seats a user's plain Python learner in the compiled loop."""

from typing import Any

from lrl_agents._runtime import Routine, callback
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.learners.base import BoundLearner, Learner
from lrl_agents.learners.start import require_played
from lrl_agents.sets.base import StrategySet


class PythonLearner(BoundLearner):
    """Calls back into `learner` each round, and checks every strategy that it returns."""

    resumable = False

    def __init__(self, strategy_set: StrategySet, learner: Learner) -> None:
        self.learner = learner
        self._subject = f"The strategy from {type(learner).__name__}.next_strategy()"
        super().__init__(strategy_set, strategy_set.checked(self._subject, learner.next_strategy()))
        self.average_with(getattr(learner, "average_power", 0.0))

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (PythonLearner,), vars(self) | {"_update": None, "_seated": False}

    def __setstate__(self, saved: Any) -> None:
        vars(self).update(saved)

    def _start_at(self, strategy: Floats, behavior: Floats | None) -> None:
        name = type(self.learner).__name__
        if not hasattr(self.learner, "start_at"):
            raise InputError(
                f"{name} cannot take a start. Give it a method start_at(strategy), after which "
                "next_strategy() returns that strategy and it learns on from there."
            )
        self.learner.start_at(strategy.copy())
        self.strategy[:] = self.strategy_set.checked(self._subject, self.learner.next_strategy())
        require_played(name, self.strategy_set, self.strategy, strategy)

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        def update() -> None:
            self.learner.observe_utility(utility.copy())
            strategy[:] = self.strategy_set.checked(self._subject, self.learner.next_strategy())

        return callback(update)


def as_bound(strategy_set: StrategySet, learner: Any) -> BoundLearner:
    """`learner` itself if it is built in, for this very set, with its two calls unchanged."""
    calls = ("next_strategy", "observe_utility")
    if (
        isinstance(learner, BoundLearner)
        and learner.strategy_set is strategy_set
        and all(getattr(type(learner), name) is getattr(BoundLearner, name) for name in calls)
    ):
        return learner
    return PythonLearner(strategy_set, learner)
