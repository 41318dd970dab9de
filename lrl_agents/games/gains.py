"""Measures a strategy profile: what each player gets, and what a best response would add."""

import threading
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.rules.walk import parts_for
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


class GainMeter:
    """One game's routines for measuring, each bound when first used. Threads may share it."""

    def __init__(self, game: Measurable, team: ThreadTeam) -> None:
        self._game, self._team = game, team
        self._lock = threading.Lock()
        self._given = game.new_profile()
        self._best, self._linear = np.zeros((2, game.num_players))

    @cached_property
    def _find_utilities(self) -> tuple[Routine, Floats]:
        game, utilities = self._game, self._game.new_profile()
        tasks = game.bind_gradients(self._given, utilities, game.players)
        return self._team.share(tasks), utilities

    def _bind_best(self, utilities: Floats) -> Routine:
        sets, best, team = self._game.strategy_sets, self._best, self._team
        pairs = enumerate(zip(sets, self._game.split(utilities), strict=True))
        tasks = [each.bind_best_value(u, best[i : i + 1], team) for i, (each, u) in pairs]
        return team.share(tasks, divisible=all(parts_for(each.dimension) for each in sets))

    @cached_property
    def _find_best(self) -> Routine:
        return self._bind_best(self._given)

    @cached_property
    def _measure(self) -> tuple[Routine, Floats | None]:
        game, x, shown = self._game, self._given, self._game.new_profile()
        account, linear = account_for(game, x, shown, game.players), self._linear
        steps = [
            game.bind_centered(x, shown, game.players, self._team),
            *account.steps,
            self._bind_best(account.utilities),
            bind_linear_payoffs(game.offsets, game.players, x, account.utilities, linear),
        ]
        if account.payoffs is None:
            return chain(steps), linear if game.multilinear else None
        if game.choices:
            steps.insert(0, bind(normalize, game.choices, game.num_players, x))
        return chain(steps), account.payoffs

    def utilities(self, strategies: Floats) -> Floats:
        """The utility vectors, with any offset."""
        with self._lock:
            find, utilities = self._find_utilities
            self._given[:] = strategies
            find()
            return utilities.copy()

    def best_values(self, utilities: Floats, more: Floats | float = 0.0) -> Floats:
        """Each player's largest `<utilities + more, x>`, for profiles of utility vectors."""
        with self._lock:
            np.add(utilities, more, out=self._given)
            self._find_best()
            return self._best.copy()

    def values_and_gains(self, strategies: Floats) -> tuple[Floats | None, Floats]:
        """The payoffs, where the game knows them, and the best-response gains."""
        with self._lock:
            measure, values = self._measure
            self._given[:] = strategies
            measure()
            gains = np.maximum(self._best - self._linear, 0.0)
            return None if values is None else values.copy(), gains
