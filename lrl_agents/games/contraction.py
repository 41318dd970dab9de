"""Multiplies a dense table by the strategies of all players but one.

The table is seen as a matrix: the earlier players' actions make its rows, and the later ones' its
columns. One product with it leaves a small table, of which the rest is cheap.

A large matrix goes to BLAS in blocks of rows. A block stays in a core's cache for both of a
zero-sum game's products, and is too small for BLAS to start threads of its own. The blocks depend
on the shape alone, so results do not depend on the number of threads.
"""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.kernel import call_c, reduction
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import fill
from lrl_agents._support.arrays import Floats, Ints, starts_of

_BLOCK = 2**16
_MOST_TASKS = 32
_SHORT_ROW = 32


class Share(NamedTuple):
    """A player whose payoffs are `sign * table + level`."""

    player: int
    sign: float
    level: float


class _Shape(NamedTuple):
    sizes: Ints
    starts: Ints
    """Where a profile holds each axis's first entry."""
    players: int
    split: int
    """The first player whose actions make columns."""
    rows: int
    columns: int


@kernel
def _outer(shape: _Shape, x: Floats, first: int, last: int, out: Floats, start: int) -> int:
    """Write from `out[start]` the joint probabilities of these players, and return how many."""
    out[start], count = 1.0, 1
    for player in range(last - 1, first - 1, -1):
        for a in range(shape.sizes[player] - 1, -1, -1):  # Backwards: the first block is read last.
            probability = x[shape.starts[player] + a]
            for cell in range(count):
                out[start + a * count + cell] = probability * out[start + cell]
        count *= shape.sizes[player]
    return count


# The work array has stretches of `rows + columns`: the joint probabilities, room for `_finish`,
# and the products. Further tasks' parts of the product by column follow.


@kernel
def _begin(shape: _Shape, x: Floats, work: Floats) -> None:
    _outer(shape, x, 0, shape.split, work, 0)
    _outer(shape, x, shape.split, shape.players, work, shape.rows)


@reduction
def _long_dot(table: Floats, at: int, work: Floats, start: int, count: int) -> float:
    total = 0.0
    for cell in range(count):
        total += table[at + cell] * work[start + cell]
    return total


@kernel
def _multiply(shape: _Shape, table: Floats, by_row: bool, work: Floats) -> None:
    rows, columns = shape.rows, shape.columns
    out = 2 * (rows + columns)
    if not by_row:
        fill(work, 0.0, out + rows, out + rows + columns)
        for row in range(rows):
            weight = work[row]
            for column in range(columns):
                work[out + rows + column] += table[row * columns + column] * weight
        return
    for row in range(rows):
        if columns > _SHORT_ROW:
            total = _long_dot(table, row * columns, work, rows, columns)
        else:
            total = 0.0
            for column in range(columns):
                total += table[row * columns + column] * work[rows + column]
        work[out + row] = total


@kernel
def _finish(
    shape: _Shape, shares: tuple[Share, ...], tasks: int, x: Floats, work: Floats, out: Floats
) -> None:
    sizes, starts, players, split, rows, columns = shape
    room, products = rows + columns, 2 * (rows + columns)
    for task in range(1, tasks):
        for column in range(products + rows, products + rows + columns):
            work[column] += work[column + task * columns]
    for player, sign, level in shares:
        first, last, at = 0, split, products
        if player >= split:
            first, last, at = split, players, products + rows
        if last - first == 1:
            for a in range(sizes[player]):
                out[starts[player] + a] = sign * work[at + a] + level
            continue
        before = _outer(shape, x, first, player, work, room)
        after = _outer(shape, x, player + 1, last, work, room + before)
        for a in range(sizes[player]):
            total = 0.0
            for b in range(before):
                start = at + (b * sizes[player] + a) * after
                total += work[room + b] * _long_dot(work, start, work, room + before, after)
            out[starts[player] + a] = sign * total + level


