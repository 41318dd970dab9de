"""Walks an OpenSpiel game into a `Tree`, once for each compiled game."""

import hashlib
import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, MutableMapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lrl_agents._support.machine import memory_at_hand
from lrl_agents._support.progress import progress_bar
from lrl_agents.errors import InputError, flag, whole_number
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.cache import entry_path, read_tables, write_tables
from lrl_agents.interop.openspiel.failures import GameCode, quietly
from lrl_agents.interop.openspiel.moves import (
    CHANCE,
    NO_ACTION,
    SIMULTANEOUS,
    TERMINAL,
    choices,
    possible_outcomes,
)
from lrl_agents.interop.openspiel.size import check_size, node_limit, tree_too_large
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.observations import Observer, Pasts
from lrl_agents.referee.tree import COLUMNS, WIDTH, Singles, Tree, thresholds

_NODES_PER_REPORT = 2**10
_BYTES_PER_ENTRY = 16  # Four, in the walk and in the table, and as much again to spare.
_LARGE = 50_000
"""The nodes from which a walk shows its progress and is kept on disk."""
_trees: MutableMapping[FiniteGame, dict[bool, Tree]] = WeakKeyDictionary()


class _Rows(dict[tuple[bytes, ...], int]):
    """A table that gives the place of some rows, and adds them side by side if they are new."""

    def __init__(self) -> None:
        self.rows: list[bytes] = []

    def __missing__(self, rows: tuple[bytes, ...]) -> int:
        self[rows] = first = len(self.rows)
        self.rows += rows
        return first

    def table(self) -> Singles:
        """Short rows end in zeros."""
        width = max(map(len, self.rows))
        padded = np.array(self.rows, f"S{max(width, 1)}").view(np.uint8).reshape(len(self.rows), -1)
        return np.ascontiguousarray(padded[:, :width]).view(np.float32)


def _numbering() -> dict[Any, int]:
    """Gives each new key the next number."""
    return defaultdict[Hashable, int](itertools.count().__next__)


