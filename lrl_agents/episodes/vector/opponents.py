"""Fills the other seats of a vector environment's episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyspiel

from lrl_agents._support.arrays import Floats, Ints, finite_vector, frozen
from lrl_agents.episodes.agents.pettingzoo import Agent
from lrl_agents.episodes.agents.player import EpisodePlayer
from lrl_agents.episodes.seats import one_for_each
from lrl_agents.episodes.vector.asked import Asked, AskedBot, AskedFunction, AskedLearner
from lrl_agents.episodes.vector.lockstep import ANY_SEAT, ASKED, NO_ONE, Episodes, Flags, Lineups
from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.copying import make_copyable
from lrl_agents.learners.episodes import for_episodes
from lrl_agents.measures.correlated.best import device_in
from lrl_agents.measures.correlated.mediator import ObedientBot
from lrl_agents.play.policies import is_vector, policy_of, reads_observations, shows_only_moves
from lrl_agents.play.seats import Seating, label_of
from lrl_agents.referee.tree import FIRST_CHILD, Tree, thresholds


class Pool:
    """Opponents of which each episode draws one, in proportion to `weights`.

    A member takes all the other seats, or is a list in seat order.
    """

    def __init__(self, members: Sequence[Any], weights: Any = None) -> None:
        if not isinstance(members, list | tuple) or not members:
            raise InputError("A Pool takes a list of at least one opponent.")
        self.members, count = tuple(members), len(members)
        given = finite_vector(
            "A Pool's weights", [1] * count if weights is None else weights, count
        )
        if given.min() < 0 or not given.any():
            raise InputError(f"A Pool's weights cannot be negative or all zero: {given.tolist()}.")
        given = given / given.max()
        self.weights = frozen(given / given.sum())

    def __repr__(self) -> str:
        return f"Pool({list(self.members)}, weights={self.weights.tolist()})"


class _Lineup:
    """One opponent for each seat that may need one."""

    def __init__(self, given: dict[int, Any]) -> None:
        self.given = given
        self.fixed: dict[int, Ints] = {}
        """The `thresholds` of its action probabilities, in declared order."""
        self.asked: dict[int, Asked] = {}

    def seated(self) -> tuple[Any, ...]:
        given = self.given.items()
        return tuple(self.asked[i].agent if i in self.asked else each for i, each in given)


class Opponents:
    """The line-ups that new episodes draw from, after any that older episodes still play."""

    lineups: Lineups

    def __init__(self, game: FiniteGame, tree: Tree, episodes: Episodes, seat: int) -> None:
        self._game, self._tree, self._episodes = game, tree, episodes
        self._players = [each for each in game.players if each != seat]
        self._any_seat = seat == ANY_SEAT
        self._lineups: list[_Lineup] = []

    def _check_learner(self, agent: EpisodePlayer, player: int) -> None:
        if agent.player_id != player:
            raise InputError(f"The agent for player {agent.player_id} is in seat {player}.")
        if agent.game is not self._game:
            ours, theirs = self._game.openspiel, agent.game.openspiel
            ours.check_game(theirs.game)
            if not ours.infosets[player].same_as(theirs.infosets[player]):
                raise InputError(
                    f"The agent is for {agent.game.name}, another form of {self._game.name}. "
                    "Make the environment from agent.game."
                )

    def _opponent(self, agent: Any, player: int, seating: Seating) -> Asked | Ints:
        place = player, self._game.openspiel.game, self._tree, self._episodes
        if isinstance(agent, EpisodePlayer):
            self._check_learner(agent, player)
            return AskedLearner(agent, *place)
        if isinstance(agent, Pool | list | tuple) and not is_vector(agent):
            raise InputError("A Pool cannot go inside a list or a Pool, nor a list inside a list.")
        if device_in(agent) or isinstance(agent, ObedientBot):
            raise InputError(
                "A correlation device holds one draw at a time. Seat it in single_agent_env."
            )
        make_copyable(agent := policy_of(agent))
        if isinstance(agent, pyspiel.Bot):
            return AskedBot(agent, *place)
        if shows_only_moves(agent):
            raise InputError(
                f"{label_of(agent)} cannot play many episodes at once. Give a spec, a run, a "
                "policy, a bot, an lrl_envs.Agent, or a function of observations."
            )
        if reads_observations(agent):
            return AskedFunction(agent, *place)
        if fixed := seating.fixed(for_episodes(agent), player):
            treeplex = self._game.treeplexes[player]
            behavior = fixed.behavior()[treeplex.declared_order]
            return thresholds(np.append(1, behavior[1:]), np.append(1, treeplex.widths))
        return AskedLearner(Agent(self._game, player, agent), *place)

    def _lineup(self, agents: Any, seating: Seating) -> _Lineup:
        try:
            lineup = _Lineup(one_for_each(self._players, agents))
        except InputError as error:
            if callable(agents):  # It makes the opponents, and has failed.
                raise
            seats = "With a random seat, give one for every seat. " * self._any_seat
            raise InputError(
                f"{error} {seats}To draw one for each episode, give lrl_envs.Pool([...])."
            ) from None
        for player, agent in lineup.given.items():
            if isinstance(opponent := self._opponent(agent, player, seating), Asked):
                lineup.asked[player] = opponent
            else:
                lineup.fixed[player] = opponent
        return lineup

    def _meant(self, listed: list[Any]) -> Any:
        """A list is in seat order, or else a pool. Where it could be both, it is refused."""
        if self._any_seat and not all(isinstance(each, EpisodePlayer) for each in listed):
            raise InputError(
                "With a random seat, a list of opponents could mean two things. To draw one for "
                "each episode, give lrl_envs.Pool([...]). To put one in every seat, give a tuple."
            )
        return Pool(listed) if len(self._players) == 1 < len(listed) else listed

    def replace(self, opponents: Any) -> None:
        """Seat `opponents` in every episode that begins from now on."""
        if isinstance(opponents, list) and not is_vector(opponents):
            opponents = self._meant(opponents)
        pool = opponents if isinstance(opponents, Pool) else Pool([opponents])
        seating = Seating(self._game)
        new = [self._lineup(each, seating) for each in pool.members]
        self.is_pool, self._weights = pool is opponents, pool.weights
        playing, self._episodes.lineup[:] = np.unique(self._episodes.lineup, return_inverse=True)
        old = [self._lineups[each] for each in playing] if self._lineups else []
        self._lineups, self._current = old + new, new
        self._asked = [
            (number, each)
            for number, lineup in enumerate(self._lineups)
            for each in lineup.asked.values()
        ]
        self.lineups = self._tabulated(np.append(np.zeros(len(old)), pool.weights))

    def _tabulated(self, shares: Floats) -> Lineups:
        tables, size = [self._tree.chance], len(self._tree.chance)
        start = np.tile([ASKED] * self._game.num_players + [0, NO_ONE], (len(shares), 1))
        for number, lineup in enumerate(self._lineups):
            for player, table in lineup.fixed.items():
                start[number, player], size = size, size + len(table)
                tables.append(table)
        drawn = thresholds(shares, np.array([len(shares)]))
        return Lineups(len(shares), drawn, start, np.concatenate(tables))

    def seated(self) -> tuple[Any, ...] | Pool:
        """What `replace` was given, by seat, with an agent in place of each learner's spec."""
        members = [lineup.seated() for lineup in self._current]
        return Pool(members, self._weights) if self.is_pool else members[0]

    def members(self) -> Ints:
        """Each episode's place in the pool, or -1 if its opponents have since been replaced."""
        return np.maximum(self._episodes.lineup - (len(self._lineups) - len(self._current)), -1)

    def start_afresh(self) -> None:
        """Make anew each agent that came from a spec, unless it is still new."""
        for lineup in self._current:
            for player, asked in lineup.asked.items():
                spec = lineup.given[player]
                if (
                    isinstance(asked, AskedLearner)
                    and asked.agent is not spec
                    and asked.agent.episodes
                ):
                    asked.agent = Agent(self._game, player, spec)

    def answer(self) -> bool:
        """Make the moves that episodes are waiting for, and say whether there were any."""
        episodes, tree = self._episodes, self._tree
        if not (self._asked and len(waiting := np.flatnonzero(episodes.waiting))):
            return False
        lineups, movers = episodes.lineup[waiting], tree.mover(episodes.node[waiting])
        for number, asked in self._asked:
            if len(envs := waiting[(lineups == number) & (movers == asked.player)]):
                nodes = episodes.node[envs]
                episodes.node[envs] = tree.nodes[nodes, FIRST_CHILD] + asked.choose(envs, nodes)
        return True

    def end(self) -> None:
        """Show the learners the episodes that are over."""
        episodes = self._episodes
        for number, asked in self._asked:
            ended = episodes.over & (episodes.lineup == number) & (episodes.seat != asked.player)
            if ended.any():
                asked.end(np.flatnonzero(ended))

    def abandon(self, chosen: Flags) -> None:
        for _, asked in self._asked:
            asked.abandon(np.flatnonzero(chosen))
