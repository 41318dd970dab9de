"""Clairvoyant MWU (Piliouras, Sim and Skoulakis, 2022), over a treeplex's pure strategies.

Play comes in blocks. A block's first round is its *anchor*: the learner repeats its last strategy
and adds the utility to its running sum `U`. In the other rounds it plays `exp(η (U + last u))`.
When all players do so, these rounds iterate a contraction towards the strategy that already
answers the next anchor's utility. Only the anchors have a regret guarantee.
"""

from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import OK, Handle, Routine, bind, call, chain, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError, positive, whole_number
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.learners.omwu import uniform_over_pure_strategies
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.theorem_bounds import GameConstants


class _Memory(NamedTuple):
    rounds: Ints
    anchor_total: Floats


@kernel
def _update(
    size: int,
    memory: _Memory,
    advantage: Floats,
    scores: Floats,
    eta: float,
    block: int,
    play_scores: Handle,
) -> int:
    rounds, anchor_total = memory
    if rounds[0] == 0:
        for s in range(size):
            anchor_total[s] += advantage[s]
    rounds[0] += 1
    if rounds[0] == block:
        rounds[0] = 0
        return OK
    for s in range(size):
        scores[s] = eta * (anchor_total[s] + advantage[s])
    return call(play_scores)


def _theory_eta(constants: GameConstants | None) -> float:
    if constants is None or constants.payoff_range is None:
        raise InputError("cmwu needs eta=<number> where the game's payoff range is unknown.")
    low, high = constants.payoff_range
    return 1 / (2 * constants.players * ((high - low) or 1.0))


class ClairvoyantMWU(BoundLearner):
    """`eta=theory` is `1 / (2 n V)` for `n` players whose payoffs span `V`.

    Each round of a block then at least halves the error, so the default of 20 rounds suits runs
    of up to about a million.
    """

    def __init__(
        self,
        strategy_set: StrategySet,
        *,
        eta: float | str = "theory",
        block: int = 20,
        constants: GameConstants | None = None,
    ) -> None:
        self._tree = tree = treeplex_for("Clairvoyant MWU", strategy_set)
        behavior, strategy, _ = uniform_over_pure_strategies(tree)
        super().__init__(tree, strategy)
        self._eta = _theory_eta(constants) if eta == "theory" else positive("eta", eta, "theory")
        self.average_period = whole_number("block", block, 2)
        self.settings = {"eta": eta, "block": self.average_period}
        self._behavior = self._keep_vector("behavior", behavior)
        self._memory = _Memory(
            self.state.keep("rounds_in_block", np.zeros(1, dtype=np.int64)),
            self._keep_vector("anchor_total"),
        )

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        tree, size = self._tree, self._tree.dimension
        advantage, scores = np.zeros(size), np.zeros(size)
        rule = self._eta, self.average_period, tree.bind_softmax(scores, self._behavior, strategy)
        return chain(
            [
                tree.bind_advantages(self._behavior, utility, advantage),
                bind(_update, size, self._memory, advantage, scores, *rule),
            ]
        )

    def behavior(self) -> Floats:
        return self._behavior.copy()

    def report(self) -> dict[str, Any]:
        # A pure strategy's advantages add up to its gain over the strategy that was played.
        total = self._memory.anchor_total
        return {
            "eta": self._eta,
            "subsequence_regret": float(total @ self._tree.best_response(total)),
            "note": (
                f"cmwu's guarantee holds only on a subsequence: one round in {self.average_period}."
                " Its average policy uses those rounds; regret and cce_gap count all rounds."
            ),
        }
