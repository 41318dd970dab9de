"""Multiplies a dense table by the strategies of all players but one.

The table is seen as a matrix: the earlier players' actions make its rows, and the later ones' its
columns. One product with it leaves a small table, of which the rest is cheap.

A large matrix goes to BLAS in blocks of rows, each too small for BLAS to start threads of its own.
The blocks depend on the shape alone, so results do not depend on the number of threads. BLAS has
no call that gives both of a zero-sum game's products for one reading of the matrix, so a kernel
does that.
"""

import ctypes
import functools
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.kernel import call_c, reduction
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import fill
from lrl_agents._support.arrays import Floats, Ints, starts_of

_SMALL, _BLOCK = 2**12, 2**16
_MOST_TASKS, _LEAST_ROWS = 32, 120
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


@reduction
def _multiply_both(
    columns: int,
    first: int,
    last: int,
    table: Floats,
    x: Floats,
    y: Floats,
    by_row: Floats,
    by_column: Floats,
) -> None:
    fill(by_column, 0.0, 0, columns)
    for i in range(first, last, 4):
        # Four rows at a time. Past the end the last row is repeated, with no weight.
        j, k, m = min(i + 1, last - 1), min(i + 2, last - 1), min(i + 3, last - 1)
        x_i, x_j, x_k, x_m = x[i], x[j] * (j > i), x[k] * (k > j), x[m] * (m > k)
        sum_i = sum_j = sum_k = sum_m = 0.0
        for column in range(columns):
            a, b = table[i * columns + column], table[j * columns + column]
            c, d = table[k * columns + column], table[m * columns + column]
            sum_i += a * y[column]
            sum_j += b * y[column]
            sum_k += c * y[column]
            sum_m += d * y[column]
            by_column[column] += a * x_i + b * x_j + c * x_k + d * x_m
        by_row[i], by_row[j], by_row[k], by_row[m] = sum_i, sum_j, sum_k, sum_m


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
    shape: _Shape, table: Floats, by_row: bool, tasks: int, work: Floats
) -> list[Routine]:
    *_, rows, columns = shape
    height = _BLOCK // columns // 8 * 8 or _BLOCK // columns  # BLAS takes several rows at a time.
    # Fortran takes every argument by address, and sees each block transposed.
    letter, numbers = np.array([ord("T" if by_row else "N")], np.uint8), np.array([0.0, 1.0])
    counts = np.array([1, columns, height, rows % height], dtype=np.intc)
    kept = letter, numbers, counts, table, work
    number, count, cell, word = (
        lambda index, start=each.ctypes.data, size=each.itemsize: start + index * size
        for each in kept[1:]
    )
    products, routines = 2 * (rows + columns), []
    for task, starts in enumerate(np.array_split(np.arange(0, rows, height), tasks)):
        calls = []
        for row in starts.tolist():
            x, add, y = rows, False, products + row
            if not by_row:
                x, add, y = row, row > starts[0], products + rows + task * columns
            size = count(1), count(2 + (row + height > rows))
            matrix = number(1), cell(row * columns), count(1)
            vectors = word(x), count(0), number(int(add)), word(y), count(0)
            calls.append([letter.ctypes.data, *size, *matrix, *vectors])
        routines.append(bind(_call_gemv, _gemv(), len(calls), np.array(calls, np.int64), kept))
    return routines


def _zero_sum_tasks(shape: _Shape, table: Floats, tasks: int, work: Floats) -> list[Routine]:
    *_, rows, columns = shape
    products = work[2 * (rows + columns) :]
    cuts = [4 * (task * rows // (4 * tasks)) for task in range(tasks)] + [rows]
    vectors = work, work[rows:], products
    return [
        bind(_multiply_both, columns, *span, table, *vectors, products[rows + task * columns :])
        for task, span in enumerate(pairwise(cuts))
    ]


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
    shape, shares, table = _shape(table.shape, skipped), tuple(shares), table.ravel()
    size = 3 * (shape.rows + shape.columns)
    both, by_row = len(shares) == 2, shares[0].player < shape.split
    if table.size <= (_SMALL if both else _BLOCK) or shape.columns > _BLOCK:
        return bind(_contract, shape, shares, table, strategies, np.zeros(size), utilities)
    tasks = max(1, min(table.size // _BLOCK, shape.rows // _LEAST_ROWS, _MOST_TASKS))
    work = np.zeros(size + tasks * shape.columns)
    if both:
        products = _zero_sum_tasks(shape, table, tasks, work)
    else:
        products = _blas_tasks(shape, table, by_row, tasks, work)
    parts = 1 if by_row and not both else tasks
    finish = bind(_finish, shape, shares, parts, strategies, work, utilities)
    return chain([bind(_begin, shape, strategies, work), team.share(products), finish])
