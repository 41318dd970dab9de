"""The linear program for the best correlated or coarse correlated equilibrium of a table.

It has a column for each joint plan and a row for each deviation, and few of either matter. So HiGHS
solves a small part, and the most violated rows and most promising columns join it until none is
left. Until then a slack, at a high price, keeps the part feasible. Every tolerance is a share of
the payoffs that are played, so that outliers elsewhere in the table hide nothing.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Floats, Ints

_PROVED, _ACCEPTED, _SOLVER_TOLERANCE, _GOOD = 1e-6, 1e-9, 1e-10, 1e-12
_LARGEST, _OUTLIER = 1e12, 1e3
_LEAST_NEW = 50
_PATIENCE = 3
_FIRST_PRICE, _PRICE_FACTOR, _MOST_STALLS = 1e5, 30.0, 8


class _Unit:
    """The size of the payoffs that are played."""

    def __init__(self, payoffs: Floats) -> None:
        sizes = np.abs(payoffs[payoffs != 0]) if payoffs.any() else np.ones(1)
        self._least, self.size = sizes.min(), np.quantile(sizes, 0.1, method="lower")
        self.has_outliers = sizes.max() / _OUTLIER > self.size

    def follow(self, payoffs: Floats, probabilities: Floats) -> bool:
        """Returns whether it has changed much."""
        before, self.size = self.size, max(self._least, np.abs(payoffs) @ probabilities)
        return not before / 10 <= self.size <= before * 10

    def of(self, payoffs: Floats) -> Floats:
        """`payoffs` in this unit, cut down to what HiGHS takes."""
        with np.errstate(over="ignore"):
            return np.clip(payoffs / self.size, -_LARGEST, _LARGEST)


class _Part:
    """The rows, or the columns, that the solver is given.

    A coarse program is dense, so one that has long been idle leaves. Each time it returns it may
    stay twice as long, so the search ends. A sparse program that needs a third of them takes all.
    """

    def __init__(self, total: int, coarse: bool) -> None:
        self._total, self._coarse = total, coarse
        self.members, self._idle = np.zeros((2, 0), np.int64)
        self._stays: Counter[int] = Counter()

    def renew(self, busy: NDArray[np.bool_], candidates: Ints, least: int) -> bool:
        """Take in the first `candidates`. Returns whether any was new."""
        new = candidates[~np.isin(candidates, self.members)][: least + busy.sum()]
        if not self._coarse:
            if new.size and 3 * len(self.members) > self._total:
                new = np.setdiff1d(np.arange(self._total), self.members)
            self.members = np.append(self.members, new)
            return bool(new.size)
        self._stays.update(new.tolist())
        idle = np.where(busy, 0, self._idle + 1)
        returns = [self._stays[each] - 1 for each in self.members.tolist()]
        stay = idle < _PATIENCE * np.exp2(returns)
        self.members = np.append(self.members[stay], new)
        self._idle = np.append(idle[stay], np.zeros_like(new))
        return bool(new.size)


class _Incentives:
    """One player's rows. Each is a signal that it gets, and a plan that it then plays instead."""

    def __init__(self, table: Floats, shape: Sequence[int], player: int, coarse: bool) -> None:
        self._shape = math.prod(shape[:player]), shape[player], math.prod(shape[player + 1 :])
        self._table = table.reshape(self._shape).swapaxes(0, 1).reshape(shape[player], -1)
        self._coarse, self.unit = coarse, _Unit(table)
        self._rows = _Part(shape[player] ** (1 if coarse else 2), coarse)

    def _located(self, columns: Ints) -> tuple[Ints, Ints, Floats]:
        """Each column's signal, the others' plans, and the payoff."""
        before, own, after = np.unravel_index(columns, self._shape)
        others = before * self._shape[2] + after
        return own * (not self._coarse), others, self._table[own, others]

    def matrix(self, columns: Ints) -> Any:
        """The rows in the part. For a CE, the best reply to each column joins them first."""
        from scipy.sparse import csr_array

        signal, others, earned = self._located(columns)
        if not self._coarse:
            # Otherwise each bad signal would be tried, and ruled out, in a solve of its own.
            replies = signal * len(self._table) + self._table.argmax(axis=0)[others]
            self._rows.members = np.union1d(self._rows.members, replies)
        heard, instead = np.divmod(self._rows.members, len(self._table))
        row, column = np.nonzero(heard[:, None] == signal)
        gains = self.unit.of(self._table[instead[row], others[column]] - earned[column])
        return csr_array((gains, (row, column)), shape=(len(heard), len(columns)))

    def charges(self, prices: Floats) -> Floats:
        """The rows' sum under these prices, for every column of the whole program."""
        from scipy.sparse import csr_array

        plans = len(self._table)
        shape = 1 if self._coarse else plans, plans
        swaps = csr_array((prices / self.unit.size, np.divmod(self._rows.members, plans)), shape)
        charges = swaps @ self._table - swaps.sum(axis=1)[:, None] * self._table
        return charges.reshape(plans, -1, self._shape[2]).swapaxes(0, 1).ravel()

    def _gains(self, columns: Ints, probabilities: Floats) -> tuple[Ints, Floats, Floats]:
        """The signals that are given; and by plan and signal, the gain and its terms' size."""
        signal, others, earned = self._located(columns)
        signals = np.unique(signal)
        chances = (signal[:, None] == signals) * probabilities[:, None]
        instead = self._table[:, others]
        return signals, (instead - earned) @ chances, np.abs(instead) @ chances

    def is_sure(self, columns: Ints, probabilities: Floats) -> bool:
        """Beside an outlier, even the rarest advice must hold, or the optimum can be far off."""
        _, gains, terms = self._gains(columns, probabilities)
        return not self.unit.has_outliers or bool((gains <= _GOOD * terms).all())

    def renew(self, prices: Floats, columns: Ints, probabilities: Floats) -> tuple[float, bool]:
        """Returns the largest gain, as a share of its terms, and whether a row was added."""
        self.unit.follow(self._located(columns)[2], probabilities)
        signals, gains, terms = self._gains(columns, probabilities)
        gains /= terms + self.unit.size
        plan, heard = np.nonzero(gains > _GOOD)
        rows = (signals[heard] * len(self._table) + plan)[np.argsort(-gains[plan, heard])]
        return gains.max(), self._rows.renew(prices > 0, rows, _LEAST_NEW)


