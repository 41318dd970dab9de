"""Clairvoyant MWU (Piliouras, Sim and Skoulakis, 2022), over a treeplex's pure strategies.

Play comes in blocks. A block's first round is its *anchor*: the learner repeats its last strategy
and adds the utility to its running sum `U`. In the other rounds it plays `exp(η (U + last u))`.
When all players do so, these rounds iterate a contraction towards the strategy that already
answers the next anchor's utility. Only the anchors have a regret guarantee, and only
under a step as short as `eta=theory`.

`eta=auto` is our own rule, `1.5 √(log N / V)` for `N` pure strategies. `V` sums, over all rounds,
the variance under the learner's own play of the change in its utility. So the step shortens
until the rounds of a block settle.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, when
from lrl_agents.errors import InputError, whole_number
from lrl_agents.learners.omwu import auto_spread, auto_step
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.settings import check_step
from lrl_agents.learners.start import Start
from lrl_agents.sets.theorem_bounds import GameConstants
from lrl_agents.sets.treeplex import Treeplex


class State(NamedTuple):
    rounds_in_block: Value
    anchor_total: Value
    behavior: Value
    adaptive: Any
    """Under `eta=auto`, the square root of `V` and the last advantages."""
    prior: tuple[Value, ...] = ()
    """If it was given a start, the scores that play it."""


@dataclass(frozen=True)
class ClairvoyantMWU(Rule):
    """`eta=theory` is `1 / (2 n V)` for `n` players whose payoffs span `V`.

    Each round of a block then at least halves the error, so the default of 20 rounds suits runs
    of up to about a million. Under `eta=auto` the default is 4.
    """

    eta: float | str = "auto"
    block: int | None = None
    constants: GameConstants | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_step(self.eta, "auto", "theory")
        if self.eta == "theory" and not (self.constants and self.constants.payoff_range):
            raise InputError("cmwu needs eta=auto or a number where the payoffs' range is unknown.")
        adapts = self.eta == "auto"
        block = whole_number(
            "block", (4 if adapts else 20) if self.block is None else self.block, 2
        )
        vars(self).update(block=block, average_period=block)
        if adapts:
            vars(self).update(average="auto", revision=2)

    def settings(self) -> dict[str, Any]:
        return {"eta": self.eta, "block": self.block}

    def init(self, tree: Treeplex) -> State:
        adaptive = (0, tree.zeros()) if self.eta == "auto" else ()
        return State(0, tree.zeros(), tree.softmax(tree.zeros()), adaptive)

    def start_at(self, tree: Treeplex, start: Start) -> State:
        behavior = start.inside().behavior
        return self.init(tree)._replace(behavior=behavior, prior=(np.log(behavior),))

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        advantage, adaptive = tree.lifted_utility(state.behavior, utility), state.adaptive
        if adaptive:
            change = advantage - adaptive[1]
            adaptive = auto_spread(tree, adaptive[0], self.strategy(tree, state), change), advantage
        total = state.anchor_total + np.where(state.rounds_in_block == 0, advantage, 0)
        scores = sum(state.prior, self._step(tree, adaptive) * (total + advantage))
        played = (state.rounds_in_block + 1) % self.block
        behavior = when(played > 0, lambda _: tree.softmax(scores), state.behavior)
        return State(played, total, behavior, adaptive, state.prior)

    def _step(self, tree: Treeplex, adaptive: Any) -> Value:
        if self.eta == "theory" and self.constants and self.constants.payoff_range:
            low, high = self.constants.payoff_range
            return 1 / (2 * self.constants.players * ((high - low) or 1.0))
        return auto_step(tree, adaptive[0]) if adaptive else self.eta

    def report(self, tree: Treeplex, state: State) -> dict[str, Any]:
        claim = (
            "cmwu's default step has no guarantee, and it learns on a subsequence"
            if self.eta == "auto"
            else "cmwu's guarantee holds only on a subsequence"
        )
        return {
            "eta": float(self._step(tree, state.adaptive)) or None,
            # A pure strategy's advantages add up to its gain over the strategy that was played.
            "subsequence_regret": float(tree.best_value(state.anchor_total)),
            "note": (
                f"{claim}: one round in {self.block}."
                " Its average policy uses those rounds; regret and cce_gap count all rounds."
            ),
        }
