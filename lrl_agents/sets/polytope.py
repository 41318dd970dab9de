"""Polytopes given by linear constraints."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.rules.vocabulary import Value, in_place
from lrl_agents._support.arrays import Floats, Ints, finite_vector
from lrl_agents.errors import InputError
from lrl_agents.sets import polytope_steps
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.equalities import Equalities
from lrl_agents.sets.polytope_steps import PolytopeNewton
from lrl_agents.sets.quadratic_model import QuadraticModel
from lrl_agents.sets.slack_form import SlackForm, best_vertex, slack_form
from lrl_agents.sets.standard import LinearConstraints, StandardSet, called_from_rules


@kernel
def _multiply(
    rows: int, starts: Ints, columns: Ints, entries: Floats, vector: Floats, out: Floats
) -> None:
    for row in range(rows):
        out[row] = 0.0
        for k in range(starts[row], starts[row + 1]):
            out[row] += entries[k] * vector[columns[k]]


def _product(matrix: Any, vector: Value) -> Value:
    """`matrix @ vector[1:]` for a sparse matrix, in a form that a rule can use."""
    rows = matrix.shape[0]
    indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64) + 1
    multiply = partial(bind, _multiply, rows, *indices, matrix.data)
    return in_place(multiply, vector, np.zeros(rows))[1]


class StandardPolytope(StandardSet):
    has_proximal_oracle = True

    def __init__(self, constraints: LinearConstraints, form: SlackForm) -> None:
        self._constraints, self.form = constraints, form
        self.dimension = 1 + len(form.index)

    def __repr__(self) -> str:
        return "a polytope"

    @cached_property
    def _equalities(self) -> Equalities:
        return Equalities(self.form.matrix, self.form.right_side)

    @called_from_rules
    def best_response(self, utility: ArrayLike) -> Floats:
        form, coordinates = self.form, self.dimension - 1
        if not coordinates:
            return np.ones(1)
        objective = np.zeros(len(form.interior))
        objective[:coordinates] = np.asarray(utility)[1:]
        best = best_vertex(objective, form.matrix, form.right_side / form.unit)
        return np.append(1.0, form.unit * best[:coordinates])

    def _prior(self) -> Floats:
        """A linear term that moves the centre out of wasteful parts of the set."""
        return self.zeros()

    @cached_property
    def _center(self) -> Floats:
        solver = PolytopeNewton(self.form, self._equalities, lifted=False, prior=self._prior())
        return solver.point(solver.start)

    def center(self) -> Floats:
        """The analytic centre, under the prior."""
        return self._center.copy()

    def violation(self, strategy: Floats, slack: Floats | float = 0.0) -> float:
        a_ub, b_ub, a_eq, b_eq, low, high = self._constraints
        x, give = strategy[1:], np.broadcast_to(slack, self.dimension)[1:]
        excess = (
            a_ub @ x - b_ub - abs(a_ub) @ give,
            np.abs(a_eq @ x - b_eq) - abs(a_eq) @ give,
            np.maximum(low - x, x - high) - give,
        )
        return float(np.concatenate(excess).max(initial=0))

    def contains(self, strategy: Value) -> Value:
        from scipy.sparse import eye_array, vstack

        a_ub, b_ub, a_eq, b_eq, low, high = self._constraints
        if not len(low):
            return np.isfinite(strategy[0])
        each = eye_array(len(low))
        rows = vstack([a_ub, a_eq, -a_eq, each, -each], format="csr")
        limits = np.concatenate([b_ub, b_eq, -b_eq, high, -low])
        excess = _product(rows, strategy) - limits - _product(abs(rows), self._slack(strategy))
        return excess.max() <= 0

    def linear_constraints(self) -> LinearConstraints:
        return self._constraints

    def newton(self) -> PolytopeNewton:
        return PolytopeNewton(self.form, self._equalities, lifted=True)

    def barrier_newton(self) -> PolytopeNewton:
        return PolytopeNewton(self.form, self._equalities, lifted=False)

    def bind_proximal(self, model: QuadraticModel, lifted: bool) -> Routine:
        return self.bind_oracle(model, lifted, ())

    def oracle_memory(self, by_frank_wolfe: bool = False) -> tuple[Floats, ...]:
        return super().oracle_memory(by_frank_wolfe) or polytope_steps.first_memory(self.form)

    def bind_oracle(self, model: QuadraticModel, lifted: bool, memory: Sequence[Floats]) -> Routine:
        if len(memory) > 1:  # It is Frank-Wolfe's.
            return super().bind_oracle(model, lifted, memory)
        return polytope_steps.bind_proximal(self.form, self._equalities, model, lifted, *memory)


def _standardized(given: LinearConstraints, form: SlackForm) -> LinearConstraints:
    return LinearConstraints(
        given.a_ub[:, form.index],
        given.b_ub - given.a_ub @ form.offset,
        given.a_eq[:, form.index],
        given.b_eq - given.a_eq @ form.offset,
        np.maximum(given.low - form.offset, 0.0)[form.index],
        (given.high - form.offset)[form.index],
    )


def _matrix(name: str, given: Any) -> Any:
    from scipy import sparse

    try:
        matrix = sparse.csr_array(
            given if sparse.issparse(given) else np.asarray(given), dtype=float
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a matrix of numbers.") from None
    if matrix.ndim != 2 or not np.isfinite(matrix.data).all():
        raise InputError(f"{name} must be a two-dimensional matrix of finite numbers.")
    return matrix


def _bound(name: str, given: ArrayLike, size: int) -> Floats:
    try:
        bound = np.broadcast_to(np.asarray(given, dtype=np.float64), size).copy()
    except (TypeError, ValueError):
        raise InputError(f"{name} must be one number, or {size} of them.") from None
    if np.isnan(bound).any():
        raise InputError(f"{name} must hold numbers; use infinity where there is no bound.")
    return bound


class Polytope(EmbeddedSet):
    """The vectors with `a_ub x ≤ b_ub`, `a_eq x = b_eq` and `low ≤ x ≤ high`.

    Matrices may be dense or sparse, and rows may be redundant. Unlike in `scipy.optimize.linprog`,
    a coordinate has no bound unless one is given.
    """

    def __init__(
        self,
        a_ub: Any = None,
        b_ub: ArrayLike = (),
        a_eq: Any = None,
        b_eq: ArrayLike = (),
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
    ) -> None:
        given = {
            name: _matrix(name, a) for name, a in (("a_ub", a_ub), ("a_eq", a_eq)) if a is not None
        }
        sizes = {matrix.shape[1] for matrix in given.values()}
        if len(sizes) != 1 or 0 in sizes:
            raise InputError("Give a_ub, a_eq or both, with a column for each coordinate.")
        (size,) = sizes
        box = LinearConstraints.box(_bound("low", low, size), _bound("high", high, size))
        box = box._replace(**given)
        constraints = box._replace(
            b_ub=finite_vector("b_ub", b_ub, box.a_ub.shape[0]),
            b_eq=finite_vector("b_eq", b_eq, box.a_eq.shape[0]),
        )
        form = slack_form(constraints)
        super().__init__(
            StandardPolytope(_standardized(constraints, form), form), form.index, form.offset
        )
