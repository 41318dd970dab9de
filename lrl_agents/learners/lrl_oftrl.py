"""LRL-OFTRL: Algorithm 1 of Farina, Anagnostides, Luo, Lee, Kroer and Sandholm (2022).

Each round it plays `y / λ`, where `(λ, y)` maximises

    η <Σ ũ + last ũ, (λ, y)> + log λ + Σ log y    over λ in [0, 1] and y in λX,

and `ũ = (-<u, x>, u)` is the lifted utility. With λ held at 1 and a logarithm for each inequality
of the set, the same update is the log-barrier OFTRL of Anagnostides et al. (2022).
"""

from dataclasses import replace

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError, flag, number_in, positive
from lrl_agents.learners.auto_step import AutoStep
from lrl_agents.learners.base import BoundLearner, default_average
from lrl_agents.learners.doubling import DoublingTrick
from lrl_agents.learners.fixed_step import FixedStep
from lrl_agents.learners.ogda import OGDA
from lrl_agents.learners.safeguard import Safeguard
from lrl_agents.learners.sampled_step import SampledStep
from lrl_agents.sets.quadratic_model import EXACT, StepSolver
from lrl_agents.sets.solvers.choice import choose_solver
from lrl_agents.sets.standard import StandardSet, constants_of
from lrl_agents.sets.theorem_bounds import GameConstants


@kernel
def _normalize(size: int, point: Floats, strategy: Floats) -> None:
    scale = 1.0 / point[0]
    for s in range(size):
        strategy[s] = point[s] * scale
    strategy[0] = 1.0


class LrlOftrl(BoundLearner):
    """Optimistic FTRL with logarithms for a regulariser. `solver` decides which ones."""

    def __init__(
        self,
        standard: StandardSet,
        solver: StepSolver,
        eta: float | str,
        optimistic: bool = True,
        average: float | str | None = None,
        tolerance: float | None = None,
    ) -> None:
        super().__init__(standard, solver.point / solver.point[0])
        self._set, self._solver = standard, solver
        shape, optimistic = (
            (standard.dimension, standard.declared_order),
            flag("optimistic", optimistic),
        )
        self.step: AutoStep | SampledStep | FixedStep
        if eta != "auto":
            eta = positive("eta", eta, "auto", "theory")
            self.step = FixedStep(*shape, optimistic, eta)
        else:
            self.step = AutoStep(*shape) if optimistic else SampledStep(*shape)
        tolerance = self.step.tolerance if tolerance is None else tolerance
        self._tolerance = number_in("tolerance", tolerance, EXACT / 100, 0.5)
        self.settings = {"eta": eta, "optimistic": optimistic, "tolerance": self._tolerance}
        self._average_with(default_average(eta, average))
        self.state.include("step", self.step.state)
        self.state.include("solver", solver.state)

    @property
    def lifted_point(self) -> Floats:
        """`(λ, y)` of line 3, for the strategy that it plays next."""
        return self._solver.point.copy()

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        size, point = self._set.dimension, self._solver.point
        advantage, change, weights = np.zeros(size), np.zeros(size), np.ones(size)
        return chain(
            [
                self._set.bind_advantages(point, utility, advantage),
                self.step.bind(point, advantage, change, weights),
                self._solver.bind(change, weights, self._tolerance),
                bind(_normalize, size, point, strategy),
            ]
        )


def lrl_oftrl(
    standard: StandardSet,
    *,
    eta: float | str = "auto",
    solver: str = "auto",
    optimistic: bool = True,
    average: float | str | None = None,
    tolerance: float | None = None,
    constants: GameConstants | None = None,
) -> BoundLearner:
    """`eta="theory"` takes Theorem 4's step from `constants`, and estimates what they lack."""
    solver, step_solver = choose_solver(solver, standard)
    learner: BoundLearner
    if eta != "theory":
        learner = LrlOftrl(standard, step_solver, eta, optimistic, average, tolerance)
    elif not optimistic:
        raise InputError("eta=theory needs optimism: no theorem covers optimistic=false.")
    else:
        known = constants or constants_of([standard])
        guess = replace(known, gradient_bound=1.0, smoothness=1.0)
        core = LrlOftrl(
            standard,
            step_solver,
            (known if known.complete else guess).eta,
            True,
            average,
            tolerance,
        )
        assert isinstance(core.step, FixedStep)
        if known.complete:
            learner = Safeguard(
                core, OGDA(standard, eta="adagrad"), known.variation_budget(), known.eta
            )
        else:
            learner = DoublingTrick(core, core.step.eta, known)
        learner.settings["eta"] = "theory"
    learner.settings["solver"] = solver
    return learner


def barrier_oftrl(
    standard: StandardSet,
    *,
    eta: float | str = "auto",
    optimistic: bool = True,
    average: float | str | None = None,
    tolerance: float | None = None,
) -> LrlOftrl:
    """OFTRL with the log barrier of a simplex, treeplex or polytope (Definition B.5)."""
    solver = standard.barrier_newton()
    if solver is None:
        raise InputError(
            f"The log barrier needs a simplex, treeplex or Polytope, not {standard!r}."
        )
    eta = eta if eta == "auto" else positive("eta", eta, "auto")
    return LrlOftrl(standard, solver, eta, optimistic, average, tolerance)
