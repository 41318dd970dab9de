"""`eta=auto` without optimism, for noisy utilities: a weight on each logarithm of LRL-OFTRL.

With `a` the lifted utility and `V[s]` the sum of `(y[s] a[s])²` over all rounds, the weight is
`1.2 √(V[s] + 0.05 mean(V))`. The optimistic rule has a far lower floor, and under noise that lets
a few unlucky samples shut an action out for good.
"""

from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root
from lrl_agents.learners.lrl_oftrl.paper import Logarithmic
from lrl_agents.learners.scale_free import ratio
from lrl_agents.sets.standard import StandardSet

_GAIN = 1.2
_FLOOR = 0.05


class State(NamedTuple):
    unit: Value
    """The size of the first advantages. Measuring in it keeps the squares within range."""
    variation: Value
    solver: Any


class SampledStep(Logarithmic):
    default_tolerance = 1e-2

    def init(self, tree: StandardSet) -> State:
        return State(0, tree.zeros(), self.solver.start)

    def update(self, tree: StandardSet, state: State, utility: Value) -> State:
        point = self.lifted_point(tree, state)
        lifted = tree.lifted_utility(point, utility)
        unit = np.where(state.unit > 0, state.unit, abs(point * lifted).max())
        change = lifted * ratio(1, unit)
        variation = state.variation + (point * change) ** 2
        mean = variation.mean()
        weights = np.where(unit > 0, _GAIN * np.sqrt(at_root(mean, variation + _FLOOR * mean)), 1)
        return State(
            unit, variation, self.solver.step(state.solver, change, weights, self.tolerance)
        )

    def report(self, tree: StandardSet, state: State) -> dict[str, Any]:
        """The step of Algorithm 1 that a logarithm of middling weight has."""
        spread = _GAIN * state.unit * np.sqrt(state.variation.mean())
        return {"eta": float(ratio(1, spread)) or None}
