"""Makes `eta=auto` no-regret against anyone, whatever its steps do.

Let `B` bound the regret of any one round so far. In rounds 1, 4, 9, ... the guard checks its regret
against `4 B √t`, and between checks that can grow by only `O(B √t)`. Once a check fails it follows
the regularised leader for good, whose regret from any start grows as `O(√T)`.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root, when
from lrl_agents.learners.scale_free import ratio
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.treeplex import Treeplex

_ALLOWANCE = 4.0


def _leader(tree: StandardSet, scores: Value) -> Value:
    """The strategy that earns the most of `scores`, less a regulariser that has no unit."""
    if isinstance(tree, Treeplex):
        return tree.sequence_form(tree.softmax(scores))
    center, curvature = tree.center(), np.ones(tree.dimension) / tree.magnitudes**2
    slope = at_root(0.0, scores / tree.magnitudes)
    step, _ = tree.model_step(center, curvature, slope, False, tree.oracle_memory())
    return at_root(1.0, center + step)


class Guard(NamedTuple):
    gains: Value
    """The sum of the lifted utilities. Its product with a strategy is the regret against that."""
    bound: Value
    squares: Value
    tripped_at: Value

    @classmethod
    def first(cls, tree: StandardSet) -> "Guard":
        return cls(tree.zeros(), 0, 0, 0)

    def after(self, gains: Value) -> "Guard":
        bound = np.maximum(self.bound, np.maximum(gains, 0).sum())
        squares = self.squares + abs(gains).sum() ** 2
        return Guard(self.gains + gains, bound, squares, self.tripped_at)

    def checked(self, tree: StandardSet, rounds: Value) -> "Guard":
        def check(_: Value) -> Value:
            # This is within O(B √t) of the best response, and needs no linear program.
            rival = _leader(tree, self.gains * ratio(1, self.bound * root))
            regret = self.gains @ (rival / tree.magnitudes)
            return np.where(regret > _ALLOWANCE * self.bound * root, rounds, 0)

        root = np.sqrt(rounds)
        is_due = (self.tripped_at == 0) & (root == np.floor(root))
        return self._replace(tripped_at=when(is_due, check, self.tripped_at))

    def safe_strategy(self, tree: StandardSet) -> Value:
        return _leader(tree, self.gains / np.sqrt(self.squares))
