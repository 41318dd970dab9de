"""Readies each entrant of a league for each seat: to be scored exactly, and to be sampled."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel

from lrl_agents._support.specs import parse_agent
from lrl_agents.adapters.bot import Bot
from lrl_agents.errors import InputError
from lrl_agents.experiments.leagues.stand_ins import StandIn
from lrl_agents.experiments.match import by_name
from lrl_agents.games.base import Game
from lrl_agents.games.finite import finite
from lrl_agents.interop.kept_games import uncompiled
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.learners.base import BoundLearner
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.learners.registry import make_learner
from lrl_agents.measures.correlated.best import device_in
from lrl_agents.play.policies import (
    for_seat,
    one_or_each,
    policy_of,
    reads_observations,
    shows_only_moves,
)
from lrl_agents.play.run import Run
from lrl_agents.play.seats import AGENT_NAMES, Seating, is_uniform, label_of
from lrl_agents.referee.functions import NetworkPolicy
from lrl_agents.referee.games import GameSource
from lrl_agents.sets.product import Simplex

logger = logging.getLogger(__name__)

_ONE_FOR_EACH = "Give a list with one for each seat, or a function such as lambda player_id: ..."


def _own_seats(item: Any) -> Collection[int] | None:
    """The seats that it was built for, where it says."""
    item = item.policy if isinstance(item, Bot) else item
    if is_policy(item):
        return getattr(item, "player_ids", None)
    if not shows_only_moves(item):
        return None
    seat = getattr(item, "player_id", getattr(item, "_player_id", None))
    return None if seat is None else [seat() if callable(seat) else seat]


def _makes_learners(function: Any) -> bool:
    with suppress(Exception):
        return make_learner(function, Simplex(2)) is not None
    return False


def _checked(name: str, item: Any, seat: int) -> Any:
    """`item`, or its `Path` if it is text that names a directory."""
    if isinstance(item, str):
        if item.partition(":")[0].strip().lower() not in AGENT_NAMES:
            if (path := Path(item).expanduser()).is_dir():
                return path
            if "/" in item:
                raise InputError(f"There is no directory {item}.")
        parse_agent(item).check_name("agent", AGENT_NAMES)
    elif (seats := _own_seats(item)) is not None and seat not in seats:
        raise InputError(f"{name} was built for player {min(seats)}, not {seat}. {_ONE_FOR_EACH}")
    return item


def _by_seat(name: str, entrant: Any, players: int) -> list[Any]:
    if device := device_in(entrant):
        entrant = device.bots()
    items = one_or_each(entrant, players)
    if len(items) != players:
        raise InputError(f"{name} lists {len(items)} players for {players} seats.")
    # Such a bot does not say which seat is its own, and crashes the process in any other.
    native = [id(item) for item in items if type(item) is pyspiel.Bot]
    if len(set(native)) < len(native):
        raise InputError(f"{name} is a C++ bot, which plays one seat. {_ONE_FOR_EACH}")
    return [_checked(name, item, seat) for seat, item in enumerate(items)]


def named_entrants(entrants: Any, players: int) -> dict[str, list[Any]]:
    """What each entrant puts in each seat."""
    return {name: _by_seat(name, each, players) for name, each in by_name(entrants).items()}


@dataclass(frozen=True)
class Contender:
    """One entrant in one seat."""

    exact: BoundLearner | None
    """A fixed strategy or a best response. None for what can only be sampled."""
    make_stand_in: Callable[[], StandIn]

    @cached_property
    def stand_in(self) -> StandIn:
        return self.make_stand_in()


class Arena:
    """A game, which is compiled only for an entrant that can then be scored exactly."""

    def __init__(self, game: GameLike, exact: bool, recall: bool, rounds: int) -> None:
        game = uncompiled(game)
        self._game: Any = game if isinstance(game, pyspiel.Game) else load_game(game)
        if isinstance(self._game, Game):
            self.name, self.players = self._game.name, self._game.num_players
            self.is_constant_sum = self._game.constant_sum is not None
        else:
            self.name, self.players = title(game), self._game.num_players()
            self.is_constant_sum = self._game.utility_sum() is not None
        self.exact, self.recall, self._rounds = exact, recall, rounds
        self._runs: dict[int, tuple[Any, Run]] = {}

    @cached_property
    def source(self) -> GameSource:
        return GameSource(self._game)

    @cached_property
    def seating(self) -> Seating:
        return Seating(self._game if isinstance(self._game, Game) else self.source.compiled)

    @cached_property
    def _scores_exactly(self) -> bool:
        try:
            return self.exact and self.seating is not None
        except InputError as error:
            logger.info("Every seating is sampled. %s", error)
            return False

    def _function(self, function: Any, seat: int) -> Contender | None:
        """None if it makes learners."""
        network = NetworkPolicy(function, self.source.given, self.recall)
        try:
            answer = network.try_out(seat)
        except Exception:  # If it gives no action either, its first move will say why.
            answer = np.empty(0)
        batched = answer is not None and answer.ndim == 2
        if not batched and _makes_learners(function):
            return None
        if (batched or answer is None) and self._scores_exactly:
            try:
                return self._contender(network, seat)
            except InputError as error:
                logger.warning("%s is sampled, with no exact score. %s", label_of(function), error)
        return Contender(None, partial(StandIn, function, batched))

    def _self_play(self, agent: Any) -> Run:
        if id(agent) not in self._runs:  # The entry holds `agent`, so that its id stays its own.
            self._runs[id(agent)] = agent, Run(self.seating.game, agent).advance(self._rounds)
        return self._runs[id(agent)][1]

    def trained_as(self, items: Sequence[Any]) -> str | None:
        """What the league trained for an entrant, with the step size that ran."""
        runs = [self._runs[id(item)][1] for item in items if id(item) in self._runs]
        titles = " and ".join(dict.fromkeys(run.titles[0] for run in runs))
        return f"{titles}, after {self._rounds:,} rounds of self-play" if runs else None

    def _as_policy(self, learner: BoundLearner, seat: int) -> StandIn:
        if learner.responds:
            raise InputError("best-response needs the exact strategies of all the other seats.")
        game = finite(self.seating.game, "Sampling episodes")
        return StandIn(TreeplexPolicy.of_player(game, seat, learner.behavior()))

    def _contender(self, item: Any, seat: int) -> Contender:
        item = policy_of(_checked(label_of(item), for_seat(item, seat), seat))
        if reads_observations(item) and (contender := self._function(item, seat)):
            return contender
        has_policy = is_policy(item) or is_uniform(item)
        if shows_only_moves(item) or (has_policy and not self._scores_exactly):
            return Contender(None, partial(StandIn, item))
        learner = self.seating.seat(item, seat).learner
        if not (isinstance(learner, FixedStrategy) or learner.responds):
            learner = self.seating.seat(self._self_play(item), seat).learner
        return Contender(learner, partial(self._as_policy, learner, seat))

    def contenders(self, items: Sequence[Any]) -> list[Contender]:
        """One entrant in each seat."""
        seated = [self._contender(item, seat) for seat, item in enumerate(items)]
        copies: dict[int, Any] = {}
        for each in seated:
            if each.exact is None and shows_only_moves(each.stand_in.agent):
                each.stand_in.take_copy(copies)
        return seated
