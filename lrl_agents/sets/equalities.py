"""Solves quadratic models under sparse linear equalities `A y[1:] = λ b`.

The step is `δ = (slope - Aᵀν) / curvature`, where ν solves a system in `A diag(1/curvature) Aᵀ`.
That matrix is factored as `L D Lᵀ`, in an order and pattern that are found once.
"""

from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.vectors import copy
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.sets.quadratic_model import QuadraticModel, step_lambda

_DEPENDENT = 1e-10  # With unit curvature, a pivot this small marks a row that others imply.
# Where more constraints meet than a vertex needs, pivots vanish. Raising them to this share of
# the diagonal keeps rounding errors from being blown up.
_LEAST_PIVOT = 1e-14
_FEASIBILITY = 1e-8
_ROUNDING = 1e-13
_MAX_SOLVES = 4


class _Sparse(NamedTuple):
    starts: Ints
    indices: Ints
    values: Floats


class _System(NamedTuple):
    """Columns count from 1, as entries of `y` do. `crossings` lists L by row, as positions."""

    rows: int
    by_row: _Sparse
    by_column: _Sparse
    right_side: Floats
    crossings: _Sparse
    crossing_column: Ints


class _Factor(NamedTuple):
    lower: _Sparse
    pivots: Floats
    work: Floats


@kernel
def _factor(system: _System, give: Floats, factor: _Factor, drop: float) -> None:
    rows, by_row, by_column, _, crossings, crossing_column = system
    lower, pivots, work = factor
    for j in range(rows):
        for entry in range(by_row.starts[j], by_row.starts[j + 1]):
            column = by_row.indices[entry]
            scaled = by_row.values[entry] * give[column]
            for k in range(by_column.starts[column], by_column.starts[column + 1]):
                if by_column.indices[k] >= j:
                    work[by_column.indices[k]] += scaled * by_column.values[k]
        diagonal = work[j]
        for crossing in range(crossings.starts[j], crossings.starts[j + 1]):
            position, column = crossings.indices[crossing], crossing_column[crossing]
            scaled = lower.values[position] * pivots[column]
            for k in range(position, lower.starts[column + 1]):
                work[lower.indices[k]] -= scaled * lower.values[k]
        pivots[j] = max(work[j], 0.0) + _LEAST_PIVOT * diagonal
        if pivots[j] <= drop * diagonal:
            pivots[j] = 0.0
        inverse = 1.0 / pivots[j] if pivots[j] > 0.0 else 0.0
        work[j] = 0.0
        for k in range(lower.starts[j], lower.starts[j + 1]):
            lower.values[k] = work[lower.indices[k]] * inverse
            work[lower.indices[k]] = 0.0


@kernel
def _substitute_forward(rows: int, factor: _Factor, values: Floats) -> None:
    """Multiply by `L⁻¹`."""
    lower = factor.lower
    for j in range(rows):
        for k in range(lower.starts[j], lower.starts[j + 1]):
            values[lower.indices[k]] -= lower.values[k] * values[j]


@kernel
def _pay(system: _System, model: QuadraticModel, factor: _Factor, values: Floats) -> None:
    """Finish solving for the multipliers in `values`, and take their effect off the step."""
    (lower, pivots, _), by_column = factor, system.by_column
    for j in range(system.rows - 1, -1, -1):
        multiplier = values[j] / pivots[j] if pivots[j] > 0.0 else 0.0
        for k in range(lower.starts[j], lower.starts[j + 1]):
            multiplier -= lower.values[k] * values[lower.indices[k]]
        values[j] = multiplier
        model.slope[0] += system.right_side[j] * multiplier
    for s in range(1, model.size):
        for k in range(by_column.starts[s], by_column.starts[s + 1]):
            model.slope[s] -= by_column.values[k] * values[by_column.indices[k]]
        model.step[s] = model.curvature[s] * model.slope[s]


@kernel
def _find_excess(system: _System, model: QuadraticModel, out: Floats) -> bool:
    """By how much the step would break each equality, and whether that is more than rounding."""
    by_row, y, step = system.by_row, model.point, model.step
    worst = largest = 0.0
    for j in range(system.rows):
        out[j] = -system.right_side[j] * (y[0] + step[0])
        for entry in range(by_row.starts[j], by_row.starts[j + 1]):
            s = by_row.indices[entry]
            out[j] += by_row.values[entry] * (y[s] + step[s])
            largest = max(largest, y[s])
        worst = max(worst, abs(out[j]))
    return worst > _ROUNDING * largest


