"""What a payoff operator offers. Nothing outside one knows how its payoffs are stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime import Routine
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.sets.treeplex import Treeplex

Arrays = Mapping[str, NDArray[Any]]
UtilityFunction = Callable[[Sequence[Any]], Any]
"""From all players' strategies to one's utility vector, on JAX's arrays."""


class Bounds(NamedTuple):
    """The fields of `GameConstants` that depend on the payoffs. None means unknown."""

    gradient_bound: float | None = None
    smoothness: float | None = None
    payoff_range: tuple[float, float] | None = None


class Centered(NamedTuple):
    """The same game without its large offsets; see `offsets`."""

    levels: Floats
    """A constant for each player."""
    shifted: "PayoffOperator"
    """The payoffs less `levels`."""
    shown: "PayoffOperator"
    """The payoffs less all offsets, also those that depend on chance and on the others."""


class PayoffOperator(ABC):
    """The multilinear payoffs of a game on treeplexes."""

    treeplexes: Sequence[Treeplex]
    constant_sum: float | None
    work: int
    """About how many terms all the utility vectors take."""
    hides_offsets = False
    """Whether large offsets may remain that `centered` cannot find."""
    is_code = False
    """Whether it is Python code, which cannot be packed."""

    @abstractmethod
    def bind(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        """A routine that writes the utility vectors of `players` into the profile `utilities`.

        That starts as zeros. The results must not depend on the size of `team`.
        """

    def on_device(self, player: int) -> UtilityFunction:
        raise InputError("Its payoffs are Python code. Give them as a dense or sparse matrix.")

    @abstractmethod
    def bounds(self) -> Bounds: ...

    @abstractmethod
    def entries(self) -> Iterator[tuple[Ints, Floats]]:
        """The `PayoffTable`'s two arrays in pieces, with sequences in declared order, ascending.

        An operator that is too large to list raises `InputError`.
        """

    @property
    def centered(self) -> Centered | None:
        """None if there is no large offset."""
        return None

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        """JSON and arrays for `unpack`."""
        raise NotImplementedError

    @classmethod
    def unpack(cls, trees: Sequence[Treeplex], facts: Mapping[str, Any], arrays: Arrays) -> Self:
        raise NotImplementedError

    def split(self, profile: Floats) -> list[Floats]:
        return np.split(profile, np.cumsum([tree.dimension for tree in self.treeplexes])[:-1])

    def summary(self) -> dict[str, Any]:
        return {"payoff_entries": sum(len(payoffs) for _, payoffs in self.entries())}
