"""A profile with all that follows from it, as one row of numbers; and mixtures of such rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import dot
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.base import Game
from lrl_agents.games.gains import account_for


class Parts(NamedTuple):
    """A row's parts, in order. `earned` is each player's `<utility, strategy>`.

    Those two leave out any large offset, which `payoffs` keeps.
    """

    strategies: Floats
    utilities: Floats
    earned: Floats
    payoffs: Floats


def row_size(game: Game) -> int:
    return 2 * (int(game.offsets[-1]) + game.num_players)


def parts_of(game: Game, rows: Floats) -> Parts:
    """Views of one row, or of many."""
    size = int(game.offsets[-1])
    ends = 0, size, 2 * size, 2 * size + game.num_players, None
    return Parts(*(rows[..., start:stop] for start, stop in pairwise(ends)))


class Mixture(NamedTuple):
    weights: Floats
    rows: Floats

    @classmethod
    def of_all(cls, mixtures: Sequence["Mixture"]) -> "Mixture":
        return cls(*map(np.concatenate, zip(*mixtures, strict=True)))

    @property
    def size(self) -> int:
        return len(self.weights)

    def above(self, weight: float) -> "Mixture":
        heavier = self.weights > weight
        return self if heavier.all() else Mixture(self.weights[heavier], self.rows[heavier])

    def mean(self) -> Floats:
        return self.weights @ self.rows / self.weights.sum()


@kernel
def _write_row(
    players: int, offsets: Ints, parts: Parts, written: Ints, room: int, out: Floats
) -> None:
    size = offsets[players]
    at = written[0] % room * 2 * (size + players)
    for s in range(size):
        out[at + s] = parts.strategies[s]
    for s in range(size):
        out[at + size + s] = parts.utilities[s]
    for i in range(players):
        parts.earned[i] = dot(parts.utilities, parts.strategies, offsets[i], offsets[i + 1])
        out[at + 2 * size + i] = parts.earned[i]
        out[at + 2 * size + players + i] = parts.payoffs[i]
    written[0] += 1


def bind_row(game: Game, strategies: Floats, shown: Floats, written: Ints, out: Floats) -> Routine:
    """A routine that writes the next row of the ring `out`, and counts it in `written`."""
    account, earned = account_for(game, strategies, shown, game.players), np.zeros(game.num_players)
    payoffs = earned if account.payoffs is None else account.payoffs
    parts = Parts(strategies, account.utilities, earned, payoffs)
    write = bind(_write_row, game.num_players, game.offsets, parts, written, len(out), out)
    return chain([*account.steps, write])


class RowMaker:
    """Gives the row of any profile. One thread at a time may use it."""

    def __init__(self, game: Game) -> None:
        self._profile, shown = game.new_profile(), game.new_profile()
        self._out = np.zeros((1, row_size(game)))
        show = game.bind_centered(self._profile, shown, game.players, ThreadTeam())
        write = bind_row(game, self._profile, shown, np.zeros(1, np.int64), self._out)
        self._make = chain([show, write])

    def __call__(self, profile: Floats) -> Floats:
        self._profile[:] = profile
        self._make()
        return self._out[0].copy()


def rows_of(game: Game, profiles: Iterable[Floats]) -> Iterator[Floats]:
    return map(RowMaker(game), profiles)


def payoff_scales(game: Game, row: Floats) -> Floats:
    """For each player, the size of the numbers whose differences are its gains."""
    parts, scales = parts_of(game, row), []
    for x, u in zip(game.split(parts.strategies), game.split(parts.utilities), strict=True):
        sizes = np.abs(u[u != 0])
        scales.append(x @ np.abs(u) + np.quantile(sizes, 0.5, method="lower") if sizes.size else 0)
    return np.array([each or 1.0 for each in scales])
