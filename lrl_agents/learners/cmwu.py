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

import math
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import OK, Handle, Routine, bind, call, chain, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError, positive, whole_number
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.learners.omwu import uniform_over_pure_strategies
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.theorem_bounds import GameConstants

_AUTO_GAIN = 1.5
# Changes count a little everywhere, or a nearly pure learner would never slow down.
_BACKGROUND = 1e-3


class _Memory(NamedTuple):
    rounds: Ints
    anchor_total: Floats


class _Pace(NamedTuple):
    spread: Floats
    """The square root of `V`."""
    last: Floats


@kernel
def _adapt(
    size: int,
    pace: _Pace,
    advantage: Floats,
    plays: tuple[Floats, Floats],
    gain: float,
    eta: Floats,
) -> None:
    (spread, last), (strategy, start) = pace, plays
    unit = spread[0]  # Measuring in it keeps the squares within range.
    for s in range(size):
        unit = max(unit, abs(advantage[s]))
    if unit > 0.0:
        variance = (spread[0] / unit) ** 2
        for s in range(size):
            change = (advantage[s] - last[s]) / unit
            variance += (strategy[s] + _BACKGROUND * start[s]) * change * change
            last[s] = advantage[s]
        spread[0] = unit * math.sqrt(variance)
        eta[0] = gain / spread[0] if spread[0] > 0.0 else 0.0


@kernel
def _update(
    size: int,
    memory: _Memory,
    advantage: Floats,
    scores: Floats,
    eta: Floats,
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
        scores[s] = eta[0] * (anchor_total[s] + advantage[s])
    return call(play_scores)


def _theory_eta(constants: GameConstants | None) -> float:
    if constants is None or constants.payoff_range is None:
        raise InputError(
            "cmwu needs eta=auto or a number where the game's payoff range is unknown."
        )
    low, high = constants.payoff_range
    return 1 / (2 * constants.players * ((high - low) or 1.0))


class ClairvoyantMWU(BoundLearner):
    """`eta=theory` is `1 / (2 n V)` for `n` players whose payoffs span `V`.

    Each round of a block then at least halves the error, so the default of 20 rounds suits runs
    of up to about a million. Under `eta=auto` the default is 4.
    """

    def __init__(
        self,
        strategy_set: StrategySet,
        *,
        eta: float | str = "auto",
        block: int | None = None,
        constants: GameConstants | None = None,
    ) -> None:
        self._tree = tree = treeplex_for("Clairvoyant MWU", strategy_set)
        behavior, self._start, self._log_count = uniform_over_pure_strategies(tree)
        super().__init__(tree, self._start)
        self._eta = np.zeros(1)
        if eta == "auto":
            self.state.keep("eta", self._eta)
            self._pace = _Pace(self.state.keep("spread", np.zeros(1)), self._keep_vector("last"))
            self.revision, self.second_average_power = 2, 4.0
        elif eta == "theory":
            self._eta[0] = _theory_eta(constants)
        else:
            self._eta[0] = positive("eta", eta, "auto", "theory")
        if block is None:
            block = 4 if eta == "auto" else 20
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
        steps = [tree.bind_advantages(self._behavior, utility, advantage)]
        if self.settings["eta"] == "auto":
            plays, gain = (strategy, self._start), _AUTO_GAIN * math.sqrt(self._log_count)
            steps.append(bind(_adapt, size, self._pace, advantage, plays, gain, self._eta))
        return chain([*steps, bind(_update, size, self._memory, advantage, scores, *rule)])

    def behavior(self) -> Floats:
        return self._behavior.copy()

    def report(self) -> dict[str, Any]:
        # A pure strategy's advantages add up to its gain over the strategy that was played.
        total = self._memory.anchor_total
        claim = (
            "cmwu's default step has no guarantee, and it learns on a subsequence"
            if self.settings["eta"] == "auto"
            else "cmwu's guarantee holds only on a subsequence"
        )
        return {
            "eta": float(self._eta[0]) or None,
            "subsequence_regret": float(total @ self._tree.best_response(total)),
            "note": (
                f"{claim}: one round in {self.average_period}."
                " Its average policy uses those rounds; regret and cce_gap count all rounds."
            ),
        }
