"""A learner that needs no tree: it makes a decision for each observation as it first meets it.

Histories that reach one observation after as many moves share its decision, and so what is learned
there. The first to come owns it. With `recall`, any other that comes often enough gets a copy of
its own, so that in the end each history has one, whatever the observations forget.
"""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lrl_agents._runtime import Routine, bind
from lrl_agents._support.arrays import Floats, Ints, spans
from lrl_agents._support.machine import memory_at_hand
from lrl_agents._support.state import Arrays
from lrl_agents.errors import InputError, whole_number
from lrl_agents.learners import path_step
from lrl_agents.learners.path_step import CHOICE, DEPTH, HISTORIES, MOVE, PLACE, PLAY, ROWS, WIDTH

REVISION = 1
"""Raise it with any change to what is learned, here or in `path_step`. Saved agents then keep their
records, so add a field or a row after the others, and let it start at zero."""
MOST_OBSERVATIONS = 1_000_000
UNKNOWN = 0
"""No decision starts here."""
_VISITS_BEFORE_A_COPY = 30
_ENTRIES_ALWAYS_AT_HAND = 2**22
_INDEXES = ("_shared", "_own", "_borrowed")


@dataclass(slots=True, eq=False)
class Path:
    moves: list[float] = field(default_factory=list)
    """For each: where it was made, which legal action, its chance, and the rewards after it."""
    own: int = 0
    """How many of the first moves were at decisions that belong to this very history."""
    name: int = 0
    """That of the history at the last of those."""


def after_choice(name: int, choice: int) -> int:
    """A hash of a history and the action taken there. With the next key, it names the next."""
    return (name * 0x1D8E4E27C47D124F + choice + 1) % (2**61 - 1)


def _with_room(array: Floats, size: int) -> Floats:
    return array if size <= len(array) else np.pad(array, (0, max(size, len(array))))


def _with_columns(array: Floats, columns: int) -> Floats:
    return np.pad(array, ((0, 0), (0, max(columns - array.shape[1], 0))))[:, :columns]


def _places(widths: Ints, fields: int, rows: int) -> Ints:
    """Where each record starts, and where the last one ends."""
    return np.cumsum(np.append(1, fields + rows * widths))


def _entries(places: Ints, widths: Ints, rows: int) -> Ints:
    """For each action of these decisions, where its entry of each row is."""
    return spans(places + PLAY, widths)[:, None] + widths.repeat(widths)[:, None] * np.arange(rows)


