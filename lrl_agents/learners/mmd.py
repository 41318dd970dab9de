"""Magnetic mirror descent (Sokota et al., 2023). With `D` the dilated entropy's divergence,

    x ← argmax η <u, x'> - η α D(x', magnet) - D(x', x).

A point is kept as the scores whose softmax it is, so that the step is
`scores ← (scores + η u + η α magnet) / (1 + η α)`. In a two-player zero-sum game, a fixed magnet
leads to the quantal response equilibrium at the temperature `α`. One that follows the play leads
on towards a Nash equilibrium.

Both `auto` settings are our own. `eta=auto` is `omwu`'s step, with the regularised utility in
place of the prediction's error. `alpha=auto` is `0.3 / η`.
"""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents.errors import number_in, unknown_name
from lrl_agents.learners.omwu import auto_spread, auto_step
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.scale_free import ratio
from lrl_agents.learners.settings import check_step, set_default_average
from lrl_agents.learners.start import Start
from lrl_agents.sets.treeplex import Treeplex

_AUTO_PULL, _AUTO_FOLLOW = 0.3, 0.1
_MAGNETS = ("pure", "uniform", "start")


class State(NamedTuple):
    spread: Value
    scores: Value
    magnet: Value
    behavior: Value


@dataclass(frozen=True)
class MMD(Rule):
    """The magnet begins with equal weights on the `pure` strategies, as the `uniform` policy, or
    at the `start`. After each round, its scores move the share `follow` of the way to the play's.
    """

    eta: Any = "auto"
    alpha: Any = "auto"
    magnet: str | None = None
    follow: Any = None
    average: float | str | None = None

    def __post_init__(self) -> None:
        check_step(self.eta, "auto")
        if self.alpha != "auto":
            number_in("alpha, unless it is auto,", self.alpha, 0, sys.float_info.max)
        follow = _AUTO_FOLLOW * (self.alpha == "auto") if self.follow is None else self.follow
        vars(self)["follow"] = number_in("follow", follow, 0, 1)
        if self.magnet is None:
            vars(self)["magnet"] = "start" if self.follow else "pure"
        if self.magnet not in _MAGNETS:
            raise unknown_name("magnet", str(self.magnet), _MAGNETS)
        set_default_average(self, adapts=self.eta == "auto")

    def init(self, tree: Treeplex) -> State:
        return self._playing(tree, tree.uniform())

    def start_at(self, tree: Treeplex, start: Start) -> State:
        return self._playing(tree, start.inside().behavior)

    def _playing(self, tree: Treeplex, behavior: Value) -> State:
        scores = np.log(behavior)
        magnets = {"pure": tree.zeros(), "uniform": np.log(tree.uniform()), "start": scores}
        return State(0, scores, magnets[str(self.magnet)], behavior)

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        spread, alpha = state.spread, self._alpha(tree, state.spread)
        slope = tree.lifted_utility(state.behavior, utility - alpha * (state.scores - state.magnet))
        if self.eta == "auto":
            spread = auto_spread(tree, spread, self.strategy(tree, state), slope)
        eta = self._eta(tree, spread)
        scores = state.scores + eta / (1 + eta * alpha) * slope
        magnet = state.magnet + self.follow * (scores - state.magnet)
        return State(spread, scores, magnet, tree.softmax(scores))

    def _eta(self, tree: Treeplex, spread: Value) -> Value:
        return auto_step(tree, spread) if self.eta == "auto" else self.eta

    def _alpha(self, tree: Treeplex, spread: Value) -> Value:
        return ratio(_AUTO_PULL, self._eta(tree, spread)) if self.alpha == "auto" else self.alpha

    def report(self, tree: Treeplex, state: State) -> dict[str, Any]:
        eta, alpha = (float(each(tree, state.spread)) for each in (self._eta, self._alpha))
        report: dict[str, Any] = {"eta": eta or None, "alpha": alpha}
        if alpha and not self.follow:
            report["note"] = (
                "With a fixed magnet, mmd's current strategy heads for a quantal response "
                "equilibrium, whose NashConv is not zero."
            )
        return report
