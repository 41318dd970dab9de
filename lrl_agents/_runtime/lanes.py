"""A cache line of floats as one value inside a kernel, for loops that Numba would not vectorise.

That is 8 doubles or 16 singles, as the array that they come from decides. Such values add,
subtract, multiply and divide with one another. In Python they are NumPy arrays.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lrl_agents._runtime.kernel import kernel

LINE_BYTES = 64
MOST_LANES = LINE_BYTES // 4
Reals = NDArray[np.floating[Any]]
Lanes = Reals


def aligned_rows(rows: int, dtype: DTypeLike) -> Reals:
    """Zeros for so many rows of lanes, each on a cache line of its own."""
    spare = np.zeros((rows + 1) * LINE_BYTES, dtype=np.uint8)
    return spare[-spare.ctypes.data % LINE_BYTES :][: rows * LINE_BYTES].view(dtype)


def lanes_of(array: Reals) -> int:
    return LINE_BYTES // array.itemsize


def spread(like: Reals, value: Any) -> Lanes:
    """`value` in each lane, with the precision of the array `like`."""
    return np.full(lanes_of(like), value, like.dtype)


def read(array: Reals, start: int, count: int) -> Lanes:
    """The entries from `start` on. Lanes beyond `count` are zero, and touch no memory."""
    lanes = range(lanes_of(array))
    return np.array([array[start + lane] if lane < count else 0 for lane in lanes], array.dtype)


def write(array: Reals, start: int, count: int, values: Lanes) -> None:
    for lane in range(min(count, lanes_of(array))):
        array[start + lane] = values[lane]


def prefetch(rows: Reals, index: int) -> None:
    """Ask the processor to bring this row near. It need not exist."""


def if_above(left: Lanes, right: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(left > right, then, otherwise)


def transpose(rows: Reals, first: int) -> None:
    """Transpose in place the square that starts at the row `first`."""
    square = np.array([row(rows, first + lane) for lane in range(lanes_of(rows))])
    for lane, column in enumerate(square.T):
        set_row(rows, first + lane, column)


@kernel
def row(rows: Reals, index: int) -> Lanes:
    return read(rows, lanes_of(rows) * index, lanes_of(rows))


@kernel
def set_row(rows: Reals, index: int, values: Lanes) -> None:
    write(rows, lanes_of(rows) * index, lanes_of(rows), values)


@kernel
def add_to_row(rows: Reals, index: int, values: Lanes) -> None:
    set_row(rows, index, row(rows, index) + values)
