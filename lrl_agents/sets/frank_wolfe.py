"""A proximal oracle made from a linear one. Under Algorithm 2 it gives Theorem 6's method.

As in Liu, Cevher and Tran-Dinh (2020), each Newton model is solved by Frank-Wolfe, only as far
as the size of the step warrants. The variant here is fully corrective (Wolfe, 1976), and keeps
its points from one call to the next, so on a polytope it ends exactly after a few calls.
"""

import numpy as np

from lrl_agents._runtime import Routine, callback
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import ConvergenceError, InputError
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.quadratic_model import QuadraticModel

MAX_DIMENSION = 3000
_ERROR_PER_STEP = 0.01
_ROUNDING = 1e-15


def first_memory(strategy_set: StrategySet, inside: Floats) -> tuple[Floats, Floats]:
    """The points that it keeps, as columns, and their shares."""
    size = strategy_set.dimension
    if size > MAX_DIMENSION:
        raise InputError(
            f"Frank-Wolfe keeps a dense square matrix, so it takes at most {MAX_DIMENSION:,} "
            f"coordinates; {strategy_set!r} has {size:,}."
        )
    points, shares = np.zeros((size, size + 2)), np.zeros(size + 2)
    points[:, 0], shares[0] = inside, 1.0
    return points, shares


class FrankWolfe:
    def __init__(self, standard: StrategySet, points: Floats, shares: Floats) -> None:
        self._set, self._points, self._shares = standard, points, shares

    def bind(self, model: QuadraticModel, lifted: bool) -> Routine:
        return callback(lambda: self._solve(model, lifted))

    def _solve(self, model: QuadraticModel, lifted: bool) -> None:
        scale = np.sqrt(model.curvature)
        used = np.flatnonzero(self._shares)
        points, shares = self._points[:, used], self._shares[used]
        for _ in range(1000 + 50 * model.size):
            count = len(shares)
            points, shares = _best_mixture(points, shares, model, scale)
            mixture = points @ shares
            step = mixture - model.point
            ascent = model.slope - model.curvature * step
            vertex = self._set.best_response(ascent)
            if lifted and ascent @ vertex < 0:
                vertex = np.zeros(model.size)
            # The model's value is within `gap` of the best, so the step is within √(2 gap).
            gap = ascent @ (vertex - mixture)
            wanted = 0.5 * _ERROR_PER_STEP**2 * (model.curvature @ step**2)
            terms = np.abs(model.slope) + model.curvature * (mixture + model.point)
            noise = _ROUNDING * np.sqrt(count + model.size) * (terms @ (vertex + mixture))
            if gap <= max(wanted, noise) or (vertex == points.T).all(axis=1).any():
                break
            points, shares = np.column_stack((points, vertex)), np.append(shares, 0.0)
        else:
            raise ConvergenceError(
                f"Frank-Wolfe did not converge on {self._set!r}. Check that its linear oracle "
                "returns exact maximisers (lrl_agents.check_set), or try a smaller eta."
            )
        model.step[:] = step
        self._shares[:] = 0.0
        self._points[:, : len(shares)], self._shares[: len(shares)] = points, shares


def _best_mixture(
    points: Floats, shares: Floats, model: QuadraticModel, scale: Floats
) -> tuple[Floats, Floats]:
    """The model's optimum among mixtures of `points`, without the points that it does not use."""
    while len(shares) > 1:
        base = int(np.argmax(shares))
        edges = (points - points[:, [base]]) * scale[:, None]
        lengths = np.sqrt(np.einsum("ij,ij->j", edges, edges))
        lengths[lengths == 0] = 1.0
        residual = model.slope / scale - scale * (points @ shares - model.point)
        others = np.arange(len(shares)) != base
        unit_edges = edges[:, others] / lengths[others]
        move, _, rank, _ = np.linalg.lstsq(unit_edges, residual, rcond=1e-13)
        reach = 1.0
        if rank < len(move):
            # The points are affinely dependent: shift shares, at no cost, until one is spent.
            move, reach = np.linalg.svd(unit_edges)[2][-1], np.inf
            move = move if move[-1] >= 0 else -move
        move = move / lengths[others]
        move = np.insert(move, base, -move.sum())
        falling = np.flatnonzero(move < 0)
        limits = shares[falling] / -move[falling]
        if limits.min(initial=np.inf) > reach:
            shares = shares + move
            break
        shares = shares + limits.min() * move
        kept = np.arange(len(shares)) != falling[np.argmin(limits)]
        points, shares = points[:, kept], np.maximum(shares[kept], 0.0)
    return points, shares / shares.sum()
