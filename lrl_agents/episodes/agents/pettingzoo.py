"""`Agent`: the episode learner for PettingZoo's and Gymnasium's loops."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from lrl_agents.episodes.agents.checks import never_observed
from lrl_agents.episodes.agents.episode import key_of
from lrl_agents.episodes.agents.foreign import Foreign, ObservedPolicy
from lrl_agents.episodes.agents.open_episodes import OpenEpisodes
from lrl_agents.episodes.agents.player import EpisodePlayer, shows_whole_state
from lrl_agents.episodes.agents.successors import legal_actions
from lrl_agents.errors import InputError, flag, unknown_name
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.learners.paths import MOST_OBSERVATIONS, PathLearner
from lrl_agents.referee.referee import Referee


def _is_many(ended: Any) -> bool:
    return isinstance(ended, dict | list) or getattr(ended, "size", 1) != 1


class Agent(EpisodePlayer):
    """Learns in one seat of `env`, `parallel_env` or `single_agent_env`.

    It is built like `lrl_agents.Agent`, and learns in the same way. `for_env` makes one for any
    other PettingZoo environment.
    """

    interface = "pettingzoo"
    _foreign: Foreign | None = None

    @classmethod
    def for_env(
        cls,
        env: Any,
        name: Any,
        seed: int | None = None,
        *,
        recall: bool = True,
        evaluation: str = "average",
        max_observations: int = MOST_OBSERVATIONS,
    ) -> Self:
        """An agent for the seat `name` of an AEC or Parallel environment with discrete actions.

        Without `recall`, it takes each observation for all that matters of the past.
        """
        if not (hasattr(env, "possible_agents") and callable(getattr(env, "action_space", None))):
            raise InputError(
                "for_env takes a PettingZoo environment, with possible_agents and "
                f"action_space(name), not {type(env).__name__}."
            )
        if name not in (names := list(env.possible_agents)):
            raise unknown_name("agent", str(name), map(str, names))
        player, recall = names.index(name), flag("recall", recall)
        referee = getattr(bare := getattr(env, "unwrapped", env), "_referee", None)
        is_ours = isinstance(referee, Referee) and all(
            getattr(env, space)(name) is getattr(bare, space)(name)
            for space in ("observation_space", "action_space")
        )
        agent, source = cls.__new__(cls), referee.source if referee and is_ours else None
        recall &= not (source and shows_whole_state(source.openspiel))
        agent._set_up(source, player, PathLearner(recall, max_observations), None, seed, evaluation)
        agent._is_wrapped = env is not bare
        if not source:
            agent._foreign = Foreign.of(env, name)
        return agent

    @cached_property
    def _rehearsal(self) -> Referee:
        assert self.source is not None
        return Referee(self.source)

    @cached_property
    def _sizes(self) -> dict[int, int]:
        """By the size of an observation, with recall and without, how much of it is its key.

        The recalled moves would keep apart histories that can share what they learn, or that the
        game puts in one infoset.
        """
        observer = self._rehearsal.observer
        enough = observer.has_information_state or not observer.public
        enough |= isinstance(self.learner, PathLearner) and observer.tensor_size > 0
        with_recall = {observer.size: observer.present_size if enough else observer.size}
        return with_recall | {observer.tensor_size: observer.tensor_size}

    def _keys_at(self, state: Any) -> list[int]:
        player, referee = self.player_id, self._rehearsal
        if max(sizes := self._sizes.values()) > referee.observer.present_size:
            referee.follow(state.history())
            vector = referee.observe(player)["observation"]
        else:
            vector = np.frombuffer(referee.observer.present(state, player), np.float32)
        legal = legal_actions(state, player)
        return [key_of(vector[:size].tobytes(), legal) for size in dict.fromkeys(sizes)]

    def _read(self, observation: Any, info: Mapping[str, Any] | None) -> tuple[int, list[int]]:
        if self._foreign:
            return self._foreign.read(observation, info)
        try:
            vector = np.asarray(observation["observation"], np.float32)
            legal = np.asarray(observation["action_mask"]).nonzero()[0].tolist()
        except (KeyError, IndexError, TypeError, ValueError):
            raise InputError(
                "An observation must be a dict with the arrays 'observation' and 'action_mask'. "
                "For an environment that is not ours, make the agent with Agent.for_env."
            ) from None
        if vector.ndim != 1 or (size := self._sizes.get(len(vector))) is None:
            raise never_observed(self.player_id, title(self._rehearsal.game))
        return key_of(vector[:size].tobytes(), legal), legal

    def _policy(self, average: bool) -> Any:
        if self._foreign and isinstance(self.learner, PathLearner):
            return ObservedPolicy(*copy.deepcopy((self._foreign, self.learner)), average)
        return super()._policy(average)

    def step(
        self,
        observation: Any,
        reward: float = 0.0,
        done: bool = False,
        truncated: bool = False,
        info: Mapping[str, Any] | None = None,
        *,
        terminated: bool = False,
        is_evaluation: bool = False,
    ) -> Any:
        """The action, given what it has earned since the last call: `step(*env.last())`.

        None when it has no move to make, and at the end, which it must be shown in order to learn.
        `terminated` is PettingZoo's name for `done`.
        """
        arguments = observation, reward, done, truncated, info
        return self._step(
            self._open, *arguments, terminated=terminated, is_evaluation=is_evaluation
        )

    def _step(
        self,
        episodes: OpenEpisodes,
        observation: Any,
        reward: float = 0.0,
        done: bool = False,
        truncated: bool = False,
        info: Mapping[str, Any] | None = None,
        *,
        terminated: bool = False,
        is_evaluation: bool = False,
    ) -> Any:
        if _is_many(done) or _is_many(truncated):
            raise InputError(
                "step takes one agent's observation, reward, terminated, truncated and info, "
                "in that order. Index a Parallel environment's dicts by the agent's name, "
                "and give each of a vector environment's rows to an agent.handle() of its own."
            )
        if info is not None and "action_mask" not in info and not self._successors:
            episodes.hear(info, is_evaluation)  # Most AEC environments keep theirs for an episode.
        if done or truncated or terminated:
            read = None if observation is None else lambda: self._read(observation, info)[0]
            self._finish(episodes, read, reward, is_evaluation)
            return None
        key, legal = self._read(observation, info)
        if not legal:
            self._wait(episodes, lambda: key, reward, is_evaluation)
            return None
        action = self._decide(episodes, key, legal, reward, is_evaluation)[0]
        return self._foreign.action(action) if self._foreign else action
