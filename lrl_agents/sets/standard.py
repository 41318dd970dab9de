"""Sets in the form that Section 3.1 of the paper assumes, and their oracles."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.vectors import copy, dot
from lrl_agents._support.arrays import Floats, finite_vector
from lrl_agents.errors import InputError
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.quadratic_model import QuadraticModel, StepSolver
from lrl_agents.sets.theorem_bounds import GameConstants


class LinearConstraints(NamedTuple):
    """`a_ub x ≤ b_ub`, `a_eq x = b_eq` and `low ≤ x ≤ high`, with SciPy sparse matrices."""

    a_ub: Any
    b_ub: Floats
    a_eq: Any
    b_eq: Floats
    low: Floats
    high: Floats

    @classmethod
    def box(cls, low: Floats, high: Floats) -> "LinearConstraints":
        from scipy.sparse import csr_array

        no_rows = csr_array((0, len(low))), np.zeros(0)
        return cls(*no_rows, *no_rows, low, high)


@kernel
def _lift(size: int, point: Floats, utility: Floats, out: Floats) -> None:
    copy(out, utility, 1, size)
    out[0] = -dot(utility, point, 1, size) / point[0]


class StandardSet(StrategySet):
    """A set with `x[0] = 1`, whose other coordinates are never negative and not always zero.

    Scaling its points by λ in [0, 1] gives the lifted set, with λ at entry 0.
    """

    has_linear_oracle = True
    has_proximal_oracle = False

    @property
    def standard(self) -> "StandardSet":
        return self

    @cached_property
    def norm(self) -> float:
        """‖X‖₁, which does not count entry 0."""
        return float(self.best_response(np.ones(self.dimension))[1:].sum())

    @cached_property
    def prior(self) -> Floats:
        """A linear term of the regulariser, which keeps the first rounds out of wasteful parts."""
        return np.zeros(self.dimension)

    def interior(self) -> Floats:
        """A point with no zero entry, from which solvers start."""
        return self.center()

    def useful_corner(self) -> Floats:
        """A far corner of the part of the set where play is likely. It sets a first step."""
        return self.best_response(np.ones(self.dimension))

    def linear_constraints(self) -> LinearConstraints | None:
        """The constraints on the entries after 0, if the set is a polytope."""
        return None

    def newton(self) -> StepSolver | None:
        """The set's own solver of the step, if it has one."""
        return None

    def barrier_newton(self) -> StepSolver | None:
        """Like `newton`, with λ = 1 and a logarithm for each of the set's inequalities."""
        return None

    def bind_proximal(self, model: QuadraticModel, lifted: bool) -> Routine:
        """A routine that solves `model` over the lifted set, or unless `lifted` with λ = 1."""
        raise InputError(f"{self!r} has no proximal oracle.")

    def proximal(self, gradient: ArrayLike, center: ArrayLike) -> Floats:
        """Equation (7): minimise `<gradient, x> + ½ Σ (x/center - 1)²` over the lifted set."""
        model = QuadraticModel.at(finite_vector("center", center, self.dimension))
        if model.point.min() <= 0:
            raise InputError("center must be positive in every entry.")
        model.curvature[:] = model.point**-2
        model.slope[:] = -finite_vector("gradient", gradient, self.dimension)
        self.bind_proximal(model, lifted=True)()
        return model.point + model.step

    def bind_advantages(self, point: Floats, utility: Floats, out: Floats) -> Routine:
        """A routine that writes line 6's lifted utility, up to a combination of equalities."""
        return bind(_lift, self.dimension, point, utility, out)


def constants_of(sets: Sequence[StrategySet]) -> GameConstants:
    """The constants of a game that depend on its strategy sets alone."""
    standards = [each.standard for each in sets]
    dimensions = tuple(each.dimension - 1 for each in standards)
    return GameConstants(dimensions, max(each.norm for each in standards))
