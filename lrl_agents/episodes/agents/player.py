"""One seat's side of its episodes: what OpenSpiel's and PettingZoo's agents have in common."""

import copy
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import pyspiel

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.files import PathLike
from lrl_agents._support.specs import Spec, parse_agent
from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.episodes.agents.checks import checked_batch, checked_reward, never_observed
from lrl_agents.episodes.agents.episode import Episode
from lrl_agents.episodes.agents.files import write_agent
from lrl_agents.episodes.agents.off_tree import OffTree, ReplayingPolicy
from lrl_agents.episodes.agents.on_tree import OnTree
from lrl_agents.episodes.agents.open_episodes import OpenEpisodes
from lrl_agents.episodes.agents.successors import Successors
from lrl_agents.errors import InputError, unknown_name, whole_number
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.interop.loading import GameLike
from lrl_agents.interop.openspiel.policy import TreeplexPolicy, behavior_of
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.learners.episodes import EpisodeLearner, for_episodes
from lrl_agents.learners.path_step import MOVE
from lrl_agents.learners.paths import MOST_OBSERVATIONS, PathLearner
from lrl_agents.play.policies import policy_of
from lrl_agents.play.run import DEFAULT_AGENT, Run
from lrl_agents.play.seats import AgentLike, Seat, Seating
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.sampling import Stream, draw, random_stream, seat_number

_LONGEST_FIRST_EPISODE = 2_000
_ENDS_PER_CHECK = 8
_CACHES = ("_rules", "_rehearsal", "_lock")


def needs_no_tree(agent: AgentLike) -> bool:
    return isinstance(agent, str) and parse_agent(agent) == Spec(DEFAULT_AGENT, {})


def shows_whole_state(game: Any) -> bool:
    kind = game.get_type()
    return (
        kind.information == pyspiel.GameType.Information.PERFECT_INFORMATION
        and kind.dynamics == pyspiel.GameType.Dynamics.SEQUENTIAL
    )


class Handle(CopiedWhole):
    """An agent's place in one environment. It has an episode of its own, and teaches the agent.

    Each may be in a thread of its own.
    """

    def __init__(self, agent: "EpisodePlayer") -> None:
        self.agent, self._open = agent, OpenEpisodes(agent.player_id, alone=True)

    def step(self, *arguments: Any, **options: Any) -> Any:
        """Takes and returns what the agent's `step` does."""
        with self.agent._lock:
            return self.agent._step(self._open, *arguments, **options)

    def restart(self) -> None:
        """Forget the episode in progress, and learn nothing from it."""
        self._open.restart()


