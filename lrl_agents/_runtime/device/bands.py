"""A tree as a few padded matrices, since a GPU pays for each operation more than for its size."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from lrl_agents._runtime.device.row_sums import RowSums, as_indices, gather, rectangles
from lrl_agents._runtime.rules.vocabulary import Groups
from lrl_agents._support.arrays import Ints, spans
from lrl_agents.errors import InputError

MOST_LEVELS = 100


class Band:
    """Neighbouring groups as one matrix, with a row for each action and a column for each infoset.

    A narrow infoset repeats its last action, so only sums need to know of the padding.
    """

    def __init__(self, table: Ints) -> None:
        bases, counts, widths, _ = table.T
        self.start, self.stop = int(bases[0]), int(bases[-1] + counts[-1] * widths[-1])
        self.shape = int(widths.max()), int(counts.sum())
        self.is_real: Any = None
        """Where the matrix is not padding. None for a single group, which has none."""
        if len(table) > 1:
            actions, own_widths = np.arange(self.shape[0])[:, None], widths.repeat(counts)
            steps = np.minimum(actions, own_widths - 1) * counts.repeat(counts)
            self._entries = as_indices(spans(bases - self.start, counts) + steps)
            self.is_real = actions < own_widths
            self._cells = np.empty(self.stop - self.start, np.int32)
            self._cells[self._entries[self.is_real]] = np.flatnonzero(self.is_real)

    def matrix(self, vector: Any, start: int = 0) -> Any:
        """`vector` has the entries from `start` on."""
        own = vector[self.start - start : self.stop - start]
        return own.reshape(self.shape) if self.is_real is None else gather(own, self._entries)

    def entries(self, matrix: Any) -> Any:
        cells = jnp.broadcast_to(matrix, self.shape).ravel()
        return cells if self.is_real is None else gather(cells, self._cells)

    def by_infoset(self, values: Any) -> Any:
        return jnp.broadcast_to(values, self.shape)[0]


def _bands(table: Ints) -> list[Band]:
    _, counts, widths, _ = table.T.tolist()
    return [Band(table[each.start : each.stop]) for each in rectangles(widths, counts)]


class Level(NamedTuple):
    """The infosets of one depth."""

    start: int
    stop: int
    bands: list[Band]
    parents: Sequence[Ints]
    """By band, counted from the start of the level above."""
    send_up: RowSums


class Bands:
    def __init__(self, groups: Groups) -> None:
        self._groups = groups

    @cached_property
    def across_levels(self) -> list[Band]:
        return _bands(self._groups.table)

    @cached_property
    def levels(self) -> list[Level]:
        """From the root down."""
        table, parents = self._groups.table, [each for _, _, each in self._groups.blocks()]
        firsts = [0]
        for group in range(1, len(table)):
            if parents[group].max() >= table[firsts[-1], 0]:
                firsts.append(group)
        if len(firsts) > MOST_LEVELS + 1:
            raise InputError(
                f"A player makes up to {len(firsts) - 1:,} moves, and a device takes at most "
                f"{MOST_LEVELS}."
            )
        levels, above = [], range(1)
        for first, last in zip(firsts, [*firsts[1:], len(table)], strict=True):
            bands, own = _bands(table[first:last]), np.concatenate(parents[first:last])
            own = as_indices(own - above.start)
            by_band = np.split(own, np.cumsum([band.shape[1] for band in bands])[:-1])
            send_up, above = RowSums(own, len(above)), range(bands[0].start, bands[-1].stop)
            levels.append(Level(above.start, above.stop, bands, by_band, send_up))
        return levels

    @cached_property
    def parent_entries(self) -> Ints:
        blocks = self._groups.blocks()
        return as_indices(np.concatenate([np.tile(own, width) for _, (width, _), own in blocks]))
