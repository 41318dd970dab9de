"""The running sums from which every result of a run is computed."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import NOT_FINITE, OK, Routine, bind, chain, kernel
from lrl_agents._runtime.rules.walk import parts_for
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import dot
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents._support.state import State
from lrl_agents.games.base import Game
from lrl_agents.games.gains import GainMeter, account_for
from lrl_agents.learners.base import BoundLearner
from lrl_agents.measures.weighting import Weighting, next_weight

# Regret is a small difference of two sums that grow with the rounds. Adding up blocks of rounds
# first keeps their rounding errors a thousand times smaller.
BLOCK = 1024
_TILE = 1024  # So many entries of a strategy and a utility stay in the cache for all the sums.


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
    fade: Floats
    latest: Floats
    """By player, this round's factor on the sums, and its weight."""


class _Average(NamedTuple):
    """By player: the rule for the weights, and their sum. Then the weighted sum of strategies."""

    power: Floats
    period: Ints
    weight: Floats
    strategy: Floats
    latest: Floats


class _Pieces(NamedTuple):
    """Stretches of a profile that threads can share. Each lies within one player's part."""

    firsts: Ints
    """Each player's first piece."""
    owner: Ints
    starts: Ints


class _Books(NamedTuple):
    pieces: _Pieces
    earning: Floats
    """By piece, in this round."""
    sums: _Sums
    late: _LateSums
    averages: tuple[_Average, ...]


@lru_cache(maxsize=256)
def _pieces_of(*ends: int) -> _Pieces:
    offsets = np.array(ends)
    sizes = np.diff(offsets)
    counts = np.array([parts_for(size) or 1 for size in sizes.tolist()])
    firsts, owner = starts_of(counts), np.repeat(np.arange(len(sizes)), counts)
    within = (np.arange(len(owner)) - firsts[owner]) * sizes[owner] // counts[owner]
    starts = np.append(offsets[owner] + within, offsets[-1])
    return _Pieces(firsts, owner, starts)


@kernel
def _weigh(first: int, last: int, books: _Books) -> None:
    sums, late, averages = books[2:]
    for player in range(first, last):
        rounds = sums.rounds[player] + 1
        late.fade[player], late.latest[player] = next_weight(late.clock, player, late.power)
        for index in range(len(averages)):
            power, period, total, _, latest = averages[index]
            counts = period[player] <= 1 or rounds % period[player] == 1
            weight = float(rounds) ** power[player] if power[player] else 1.0
            latest[player] = weight if counts else 0.0
            total[player] += latest[player]


@kernel
def _add_tile(player: int, start: int, stop: int, x: Floats, u: Floats, books: _Books) -> None:
    sums, late, averages = books[2:]
    for s in range(start, stop):
        sums.recent_utility[s] += u[s]
    if (sums.rounds[player] + 1) % BLOCK == 0:
        for s in range(start, stop):
            sums.utility[s] += sums.recent_utility[s]
            sums.recent_utility[s] = 0.0
    if late.power:  # It needs no blocks: as the weights vary, rounding errors do not line up.
        fade, weight = late.fade[player], late.latest[player]
        for s in range(start, stop):
            late.utility[s] = fade * late.utility[s] + weight * u[s]
    for index in range(len(averages)):
        weight, total = averages[index].latest[player], averages[index].strategy
        for s in range(start, stop if weight else start):
            total[s] += weight * x[s]


@kernel
def _add_vectors(first: int, last: int, x: Floats, u: Floats, books: _Books) -> None:
    pieces = books.pieces
    for piece in range(first, last):
        earning, start, end = 0.0, pieces.starts[piece], pieces.starts[piece + 1]
        while start < end:
            stop = min(start + _TILE, end)
            earning += dot(u, x, start, stop)
            _add_tile(pieces.owner[piece], start, stop, x, u, books)
            start = stop
        books.earning[piece] = earning


@kernel
def _close(first: int, last: int, books: _Books) -> int:
    pieces, _, sums, late, _ = books
    for player in range(first, last):
        earning = 0.0
        for piece in range(pieces.firsts[player], pieces.firsts[player + 1]):
            earning += books.earning[piece]
        sums.recent_earned[player] += earning
        if not math.isfinite(sums.recent_earned[player] + sums.earned[player]):
            return NOT_FINITE
        sums.rounds[player] += 1
        if sums.rounds[player] % BLOCK == 0:
            sums.earned[player] += sums.recent_earned[player]
            sums.recent_earned[player] = 0.0
        if late.power:
            faded = late.fade[player] * late.earned[player]
            late.earned[player] = faded + late.latest[player] * earning
    return OK


@kernel
def _enter(first: int, last: int, x: Floats, u: Floats, books: _Books) -> int:
    _weigh(first, last, books)
    _add_vectors(books.pieces.firsts[first], books.pieces.firsts[last], x, u, books)
    return _close(first, last, books)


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


@kernel
def _add_late_payoffs(
    first: int, last: int, payoffs: Floats, late: _LateSums, totals: Floats, mass: Floats
) -> None:
    for player in range(first, last):
        totals[player] = late.fade[player] * totals[player] + late.latest[player] * payoffs[player]
        mass[player] = late.fade[player] * mass[player] + late.latest[player]


@kernel
def _divide(offsets: Ints, players: int, average: _Average, out: Floats) -> None:
    for player in range(players):
        weight = average.weight[player]
        for s in range(offsets[player], offsets[player + 1]):
            out[s] = average.strategy[s] / weight


