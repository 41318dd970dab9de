"""Measures a strategy profile: what each player gets, and what a best response would add."""

import threading
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import dot
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.choices import Choices, measure_from_best, normalize
from lrl_agents.sets.base import StrategySet


class Measurable(Protocol):
    """The part of a `Game` that measuring needs."""

    multilinear: bool
    hides_offsets: bool
    strategy_sets: tuple[StrategySet, ...]
    num_players: int
    players: range
    offsets: Ints

    @property
    def choices(self) -> Choices | None: ...

    def new_profile(self) -> Floats: ...

    def split(self, profile: Floats) -> list[Floats]: ...

    def bind_gradients(self, x: Floats, out: Floats, players: range, /) -> list[Routine]: ...

    def bind_centered(
        self, x: Floats, out: Floats, players: range, team: ThreadTeam, /
    ) -> Routine: ...

    def bind_payoffs(self, x: Floats, out: Floats, players: range, /) -> Routine | None: ...


@kernel
def _pay(offsets: Ints, first: int, last: int, x: Floats, u: Floats, out: Floats) -> None:
    for player in range(first, last):
        out[player] = dot(u, x, offsets[player], offsets[player + 1])


def bind_linear_payoffs(
    offsets: Ints, players: range, strategies: Floats, utilities: Floats, out: Floats
) -> Routine:
    """A routine that writes each player's `<utility, strategy>`."""
    return bind(_pay, offsets, players.start, players.stop, strategies, utilities, out)


class Account(NamedTuple):
    """How to go on from the utilities that players were shown to their regrets and payoffs."""

    steps: list[Routine]
    utilities: Floats
    """After `steps`, utilities in which no large offset is left."""
    payoffs: Floats | None
    """After `steps`, the payoffs. None if they are unknown, or are `<utilities, strategy>`."""


def account_for(game: Measurable, strategies: Floats, shown: Floats, players: range) -> Account:
    payoffs, utilities = np.zeros(game.num_players), shown
    find_payoffs, steps = game.bind_payoffs(strategies, payoffs, players), []
    if game.hides_offsets and game.choices:
        utilities, span = game.new_profile(), (players.start, players.stop)
        steps.append(bind(measure_from_best, game.choices, *span, shown, utilities))
        if game.multilinear and not find_payoffs:
            find_payoffs = bind_linear_payoffs(game.offsets, players, strategies, shown, payoffs)
    if find_payoffs is None:
        return Account(steps, utilities, None)
    return Account([find_payoffs, *steps], utilities, payoffs)


@kernel
def _gains(
    offsets: Ints, players: int, x: Floats, u: Floats, best: Floats, linear: Floats, out: Floats
) -> None:
    _pay(offsets, 0, players, x, u, linear)
    for player in range(players):
        gain = best[player] - linear[player]
        out[player] = 0.0 if gain < 0.0 else gain


class GainMeter:
    """One game's routines and buffers for measuring, bound once. Hold `lock` to use them."""

    def __init__(self, game: Measurable, team: ThreadTeam) -> None:
        self._game, self._team = game, team
        self.lock = threading.Lock()
        self.strategies, shown = game.new_profile(), game.new_profile()
        account = account_for(game, self.strategies, shown, game.players)
        self.best, linear, self.gains = np.zeros((3, game.num_players))
        self.values = linear if account.payoffs is None else account.payoffs
        self.has_values = game.multilinear or account.payoffs is not None
        self.totals = account.utilities
        self.find_best = chain(
            [
                each.bind_best_value(total, self.best[player : player + 1])
                for player, (each, total) in enumerate(
                    zip(game.strategy_sets, game.split(self.totals), strict=True)
                )
            ]
        )
        """Writes into `best` each player's largest `<totals, x>`."""
        vectors = self.strategies, self.totals, self.best, linear, self.gains
        steps = [
            game.bind_centered(self.strategies, shown, game.players, team),
            *account.steps,
            self.find_best,
            bind(_gains, game.offsets, game.num_players, *vectors),
        ]
        if account.payoffs is not None and game.choices:
            steps.insert(0, bind(normalize, game.choices, game.num_players, self.strategies))
        self.measure = chain(steps)
        """Writes the `values` and `gains` of `strategies`."""

    @cached_property
    def _plain(self) -> tuple[Routine, Floats]:
        game, utilities = self._game, self._game.new_profile()
        tasks = game.bind_gradients(self.strategies, utilities, game.players)
        return self._team.share(tasks), utilities

    def utilities(self, strategies: Floats) -> Floats:
        """The utility vectors, with any offset."""
        with self.lock:
            find, utilities = self._plain
            self.strategies[:] = strategies
            find()
            return utilities.copy()

    def best_values(self, utilities: Floats) -> Floats:
        """Each player's largest `<utility, x>`, for a profile of utility vectors."""
        with self.lock:
            self.totals[:] = utilities
            self.find_best()
            self.totals[:] = 0.0  # A game writes only the entries that can be nonzero.
            return self.best.copy()

    def values_and_gains(self, strategies: Floats) -> tuple[Floats | None, Floats]:
        """The payoffs, where the game knows them, and the best-response gains."""
        with self.lock:
            self.strategies[:] = strategies
            self.measure()
            return self.values.copy() if self.has_values else None, self.gains.copy()
