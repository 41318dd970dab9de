"""The few numbers about a game that the theorems let every player know in advance,
and the step sizes and bounds that follow from them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError


@dataclass(frozen=True)
class GameConstants:
    """Valid bounds for a game. Only `eta=theory` reads them. None means unknown."""

    dimensions: tuple[int, ...]
    """Each player's `d`: the coordinates that carry a logarithm, λ not counted."""
    set_norm: float
    """‖X‖₁: the largest ℓ₁ norm of any player's strategy, over those coordinates."""
    gradient_bound: float | None = None
    """`B` of Assumption 1."""
    smoothness: float | None = None
    """`L` of Assumption 1."""
    payoff_range: tuple[float, float] | None = None
    """No payoff to any player lies outside these two."""
    neighbors: int | None = None
    """`c` of Theorem C.4, in a game on a graph."""

    @property
    def players(self) -> int:
        return len(self.dimensions)

    @property
    def complete(self) -> bool:
        """Whether both `B` and `L` are known, as all that follows needs."""
        return self.gradient_bound is not None and self.smoothness is not None

    def _terms(self) -> tuple[int, int, float, float, float]:
        """`n`, `d`, `B`, `L` and ‖X‖₁."""
        if self.gradient_bound is None or self.smoothness is None:
            raise InputError("The theorems' bounds need a game that supplies both B and L.")
        return (
            self.players,
            max(self.dimensions),
            self.gradient_bound,
            self.smoothness,
            self.set_norm,
        )

    @property
    def eta(self) -> float:
        """Theorem 4's step size."""
        n, _, bound, smoothness, norm = self._terms()
        limit = np.maximum(256 * bound * norm, 128 * n * smoothness * norm**2)
        return 1 / (limit + (limit == 0))

    def regret_bound(self, rounds: ArrayLike) -> Floats:
        """Theorem 4: the most regret of any player, when all use `eta`."""
        n, d, bound, smoothness, norm = self._terms()
        slope = 256 * (d + 1) * max(n * smoothness * norm**2, 2 * bound * norm)
        return 12 * bound * norm + slope * np.log(rounds)

    def _path_terms(self) -> tuple[float, float]:
        n, d, bound, _, norm = self._terms()
        return 6144 * n * self.eta * bound * norm**3, 1024 * n * (d + 1) * norm**2

    def path_length_bound(self, rounds: ArrayLike) -> Floats:
        """Theorem 3: the most that the players' second-order path lengths add up to."""
        constant, slope = self._path_terms()
        return constant + slope * np.log(rounds)

    def variation_budget(self) -> tuple[float, float]:
        """Equation (20)'s right side, as its constant and its multiple of `log t`."""
        n, _, _, smoothness, _ = self._terms()
        constant, slope = self._path_terms()
        return n * smoothness**2 * constant, n * smoothness**2 * slope

    @property
    def swap_unit(self) -> float:
        """The swap-regret paper takes `B` and `L` to be 1, so its results are in this unit."""
        return max(self._terms()[2:4]) or 1.0

    @property
    def _influence(self) -> int:
        return max(self.players - 1 if self.neighbors is None else self.neighbors, 1)

    @property
    def swap_eta(self) -> float:
        """Corollary 4.5's step size, or where it is larger Theorem C.4's for individual regret."""
        crowd = min(max(self.players - 1, 1), math.sqrt(self._influence * self.players))
        return 1 / (128 * crowd * math.sqrt(max(*self.dimensions, 1)) * self.swap_unit)

    def swap_variation_budget(self) -> tuple[float, float]:
        """Equation (27)'s right side, in the form of `variation_budget`."""
        squares = sum(actions**2 for actions in self.dimensions)
        return 0.0, 8192.0 * self._influence * max(self.dimensions) * squares * self.swap_unit**2
