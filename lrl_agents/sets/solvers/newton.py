"""The step by a primal-dual Newton method. On a treeplex each iteration takes linear time.

At the optimum `y z = w`, and `g` equals `μ e₀ - z` up to a combination of the set's equalities,
where `μ` prices the cap on λ. So `z` and `μ` stand in for `g`: the solver is told only how `g`
changes, and never subtracts two large running sums.

A full Newton step restores every optimality condition but `y z = w`. The point returned is
therefore the exact optimum for weights that are each within `tolerance` of `w`, relatively.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root, require, while_loop

_MAX_ITERATIONS = 2000
_BOLD_ITERATIONS = 12
_MAX_SHRINK = 0.9

Direction = Callable[[Value, Value, Value], tuple[Value, Value]]
"""Solves a model, given as point, curvature and slope, under the set's equalities and the cap on
λ alone. It returns the step, and the cap's price."""


class Iterate(NamedTuple):
    point: Value
    dual: Value
    price: Value


class _Progress(NamedTuple):
    iterate: Iterate
    owed: Value
    """The change in `g` that `z` has not yet taken in."""
    settled: Value
    is_sound: Value
    iterations: Value


def _step_length(values: Value, step: Value) -> Value:
    """The largest step up to 1 that leaves some of every value."""
    return _MAX_SHRINK / np.maximum(_MAX_SHRINK, (-step / values).max())


@dataclass(frozen=True, eq=False)
class Newton:
    """Errors in the strategy below `resolution` are let pass, whatever the tolerance."""

    direction: Direction
    start: Iterate
    name: str | None = "newton"
    resolution: float = 0.0

    @staticmethod
    def at(point: Value) -> Iterate:
        return Iterate(point, 1 / point, float(len(point)))

    def point(self, state: Iterate) -> Value:
        return state.point

    def step(self, state: Iterate, change: Value, weights: Value, tolerance: float) -> Iterate:
        state, settled = self.attempt(state, change, weights, tolerance)
        require(settled)
        return state

    def attempt(
        self, state: Iterate, change: Value, weights: Value, tolerance: float
    ) -> tuple[Iterate, Value]:
        """`step`, and whether it converged."""
        iterate = partial(self._iterate, weights, tolerance)
        # One iteration is often enough. Outside the loop, it fuses with the caller's own work.
        progress = iterate(False, _Progress(state, change, False, True, 0))
        # Holding back only the entries that would overshoot is faster. Shortening the whole
        # step is surer, so that comes second.
        for cautious, most in ((False, _BOLD_ITERATIONS), (True, _MAX_ITERATIONS)):
            progress = while_loop(partial(_goes_on, most), partial(iterate, cautious), progress)
        return progress.iterate, progress.settled

    def _iterate(self, w: Value, tolerance: float, cautious: bool, now: _Progress) -> _Progress:
        (y, z, price), owed = now.iterate, now.owed
        inverse = 1 / y
        slope = owed + (w * inverse - z)
        step, new_price = self.direction(y, z * inverse, at_root(slope + price, slope))
        dual_step = (w - z * step) / y - z
        blocked = (step < -_MAX_SHRINK * y) | (dual_step < -_MAX_SHRINK * z)
        if cautious:
            length = _step_length(z, dual_step)
            step, dual_step = _step_length(y, step) * step, length * dual_step
            new_price = price + length * (new_price - price)
        wanted = z + dual_step
        new_y = np.maximum(y + step, (1 - _MAX_SHRINK) * y)
        new_z = np.maximum(wanted, (1 - _MAX_SHRINK) * z)
        owed = (1 - length) * owed + (new_z - wanted) if cautious else new_z - wanted
        allowed = tolerance * w + self.resolution * y[0] * new_z
        settled = (~blocked & (abs(new_y * new_z - w) <= allowed)).all()
        iterate = Iterate(new_y, new_z, new_price)
        return _Progress(iterate, owed, settled, y[0] > 0, now.iterations + 1)


def _goes_on(most: int, now: _Progress) -> Value:
    return (now.settled == 0) & (now.iterations < most) & (now.is_sound != 0)
