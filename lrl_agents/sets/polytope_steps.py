"""The Newton step and the proximal oracle on a polytope in slack form.

The paper's regulariser has no logarithm for a slack, and the proximal problem has none at all.
Both get vanishing ones here, as in any interior-point method.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import NOT_CONVERGED, OK, Routine, bind, call, kernel
from lrl_agents._runtime.rules.vocabulary import (
    NumPy,
    Value,
    at_root,
    in_place,
    require,
    running_on,
    while_loop,
)
from lrl_agents._runtime.vectors import copy, dot, fill
from lrl_agents._support.arrays import Floats
from lrl_agents.sets.equalities import Equalities
from lrl_agents.sets.quadratic_model import EXACT, QuadraticModel, step_length
from lrl_agents.sets.slack_form import SlackForm
from lrl_agents.sets.solvers.newton import Iterate, Newton

_MAX_ITERATIONS, _PATIENCE, _LEAPS = 300, 50, 20
_VANISHING = 1e-11
_RESOLUTION = 1e-12
_KEPT = 0.01  # The least share of an entry that one step leaves.
_LEAST_WEIGHT, _MOST_RAISED = 1e-15, 1e-2


class _Attempt(NamedTuple):
    iterate: Iterate
    floor: Value
    settled: Value


class PolytopeNewton:
    """With `lifted`, the logarithms are on the coordinates. Without, on the inequalities."""

    def __init__(
        self, form: SlackForm, equalities: Equalities, lifted: bool, prior: Floats | None = None
    ) -> None:
        self.name = "newton" if lifted else None
        self._form, self._equalities, self._lifted = form, equalities, lifted
        self._typical = start = np.append(1.0, form.interior)
        self._size, entries = 1 + len(form.index), np.arange(len(start))
        self._is_coordinate = entries < self._size
        self._has_log = self._is_coordinate if lifted else np.append(1, form.is_constraint)
        state = Iterate(start, 1 / start, 0.0)
        resolution = _RESOLUTION * float(start[1:].max(initial=0))
        self._newton = Newton(self._direction, state, resolution=resolution)

        change = 1 / start + (0 if prior is None else self._extended(prior, 0.0))
        with running_on(NumPy()), np.errstate(all="ignore"):
            for vanishing in np.geomspace(1, _VANISHING, 1 if self._has_log.all() else 7):
                weights = np.where(self._has_log, 1.0, vanishing)
                state, change = self._newton.step(state, change, weights, EXACT), 0 * start
        self.start = state

    def _extended(self, vector: Value, for_slacks: Value) -> Value:
        source = np.where(self._is_coordinate, np.arange(len(self._typical)), 0)
        return np.where(self._is_coordinate, vector[source], for_slacks)

    def _direction(self, point: Value, curvature: Value, slope: Value) -> tuple[Value, Value]:
        def bind_direction(*arrays: Floats) -> Routine:
            model = QuadraticModel(len(arrays[0]), *arrays)
            return self._equalities.bind_direction(model, self._lifted)

        *_, step, price = in_place(bind_direction, point, curvature, slope, np.zeros_like(slope), 0)
        return step, price

    def at(self, point: Floats) -> Iterate:
        extended = np.maximum(self._form.with_slacks(point), _RESOLUTION * self._typical)
        weights = np.where(self._has_log, 1.0, _VANISHING)
        return Iterate(extended, weights / extended, weights.sum())

    def point(self, state: Iterate) -> Value:
        return state.point[: self._size]

    def step(self, state: Iterate, change: Value, weights: Value, tolerance: float) -> Iterate:
        """The equalities mix large entries with small, so an entry far below the rest is noise, and
        so is a weight. Raise such weights, and while float64 cannot take the step, raise them more.
        """
        weights = np.full_like(change, 1.0) * weights
        mean, change = weights.mean(), self._extended(change, 0.0)
        # A loose step has no need of the ill-conditioning that comes with tiny weights.
        vanishing = max(_VANISHING, 1e-4 * tolerance) * mean
        weights = np.where(self._has_log, self._extended(weights, mean), vanishing)
        y, z, price = state
        sizes = np.maximum(np.maximum(weights, y * z), self._typical * abs(change))
        level = at_root(0, sizes).max()

        def attempt(last: _Attempt) -> _Attempt:
            # After a failure: the same problem, from a better centred start.
            floor = last.floor
            dual = np.where(floor > _LEAST_WEIGHT, np.maximum(z, floor * level / y), z)
            owed = change + (dual - z)
            own = y[0] * np.maximum(_RESOLUTION, floor) * self._typical * (dual + abs(owed))
            raised = np.maximum(weights, np.maximum(at_root(0, own), floor * level))
            found, settled = self._newton.attempt(Iterate(y, dual, price), owed, raised, tolerance)
            check = partial(self._equalities.bind_check, self._typical)
            return _Attempt(found, 100 * floor, settled * in_place(check, found.point, 0)[1])

        def goes_on(last: _Attempt) -> Value:
            return (last.settled == 0) & (last.floor < _MOST_RAISED)

        found, _, settled = while_loop(goes_on, attempt, _Attempt(state, _LEAST_WEIGHT, 0))
        require(settled)
        return found


class _Path(NamedTuple):
    """The proximal problem `outer`, and the Newton model of its barrier problem, with slacks."""

    outer: QuadraticModel
    inner: QuadraticModel
    direction: Any
    dual: Floats
    net: Floats
    """The objective's slope, less what the equalities' multipliers cancel."""


@kernel
def _set_out(path: _Path, start: Floats) -> None:
    outer, inner, _, _, net = path
    copy(inner.point, start, 0, inner.size)
    fill(net, 0.0, 0, inner.size)
    for s in range(outer.size):
        net[s] = outer.slope[s] - outer.curvature[s] * (start[s] - outer.point[s])


@kernel
def _find_step(path: _Path, barrier: float) -> None:
    """Leaves the step of the dual in `inner.slope`."""
    outer, (size, v, h, b, step, _), direction, z, net = path
    for s in range(size):
        h[s], b[s] = z[s] / v[s], net[s] + barrier / v[s]
    for s in range(outer.size):
        h[s] += outer.curvature[s]
    call(direction)
    for s in range(size):
        net[s] = b[s] - barrier / v[s]
        b[s] = (barrier - z[s] * step[s]) / v[s] - z[s]


@kernel
def _follow_path(path: _Path, barrier: float, least: float) -> bool:
    outer, (size, v, _, b, step, _), _, z, net = path
    for s in range(size):
        z[s] = barrier / v[s]
    for iteration in range(1, _MAX_ITERATIONS):
        _find_step(path, barrier)
        primal, dual = step_length(size, v, step, 1 - _KEPT), step_length(size, z, b, 1 - _KEPT)
        for s in range(size):
            v[s] += primal * step[s]
            z[s] += dual * b[s]
        for s in range(outer.size):
            net[s] -= outer.curvature[s] * primal * step[s]
        gap = dot(v, z, 0, size) / size
        if barrier == least and gap <= 2.0 * least and min(primal, dual) == 1.0:
            return True
        if iteration % _PATIENCE == 0:  # The end of the path is lost in rounding.
            least *= 10.0
        barrier = max(least, gap * (0.1 if min(primal, dual) > 0.5 else 0.7))
    return False


@kernel
def _leap(path: _Path, least: float) -> bool:
    """From the answer to a similar problem, aim straight at the path's end, holding back only the
    entries that would overshoot. A whole step is feasible, so then the gap bounds the error."""
    outer, (size, v, _, b, step, _), _, z, net = path
    for _iteration in range(_LEAPS):
        _find_step(path, least)
        is_whole = True
        for s in range(size):
            point, dual = v[s] + step[s], z[s] + b[s]
            is_whole = is_whole and point >= _KEPT * v[s] and dual >= _KEPT * z[s]
            point, dual = max(point, _KEPT * v[s]), max(dual, _KEPT * z[s])
            if s < outer.size:
                net[s] -= outer.curvature[s] * (point - v[s])
            v[s], z[s] = point, dual
        if is_whole and dot(v, z, 0, size) <= 2.0 * least * size:
            return True
    return False


@kernel
def _solve(path: _Path, interior: Floats, last: Floats, is_warm: bool) -> int:
    outer, (size, v, _, _, _, _), _, z, _ = path
    barrier = least = 0.0
    for s in range(outer.size):
        pull = abs(outer.slope[s]) + outer.curvature[s] * interior[s]
        barrier = max(barrier, pull * interior[s])
        least += _VANISHING * outer.curvature[s] * outer.point[s] ** 2 / outer.size
    least = max(least, _LEAST_WEIGHT * barrier)
    is_solved = False
    if is_warm and last[0] > 0.0:
        _set_out(path, last)
        for s in range(size):
            z[s] = last[size + s]
        is_solved = _leap(path, least)
    if not is_solved:
        _set_out(path, interior)
        if not _follow_path(path, barrier, least):
            return NOT_CONVERGED
    for s in range(size):
        last[s], last[size + s] = v[s], z[s]
    for s in range(outer.size):
        outer.step[s] = v[s] - outer.point[s]
    return OK


def first_memory(form: SlackForm) -> tuple[Floats]:
    """Room for an answer and its dual, end to end."""
    return (np.zeros(2 * (1 + len(form.interior))),)


def bind_proximal(
    form: SlackForm, equalities: Equalities, model: QuadraticModel, lifted: bool, *memory: Floats
) -> Routine:
    """With a `memory`, each call starts from the last one's answer."""
    interior = np.append(1.0, form.interior)
    inner = QuadraticModel.at(interior.copy())
    direction = equalities.bind_direction(inner, lifted)
    path = _Path(model, inner, direction, *np.zeros((2, len(interior))))
    return bind(_solve, path, interior, *(memory or first_memory(form)), bool(memory))
