"""Picks the way to take a step from the oracles that a set offers."""

from functools import partial

from lrl_agents.errors import InputError, unknown_name
from lrl_agents.sets.quadratic_model import StepSolver
from lrl_agents.sets.solvers.prox_newton import ProxNewton
from lrl_agents.sets.standard import StandardSet

_NEEDS = {
    "newton": "a simplex, treeplex, box or polytope",
    "prox-newton": "a proximal oracle",
    "frank-wolfe": "a linear oracle",
}


def _build(name: str, standard: StandardSet) -> StepSolver | None:
    if name == "newton":
        return standard.newton()
    has_oracle = (
        standard.has_proximal_oracle if name == "prox-newton" else standard.has_linear_oracle
    )
    return ProxNewton(standard, by_frank_wolfe=name == "frank-wolfe") if has_oracle else None


def choose_solver(name: object, standard: StandardSet) -> StepSolver:
    """The solver called `name`, or for "auto" the fastest that the set allows."""
    if name != "auto" and name not in _NEEDS:
        raise unknown_name("solver", str(name), ["auto", *_NEEDS])
    for candidate in _NEEDS if name == "auto" else [str(name)]:
        if solver := standard.remembered(candidate, partial(_build, candidate, standard)):
            return solver
    raise InputError(f"solver={candidate} needs {_NEEDS[candidate]}, which {standard!r} lacks.")


def barrier_solver(standard: StandardSet) -> StepSolver:
    if solver := standard.remembered("barrier", standard.barrier_newton):
        return solver
    raise InputError(f"The log barrier needs a simplex, treeplex or Polytope, not {standard!r}.")
