"""The running sums from which every result of a run is computed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import NOT_FINITE, OK, Routine, bind, chain, kernel
from lrl_agents._runtime.vectors import dot
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.state import State
from lrl_agents.games.base import Game
from lrl_agents.games.gains import account_for
from lrl_agents.learners.base import BoundLearner
from lrl_agents.measures.weighting import Weighting, next_weight

# Regret is a small difference of two sums that grow with the rounds. Adding up blocks of rounds
# first keeps their rounding errors a thousand times smaller.
_BLOCK = 1024


class _Sums(NamedTuple):
    rounds: Ints
    utility: Floats
    recent_utility: Floats
    earned: Floats
    recent_earned: Floats


class _LateSums(NamedTuple):
    power: int
    clock: Floats
    utility: Floats
    earned: Floats


class _Average(NamedTuple):
    """By player: the rule for the weights, and their sum. Then the weighted sum of strategies."""

    power: Floats
    period: Ints
    weight: Floats
    strategy: Floats


@kernel
def _record(
    offsets: Ints, first: int, last: int, x: Floats, u: Floats, earning: Floats, sums: _Sums
) -> int:
    for player in range(first, last):
        earning[player] = dot(u, x, offsets[player], offsets[player + 1])
        if not math.isfinite(earning[player] + sums.recent_earned[player] + sums.earned[player]):
            return NOT_FINITE
    for player in range(first, last):
        start, stop = offsets[player], offsets[player + 1]
        sums.rounds[player] += 1
        sums.recent_earned[player] += earning[player]
        for s in range(start, stop):
            sums.recent_utility[s] += u[s]
        if sums.rounds[player] % _BLOCK == 0:
            sums.earned[player] += sums.recent_earned[player]
            sums.recent_earned[player] = 0.0
            for s in range(start, stop):
                sums.utility[s] += sums.recent_utility[s]
                sums.recent_utility[s] = 0.0
    return OK


@kernel
def _record_late(
    offsets: Ints, first: int, last: int, u: Floats, earning: Floats, sums: _LateSums
) -> None:
    """It needs no blocks: as the weights vary, rounding errors do not line up."""
    for player in range(first, last):
        fade, weight = next_weight(sums.clock, player, sums.power)
        sums.earned[player] = fade * sums.earned[player] + weight * earning[player]
        for s in range(offsets[player], offsets[player + 1]):
            sums.utility[s] = fade * sums.utility[s] + weight * u[s]


@kernel
def _add_strategies(
    offsets: Ints, first: int, last: int, rounds: Ints, x: Floats, average: _Average
) -> None:
    for player in range(first, last):
        power, period = average.power[player], average.period[player]
        if period <= 1 or rounds[player] % period == 1:
            weight = float(rounds[player]) ** power if power else 1.0
            average.weight[player] += weight
            for s in range(offsets[player], offsets[player + 1]):
                average.strategy[s] += weight * x[s]


@kernel
def _add_payoffs(first: int, last: int, payoffs: Floats, totals: Floats, lost: Floats) -> int:
    """Kahan's sum. Beside a large offset, a plain one would round every round the same way."""
    for player in range(first, last):
        term, before = payoffs[player] + lost[player], totals[player]
        totals[player] = before + term
        lost[player] = term - (totals[player] - before)
        if not math.isfinite(totals[player]):
            return NOT_FINITE
    return OK


def late_power_of(learners: Sequence[BoundLearner], alternate: bool) -> int:
    """The players share one weighting of the rounds. It is 0 where equal weights stand alone."""
    return 0 if alternate else min(learner.late_power for learner in learners)


class Ledger:
    """Sums over the rounds of each player's strategy, utility and payoff."""

    def __init__(self, game: Game, learners: Sequence[BoundLearner], late_power: int) -> None:
        self._game = game
        self.state = State()
        self._sums = _Sums(
            rounds=self.state.keep("rounds", np.zeros(game.num_players, dtype=np.int64)),
            utility=self._by_coordinate("utility"),
            recent_utility=self._by_coordinate("recent_utility"),
            earned=self._by_player("earned"),
            recent_earned=self._by_player("recent_earned"),
        )
        self._weighting = Weighting(late_power, game.num_players, self.state)
        self._late: _LateSums | None = None
        if late_power:
            sums = self._by_coordinate("late_utility"), self._by_player("late_earned")
            self._late = _LateSums(late_power, self._weighting.clock, *sums)
        first = [learner.average_power for learner in learners]
        second = [learner.second_average_power or learner.average_power for learner in learners]
        periods = np.array([learner.average_period for learner in learners], dtype=np.int64)
        self._averages = [
            _Average(
                np.array(powers, dtype=np.float64),
                periods,
                self._by_player(f"{name}weight"),
                self._by_coordinate(f"{name}strategy"),
            )
            for name, powers in [("", first), ("second_", second)][: 1 + (second != first)]
        ]
        self._payoff_totals = self._by_player("payoff")
        self._payoff_rounding = self._by_player("payoff_rounding")
        self._has_payoffs = False

    def _by_player(self, name: str) -> Floats:
        return self.state.keep(name, np.zeros(self._game.num_players))

    def _by_coordinate(self, name: str) -> Floats:
        return self.state.keep(name, self._game.new_profile(), self._game.declared_order)

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        """A routine that enters the round for `players`."""
        span, scratch = (players.start, players.stop), np.zeros(self._game.num_players)
        seats = self._game.offsets, *span
        account = account_for(self._game, strategies, utilities, players)
        steps = [
            *account.steps,
            bind(_record, *seats, strategies, account.utilities, scratch, self._sums),
        ]
        if self._late is not None:
            steps.append(bind(_record_late, *seats, account.utilities, scratch, self._late))
        steps += [
            bind(_add_strategies, *seats, self._sums.rounds, strategies, average)
            for average in self._averages
        ]
        if account.payoffs is not None:
            self._has_payoffs = True
            totals = self._payoff_totals, self._payoff_rounding
            steps.append(bind(_add_payoffs, *span, account.payoffs, *totals))
        return chain(steps)

    @property
    def rounds(self) -> int:
        return min(self._sums.rounds.tolist())

    def _earned(self) -> Floats:
        return self._sums.earned + self._sums.recent_earned

    def regret(self) -> Floats:
        utility = self._sums.utility + self._sums.recent_utility
        return self._game.meter.best_values(utility) - self._earned()

    def mean_regrets(self, regret: Floats) -> dict[int, Floats]:
        """By the power of the weights, from `regret()`. It needs at least one round."""
        means = {0: regret / self.rounds}
        if (late := self._late) is not None:
            late_regret = self._game.meter.best_values(late.utility) - late.earned
            means[late.power] = late_regret / self._weighting.mass(self.rounds)
        return means

    def mean_payoff(self) -> Floats | None:
        if not (self.rounds and (self._game.multilinear or self._has_payoffs)):
            return None
        return (self._payoff_totals if self._has_payoffs else self._earned()) / self._sums.rounds

    def averages(self) -> list[tuple[Floats, Floats]]:
        """Each average kept: its powers by player, and its profile. It needs at least one round."""
        sizes = self._game.offsets[1:] - self._game.offsets[:-1]
        return [(each.power, each.strategy / each.weight.repeat(sizes)) for each in self._averages]
