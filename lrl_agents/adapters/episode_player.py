"""One seat's side of an episode: what OpenSpiel's and PettingZoo's agents have in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any

from lrl_agents._support.arrays import Floats
from lrl_agents.adapters.recognition import Recognizer
from lrl_agents.adapters.sampling import draw, random_stream, seat_number
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.games.finite import finite
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.policy import TreeplexPolicy, behavior_of
from lrl_agents.learners.episodes import EpisodeLearner, for_episodes
from lrl_agents.play.run import DEFAULT_AGENT, Run
from lrl_agents.play.seats import AgentLike, Seating


def policy_of(source: Any) -> Any:
    """A run's average policy, or else `source` itself."""
    return source.average_policy() if isinstance(source, Run) else source


class EpisodePlayer(ABC):
    """Turns observations into an `EpisodeLearner`'s infosets, and its strategy into actions.

    `agent` is whatever a seat of `train` takes. `start` is a run or a policy to begin with; for
    it, `handover`, `batch` and `exploration`, see `EpisodeLearner`. `evaluation` names the policy
    that it plays while it is being evaluated: "average" or "current".
    """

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
    ) -> None:
        self.game = finite(load_game(game), "Learning from episodes")
        self.player_id = player = seat_number(player_id, self.game.num_players)
        if evaluation not in ("average", "current"):
            raise unknown_name("evaluation policy", str(evaluation), ("average", "current"))
        if isinstance(agent, Run):
            raise InputError(
                "To learn on from a run, pass start=run. "
                "To play it unchanged, pass run.average_policy() as the agent."
            )
        self.learner = EpisodeLearner(
            Seating(self.game).seat(for_episodes(agent), player).learner,
            start=None if start is None else behavior_of(self.game, policy_of(start), player),
            handover=handover,
            batch=batch,
            exploration=exploration,
        )
        self._tree = self.game.treeplexes[player]
        self._infosets = self.game.openspiel.infosets[player]
        self._recognizer = Recognizer(self.game, player, self._observations_at)
        self._evaluation = evaluation
        self._evaluated: tuple[int, Floats] | None = None
        # Evaluation draws from a stream of its own, so it leaves training exactly as it was.
        self._streams = [random_stream(seed, f"{use} {player}") for use in ("train", "evaluate")]
        self._sequence, self._return, self._evaluating = 0, 0.0, False

    @abstractmethod
    def _observations_at(self, infoset: int) -> Iterable[Hashable]:
        """The observations that this player may be given at `infoset`."""

    @property
    def episodes(self) -> int:
        """How many episodes it has learned from."""
        return self.learner.episodes

    def average_policy(self) -> TreeplexPolicy:
        """A snapshot of this seat's average strategy. It answers for no other seat."""
        return TreeplexPolicy.of_player(self.game, self.player_id, self.learner.average_behavior())

    def current_policy(self) -> TreeplexPolicy:
        """A snapshot of this seat's current strategy. It answers for no other seat."""
        return TreeplexPolicy.of_player(self.game, self.player_id, self.learner.current_behavior())

    def restart(self) -> None:
        """Forget the episode in progress, and learn nothing from it."""
        self._sequence, self._return, self._evaluating = 0, 0.0, False

    def _interrupt(self) -> None:
        if self._sequence and not self._evaluating:
            warnings.warn(
                f"Player {self.player_id} was not shown the end of an episode, so it learned "
                "nothing from it. Step every agent with the final result, or call restart().",
                stacklevel=4,
            )
        self.restart()

    def _decide(
        self, observed: Hashable, reward: float, evaluating: bool
    ) -> tuple[int, list[int], list[float]]:
        """The chosen action, the legal ones, and weights in proportion to their probabilities."""
        infoset = self._recognizer.find(self._sequence, observed)
        # Evaluation loops often leave out the last step, so this may be a new episode.
        if infoset is None and (infoset := self._recognizer.find(0, observed)) is not None:
            self._interrupt()
        if infoset is None:
            raise self._unknown()
        self._return += reward
        self._evaluating |= evaluating  # An episode that was evaluated in part teaches nothing.
        choice, legal, weights = self._choose(infoset, self._evaluating)
        self._sequence = self._infosets.span(infoset).start + choice
        return legal[choice], legal, weights

    def _answer(self, observed: Hashable) -> tuple[int, list[int], list[float]]:
        """`_decide` under evaluation, for an observation that belongs to no episode."""
        if (infoset := self._recognizer.find(None, observed)) is None:
            raise self._unknown()
        choice, legal, weights = self._choose(infoset, True)
        return legal[choice], legal, weights

    def _unknown(self) -> InputError:
        return InputError(
            f"Player {self.player_id} of {self.game.name} never gets this observation after "
            "the moves that it chose. The environment must run the same game, with the same "
            "parameters, and must play the actions that the agent returns."
        )

    def _choose(self, infoset: int, evaluating: bool) -> tuple[int, list[int], list[float]]:
        strategy = self._evaluated_behavior() if evaluating else self.learner.played
        weights = strategy[self._tree.sequences(infoset)].tolist()
        choice = draw(self._streams[evaluating], weights)
        return choice, self._infosets.legal_actions(infoset), weights

    def _evaluated_behavior(self) -> Floats:
        if self._evaluated is None or self._evaluated[0] != self.episodes:
            average = self._evaluation == "average"
            behavior = self.learner.average_behavior if average else self.learner.current_behavior
            self._evaluated = self.episodes, behavior()
        return self._evaluated[1]

    def _finish(self, reward: float, evaluating: bool) -> None:
        sequence, total = self._sequence, self._return + reward
        learns = not (evaluating or self._evaluating)
        self.restart()
        if learns:
            self.learner.observe_episode(sequence, total)
