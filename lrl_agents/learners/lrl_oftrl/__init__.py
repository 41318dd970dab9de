"""LRL-OFTRL (Farina, Anagnostides, Luo, Lee, Kroer and Sandholm, 2022), and its step sizes."""

from dataclasses import replace
from typing import Any

from lrl_agents.errors import InputError, flag
from lrl_agents.learners.lrl_oftrl.auto_step import AutoStep
from lrl_agents.learners.lrl_oftrl.doubling import DoublingTrick
from lrl_agents.learners.lrl_oftrl.paper import Algorithm1, Logarithmic
from lrl_agents.learners.lrl_oftrl.sampled_step import SampledStep
from lrl_agents.learners.ogda import OGDA
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.safeguard import Safeguard
from lrl_agents.learners.settings import check_step
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.flows import StandardFlows
from lrl_agents.sets.solvers.choice import barrier_solver, choose_solver
from lrl_agents.sets.standard import StandardSet, constants_of
from lrl_agents.sets.theorem_bounds import GameConstants
from lrl_agents.sets.treeplex import Treeplex


def _step_rule(eta: object) -> type[Logarithmic]:
    return SampledStep if eta == "auto" else Algorithm1


def _auto_step(standard: StandardSet, lifted: bool, solver: str, average: Any) -> AutoStep:
    if solver != "auto":
        choose_solver(solver, standard)  # It refuses one that the set lacks.
    elif isinstance(standard, Treeplex):
        solver = "newton"
    else:
        solver = "prox-newton" if standard.has_proximal_oracle else "frank-wolfe"
    revision = 3 if isinstance(standard, StandardFlows) else 2
    return AutoStep(lifted, solver, "auto" if average is None else average, revision)


def lrl_oftrl(
    strategy_set: StrategySet,
    *,
    eta: float | str = "auto",
    solver: str = "auto",
    optimistic: bool = True,
    average: float | str | None = None,
    tolerance: float | None = None,
    constants: GameConstants | None = None,
) -> Rule:
    """`eta="theory"` takes Theorem 4's step from `constants`, and estimates what they lack."""
    check_step(eta, "auto", "theory")
    if eta == "auto" and flag("optimistic", optimistic):
        return _auto_step(strategy_set.standard, True, solver, average)
    step_solver = choose_solver(solver, strategy_set.standard)
    rule = _step_rule(eta)(step_solver, eta, optimistic, average, tolerance)
    if eta != "theory":
        return rule
    if not optimistic:
        raise InputError("eta=theory needs optimism: no theorem covers optimistic=false.")
    known = constants or constants_of([strategy_set])
    if not known.complete:
        return DoublingTrick(replace(rule, eta=1.0), known)
    core = replace(rule, eta=known.eta)
    return Safeguard(core, OGDA("adagrad"), known.variation_budget(), known.eta)


def barrier_oftrl(
    strategy_set: StrategySet,
    *,
    eta: float | str = "auto",
    optimistic: bool = True,
    average: float | str | None = None,
    tolerance: float | None = None,
) -> Rule:
    """The same update with λ held at 1, and a logarithm for each of the set's inequalities.

    That is the log-barrier OFTRL of Anagnostides et al. (2022), Definition B.5.
    """
    check_step(eta, "auto")
    standard = strategy_set.standard
    if eta == "auto" and flag("optimistic", optimistic):
        return _auto_step(standard, False, "auto", average)
    solver = barrier_solver(standard)
    return _step_rule(eta)(solver, eta, optimistic, average, tolerance)
