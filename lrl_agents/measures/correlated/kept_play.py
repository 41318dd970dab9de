"""A run's joint play in bounded memory, for games that are too large for a table of it.

A round only appends its row to a buffer. At rounds that are fixed in advance, the buffer is folded
into a few mixtures, each of which stands for a stretch of rounds.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from lrl_agents._runtime import Routine
from lrl_agents._support.arrays import Floats
from lrl_agents._support.machine import require_memory
from lrl_agents._support.state import OnDemand, State, part_of
from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.correlated.folding import LEAST_ROOM, Folding, Stretches
from lrl_agents.measures.correlated.rows import Mixture, bind_row, row_size

_WINDOWS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)  # So most runs end on an empty buffer.
_BYTES_OF_BUFFER = 48e6


class KeptPlay:
    """`finest` is the concept whose gap it keeps, and with it those of all coarser ones."""

    def __init__(self, game: FiniteGame, finest: str, late_power: int) -> None:
        self._game, self._finest, size = game, finest, row_size(game)
        fitting = [rounds for rounds in _WINDOWS if 8 * size * rounds <= _BYTES_OF_BUFFER]
        self.window = max(fitting, default=_WINDOWS[0])
        """It is folded after each multiple of so many rounds."""
        require_memory(f"The joint play of {game.name}", 8 * size * (self.window + 4 * LEAST_ROOM))
        self.buffer = np.zeros((self.window, size))
        self._foldings = {concept: Folding(game, concept) for concept in (finest, "cce")}
        self._folded = 0, {(finest, power): Stretches() for power in sorted({0, late_power})}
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
        self._folded = (
            self.due,
            {
                (concept, power): stretches
                for power in sorted({power for _, power in self._folded[1]})
                for concept, stretches in self._up_to_now(power).items()
            },
        )

    def mixtures(self, power: int) -> dict[str, tuple[Mixture, bool]]:
        """By the concept that it keeps: all the play under these weights, and whether exactly."""
        return {
            concept: (self._foldings[concept].merged(mixtures), is_exact)
            for concept, (mixtures, is_exact) in self._up_to_now(power).items()
        }

    def _up_to_now(self, power: int) -> dict[str, Stretches]:
        (start, folded), now = self._folded, int(self.rounds[0])
        weights = (np.arange(start + 1, now + 1) / now) ** power
        new = (start / now) ** power, Mixture(weights, self.buffer[: now - start])
        finest = self._foldings[self._finest].extended(folded[self._finest, power], *new)
        if finest.is_exact or self._finest == "cce":
            return {self._finest: finest}
        # The fewer sums behind cce_gap may still fit, so from now on they are kept by themselves.
        before = folded.get(("cce", power), folded[self._finest, power])
        return {self._finest: finest, "cce": self._foldings["cce"].extended(before, *new)}

    def _declared(self) -> Any:
        """Where a row stores each of its entries."""
        order, size = self._game.declared_order, int(self._game.offsets[-1])
        return np.concatenate((order, size + order, np.arange(2 * size, row_size(self._game))))

    def _arrays(self) -> OnDemand:
        (start, folded), order = self._folded, self._declared()
        buffer = self.buffer[: self.rounds[0] - start]
        arrays = {"start": partial(np.array, start), "buffer": partial(np.take, buffer, order, 1)}
        for (concept, power), (mixtures, is_exact) in folded.items():
            arrays[f"{concept}.{power}.exact"] = partial(np.array, is_exact)
            for number, (weights, rows) in enumerate(mixtures):
                arrays[f"{concept}.{power}.weights.{number}"] = partial(np.array, weights)
                arrays[f"{concept}.{power}.rows.{number}"] = partial(np.take, rows, order, 1)
        return OnDemand(arrays)

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        stored, folded = np.argsort(self._declared()), {}
        for concept, power, _ in (name.split(".") for name in arrays if name.endswith(".exact")):
            own = part_of(arrays, f"{concept}.{power}")
            mixtures = (
                Mixture(own[f"weights.{number}"], own[f"rows.{number}"].take(stored, 1))
                for number in range(len(own) // 2)
            )
            folded[concept, int(power)] = Stretches(tuple(mixtures), bool(own["exact"]))
        self.buffer[: len(arrays["buffer"])] = arrays["buffer"][:, stored]
        self._folded = int(arrays["start"]), folded
