"""Walks an OpenSpiel game into a `Tree`, once for each compiled game."""

import hashlib
import itertools
import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, MutableMapping
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lrl_agents._support.arrays import Ints
from lrl_agents._support.machine import memory_at_hand
from lrl_agents._support.progress import progress_bar
from lrl_agents.episodes.games import GameSource
from lrl_agents.episodes.observations import Observer, outran_recall
from lrl_agents.episodes.tree import Tree
from lrl_agents.errors import InputError, flag, whole_number
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.cache import entry_path, read_tables, write_tables
from lrl_agents.interop.openspiel.failures import GameCode, quietly
from lrl_agents.interop.openspiel.moves import (
    CHANCE,
    NO_ACTION,
    SIMULTANEOUS,
    TERMINAL,
    possible_outcomes,
)
from lrl_agents.interop.openspiel.size import check_size, node_limit, tree_too_large
from lrl_agents.interop.openspiel.strings import title

_NODES_PER_REPORT = 2**12
_LARGE = 50_000
"""The nodes from which a walk shows its progress and is kept on disk."""
_trees: MutableMapping[FiniteGame, dict[bool, Tree]] = WeakKeyDictionary()


def _numbering() -> dict[Any, int]:
    """Gives each new key the next number."""
    return defaultdict[Hashable, int](itertools.count().__next__)


class _Walk:
    def __init__(self, source: GameSource, observer: Observer) -> None:
        self._game, self._view = source.openspiel, source.compiled.openspiel
        self._players = range(self._game.num_players())
        self._observer = observer
        self._pack = struct.Struct(f"{self._observer.present_size}f").pack
        self._tensors, self._last_tensors, self._returns = _numbering(), _numbering(), _numbering()
        self._actions, self._chance = array("i", [NO_ACTION]), array("d")
        self._records = array("i")
        """For each node as it is met: its number, then `Tree`'s fields from `mover` on."""

    def _tensor_row(self, state: Any, player: int) -> int:
        return self._tensors[self._pack(*self._observer.present(state, player))]

    def _decision(self, state: Any, player: int) -> tuple[int, int]:
        infoset = self._view.locate(state, player)
        return self._view.infosets[player].span(infoset).start, self._tensor_row(state, player)

    def _expand(self, node: int, state: Any) -> list[Any]:
        """Record `state`, and return its moves. The newest nodes are where they lead."""
        mover, returns = state.current_player(), self._returns[tuple(state.returns())]
        record, first = self._records.extend, len(self._actions)
        if mover == TERMINAL or state.is_terminal():
            row = self._last_tensors[tuple([self._tensor_row(state, i) for i in self._players])]
            record((node, TERMINAL, first, 0, 0, 0, row, returns))
            return []
        if mover == SIMULTANEOUS:
            return self._expand_in_turn(node, state, returns)
        if mover == CHANCE:
            outcomes, choice, row = possible_outcomes(state), len(self._chance), 0
            moves = [action for action, _ in outcomes]
            self._chance.extend([probability for _, probability in outcomes])
        else:
            moves, (choice, row) = state.legal_actions(), self._decision(state, mover)
        record((node, mover, first, len(moves), choice, 0, row, returns))
        self._actions.fromlist(moves)
        return moves

    def _expand_in_turn(self, node: int, state: Any, returns: int) -> list[Any]:
        options = [state.legal_actions(player) for player in self._players]
        level = range(node, node + 1)
        for pending, player in enumerate(each for each in self._players if options[each]):
            legal, (choice, row) = options[player], self._decision(state, player)
            start = len(self._actions)
            for each in level:
                first = len(self._actions)
                self._records.extend(
                    (each, player, first, len(legal), choice, pending, row, returns)
                )
                self._actions.fromlist(legal)
            level = range(start, len(self._actions))
        return list(itertools.product(*(legal or [NO_ACTION] for legal in options)))

    def run(self, max_nodes: int, show: Callable[[int], object]) -> Tree:
        most_tensors = memory_at_hand() // (16 * max(1, self._observer.present_size))
        # The stack holds moves not yet made, so only the states along one path are alive.
        stack: list[tuple[int, Any, Any]] = []
        node, state = 0, self._game.new_initial_state()
        for visited in itertools.count(1):
            if moves := self._expand(node, state):
                numbers = itertools.count(len(self._actions) - len(moves))
                stack.extend(zip(numbers, itertools.repeat(state), moves))
            if visited > max_nodes:
                raise tree_too_large(self._game, max_nodes, visited)
            if not stack:
                break
            if visited % _NODES_PER_REPORT == 0:
                show(visited)
                if len(self._tensors) > most_tensors:
                    raise InputError(
                        f"The observations of {title(self._game)} do not fit in memory. "
                        "Choose a smaller game."
                    )
            node, state, move = stack.pop()
            if type(move) is tuple:
                state = state.clone()
                state.apply_actions(move)
            else:
                state = state.child(move)
        return self._tree()

    def _tree(self) -> Tree:
        records = np.asarray(self._records).reshape(len(self._actions), -1)
        order = np.argsort(records[:, 0])
        columns = [column[order] for column in records.T[1:]]
        first_child, width = columns[1:3]
        parents = np.argsort(first_child).astype(np.int32)
        layout = self._observer.layout
        tensors = np.frombuffer(b"".join(self._tensors), np.float32)
        tree = Tree._make(
            (
                np.append(np.int32(0), np.repeat(parents, width[parents])),
                np.array(self._actions),
                *columns,
                np.array(self._chance),
                tensors.reshape(len(self._tensors), layout.present),
                np.array(list(self._last_tensors), np.int32),
                np.array(list(self._returns), np.float64),
                len(self._players),
                layout,
            )
        )
        if layout.slot and _most_recalled(tree) * layout.slot > layout.size - layout.present:
            raise outran_recall(self._game)
        return tree


