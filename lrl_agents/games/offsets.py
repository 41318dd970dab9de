"""Finds the large parts of a player's payoffs that its own play cannot change.

Such an *offset* alters no regret and no gap, but its rounding errors would swamp both. So learners
and measures see *centred* payoffs, from which it was taken before any sum was formed. A game
whose offsets are small beside the differences between its payoffs is left as it is.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.sets.treeplex import Treeplex

LARGE = 256.0
_SAMPLED_COLUMNS, _CHUNK = 64, 2**16
_SAME_CHANCE = 1e-13


def _rounded(offsets: Floats, large: float) -> Floats:
    """The offsets that count, each moved to a round number if one is near.

    That is most likely what was added, so play is that of the game without it, to the last bit.
    """
    sizes = np.maximum(np.abs(offsets), 1.0)
    steps = 10.0 ** np.floor(np.log10(sizes) - 1), 2.0 ** np.floor(np.log2(sizes) - 3)
    decimal, binary = (np.round(offsets / step) * step for step in steps)
    nearest = np.where(abs(decimal - offsets) <= abs(binary - offsets), decimal, binary)
    rounded = np.where(abs(nearest - offsets) <= large / 16, nearest, offsets)
    return np.where(np.abs(offsets) > large, rounded, 0.0)


def common_level(low: float, high: float) -> float:
    """A constant that payoffs in [low, high] all lie close to, or 0. Subtracting it is exact."""
    level, large = min(max(0.0, low), high), LARGE * (high - low)
    return float(_rounded(np.array(level), large)) if abs(level) > large else 0.0


def _lower_median(values: Floats) -> float:
    return float(np.sort(values, axis=None)[(values.size - 1) // 2]) if values.size else 0.0


def _spreads(columns: Floats) -> Floats:
    """How far apart a player's actions, along axis 0, pay. A few outliers do not move it."""
    best, worst = columns.max(axis=0), columns.min(axis=0)
    runner_up = np.where(columns < best, columns, worst).max(axis=0)
    return np.minimum(len(columns) * (best - runner_up), best - worst)


def may_have_offsets(payoffs: Floats) -> NDArray[np.bool_]:
    """By own action, column and game. Where it is False, `column_offsets` would find none."""
    spreads = _spreads(payoffs)
    small = LARGE * spreads < np.abs(payoffs).max(axis=(0, 1))
    return 4 * (small & (spreads > 0)).sum(axis=0) >= (spreads > 0).sum(axis=0)


@np.errstate(over="ignore")
def column_offsets(payoffs: Floats, largest: float, sign: float = 1.0) -> Floats | None:
    """What to subtract for each choice of the others, or None if nothing is worth it.

    The player gets `sign * payoffs`. Axis 0 is its own action, and `largest` bounds the sizes.
    """
    shape = payoffs.shape[1:] or (1,)
    payoffs, count = payoffs.reshape(-1, *shape), payoffs[0].size

    def columns(numbers: Ints) -> Floats:
        return sign * np.moveaxis(payoffs, 0, -1)[np.unravel_index(numbers, shape)].T

    if count <= _SAMPLED_COLUMNS:
        sample = sign * payoffs.reshape(-1, count)
    else:
        sample = columns(np.random.default_rng(0).integers(count, size=_SAMPLED_COLUMNS))
    spreads = _spreads(sample)
    large = LARGE * _lower_median(spreads[spreads > 0])
    if largest <= large:
        return None
    offsets, step = np.empty(count), max(1, _CHUNK // len(payoffs))
    for at in range(0, count, step):
        ranked = np.sort(columns(np.arange(at, min(at + step, count))), axis=0)
        best, second = ranked[-1], ranked[-2:][0]
        # Play goes to the best actions. But subtracting a lone outlier would round away the rest.
        nearest_zero = np.clip(0.0, ranked[0], best)
        offsets[at : at + step] = np.where(LARGE * (best - second) < abs(best), best, nearest_zero)
    offsets = _rounded(offsets, large)
    return offsets.reshape(shape) if offsets.any() else None


class Leaves:
    """A tree's leaves: each one's last sequence by player, ascending, and its chance."""

    def __init__(self, trees: Sequence[Treeplex], sequences: Ints, chance: Floats) -> None:
        self._trees, self._sequences, self._chance = trees, sequences, chance

    def offsets(self, player: int, payoffs: Floats) -> Floats | None:
        """What to subtract at each leaf, or None if nothing is worth it.

        Payoffs fall into bands that lie far apart. A band that is as likely whatever the player
        does has an offset of its own, and the others share one.
        """
        if self._is_table():
            table = payoffs.reshape([tree.dimension - 1 for tree in self._trees]).swapaxes(
                0, player
            )
            if (offsets := column_offsets(table, np.abs(payoffs).max())) is None:
                return None
            return np.broadcast_to(offsets, table.shape).swapaxes(0, player).ravel()
        values = np.unique(payoffs)
        gaps = np.diff(values)
        large = LARGE * _lower_median(gaps) * len(gaps)
        if max(-values[0], values[-1]) <= large:
            return None
        cuts = np.flatnonzero(gaps > large) + 1
        levels = np.clip(0.0, values[np.append(0, cuts)], values[np.append(cuts, 0) - 1])
        levels = _rounded(levels, large)
        bands = np.searchsorted(values[cuts], payoffs, side="right")

        reach = self._reach_of_others(player)
        members = np.split(np.argsort(bands, kind="stable"), np.cumsum(np.bincount(bands))[:-1])
        ranges = [self._chance_range(player, reach, leaves) for leaves in members]
        shared = [
            band for band, (low, high) in enumerate(ranges) if low < high * (1 - _SAME_CHANCE)
        ]
        if shared:
            # The offset must suit the bands that are played, so skip those that can be avoided.
            first = 0
            while first < len(shared) - 1 and levels[shared[first]] < levels[shared[-1]]:
                worst = np.concatenate([members[band] for band in shared[: first + 1]])
                if self._chance_range(player, reach, worst)[0] > 0:
                    break
                first += 1
            levels[shared] = min(levels[shared[first:]], key=abs)
        return levels[bands] if levels.any() else None

    def _is_table(self) -> bool:
        """Whether there is no chance, and a leaf for each choice of one action by every player."""
        return (
            all(tree.num_infosets == 1 for tree in self._trees)
            and len(self._chance) == math.prod(tree.dimension - 1 for tree in self._trees)
            and bool(self._sequences.all() and (self._chance == 1).all())
        )

    def _reach_of_others(self, player: int) -> Floats:
        """Each leaf's probability, less the player's part, when the others play at random."""
        rng, reach = np.random.default_rng(0), self._chance.copy()
        for other, tree in enumerate(self._trees):
            if other != player:
                mass = tree.interior() * rng.uniform(0.5, 1, tree.dimension)
                strategy = tree.sequence_form(tree.normalize(mass))
                reach *= strategy[tree.declared_order][self._sequences[:, other]]
        return reach

    def _chance_range(self, player: int, reach: Floats, leaves: Ints) -> tuple[float, float]:
        """The least and the most likely that the player can make these leaves."""
        tree = self._trees[player]
        declared = np.bincount(self._sequences[leaves, player], reach[leaves], tree.dimension)
        mass = tree.from_declared(declared)
        return float(mass @ tree.best_response(-mass)), float(mass @ tree.best_response(mass))
