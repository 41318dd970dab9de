"""Measures a strategy profile: what each player gets, and what a best response would add."""

import threading
from typing import Protocol

import numpy as np

from lrl_agents._runtime import Routine, chain
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.sets.base import StrategySet


class Measurable(Protocol):
    """The part of a `Game` that measuring needs."""

    multilinear: bool
    strategy_sets: tuple[StrategySet, ...]
    num_players: int
    players: range
    offsets: Ints

    def new_profile(self) -> Floats: ...

    def split(self, profile: Floats) -> list[Floats]: ...

    def bind_gradients(self, x: Floats, out: Floats, players: range, /) -> list[Routine]: ...

    def bind_payoffs(self, x: Floats, out: Floats, players: range, /) -> Routine | None: ...


class GainMeter:
    """One game's routines and buffers for measuring, bound once. Threads may share it."""

    def __init__(self, game: Measurable, team: ThreadTeam) -> None:
        self._game = game
        self._lock = threading.Lock()
        self._strategies, self._utilities = game.new_profile(), game.new_profile()
        self._totals = game.new_profile()
        self._best, self._payoffs = np.zeros(game.num_players), np.zeros(game.num_players)
        self._find_utilities = team.share(
            game.bind_gradients(self._strategies, self._utilities, game.players)
        )
        self._find_payoffs = game.bind_payoffs(self._strategies, self._payoffs, game.players)
        totals = game.split(self._totals)
        self._find_best = chain(
            [
                each.bind_best_value(totals[player], self._best[player : player + 1])
                for player, each in enumerate(game.strategy_sets)
            ]
        )

    def utilities(self, strategies: Floats) -> Floats:
        with self._lock:
            self._strategies[:] = strategies
            self._find_utilities()
            return self._utilities.copy()

    def best_values(self, utilities: Floats) -> Floats:
        """Each player's largest `<utility, x>`, for a profile of utility vectors."""
        with self._lock:
            self._totals[:] = utilities
            self._find_best()
            return self._best.copy()

    def values_and_gains(self, strategies: Floats) -> tuple[Floats | None, Floats]:
        """The payoffs, where the game knows them, and the best-response gains."""
        utilities = self.utilities(strategies)
        linear = np.add.reduceat(utilities * strategies, self._game.offsets[:-1])
        gains = np.maximum(self.best_values(utilities) - linear, 0.0)
        if self._find_payoffs is None:
            return (linear if self._game.multilinear else None), gains
        with self._lock:
            self._strategies[:] = strategies
            self._find_payoffs()
            return self._payoffs.copy(), gains
