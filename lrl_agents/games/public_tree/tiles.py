"""Moves 8 or 16 leaves at a time between the players' vectors and a *tile*.

A vector has the hands of one leaf side by side. A tile has a row for each hand, with the leaves
as its lanes, so that one pass over the hands serves them all.
"""

from typing import NamedTuple

from lrl_agents._runtime import Handle, call, kernel
from lrl_agents._runtime.lanes import Reals, lanes_of, read, row, set_row, spread, transpose, write
from lrl_agents._support.arrays import Ints

STAKE, BONUS, ZERO, FIRST_FREE_ROW = range(4)
"""The rows that every tile starts with."""


class Side(NamedTuple):
    """One player's part in a batch of leaves."""

    vector: Reals
    starts: Ints
    """Where the run of each leaf starts."""
    hands: int
    first_row: int


class Terms(NamedTuple):
    """By leaf, padded to whole blocks of lanes."""

    stake: Reals
    bonus: Reals
    adds: Ints
    """0 for the first leaf that writes to its run, and 1 for the later ones."""


@kernel
def _fill(tile: Reals, side: Side, leaf: int) -> None:
    for hand in range(0, side.hands, lanes_of(tile)):
        at, left = side.first_row + hand, side.hands - hand
        for lane in range(lanes_of(tile)):
            set_row(tile, at + lane, read(side.vector, side.starts[leaf + lane] + hand, left))
        transpose(tile, at)


@kernel
def _drain(tile: Reals, side: Side, leaf: int, adds: Ints) -> None:
    for hand in range(0, side.hands, lanes_of(tile)):
        at, left = side.first_row + hand, side.hands - hand
        transpose(tile, at)
        for lane in range(lanes_of(tile)):
            start, total = side.starts[leaf + lane] + hand, row(tile, at + lane)
            set_row(tile, at + lane, spread(tile, 0.0))
            if adds[leaf + lane]:
                total = total + read(side.vector, start, left)
            write(side.vector, start, left, total)


@kernel
def pay_leaves(
    tile: Reals, count: int, terms: Terms, others: tuple[Side, ...], pay: Handle, own: Side
) -> None:
    """`pay` turns the others' rows into the player's own, which it finds as zeros."""
    for leaf in range(0, count, lanes_of(tile)):
        set_row(tile, STAKE, read(terms.stake, leaf, lanes_of(tile)))
        set_row(tile, BONUS, read(terms.bonus, leaf, lanes_of(tile)))
        for other in range(len(others)):
            _fill(tile, others[other], leaf)
        call(pay)
        _drain(tile, own, leaf, terms.adds)
