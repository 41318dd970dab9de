"""Rewrites linear constraints as `A v = b, v ≥ 0`, with no entry of `v` that is always zero."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import ConvergenceError, InputError
from lrl_agents.sets.standard import LinearConstraints

_INFEASIBLE, _UNBOUNDED = 2, 3
_ROUNDING, _NOISE = 1e-14, 1e-15
_MOST_REFINEMENTS = 40


def _solved(objective: Floats, **constraints: Any) -> Any:
    """HiGHS's result, for the objective over its largest entry."""
    from scipy.optimize import linprog

    # Regret turns on small differences between large sums, so the tolerances are the tightest.
    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    costs = -objective / (np.abs(objective).max() or 1.0)
    result = linprog(costs, **constraints, options=options)
    if not result.success:  # Presolve cannot tell an empty set from an unbounded one.
        result = linprog(costs, **constraints, options={"presolve": False})
    if result.status == _INFEASIBLE:
        raise InputError("The polytope is empty: no point meets all its constraints.")
    if result.status == _UNBOUNDED:
        raise InputError("The polytope is unbounded: add bounds or constraints that enclose it.")
    if not result.success:
        raise ConvergenceError(f"HiGHS failed on the polytope: {result.message}")
    return result


def maximize(objective: Floats, **constraints: Any) -> Floats:
    """A maximiser from HiGHS. The keywords are those of `scipy.optimize.linprog`."""
    return _solved(objective, **constraints).x


def best_vertex(objective: Floats, matrix: Any, right_side: Floats) -> Floats:
    """A maximiser over `matrix v = right_side, v ≥ 0`, also beside a huge entry of `objective`.

    HiGHS overlooks what is tiny beside the largest entry. Its prices show whether it did, and the
    reduced objective, with its worst entries clipped, has the same maximisers at a finer scale.
    """
    reduced = shown = objective
    noise = np.zeros(len(objective))
    for _ in range(_MOST_REFINEMENTS):
        result = _solved(shown, A_eq=matrix, b_eq=right_side)
        vertex, prices = np.maximum(result.x, 0.0), -result.eqlin.marginals * np.abs(shown).max()
        noise += _NOISE * (np.abs(reduced) + np.abs(prices) @ abs(matrix))
        reduced = reduced - prices @ matrix
        reduced[np.abs(reduced) <= noise] = 0.0
        missed = np.where(vertex > _ROUNDING * vertex.max(), np.abs(reduced), reduced).max()
        if missed <= _NOISE * (np.abs(objective) @ vertex) / (vertex.sum() or 1.0):
            return vertex
        shown = np.maximum(reduced, -1e6 * missed)
    raise ConvergenceError("HiGHS could not confirm a best response on the polytope.")


@dataclass(frozen=True, eq=False)
class SlackForm:
    """`v` holds `(x - offset)[index]`, and then a slack for each inequality that can be strict."""

    matrix: Any
    right_side: Floats
    index: Ints
    offset: Floats
    interior: Floats
    is_constraint: Floats
    """1 where `v ≥ 0` is one of the stated inequalities, and 0 where they only imply it."""

    @property
    def unit(self) -> float:
        return _unit(self.right_side)

    def with_slacks(self, point: Floats) -> Floats:
        """`(1, v)` for a point of the standard set."""
        size = len(self.index)
        room = self.right_side - self.matrix[:, :size] @ point[1:]
        return np.append(point, room @ self.matrix[:, size:])


def _unit(right_side: Floats) -> float:
    """A unit midway between the smallest and largest limits, so that HiGHS resolves both."""
    sizes = np.abs(right_side)
    sizes = sizes[sizes > _ROUNDING * sizes.max(initial=0)]
    return math.sqrt(sizes.min()) * math.sqrt(sizes.max()) if sizes.size else 1.0


