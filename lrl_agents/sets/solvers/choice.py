"""Picks the way to take a step from the oracles that a set offers."""

from lrl_agents.errors import InputError, unknown_name
from lrl_agents.sets.quadratic_model import StepSolver
from lrl_agents.sets.solvers.frank_wolfe import FrankWolfe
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
    if name == "prox-newton":
        return (
            ProxNewton(standard, standard.bind_proximal) if standard.has_proximal_oracle else None
        )
    if not standard.has_linear_oracle:
        return None
    oracle = FrankWolfe(standard)
    solver = ProxNewton(standard, oracle.bind)
    solver.state.include("oracle", oracle.state)
    return solver


def choose_solver(name: object, standard: StandardSet) -> tuple[str, StepSolver]:
    """The solver called `name`, or for "auto" the fastest that the set allows, with its name."""
    if name != "auto" and name not in _NEEDS:
        raise unknown_name("solver", str(name), ["auto", *_NEEDS])
    for candidate in _NEEDS if name == "auto" else [str(name)]:
        if solver := _build(candidate, standard):
            return candidate, solver
    raise InputError(f"solver={candidate} needs {_NEEDS[candidate]}, which {standard!r} lacks.")
