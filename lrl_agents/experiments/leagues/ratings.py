"""Nash averaging, from Balduzzi, Tuyls, Pérolat and Graepel, "Re-evaluating evaluation" (2018).

An antisymmetric table `A` is a symmetric zero-sum game, whose equilibria are the distributions `p`
with `A p <= 0`. An entrant's rating is its entry of `A p`, for the one of greatest entropy.
"""

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import ConvergenceError

TOLERANCE = 1e-9
"""The most by which an entrant may beat the mixture, as a share of the table's largest entry."""
_NO_WEIGHT = 1e-6, 1e-9, 0.0
"""The barrier leaves everyone some weight. The first of these that does no harm cuts it off."""
_LAST_BARRIER, _SAME, _MOST_STEPS = 1e-12, 1e-12, 100


def _maximum_entropy(table: Floats) -> Floats:
    """The dual is `p = softmax(A y)`, for the `y >= 0` that minimises `logsumexp(A y)`.

    That has no minimum where some entrant is never played. With `mu * sum(y - log y)` added it has
    one, at which `A p <= mu`, and Newton's method follows it as `mu` falls.
    """
    from scipy.linalg import solve_triangular
    from scipy.special import log_softmax, logsumexp

    y, mu = np.ones(len(table)), 1.0
    logs = log_softmax(table @ y)  # Kept up step by step, since `y` can grow very large.
    while mu >= _LAST_BARRIER:
        for _ in range(_MOST_STEPS):
            p = np.exp(logs)
            # The step is a share of `y`. The Hessian's square root has half its condition number.
            gradient = y * (mu - table @ p) - mu
            centered = (table - p @ table) * y
            root = np.vstack([np.sqrt(p)[:, None] * centered, np.sqrt(mu) * np.eye(len(y))])
            upper = np.linalg.qr(root, mode="r")
            step = -solve_triangular(upper, solve_triangular(upper, gradient, trans="T"))
            if (decrement := -gradient @ step) < 1e-3 * mu and (table @ p).max() < 2 * mu:
                break
            size, moves = 1 / max(1, -step.min() / 0.9), centered @ step
            for _ in range(_MOST_STEPS):
                curvature = logsumexp(logs + size * moves) + mu * np.sum(
                    size * step - np.log1p(size * step)
                )
                if curvature <= 0.9 * size * decrement + 1e-15:
                    break
                size /= 2
            y, logs = y * (1 + size * step), log_softmax(logs + size * moves)
        mu /= 4
    return np.exp(logs)


def nash_mixture(table: Floats) -> Floats:
    """The equilibrium of greatest entropy, in which entrants with the same row count as one.

    They share its weight. Without that, a clone would shift the weights wherever there are ties.
    """
    table = table / (np.abs(table).max() or 1.0)
    first_like = [np.argmax(np.abs(table - row).max(axis=1) <= _SAME) for row in table]
    distinct, group, sizes = np.unique(first_like, return_inverse=True, return_counts=True)
    weights = _maximum_entropy(table[np.ix_(distinct, distinct)])
    for least in _NO_WEIGHT:
        kept = np.where(weights < least, 0, weights)
        if (table @ (mixture := (kept / sizes / kept.sum())[group])).max() <= TOLERANCE:
            return mixture
    raise ConvergenceError("No equilibrium of the league's table could be confirmed.")
