"""Optimistic mirror descent with the Euclidean regulariser (Rakhlin and Sridharan, 2013).

With `Π` the projection onto the set: `z ← Π(z + η u)`, and then it plays `Π(z + η u)`.

`eta=adagrad` is `R / S`, where `R` is the length of a far corner of the set, `S² = Σ ‖e‖²`, and
`e = u(t) - u(t-1)`. That gives O(√T) regret against any bounded utilities.

`eta=auto` is our own rule, `R / F`. `F` sums the same errors, but its past is weighed anew in each
round. It is divided by `1 + 8/t` while `e` changes smoothly, so a few huge gradients are lived
down. It is multiplied by that while `e` swings, up to `2 S`, or further where play is far smaller
than the set. Without optimism `e` is `u`, which tells nothing of the kind, so `F` is `S`.
Under `auto`, play also stops a little short of the boundary, where a gradient may be infinite.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import OK, Handle, Routine, bind, call, chain, kernel
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import flag, positive
from lrl_agents.learners.base import BoundLearner, default_average
from lrl_agents.sets.quadratic_model import QuadraticModel
from lrl_agents.sets.solvers.frank_wolfe import FrankWolfe
from lrl_agents.sets.standard import StandardSet

_RECENCY = 8.0
_ROUGHNESS = 0.1  # In a calm round, the squared change in `e` is at most this much of `‖e‖²`.
_LONGEST = 1e4  # A step of more than this many radii would cost the projection its accuracy.
_ROUNDING = 1e-14


class _Memory(NamedTuple):
    spread: Floats
    """`S`."""
    prediction: Floats


class _Pace(NamedTuple):
    rounds: Floats
    spread: Floats
    """`F`."""
    last_error: Floats


@kernel
def _widen(size: int, memory: _Memory, utility: Floats, optimism: float) -> None:
    for s in range(1, size):
        memory.spread[0] = math.hypot(memory.spread[0], utility[s] - memory.prediction[s])
        memory.prediction[s] = optimism * utility[s]


@kernel
def _reweigh(
    size: int,
    memory: _Memory,
    pace: _Pace,
    utility: Floats,
    plays: tuple[Floats, Floats, Floats],
    optimism: float,
) -> None:
    anchor, strategy, corner = plays
    pace.rounds[0] += 1.0
    unit = memory.spread[0]  # Measuring in it keeps the squares within range.
    for s in range(1, size):
        unit = max(unit, abs(utility[s]))
    if unit == 0.0:
        return
    errors = turns = length = lead = mass = most = 0.0
    for s in range(1, size):
        error = utility[s] - memory.prediction[s]
        errors += (error / unit) ** 2
        turns += ((error - pace.last_error[s]) / unit) ** 2
        length += (utility[s] / unit) ** 2
        pace.last_error[s] = error
        lead += abs(strategy[s] - anchor[s])
        mass += strategy[s]
        most += corner[s]
    past, rate = pace.spread[0], 1.0 + optimism * _RECENCY / pace.rounds[0]
    if lead > 4.0 * _ROUNDING * most:  # Play that has come to rest says nothing about the step.
        past = past / rate if turns <= _ROUGHNESS * errors else past * rate
    error = unit * math.sqrt(errors)
    cap = max(2.0, most / mass) * math.hypot(memory.spread[0], error)
    pace.spread[0] = max(min(math.hypot(past, error), cap), unit * math.sqrt(length) / _LONGEST)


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
    spread: Floats,
    utility: Floats,
    rule: tuple[float, float, float],
    out: Floats,
) -> int:
    size, anchor, _, _, step, _ = model
    eta, radius, optimism = rule
    scale = 1.0 / (radius * spread[0]) if spread[0] > 0.0 else eta / (radius * radius)
    status = _project(model, oracle, utility, scale, radius)
    if status != OK:
        return status
    for s in range(1, size):
        anchor[s] += step[s]
    status = _project(model, oracle, utility, scale * optimism, radius)
    if status == OK:
        for s in range(1, size):
            out[s] = anchor[s] + step[s]
    return status


@kernel
def _stop_short(
    size: int, rounds: Floats, target: Floats, center: Floats, strategy: Floats
) -> None:
    """Near the boundary by degrees, so that a gradient which grows there can push back in time."""
    lag = 0.5 / rounds[0] ** 0.75
    for s in range(1, size):
        mixed = target[s] + lag * (strategy[s] - target[s])
        strategy[s] = mixed + _ROUNDING * (center[s] - mixed)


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
        self._set, self._adapts = standard, eta in ("auto", "adagrad")
        self.settings = {
            "eta": eta if self._adapts else positive("eta", eta, "auto", "adagrad"),
            "optimistic": flag("optimistic", optimistic),
        }
        self._average_with(default_average("auto" if self._adapts else eta, average))
        ones = np.ones(standard.dimension)
        self._corner = standard.useful_corner() if eta == "auto" else standard.best_response(ones)
        self._radius = float(np.linalg.norm(self._corner[1:])) or 1.0
        self._anchor = self._keep_vector("anchor", self.strategy)
        self._spread = self.state.keep("spread", np.zeros(1))
        self._memory = _Memory(self._spread, self._keep_vector("prediction"))
        if eta == "auto":
            self.revision = 2
            self._spread = self.state.keep("reweighed_spread", np.zeros(1))
            rounds = self.state.keep("rounds", np.zeros(1))
            self._pace = _Pace(rounds, self._spread, self._keep_vector("last_error"))
        self._bind_oracle = standard.bind_proximal
        if not standard.has_proximal_oracle:
            oracle = FrankWolfe(standard)
            self._bind_oracle = oracle.bind
            self.state.include("oracle", oracle.state)

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        size, eta = len(strategy), self.settings["eta"]
        model, (reduced, target) = QuadraticModel.at(self._anchor), np.zeros((2, size))
        rule = 0.0 if self._adapts else eta, self._radius, float(self.settings["optimistic"])
        oracle = self._bind_oracle(model, False)
        project_into = partial(bind, _update, model, oracle, self._spread, reduced, rule)
        # Removes what no strategy can change, which would only shorten the steps.
        reduce = self._set.bind_advantages(self._set.interior(), utility, reduced)
        if not self._adapts:
            return chain([reduce, project_into(strategy)])
        widen = bind(_widen, size, self._memory, reduced, rule[2])
        if eta == "adagrad":
            return chain([reduce, widen, project_into(strategy)])
        plays = self._anchor, strategy, self._corner
        return chain(
            [
                reduce,
                bind(_reweigh, size, self._memory, self._pace, reduced, plays, rule[2]),
                widen,
                project_into(target),
                bind(_stop_short, size, self._pace.rounds, target, self._set.center(), strategy),
            ]
        )

    def restart_from(self, strategy: Floats) -> None:
        self.strategy[:] = self._anchor[:] = strategy

    def report(self) -> dict[str, Any]:
        """An adaptive `eta` is None until a utility has given it a scale."""
        if not self._adapts:
            return {"eta": self.settings["eta"]}
        return {"eta": self._radius / float(self._spread[0]) if self._spread[0] else None}
