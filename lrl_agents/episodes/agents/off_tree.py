"""Plays the learner that needs no tree, and lays it over the compiled game when that is wanted."""

import warnings
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from open_spiel.python import policy as openspiel_policy

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.episodes.agents.episode import Episode, KeysAt
from lrl_agents.episodes.agents.successors import legal_actions
from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.forms import GameCheck
from lrl_agents.interop.openspiel.moves import replay
from lrl_agents.interop.openspiel.names import is_turn_based_form
from lrl_agents.learners.path_step import PLAY
from lrl_agents.learners.paths import UNKNOWN, Path, PathLearner, after_choice
from lrl_agents.referee.games import GameSource

_MOST_UNKNOWN_IN_A_ROW = 300


class _Infosets(NamedTuple):
    """One player's, in declared order."""

    keys: Ints
    """A row for each kind of observation."""
    depths: Ints
    owners: Ints
    """The infoset of each sequence, and -1 for the empty one."""


_described: WeakKeyDictionary[FiniteGame, dict[Any, _Infosets]] = WeakKeyDictionary()


def _infosets(game: FiniteGame, player: int, keys_at: Any) -> _Infosets:
    known, reader = _described.setdefault(game, {}), (player, keys_at.__func__)
    if reader not in known:
        tree, view = game.treeplexes[player], game.openspiel
        keys = [keys_at(view.state_at(player, each)) for each in range(tree.num_infosets)]
        owners = np.repeat(np.arange(-1, tree.num_infosets), np.append(1, tree.widths))
        depths: list[int] = []
        for above in owners[tree.parents].tolist():
            depths.append(0 if above < 0 else depths[above] + 1)
        table = np.array(keys, np.int64).T if keys else np.zeros((1, 0), np.int64)
        known[reader] = _Infosets(table, np.array(depths, np.int64), owners)
    return known[reader]


