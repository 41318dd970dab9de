"""The quadratic problem that every kind of Newton step solves over a lifted set."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from lrl_agents._runtime import kernel
from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Floats

EXACT = 1e-10
"""The relative tolerance of a step that is meant to be exact."""


class QuadraticModel(NamedTuple):
    """Maximise `Σ slope δ - curvature δ² / 2` over the steps δ from `point`.

    Entry 0 is λ. Whatever solves it writes `step`, and may overwrite `curvature` and `slope`.
    """

    size: int
    point: Floats
    curvature: Floats
    slope: Floats
    step: Floats
    price: Floats
    """One entry: the multiplier of the constraint λ ≤ 1."""

    @classmethod
    def at(cls, point: Floats) -> "QuadraticModel":
        size = len(point)
        return cls(size, point, np.ones(size), np.zeros(size), np.zeros(size), np.zeros(1))


@kernel
def step_lambda(model: QuadraticModel, slope: float, curvature: float, lifted: bool) -> None:
    """Finish a model that has been reduced to λ alone. Unless `lifted`, λ goes to 1."""
    step = 1.0 - model.point[0]
    price = slope - curvature * step
    if lifted and price < 0.0:
        step, price = slope / curvature, 0.0
    model.step[0], model.price[0] = step, price


@kernel
def step_length(size: int, values: Floats, step: Floats, shrink: float) -> float:
    """The largest step up to 1 that takes no more than the share `shrink` off any value."""
    length = 1.0
    for s in range(size):
        if length * step[s] < -shrink * values[s]:
            length = -shrink * values[s] / step[s]
    return length


class StepSolver(Protocol):
    """Follows the optimum as `g` and `w` change, in a form that a rule can use."""

    @property
    def name(self) -> str | None:
        """What `solver=` calls it, where there is a choice."""

    @property
    def start(self) -> Any:
        """The state at the optimum for `g = 0` and `w = 1`."""

    def at(self, point: Floats) -> Any:
        """The state at the `g` whose optimum, for `w = 1`, is this point inside the set."""

    def point(self, state: Any) -> Value:
        """The optimum `(λ, y)`."""

    def step(self, state: Any, change: Value, weights: Value, tolerance: float) -> Any:
        """The state at the optimum for `g + change` and `weights`, which may be one number."""


def centered_on(point: Floats) -> Floats:
    """The `g` that turns the logarithms into their Bregman divergence from `point`.

    It presses λ against its cap as hard as the logarithms do when `g` is 0.
    """
    return len(point) * np.eye(1, len(point))[0] - 1 / point


class Optimum(NamedTuple):
    """The state of a solver that keeps `g` itself."""

    point: Value
    objective: Value
    oracle: Any = ()
