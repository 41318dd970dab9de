"""Sums over rows of any lengths, in a fixed order. A GPU's scattered additions have none."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Ints, starts_of
from lrl_agents.errors import InputError

FREE_PADDING = 2**16
"""About so many entries take a GPU as long as starting one more operation."""
_MOST_PADDING = 0.25
_LARGEST_INDEX = 2**31 - 1


def as_indices(places: Any) -> NDArray[np.int32]:
    if np.max(places, initial=0) > _LARGEST_INDEX:
        raise InputError(f"A device takes at most {_LARGEST_INDEX:,} entries in one array.")
    return np.ascontiguousarray(places, dtype=np.int32)


def gather(array: Any, *places: Any) -> Any:
    """`array[places]`, for places that are known to be inside it."""
    return jnp.asarray(array).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def rectangles(widths: Sequence[int], counts: Sequence[int]) -> list[range]:
    """Which of these neighbouring rectangles to pad into one."""
    found, first, widest, count, area = [], 0, 0, 0, 0
    for index, (width, more) in enumerate(zip(widths, counts, strict=True)):
        widest, count, area = max(widest, width), count + more, area + width * more
        if widest * count - area > max(FREE_PADDING, _MOST_PADDING * area):
            found.append(range(first, index))
            first, widest, count, area = index, width, more, width * more
    return [*found, range(first, len(widths))] if count else []


class RowSums:
    """Term `k` belongs to the row `rows[k]`, of `count` rows. It may be `depth` numbers."""

    def __init__(self, rows: Ints, count: int, depth: int = 1) -> None:
        lengths, by_row = np.bincount(rows, minlength=count), np.argsort(rows, kind="stable")
        filled = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        widths, counts = (each[::-1] for each in np.unique(lengths[filled], return_counts=True))
        ends, starts = starts_of(counts), starts_of(lengths)
        self.tables: list[NDArray[np.int32]] = []
        """The terms, with a column for each row. A short column is filled with `len(rows)`."""
        for merged in rectangles(widths.tolist(), (depth * counts).tolist()):
            own, steps = (
                filled[ends[merged.start] : ends[merged.stop]],
                np.arange(widths[merged.start]),
            )
            table = by_row.take(starts[own] + steps[:, None], mode="clip")
            self.tables.append(
                as_indices(np.where(steps[:, None] < lengths[own], table, len(rows)))
            )
        self.places = np.full(count, len(filled), np.int32)
        """Where each row is among the columns. An empty one is just past them."""
        self.places[filled] = np.arange(len(filled))

    def spread(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """A value for each term, laid out like `tables`, with zeros for filling."""
        padded = np.append(values, values.dtype.type(0))
        return [padded[table] for table in self.tables]

    def of_tables(self, tables: Sequence[Any]) -> Any:
        """The rows' sums, from terms that are laid out like `tables`."""
        sums = [table.sum(axis=0) for table in tables]
        nothing = jnp.zeros((1, *sums[0].shape[1:]) if sums else 1)
        return gather(jnp.concatenate([*sums, nothing]), self.places)

    def __call__(self, terms: Any) -> Any:
        padded = jnp.concatenate([terms, jnp.zeros((1, *terms.shape[1:]))])
        return self.of_tables([gather(padded, table) for table in self.tables])
