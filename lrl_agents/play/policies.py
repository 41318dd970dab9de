"""Finds the fixed play that a run, a solution, a solver, a bot or an agent stands for."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.measures.solve import Solution
from lrl_agents.play.saved_policy import SavedPolicy


@dataclass(frozen=True, eq=False)
class Points:
    """A strategy for each player, which is all that a convex game has for a policy."""

    game: Game
    strategies: list[Floats]

    def learner(self, game: Game, player: int) -> FixedStrategy:
        if game is not self.game and game.fingerprint != self.game.fingerprint:
            raise InputError(f"The run is of {self.game.name}, a different game from {game.name}.")
        return FixedStrategy(game.strategy_sets[player], self.strategies[player])


def policy_of(source: Any) -> Any:
    """The policy that `source` plays when it is not learning. Anything else is returned as it is.

    Our own classes answer through `evaluated_policy()`. A path names a saved run.
    """
    if isinstance(source, type):
        return source
    if isinstance(source, os.PathLike):
        return SavedPolicy.read(Path(source), "average", f"saved:path={os.fspath(source)}")
    if isinstance(source, Solution):
        return source.policy
    if hasattr(source, "evaluated_policy"):
        return source.evaluated_policy()
    if hasattr(source, "evaluate_and_update_policy"):
        # The other policy of OpenSpiel's C++ solvers points into the solver, and dies with it.
        return getattr(source, "tabular_average_policy", source.average_policy)()
    return source
