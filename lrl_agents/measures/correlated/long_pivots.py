"""The best equilibrium of a small table, by the simplex method in 150 digits.

Where a few payoffs dwarf the rest, the answer can turn on a deviation from advice that is given
once in 10^12 draws, which no tolerance in 64 bits can see.
"""

import math
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints

_DIGITS, _ZERO = 150, Decimal("1e-110")
# Each deviation may gain about `_NUDGE`, so that no pivot is degenerate.
_NUDGE, _LEAST_PROBABILITY = 1e-70, 1e-50
_ROUNDING = 2e-16
_MOST_ENTRIES, _MOST_UPDATES = 300_000, 20_000_000


def _gains(tables: Floats, shape: Sequence[int], coarse: bool) -> Iterator[Floats]:
    """For each deviation, its gain in every joint plan. A tie that was rounded is no gain."""
    advice = np.indices(shape)
    for player, table in enumerate(tables.reshape(-1, *shape)):
        for plan in range(shape[player]):
            instead = table.take([plan], player)
            gains = instead - table - _ROUNDING * (abs(instead) + abs(table)) * (instead != table)
            signals = [True] if coarse else (advice[player] == a for a in range(shape[player]))
            for row in (gains * heard for heard in signals):
                if row.max() > 0:
                    yield row.ravel()


def best_distribution_slowly(
    tables: Floats, shape: Sequence[int], objective: Floats, coarse: bool
) -> tuple[Ints, Floats] | None:
    """Joint plans and their probabilities; None if that would take more than seconds.

    With a positive objective the probabilities may sum to at most 1, so zero is a place to start.
    """
    columns = math.prod(shape)
    if columns * sum(plans ** (1 if coarse else 2) for plans in shape) > _MOST_ENTRIES:
        return None
    rows = np.array([*_gains(tables, shape, coarse), np.ones(columns), -objective])
    rows = np.ldexp(rows, -np.frexp(abs(rows).max(axis=1, keepdims=True))[1])
    limits = _NUDGE * np.random.default_rng(0).uniform(1, 2, len(rows))
    limits[-2] = rows[-2, 0]
    with localcontext(Context(_DIGITS)):
        tableau: Any = np.frompyfunc(Decimal, 1, 1)(np.column_stack((rows, limits)))
        tableau[-1, :-1] -= 2
        # The variables are the probabilities, and then a slack for each row.
        outside, basis, updates = np.arange(columns), columns + np.arange(len(rows) - 1), 0
        while tableau[-1, j := tableau[-1, :-1].argmin()] < -_ZERO:
            column = tableau[:, j].copy()
            bounding = np.flatnonzero(column[:-1] > _ZERO)
            if updates > _MOST_UPDATES or not bounding.size:
                return None
            i = bounding[(tableau[bounding, -1] / column[bounding]).argmin()]
            tableau[:, j], tableau[i, j] = Decimal(0), Decimal(1)
            row = tableau[i] / column[i]
            down, across = np.flatnonzero(abs(column) > _ZERO), np.flatnonzero(abs(row) > _ZERO)
            tableau[np.ix_(down, across)] -= np.outer(column[down], row[across])
            tableau[i], outside[j], basis[i] = row, basis[i], outside[j]
            updates += down.size * across.size
    amounts = tableau[:-1, -1].astype(float)
    total = amounts[basis < columns].sum()
    played = (basis < columns) & (amounts > _LEAST_PROBABILITY)
    return (basis[played], amounts[played] / total) if total > 0.5 else None
