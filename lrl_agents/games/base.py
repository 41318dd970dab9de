"""What every game offers the loop."""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints, finite_vector, starts_of
from lrl_agents._support.text import jsonable
from lrl_agents.errors import InputError
from lrl_agents.games.gains import GainMeter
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
    constant_sum: float | None = None
    """What the payoffs always add up to, in a game where that is fixed."""
    work = 0
    """About how many terms all the utility vectors take. It decides whether threads pay."""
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

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine | None:
        """For a game that is not multilinear, a routine that writes `payoffs[players]`.

        None if the game knows only its gradients.
        """
        return None

    def constants(self) -> GameConstants:
        """The bounds that `eta=theory` uses. A subclass adds those that it knows."""
        return constants_of(self.strategy_sets)

    def _set_recipe(self, builder: str, **arguments: Any) -> None:
        self.recipe = {"builder": builder, "arguments": jsonable(arguments | {"name": self.name})}

    def outcome(self, strategies: Sequence[Floats]) -> dict[str, Any]:
        """The strategies in the game's own terms, where it has any beyond a policy."""
        return {}

    @cached_property
    def fingerprint(self) -> str:
        """A digest that tells games apart: of the recipe, or failing that of sample utilities."""
        facts: object
        if self.recipe is not None:
            facts = self.recipe["builder"], self.recipe["arguments"] | {"name": None}
        else:
            samples = np.concatenate([self._sample_utilities(number) for number in range(3)])
            facts = [self.offsets.tolist(), [f"{sample:.5e}" for sample in samples]]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def _sample_utilities(self, number: int) -> Floats:
        """At fixed points that differ by player, and depend on no centre that a solver finds."""
        points = []
        for player, each in enumerate(self.strategy_sets):
            phase = 1 + number + math.pi * player / 5
            direction, share = np.cos(phase * (1 + np.arange(each.dimension))), phase * 0.382 % 1
            ends = each.best_response(direction), each.best_response(-direction)
            points.append(share * ends[0] + (1 - share) * ends[1])
        return np.concatenate(points + self.utilities(points))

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

    def new_profile(self) -> Floats:
        return np.zeros(self.offsets[-1])

    def split(self, profile: Floats) -> list[Floats]:
        """Each player's part of `profile`, as a view."""
        return [profile[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def join(self, strategies: Sequence[ArrayLike]) -> Floats:
        """The profile of these strategies, each checked against its player's set."""
        if len(strategies) != self.num_players:
            raise InputError(f"{len(strategies)} strategies for {self.num_players} players.")
        return np.concatenate(
            [
                each.checked(f"The strategy of player {player}", strategies[player])
                for player, each in enumerate(self.strategy_sets)
            ]
        )

    def utilities(self, strategies: Sequence[ArrayLike]) -> list[Floats]:
        """Every player's utility vector when all play `strategies`."""
        utilities = self.meter.utilities(self.join(strategies))
        return self.split(finite_vector("The utility", utilities, len(utilities)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def __reduce__(self) -> NoReturn:
        # The kinds that are plain data have a reducer of their own, in `storage.packing`.
        raise TypeError(f"{self.name} is Python code. Send what builds it, not the game.")

    def __deepcopy__(self, memo: Any) -> Self:
        return self
