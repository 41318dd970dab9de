"""The sparse payoff table of a game in sequence form, and the utility vectors it gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.sets.treeplex import Treeplex

_TERMS_PER_TASK = 2**15


class _Rows(NamedTuple):
    """One player's nonzero entries, in a row for each of its sequences.

    Rows of about equal length are interleaved in slices of four, padded with zeros. Four sums
    then run at once, where one alone would wait on each addition and on each short loop's end.
    """

    sequence: Ints
    starts: Ints
    """Where each slice starts, in steps of four entries."""
    payoffs: Floats
    others: tuple[Ints, ...]


@kernel
def _term(rows: _Rows, strategies: tuple[Floats, ...], entry: int) -> float:
    term = rows.payoffs[entry]
    for other in range(len(strategies)):
        term *= strategies[other][rows.others[other][entry]]
    return term


@kernel
def _multiply(
    rows: _Rows, first: int, last: int, strategies: tuple[Floats, ...], utility: Floats
) -> None:
    for index in range(first, last):
        a = b = c = d = 0.0
        for step in range(rows.starts[index], rows.starts[index + 1]):
            a += _term(rows, strategies, 4 * step)
            b += _term(rows, strategies, 4 * step + 1)
            c += _term(rows, strategies, 4 * step + 2)
            d += _term(rows, strategies, 4 * step + 3)
        # A row that only pads its slice repeats the first one's sequence, so that goes last.
        utility[rows.sequence[4 * index + 3]] = d
        utility[rows.sequence[4 * index + 2]] = c
        utility[rows.sequence[4 * index + 1]] = b
        utility[rows.sequence[4 * index]] = a


@dataclass(frozen=True, eq=False)
class PayoffTable:
    """Player `i` gets `Σ_e payoffs[e, i] · Π_j x_j[sequences[e, j]]` from the strategies `x`.

    Both arrays have a row for each entry and a column for each player. Payoffs are weighted by
    chance, and the leaves that share all their sequences are one entry.
    """

    sequences: Ints
    payoffs: Floats

    @classmethod
    def of(cls, trees: Sequence[Treeplex], pieces: Iterable[tuple[Ints, Floats]]) -> Self:
        """From pieces whose sequences are in declared order."""
        sequences, payoffs = (
            parts[0] if len(parts) == 1 else np.concatenate(parts)
            for parts in zip(*pieces, strict=True)
        )
        stored = np.empty_like(sequences, order="F")
        for player, tree in enumerate(trees):
            stored[:, player] = tree.declared_order[sequences[:, player]]
        return cls(stored, payoffs)

    def __len__(self) -> int:
        return len(self.payoffs)

    @cached_property
    def _rows(self) -> list[_Rows]:
        return [self._rows_of(player) for player in range(self.payoffs.shape[1])]

    def _rows_of(self, player: int) -> _Rows:
        # Narrow indices sort by radix, and the product is bound by memory traffic.
        index = np.uint16 if self.sequences.max(initial=0) < 2**16 else np.uint32
        columns = [column.astype(index) for column in self.sequences.T]
        own = columns.pop(player)
        entries = np.flatnonzero(self.payoffs[:, player])
        entries = entries[np.argsort(own[entries], kind="stable")]
        lengths = np.bincount(own[entries])
        longest_first = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        starts = starts_of(lengths[longest_first[::4]])
        rank = np.arange(len(longest_first))
        row_start = np.zeros_like(lengths)
        row_start[longest_first] = 4 * starts[rank // 4] + rank % 4
        slots = np.repeat(row_start - 4 * starts_of(lengths)[:-1], lengths)
        slots += np.arange(0, 4 * len(entries), 4)

        def spread(values: NDArray[Any]) -> NDArray[Any]:
            padded = np.zeros(4 * starts[-1], values.dtype)
            padded[slots] = values[entries]
            return padded

        sequence = np.repeat(longest_first[::4], 4).astype(np.uint32)
        sequence[rank] = longest_first
        others = tuple(map(spread, columns or [np.zeros_like(own)]))
        return _Rows(sequence, starts, spread(self.payoffs[:, player]), others)

    def bind_utility(self, player: int, strategies: list[Floats], out: Floats) -> list[Routine]:
        """Independent routines that together write one player's utility vector."""
        rows = self._rows[player]
        others = tuple(strategies[:player] + strategies[player + 1 :]) or (np.ones(1),)
        cuts = np.searchsorted(rows.starts, np.arange(0, rows.starts[-1], _TERMS_PER_TASK // 4))
        spans = pairwise([*cuts, len(rows.starts) - 1])
        return [bind(_multiply, rows, first, last, others, out) for first, last in spans]
