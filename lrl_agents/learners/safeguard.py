"""Switches to a robust learner once the utilities vary more than self-play allows.

This is equation (20) of the LRL-OFTRL paper, and equation (27) of the swap-regret paper.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import Handle, Routine, bind, call, kernel
from lrl_agents._runtime.vectors import copy
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.learners.base import BoundLearner
from lrl_agents.learners.wrapper import Wrapper


class Variation(NamedTuple):
    """`total[0]` is `Σ ‖u(t) - u(t-1)‖∞²` over `rounds[0]` rounds, without entry 0."""

    rounds: Ints
    total: Floats
    previous: Floats


@kernel
def add_variation(size: int, variation: Variation, utility: Floats) -> None:
    largest = 0.0
    for s in range(1, size):
        largest = max(largest, abs(utility[s] - variation.previous[s]))
        variation.previous[s] = utility[s]
    if variation.rounds[0] > 0:
        variation.total[0] += largest * largest
    variation.rounds[0] += 1


@kernel
def _guard(
    size: int,
    variation: Variation,
    budget: tuple[float, float],
    tripped_at: Ints,
    learners: tuple[tuple[Handle, Floats], ...],
    utility: Floats,
    strategy: Floats,
) -> int:
    if not tripped_at[0]:
        add_variation(size, variation, utility)
        if variation.total[0] > budget[0] + budget[1] * math.log(variation.rounds[0]):
            tripped_at[0] = variation.rounds[0]
    update, played = learners[1] if tripped_at[0] else learners[0]
    status = call(update)
    copy(strategy, played, 0, size)
    return status


def keep_variation(learner: BoundLearner) -> Variation:
    return Variation(
        learner.state.keep("rounds", np.zeros(1, dtype=np.int64)),
        learner.state.keep("variation", np.zeros(1)),
        learner._keep_vector("previous_utility"),
    )


class Safeguard(Wrapper):
    """Follows `inner` while the variation stays within `budget[0] + budget[1] log t`."""

    def __init__(
        self,
        inner: BoundLearner,
        robust: BoundLearner,
        budget: tuple[float, float],
        eta: float,
    ) -> None:
        super().__init__(inner.strategy_set, inner.strategy, inner)
        self._robust, self._budget, self._eta = robust, budget, eta
        self._adopt("robust", robust)
        self._variation = keep_variation(self)
        self._tripped_at = self.state.keep("tripped_at", np.zeros(1, dtype=np.int64))

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        learners = tuple(
            (each.attach(each.strategy, utility), each.strategy)
            for each in (self.inner, self._robust)
        )
        watch = self._variation, self._budget, self._tripped_at
        return bind(_guard, len(strategy), *watch, learners, utility, strategy)

    def report(self) -> dict[str, Any]:
        tripped = int(self._tripped_at[0])
        report: dict[str, Any] = {"eta": self._eta, "safeguard_round": tripped or None}
        if tripped:
            report["note"] = (
                f"The safeguard tripped in round {tripped:,}: the utilities varied more than "
                "self-play allows, so the learner switched to one with O(√T) regret."
            )
        return report
