"""Algorithm 1. Each round it plays `y / λ`, where `(λ, y)` maximises

    η <Σ ũ + last ũ, (λ, y)> + log λ + Σ log y    over λ in [0, 1] and y in λX,

and `ũ = (-<u, x>, u)` is the lifted utility. The solver follows that maximum as the sum changes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from lrl_agents._runtime.rules.vocabulary import Value, at_root
from lrl_agents.errors import flag, number_in
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.settings import set_default_average
from lrl_agents.learners.start import Start
from lrl_agents.sets.quadratic_model import EXACT, StepSolver
from lrl_agents.sets.standard import StandardSet


@dataclass(frozen=True)
class Logarithmic(Rule):
    """A rule that follows an optimum. It keeps its solver's state in a field called `solver`."""

    solver: StepSolver
    eta: Any
    optimistic: bool
    average: float | str | None = None
    tolerance: Any = None

    explores = True
    default_tolerance: ClassVar[float] = EXACT

    def __post_init__(self) -> None:
        flag("optimistic", self.optimistic)
        tolerance = self.default_tolerance if self.tolerance is None else self.tolerance
        vars(self)["tolerance"] = number_in("tolerance", tolerance, EXACT / 100, 0.5)
        set_default_average(self, adapts=self.eta == "auto")

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | {"solver": self.solver.name}
        return {key: value for key, value in settings.items() if value is not None}

    def start_at(self, tree: StandardSet, start: Start) -> Any:
        return self.init(tree)._replace(solver=self.solver.at(start.inside().strategy))

    def lifted_point(self, tree: StandardSet, state: Any) -> Value:
        return self.solver.point(state.solver)

    def strategy(self, tree: StandardSet, state: Any) -> Value:
        point = self.lifted_point(tree, state)
        return at_root(1.0, point * (1 / point[0]))


class State(NamedTuple):
    eta: Value
    prediction: Value
    solver: Any


class Algorithm1(Logarithmic):
    def init(self, tree: StandardSet) -> State:
        return State(self.eta, tree.zeros(), self.solver.start)

    def update(self, tree: StandardSet, state: State, utility: Value) -> State:
        lifted = tree.lifted_utility(self.lifted_point(tree, state), utility)
        prediction = lifted * self.optimistic
        change = state.eta * (lifted - state.prediction + prediction)
        moved = self.solver.step(state.solver, change, 1.0, self.tolerance)
        return State(state.eta, prediction, moved)
