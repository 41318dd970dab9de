"""Optimistic mirror descent with the Euclidean regulariser (Rakhlin and Sridharan, 2013).

With `Π` the projection onto the set: `z ← Π(z + η u)`, and then it plays `Π(z + η u)`.
`eta=auto` is `R / √(Σ ‖u(t) - u(t-1)‖²)`, where `R` is the length of a far corner of the set. That
gives O(√T) regret against any bounded utilities.
"""

import math
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import OK, Handle, Routine, bind, call, chain, kernel
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import flag, positive
from lrl_agents.learners.base import BoundLearner, default_average
from lrl_agents.sets.quadratic_model import QuadraticModel
from lrl_agents.sets.solvers.frank_wolfe import FrankWolfe
from lrl_agents.sets.standard import StandardSet


class _Memory(NamedTuple):
    spread: Floats
    prediction: Floats


@kernel
def _project(
    model: QuadraticModel, oracle: Handle, utility: Floats, scale: float, radius: float
) -> int:
    """Leave in `model.step` the way from `model.point` to `Π(point + scale radius² utility)`."""
    for s in range(1, model.size):
        model.curvature[s], model.slope[s] = 1.0 / (radius * radius), scale * utility[s]
    model.curvature[0], model.slope[0] = 1.0, 0.0
    return call(oracle)


@kernel
def _update(
    model: QuadraticModel,
    oracle: Handle,
    memory: _Memory,
    utility: Floats,
    strategy: Floats,
    rule: tuple[float, float, float],
) -> int:
    size, anchor, _, _, step, _ = model
    eta, radius, optimism = rule
    scale = eta / (radius * radius)
    if eta == 0.0:
        for s in range(1, size):
            memory.spread[0] = math.hypot(memory.spread[0], utility[s] - memory.prediction[s])
            memory.prediction[s] = optimism * utility[s]
        scale = 1.0 / (radius * memory.spread[0]) if memory.spread[0] > 0.0 else 0.0
    status = _project(model, oracle, utility, scale, radius)
    if status != OK:
        return status
    for s in range(1, size):
        anchor[s] += step[s]
    status = _project(model, oracle, utility, scale * optimism, radius)
    if status == OK:
        for s in range(1, size):
            strategy[s] = anchor[s] + step[s]
    return status


class OGDA(BoundLearner):
    def __init__(
        self,
        standard: StandardSet,
        *,
        eta: float | str = "auto",
        optimistic: bool = True,
        average: float | str | None = None,
    ) -> None:
        super().__init__(standard, standard.center())
        self._set = standard
        self.settings = {
            "eta": eta if eta == "auto" else positive("eta", eta, "auto"),
            "optimistic": flag("optimistic", optimistic),
        }
        self._average_with(default_average(eta, average))
        corner = standard.best_response(np.ones(standard.dimension))
        self._radius = float(np.linalg.norm(corner[1:])) or 1.0
        self._anchor = self._keep_vector("anchor", self.strategy)
        self._memory = _Memory(
            self.state.keep("spread", np.zeros(1)), self._keep_vector("prediction")
        )
        self._bind_oracle = standard.bind_proximal
        if not standard.has_proximal_oracle:
            oracle = FrankWolfe(standard)
            self._bind_oracle = oracle.bind
            self.state.include("oracle", oracle.state)

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        model, reduced = QuadraticModel.at(self._anchor), np.zeros(len(strategy))
        eta = 0.0 if self.settings["eta"] == "auto" else self.settings["eta"]
        rule = eta, self._radius, float(self.settings["optimistic"])
        return chain(
            [
                # Removes what no strategy can change, which would only shorten the steps.
                self._set.bind_advantages(self._set.interior(), utility, reduced),
                bind(
                    _update,
                    model,
                    self._bind_oracle(model, False),
                    self._memory,
                    reduced,
                    strategy,
                    rule,
                ),
            ]
        )
