"""The CFR family: regret matching at every infoset, with discounts and a prediction.

CFR is from Zinkevich et al. (2007), CFR+ from Tammelin (2014), Linear CFR and DCFR from Brown and
Sandholm (2019), PCFR+ from Farina, Kroer and Sandholm (2021), and PDCFR+ from Xu et al. (2024).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.specs import Spec
from lrl_agents.errors import InputError, flag, number_in, unknown_name
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.start import Start
from lrl_agents.sets.tree_passes import in_proportion
from lrl_agents.sets.treeplex import Treeplex

_PREDICTIONS = ("utility", "regret")


class State(NamedTuple):
    rounds: Value
    regret: Value
    behavior: Value
    start: tuple[Value, ...] = ()
    """If it was given one, what it plays where no regret is positive."""


@dataclass(frozen=True)
class CFR(Rule):
    """After round t, positive sums of regrets are multiplied by `t^alpha / (t^alpha + 1)`, and the
    others by `negative`, or by `t^beta / (t^beta + 1)`.

    If `optimistic`, it predicts that the last utility comes again, or the last regret.
    """

    alpha: float = math.inf
    negative: float = 1.0
    optimistic: bool = False
    average: float | str = 0.0
    beta: float | None = None
    prediction: str | None = None

    def __post_init__(self) -> None:
        number_in("alpha", self.alpha, 0, math.inf)
        number_in("negative", self.negative, 0, 1)
        if self.beta is not None:
            number_in("beta", self.beta, -math.inf, math.inf)
        if self.prediction not in (None, *_PREDICTIONS):
            raise unknown_name("prediction", str(self.prediction), _PREDICTIONS)
        if not flag("optimistic", self.optimistic) and self.prediction:
            raise InputError("prediction needs optimistic=true.")

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | ({} if self.beta is None else {"negative": None})
        return {key: value for key, value in settings.items() if value is not None}

    def init(self, tree: Treeplex) -> State:
        return State(rounds=0, regret=tree.zeros(), behavior=tree.uniform())

    def start_at(self, tree: Treeplex, start: Start) -> State:
        return State(0, tree.zeros(), start.behavior, (start.behavior,))

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        t = state.rounds + 1
        negative = self.negative if self.beta is None else _discount(t, self.beta)
        latest = tree.advantages(state.behavior, utility)
        regret = state.regret + latest
        regret = regret * np.where(regret > 0, _discount(t, self.alpha), negative)
        if self.optimistic and self.prediction != "regret":
            behavior = tree.fold_up(_match_predicted, utility, regret, state.behavior, *state.start)
        else:
            predicted = regret + latest if self.optimistic else regret
            behavior = tree.by_infoset(in_proportion, np.maximum(predicted, 0), *state.start)
        return State(t, regret, behavior, state.start)


def in_own_keys(spec: Spec, defaults: Mapping[str, Any]) -> Spec:
    """DCFR's paper says `gamma` for `average`, and its `beta` takes the place of `negative`."""
    given = dict(spec.settings)
    if "negative" in given and given.get("beta", defaults["beta"]) is not None:
        raise InputError(f"In {spec.name}, beta discounts the negative regrets. Drop negative.")
    if "gamma" in given:
        if "average" in given:
            raise InputError("gamma is another name for average. Give one of them.")
        given["average"] = given.pop("gamma")
    return Spec(spec.name, given)


def _discount(t: Value, power: float) -> Value:
    return float(power > 0) if math.isinf(power) else 1 / (1 + t**-power)


def _match_predicted(
    values: Value, regret: Value, last: Value, *start: Value
) -> tuple[Value, Value]:
    """The predicted `values` already reflect the new strategy at the infosets below."""
    predicted = regret + (values - (last * values).sum(axis=0))
    behavior = in_proportion(np.maximum(predicted, 0), *start)
    return (behavior * values).sum(axis=0), behavior
