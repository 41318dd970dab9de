"""Tells apart the things that play, and finds the policy that a run, bot or agent stands for."""

import inspect
import os
import weakref
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError, cause_of
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.learners.registry import make_learner, makes_rules
from lrl_agents.measures.solve import Solution
from lrl_agents.play.saved_policy import SavedPolicy
from lrl_agents.referee.functions import NetworkPolicy
from lrl_agents.sets.base import StrategySet


@dataclass(frozen=True, eq=False)
class Points:
    """A strategy for each player, which is all that a convex game has for a policy."""

    game: Game
    strategies: list[Floats]

    def learner(self, game: Game, player: int) -> FixedStrategy:
        if game is not self.game and game.fingerprint != self.game.fingerprint:
            raise InputError(f"The run is of {self.game.name}, a different game from {game.name}.")
        return FixedStrategy(game.strategy_sets[player], self.strategies[player])


def _first_parameter(item: Any) -> str | None:
    with suppress(TypeError, ValueError):  # Compiled functions have no signature.
        return next(iter(inspect.signature(item).parameters), None)
    return None


def is_seat_factory(item: Any) -> bool:
    """Whether `item` makes something new for each seat, as `lambda player_id: ...` does."""
    return (
        callable(item)
        and not is_policy(item)
        and _first_parameter(item) in ("player_id", "player", "seat")
    )


def for_seat(item: Any, player: int) -> Any:
    """What a factory makes for this seat. Anything else is returned as it is."""
    return item(player) if is_seat_factory(item) else item


def shows_only_moves(item: Any) -> bool:
    """After `policy_of`, that holds for others' bots and agents."""
    return hasattr(item, "step") and not isinstance(item, type)


def reads_observations(item: Any) -> bool:
    """Whether it is a function of observations, and not a policy or what makes learners."""
    if not callable(item) or isinstance(item, type) or shows_only_moves(item):
        return False
    return not (is_policy(item) or makes_rules(item) or _first_parameter(item) == "strategy_set")


def is_vector(item: Any) -> bool:
    """Whether it is one player's strategy, and not a list with something for each seat."""
    if isinstance(item, list | tuple):
        return bool(item) and all(isinstance(each, Real) for each in item)
    return hasattr(item, "__len__") and not callable(item) and np.ndim(item) == 1


def one_or_each(given: Any, players: int) -> list[Any]:
    """A list by seat, from such a list or from one thing for every seat."""
    is_listed = isinstance(given, list | tuple) and not is_vector(given)
    return list(given) if is_listed else [given] * players


def learner_or_policy(function: Any, strategy_set: StrategySet, game: Game, player: int) -> Any:
    """The learner that `function` makes of a strategy set, or else what it plays as a network."""
    try:
        return make_learner(function, strategy_set)
    except Exception as error:
        if not (reads_observations(function) and isinstance(game, FiniteGame)):
            raise
        try:
            (network := NetworkPolicy(function, game)).try_out(player)
        except Exception as other:
            if not isinstance(error, InputError) and repr(other) != repr(error):
                error.add_note(
                    "A function makes a learner of a strategy set, or gives probabilities for a "
                    f"batch of observations. Given a batch, with recall: {cause_of(other)}"
                )
            raise error from None
    return network


def policy_of(source: Any) -> Any:
    """The policy that `source` plays when it is not learning. Anything else is returned as it is.

    Our own classes answer through `evaluated_policy()`, and OpenSpiel's solvers through
    `average_policy()`. A path names a saved run.
    """
    if isinstance(source, type):
        return source
    if isinstance(source, os.PathLike):
        return SavedPolicy.read(Path(source), "average", f"saved:path={os.fspath(source)}")
    if isinstance(source, Solution):
        return source.policy
    if hasattr(source, "evaluated_policy"):
        return source.evaluated_policy()
    if hasattr(source, "tabular_average_policy"):  # Unlike their other policy, this is a copy.
        return source.tabular_average_policy()
    if hasattr(source, "average_policy") and not (is_policy(source) or shows_only_moves(source)):
        if isinstance(policy := source.average_policy(), pyspiel.Policy):
            weakref.finalize(
                policy, id, source
            )  # It points into the solver, which must outlive it.
        return policy
    return source
