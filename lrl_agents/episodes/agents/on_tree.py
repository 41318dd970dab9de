"""Plays any learner of the compiled game, by finding the infoset behind each observation."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.episodes.agents.checks import never_observed
from lrl_agents.episodes.agents.episode import Episode, KeysAt
from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame
from lrl_agents.learners.episodes import EpisodeLearner
from lrl_agents.learners.path_step import CHOICE, MOVE, PLACE


class OnTree:
    """An observation need only tell apart the infosets that follow the same sequence.

    Those are described when the sequence is first played, so a large game starts at once.
    A move's place is the declared number of its infoset's first sequence.
    """

    def __init__(self, game: FiniteGame, player: int, learner: EpisodeLearner) -> None:
        self._game, self._player, self.learner = game, player, learner
        parents = game.treeplexes[player].parents
        self._by_parent = np.argsort(parents, kind="stable")
        self._parents = parents[self._by_parent]
        self._known: dict[int | None, dict[int, list[int]]] = {}
        self._places: dict[int, tuple[int, Ints]] = {}
        self._behaviors: dict[bool, tuple[int, Floats]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return OnTree, (self._game, self._player, self.learner)

    def _children(self, sequence: int | None) -> Iterable[int]:
        if sequence is None:
            return range(len(self._parents))
        ends = np.array([sequence, sequence + 1], self._parents.dtype)
        return self._by_parent[slice(*self._parents.searchsorted(ends))].tolist()

    def _find(self, sequence: int | None, key: int, keys_at: KeysAt) -> int | None:
        """The infoset after `sequence`, or after any if that is None, that shows `key`."""
        if (known := self._known.get(sequence)) is None:
            known = {}
            for infoset in self._children(sequence):
                for each in set(keys_at(self._game.openspiel.state_at(self._player, infoset))):
                    known.setdefault(each, []).append(infoset)
            self._known[sequence] = known
        if (found := known.get(key)) is None:
            return None
        if len(found) > 1:
            names = self._game.labels[self._player].infosets
            evidence = "observations" if sequence is None else "observations and its own moves"
            raise InputError(
                f"In {self._game.name}, player {self._player} cannot tell {names[found[0]]!r} from "
                f"{names[found[1]]!r}: its {evidence} are the same in both. "
                "Train with lrl.train and play with lrl.Bot, which read the game's strings."
            )
        return found[0]

    def choices(
        self, episode: Episode | None, key: int, width: int, average: bool | None, keys_at: KeysAt
    ) -> tuple[int, list[float]]:
        """The place of the decision and its weights. `average` is None in training."""
        sequence = None
        if episode:
            moves = episode.moves
            sequence = int(moves[PLACE - MOVE] + moves[CHOICE - MOVE]) if moves else 0
        infoset = self._find(sequence, key, keys_at)
        if infoset is None and episode and episode.evaluating:  # Its end may have been left out.
            infoset = self._find(0, key, keys_at)
        if infoset is None:
            raise never_observed(self._player, self._game.name)
        if (where := self._places.get(infoset)) is None:
            tree = self._game.treeplexes[self._player]
            where = self._places[infoset] = (
                int(tree.starts[infoset]),
                tree.sequences(infoset).astype(np.intp),
            )
        strategy = self.learner.played if average is None else self.behavior(average, keys_at)
        return where[0], strategy[where[1]].tolist()

    def behavior(self, average: bool, keys_at: KeysAt) -> Floats:
        learner = self.learner
        if self._behaviors.get(average, [None])[0] != learner.episodes:
            behavior = learner.average_behavior() if average else learner.current_behavior()
            self._behaviors[average] = learner.episodes, behavior
        return self._behaviors[average][1]

    def learn(self, episode: Episode) -> None:
        self.learner.learn(episode.moves)

    def sampling(self, keys_at: KeysAt) -> tuple[Floats, Ints]:
        tree = self.learner.treeplex
        return tree.normalize(self.learner.played)[tree.declared_order], tree.starts[:-1]

    def learn_from(self, sequences: Ints, chances: Floats, returns: Floats, _: KeysAt) -> None:
        for path, drawn, total in zip(
            *map(np.ndarray.tolist, (sequences, chances, returns)), strict=True
        ):
            moves = [
                x
                for move in zip(path, drawn, strict=True)
                if move[0]
                for x in (move[0], 0, move[1], 0)
            ]
            self.learner.learn(moves and [*moves[:-1], total])
