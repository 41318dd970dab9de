"""The Newton step and the proximal oracle on a polytope in slack form.

The paper's regulariser has no logarithm for a slack, and the proximal problem has none at all.
Both get vanishing ones here, as in any interior-point method.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import NOT_CONVERGED, OK, Handle, Routine, bind, call, chain, kernel
from lrl_agents._runtime.vectors import copy, dot, fill, total
from lrl_agents._support.arrays import Floats
from lrl_agents.sets.equalities import Equalities
from lrl_agents.sets.quadratic_model import EXACT, QuadraticModel
from lrl_agents.sets.slack_form import SlackForm
from lrl_agents.sets.solvers.newton import Newton, step_length

_MAX_ITERATIONS, _PATIENCE = 300, 50
_VANISHING = 1e-11
_RESOLUTION = 1e-12
_LEAST_WEIGHT, _MOST_RAISED = 1e-15, 1e-2


@kernel
def _extend(
    sizes: tuple[int, int],
    given: tuple[Floats, Floats],
    has_log: Floats,
    vanishing: float,
    change: Floats,
    weights: Floats,
) -> None:
    size, with_slacks = sizes
    copy(change, given[0], 0, size)
    mean = total(given[1], 0, size) / size
    for s in range(with_slacks):
        weight = given[1][s] if s < size else mean
        weights[s] = weight if has_log[s] else vanishing * mean


class _Iterate(NamedTuple):
    y: Floats
    z: Floats
    price: Floats
    change: Floats


@kernel
def _copy_iterate(size: int, target: _Iterate, source: _Iterate) -> None:
    copy(target.y, source.y, 0, size)
    copy(target.z, source.z, 0, size)
    copy(target.change, source.change, 0, size)
    target.price[0] = source.price[0]


@kernel
def _step_above_rounding(
    size: int, now: _Iterate, before: _Iterate, start: Floats, weights: Floats, step: Handle
) -> int:
    """The equalities mix large entries with small, so an entry far below the rest is noise, and so
    is a weight. Raise such weights, and where float64 still cannot take the step, raise them more.
    """
    y, z, _, change = now
    _copy_iterate(size, before, now)
    level = 0.0
    for s in range(1, size):
        level = max(level, weights[s], y[s] * z[s], start[s] * abs(change[s]))
    floor = _LEAST_WEIGHT
    while floor < _MOST_RAISED:
        for s in range(1, size):
            own = start[s] * (z[s] + abs(change[s]))
            weights[s] = max(weights[s], y[0] * max(_RESOLUTION, floor) * own, floor * level)
        weights[0] = max(weights[0], floor * level)
        if call(step) == OK:
            return OK
        _copy_iterate(size, now, before)
        floor *= 100.0
        for s in range(size):  # The same problem, from a better centred start.
            raised = max(z[s], floor * level / y[s])
            change[s] += raised - z[s]
            z[s] = raised
    return NOT_CONVERGED


class PolytopeNewton:
    """With `lifted`, the logarithms are on the coordinates. Without, on the inequalities."""

    def __init__(
        self, form: SlackForm, equalities: Equalities, lifted: bool, prior: Floats
    ) -> None:
        start, size = np.append(1.0, form.interior), 1 + len(form.index)
        self._has_log = np.arange(len(start)) < size if lifted else np.append(1, form.is_constraint)
        self._has_log = self._has_log.astype(np.float64)
        self._newton = Newton(start, 0.0, partial(equalities.bind_direction, lifted=lifted))
        self._start = start
        self._resolution = _RESOLUTION * float(start[1:].max(initial=0))
        self._check = equalities.bind_check(self._newton.point, start)
        self.state, self.point = self._newton.state, self._newton.point[:size]

        change, weights = 1 / start, np.ones(len(start))
        step = self._newton.bind(change, weights, EXACT, self._resolution)
        change[:size] += prior
        for vanishing in np.geomspace(1, _VANISHING, 7):
            weights[self._has_log == 0] = vanishing
            step()

    def bind(self, change: Floats, weights: Floats, tolerance: float) -> Routine:
        extended = np.zeros((2, len(self._has_log)))
        sizes = len(change), len(self._has_log)
        now = _Iterate(self._newton.point, self._newton.dual, self._newton.price, extended[0])
        before = _Iterate._make(map(np.copy, now))
        solve = self._newton.bind(extended[0], extended[1], tolerance, self._resolution)
        step = chain([solve, self._check])
        # A loose step has no need of the ill-conditioning that comes with tiny weights.
        vanishing = max(_VANISHING, 1e-4 * tolerance)
        return chain(
            [
                bind(_extend, sizes, (change, weights), self._has_log, vanishing, *extended),
                bind(_step_above_rounding, sizes[1], now, before, self._start, extended[1], step),
            ]
        )


@kernel
def _follow_path(
    outer: QuadraticModel,
    inner: QuadraticModel,
    direction: Handle,
    start: Floats,
    duals: tuple[Floats, Floats],
) -> int:
    size, v, h, b, step, _ = inner
    z, net = duals  # `net` is the objective's slope, less what the equalities' multipliers cancel.
    copy(v, start, 0, size)
    fill(net, 0.0, 0, size)
    barrier = least = 0.0
    for s in range(outer.size):
        barrier = max(barrier, abs(outer.slope[s]) * v[s] + outer.curvature[s] * v[s] ** 2)
        least += _VANISHING * outer.curvature[s] * outer.point[s] ** 2 / outer.size
        net[s] = outer.slope[s] - outer.curvature[s] * (v[s] - outer.point[s])
    least = max(least, _LEAST_WEIGHT * barrier)
    for s in range(size):
        z[s] = barrier / v[s]

    for iteration in range(1, _MAX_ITERATIONS):
        for s in range(size):
            h[s], b[s] = z[s] / v[s], net[s] + barrier / v[s]
        for s in range(outer.size):
            h[s] += outer.curvature[s]
        call(direction)
        for s in range(size):
            net[s] = b[s] - barrier / v[s]
            b[s] = (barrier - z[s] * step[s]) / v[s] - z[s]
        primal, dual = step_length(size, v, step, 0.99), step_length(size, z, b, 0.99)
        for s in range(size):
            v[s] += primal * step[s]
            z[s] += dual * b[s]
        for s in range(outer.size):
            net[s] -= outer.curvature[s] * primal * step[s]
        gap = dot(v, z, 0, size) / size
        if barrier == least and gap <= 2.0 * least and min(primal, dual) == 1.0:
            for s in range(outer.size):
                outer.step[s] = v[s] - outer.point[s]
            return OK
        if iteration % _PATIENCE == 0:  # The end of the path is lost in rounding.
            least *= 10.0
        barrier = max(least, gap * (0.1 if min(primal, dual) > 0.5 else 0.7))
    return NOT_CONVERGED


def bind_proximal(
    form: SlackForm, equalities: Equalities, model: QuadraticModel, lifted: bool
) -> Routine:
    start = np.append(1.0, form.interior)
    inner = QuadraticModel.at(start.copy())
    direction = equalities.bind_direction(inner, lifted)
    duals = tuple(np.zeros((2, len(start))))
    return bind(_follow_path, model, inner, direction, start, duals)