@kernel
def _contract(
    shape: _Shape, shares: tuple[Share, ...], table: Floats, x: Floats, work: Floats, out: Floats
) -> None:
    _begin(shape, x, work)
    for share in shares:
        _multiply(shape, table, share.player < shape.split, work)
    _finish(shape, shares, 1, x, work, out)


@kernel
def _call_gemv(gemv: int, count: int, addresses: Ints, kept: tuple[Floats, ...]) -> None:
    a = addresses
    for i in range(0, 11 * count, 11):
        head = a[i], a[i + 1], a[i + 2], a[i + 3], a[i + 4], a[i + 5]
        call_c(gemv, head + (a[i + 6], a[i + 7], a[i + 8], a[i + 9], a[i + 10]))  # noqa: RUF005


@functools.cache
def _gemv() -> int:
    from scipy.linalg import cython_blas

    capsule, python = cython_blas.__pyx_capi__["dgemv"], ctypes.pythonapi
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", python))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return pointer(("PyCapsule_GetPointer", python))(capsule, name(capsule))


def _blas_tasks(
    shape: _Shape, table: Floats, shares: Sequence[Share], tasks: int, work: Floats
) -> list[Routine]:
    *_, split, rows, columns = shape
    height = _BLOCK // columns
    # Fortran takes every argument by address, and sees each block transposed.
    letters, numbers = np.frombuffer(b"TN", np.uint8).copy(), np.array([0.0, 1.0])
    counts = np.array([1, columns, height, rows % height], dtype=np.intc)
    kept = letters, numbers, counts, table, work
    letter, number, count, cell, word = (
        lambda index, start=each.ctypes.data, size=each.itemsize: start + index * size
        for each in kept
    )
    products, routines = 2 * (rows + columns), []
    for task, starts in enumerate(np.array_split(np.arange(0, rows, height), tasks)):
        calls = []
        for row in starts.tolist():
            size = count(1), count(2 + (row + height > rows))
            for share in shares:
                if share.player < split:
                    form, x, keep, y = 0, rows, False, products + row
                else:
                    form, x, keep, y = 1, row, row > starts[0], products + rows + task * columns
                matrix = number(1), cell(row * columns), count(1)
                vectors = word(x), count(0), number(int(keep)), word(y), count(0)
                calls.append([letter(form), *size, *matrix, *vectors])
        routines.append(bind(_call_gemv, _gemv(), len(calls), np.array(calls, np.int64), kept))
    return routines


@functools.lru_cache(maxsize=256)
def _shape(sizes: tuple[int, ...], skipped: int) -> _Shape:
    def sides(split: int) -> tuple[int, int]:
        return math.prod(sizes[:split]), math.prod(sizes[split:])

    split = min(range(1, max(len(sizes), 2)), key=lambda split: sum(sides(split)))
    starts = starts_of(np.add(sizes, skipped), first=skipped)
    return _Shape(np.array(sizes, dtype=np.int64), starts, len(sizes), split, *sides(split))


def bind_contraction(
    table: Floats,
    shares: Sequence[Share],
    skipped: int,
    strategies: Floats,
    utilities: Floats,
    team: ThreadTeam,
) -> Routine:
    """A routine that writes the utilities of `shares`. Each axis leaves out `skipped` entries."""
    shape, shares = _shape(table.shape, skipped), tuple(shares)
    size = 3 * (shape.rows + shape.columns)
    if table.size <= _BLOCK or shape.columns > _BLOCK:
        return bind(_contract, shape, shares, table, strategies, np.zeros(size), utilities)
    tasks = min(table.size // _BLOCK, _MOST_TASKS)
    work = np.zeros(size + tasks * shape.columns)
    parts = tasks if any(share.player >= shape.split for share in shares) else 1
    return chain(
        [
            bind(_begin, shape, strategies, work),
            team.share(_blas_tasks(shape, table, shares, tasks, work)),
            bind(_finish, shape, shares, parts, strategies, work, utilities),
        ]
    )