@kernel
def _direction(
    system: _System,
    model: QuadraticModel,
    factor: _Factor,
    excess: Floats,
    per_lambda: Floats,
    lifted: bool,
) -> None:
    rows, pivots = system.rows, factor.pivots
    size, _, give, b, step, _ = model
    step[0] = 0.0
    for s in range(1, size):
        give[s] = 1.0 / give[s]
        step[s] = give[s] * b[s]
    _factor(system, give, factor, 0.0)
    copy(per_lambda, system.right_side, 0, rows)
    _substitute_forward(rows, factor, per_lambda)

    # The multipliers often cancel nearly all of a slope, and what rounding leaves of it would
    # carry the step off the set. So solve again for what is left.
    slope, curvature = b[0], give[0]
    for j in range(rows):
        curvature += per_lambda[j] * (per_lambda[j] / pivots[j]) if pivots[j] > 0.0 else 0.0
    for attempt in range(_MAX_SOLVES):
        if not _find_excess(system, model, excess) and attempt > 0:
            break
        _substitute_forward(rows, factor, excess)
        for j in range(rows):
            slope += per_lambda[j] * (excess[j] / pivots[j]) if pivots[j] > 0.0 else 0.0
        before = step[0]
        step_lambda(model, slope, curvature, lifted)
        for j in range(rows):
            excess[j] -= per_lambda[j] * (step[0] - before)
        _pay(system, model, factor, excess)


@kernel
def _check(system: _System, y: Floats, allowed: Floats, holds: Floats) -> None:
    holds[0] = 1.0
    for j in range(system.rows):
        excess = -system.right_side[j] * y[0]
        for entry in range(system.by_row.starts[j], system.by_row.starts[j + 1]):
            excess += system.by_row.values[entry] * y[system.by_row.indices[entry]]
        if not abs(excess) <= allowed[j] * y[0]:
            holds[0] = 0.0


def _arrays(matrix: Any) -> _Sparse:
    return _Sparse(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


def _low_fill_order(pattern: Any) -> Ints:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    dominant = sparse.csc_array(pattern + sparse.diags_array(pattern.sum(axis=1) + 1.0))
    return np.argsort(splu(dominant, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).perm_c)


def _lower_pattern(pattern: Any) -> tuple[Ints, Ints]:
    """The rows in each column of L: its own, and those that its children pass up."""
    below: list[set[int]] = [set() for _ in range(pattern.shape[0])]
    for j, rows in enumerate(below):
        own = pattern.indices[pattern.indptr[j] : pattern.indptr[j + 1]]
        rows.update(own[own > j].tolist())
        if rows:
            below[min(rows)].update(rows - {min(rows)})
    index = np.array([row for rows in below for row in sorted(rows)], dtype=np.int64)
    return starts_of([len(rows) for rows in below]), index


class Equalities:
    """Rows may be redundant. Each should have entries of about 1."""

    def __init__(self, matrix: Any, right_side: Floats) -> None:
        from scipy import sparse

        padded = sparse.hstack([sparse.csr_array((len(right_side), 1)), matrix], format="csr")
        if len(right_side):
            order = _low_fill_order(abs(padded) @ abs(padded).T)
            padded, right_side = padded[order], right_side[order]
        self._analyse(padded, right_side)
        factor = self._new_factor()
        bind(_factor, self._system, np.ones(padded.shape[1]), factor, _DEPENDENT)()
        self._all_rows = self._system
        independent = np.flatnonzero(factor.pivots)
        self._analyse(padded[independent], right_side[independent])

    def _analyse(self, matrix: Any, right_side: Floats) -> None:
        self._lower = starts, index = _lower_pattern((abs(matrix) @ abs(matrix).T).tocsr())
        rows, positions = len(right_side), np.argsort(index, kind="stable")
        crossings = _Sparse(starts_of(np.bincount(index, minlength=rows)), positions, np.zeros(0))
        columns = np.repeat(np.arange(rows), np.diff(starts))[positions]
        by_row, by_column = _arrays(matrix), _arrays(matrix.tocsc())
        self._system = _System(rows, by_row, by_column, right_side, crossings, columns)

    def _new_factor(self) -> _Factor:
        lower = _Sparse(*self._lower, np.zeros(len(self._lower[1])))
        return _Factor(lower, np.zeros(self._system.rows), np.zeros(self._system.rows))

    def bind_direction(self, model: QuadraticModel, lifted: bool) -> Routine:
        """A routine that solves `model`, letting entries go negative.

        It leaves in `model.slope` what the equalities' multipliers do not cancel.
        """
        multipliers = np.zeros((2, self._system.rows))
        return bind(_direction, self._system, model, self._new_factor(), *multipliers, lifted)

    def bind_check(self, typical: Floats, point: Floats, holds: Floats) -> Routine:
        """A routine that says if `point` keeps each equality, given its terms at `typical`."""
        rows, (starts, columns, values) = self._all_rows[:2]
        row_of = np.repeat(np.arange(rows), np.diff(starts))
        sizes = np.bincount(row_of, np.abs(values) * typical[columns], rows)
        rounding = _ROUNDING * typical[1:].max(initial=0)
        return bind(_check, self._all_rows, point, _FEASIBILITY * sizes + rounding, holds)
