"""The CFR family: regret matching at every infoset, with discounts and a prediction.

After round t, with `r` the round's counterfactual regret, `R ← R + r`. Then positive entries are
multiplied by `t^α / (t^α + 1)` and negative ones by `negative`. Play is in proportion to
`[R + predicted r]⁺`, where the prediction is that the last utility comes again.

CFR is from Zinkevich et al. (2007), CFR+ from Tammelin (2014), DCFR from Brown and Sandholm
(2019), PCFR+ from Farina, Kroer and Sandholm (2021), and PDCFR+ from Xu et al. (2024).
"""

import math
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.vectors import copy
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import flag, number_in
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.sets import passes
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.passes import Layout, add_to_parents, expect_actions, group, normalize_actions


class _Memory(NamedTuple):
    rounds: Floats
    regret: Floats
    behavior: Floats


class _Work(NamedTuple):
    values: Floats
    predicted: Floats
    infosets: Floats


@kernel
def _match_regrets(
    tree: Layout,
    memory: _Memory,
    utility: Floats,
    work: _Work,
    alpha: float,
    negative: float,
    optimistic: bool,
) -> None:
    rounds, regret, behavior = memory
    values, predicted, infosets = work
    rounds[0] += 1.0
    positive = 1.0 if alpha == math.inf else 1.0 / (1.0 + rounds[0] ** -alpha)
    copy(values, utility, 0, tree.size)
    if optimistic:
        copy(predicted, utility, 0, tree.size)
    for index in range(tree.groups - 1, -1, -1):
        base, count, width, first = group(tree, index)
        expect_actions(tree, index, behavior, values, infosets)
        add_to_parents(tree, first, count, infosets, values)
        for a in range(width):
            for i in range(count):
                s = base + a * count + i
                total = regret[s] + (values[s] - infosets[first + i])
                regret[s] = total * (positive if total > 0.0 else negative)
        if optimistic:
            # The predicted values already reflect the new strategy at the infosets below.
            expect_actions(tree, index, behavior, predicted, infosets)
            for a in range(width):
                for i in range(count):
                    s = base + a * count + i
                    behavior[s] = max(regret[s] + (predicted[s] - infosets[first + i]), 0.0)
        else:
            for s in range(base, base + width * count):
                behavior[s] = max(regret[s], 0.0)
        normalize_actions(tree, index, behavior, infosets)
        if optimistic:
            expect_actions(tree, index, behavior, predicted, infosets)
            add_to_parents(tree, first, count, infosets, predicted)


class CFR(BoundLearner):
    """Counterfactual regret minimisation. The defaults give vanilla CFR."""

    def __init__(
        self,
        strategy_set: StrategySet,
        *,
        alpha: float = math.inf,
        negative: float = 1.0,
        optimistic: bool = False,
        average: float = 0.0,
    ) -> None:
        self._tree = tree = treeplex_for("CFR", strategy_set)
        super().__init__(tree, tree.center())
        self.settings = {
            "alpha": number_in("alpha", alpha, 0, math.inf),
            "negative": number_in("negative", negative, 0, 1),
            "optimistic": flag("optimistic", optimistic),
        }
        self._average_with(average)
        self._memory = _Memory(
            self.state.keep("rounds", np.zeros(1)),
            self._keep_vector("regret"),
            self._keep_vector("behavior", tree.uniform_behavior()),
        )

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        tree, memory = self._tree, self._memory
        work = _Work(np.empty(tree.dimension), np.empty(tree.dimension), tree.infoset_scratch())
        rule = [self.settings[name] for name in ("alpha", "negative", "optimistic")]
        return chain(
            [
                bind(_match_regrets, tree.layout, memory, utility, work, *rule),
                bind(
                    passes.to_sequence_form, tree.layout, memory.behavior, strategy, work.infosets
                ),
            ]
        )

    def behavior(self) -> Floats:
        return self._memory.behavior.copy()