def _most_recalled(tree: Tree) -> int:
    """The most moves that any observation has to recall."""
    nodes: Ints = np.flatnonzero(tree.mover == TERMINAL)
    counts, most = np.zeros((1 if tree.layout.public else tree.players, len(nodes)), np.int32), 0
    while len(nodes):
        nodes = tree.parent[nodes]
        counts += tree.layout.public or tree.mover[nodes] == np.arange(tree.players)[:, None]
        most, nodes, counts = max(most, counts.max()), nodes[nodes > 0], counts[:, nodes > 0]
    return most


@cache
def _own_code() -> str:
    sources = sorted(path.read_bytes() for path in Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


def _read_or_walk(source: GameSource, recall: bool, limit: int, nodes: float) -> Tree:
    game, is_large = source.openspiel, nodes > _LARGE
    with quietly():
        observer = Observer(source, recall)
    path = entry_path(game, source.compiled.fingerprint, recall, _own_code()) if is_large else None
    if path and (tables := read_tables(path)):
        return Tree(**tables, players=game.num_players(), layout=observer.layout)
    with progress_bar("Reading the observations", round(nodes), is_large) as show:
        tree = _Walk(source, observer).run(limit, show)
    if path:
        tables = {
            name: each for name, each in tree._asdict().items() if isinstance(each, np.ndarray)
        }
        write_tables(path, f"{title(game)}, for environments", tables)
    return tree


def tree_of(source: GameSource, recall: bool, max_nodes: int | None = None) -> Tree:
    """By default, a game is refused if `load_game` would refuse to walk it."""
    recall, game = flag("recall", recall), source.openspiel
    limit = node_limit(max_nodes if max_nodes is None else whole_number("max_nodes", max_nodes, 1))
    with GameCode(game):
        with quietly():  # Before it is compiled: some games load far beyond what can be walked.
            nodes = check_size(game, limit, possible_outcomes)
        known = _trees.setdefault(source.compiled, {})
        if recall not in known:
            known[recall] = _read_or_walk(source, recall, limit, nodes)
    return known[recall]