class PathLearner:
    """A decision is known by where its record starts in `table`.

    An observation's key is a random 62-bit number, so its sum with a depth or a hash is one too.
    """

    def __init__(self, recall: bool, max_observations: int) -> None:
        self.recall = recall
        self.max_observations = whole_number("max_observations", max_observations, 1)
        self.table, self._used, self.decisions = np.zeros(1024), 1, 0
        self._time, self._depths, self._moves = np.zeros(1), np.zeros(0), np.zeros(0)
        self._longest = -1
        self._shared: dict[int, int] = {}
        """By key plus depth, the first decision made for it."""
        self._own: dict[int, int] = {}
        """By a history's name, its own decision."""
        self._borrowed: dict[int, int] = {}
        """Likewise, how often a history has used another's decision."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_learn"}

    @cached_property
    def _learn(self) -> Routine:
        """It points into the arrays, so it is dropped whenever one of them grows."""
        reaches = np.zeros(len(self._depths) // DEPTH)
        return bind(path_step.learn, self.table, self._depths, self._time, self._moves, reaches)

    @property
    def episodes(self) -> int:
        return int(self._time[0])

    @property
    def is_untrained(self) -> bool:
        return not self.episodes

    def _full(self, limit: str) -> InputError:
        nodes = np.fromiter(self._shared.values(), np.int64, len(self._shared))
        repeats = 100 * np.mean(self.table[nodes + path_step.VISITS] > 1)
        return InputError(
            f"The agent has met {self.decisions:,} different observations, which is {limit}, and "
            f"only {repeats:.0f}% of them came twice. It learns only from those that repeat, so "
            "round them, or leave out clocks and noise. What it has learned is kept: it can be "
            "evaluated and saved, and trains on if you raise agent.max_observations."
        )

    def _new(self, width: int) -> int:
        node, end = self._used, self._used + PLAY + ROWS * width
        if self.decisions >= self.max_observations:
            raise self._full("its max_observations")
        if end > len(self.table):
            if end > _ENTRIES_ALWAYS_AT_HAND and 4 * self.table.nbytes > memory_at_hand():
                raise self._full("all that the memory holds")
            self.table = _with_room(self.table, end)
            vars(self).pop("_learn", None)
        self.table[node + WIDTH], self.table[node + PLAY : node + PLAY + width] = width, 1 / width
        self._used, self.decisions = end, self.decisions + 1
        return node

    def _record(self, node: int) -> Floats:
        return self.table[node : node + PLAY + ROWS * int(self.table[node + WIDTH])]

    def meet(
        self, key: int, depth: int, after: int | None, width: int, patience: int
    ) -> tuple[int, bool]:
        """The decision for an observation, made if need be, and whether it is this history's own.

        `after` is `after_choice` of the last move, or None if that was at another's decision.
        """
        if after is not None and (node := self._own.get(key + after)):
            return node, True
        if not (node := self._shared.get(key + depth)):
            node = self._shared[key + depth] = self._new(width)
        if after is None:
            return node, False
        if self.table[node + HISTORIES]:
            if not self.recall:
                return node, False
            if len(self._borrowed) > self.max_observations:
                self._borrowed.clear()
            self._borrowed[key + after] = visits = self._borrowed.get(key + after, 0) + 1
            if visits <= patience:
                return node, False
            source, node = node, self._new(width)
            del self._borrowed[key + after]
            self.table[source + HISTORIES] += 1
            self._record(node)[:] = self._record(source)
            path_step.discount(self._record(node), _VISITS_BEFORE_A_COPY)
        self.table[node + HISTORIES], self._own[key + after] = 1, node
        return node, True

    def find(self, key: int, depth: int, after: int | None) -> tuple[int, bool]:
        """`meet`, which changes nothing. Failing all else, it takes the nearest depth's."""
        if after is not None and (node := self._own.get(key + after)):
            return node, True
        if node := self._shared.get(key + depth):
            return node, False
        known = self._at_any_depth(key)
        return known[min(known, key=lambda each: abs(each - depth))] if known else UNKNOWN, False

    def _at_any_depth(self, key: int) -> dict[int, int]:
        depths = range(len(self._depths) // DEPTH)
        return {depth: self._shared[key + depth] for depth in depths if key + depth in self._shared}

    def find_alone(self, key: int) -> int:
        """The decision for an observation that belongs to no episode."""
        node, *others = self._at_any_depth(key).values() or [UNKNOWN]
        if others or (node and self.table[node + HISTORIES] > 1):
            raise InputError(
                "The agent cannot tell its decision from this observation alone: it plays there "
                "by its earlier moves too. Step it through an episode with is_evaluation=True, "
                "or train it with for_env(..., recall=False) if an observation is the whole state."
            )
        return node

    def only_begins(self, path: Path, key: int) -> bool:
        """Whether an observation has begun an episode, and has never come after so many moves."""
        return key in self._shared and key + len(path.moves) // MOVE not in self._shared

    def share_among(self, keys: Ints, depths: Ints) -> float:
        """The share of its observations that are among these."""
        missing = self._shared.keys() - set((keys + depths).tolist())
        return 1 - len(missing) / max(len(self._shared), 1)

    def follow(self, path: Path, key: int, width: int, learning: bool) -> int:
        """The decision at which `path` goes on."""
        moves, after = path.moves, None
        if path.own == (depth := len(moves) // MOVE):
            after = after_choice(path.name, int(moves[CHOICE - MOVE])) if depth else 0
        if learning:
            node, own = self.meet(key, depth, after, width, _VISITS_BEFORE_A_COPY)
        else:
            node, own = self.find(key, depth, after)
        if own and after is not None:
            path.own, path.name = depth + 1, key + after
        return node

    def weights(self, node: int, width: int, average: bool | None) -> list[float]:
        """In proportion to its actions' probabilities. `average` is None for those of training."""
        if average is None:
            return self.table[node + PLAY : node + PLAY + width].tolist()
        if node == UNKNOWN:
            return [1.0] * width
        return path_step.trimmed(self._record(node).tolist(), self.episodes, average)

    def _make_room(self, entries: int, length: int) -> None:
        if entries > len(self._moves) or DEPTH * length > len(self._depths):
            self._moves = _with_room(self._moves, entries)
            self._depths = _with_room(self._depths, DEPTH * length)
            vars(self).pop("_learn", None)

    def learn(self, path: Path) -> None:
        size = len(path.moves)
        if size > self._longest:
            self._make_room(4 + size, size // MOVE)
            self._longest = size
        struct.pack_into(
            f"{4 + size}d", self._moves.data, 0, 1, 0, size // MOVE, path.own, *path.moves
        )
        self._learn()

    def learn_all(self, lengths: Ints, own: Ints, moves: Floats) -> None:
        """`learn` for each row of `moves[episode, move, field]`, in order."""
        rows = np.column_stack((lengths, own, moves.reshape(len(moves), -1)))
        self._make_room(2 + rows.size, moves.shape[1])
        self._moves[:2], self._moves[2 : 2 + rows.size] = rows.shape, rows.ravel()
        self._learn()

    def snapshot(self) -> Arrays:
        """A row for each decision and for each action, so that a later rule can add columns."""
        places = np.unique([*self._shared.values(), *self._own.values()]).astype(np.int64)
        fields = self.table[places[:, None] + np.arange(PLAY)]
        return {
            "episodes": np.array(self.episodes),
            "decisions": fields,
            "actions": self.table[_entries(places, fields[:, WIDTH].astype(np.int64), ROWS)],
            "depths": self._depths.reshape(-1, DEPTH),
        } | {
            name[1:]: np.array([*getattr(self, name).items()], np.int64).reshape(-1, 2)
            for name in _INDEXES
        }

    def restore(self, arrays: Mapping[str, Any], paths: Iterable[Path]) -> None:
        """Take a snapshot, and move the saved `paths` to the places that their decisions now have.

        Kernels trust every place and width, so whatever does not fit raises a built-in error.
        """
        fields, rows, depths = arrays["decisions"], arrays["actions"], arrays["depths"]
        widths = fields[:, WIDTH].astype(np.int64)
        if (widths < 1).any() or widths.sum() != len(rows) or not 0 <= arrays["episodes"] < 2**53:
            raise ValueError("its counts do not agree")
        if not all(np.isfinite(each).all() for each in (fields, rows, depths)):
            raise ValueError("it has numbers that are not finite")
        places = _places(widths, PLAY, ROWS)
        self.decisions, self._used, self._time[0] = len(widths), int(places[-1]), arrays["episodes"]
        self.table, self._depths = np.zeros(self._used), _with_columns(depths, DEPTH).ravel()
        self.table[places[:-1, None] + np.arange(PLAY)] = _with_columns(fields, PLAY)
        self.table[_entries(places[:-1], widths, ROWS)] = _with_columns(rows, ROWS)
        saved = _places(widths, fields.shape[1], rows.shape[1])
        moved = dict(zip(saved[:-1].tolist(), places[:-1].tolist(), strict=True))
        self._shared, self._own = (
            {key: moved[place] for key, place in arrays[name].tolist()}
            for name in ("shared", "own")
        )
        self._borrowed = dict(arrays["borrowed"].tolist())
        for path in paths:
            path.moves[PLACE::MOVE] = nodes = [moved[place] for place in path.moves[PLACE::MOVE]]
            for node, choice in zip(nodes, path.moves[CHOICE::MOVE], strict=True):
                if not 0 <= choice < self.table[node + WIDTH]:
                    raise ValueError("an open episode has a move that its decision lacks")
