"""Restarts from the average, for play that circles an equilibrium.

The schedule is fixed, so all players restart in the same rounds without being coupled.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, when
from lrl_agents.sets.standard import StandardSet

_FIRST_END, _SHARE = 50, 0.3  # An epoch ends once it is this share of all the rounds.
_CIRCLING = 4.0  # A straight path is three times as long as its end is from this average.


class Epoch(NamedTuple):
    rounds: Value
    total: Value
    """The strategies, each weighted by its round in the epoch. Entry 0 sums the weights."""

    @classmethod
    def first(cls, tree: StandardSet) -> "Epoch":
        return cls(0, tree.zeros())

    def after(
        self, tree: StandardSet, rounds: Value, before: Value, now: Value, may_restart: Value
    ) -> tuple["Epoch", Value]:
        """The epoch with `now` in it, and the strategy to play in place of `now`."""

        def end(state: tuple[Epoch, Value]) -> tuple[Epoch, Value]:
            epoch, now = state
            mean = epoch.total / epoch.total[0]
            speed, distance = (abs((now - each) / tree.magnitudes).sum() for each in (before, mean))
            circles = speed * epoch.rounds > _CIRCLING * distance
            return Epoch(0, 0 * mean), np.where(circles & may_restart, mean, now)

        epoch = Epoch(self.rounds + 1, self.total + (self.rounds + 1) * now)
        ends = (rounds >= _FIRST_END) & (epoch.rounds > _SHARE * rounds)
        return when(ends, end, (epoch, now))
