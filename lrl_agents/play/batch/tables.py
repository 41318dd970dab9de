"""The payoffs of a batch of games, with the games along the last axis."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.games.offsets import column_offsets, common_level, may_have_offsets


class Table(NamedTuple):
    """One player's payoffs: `shown + offsets + level`. A *column* is a choice of all the others."""

    shown: Floats
    """By own action, column and game."""
    offsets: Floats
    level: Floats

    @classmethod
    def of(cls, payoffs: Any, player: int) -> Self:
        """From `payoffs[game, a_0, a_1, ...]`. A game loses the offsets that it would alone."""
        moved = np.moveaxis(payoffs, (0, 1 + player), (-1, 0))
        shown = np.array(moved, np.float64, order="C").reshape(len(moved), -1, len(payoffs))
        offsets, level = np.zeros(shown.shape[1:]), np.zeros(len(payoffs))
        for game in np.flatnonzero(may_have_offsets(shown)):
            own = shown[..., game]
            level[game] = common_level(float(own.min()), float(own.max()))
            own -= level[game]
            if (found := column_offsets(own, float(abs(own).max()))) is not None:
                offsets[:, game] = found
                own -= found
        return cls(shown, offsets, level)


def column_weights(strategies: Sequence[Sequence[Any]], player: int) -> list[Any]:
    """How likely each of the player's columns is."""
    others = [*strategies[:player], *strategies[player + 1 :]] or [[1.0]]
    return list(reduce(lambda left, right: [a * b for a in left for b in right], others))


def values_and_gains(tables: Sequence[Table], strategies: Sequence[Any]) -> tuple[Floats, Floats]:
    """By player and game."""
    values, gains = [], []
    for player, (shown, offsets, level) in enumerate(tables):
        weights = np.broadcast_to(np.array(column_weights(strategies, player)), offsets.shape)
        utility = np.einsum("acg,cg->ag", shown, weights)
        earned = (utility * strategies[player]).sum(axis=0)
        values.append(earned + (offsets * weights).sum(axis=0) + level)
        gains.append(np.maximum(utility.max(axis=0) - earned, 0))
    return np.array(values), np.array(gains)