def _check_scale(given: LinearConstraints) -> None:
    """Refuse numbers that HiGHS would round to zero, changing the set."""
    limits = np.abs(np.concatenate((given.b_ub, given.b_eq, given.low, given.high)))
    limits = limits[np.isfinite(limits)]
    limits = limits[limits > _ROUNDING * min(limits.max(initial=0), 1.0)]
    entries = np.abs(np.concatenate((given.a_ub.data, given.a_eq.data)))
    if limits.max(initial=0) > 1e12 * limits.min(initial=np.inf) or (
        entries[entries > _ROUNDING].min(initial=1) < 1e-8
    ):
        raise InputError(
            "The polytope is too badly scaled: its limits may span a factor of 1e12, and a row's "
            "entries 1e8. Rescale the coordinates, and use infinity where there is no bound."
        )


def _shift(given: LinearConstraints) -> Floats:
    lowest = given.low.copy()
    unit = _unit(np.concatenate((given.b_ub, given.b_eq)))
    rows = {
        "A_ub": given.a_ub,
        "b_ub": given.b_ub / unit,
        "A_eq": given.a_eq,
        "b_eq": given.b_eq / unit,
    }
    bounds = np.column_stack((given.low, given.high)) / unit
    for i in np.flatnonzero(np.isinf(lowest)).tolist():
        lowest[i] = unit * maximize(-np.eye(1, len(lowest), i)[0], bounds=bounds, **rows)[i]
    return np.minimum(lowest, 0.0)


def _unit_rows(matrix: Any, right_side: Floats) -> tuple[Any, Floats]:
    from scipy import sparse

    sizes = np.sqrt((matrix * matrix).sum(axis=1))
    sizes[sizes == 0] = 1.0
    return sparse.csr_array(sparse.diags_array(1 / sizes) @ matrix), right_side / sizes


def _relative_interior(matrix: Any, right_side: Floats) -> Floats:
    """A point that is positive wherever any point is (Freund, Roundy and Todd, 1985).

    The set is scaled up by a free factor, so every entry that can be positive can reach 1.
    """
    from scipy import sparse

    size = matrix.shape[1]
    solution = maximize(
        np.repeat([1.0, 0.0], [size, size + 1]),
        A_eq=sparse.hstack([matrix, matrix, -right_side[:, None]]),
        b_eq=np.zeros(len(right_side)),
        bounds=[(0, 1)] * size + [(0, None)] * size + [(1, None)],
    )
    capped, rest = solution[:size], solution[size:-1]
    return np.where(capped > 0.5, capped + rest, 0.0) / solution[-1]


def slack_form(given: LinearConstraints) -> SlackForm:
    """Raises an error if the constraints leave no point, or do not enclose the set."""
    from scipy import sparse

    size = len(given.low)
    if (given.low > given.high).any():
        raise InputError("The polytope is empty: a lower bound is above its upper bound.")
    given = LinearConstraints(*_unit_rows(*given[:2]), *_unit_rows(*given[2:4]), *given[4:])
    _check_scale(given)
    offset = _shift(given)
    identity = sparse.eye_array(size, format="csr")
    capped, raised = np.flatnonzero(np.isfinite(given.high)), np.flatnonzero(given.low > offset)
    upper = sparse.vstack([given.a_ub, identity[capped], -identity[raised]], format="csr")
    limits = np.concatenate((given.b_ub, given.high[capped], -given.low[raised]))
    slacks = len(limits)
    matrix = sparse.block_array(
        [
            [upper, sparse.eye_array(slacks)],
            [given.a_eq, sparse.csr_array((len(given.b_eq), slacks))],
        ],
        format="csr",
    )
    right_side = np.concatenate((limits - upper @ offset, given.b_eq - given.a_eq @ offset))

    unit = _unit(right_side)
    maximize(np.ones(size + slacks), A_eq=matrix, b_eq=right_side / unit)
    interior = unit * _relative_interior(matrix, right_side / unit)
    kept = np.flatnonzero(interior)
    is_constraint = np.append(given.low == offset, np.ones(slacks))
    return SlackForm(
        matrix[:, kept], right_side, kept[kept < size], offset, interior[kept], is_constraint[kept]
    )