def _least(values: Floats, count: int) -> Ints:
    """The places of so many, in order."""
    places = np.argpartition(values, min(count, len(values)) - 1)[:count]
    return places[np.argsort(values[places], kind="stable")]


def _solved(costs: Floats, rows: Any, price: float) -> Any:
    """HiGHS's result. The last variable is the slack."""
    from scipy import sparse
    from scipy.optimize import linprog

    tolerances = "primal_feasibility_tolerance", "dual_feasibility_tolerance"
    return linprog(
        np.append(costs, price),
        A_ub=sparse.hstack([rows, sparse.csr_array(-np.ones((rows.shape[0], 1)))]),
        b_ub=np.zeros(rows.shape[0]),
        A_eq=np.append(np.ones(len(costs)), 0.0)[None],
        b_eq=[1.0],
        method="highs-ds",
        options=dict.fromkeys(tolerances, _SOLVER_TOLERANCE) | {"presolve": False},
    )


def best_distribution(
    tables: Floats, shape: Sequence[int], objective: Floats, coarse: bool
) -> tuple[tuple[Ints, Floats] | None, bool]:
    """Joint plans and their probabilities, or None if no answer passes the check of every row; and
    whether more digits would surely change nothing."""
    from scipy import sparse

    players = [_Incentives(table, shape, i, coarse) for i, table in enumerate(tables)]
    part, unit = _Part(len(objective), coarse), _Unit(objective)
    part.renew(np.zeros(0, bool), _least(-objective, _LEAST_NEW), _LEAST_NEW)
    price, stalls = _FIRST_PRICE, 0
    while stalls < _MOST_STALLS:
        columns = part.members
        rows = sparse.vstack(blocks := [each.matrix(columns) for each in players])
        result = _solved(own_costs := unit.of(-objective[columns]), rows, price)
        if not result.success:
            break
        cuts = np.cumsum([block.shape[0] for block in blocks])[:-1]
        priced = list(zip(players, np.split(-result.ineqlin.marginals, cuts), strict=True))
        costs = sum(each.charges(prices) for each, prices in priced) - objective / unit.size
        costs -= result.eqlin.marginals[0]
        # Where the solver saw payoffs that were cut down, its prices may not prove its answer best.
        terms = 1 + np.abs(own_costs) - abs(rows).T @ result.ineqlin.marginals
        is_proved = (costs[columns] >= -_PROVED * terms).all()
        costs[columns] = 0.0
        promising = (new := _least(costs, _LEAST_NEW + len(columns)))[costs[new] < -_ACCEPTED]

        played = result.x[:-1] > 0
        answer = columns[played], result.x[:-1][played] / result.x[:-1][played].sum()
        gain, added = np.max([each.renew(prices, *answer) for each, prices in priced], axis=0)
        is_rescaled = unit.follow(objective[answer[0]], answer[1])
        is_slack = result.x[-1] > _GOOD
        if not (gain > _ACCEPTED or is_slack or added or promising.size or is_rescaled):
            if not is_proved:
                break
            return answer, all(each.is_sure(*answer) for each in players)
        part.renew(played, promising, _LEAST_NEW)
        if not (added or promising.size):
            price, stalls = price * _PRICE_FACTOR**is_slack, stalls + 1
    return None, False
