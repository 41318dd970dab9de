"""Turns what a user names for each seat into learners."""

import itertools
import os
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from lrl_agents._support.specs import parse_agent
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.games.finite import finite
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.interop.openspiel.policy import TreeplexPolicy, behavior_of
from lrl_agents.learners.base import BoundLearner, Learner
from lrl_agents.learners.fixed import FixedBehavior, FixedStrategy
from lrl_agents.learners.registry import LEARNERS, OTHER_AGENTS, make_learner
from lrl_agents.learners.rule import Rule
from lrl_agents.measures.solve import solve_exactly
from lrl_agents.play.policies import (
    Points,
    for_seat,
    is_vector,
    learner_or_policy,
    policy_of,
    shows_only_moves,
)
from lrl_agents.play.saved_policy import SavedPolicy
from lrl_agents.sets.base import StrategySet

AgentLike = str | Callable[[StrategySet], Learner] | Any
"""A spec, a `Rule`, a function from a strategy set to a new learner, an OpenSpiel policy,
or whatever `policy_of` finds one in."""

AGENT_NAMES = ChainMap[str, Any](dict.fromkeys(OTHER_AGENTS), LEARNERS)
"""It follows `register`."""


@dataclass(frozen=True)
class Seat:
    label: str
    """The spec, or the name of the factory or policy."""
    learner: BoundLearner
    name: str | None = None
    """The name in the spec, where there was one."""
    start: str | None = None
    """What it was given to start from, if anything."""
    seed: int | None = None


def label_of(agent: AgentLike) -> str:
    if isinstance(agent, str):
        return agent.strip()
    if isinstance(agent, SavedPolicy):
        return agent.label
    if isinstance(agent, os.PathLike):
        return f"saved:path={os.fspath(agent)}"
    if isinstance(agent, Rule):
        settings = ",".join(f"{key}={value}" for key, value in agent.settings().items())
        return type(agent).__name__ + (settings and f":{settings}")
    if is_vector(agent):
        return "strategy"
    if isinstance(agent, partial):
        return label_of(agent.func)
    return getattr(agent, "__name__", None) or type(agent).__name__


def is_uniform(agent: AgentLike) -> bool:
    """This spec alone needs no compiled game."""
    return isinstance(agent, str) and agent.strip().lower() == "uniform"


def titled(label: str, settings: Mapping[str, Any]) -> str:
    """The label with the step that ran, so that nobody takes our rule for a published one."""
    if "eta" not in settings or re.search(r"[:,]\s*eta\s*=", label, re.IGNORECASE):
        return label
    return f"{label}{',' if ':' in label else ':'}eta={settings['eta']}"


def distinct_labels(agents: Sequence[AgentLike]) -> dict[str, AgentLike]:
    """The agents by label. A label that repeats gets a number."""
    if not isinstance(agents, list | tuple) or not agents:
        raise InputError("Give a list of at least one agent.")
    named: dict[str, AgentLike] = {}
    for agent in agents:
        labels = (label_of(agent) + (f" #{n}" if n > 1 else "") for n in itertools.count(1))
        named[next(label for label in labels if label not in named)] = agent
    return named


def by_seat(game: Game, agents: AgentLike | Sequence[AgentLike]) -> list[AgentLike]:
    """One agent for each player. A single agent takes every seat."""
    listed = list(agents) if isinstance(agents, list | tuple) else [agents]
    if len(listed) not in (1, game.num_players):
        raise InputError(
            f"{game.name} has {game.num_players} players, but {len(listed)} agents were given. "
            "Give one agent for self-play, or one for each seat."
        )
    return listed * (game.num_players // len(listed))


class Seating:
    """Makes seats at one game, and computes at most once what several of them need."""

    def __init__(self, game: Game, sets: Sequence[Any] | None = None) -> None:
        """`sets` stand in for the game's, and carry the learners' starts."""
        self.game, self._sets = game, sets or game.strategy_sets
        self._constants = cache(game.constants)
        self._equilibrium = cache(lambda: solve_exactly(game).policy)
        self._saved = cache(SavedPolicy.from_spec)

    def seats(self, agents: AgentLike | Sequence[AgentLike]) -> list[Seat]:
        listed = by_seat(self.game, agents)
        seats = [self.seat(agent, player) for player, agent in enumerate(listed)]
        if len({id(getattr(seat.learner, "learner", seat.learner)) for seat in seats}) < len(seats):
            raise InputError("A learner factory must return a new learner for each seat.")
        return seats

    def seat(self, agent: AgentLike, player: int) -> Seat:
        if isinstance(agent, Seat):
            return agent
        name = parse_agent(agent).name if isinstance(agent, str) else None
        learner = self._learner(policy_of(for_seat(agent, player)), player)
        if learner.responds and self.game.has_crowds:
            raise InputError(
                f"best-response cannot play {self.game.name}: a crowd's utilities move with its "
                "own play."
            )
        if learner.responds and not self.game.multilinear:
            raise InputError(
                f"best-response maximises a linear payoff, and those of {self.game.name} are "
                "not linear. For a ConvexGame whose payoffs are, pass multilinear=True."
            )
        return Seat(label_of(agent), learner, name)

    def fixed(self, agent: AgentLike, player: int) -> FixedStrategy | None:
        """What `agent` always plays in this seat. None if it learns or responds."""
        learner = self.seat(agent, player).learner
        return learner if isinstance(learner, FixedStrategy) else None

    def policy(self, agent: AgentLike, player: int) -> TreeplexPolicy | None:
        """`fixed`, as a policy that answers for this seat."""
        if (fixed := self.fixed(agent, player)) is None:
            return None
        return TreeplexPolicy.of_player(finite(self.game, "A policy"), player, fixed.behavior())

    def _learner(self, agent: AgentLike, player: int) -> BoundLearner:
        strategy_set, shown = self.game.strategy_sets[player], self._sets[player]
        if isinstance(agent, str):
            spec = parse_agent(agent)
            spec.check_name("agent", AGENT_NAMES)
            if spec.name == "nash":
                spec.check_keys(())
                return self._learner(self._equilibrium(), player)
            if spec.name == "saved":
                return self._learner(self._saved(agent), player)
            return make_learner(spec, shown, self._constants)
        if isinstance(agent, SavedPolicy | Points):
            return agent.learner(self.game, player)
        if is_policy(agent) and not isinstance(agent, type):
            game = finite(self.game, "A policy")
            return FixedBehavior(game.treeplexes[player], behavior_of(game, agent, player))
        if shows_only_moves(agent):
            raise InputError(
                f"{label_of(agent)} shows only its moves, and exact play needs probabilities. "
                "Give a policy, such as OpenSpiel's RLAgentPolicy of an agent, or sample its "
                "episodes with lrl.league or lrl_envs.play_episodes."
            )
        if callable(agent) or isinstance(agent, Rule):
            made = learner_or_policy(agent, shown, self.game, player)
            return made if isinstance(made, BoundLearner) else self._learner(made, player)
        if is_vector(agent):
            return FixedStrategy(strategy_set, self.game.checked_strategy(player, agent))
        raise InputError(
            f"{label_of(agent)} is not an agent. A seat takes a spec such as 'cfr+', an lrl.Rule, "
            "a run, a policy, a network, or a class or function that turns a strategy set into a "
            "learner with next_strategy() and observe_utility(u)."
        )
