"""How cautiously `eta=auto` moves each coordinate: by steps of about `1 / √V`.

As in AdaGrad, `V` sums the squared *moves* of the coordinate's advantage from round to round. That
sum never forgets, and never knows if it is too small. So compare each move with its *turn*, which
is how much it differs from the move before. Where turns are small, play is smooth and could go
faster, so `V` fades. Where they are large, play overshoots, so `V` grows.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents.learners.scale_free import ratio
from lrl_agents.sets.standard import StandardSet

NEGLIGIBLE = 1e-50

_SMOOTH = 0.5  # The largest ratio of squared turn to squared move in smooth play.
_RATE = 0.02  # The share by which V fades in a round, and about that by which it grows.
_SWING = 4.0  # The ratio when play flips from round to round: a turn is then twice a move.
_FLOOR = 1e-4  # Of the played actions' V, so that an action that has been idle cannot leap.
_ROUNDING = 1e-28  # Advantages this far below √V are noise: play is at rest, and V stays.
# A start among huge payoffs, such as on a dominated row, must not set the steps for good.
OPENING_ENDS, _DWARFS, _PENALTY, _HURRY = 21, 100.0, 1e3, 0.7


class Caution(NamedTuple):
    variation: Value
    """`V`."""
    last: Value
    move: Value
    total: Value
    """AdaGrad's sum, over all coordinates. It caps `V`, so that steps shrink no faster than its."""
    played: Value
    """AdaGrad's sum, for the actions being played. Past that, `V` grows more slowly."""
    streak: Value
    """For how many rounds play has been smooth."""

    @classmethod
    def first(cls, tree: StandardSet) -> "Caution":
        return cls(tree.zeros(), tree.zeros(), tree.zeros(), 0, 0, 0)

    def after_opening(self, x: Value) -> "Caution":
        """Starts afresh if the advantages have shrunk a hundredfold, but not by converging.

        Then they hardly move, or a penalty that play has left still dwarfs them.
        """
        size = x @ abs(self.last)
        moving = _DWARFS * (x @ abs(self.move)) >= size
        keeps = (_DWARFS * size >= 1) | (moving & (abs(self.last).max() < _PENALTY * size))
        return Caution(*(each * keeps for each in self))

    def after(self, rounds: Value, x: Value, gains: Value) -> "Caution":
        """`gains` are the advantages, in the unit of the first round's."""
        move, mass = gains - self.last, x.sum()
        moves, turns = move**2, (move - self.move) ** 2
        total, played = self.total + moves.sum(), self.played + x @ moves / mass
        level = x @ (self.variation + moves) / mass
        variation = np.maximum(self.variation + moves, _FLOOR * level + NEGLIGIBLE**2)

        inverse = 1 / variation
        moved, turned = moves @ inverse, turns @ inverse
        smooth = turned < _SMOOTH * moved
        streak = np.where(smooth, self.streak + 1, 0)
        size = x @ gains**2 / mass
        crawls = (streak > rounds / 2) & (level > _DWARFS * size)
        kept = np.where(size < _ROUNDING * level, 1.0, 1 - _RATE)
        fade = np.where(turns < _SMOOTH * moves, kept, 1.0) * np.where(crawls, _HURRY, 1.0)
        rate = np.where(smooth, 0, _RATE * np.sqrt(np.minimum(1, ratio(played, level))))
        growth = turns * ratio(rate * len(x), np.maximum(moved, turned / _SWING))
        variation = np.minimum(fade * variation + growth, _SWING * total + NEGLIGIBLE**2)
        return Caution(variation, gains, move, total, played, streak)
