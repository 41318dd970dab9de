"""`Agent`: the episode learner as an `rl_agent.AbstractAgent`."""

import struct
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from open_spiel.python import rl_agent
from open_spiel.python.rl_environment import StepType

from lrl_agents.episodes.agents.checks import never_observed
from lrl_agents.episodes.agents.episode import key_of
from lrl_agents.episodes.agents.open_episodes import OpenEpisodes
from lrl_agents.episodes.agents.player import EpisodePlayer
from lrl_agents.episodes.agents.successors import legal_actions
from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.moves import NO_ACTION, SIMULTANEOUS
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.referee.games import GameSource

_FIRST, _LAST = StepType.FIRST, StepType.LAST


def _key(tensor: Sequence[float], legal: Sequence[int]) -> int:
    return key_of(struct.pack(f"<{len(tensor)}f", *tensor), legal)


class Agent(EpisodePlayer, rl_agent.AbstractAgent):
    """Learns in OpenSpiel's `rl_environment` loop, from its own observations and rewards alone.

    Step it at each of its turns and at the end of each episode. Its return is the sum of the
    rewards that it is shown, so in a game that pays along the way, show it every time step.
    """

    interface = "openspiel"
    source: GameSource

    @cached_property
    def _tensors(self) -> dict[str, int]:
        """The size of each kind. An environment sends either, and does not say which."""
        game, kinds = self.source.openspiel, ("information_state_tensor", "observation_tensor")
        provided = [kind for kind in kinds if getattr(game.get_type(), f"provides_{kind}")]
        if not provided:
            raise InputError(f"{title(game)} has no tensors to show an OpenSpiel agent.")
        return {kind: getattr(game, f"{kind}_size")() for kind in provided}

    @cached_property
    def _num_actions(self) -> int:
        return self.source.openspiel.num_distinct_actions()

    def _keys_at(self, state: Any) -> list[int]:
        legal = legal_actions(state, self.player_id)
        return [_key(getattr(state, kind)(self.player_id), legal) for kind in self._tensors]

    def _read(self, seen: dict[str, Any], legal: Sequence[int]) -> int:
        if len(tensor := seen["info_state"][self.player_id]) not in self._tensors.values():
            raise never_observed(self.player_id, title(self.source.openspiel))
        return _key(tensor, legal)

    def step(self, time_step: Any, is_evaluation: bool = False) -> Any:
        """A `StepOutput`. Its action is None at the end, and on another player's turn."""
        return self._step(self._open, time_step, is_evaluation)

    def _step(self, episodes: OpenEpisodes, time_step: Any, is_evaluation: bool = False) -> Any:
        try:
            seen, rewards, kind = time_step.observations, time_step.rewards, time_step.step_type
        except AttributeError:
            raise InputError(
                f"step takes one OpenSpiel TimeStep, not {type(time_step).__name__}. Give it a "
                "vector environment's one by one. In PettingZoo, use lrl_envs.Agent."
            ) from None
        player = self.player_id
        reward = rewards[player] if rewards is not None else 0.0
        if kind is _LAST:
            self._finish(episodes, lambda: self._read(seen, ()), reward, is_evaluation)
            return rl_agent.StepOutput(None, [])
        mover, legal = seen["current_player"], seen["legal_actions"][player]
        if mover not in (player, SIMULTANEOUS) or not len(legal):
            if kind is _FIRST:
                episodes.begin(is_evaluation, self._successors)
            self._wait(episodes, lambda: self._read(seen, ()), reward, is_evaluation)
            return rl_agent.StepOutput(NO_ACTION if mover == SIMULTANEOUS else None, [])
        key = self._read(seen, legal)
        if kind is None:  # `RLAgentPolicy` asks in any order.
            action, weights = self._answer(key, legal)
        else:
            if time_step.discounts and not self._successors:  # Each environment has one such list.
                episodes.hear(time_step.discounts, is_evaluation)
            begins = kind is _FIRST
            action, weights = self._decide(episodes, key, legal, reward, is_evaluation, begins)
        probabilities, total = np.zeros(self._num_actions), sum(weights)
        for each, weight in zip(legal, weights, strict=True):
            probabilities[each] = weight / total
        return rl_agent.StepOutput(action, probabilities)
