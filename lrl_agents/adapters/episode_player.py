"""One seat's side of an episode: what OpenSpiel's and PettingZoo's agents have in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.adapters.recognition import Recognizer
from lrl_agents.adapters.sampling import Stream, draw, random_stream, seat_number
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.games.finite import finite
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.infosets import Infosets
from lrl_agents.interop.openspiel.policy import TreeplexPolicy, behavior_of
from lrl_agents.learners.episodes import EpisodeLearner, for_episodes
from lrl_agents.play.policies import policy_of
from lrl_agents.play.run import DEFAULT_AGENT, Run
from lrl_agents.play.seats import AgentLike, Seating


class EpisodePlayer(CopiedWhole, ABC):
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
        self._spec = agent if isinstance(agent, str) else None
        self.game.openspiel  # noqa: B018 - a game with no OpenSpiel form is refused now.
        self._recognizer = Recognizer(self.game, player)
        self._evaluation = evaluation
        self._evaluated: tuple[int, Floats] | None = None
        # Evaluation draws from a stream of its own, so it leaves training exactly as it was.
        self.stream: Stream = random_stream(seed, f"train {player}")
        """Where its random choices come from while it trains."""
        self._evaluation_stream = random_stream(seed, f"evaluate {player}")
        self.host: object = None
        """A token of the environment that last began an episode with it as an opponent."""
        self._sequence, self._return, self._evaluating = 0, 0.0, False

    @abstractmethod
    def _observations_at(self, infoset: int) -> Iterable[Hashable]:
        """The observations that this player may be given at `infoset`."""

    @property
    def _infosets(self) -> Infosets:
        return self.game.openspiel.infosets[self.player_id]

    def _find(self, sequence: int | None, observed: Hashable) -> int | None:
        return self._recognizer.find(sequence, observed, self._observations_at)

    def require_training(self) -> None:
        """Refuse to measure a built-in learner that has not learned. A factory's may have."""
        if self._spec and self.learner.is_untrained:
            raise InputError(
                f"Player {self.player_id} ({self._spec}) has not learned anything yet, so "
                "is_evaluation would measure only its first guess. Train it first: play episodes "
                "without is_evaluation and then evaluate those agents, or seat a run of lrl.train."
            )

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

    def sampling(self) -> tuple[Floats, Ints]:
        """`(p, starts)`: in training, action `k` of infoset `j` has the chance `p[starts[j] + k]`."""
        tree = self.learner.treeplex
        return tree.normalize(self.learner.played)[tree.declared_order], tree.starts[:-1]

    def learn_from(self, sequences: Ints, probabilities: Floats, returns: Floats) -> None:
        """Learn from finished episodes: a row of declared sequences for each, padded with 0."""
        for path, chances, total in zip(sequences, probabilities, returns, strict=True):
            self.learner.learn(path[path > 0].tolist(), chances[path > 0].tolist(), [total])

    def evaluated_policy(self) -> TreeplexPolicy:
        """A snapshot of what it plays under `is_evaluation`."""
        return TreeplexPolicy.of_player(self.game, self.player_id, self._evaluated_behavior())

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
        infoset = self._find(self._sequence, observed)
        # Evaluation loops often leave out the last step, so this may be a new episode.
        if infoset is None and (infoset := self._find(0, observed)) is not None:
            self._interrupt()
        if infoset is None:
            raise self._unknown()
        evaluating |= self._evaluating  # An episode that was evaluated in part teaches nothing.
        choice, legal, weights = self._choose(infoset, evaluating)
        self._return, self._evaluating = self._return + reward, evaluating
        self._sequence = self._infosets.span(infoset).start + choice
        return legal[choice], legal, weights

    def _answer(self, observed: Hashable) -> tuple[int, list[int], list[float]]:
        """`_decide` under evaluation, for an observation that belongs to no episode."""
        if (infoset := self._find(None, observed)) is None:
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
        weights = strategy[self.game.treeplexes[self.player_id].sequences(infoset)].tolist()
        choice = draw(self._evaluation_stream if evaluating else self.stream, weights)
        return choice, self._infosets.legal_actions(infoset), weights

    def _evaluated_behavior(self) -> Floats:
        if self._evaluated is None or self._evaluated[0] != self.episodes:
            self.require_training()
            average = self._evaluation == "average"
            behavior = self.learner.average_behavior if average else self.learner.current_behavior
            self._evaluated = self.episodes, behavior()
        return self._evaluated[1]

    def _finish(self, reward: float, evaluating: bool) -> None:
        sequence, total = self._sequence, self._return + reward
        learns = not (evaluating or self._evaluating)
        self.restart()
        if learns:
            self.learner.learn(*self._path(sequence), [total])

    def _path(self, sequence: int) -> tuple[list[int], list[float]]:
        tree, played = self.learner.treeplex, self.learner.played
        sequences, chances = [], []
        while sequence:
            infoset = int(tree.starts.searchsorted(sequence, "right")) - 1
            sequences.insert(0, sequence)
            chances.insert(0, played[tree.declared_order[sequence]] / played[tree.parent(infoset)])
            sequence = int(tree.parents[infoset])
        return sequences, chances