class _Walk:
    def __init__(self, source: GameSource, observer: Observer) -> None:
        self._game, self._view = source.openspiel, source.compiled.openspiel
        self._players, self._observer = range(self._game.num_players()), observer
        self._tensor = observer.present
        self._tensors, self._early, self._late = _Rows(), _Rows(), _Rows()
        self._half = 4 * ((observer.size - observer.present_size) // 2)
        self._turns, self._returns = _numbering(), _numbering()
        self._end, self._by_chance = (self._turns[len(self._players) + each, ()] for each in (1, 0))
        self._chance: list[float] = []
        self._distributions: dict[tuple[float, ...], int] = {}
        self._actions = array("i", [NO_ACTION])
        self._numbers, self._records = array("i"), array("i")
        """The nodes in the order met, and their columns."""

    def _halves(self, pasts: Pasts) -> tuple[int, int]:
        if len(pasts) == 1:  # Nearly always, and a tenth of the walk's time.
            return self._early[pasts[0][: self._half],], self._late[pasts[0][self._half :],]
        early = self._early[tuple([past[: self._half] for past in pasts])]
        return early, self._late[tuple([past[self._half :] for past in pasts])]

    def _decision(self, state: Any, player: int, pasts: Pasts) -> tuple[int, ...]:
        """The columns from `CHOICE` to `LATE`."""
        own = player if len(pasts) > 1 else 0
        early, late = self._halves(pasts[own : own + 1])
        choice = self._view.infosets[player].span(self._view.locate(state, player)).start
        return choice, self._tensors[self._tensor(state, player),] - player, early - own, late - own

    def _outcomes(self, state: Any) -> tuple[list[int], int]:
        actions, probabilities = zip(*possible_outcomes(state), strict=True)
        if probabilities not in self._distributions:
            self._distributions[probabilities] = len(self._chance)
            self._chance += probabilities
        return list(actions), self._distributions[probabilities]

    def _add(self, node: int, turn: int, actions: list[int], *columns: int) -> None:
        self._numbers.append(node)
        self._records.extend((turn, len(self._actions), len(actions), *columns))
        self._actions.fromlist(actions)

    def _expand(self, node: int, state: Any, mover: int, pasts: Pasts) -> Iterable[Sequence[int]]:
        """Add `state`, and return its moves. The newest nodes are where they lead."""
        returns = self._returns[tuple(state.returns())]
        if mover == TERMINAL or state.is_terminal():
            tensors = self._tensors[tuple([self._tensor(state, each) for each in self._players])]
            self._add(node, self._end, [], 0, tensors, *self._halves(pasts), returns)
            return ()
        if mover == CHANCE:
            actions, choice = self._outcomes(state)
            self._add(node, self._by_chance, actions, choice, 0, 0, 0, returns)
            return zip(actions)
        if mover != SIMULTANEOUS:
            turn = self._turns[mover, tuple(legal := state.legal_actions())]
            self._add(node, turn, legal, *self._decision(state, mover, pasts), returns)
            return zip(legal)
        options, level = choices(state), range(node, node + 1)
        for player, legal in enumerate(options):
            if legal != [NO_ACTION]:
                first, columns = len(self._actions), self._decision(state, player, pasts)
                for each in level:
                    self._add(each, self._turns[player, tuple(legal)], legal, *columns, returns)
                level = range(first, len(self._actions))
        return itertools.product(*options)

    def run(self, max_nodes: int, show: Callable[[int], object]) -> Tree:
        room = memory_at_hand() // _BYTES_PER_ENTRY
        # The stack holds moves not yet made, so only the states along one path are alive.
        stack: list[tuple[int, tuple[Any, int, Pasts], Sequence[int]]] = []
        node, state, pasts = 0, self._game.new_initial_state(), self._observer.no_pasts
        for visited in range(1, max_nodes + 1):
            mover = state.current_player()
            if moves := list(self._expand(node, state, mover, pasts)):
                children = itertools.count(len(self._actions) - len(moves))
                stack.extend(zip(children, itertools.repeat((state, mover, pasts)), moves))
            if not stack:
                return self._tree()
            if visited % _NODES_PER_REPORT == 0:
                show(visited)
                self._require_room(room, pasts)
            node, (state, mover, pasts), move = stack.pop()
            pasts = self._observer.pasts_after(pasts, state, mover, move)
            if mover == SIMULTANEOUS:
                (state := state.clone()).apply_actions(move)
            else:
                state = state.child(move[0])
        raise tree_too_large(self._game, max_nodes, max_nodes + 1)

    def _require_room(self, room: int, pasts: Pasts) -> None:
        entries = (
            len(self._tensors.rows) * self._observer.present_size
            + (len(self._early.rows) + len(self._late.rows)) * max(map(len, pasts)) // 4
            + len(self._turns) * self._game.num_distinct_actions()
        )
        if entries > room:
            raise InputError(
                f"The observations of {title(self._game)} do not fit in memory. "
                "Choose a smaller game."
            )

    def _tree(self) -> Tree:
        nodes = np.empty((len(self._actions), COLUMNS), np.int32)
        nodes[self._numbers] = np.asarray(self._records).reshape(nodes.shape)
        places = np.full((len(self._turns), self._game.num_distinct_actions()), -1, np.int32)
        for row, (_, legal) in enumerate(self._turns):
            places[row, list(legal)] = range(len(legal))
        widths = np.array([len(each) for each in self._distributions], np.int64)
        return Tree(
            nodes,
            np.append(np.int32(0), np.repeat(self._numbers, nodes[self._numbers, WIDTH])),
            np.array(self._actions),
            thresholds(np.array(self._chance), widths),
            self._tensors.table(),
            self._early.table(),
            self._late.table(),
            np.array([mover for mover, _ in self._turns], np.int32),
            (places >= 0).astype(np.int8),
            places,
            np.array(list(self._returns), np.float64),
            self._observer.size,
            len(self._observer.no_pasts) > 1,
        )


@cache
def _own_code() -> str:
    sources = [
        (Path(__file__).parent / f"{name}.py").read_bytes()
        for name in ("observations", "tree", "tree_walk")
    ]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


def _read_or_walk(source: GameSource, recall: bool, limit: int, nodes: float) -> Tree:
    game, is_large = source.openspiel, nodes > _LARGE
    path = entry_path(game, source.compiled.fingerprint, recall, _own_code()) if is_large else None
    if path and (tables := read_tables(path)):
        return Tree(**{name: each if each.ndim else each.item() for name, each in tables.items()})
    with quietly():
        observer = Observer(source, recall)
    with progress_bar("Reading the observations", round(nodes), is_large) as show:
        tree = _Walk(source, observer).run(limit, show)
    if path:
        write_tables(path, f"{title(game)}, for environments", tree._asdict())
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
            known[recall] = _read_or_walk(source, recall, limit, nodes).aligned()
    return known[recall]
