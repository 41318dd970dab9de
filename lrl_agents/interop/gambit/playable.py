"""An .efg file's tree as a `pyspiel.Game`, for policies, bots and OpenSpiel's own algorithms."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.gambit.decisions import Decisions
from lrl_agents.interop.gambit.efg import Tree
from lrl_agents.interop.gambit.names import distinct
from lrl_agents.interop.openspiel.game_types import sequential_type
from lrl_agents.interop.openspiel.infosets import ListedInfosets
from lrl_agents.interop.openspiel.moves import CHANCE, TERMINAL
from lrl_agents.interop.openspiel.view import OpenSpielView


class _Board:
    """All that a game's states share, by node. A state itself is only a node's number."""

    def __init__(self, compiled: SequenceFormGame, tree: Tree, node_infosets: list[int]) -> None:
        self.tree, self.node_infosets = tree, node_infosets
        self.movers = [source.player if source else TERMINAL for source in tree.infosets]
        self.children: list[list[int]] = [[] for _ in self.movers]
        self.last_actions, self.depths = [0] * len(self.movers), [0] * len(self.movers)
        for node, parent in enumerate(tree.parents[1:], 1):
            self.last_actions[node] = len(self.children[parent])
            self.children[parent].append(node)
            self.depths[node] = self.depths[parent] + 1
        self.returns = np.asarray(tree.returns).reshape(-1, compiled.num_players)
        self.leaf_numbers = np.cumsum(np.equal(self.movers, TERMINAL)) - 1
        # The number keeps two players' strings apart whatever their names hold.
        self.titles = [f"{name} [{player}]" for player, name in enumerate(tree.players)]
        self.keys = [
            [f"{title}: {name}" for name in labels.infosets]
            for title, labels in zip(self.titles, compiled.labels, strict=True)
        ]

    def history(self, node: int) -> list[int]:
        actions = []
        while node:
            actions.append(self.last_actions[node])
            node = self.tree.parents[node]
        return actions[::-1]

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # OpenSpiel clones a state by deep copies of its attributes.


class _State(pyspiel.State):
    def __init__(self, game: "_Game") -> None:
        super().__init__(game)
        self.board, self.node = game.board, 0

    def current_player(self) -> int:
        return self.board.movers[self.node]

    def is_terminal(self) -> bool:
        return self.board.movers[self.node] == TERMINAL

    def _legal_actions(self, player: int) -> list[int]:
        return list(range(len(self.board.children[self.node])))

    def chance_outcomes(self) -> list[tuple[int, float]]:
        source = self.board.tree.infosets[self.node]
        return list(enumerate(source.probabilities)) if source else []

    def _apply_action(self, action: int) -> None:
        children = self.board.children[self.node]
        if not 0 <= action < len(children):
            raise InputError(f"Action {action} is not legal after {self.history()}.")
        self.node = children[action]

    def _action_to_string(self, player: int, action: int) -> str:
        source = self.board.tree.infosets[self.node]
        if source and source.player == player and 0 <= action < len(source.actions):
            return distinct(source.actions)[action]
        return f"action {action}"  # A number has a name only at the node that offers it.

    def returns(self) -> list[float]:
        if not self.is_terminal():
            return [0.0] * len(self.board.titles)
        return self.board.returns[self.board.leaf_numbers[self.node]].tolist()

    def __str__(self) -> str:
        return f"node {self.node}"

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()


class _Observer:
    """A file says what a player knows only where that player moves, so others see nothing."""

    def __init__(self, board: _Board) -> None:
        players = len(board.titles)
        self.tensor = np.zeros(players + max(1, *map(len, board.keys)), np.float32)
        self.dict = {"player": self.tensor[:players], "infoset": self.tensor[players:]}

    def set_from(self, state: _State, player: int) -> None:
        self.tensor.fill(0)
        self.dict["player"][player] = 1
        if state.current_player() == player:
            self.dict["infoset"][state.board.node_infosets[state.node]] = 1

    def string_from(self, state: _State, player: int) -> str:
        if state.current_player() == player:
            return state.board.keys[player][state.board.node_infosets[state.node]]
        return f"{state.board.titles[player]} is not to move"


class _Game(pyspiel.Game):
    def __init__(self, compiled: SequenceFormGame, board: _Board) -> None:
        widest = {CHANCE: 0} | dict.fromkeys(compiled.players, 1)
        for mover, children in zip(board.movers, board.children, strict=True):
            widest[mover] = max(widest.get(mover, 0), len(children))
        # Games are told apart by name. Policies go by the infosets' strings, so those count too.
        digest = hashlib.sha256(repr((compiled.fingerprint, board.keys)).encode()).hexdigest()
        kind = sequential_type(f"gambit_{digest[:16]}", compiled, widest[CHANCE] > 0)
        info = pyspiel.GameInfo(
            num_distinct_actions=max(widest[player] for player in compiled.players),
            max_chance_outcomes=widest[CHANCE],
            num_players=compiled.num_players,
            min_utility=float(board.returns.min()),
            max_utility=float(board.returns.max()),
            utility_sum=compiled.constant_sum,
            max_game_length=max(board.depths),
        )
        super().__init__(kind, info, {})
        self.board = board

    def new_initial_state(self) -> _State:
        return _State(self)

    def max_chance_nodes_in_history(self) -> int:
        return self.max_game_length() if self.max_chance_outcomes() else 0

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> _Observer:
        return _Observer(self.board)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class _TreeInfosets(ListedInfosets):
    """Traces a history when asked. To store them all would take the square of the depth."""

    trace: Callable[[int], list[int]]
    first_nodes: Sequence[int]

    def history(self, infoset: int) -> list[int]:
        return self.trace(self.first_nodes[infoset])


def tree_view(
    compiled: SequenceFormGame, tree: Tree, players: list[Decisions], node_infosets: list[int]
) -> OpenSpielView:
    board = _Board(compiled, tree, node_infosets)
    unused = np.zeros(0, np.int32)
    infosets = [
        _TreeInfosets(
            keys,
            treeplex.parents,
            treeplex.widths,
            np.arange(1, treeplex.dimension) - np.repeat(treeplex.starts[:-1], treeplex.widths),
            unused,
            unused,
            board.history,
            player.first_nodes,
        )
        for keys, treeplex, player in zip(board.keys, compiled.treeplexes, players, strict=True)
    ]
    return OpenSpielView(_Game(compiled, board), infosets)
