"""Carathéodory's theorem: a few rows of a mixture, weighted anew, have the same sums as all.

It takes one more row than the sums have dimensions, and play seldom fills many. Where there are
more sums than `MOST_SUMS`, random combinations stand in for them, and the result is checked.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import bind, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.correlated.rows import Mixture, payoff_scales, row_size
from lrl_agents.sets.triggers import triggers_of

MOST_SUMS = 512
# As shares of each sum's size: what counts as no dimension, and what a result may be off by.
_FLAT, _TOLERANCE = 1e-13, 1e-11


class Terms(NamedTuple):
    """Each sum is over the product of two entries of a row, and is one player's."""

    left: Ints
    right: Ints
    player: Ints


def terms_for(game: FiniteGame, concept: str) -> Terms:
    """What the payoffs, the gap of `concept` and those of all coarser concepts depend on."""
    size, players = int(game.offsets[-1]), np.arange(game.num_players)
    owner = np.repeat(players, np.diff(game.offsets))
    right = np.arange(size, row_size(game))
    # Entry 0 of a row is 1.
    terms = [(np.zeros_like(right), right, np.concatenate((owner, players, players)))]
    if concept == "efcce":
        terms.append((np.arange(size), size + np.arange(size), owner))
    for player, tree in enumerate(game.treeplexes if concept != "cce" else ()):
        triggers, start = triggers_of(tree, concept == "efcce"), game.offsets[player]
        new = (triggers.source > 0) & ~triggers.is_pick
        source, target = triggers.source[new], triggers.target[new]
        terms.append((start + source, size + start + target, np.full(len(source), player)))
    return Terms(*map(np.concatenate, zip(*terms, strict=True)))


@kernel
def _add_up(
    shape: tuple[int, int, int], terms: Terms, weights: Floats, rows: Floats, out: Floats
) -> None:
    count, size, sums = shape
    for row in range(count):
        at, weight = row * size, weights[row]
        for i in range(sums):
            out[i] += weight * rows[at + terms.left[i]] * rows[at + terms.right[i]]


@kernel
def _combine(
    shape: tuple[int, int, int, int], terms: Terms, factors: Floats, rows: Floats, out: Floats
) -> None:
    """Term `i` goes into column `i % columns`."""
    count, size, sums, columns = shape
    for row in range(count):
        at, column = row * size, 0
        for i in range(sums):
            product = rows[at + terms.left[i]] * rows[at + terms.right[i]]
            out[row * columns + column] += factors[i] * product
            column = column + 1 if column + 1 < columns else 0


def _means(terms: Terms, mixture: Mixture) -> Floats:
    out, shares = np.zeros(len(terms.left)), mixture.weights / mixture.weights.sum()
    bind(_add_up, (*mixture.rows.shape, len(out)), terms, shares, mixture.rows, out)()
    return out


def _basic_weights(points: Floats, shares: Floats) -> Floats:
    """Shares with the same mean, of which few are not zero."""
    from scipy.linalg import qr
    from scipy.optimize import nnls

    spread = np.column_stack((np.ones(len(points)), points - shares @ points))
    basis, triangle, _ = qr(spread, mode="economic", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > _FLAT * len(points) ** 0.5)
    if rank == len(points):
        return shares
    basis = basis[:, :rank]
    found = nnls(basis.T, shares @ basis, maxiter=100 * len(points))[0]
    return found / found.sum()


def _few_points(points: Floats, shares: Floats) -> tuple[Ints, Floats]:
    """Each step treats runs of points as one, and drops at least half of the runs."""
    kept, most_runs = np.arange(len(points)), 2 * points.shape[1] + 2
    while True:
        runs = np.arange(len(kept)) * min(most_runs, len(kept)) // len(kept)
        masses = np.add.reduceat(shares, firsts := np.flatnonzero(np.diff(runs, prepend=-1)))
        shares = shares / masses[runs]
        means = np.add.reduceat(points[kept] * shares[:, None], firsts)
        shares = shares * _basic_weights(means, masses)[runs]
        kept, shares = kept[shares > 0], shares[shares > 0]
        if len(runs) <= most_runs:
            return kept, shares


def reweighted(
    game: FiniteGame, terms: Terms, mixture: Mixture, most_sums: int = MOST_SUMS
) -> tuple[Mixture, bool]:
    """At most `most_sums + 1` of the rows, and whether they do have all the sums."""
    means, mass = _means(terms, mixture), mixture.weights.sum()
    sizes = payoff_scales(game, mixture.mean())[terms.player] + np.abs(means)
    factors, points = 1 / sizes, np.zeros((mixture.size, min(len(means), most_sums)))
    if len(means) > most_sums:
        rng = np.random.default_rng(0)
        factors *= rng.uniform(0.5, 1, len(means)) * rng.choice([-1, 1], len(means))
    shape = *mixture.rows.shape, len(means), points.shape[1]
    bind(_combine, shape, terms, factors, mixture.rows, points)()
    kept, shares = _few_points(points, mixture.weights / mass)
    fewer = Mixture(mass * shares, mixture.rows[kept])
    return fewer, bool((np.abs(_means(terms, fewer) - means) <= _TOLERANCE * sizes).all())
