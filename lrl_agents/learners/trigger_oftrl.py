"""The reduction from trigger regret to external regret, over log-barrier OFTRL.

Each trigger learns a point `(λ, λ q)` of its subtree's lifted set: a weight in [0, 1], and a
continuation. It is shown what it would have gained, and the player plays the fixed point of the
weighted deviations. There the weighted gains add up to zero. So the triggers' positive regrets add
up to the external regret of their learners, which here are one, on the product of their sets.

Anagnostides, Farina and Sandholm (2023) bound trigger regret by O(log T) with a related method.
Their bound is not claimed for this one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import flag
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.learners.blum_mansour import State
from lrl_agents.learners.lrl_oftrl import barrier_oftrl
from lrl_agents.learners.rule import Rule, Wrapper
from lrl_agents.learners.start import Start
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.treeplex import Treeplex
from lrl_agents.sets.trigger_fixed_point import FixedPoint


@dataclass(frozen=True)
class TriggerReduction(Wrapper):
    """`inner` plays on the triggers' `deviations`."""

    fixed_point: FixedPoint

    @property
    def deviations(self) -> Treeplex:
        return self.fixed_point.triggers.deviations

    @property
    def gaps(self) -> tuple[str, ...]:
        """Those that it closes, the strictest first."""
        return ("efce_gap", "efcce_gap")[self.fixed_point.triggers.coarse :]

    def settings(self) -> dict[str, Any]:
        return self.inner.settings() | {"coarse": self.fixed_point.triggers.coarse}

    def init(self, tree: Treeplex) -> State:
        return self._first(tree, self.inner.init(self.deviations))

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        gains = self.fixed_point.triggers.gains(state.strategy, utility)
        inner = self.inner.update(self.deviations, state.inner, gains)
        return State(inner, self.fixed_point(self.inner.strategy(self.deviations, inner)))

    def _first(self, tree: Treeplex, inner: Any) -> State:
        """At first an infoset's triggers have one weight, and all continuations have one behaviour.

        That behaviour is then the fixed point.
        """
        triggers, behavior = self.fixed_point.triggers, np.ones(tree.dimension)
        copied = self.deviations.normalize(self.inner.strategy(self.deviations, inner))
        behavior[triggers.target[triggers.is_copy]] = copied[triggers.is_copy]
        return State(inner, tree.sequence_form(behavior))

    def _keeping(self, behavior: Floats) -> Start:
        triggers, deviations = self.fixed_point.triggers, self.deviations
        copied = np.where(triggers.is_copy, behavior[triggers.target], deviations.uniform())
        return Start(deviations, deviations.sequence_form(copied), copied)

    def start_at(self, tree: Treeplex, start: Start) -> State:
        kept = self._keeping(start.inside().behavior)
        return self._first(tree, self.inner.start_at(self.deviations, kept))

    def restart(self, tree: Treeplex, strategy: Floats) -> State:
        kept = self._keeping(tree.normalize(strategy))
        return self._first(tree, self.inner.restart(self.deviations, kept.strategy))

    def report(self, tree: Treeplex, state: State) -> dict[str, Any]:
        return self.inner.report(self.deviations, state.inner)

    def declared_orders(self, tree: Treeplex) -> list[Ints | None]:
        return [self.deviations.declared_order, tree.declared_order]


def gaps_learned(learner: BoundLearner) -> tuple[str, ...]:
    rule = getattr(learner, "rule", None)
    return rule.gaps if isinstance(rule, TriggerReduction) else ()


def trigger_oftrl(
    strategy_set: StrategySet,
    *,
    eta: float | str = "auto",
    coarse: bool = False,
    optimistic: bool = True,
    average: float = 0.0,
    tolerance: float | None = None,
) -> Rule:
    """Learns an extensive-form correlated equilibrium, or if `coarse` a coarse one."""
    tree, coarse = treeplex_for("trigger-oftrl", strategy_set.standard), flag("coarse", coarse)
    fixed_point = tree.remembered((FixedPoint, coarse), lambda: FixedPoint(tree, coarse))
    options: dict[str, Any] = {"optimistic": optimistic, "average": average, "tolerance": tolerance}
    inner = barrier_oftrl(fixed_point.triggers.deviations, eta=eta, **options)
    return TriggerReduction(inner, fixed_point)