class EpisodePlayer(CopiedWhole, ABC):
    """Turns observations into a learner's decisions, and its strategy into actions.

    By default it learns with a `PathLearner`, which needs no compiled game. Otherwise `agent` is
    whatever a seat of `train` takes, and `start` is a run or a policy to begin with; for it,
    `handover`, `batch` and `exploration`, see `EpisodeLearner`. `evaluation` names the policy
    that it plays while it is being evaluated: "average" or "current".
    """

    interface: str
    """What a saved agent calls this class."""
    _is_wrapped = False
    """Whether its environment may show other observations than its game's."""
    _has_moved = False

    def __init__(
        self,
        game: GameLike,
        player_id: int,
        agent: AgentLike = DEFAULT_AGENT,
        seed: int | None = None,
        *,
        start: Any = None,
        handover: int | None = None,
        batch: int | None = None,
        exploration: float | None = None,
        evaluation: str = "average",
        max_observations: int = MOST_OBSERVATIONS,
    ) -> None:
        source = GameSource(
            finite(game, "Learning from episodes") if isinstance(game, Game) else game
        )
        player = seat_number(player_id, source.openspiel.num_players())
        if isinstance(agent, Run):
            raise InputError(
                "To learn on from a run, pass start=run. "
                "To play it unchanged, pass run.average_policy() as the agent."
            )
        options = {"start": start, "handover": handover, "batch": batch, "exploration": exploration}
        learner: PathLearner | EpisodeLearner
        if needs_no_tree(agent) and all(each is None for each in options.values()):
            seat = None
            learner = PathLearner(not shows_whole_state(source.openspiel), max_observations)
        else:
            seat = Seating(source.compiled).seat(for_episodes(agent), player)
            if start is not None:
                options["start"] = behavior_of(source.compiled, policy_of(start), player)
            learner = EpisodeLearner(seat.learner, **options)
        self._set_up(source, player, learner, seat, seed, evaluation)
        self._spec: str | None = agent if isinstance(agent, str) else None

    def _set_up(
        self,
        source: GameSource | None,
        player: int,
        learner: PathLearner | EpisodeLearner,
        seat: Seat | None,
        seed: int | None,
        evaluation: str,
    ) -> None:
        if evaluation not in ("average", "current"):
            raise unknown_name("evaluation policy", str(evaluation), ("average", "current"))
        self.source, self.player_id, self.learner, self._seat = source, player, learner, seat
        self._spec = DEFAULT_AGENT
        self._play = (
            OffTree(source, player, learner)
            if isinstance(learner, PathLearner)
            else OnTree(self.game, player, learner)
        )
        self._evaluation = evaluation
        # Evaluation draws from a stream of its own, so it leaves training exactly as it was.
        self.stream: Stream = random_stream(seed, f"train {player}")
        """Where its random choices come from while it trains."""
        self._evaluation_stream: Stream = random_stream(seed, f"evaluate {player}")
        markov = source is not None and shows_whole_state(source.openspiel)
        self._open = OpenEpisodes(player, alone=False, markov=markov)
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _CACHES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __repr__(self) -> str:
        place = title(self.source.openspiel) if self.source else "a foreign environment"
        return f"<Agent for player {self.player_id} of {place}, after {self.episodes:,} episodes>"

    @abstractmethod
    def _keys_at(self, state: Any) -> Sequence[int]:
        """The key of its observation at `state`, for each kind that it may be given."""

    @abstractmethod
    def _step(self, episodes: OpenEpisodes, *arguments: Any, **options: Any) -> Any:
        """`step`, in one of these episodes."""

    @cached_property
    def _rules(self) -> Successors | None:
        if self.source is None:
            return None
        game = self.source.openspiel
        return Successors(game, self.player_id, self._keys_at, shows_whole_state(game))

    @property
    def _successors(self) -> Successors | None:
        return rules if (rules := self._rules) and rules.usable else None

    @property
    def game(self) -> FiniteGame:
        """The compiled game. The default learner compiles it only when this is asked for."""
        if self.source is None:
            raise InputError(
                "This agent was made for an environment, and knows no game tree. "
                "Step it in that environment, with is_evaluation=True to measure it."
            )
        return self.source.compiled

    @property
    def episodes(self) -> int:
        """How many episodes it has learned from."""
        return self.learner.episodes

    @property
    def max_observations(self) -> int | None:
        """The most that it may learn about. None for a learner of the compiled game."""
        return self.learner.max_observations if isinstance(self.learner, PathLearner) else None

    @max_observations.setter
    def max_observations(self, most: int) -> None:
        if not isinstance(self.learner, PathLearner):
            raise InputError("A learner of the compiled game has no limit on its observations.")
        self.learner.max_observations = whole_number("max_observations", most, 1)

    def handle(self) -> Handle:
        """An object with this agent's `step`, for one of several environments."""
        return Handle(self)

    def restart(self) -> None:
        """Forget the episodes in progress, and learn nothing from them. Handles keep theirs."""
        self._open.restart()

    def save(self, path: PathLike) -> None:
        """Write one file, from which `load_agent` gives an agent that goes on exactly alike."""
        with self._lock:
            write_agent(self, path)

    def require_training(self) -> None:
        """Refuse to measure a built-in learner that has not learned. A factory's may have."""
        if self._spec and self.learner.is_untrained:
            raise InputError(
                f"Player {self.player_id} ({self._spec}) has not learned anything yet, so "
                "is_evaluation would measure only its first guess. Train it first: play episodes "
                "without is_evaluation, step it with the final result of each, and then evaluate "
                "those agents. Or seat a run of lrl.train."
            )

    def _warn_if_no_end_came(self) -> None:
        if self._has_moved and not self.episodes:
            warnings.warn(
                f"Player {self.player_id} was not shown the end of any episode, so it has learned "
                "nothing. Step every agent with the final result.",
                stacklevel=3,
            )

    def _policy(self, average: bool) -> Any:
        try:
            game = self.game
        except InputError:
            if self.source is None or not isinstance(self.learner, PathLearner):
                raise
            twin: Any = copy.deepcopy(self)
            place = self.source.openspiel, self.player_id
            return ReplayingPolicy(*place, twin.learner, average, twin._keys_at)
        behavior = self._play.behavior(average, self._keys_at)
        return TreeplexPolicy.of_player(game, self.player_id, behavior)

    def average_policy(self) -> Any:
        """A snapshot of this seat's average strategy. It answers for no other seat."""
        self._warn_if_no_end_came()
        with self._lock:
            return self._policy(True)

    def current_policy(self) -> Any:
        """A snapshot of this seat's current strategy. It answers for no other seat."""
        self._warn_if_no_end_came()
        with self._lock:
            return self._policy(False)

    def evaluated_policy(self) -> Any:
        """A snapshot of what it plays under `is_evaluation`, as an OpenSpiel policy."""
        self.require_training()
        return EpisodePlayer._policy(self, self._evaluation == "average")

    def sampling(self) -> tuple[Floats, Ints]:
        """`(p, starts)`: it trains with action `k` of infoset `j` at the chance `p[starts[j] + k]`.

        Infosets are the compiled game's. Both arrays are only to be read, and only until it learns.
        """
        self.game  # noqa: B018 - an agent that has none is refused.
        return self._play.sampling(self._keys_at)

    def learn_from(self, sequences: Ints, probabilities: Floats, returns: Floats) -> None:
        """Learn from finished episodes, each a row of its declared sequences padded with 0.

        `probabilities` are those that `sampling` gave each of these actions when it was drawn.
        """
        tree = self.game.treeplexes[self.player_id]
        sequences, probabilities, returns = checked_batch(tree, sequences, probabilities, returns)
        if len(returns):
            with self._lock:
                self._play.learn_from(sequences, probabilities, returns, self._keys_at)

    def _answer(self, key: int, legal: Sequence[int]) -> tuple[int, list[float]]:
        """`_decide`, as under evaluation, for an observation that belongs to no episode."""
        self.require_training()
        average = self._evaluation == "average"
        weights = self._play.choices(None, key, len(legal), average, self._keys_at)[1]
        return legal[draw(self._evaluation_stream, weights)], weights

    def _decide(
        self,
        episodes: OpenEpisodes,
        key: int,
        legal: Sequence[int],
        reward: float,
        evaluating: bool,
        begins: bool = False,
    ) -> tuple[int, list[float]]:
        """The action, and weights in proportion to the legal ones' probabilities."""
        reward, successors = checked_reward(reward), self._successors
        if evaluating and self._spec and self.learner.is_untrained:
            if self._has_moved:
                self.require_training()
            # OpenSpiel's examples measure their agents before the first episode too.
            warnings.warn(f"Player {self.player_id} is being evaluated untrained.", stacklevel=4)
        episode = episodes.take_to_move(key, reward, evaluating, successors, begins)
        try:
            if evaluating or episode.evaluating:
                episode.evaluating = True
                average, stream = self._evaluation == "average", self._evaluation_stream
            else:
                self._check_training(episode, key, successors)
                average, stream = None, self.stream
            place, weights = self._play.choices(episode, key, len(legal), average, self._keys_at)
            choice = draw(stream, weights)
            if reward:
                episode.earn(reward)
            episode.moves += place, choice, weights[choice] / sum(weights), 0.0
            if self.source:
                episode.trail += key, legal[choice]
        finally:  # After an error, the same step can be tried again.
            episodes.put_back(episode)
        return legal[choice], weights

    def _check_training(self, episode: Episode, key: int, successors: Successors | None) -> None:
        self._has_moved = True
        if len(episode.moves) == MOVE * _LONGEST_FIRST_EPISODE:
            self._warn_if_no_end_came()
        # A learner of the compiled game looks up every observation anyway.
        if successors and not self._seat and successors.denies(episode.trail, key):
            self._refuse_observation(successors)

    def _refuse_observation(self, successors: Successors) -> None:
        if not self._is_wrapped:
            raise never_observed(self.player_id, title(successors.game))
        successors.usable = False

    def _wait(
        self, episodes: OpenEpisodes, read: Callable[[], int], reward: float, evaluating: bool
    ) -> None:
        """A step at which it has no move. `read` gives the observation's key."""
        if (reward := checked_reward(reward)) and not evaluating:
            episodes.pay(read(), reward, self._successors)

    def _finish(
        self,
        episodes: OpenEpisodes,
        read: Callable[[], int] | None,
        reward: float,
        evaluating: bool,
    ) -> None:
        reward, successors = checked_reward(reward), self._successors
        episode = episodes.take_to_end(read, reward, evaluating, successors)
        if evaluating or episode.evaluating:
            return
        if read and successors and episode.trail and not self.episodes % _ENDS_PER_CHECK:
            key = 0
            with suppress(InputError):  # A loop may show anything at all with the last reward.
                key = read()
            if successors.shows_another_move(episode.trail, key):
                self._refuse_observation(successors)
        episode.earn(reward)
        self._play.learn(episode)
