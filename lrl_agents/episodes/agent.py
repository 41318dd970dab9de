"""`Agent`: the episode learner for PettingZoo's and Gymnasium's loops."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from lrl_agents.adapters.episode_player import EpisodePlayer
from lrl_agents.episodes.games import GameSource
from lrl_agents.episodes.observations import Observation
from lrl_agents.episodes.referee import Referee
from lrl_agents.errors import InputError


class Agent(EpisodePlayer):
    """Learns in one seat of `env`, `parallel_env` or `single_agent_env`.

    It is built like `lrl_agents.Agent`, and learns in the same way.
    """

    @cached_property
    def _rehearsal(self) -> Referee:
        return Referee(GameSource(self.game))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_rehearsal"}

    def _observation_key(self, observation: Observation) -> Hashable:
        observer = self._rehearsal.observer
        try:
            vector = np.asarray(observation["observation"], np.float32)
            mask = np.asarray(observation["action_mask"], np.int8)
        except (KeyError, IndexError, TypeError, ValueError):
            raise InputError(
                "An observation must be a dict with the arrays 'observation' and 'action_mask'."
            ) from None
        if observer.has_information_state and vector.shape == (observer.size,):
            # The recalled moves may tell apart histories that the game puts in one infoset.
            vector = vector[: observer.present_size]
        return vector.tobytes(), mask.tobytes()

    def _observations_at(self, infoset: int) -> Iterator[Hashable]:
        tensor_size = self._rehearsal.observer.tensor_size
        self._rehearsal.follow(self._infosets.history(infoset))
        observation = self._rehearsal.observe(self.player_id)
        yield self._observation_key(observation)
        without_recall = observation["observation"][:tensor_size]
        yield self._observation_key(observation | {"observation": without_recall})

    def step(
        self,
        observation: Observation,
        reward: float = 0.0,
        done: bool = False,
        *,
        is_evaluation: bool = False,
    ) -> int | None:
        """The action, given what it has earned since the last call.

        None when it has no move to make, and when `done`, which it must be shown in order to learn.
        """
        if done:
            self._finish(reward, is_evaluation)
            return None
        observed = self._observation_key(observation)
        if not np.any(observation["action_mask"]):
            self._return += reward
            return None
        return self._decide(observed, reward, is_evaluation)[0]
