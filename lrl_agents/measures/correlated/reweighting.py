"""Carathéodory's theorem: a few rows of a mixture, weighted anew, have the same sums as all.

It takes one more row than the sums have dimensions, and play seldom fills many. Where there are
more sums than `MOST_SUMS`, random combinations stand in for them, and the result is checked.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import bind
from lrl_agents._runtime.kernel import reduction
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.correlated.rows import Mixture, payoff_scales, row_size
from lrl_agents.sets.triggers import triggers_of

MOST_SUMS = 512
_LANES = 16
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


class _Pass(NamedTuple):
    height: int
    size: int
    shares: Floats
    rows: Floats
    sums: int
    columns: int
    factors: Floats
    tile: Floats
    """`_LANES` rows, transposed, so that one term's products lie side by side."""
    means: Floats
    points: Floats
    """By tile, column and lane. Term `i` goes into column `i % columns`."""


@reduction
def _add_up(terms: Terms, job: _Pass) -> None:
    count, size, shares, rows, sums, columns, factors, tile, means, points = job
    for first in range(0, count, _LANES):
        for s in range(size):
            for lane in range(min(_LANES, count - first)):
                tile[s * _LANES + lane] = rows[(first + lane) * size + s]
        column = 0
        for i in range(sums):
            left, right, factor = terms.left[i] * _LANES, terms.right[i] * _LANES, factors[i]
            total, out = 0.0, first * columns + column * _LANES
            for lane in range(min(_LANES, count - first)):
                product = factor * tile[left + lane] * tile[right + lane]
                total += shares[first + lane] * product
                points[out + lane] += product
            means[i] += total
            column = column + 1 if column + 1 < columns else 0


def _measured(
    terms: Terms, factors: Floats, mixture: Mixture, columns: int
) -> tuple[Floats, Floats]:
    """The mean of each term times its factor, and each row's combinations of those."""
    (count, size), shares = mixture.rows.shape, mixture.weights / mixture.weights.sum()
    means, points = np.zeros(len(factors)), np.zeros((-(-count // _LANES), columns, _LANES))
    work = len(factors), columns, factors, np.empty(size * _LANES), means, points
    bind(_add_up, terms, _Pass(count, size, shares, mixture.rows, *work))()
    return means, points.swapaxes(1, 2).reshape(-1, columns)[:count]


def _basic_weights(points: Floats, shares: Floats) -> Floats:
    """Shares with the same mean, of which few are not zero."""
    from scipy.linalg import qr
    from scipy.optimize import nnls

    # In units of each share. Otherwise late weights make the search a hundred times as long.
    spread = shares[:, None] * np.column_stack((np.ones(len(points)), points - shares @ points))
    basis, triangle, _ = qr(spread, mode="economic", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > _FLAT * np.linalg.norm(shares))
    if rank == len(points):
        return shares
    basis = basis[:, :rank]
    found = shares * nnls(basis.T, basis.sum(axis=0), maxiter=100 * len(points))[0]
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


def _factors(game: FiniteGame, terms: Terms, mixture: Mixture) -> Floats:
    """They put each term in its own unit, and are random so that none cancels another."""
    mean, noise = mixture.mean(), np.random.default_rng(0).uniform(-0.5, 0.5, len(terms.left))
    sizes = payoff_scales(game, mean)[terms.player] + np.abs(mean[terms.left] * mean[terms.right])
    return (noise + np.copysign(0.5, noise)) / sizes


def _with_few_points(mixture: Mixture, points: Floats) -> Mixture:
    kept, shares = _few_points(points, mixture.weights / (mass := mixture.weights.sum()))
    return mixture if len(kept) == mixture.size else Mixture(mass * shares, mixture.rows[kept])


def _fills_every_column(points: Floats, weights: Floats) -> bool:
    """A quick sign that the sums have more dimensions than their combinations show."""
    heavy = np.argpartition(weights, -MOST_SUMS)[-MOST_SUMS:]
    sizes = np.abs(np.diagonal(np.linalg.qr(points[heavy], mode="r")))
    return bool(sizes.min() * weights[heavy].min() > _TOLERANCE * weights.max())


def reweighted(game: FiniteGame, terms: Terms, mixture: Mixture) -> Mixture | None:
    """Fewer rows that have all the sums, and at most `MOST_SUMS + 1`; or None."""
    factors = _factors(game, terms, mixture)
    means, points = _measured(terms, factors, mixture, min(len(factors), MOST_SUMS))
    if min(mixture.size, len(means)) > MOST_SUMS and _fills_every_column(points, mixture.weights):
        return None
    if (fewer := _with_few_points(mixture, points)) is mixture:
        return None
    error = np.abs(_measured(terms, factors, fewer, 1)[0] - means).max()
    return fewer if error <= _TOLERANCE else None


def approximated(game: FiniteGame, terms: Terms, mixture: Mixture, columns: int) -> Mixture:
    """At most `columns + 1` rows, which have so many combinations of the sums."""
    factors = _factors(game, terms, mixture)
    return _with_few_points(mixture, _measured(terms, factors, mixture, columns)[1])
