"""Moves the weights of a nearly right mixture until it has given gains and payoffs."""

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.correlated.rows import Mixture, parts_of, payoff_scales

_MOST_STEPS, _TOLERANCE = 50, 1e-13


def fitted(game: FiniteGame, mixture: Mixture, gains: Floats, payoffs: Floats) -> Mixture:
    """`mixture` itself if that fails. `gains` are the best responses', and may be negative.

    A gain is convex and piecewise linear in the weights, so this is Newton's method.
    """
    rows, shares = parts_of(game, mixture.rows), mixture.weights / mixture.weights.sum()
    scales = payoff_scales(game, mixture.mean())
    by_player = list(
        zip(game.treeplexes, np.hsplit(rows.utilities, game.offsets[1:-1]), strict=True)
    )
    for _ in range(_MOST_STEPS):
        best = np.column_stack([u @ tree.best_response(shares @ u) for tree, u in by_player])
        misses = np.hstack(
            (
                (best - rows.earned - gains) / scales,
                (rows.payoffs - payoffs) / (scales + abs(payoffs)),
            )
        )
        if np.abs(miss := shares @ misses).max() <= _TOLERANCE:
            return Mixture(shares, mixture.rows)
        # The least change, measured beside each share.
        roots = np.sqrt(shares)
        change = roots * np.linalg.lstsq((misses - miss).T * roots, -miss, rcond=1e-10)[0]
        shares = np.maximum(shares + change, shares / 10)
        shares /= shares.sum()
    return mixture
