"""What every game offers the loop."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Sized
from functools import cached_property
from itertools import pairwise
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, callback, chain
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints, finite_vector, starts_of
from lrl_agents._support.text import jsonable
from lrl_agents.errors import InputError
from lrl_agents.games.choices import Choices, choices_of
from lrl_agents.games.fingerprints import digest_of, sketch_of
from lrl_agents.games.gains import GainMeter, bind_linear_payoffs
from lrl_agents.games.polytope_offsets import Centering, centerings
from lrl_agents.sets.base import StrategySet, joint_declared_order
from lrl_agents.sets.standard import constants_of
from lrl_agents.sets.theorem_bounds import GameConstants


class Game(ABC):
    """Strategy sets, and each player's utility vector as a function of everyone's strategy.

    A *profile* is one vector with all players' strategies, or utilities, end to end.
    A game never changes once it is built.
    """

    multilinear = False
    """Whether a payoff is `<utility, strategy>`. If not, regrets and gains are upper bounds."""
    has_crowds = False
    """Whether each player is a crowd, whose members are too small to move their own utilities."""
    constant_sum: float | None = None
    """What the payoffs always add up to, in a game where that is fixed."""
    work = 0
    """About how many terms all the utility vectors take. It decides whether threads pay."""
    hides_offsets = True
    """Whether `bind_centered` may leave large offsets in, for measures to take out."""
    is_matrix = False
    """Whether it was built from matrices, so that users give and get plain probability vectors."""
    recipe: dict[str, Any] | None = None
    """JSON from which the game can be built again, where it is made of data alone."""

    def __init__(
        self,
        name: str,
        strategy_sets: Sequence[StrategySet],
        player_names: Sequence[str] | None = None,
    ) -> None:
        if not strategy_sets:
            raise InputError("A game needs at least one player.")
        self.name = str(name)
        self.strategy_sets = tuple(strategy_sets)
        self.num_players = len(self.strategy_sets)
        self.players = range(self.num_players)
        if player_names is None:
            player_names = [f"Player {player}" for player in self.players]
        self.player_names = tuple(map(str, player_names))
        if len(self.player_names) != self.num_players:
            raise InputError(f"{len(self.player_names)} names for {self.num_players} players.")
        self.offsets = starts_of([each.dimension for each in self.strategy_sets])
        """Where each player starts in a profile, and where the last one ends."""

    @abstractmethod
    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        """Routines that together write the utility vectors of `players` into the profile
        `utilities`, which starts as zeros. They may run in any order, or at once."""

    def bind_centered(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        """A routine that writes what learners are shown: the utilities less any large offset."""
        gradients = team.share(self.bind_gradients(strategies, utilities, players))
        if not (centered := [player for player in self._centerings if player in players]):
            return gradients
        parts = self.split(utilities)

        def center() -> None:
            for player in centered:
                parts[player][:] = self._centerings[player](parts[player])

        return chain([gradients, callback(center)])

    @cached_property
    def _centerings(self) -> dict[int, Centering]:
        def utilities_at(strategies: list[Floats]) -> list[Floats]:
            utilities = self.new_profile()
            chain(self.bind_gradients(np.concatenate(strategies), utilities, self.players))()
            return self.split(utilities)

        return centerings(self.strategy_sets, utilities_at)

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine | None:
        """A routine that writes `payoffs[players]`.

        None if the game knows only its gradients, or if what learners are shown gives the payoffs.
        """
        if not (self.multilinear and self._centerings):
            return None
        return self._bind_uncentered_payoffs(strategies, payoffs, players)

    def _bind_uncentered_payoffs(
        self, strategies: Floats, payoffs: Floats, players: range
    ) -> Routine:
        """A multilinear game's payoffs, from utilities that still hold their offsets."""
        whole = self.new_profile()
        pay = bind_linear_payoffs(self.offsets, players, strategies, whole, payoffs)
        return chain([*self.bind_gradients(strategies, whole, players), pay])

    def require_measurable(self, gap: float) -> None:  # noqa: B027
        """Raise an error if rounding could make the game's exploitability seem as low as `gap`."""

    def constants(self) -> GameConstants:
        """The bounds that `eta=theory` uses. A subclass adds those that it knows."""
        return constants_of(self.strategy_sets)

    def _set_recipe(self, builder: str, **arguments: Any) -> None:
        self.recipe = {"builder": builder, "arguments": jsonable(arguments | {"name": self.name})}

    def outcome(self, strategies: Sequence[Floats]) -> dict[str, Any]:
        """The strategies in the game's own terms, where it has any beyond a policy."""
        return {}

    @property
    def is_code(self) -> bool:
        """Whether only Python code, and no saved data, can give the game back."""
        return self.recipe is None

    @cached_property
    def sketch(self) -> list[list[float]]:
        """What stands for the game in a save, if it is code."""
        return sketch_of(self)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that tells games apart: of the recipe, or failing that of samples of play."""
        if self.recipe is None:
            return digest_of([[f"{each:.12e}" for each in row] for row in self.sketch])
        return digest_of((self.recipe["builder"], self.recipe["arguments"] | {"name": None}))

    def summary(self) -> dict[str, Any]:
        """The facts that `lrl info` prints."""
        return {
            "game": self.name,
            "players": self.num_players,
            "player_names": self.player_names,
            "zero_sum": self.constant_sum == 0,
            "constant_sum": self.constant_sum,
            "dimensions": [each.dimension for each in self.strategy_sets],
        }

    @property
    def is_two_player_constant_sum(self) -> bool:
        return self.num_players == 2 and self.constant_sum is not None

    @cached_property
    def meter(self) -> GainMeter:
        return GainMeter(self, ThreadTeam())

    @cached_property
    def declared_order(self) -> Ints:
        """Where a profile stores each coordinate; see `StrategySet.declared_order`."""
        return joint_declared_order(self.strategy_sets)

    @cached_property
    def choices(self) -> Choices | None:
        return choices_of(self.strategy_sets, self.offsets, ask_oracles=self.is_code)

    def new_profile(self) -> Floats:
        return np.zeros(self.offsets[-1])

    def split(self, profile: Floats) -> list[Floats]:
        """Each player's part of `profile`, as a view."""
        return [profile[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def plain(self, strategies: Sequence[Floats]) -> list[Floats]:
        """Stored strategies as users see them: in a matrix game, without the leading 1."""
        return [each[1:] if self.is_matrix else each for each in strategies]

    def _is_plain(self, player: int, strategy: Any) -> bool:
        actions = self.strategy_sets[player].dimension - 1
        return self.is_matrix and not (isinstance(strategy, Sized) and len(strategy) == actions + 1)

    def join(self, strategies: Sequence[ArrayLike]) -> Floats:
        """The profile of these strategies, plain or stored, each checked against its set."""
        if len(strategies) != self.num_players:
            raise InputError(f"{len(strategies)} strategies for {self.num_players} players.")
        return np.concatenate([self.checked_strategy(*pair) for pair in enumerate(strategies)])

    def checked_strategy(self, player: int, strategy: ArrayLike, role: str = "strategy") -> Floats:
        """One player's part of `join`."""
        own, name = self.strategy_sets[player], f"The {role} of player {player}"
        if self._is_plain(player, strategy):
            strategy = np.append(1.0, finite_vector(name, strategy, own.dimension - 1))
        return own.checked(name, strategy)

    def utilities(self, strategies: Sequence[ArrayLike]) -> list[Floats]:
        """Every player's utility vector when all play `strategies`, indexed like its strategy."""
        utilities = self.meter.utilities(self.join(strategies))
        parts = self.split(finite_vector("The utility", utilities, len(utilities)))
        return [
            part[1:] + part[0] if self._is_plain(player, strategies[player]) else part
            for player, part in enumerate(parts)
        ]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def __reduce__(self) -> NoReturn:
        # The kinds that are plain data have a reducer of their own, in `storage.packing`.
        raise TypeError(f"{self.name} is Python code. Send what builds it, not the game.")

    def __deepcopy__(self, memo: Any) -> Self:
        return self