def late_power_of(learners: Sequence[BoundLearner], alternate: bool) -> int:
    """The players share one weighting of the rounds. It is 0 where equal weights stand alone."""
    return 0 if alternate else min(learner.late_power for learner in learners)


def average_powers_of(learners: Sequence[BoundLearner]) -> list[list[float]]:
    """For each average to keep, the power of each player's weights."""
    first = [learner.average_power for learner in learners]
    second = [learner.second_average_power or learner.average_power for learner in learners]
    count = max(len(learner.shared_powers) for learner in learners)
    shared = [each.shared_powers or [each.average_power] * count for each in learners]
    rows = dict.fromkeys([tuple(first), tuple(second), *zip(*shared, strict=True)])
    return [list(row) for row in rows]


class Ledger:
    """Sums over the rounds of each player's strategy, utility and payoff."""

    def __init__(
        self, game: Game, learners: Sequence[BoundLearner], late_power: int, team: ThreadTeam
    ) -> None:
        self._game, self._team = game, team
        self.state = State()
        self._sums = _Sums(
            rounds=self.state.keep("rounds", np.zeros(game.num_players, dtype=np.int64)),
            utility=self._by_coordinate("utility"),
            recent_utility=self._by_coordinate("recent_utility"),
            earned=self._by_player("earned"),
            recent_earned=self._by_player("recent_earned"),
        )
        self._weighting = Weighting(late_power, game.num_players, self.state)
        late = np.zeros(0), np.zeros(0)
        if late_power:
            late = self._by_coordinate("late_utility"), self._by_player("late_earned")
        factors = np.zeros((2, game.num_players))
        self._late = _LateSums(late_power, self._weighting.clock, *late, *factors)
        periods = np.array([learner.average_period for learner in learners], dtype=np.int64)
        self._averages = tuple(
            _Average(
                np.array(powers, dtype=np.float64),
                periods,
                self._by_player(f"{name}weight"),
                self._by_coordinate(f"{name}strategy"),
                np.zeros(game.num_players),
            )
            for index, powers in enumerate(average_powers_of(learners))
            for name in [("", "second_")[index] if index < 2 else f"average{index}_"]
        )
        self._payoff_totals = self._by_player("payoff")
        self._payoff_rounding = self._by_player("payoff_rounding")
        self._late_payoffs = self._by_player("late_payoff"), self._by_player("late_payoff_mass")
        self._has_payoffs = False

    def _by_player(self, name: str) -> Floats:
        return self.state.keep(name, np.zeros(self._game.num_players))

    def _by_coordinate(self, name: str) -> Floats:
        return self.state.keep(name, self._game.new_profile(), self._game.declared_order)

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        """A routine that enters the round for `players`."""
        span, pieces = (players.start, players.stop), _pieces_of(*self._game.offsets.tolist())
        books = _Books(pieces, np.zeros(len(pieces.owner)), self._sums, self._late, self._averages)
        account = account_for(self._game, strategies, utilities, players)
        steps, vectors = [*account.steps], (strategies, account.utilities, books)
        own = range(pieces.firsts[players.start], pieces.firsts[players.stop])
        if len(own) == len(players) or self._team.threads == 1:
            steps.append(bind(_enter, *span, *vectors))
        else:
            shared = self._team.share([bind(_add_vectors, at, at + 1, *vectors) for at in own])
            steps += [bind(_weigh, *span, books), shared, bind(_close, *span, books)]
        if account.payoffs is not None:
            self._has_payoffs = True
            totals = self._payoff_totals, self._payoff_rounding
            steps.append(bind(_add_payoffs, *span, account.payoffs, *totals))
            late = self._late, *self._late_payoffs
            steps.append(bind(_add_late_payoffs, *span, account.payoffs, *late))
        return chain(steps)

    @property
    def rounds(self) -> int:
        return min(self._sums.rounds.tolist())

    def _earned(self) -> Floats:
        return self._sums.earned + self._sums.recent_earned

    def regret(self, meter: GainMeter) -> Floats:
        return meter.best_values(self._sums.recent_utility, self._sums.utility) - self._earned()

    def mean_regrets(self, meter: GainMeter, regret: Floats) -> dict[int, Floats]:
        """By the power of the weights, from `regret()`. It needs at least one round."""
        means = {0: regret / self.rounds}
        if (late := self._late).power:
            late_regret = meter.best_values(late.utility) - late.earned
            means[late.power] = late_regret / self._weighting.mass(self.rounds)
        return means

    def mean_payoff(self, power: int = 0) -> Floats | None:
        """Under the weights of this power, which is 0 or the late one."""
        if not (self.rounds and (self._game.multilinear or self._has_payoffs)):
            return None
        if not power:
            totals = self._payoff_totals if self._has_payoffs else self._earned()
            return totals / self._sums.rounds
        (totals, mass), whole = self._late_payoffs, self._weighting.mass(self.rounds)
        if not self._has_payoffs:
            return self._late.earned / whole
        # A run from version 0.2 lacks these sums for its first rounds, until those have faded.
        return totals / mass if mass[0] >= (1 - 1e-13) * whole else None

    def averages(self) -> list[tuple[Floats, Floats]]:
        """Each average kept: its powers by player, and its profile. It needs at least one round."""
        profiles = [self._game.new_profile() for _ in self._averages]
        for each, profile in zip(self._averages, profiles, strict=True):
            bind(_divide, self._game.offsets, len(each.weight), each, profile)()
        return [(each.power, x) for each, x in zip(self._averages, profiles, strict=True)]
