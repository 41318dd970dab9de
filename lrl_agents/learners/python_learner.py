"""Seats a user's plain Python learner in the compiled loop."""

import copy
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lrl_agents._runtime import Routine, callback
from lrl_agents._support.arrays import Floats
from lrl_agents.learners.base import BoundLearner, Learner
from lrl_agents.learners.centred import Centred, Moved, forgetting, trial_start, way_to_stay
from lrl_agents.learners.start import Start, require_played
from lrl_agents.sets.base import StrategySet


class PythonLearner(BoundLearner):
    """Calls back into `learner` each round, and checks every strategy that it returns."""

    resumable = False

    def __init__(
        self, strategy_set: StrategySet, learner: Learner, shown: Centred | None = None
    ) -> None:
        """`shown` is what `learner` was given for its set, if it is to have a start."""
        self.learner, self._shown = learner, shown
        self._subject = f"The strategy from {type(learner).__name__}.next_strategy()"
        super().__init__(strategy_set, strategy_set.checked(self._subject, learner.next_strategy()))
        self.average_with(getattr(learner, "average_power", 0.0))

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (PythonLearner,), vars(self) | {"_update": None, "_seated": False}

    def __setstate__(self, saved: Any) -> None:
        vars(self).update(saved)

    def _start_at(self, start: Start) -> None:
        name, point = type(self.learner).__name__, start.point_of(self.strategy_set)
        shown = self._shown or Centred(self.strategy_set, start)
        if hasattr(self.learner, "start_at"):
            shown.moved = {}
            self.learner.start_at(point.copy())
            first = self.strategy_set.checked(self._subject, self.learner.next_strategy())
            require_played(name, self.strategy_set, first, point)
            self.strategy[:] = first
            return
        moved = way_to_stay(start.tree, partial(self._drift, shown)) if shown.was_asked else None
        if moved is None:
            self.start_note = forgetting(name)
        shown.moved, self.strategy[:] = moved or {}, point

    def _drift(self, shown: Centred, moved: Moved) -> Iterator[Floats]:
        """Of a copy, so that the learner itself sees nothing but the run."""
        plain = self.strategy_set
        start = trial_start(plain.standard) if moved else shown.start
        sets = {id(plain): plain, id(shown): Centred(plain, start, moved)}
        learner = copy.deepcopy(self.learner, sets)
        while True:
            learner.observe_utility(np.zeros(plain.dimension))
            point = np.asarray(learner.next_strategy())
            yield Start.at(plain, point, None).strategy - start.strategy

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        def update() -> None:
            self.learner.observe_utility(utility.copy())
            played, start = self.learner.next_strategy(), time.thread_time()
            strategy[:] = self.strategy_set.checked(self._subject, played)
            self.checking_seconds += time.thread_time() - start

        return callback(update)


def as_bound(strategy_set: StrategySet, learner: Any, shown: Centred | None) -> BoundLearner:
    """`learner` itself if it is built in, for this very set, with its two calls unchanged."""
    calls = ("next_strategy", "observe_utility")
    if (
        isinstance(learner, BoundLearner)
        and learner.strategy_set is strategy_set
        and all(getattr(type(learner), name) is getattr(BoundLearner, name) for name in calls)
    ):
        return learner
    return PythonLearner(strategy_set, learner, shown)
