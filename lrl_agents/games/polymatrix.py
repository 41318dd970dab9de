"""Polymatrix games: players on a graph, who play a two-player game along each edge."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import fill
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.errors import InputError, whole_number
from lrl_agents.games.constant_sum import constant_sum_of, precision_of
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.normal_form import one_choice, real_arrays, simplex
from lrl_agents.games.offsets import column_offsets
from lrl_agents.sets.theorem_bounds import GameConstants


class _Blocks(NamedTuple):
    """Each player's matrices against its neighbours, with its own actions as rows."""

    offsets: Ints
    first_block: Ints
    neighbor: Ints
    first_entry: Ints
    entries: Floats


@kernel
def _sum_over_neighbors(blocks: _Blocks, first: int, last: int, x: Floats, out: Floats) -> None:
    offsets, first_block, neighbor, first_entry, entries = blocks
    for player in range(first, last):
        fill(out, 0.0, offsets[player], offsets[player + 1])
        for block in range(first_block[player], first_block[player + 1]):
            entry = first_entry[block]
            for own in range(offsets[player] + 1, offsets[player + 1]):
                for other in range(offsets[neighbor[block]] + 1, offsets[neighbor[block] + 1]):
                    out[own] += entries[entry] * x[other]
                    entry += 1


class Polymatrix(FiniteGame):
    """`edges[i, j] = (A, B)` pays `A[a, b]` to `i` and `B[a, b]` to `j` when they play `a` and `b`.

    Players are numbered from 0, and a payoff is the sum over the player's edges.
    """

    is_matrix = True

    def __init__(
        self,
        edges: Mapping[tuple[int, int], Sequence[ArrayLike]],
        *,
        name: str = "polymatrix game",
        player_names: Sequence[str] | None = None,
    ) -> None:
        checked = [_checked_edge(edge, payoffs) for edge, payoffs in edges.items()]
        tables = {edge: table for edge, table, _ in checked}
        matrices: dict[int, dict[int, Floats]] = {}
        for (i, j), (to_i, to_j) in tables.items():
            if j in matrices.get(i, ()):
                raise InputError(f"The edge between players {i} and {j} is given twice.")
            matrices.setdefault(i, {})[j], matrices.setdefault(j, {})[i] = to_i, to_j.T
        for player in range(max(len(matrices), 1)):
            if player not in matrices:
                raise InputError(f"Player {player} has no edge. Number the players from 0.")
            if len({len(matrix) for matrix in matrices[player].values()}) > 1:
                raise InputError(f"The edges disagree on how many actions player {player} has.")
        self._matrices = [matrices[player] for player in range(len(matrices))]

        counts = [len(next(iter(own.values()))) for own in self._matrices]
        labels = [one_choice(range(count)) for count in counts]
        super().__init__(name, [simplex(count) for count in counts], labels, player_names)
        blocks = [matrix.ravel() for own in self._matrices for matrix in own.values()]
        self._blocks = _Blocks(
            self.offsets,
            starts_of([len(own) for own in self._matrices]),
            np.array([other for own in self._matrices for other in own], dtype=np.int64),
            starts_of([len(block) for block in blocks]),
            np.concatenate(blocks),
        )
        self.work = len(self._blocks.entries)
        sums = [constant_sum_of(table.reshape(2, -1), precision) for _, table, precision in checked]
        if None not in sums:
            self.constant_sum = math.fsum(filter(None, sums))
        self._set_recipe("polymatrix", edges=list(tables.items()), player_names=self.player_names)

    @classmethod
    def from_data(cls, edges: Any, **names: Any) -> "Polymatrix":
        """Build from the lists of a recipe."""
        return cls({tuple(edge): payoffs for edge, payoffs in edges}, **names)

    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        span = players.start, players.stop
        return [bind(_sum_over_neighbors, self._blocks, *span, strategies, utilities)]

    @cached_property
    def _centered(self) -> _Blocks | None:
        blocks, found = [], False
        for own in self._matrices:
            columns = np.hstack(list(own.values()))
            if (offsets := column_offsets(columns, np.abs(columns).max())) is not None:
                columns, found = columns - offsets, True
            cuts = np.cumsum([matrix.shape[1] for matrix in own.values()])[:-1]
            blocks += [block.ravel() for block in np.hsplit(columns, cuts)]
        return self._blocks._replace(entries=np.concatenate(blocks)) if found else None

    def bind_centered(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        blocks, span = self._centered or self._blocks, (players.start, players.stop)
        return bind(_sum_over_neighbors, blocks, *span, strategies, utilities)

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine | None:
        if self._centered is None:
            return None
        return self._bind_uncentered_payoffs(strategies, payoffs, players)

    def entries(self, centered: bool) -> Iterator[tuple[Ints, Floats]]:
        """As `PayoffOperator.entries` gives them, but a matrix at a time and in no order."""
        blocks = self._centered if centered and self._centered else self._blocks
        owners = np.repeat(self.players, np.diff(blocks.first_block))
        matrices, actions = (
            np.split(blocks.entries, blocks.first_entry[1:-1]),
            np.diff(self.offsets),
        )
        for player, other, matrix in zip(owners, blocks.neighbor, matrices, strict=True):
            payoffs = np.zeros((len(matrix), self.num_players))
            sequences, payoffs[:, player] = np.zeros(payoffs.shape, np.int64), matrix
            cells = np.divmod(np.arange(len(matrix)), actions[other] - 1)
            sequences[:, [player, other]] = np.column_stack(cells) + 1
            yield sequences, payoffs

    def constants(self) -> GameConstants:
        low = min(
            np.sum([m.min(axis=1) for m in own.values()], axis=0).min() for own in self._matrices
        )
        high = max(
            np.sum([m.max(axis=1) for m in own.values()], axis=0).max() for own in self._matrices
        )
        return replace(
            super().constants(),
            gradient_bound=float(max(-low, high)),
            smoothness=float(np.abs(self._blocks.entries).max()),
            payoff_range=(float(low), float(high)),
            neighbors=max(map(len, self._matrices)),
        )


def _checked_edge(edge: Any, payoffs: Sequence[ArrayLike]) -> tuple[tuple[int, int], Floats, float]:
    if not isinstance(edge, tuple) or len(edge) != 2 or edge[0] == edge[1]:
        raise InputError(f"An edge joins two different players, such as (0, 1); not {edge!r}.")
    try:
        arrays = real_arrays(payoffs)
        tables, precision = np.array(arrays, dtype=np.float64), precision_of(*arrays)
    except InputError:
        tables = np.zeros(0)
    if tables.ndim != 3 or len(tables) != 2 or not tables.size or not np.isfinite(tables).all():
        raise InputError(
            f"The edge {edge} needs two matrices of finite payoffs, both with a row for each "
            f"action of player {edge[0]} and a column for each of player {edge[1]}."
        )
    return (whole_number("A player", edge[0]), whole_number("A player", edge[1])), tables, precision
