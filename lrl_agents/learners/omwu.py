"""Optimistic multiplicative weights over a treeplex's pure strategies.

It plays the pure strategy `v` in proportion to `exp(η <Σ u + last u, v>)`. One pass up the tree
and one down do that in linear time: Kernelized OMWU (Farina, Lee, Luo and Kroer, 2022). On a
simplex it is plain OMWU.

`eta=auto` is `1.5 √(log N / V)` for `N` pure strategies. `V` sums, over the rounds, the variance
under the learner's own play of the error in its prediction.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents.errors import InputError, flag, number_in
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.scale_free import ratio, widened
from lrl_agents.learners.settings import check_step, set_default_average
from lrl_agents.learners.start import Start
from lrl_agents.sets.treeplex import Treeplex

_AUTO_GAIN = 1.5
# Errors count a little everywhere, or a nearly pure learner would never slow down.
_BACKGROUND = 1e-3


class State(NamedTuple):
    clock: Value
    """The rounds so far, or under `eta=auto` the square root of `V`."""
    total: Value
    prediction: Value
    behavior: Value
    strategy: Value
    prior: tuple[Value, ...] = ()
    """If it was given a start, the scores that play it."""


@dataclass(frozen=True)
class OMWU(Rule):
    """With a number for `eta`, the step after round `t` is `eta / t ** decay`."""

    eta: float | str = "auto"
    decay: float = 0.0
    optimistic: bool = True
    average: float | str | None = None

    def __post_init__(self) -> None:
        check_step(self.eta, "auto")
        flag("optimistic", self.optimistic)
        if number_in("decay", self.decay, 0, 1) and self.eta == "auto":
            raise InputError("decay needs a number for eta.")
        set_default_average(self, adapts=self.eta == "auto")

    def init(self, tree: Treeplex) -> State:
        behavior = tree.softmax(tree.zeros())
        return State(0, tree.zeros(), tree.zeros(), behavior, tree.sequence_form(behavior))

    def start_at(self, tree: Treeplex, start: Start) -> State:
        start = start.inside()
        prior = (np.log(start.behavior),)
        return State(0, tree.zeros(), tree.zeros(), start.behavior, start.strategy, prior)

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        advantage = tree.lifted_utility(state.behavior, utility)
        if self.eta == "auto":
            clock = auto_spread(tree, state.clock, state.strategy, advantage - state.prediction)
        else:
            clock = state.clock + 1
        total, prediction = state.total + advantage, advantage * self.optimistic
        behavior = tree.softmax(sum(state.prior, self._step(tree, clock) * (total + prediction)))
        return State(clock, total, prediction, behavior, tree.sequence_form(behavior), state.prior)

    def _step(self, tree: Treeplex, clock: Value) -> Value:
        return auto_step(tree, clock) if self.eta == "auto" else self.eta / clock**self.decay

    def report(self, tree: Treeplex, state: State) -> dict[str, Any]:
        return {"eta": float(self._step(tree, state.clock)) if state.clock else None}


def auto_spread(tree: Treeplex, spread: Value, strategy: Value, error: Value) -> Value:
    background = _BACKGROUND * tree.sequence_form(tree.softmax(tree.zeros()))
    return widened(spread, error, strategy + background)


def auto_step(tree: Treeplex, spread: Value) -> Value:
    return ratio(_AUTO_GAIN * np.sqrt(tree.log_pure_strategies), spread)
