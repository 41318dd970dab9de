"""The opponents of a vector environment that have no fixed policy, and so move in Python."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyspiel

from lrl_agents._support.arrays import Floats, Ints, spans
from lrl_agents.episodes.agents.player import EpisodePlayer
from lrl_agents.episodes.seats import check_bot_seat
from lrl_agents.episodes.vector.lockstep import Episodes
from lrl_agents.errors import InputError, cause_of
from lrl_agents.referee.networks import answer_of, legal_probabilities
from lrl_agents.referee.observations import Observation
from lrl_agents.referee.referee import illegal_action, whole_action
from lrl_agents.referee.tree import CHOICE, RETURNS, TURN, WIDTH, Tree, thresholds


class Asked(ABC):
    """An opponent that Python must ask for its moves. `envs` are the numbers of environments."""

    def __init__(self, agent: Any, player: int, game: Any, tree: Tree, episodes: Episodes) -> None:
        self.agent, self.player = agent, player
        self._game, self._tree, self._episodes = game, tree, episodes

    @abstractmethod
    def choose(self, envs: Ints, nodes: Ints) -> Ints:
        """The place of each action among the legal ones."""

    def end(self, envs: Ints) -> None:  # noqa: B027
        """These episodes are over."""

    def abandon(self, envs: Ints) -> None:  # noqa: B027
        """These episodes were cut short by a reset."""

    def _draw(self, envs: Ints, widths: Ints, probabilities: Floats) -> Ints:
        passed = thresholds(probabilities, widths) <= np.repeat(self._episodes.luck[envs], widths)
        return np.add.reduceat(passed, np.cumsum(widths) - widths, dtype=np.int64)

    def _places(self, nodes: Ints, actions: Ints) -> Ints:
        tree = self._tree
        known = actions.astype(np.int64).clip(0, tree.masks.shape[1] - 1)
        places = tree.places[tree.nodes[nodes, TURN], known]
        # A forfeit by an opponent would pass for the open seat's own result.
        if (illegal := (places < 0) | (known != actions)).any():
            node, action = nodes[illegal][0], actions[illegal][0]
            raise illegal_action(self.player, action, tree.history(node), tree.legal(node))
        return places


class AskedFunction(Asked):
    """A function from a batch of observations to probabilities or actions, or from one to one."""

    _takes_batches: bool | None = None

    def _action(self, seen: Observation, row: int) -> int:
        return whole_action(self.player, self.agent({name: seen[name][row] for name in seen}))

    def _answers_a_batch(self, node: Ints) -> bool:
        """A batch of one tells them apart, since no slip of an index gives that shape."""
        try:
            answer = answer_of(self.agent, self._tree.observations(node, self.player))
        except Exception as error:
            try:
                self._action(self._tree.observations(node, self.player), 0)
            except Exception as other:
                error.add_note(f"Given one observation in place of a batch: {cause_of(other)}")
                raise error from None
            return False
        return answer.ndim > 1 or answer.shape == (1,)

    def choose(self, envs: Ints, nodes: Ints) -> Ints:
        if self._takes_batches is None:
            self._takes_batches = self._answers_a_batch(nodes[:1])
        seen = self._tree.observations(nodes, self.player)
        if not self._takes_batches:
            actions = [self._action(seen, row) for row in range(len(nodes))]
            return self._places(nodes, np.array(actions))
        answer = answer_of(self.agent, seen)
        if answer.shape == nodes.shape and answer.dtype.kind in "iu":
            return self._places(nodes, answer)
        probabilities = legal_probabilities(answer, self._tree, nodes)
        return self._draw(envs, self._tree.nodes[nodes, WIDTH], probabilities)


class AskedBot(Asked):
    """It is restarted at each state, since its turns in different episodes come mixed."""

    _has_moved = False

    def _action(self, node: int) -> int:
        state = self._tree.state(self._game, node)
        try:
            self.agent.restart_at(state)
        except pyspiel.SpielError:
            raise InputError(
                f"{type(self.agent).__name__} has no restart_at, so it cannot play many episodes "
                "at once. Seat it in single_agent_env."
            ) from None
        if not self._has_moved:
            check_bot_seat(self.agent, state, self.player)
            self._has_moved = True
        return whole_action(self.player, self.agent.step(state))

    def choose(self, envs: Ints, nodes: Ints) -> Ints:
        return self._places(nodes, np.array([self._action(node) for node in nodes]))


class AskedLearner(Asked):
    """One agent, which learns from the episodes of all the environments."""

    agent: EpisodePlayer

    def __init__(self, agent: Any, player: int, game: Any, tree: Tree, episodes: Episodes) -> None:
        super().__init__(agent, player, game, tree, episodes)
        self._moves = np.zeros(len(episodes.node), np.int64)
        self._sequences = np.zeros((len(episodes.node), 1), np.int64)
        self._chances = np.zeros(self._sequences.shape)

    def choose(self, envs: Ints, nodes: Ints) -> Ints:
        probabilities, starts = self.agent.sampling()
        rows, moves = self._tree.nodes.take(nodes, 0), self._moves[envs]
        firsts, widths = rows[:, CHOICE], rows[:, WIDTH]
        starts = starts[self.agent.game.treeplexes[self.player].starts.searchsorted(firsts)]
        chosen = self._draw(envs, widths, probabilities[spans(starts, widths)])
        if moves.max() == self._sequences.shape[1]:
            self._sequences = np.pad(self._sequences, ((0, 0), (0, 1)))
            self._chances = np.pad(self._chances, ((0, 0), (0, 1)))
        self._sequences[envs, moves] = firsts + chosen
        self._chances[envs, moves] = probabilities[starts + chosen]
        self._moves[envs] += 1
        return chosen

    def end(self, envs: Ints) -> None:
        rows = self._tree.nodes[self._episodes.node[envs], RETURNS]
        returns = self._tree.returns[rows, self.player]
        self.agent.learn_from(self._sequences[envs], self._chances[envs], returns)
        self.abandon(envs)

    def abandon(self, envs: Ints) -> None:
        self._moves[envs] = self._sequences[envs] = 0
