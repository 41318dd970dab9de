"""A run's joint play in bounded memory, for games that are too large for a table of it.

A round only appends its row to a buffer. At rounds that are fixed in advance, the buffer is folded
into a few mixtures, each of which stands for a stretch of rounds.
"""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import Routine
from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import OnDemand, State
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.public_tree.game import require_memory
from lrl_agents.measures.correlated.reweighting import MOST_SUMS, Terms, reweighted, terms_for
from lrl_agents.measures.correlated.rows import Mixture, RowMaker, bind_row, row_size
from lrl_agents.measures.correlated.splitting import split

_WINDOWS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)  # So most runs end on an empty buffer.
_BYTES_OF_BUFFER, _BYTES_OF_MIXTURE = 40e6, 250e6
_LEAST_ROOM = 32
_FEW_SUMS = 128  # Up to here it is cheap to keep to profiles that were played.
_NEGLIGIBLE = 1e-17


class Stretches(NamedTuple):
    """The play under one weighting. Each mixture has under half the rows of the one before."""

    mixtures: tuple[Mixture, ...] = ()
    is_exact: bool = True


class KeptPlay:
    """It keeps the payoffs, and the gaps of `concept` and of all coarser concepts."""

    def __init__(self, game: FiniteGame, concept: str, late_power: int) -> None:
        self._game, self._concept, size = game, concept, row_size(game)
        fitting = [rounds for rounds in _WINDOWS if 8 * size * rounds <= _BYTES_OF_BUFFER]
        self.window = max(fitting, default=_WINDOWS[0])
        """It is folded after each multiple of so many rounds."""
        self._room = max(_LEAST_ROOM, int(_BYTES_OF_MIXTURE / (8 * size)))
        require_memory(f"The joint play of {game.name}", 8 * size * (self.window + 4 * _LEAST_ROOM))
        self.buffer = np.zeros((self.window, size))
        self._folded = 0, dict.fromkeys(sorted({0, late_power}), Stretches())
        """The last round that was folded, which has the weight 1, and the play up to it."""
        self.state = State()
        # A round that is undone or repeated leaves the rows of earlier rounds as they are.
        self.rounds = self.state.keep("rounds", np.zeros(1, np.int64))
        self.state.keep_apart("kept", self._arrays, self._restore)

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        return bind_row(self._game, strategies, utilities, self.rounds, self.buffer)

    @property
    def due(self) -> int:
        """The round after which `fold` must be called."""
        return self._folded[0] + self.window

    def fold(self) -> None:
        self._folded = self.due, {power: self._up_to_now(power) for power in self._folded[1]}

    def mixture(self, power: int) -> tuple[Mixture, bool]:
        """All the play under these weights, and whether the sums are still exact."""
        mixtures, is_exact = self._up_to_now(power)
        whole = self._smaller(Mixture.of_all(mixtures)) if len(mixtures) > 1 else mixtures[0]
        return whole, is_exact

    @cached_property
    def _terms(self) -> Terms:
        return terms_for(self._game, self._concept)

    @cached_property
    def _row_of(self) -> RowMaker:
        return RowMaker(self._game)

    def _smaller(self, mixture: Mixture) -> Mixture:
        """A mixture with the same sums, and as few rows as can be found."""
        game, terms = self._game, self._terms
        if not (counts := mixture.weights > _NEGLIGIBLE * mixture.weights.sum()).all():
            mixture = Mixture(mixture.weights[counts], mixture.rows[counts])
        may_split = game.num_players == 2 and self._concept == "cce"
        if may_split and len(terms.left) > _FEW_SUMS:
            fewer = split(game, self._row_of, mixture)
            if fewer and fewer.size <= mixture.size:
                return fewer
        fewer, is_exact = reweighted(game, terms, mixture)
        return fewer if is_exact else Mixture(mixture.weights, mixture.rows.copy())

    def _up_to_now(self, power: int) -> Stretches:
        start, now = self._folded[0], int(self.rounds[0])
        before, is_exact = self._folded[1][power]
        stack = [Mixture(weights * (start / now) ** power, rows) for weights, rows in before]
        if now > start:
            weights = (np.arange(start + 1, now + 1) / now) ** power
            stack.append(self._smaller(Mixture(weights, self.buffer[: now - start])))
        while len(stack) > 1 and stack[-2].size <= 2 * stack[-1].size:
            stack[-2:] = [self._smaller(Mixture.of_all(stack[-2:]))]
            if stack[-1].size > self._room:
                most = min(MOST_SUMS, self._room // 2)
                stack[-1], is_exact = reweighted(self._game, self._terms, stack[-1], most)[0], False
        return Stretches(tuple(stack), is_exact)

    def _declared(self) -> Any:
        """Where a row stores each of its entries."""
        order, size = self._game.declared_order, int(self._game.offsets[-1])
        return np.concatenate((order, size + order, np.arange(2 * size, row_size(self._game))))

    def _arrays(self) -> OnDemand:
        (start, by_power), order = self._folded, self._declared()
        buffer = self.buffer[: self.rounds[0] - start]
        arrays = {"start": partial(np.array, start), "buffer": partial(np.take, buffer, order, 1)}
        for power, (mixtures, is_exact) in by_power.items():
            arrays[f"{power}.exact"] = partial(np.array, is_exact)
            for number, (weights, rows) in enumerate(mixtures):
                arrays[f"{power}.weights.{number}"] = partial(np.array, weights)
                arrays[f"{power}.rows.{number}"] = partial(np.take, rows, order, 1)
        return OnDemand(arrays)

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        stored = np.argsort(self._declared())

        def stretches(power: int) -> Stretches:
            count = sum(name.startswith(f"{power}.rows.") for name in arrays)
            mixtures = (
                Mixture(arrays[f"{power}.weights.{i}"], arrays[f"{power}.rows.{i}"].take(stored, 1))
                for i in range(count)
            )
            return Stretches(tuple(mixtures), bool(arrays[f"{power}.exact"]))

        self.buffer[: len(arrays["buffer"])] = arrays["buffer"][:, stored]
        self._folded = int(arrays["start"]), {power: stretches(power) for power in self._folded[1]}
