"""Eight doubles as one value inside a kernel, for loops that Numba would not vectorise.

Such values add, subtract and multiply with one another. In Python they are NumPy arrays.
"""

import numpy as np

from lrl_agents._runtime.kernel import kernel
from lrl_agents._support.arrays import Floats

LANES = 8
Lanes = Floats
Square = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]


def aligned_rows(rows: int) -> Floats:
    """Zeros for so many rows of lanes, each on a cache line of its own."""
    spare = np.zeros((rows + 1) * LANES)
    return spare[-spare.ctypes.data // spare.itemsize % LANES :][: rows * LANES]


def spread(value: float) -> Lanes:
    return np.full(LANES, value)


def read(array: Floats, start: int, count: int) -> Lanes:
    """The entries from `start` on. Lanes beyond `count` are zero, and touch no memory."""
    return np.array([array[start + lane] if lane < count else 0.0 for lane in range(LANES)])


def write(array: Floats, start: int, count: int, values: Lanes) -> None:
    for lane in range(min(count, LANES)):
        array[start + lane] = values[lane]


def interleave(left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """The two halves of `left[0], right[0], left[1], right[1], ...`."""
    both = np.column_stack((left, right)).ravel()
    return both[:LANES], both[LANES:]


@kernel
def row(rows: Floats, index: int) -> Lanes:
    return read(rows, LANES * index, LANES)


@kernel
def set_row(rows: Floats, index: int, values: Lanes) -> None:
    write(rows, LANES * index, LANES, values)


@kernel
def add_to_row(rows: Floats, index: int, values: Lanes) -> None:
    set_row(rows, index, row(rows, index) + values)


@kernel
def _shuffled(square: Square) -> Square:
    a, b, c, d, e, f, g, h = square
    return interleave(a, e) + interleave(b, f) + interleave(c, g) + interleave(d, h)


@kernel
def transposed(square: Square) -> Square:
    return _shuffled(_shuffled(_shuffled(square)))
