"""Sets in the form that Section 3.1 of the paper assumes, and their oracles."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cached_property, partial, wraps
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, callback
from lrl_agents._runtime.rules.program import CompiledFunction
from lrl_agents._runtime.rules.traced import Traced
from lrl_agents._runtime.rules.vocabulary import Value, at_root, in_place, may_compile
from lrl_agents._support.arrays import Floats, finite_vector
from lrl_agents.errors import InputError
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.frank_wolfe import FrankWolfe, first_memory
from lrl_agents.sets.quadratic_model import QuadraticModel, StepSolver
from lrl_agents.sets.theorem_bounds import GameConstants

_MOST_REMEMBERED = 64
_CORNERS = 4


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


class _Compiled(dict[Hashable, Any]):
    """Machine code belongs to one process, so a copy of a set starts without any."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


def compiled_on_arrays(method: Callable[..., Value]) -> Callable[..., Value]:
    """Marks a method that a rule can use. On plain vectors, it checks them and runs compiled."""

    @wraps(method)
    def run(self: "StandardSet", *vectors: Value) -> Value:
        if not may_compile(*vectors):
            return method(self, *vectors)
        name = f"The vector for {method.__name__}"
        checked = [finite_vector(name, vector, self.dimension) for vector in vectors]
        return self.compiled(run, len(vectors))(*checked)[()]

    return run


def called_from_rules(method: Callable[..., Floats]) -> Callable[..., Value]:
    """Marks a `best_response` that cannot be traced, so that a compiled rule calls it."""

    @wraps(method)
    def respond(self: "StandardSet", utility: Value) -> Value:
        if isinstance(utility, Traced):
            return in_place(self.bind_best_response, utility, self.zeros())[1]
        return method(self, utility)

    return respond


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
    def _remembered(self) -> dict[Hashable, Any]:
        return _Compiled()

    def remembered(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """`make()`, or what it gave before for `key`. This is for programs and solvers."""
        if key not in self._remembered:
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = make()
        return self._remembered[key]

    def compiled(self, function: Callable[..., Value], vectors: int) -> CompiledFunction:
        """`function(self, ...)` of that many vectors."""
        return self.remembered(
            function, lambda: CompiledFunction(partial(function, self), *[self.zeros()] * vectors)
        )

    def zeros(self) -> Floats:
        return np.zeros(self.dimension)

    def contains(self, strategy: Value) -> Value:
        """Whether `checked` would pass `strategy`, in a form that a rule can use."""

        def bind_check(point: Floats, verdict: Floats) -> Routine:
            def check() -> None:
                with suppress(InputError):
                    self.checked("", point)
                    verdict[0] = 1.0

            return callback(check)

        return in_place(bind_check, strategy, 0.0)[1]

    @cached_property
    def norm(self) -> float:
        """‖X‖₁, which does not count entry 0."""
        return float(self.best_response(np.ones(self.dimension))[1:].sum())

    @cached_property
    def magnitudes(self) -> Floats | float:
        """How large each coordinate is likely to get, or one number for all."""
        return np.append(1.0, np.full(self.dimension - 1, self.norm))

    def interior(self) -> Floats:
        """A point with no zero entry, from which solvers start."""
        return self.center()

    def random_point(self, rng: np.random.Generator) -> Floats:
        """A random mixture of the centre and a few random corners."""
        points = [self.center(), *(self._random_corner(rng) for _ in range(_CORNERS))]
        return at_root(1.0, rng.dirichlet(np.ones(len(points))) @ points)

    def _random_corner(self, rng: np.random.Generator) -> Floats:
        return self.best_response(rng.normal(size=self.dimension) / self.center())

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

    def oracle_memory(self, by_frank_wolfe: bool = False) -> tuple[Floats, ...]:
        """What the proximal oracle keeps between calls. Frank-Wolfe keeps its points."""
        if by_frank_wolfe or not self.has_proximal_oracle:
            return first_memory(self, self.interior())
        return ()

    def bind_oracle(self, model: QuadraticModel, lifted: bool, memory: Sequence[Floats]) -> Routine:
        """`bind_proximal`, or with a memory, Frank-Wolfe in its place."""
        if memory:
            return FrankWolfe(self, *memory).bind(model, lifted)
        return self.bind_proximal(model, lifted)

    def model_step(
        self, point: Value, curvature: Value, slope: Value, lifted: bool, memory: Sequence[Value]
    ) -> tuple[Value, tuple[Value, ...]]:
        """The step that solves this `QuadraticModel`, and the oracle's memory."""

        def bind_step(point: Floats, curvature: Floats, slope: Floats, *rest: Floats) -> Routine:
            model = QuadraticModel(len(point), point, curvature, slope, rest[0], np.zeros(1))
            return self.bind_oracle(model, lifted, rest[1:])

        model = point, curvature, slope, np.zeros_like(slope)
        step, *memory = in_place(bind_step, *model, *memory)[3:]
        return step, tuple(memory)

    def project_move(
        self, point: Value, move: Value, radius: float, memory: Sequence[Value]
    ) -> tuple[Value, tuple[Value, ...]]:
        """The projection of `point + move`, and the oracle's memory. `radius` sets the scale."""
        curvature = at_root(1.0, np.full_like(move, radius**-2))
        slope = at_root(0.0, move * curvature)
        step, memory = self.model_step(point, curvature, slope, False, memory)
        return at_root(1.0, point + step), memory

    def project(self, point: Value) -> Value:
        """The nearest point of the set."""
        center = self.center()
        radius = float(np.linalg.norm(center[1:])) or 1.0
        memory = () if self.has_proximal_oracle else self.oracle_memory()
        return self.project_move(center, point - center, radius, memory)[0]

    def lifted_utility(self, point: Value, utility: Value) -> Value:
        """Line 6 of Algorithm 1 at `point = (λ, y)`, up to a combination of equalities."""
        return at_root(-at_root(0.0, utility * point).sum() / point[0], utility)


def constants_of(sets: Sequence[StrategySet]) -> GameConstants:
    """The constants of a game that depend on its strategy sets alone."""
    standards = [each.standard for each in sets]
    dimensions = tuple(each.dimension - 1 for each in standards)
    return GameConstants(dimensions, max(each.norm for each in standards))