class OffTree:
    """`source` is None in a foreign environment."""

    def __init__(self, source: GameSource | None, player: int, learner: PathLearner) -> None:
        self._source, self._player, self.learner = source, player, learner
        self._laid: tuple[Ints, Any, Ints] | None = None
        self._unknown_in_a_row = 0

    def choices(
        self, episode: Episode | None, key: int, width: int, average: bool | None, keys_at: KeysAt
    ) -> tuple[int, list[float]]:
        """The place of the decision and its weights. `average` is None in training."""
        learner = self.learner
        if episode is None:
            node = learner.find_alone(key)
        else:
            if average is not None and not self._source and learner.only_begins(episode, key):
                episode.moves, episode.own = [], 0  # An evaluation's end may have been left out.
            node = learner.follow(episode, key, width, learning=average is None)
        if average is not None and learner.episodes:
            self._note_evaluation(node)
        return node, learner.weights(node, width, average)

    def _note_evaluation(self, node: int) -> None:
        self._unknown_in_a_row = self._unknown_in_a_row + 1 if node == UNKNOWN else 0
        if self._unknown_in_a_row == _MOST_UNKNOWN_IN_A_ROW:
            warnings.warn(
                f"Player {self._player} met none of its last {_MOST_UNKNOWN_IN_A_ROW} observations "
                "in training, so it plays at random. Evaluate it with the same game, wrappers and "
                "kind of observation.",
                stacklevel=6,
            )

    def learn(self, episode: Episode) -> None:
        self.learner.learn(episode)

    @property
    def _game(self) -> FiniteGame:
        assert self._source is not None
        return self._source.compiled

    def _lay(self, keys_at: KeysAt, making: bool) -> tuple[Ints, Any, Ints]:
        """Each infoset's decision, whether that is its own, and each sequence's infoset."""
        game, learner = self._game, self.learner
        tree, (kinds, depths, owners) = (
            game.treeplexes[self._player],
            _infosets(game, self._player, keys_at),
        )
        explained = [learner.share_among(each, depths) for each in kinds]
        keys = kinds[np.argmax(explained)]
        if max(explained) < 0.5:  # A few may come from an episode that it joined halfway.
            raise InputError(
                f"Player {self._player} has learned from observations that {game.name} does not "
                "give, so it has no policy for that game. The environment must run the same game, "
                "with the same parameters and one kind of observation, which no wrapper changes."
            )
        nodes: list[int] = []
        names: list[int | None] = []
        above = owners[tree.parents]
        columns = keys, depths, tree.widths, above, tree.parents - tree.starts[above]
        for key, depth, width, parent, choice in zip(*map(np.ndarray.tolist, columns), strict=True):
            after: int | None = 0
            if depth:
                after = None if (name := names[parent]) is None else after_choice(name, choice)
            node, is_own = (
                learner.meet(key, depth, after, width, patience=0)
                if making
                else learner.find(key, depth, after)
            )
            nodes.append(node)
            names.append(key + after if is_own else None)
        return (
            np.array(nodes, np.int64),
            np.array([name is not None for name in names], bool),
            owners,
        )

    def behavior(self, average: bool, keys_at: KeysAt) -> Floats:
        tree = self._game.treeplexes[self._player]
        pairs = [*zip(self._lay(keys_at, False)[0].tolist(), tree.widths.tolist(), strict=True)]
        rows = {pair: self.learner.weights(*pair, average) for pair in set(pairs)}
        weights = [1.0, *(weight for pair in pairs for weight in rows[pair])]
        return tree.normalize(tree.from_declared(weights))

    def _whole(self, keys_at: KeysAt) -> tuple[Ints, Any, Ints]:
        """Once every infoset has its decision, none changes it."""
        if self._laid is None:
            learner, infosets = self.learner, self._game.treeplexes[self._player].num_infosets
            learner.max_observations = max(learner.max_observations, learner.decisions + infosets)
            nodes, own, owners = self._lay(keys_at, making=True)
            self._laid = nodes + PLAY, own, owners
        return self._laid

    def sampling(self, keys_at: KeysAt) -> tuple[Floats, Ints]:
        starts = self._whole(keys_at)[0]
        return self.learner.table, starts

    def learn_from(
        self, sequences: Ints, chances: Floats, returns: Floats, keys_at: KeysAt
    ) -> None:
        starts, own, owners = self._whole(keys_at)
        infosets, made = owners[sequences], sequences > 0
        lengths, moves = made.sum(axis=1), np.zeros((*sequences.shape, 4))
        if made.any():
            choices = sequences - self._game.treeplexes[self._player].starts[infosets]
            last = np.arange(1, sequences.shape[1] + 1) == lengths[:, None]
            fields = starts[infosets] - PLAY, choices, chances, last * returns[:, None]
            moves, made = np.stack(fields, axis=-1), made & own[infosets]
        self.learner.learn_all(lengths, made.sum(axis=1), moves)


class ReplayingPolicy(openspiel_policy.Policy):
    """One seat's policy in a game that cannot be compiled. It replays each state's history."""

    def __init__(
        self, game: Any, player: int, learner: PathLearner, average: bool, keys_at: KeysAt
    ):
        super().__init__(game, [player])
        self._learner, self._average, self._keys_at = learner, average, keys_at
        self._check = GameCheck(game)

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        (player,), learner = self.player_ids, self._learner
        if self._check(state.get_game()) != is_turn_based_form(self.game):
            raise InputError("This policy answers only for the form of the game that it learned.")
        if player_id not in (None, player) or not legal_actions(state, player):
            raise InputError(f"This policy answers only where player {player} is to move.")
        path, kind = Path(), None
        for past, move in replay(self.game, state.history()):
            if legal := legal_actions(past, player):
                keys = self._keys_at(past)
                if kind is None:
                    kind = next(
                        (i for i, key in enumerate(keys) if learner.find(key, 0, None)[0]), 0
                    )
                node = learner.follow(path, keys[kind], len(legal), learning=False)
                if move:
                    path.moves += node, legal.index(move[player if len(move) > 1 else 0]), 1, 0
        weights = learner.weights(node, len(legal), self._average)
        return {action: each / sum(weights) for action, each in zip(legal, weights, strict=True)}
