"""Switches to a robust learner once the utilities vary more than self-play allows.

This is equation (20) of the LRL-OFTRL paper, and equation (27) of the swap-regret paper.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root, when
from lrl_agents.learners.rule import Rule, Wrapper
from lrl_agents.learners.start import Start
from lrl_agents.sets.standard import StandardSet


class Variation(NamedTuple):
    """`total` is `Σ ‖u(t) - u(t-1)‖∞²` over `rounds` rounds, without entry 0."""

    rounds: Value
    total: Value
    previous: Value

    def after(self, utility: Value) -> "Variation":
        largest = at_root(0, abs(utility - self.previous)).max()
        return Variation(
            self.rounds + 1, self.total + np.where(self.rounds, largest**2, 0), utility
        )

    def exceeds(self, budget: tuple[Value, Value]) -> Value:
        return self.total > budget[0] + budget[1] * np.log(self.rounds)


class State(NamedTuple):
    inner: Any
    robust: Any
    variation: Variation
    tripped_at: Value


@dataclass(frozen=True)
class Safeguard(Wrapper):
    """Follows `inner` while the variation stays within `budget[0] + budget[1] log t`."""

    robust: Rule
    budget: tuple[float, float]
    eta: float

    def settings(self) -> dict[str, Any]:
        return self.inner.settings() | {"eta": "theory"}

    def init(self, tree: StandardSet) -> State:
        return State(
            self.inner.init(tree), self.robust.init(tree), Variation(0, 0, tree.zeros()), 0
        )

    def start_at(self, tree: StandardSet, start: Start) -> State:
        inner, robust = (each.start_at(tree, start) for each in (self.inner, self.robust))
        return self.init(tree)._replace(inner=inner, robust=robust)

    def update(self, tree: StandardSet, state: State, utility: Value) -> State:
        variation = state.variation.after(utility)
        trips = (state.tripped_at == 0) & variation.exceeds(self.budget)
        tripped_at: Value = np.where(trips, variation.rounds, state.tripped_at)
        return State(
            when(tripped_at == 0, lambda own: self.inner.update(tree, own, utility), state.inner),
            when(tripped_at > 0, lambda own: self.robust.update(tree, own, utility), state.robust),
            variation,
            tripped_at,
        )

    def strategy(self, tree: StandardSet, state: State) -> Value:
        robust = self.robust.strategy(tree, state.robust)
        return np.where(state.tripped_at > 0, robust, self.inner.strategy(tree, state.inner))

    def report(self, tree: StandardSet, state: State) -> dict[str, Any]:
        tripped = int(state.tripped_at)
        report: dict[str, Any] = {"eta": self.eta, "safeguard_round": tripped or None}
        if tripped:
            report["note"] = (
                f"The safeguard tripped in round {tripped:,}: the utilities varied more than "
                "self-play allows, so the learner switched to one with O(√T) regret."
            )
        return report
