"""`Agent`: the episode learner as an `rl_agent.AbstractAgent`."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from open_spiel.python import rl_agent

from lrl_agents.adapters.episode_player import EpisodePlayer
from lrl_agents.interop.openspiel.moves import NO_ACTION, SIMULTANEOUS


class Agent(EpisodePlayer, rl_agent.AbstractAgent):
    """Learns in OpenSpiel's `rl_environment` loop, from its own observations and rewards alone.

    Step it at each of its turns and at the end of each episode. Its return is the sum of the
    rewards that it is shown, so in a game that pays along the way, show it every time step.
    """

    @cached_property
    def _num_actions(self) -> int:
        return self.game.openspiel.game.num_distinct_actions()

    def _observations_at(self, infoset: int) -> Iterator[Hashable]:
        # An environment sends either kind of tensor, and does not say which.
        view, player = self.game.openspiel, self.player_id
        state, kind = view.state_at(player, infoset), view.game.get_type()
        legal = tuple(self._infosets.legal_actions(infoset))
        if kind.provides_information_state_tensor:
            yield tuple(state.information_state_tensor(player)), legal
        if kind.provides_observation_tensor:
            yield tuple(state.observation_tensor(player)), legal

    def step(self, time_step: Any, is_evaluation: bool = False) -> Any:
        """A `StepOutput`. Its action is None at the end, and on another player's turn."""
        player, seen = self.player_id, time_step.observations
        if time_step.first():
            self._interrupt()
        reward = time_step.rewards[player] if time_step.rewards is not None else 0.0
        if time_step.last():
            self._finish(reward, is_evaluation)
            return rl_agent.StepOutput(None, [])
        mover = seen["current_player"]
        if mover not in (player, SIMULTANEOUS) or not len(seen["legal_actions"][player]):
            self._return += reward
            return rl_agent.StepOutput(NO_ACTION if mover == SIMULTANEOUS else None, [])
        observed = tuple(seen["info_state"][player]), tuple(seen["legal_actions"][player])
        if time_step.step_type is None:  # `RLAgentPolicy` asks about states in any order.
            action, legal, weights = self._answer(observed)
        else:
            action, legal, weights = self._decide(observed, reward, is_evaluation)
        probabilities, total = np.zeros(self._num_actions), sum(weights)
        for each, weight in zip(legal, weights, strict=True):
            probabilities[each] = weight / total
        return rl_agent.StepOutput(action, probabilities)
