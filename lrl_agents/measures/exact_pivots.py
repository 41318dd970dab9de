"""Solves small zero-sum games in whole numbers, however much their payoffs differ in size."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.sets.treeplex import Treeplex

_MOST_STRATEGIES = 64


def exact_equilibrium(payoffs: Floats) -> tuple[Floats, Floats]:
    """The simplex method on `max Σ y` with `A y ≤ 1`, for the matrix made whole and positive."""
    rows, columns = payoffs.shape
    exact = [Fraction(each) for each in payoffs.flat]
    unit = max(each.denominator for each in exact)
    whole = np.array([int(each * unit) for each in exact], dtype=object).reshape(rows, columns)
    tableau = np.full((rows + 1, columns + 1), 1, dtype=object)
    tableau[:-1, :-1], tableau[-1, :-1], tableau[-1, -1] = whole - whole.min() + 1, -1, 0
    # The variables are y, then a slack for each row. Bland's rule never cycles.
    outside, basis, divisor = list(range(columns)), list(range(columns, columns + rows)), 1
    while rising := [j for j in range(columns) if tableau[-1, j] < 0]:
        j = min(rising, key=outside.__getitem__)
        limits = (i for i in range(rows) if tableau[i, j] > 0)
        i = min((Fraction(tableau[i, -1], tableau[i, j]), basis[i], i) for i in limits)[2]
        row, column = tableau[i].copy(), tableau[:, j].copy()
        tableau = (tableau * row[j] - np.outer(column, row)) // divisor
        tableau[i], tableau[:, j] = row, -column
        tableau[i, j], divisor = divisor, row[j]
        outside[j], basis[i] = basis[i], outside[j]
    prices, amounts = np.zeros((2, columns + rows))
    prices[outside] = tableau[-1, :-1] / tableau[-1, -1]
    amounts[basis] = tableau[:-1, -1] / tableau[-1, -1]
    return prices[columns:], amounts[:columns]


def double_oracle(trees: Sequence[Treeplex], matrix: Any) -> Iterator[list[Floats]]:
    """Equilibria among ever more pure strategies, each a best response to the last equilibrium."""
    x, y = (tree.center() for tree in trees)
    known: list[dict[bytes, Floats]] = [{}, {}]
    while (count := sum(map(len, known))) < _MOST_STRATEGIES:
        for own, tree, utility in zip(known, trees, (matrix @ y, -(x @ matrix)), strict=True):
            response = tree.best_response(utility)
            own[response.tobytes()] = response
        if sum(map(len, known)) == count:
            return
        first, second = (np.array(list(own.values())) for own in known)
        weights = exact_equilibrium(first @ (matrix @ second.T))
        x, y = weights[0] @ first, weights[1] @ second
        yield [x, y]
