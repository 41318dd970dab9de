"""Optimistic mirror descent with the dilated Euclidean regulariser (Farina, Kroer and Sandholm,
2019; Lee, Kroer and Luo, 2021). On a simplex it is OGDA.

With `b` the action probabilities, the divergence from `z` is the sum over the infosets of
`w x[parent] ‖b - z‖² / 2`. The anchor `z` takes a proximal step along `η u`, and the learner plays
a second such step from there.

`eta=auto` is our own rule, AdaGrad at each infoset: `w / η` is `√V`, where `V` sums the squared
changes in that infoset's advantages.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, while_loop
from lrl_agents.errors import InputError, flag
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.scale_free import ratio
from lrl_agents.learners.settings import check_step, set_default_average
from lrl_agents.learners.start import Start
from lrl_agents.sets.treeplex import Treeplex

_ROUNDING = 1e-10
_LEAST_SHARE = 1e-6  # Of the mean `V`, for an infoset whose advantages have yet to change.


class State(NamedTuple):
    weights: Value
    """`w`, or under `eta=auto`, `√V`."""
    last: Value
    anchor: Value
    behavior: Value


@dataclass(frozen=True)
class DilatedOGDA(Rule):
    """`w` is 1, or if `weighted`, 2 plus twice the largest sum of `w` just below an action."""

    eta: Any = "auto"
    weighted: bool = False
    average: float | str | None = None

    def __post_init__(self) -> None:
        check_step(self.eta, "auto")
        if flag("weighted", self.weighted) and self.eta == "auto":
            raise InputError("weighted needs a number for eta. The auto step has its own weights.")
        set_default_average(self, adapts=self.eta == "auto")

    def init(self, tree: Treeplex) -> State:
        zeros = tree.zeros()
        weights = tree.fold_up(_weigh, zeros) if self.weighted else zeros + (self.eta != "auto")
        return State(weights, tree.zeros(), tree.uniform(), tree.uniform())

    def start_at(self, tree: Treeplex, start: Start) -> State:
        return self.init(tree)._replace(anchor=start.behavior, behavior=start.behavior)

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        advantage = tree.lifted_utility(state.behavior, utility)
        if self.eta == "auto":
            change = advantage - state.last
            unit = np.maximum(state.weights, abs(change)).max()  # It keeps the squares in range.
            scale = ratio(1, unit)
            variation = (scale * state.weights) ** 2 + tree.sum_actions((scale * change) ** 2)
            state = state._replace(weights=unit * np.sqrt(variation), last=advantage)
            floor = np.where(unit > 0, _LEAST_SHARE * variation.mean(), 1.0)
            move, weights = scale * advantage, np.sqrt(variation + floor)
        else:
            move, weights = self.eta * advantage, state.weights
        anchor = _proximal(tree, state.anchor, move, weights)
        return state._replace(anchor=anchor, behavior=_proximal(tree, anchor, move, weights))

    def report(self, tree: Treeplex, state: State) -> dict[str, Any]:
        """An adaptive `eta` is the shortest of the infosets' steps."""
        eta = ratio(1, state.weights.max()) if self.eta == "auto" else self.eta
        return {"eta": float(eta) or None}


def _weigh(below: Value) -> tuple[Value, Value]:
    weight = 2 + 2 * below.max(axis=0)
    return weight, weight


def _proximal(tree: Treeplex, anchor: Value, move: Value, weights: Value) -> Value:
    """The behaviour that maximises `<move, x>` less the divergence from `anchor`."""

    def refine(guess: tuple[Value, Value]) -> tuple[Value, Value]:
        behavior, totals = tree.fold_up(_project, move, anchor, weights, guess[0])
        return behavior, totals.max()

    return while_loop(lambda guess: guess[1] > 1 + _ROUNDING, refine, refine((anchor, 0)))[0]


def _project(values: Value, anchor: Value, weight: Value, guess: Value) -> tuple[Value, Any]:
    """Two steps of Michelot's projection onto a simplex, from the actions that `guess` uses.

    It needs no sort. The total is above 1 until the actions are the right ones.
    """
    target = anchor + values / weight
    target = target - target.max(axis=0)
    for _ in range(2):
        used = np.where(guess > 0, 1.0, 0.0)
        level = ((used * target).sum(axis=0) - 1) / used.sum(axis=0)
        guess = np.maximum(target - np.maximum(level, -1), 0)
    total = guess.sum(axis=0)
    behavior = guess / total
    gains = behavior * values - weight / 2 * (behavior - anchor) ** 2
    return gains.sum(axis=0), (behavior, total)
