"""A user's own convex game, from strategy sets and a gradient function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, callback
from lrl_agents._support.arrays import Floats, finite_vector
from lrl_agents.errors import InputError, flag, number_in
from lrl_agents.games.base import Game
from lrl_agents.sets.oracle_set import as_set
from lrl_agents.sets.theorem_bounds import GameConstants

ByPlayer = Callable[[int, list[Floats]], ArrayLike]


def known_bound(name: str, value: float | None) -> float | None:
    return None if value is None else number_in(name, value, 0, math.inf)


class ConvexGame(Game):
    """A game in which each player's payoff is concave in its own strategy.

    `gradient(player, strategies)` is the gradient of that player's payoff in its own strategy.
    With `payoff(player, strategies)` too, runs report values. `gradient_bound` and `smoothness`
    are `B` and `L` of Assumption 1, for `eta=theory`. The strategies are read-only.

    `multilinear` promises that each payoff equals `<gradient, own strategy>`, so regret is exact.
    """

    def __init__(
        self,
        strategy_sets: Sequence[Any],
        gradient: ByPlayer,
        payoff: ByPlayer | None = None,
        *,
        gradient_bound: float | None = None,
        smoothness: float | None = None,
        multilinear: bool = False,
        name: str = "convex game",
        player_names: Sequence[str] | None = None,
    ) -> None:
        if not isinstance(strategy_sets, Sequence) or not callable(gradient):
            raise InputError("A game needs a list of strategy sets, and a gradient function.")
        super().__init__(name, [as_set(each) for each in strategy_sets], player_names)
        self._gradient, self._payoff = gradient, payoff
        self.multilinear = flag("multilinear", multilinear)
        self._gradient_bound = known_bound("gradient_bound", gradient_bound)
        self._smoothness = known_bound("smoothness", smoothness)

    @classmethod
    def wrapping(cls, game: Any) -> "ConvexGame":
        """From a plain object with the constructor's arguments as attributes."""
        optional = ("payoff", "gradient_bound", "smoothness", "multilinear", "name", "player_names")
        extras: dict[str, Any] = {key: getattr(game, key) for key in optional if hasattr(game, key)}
        extras.setdefault("name", type(game).__name__)
        return cls(game.strategy_sets, game.gradient, **extras)

    def _bind(
        self,
        what: str,
        function: ByPlayer,
        strategies: Floats,
        outs: Sequence[Floats],
        players: range,
    ) -> Routine:
        def compute() -> None:
            profile = strategies.copy()  # The function may keep what it is given.
            profile.flags.writeable = False
            shown = self.split(profile)
            for player in players:
                name, out = f"The {what} of player {player}", outs[player]
                out[:] = finite_vector(name, function(player, shown), len(out))

        return callback(compute)

    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        return [self._bind("gradient", self._gradient, strategies, self.split(utilities), players)]

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine | None:
        if self._payoff is None:
            return super().bind_payoffs(strategies, payoffs, players)
        return self._bind("payoff", self._payoff, strategies, list(payoffs[:, None]), players)

    def constants(self) -> GameConstants:
        known = super().constants()
        return replace(known, gradient_bound=self._gradient_bound, smoothness=self._smoothness)

    def outcome(self, strategies: Sequence[Floats]) -> dict[str, Any]:
        return {"strategies": list(strategies)}
