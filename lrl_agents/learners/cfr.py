"""The CFR family: regret matching at every infoset, with discounts and a prediction.

CFR is from Zinkevich et al. (2007), CFR+ from Tammelin (2014), DCFR from Brown and Sandholm
(2019), PCFR+ from Farina, Kroer and Sandholm (2021), and PDCFR+ from Xu et al. (2024).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents.errors import flag, number_in
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.start import Start
from lrl_agents.sets.tree_passes import in_proportion
from lrl_agents.sets.treeplex import Treeplex


class State(NamedTuple):
    rounds: Value
    regret: Value
    behavior: Value
    start: tuple[Value, ...] = ()
    """If it was given one, what it plays where no regret is positive."""


@dataclass(frozen=True)
class CFR(Rule):
    """After round t, positive sums of regrets are multiplied by `t^alpha / (t^alpha + 1)` and the
    others by `negative`. If `optimistic`, it predicts that the last utility comes again."""

    alpha: float = math.inf
    negative: float = 1.0
    optimistic: bool = False
    average: float | str = 0.0

    def __post_init__(self) -> None:
        number_in("alpha", self.alpha, 0, math.inf)
        number_in("negative", self.negative, 0, 1)
        flag("optimistic", self.optimistic)

    def init(self, tree: Treeplex) -> State:
        return State(rounds=0, regret=tree.zeros(), behavior=tree.uniform())

    def start_at(self, tree: Treeplex, start: Start) -> State:
        return State(0, tree.zeros(), start.behavior, (start.behavior,))

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        t = state.rounds + 1
        discount = 1.0 if self.alpha == math.inf else 1 / (1 + t**-self.alpha)
        regret = state.regret + tree.advantages(state.behavior, utility)
        regret = regret * np.where(regret > 0, discount, self.negative)
        if self.optimistic:
            behavior = tree.fold_up(_match_predicted, utility, regret, state.behavior, *state.start)
        else:
            behavior = tree.by_infoset(in_proportion, np.maximum(regret, 0), *state.start)
        return State(t, regret, behavior, state.start)


def _match_predicted(
    values: Value, regret: Value, last: Value, *start: Value
) -> tuple[Value, Value]:
    """The predicted `values` already reflect the new strategy at the infosets below."""
    predicted = regret + (values - (last * values).sum(axis=0))
    behavior = in_proportion(np.maximum(predicted, 0), *start)
    return (behavior * values).sum(axis=0), behavior
