"""The quadratic problem that every kind of Newton step solves over a lifted set."""

from typing import NamedTuple, Protocol

import numpy as np

from lrl_agents._runtime import Routine, kernel
from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import State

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


class StepSolver(Protocol):
    """Follows the optimum as `g` and `w` change. It starts at `w = 1` and the set's prior."""

    point: Floats
    """The optimum `(λ, y)`."""
    state: State

    def bind(self, change: Floats, weights: Floats, tolerance: float) -> Routine:
        """A routine that adds `change` to `g`, and moves `point` to the optimum for `weights`.

        It may overwrite `change`.
        """
