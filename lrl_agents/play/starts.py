"""Turns what a user gives as `start` into each learner's first strategy."""

import reprlib
import secrets
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.specs import parse_agent
from lrl_agents.errors import InputError, whole_number
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.learners.centred import Centred
from lrl_agents.learners.start import Start
from lrl_agents.play.policies import Points, is_vector, policy_of, reads_observations
from lrl_agents.play.saved_policy import SavedPolicy
from lrl_agents.play.seats import AgentLike, Seat, Seating, label_of
from lrl_agents.sets.embedded import EmbeddedSet

StartLike = Any
"""`"random"`, a policy or what has one, or a list with one of these or a strategy for each seat."""

RANDOM = "random"
_AGENTS = ("uniform", "nash", "saved")


def is_random(start: StartLike) -> bool:
    return isinstance(start, str) and start.strip().lower() == RANDOM


def _by_seat(game: Game, start: StartLike) -> list[StartLike]:
    # Where each player picks one number, as in Cournot's game, a vector has one for each.
    is_strategy = is_vector(start) and any(each.dimension > 1 for each in game.strategy_sets)
    if is_strategy or not (isinstance(start, list | tuple) or np.ndim(start)):
        return [start] * game.num_players
    if len(start) != game.num_players:
        raise InputError(
            f"{game.name} has {game.num_players} players, but start has {len(start)} entries. "
            "Give one for each seat."
        )
    return list(start)


def _seed_for(starts: list[StartLike], seed: int | None) -> int | None:
    if any(map(is_random, starts)):
        return secrets.randbits(32) if seed is None else whole_number("seed", seed)
    if seed is not None:
        raise InputError('Only start="random" uses a seed: every seed would give the same run.')
    return None


def _random_strategy(game: Game, player: int, seed: int) -> Floats:
    strategy_set = game.strategy_sets[player]
    point = strategy_set.standard.random_point(np.random.default_rng([seed, player]))
    return strategy_set.embed(point) if isinstance(strategy_set, EmbeddedSet) else point


def _unknown(start: StartLike) -> InputError:
    return InputError(
        f"Unknown start {reprlib.repr(start)}. Give random, uniform, nash or saved:path=DIR; or in "
        "Python a policy, a run, a solution, or a list with a strategy for each seat."
    )


def _fixed(seating: Seating, start: StartLike, player: int) -> tuple[Floats, Floats | None]:
    """The strategy that `start` stands for, and in a finite game its behaviour."""
    is_spec = isinstance(start, str) and parse_agent(start).name in _AGENTS
    may_be_fixed = isinstance(start, SavedPolicy) or is_policy(start) or reads_observations(start)
    if not (fixed := (is_spec or may_be_fixed) and seating.fixed(start, player)):
        raise _unknown(start)
    return fixed.strategy, fixed.behavior() if isinstance(seating.game, FiniteGame) else None


def started(game: Game, agents: AgentLike, start: StartLike, seed: int | None) -> list[Seat]:
    """Seats whose learners are at `start`. One that does not learn plays as it would have."""
    starts, seating = _by_seat(game, start), Seating(game)
    seed, given = _seed_for(starts, seed), {id(each): each for each in starts}
    plain = cache(lambda key: policy_of(given[key]))
    sets: list[Any] = list(game.strategy_sets)
    labels = list(map(label_of, starts))
    for player, own in enumerate(starts):
        if own is None:
            continue
        behavior, item = None, plain(id(own))
        if is_random(item):
            labels[player], strategy = RANDOM, _random_strategy(game, player, seed)  # type: ignore[arg-type]
        elif isinstance(item, Points):  # It may be of another game with the same sets.
            strategy = game.checked_strategy(
                player, _by_seat(game, item.strategies)[player], "start"
            )
        elif is_vector(item) or (isinstance(item, Real) and item is not start):
            labels[player], strategy = "strategy", game.checked_strategy(player, item, "start")
        else:
            strategy, behavior = _fixed(seating, item, player)
        sets[player] = Centred(sets[player], Start.at(sets[player], strategy, behavior))
    return [
        seat
        if seat.learner.start is None
        else replace(seat, start=label, seed=seed if label == RANDOM else None)
        for seat, label in zip(Seating(game, sets).seats(agents), labels, strict=True)
    ]
