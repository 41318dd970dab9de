"""Moves eight leaves at a time between the players' vectors and a *tile*.

A vector has the hands of one leaf side by side. A tile has a row for each hand, with the leaves
as its lanes, so that one pass over the hands serves them all.
"""

from typing import NamedTuple

from lrl_agents._runtime import Handle, call, kernel
from lrl_agents._runtime.lanes import LANES, read, row, set_row, spread, transposed, write
from lrl_agents._support.arrays import Floats, Ints

STAKE, BONUS, ZERO, FIRST_FREE_ROW = range(4)
"""The rows that every tile starts with."""


class Side(NamedTuple):
    """One player's part in a batch of leaves."""

    vector: Floats
    starts: Ints
    """Where the run of each leaf starts."""
    hands: int
    first_row: int


class Terms(NamedTuple):
    """By leaf, padded to whole blocks of lanes."""

    stake: Floats
    bonus: Floats
    adds: Ints
    """0 for the first leaf that writes to its run, and 1 for the later ones."""


@kernel
def _fill(tile: Floats, side: Side, leaf: int) -> None:
    x, starts = side.vector, side.starts
    for hand in range(0, side.hands, LANES):
        left = side.hands - hand
        square = transposed(
            (
                read(x, starts[leaf] + hand, left),
                read(x, starts[leaf + 1] + hand, left),
                read(x, starts[leaf + 2] + hand, left),
                read(x, starts[leaf + 3] + hand, left),
                read(x, starts[leaf + 4] + hand, left),
                read(x, starts[leaf + 5] + hand, left),
                read(x, starts[leaf + 6] + hand, left),
                read(x, starts[leaf + 7] + hand, left),
            )
        )
        for index in range(LANES):
            set_row(tile, side.first_row + hand + index, square[index])


@kernel
def _drain(tile: Floats, side: Side, leaf: int, adds: Ints) -> None:
    for hand in range(0, side.hands, LANES):
        at, left = side.first_row + hand, side.hands - hand
        square = transposed(
            (
                row(tile, at),
                row(tile, at + 1),
                row(tile, at + 2),
                row(tile, at + 3),
                row(tile, at + 4),
                row(tile, at + 5),
                row(tile, at + 6),
                row(tile, at + 7),
            )
        )
        for lane in range(LANES):
            set_row(tile, at + lane, spread(0.0))
            start, total = side.starts[leaf + lane] + hand, square[lane]
            if adds[leaf + lane]:
                total = total + read(side.vector, start, left)
            write(side.vector, start, left, total)


@kernel
def pay_leaves(
    tile: Floats, count: int, terms: Terms, others: tuple[Side, ...], pay: Handle, own: Side
) -> None:
    """`pay` turns the others' rows into the player's own, which it finds as zeros."""
    for leaf in range(0, count, LANES):
        set_row(tile, STAKE, read(terms.stake, leaf, LANES))
        set_row(tile, BONUS, read(terms.bonus, leaf, LANES))
        for other in range(len(others)):
            _fill(tile, others[other], leaf)
        call(pay)
        _drain(tile, own, leaf, terms.adds)
