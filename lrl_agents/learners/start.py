"""Where a learner is asked to begin."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrl_agents._runtime.rules.vocabulary import at_root
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.treeplex import Treeplex

MARGIN = 1e-9
_NEAR = 1e-3  # Of the largest entry, which leaves users' learners room to move a start inside.


@dataclass(frozen=True, eq=False)
class Start:
    """What `Rule.start_at` is given."""

    tree: StandardSet
    strategy: Floats
    behavior: Any = None
    """On a treeplex, the action probabilities, also at infosets that `strategy` never reaches."""

    @classmethod
    def at(cls, strategy_set: StrategySet, point: Floats, behavior: Floats | None) -> "Start":
        """From a point in the coordinates of `strategy_set`."""
        tree = strategy_set.standard
        if isinstance(strategy_set, EmbeddedSet):
            point = strategy_set.standardize(point)
        if behavior is None and isinstance(tree, Treeplex):
            behavior = tree.normalize(np.maximum(point, 0))
        return cls(tree, point, behavior)

    def point_of(self, strategy_set: StrategySet) -> Floats:
        if isinstance(strategy_set, EmbeddedSet):
            return strategy_set.embed(self.strategy)
        return self.strategy

    def inside(self) -> "Start":
        """The same, off the boundary, where a logarithm is infinite.

        A probability below 10⁻⁹ is raised to that, and its infoset is normalised again. On other
        sets, the point moves 10⁻⁹ of the way to the centre.
        """
        tree = self.tree
        if not isinstance(tree, Treeplex):
            point = np.maximum(self.strategy, 0)
            return Start(tree, at_root(1.0, point + MARGIN * (tree.center() - point)))
        if self.behavior.min() >= MARGIN:
            return self
        behavior = tree.normalize(np.maximum(self.behavior, MARGIN))
        return Start(tree, tree.sequence_form(behavior), behavior)


def require_played(name: str, strategy_set: StrategySet, first: Floats, start: Floats) -> None:
    size = max(abs(start).max(), abs(strategy_set.center()).max())
    if not abs(first - start).max() <= _NEAR * size:
        raise InputError(f"After start_at, the first strategy of {name} is not the start.")
