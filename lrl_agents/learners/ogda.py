"""Optimistic mirror descent with the Euclidean regulariser (Rakhlin and Sridharan, 2013).

With `Π` the projection onto the set: `z ← Π(z + η u)`, and then it plays `Π(z + η u)`.

`eta=adagrad` is `R / S`, where `R` is the length of a far corner of the set, `S² = Σ ‖e‖²`, and
`e = u(t) - u(t-1)`. That gives O(√T) regret against any bounded utilities.

`eta=auto` is our own rule, `R / F`. `F` sums the same errors, but its past is weighed anew in each
round. It is divided by `1 + 8/t` while `e` changes smoothly, so a few huge gradients are lived
down. It is multiplied by that while `e` swings, up to `2 S`, or further where play is far smaller
than the set. Without optimism `e` is `u`, which tells nothing of the kind, so `F` is `S`.
Under `auto`, play also stops a little short of the boundary, where a gradient may be infinite.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import flag
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.scale_free import ratio, widened
from lrl_agents.learners.settings import check_step, set_default_average
from lrl_agents.learners.start import Start
from lrl_agents.sets.standard import StandardSet

_RECENCY = 8.0
_ROUGHNESS = 0.1  # In a calm round, the squared change in `e` is at most this much of `‖e‖²`.
_LONGEST = 1e4  # A step of more than this many radii would cost the projection its accuracy.
_ROUNDING = 1e-14


class Pace(NamedTuple):
    rounds: Value
    spread: Value
    """`F`."""
    last_error: Value


class State(NamedTuple):
    anchor: Value
    strategy: Value
    prediction: Value
    spread: Value
    """`S`."""
    pace: Any
    """Only under `eta=auto`."""
    oracle: Any


@dataclass(frozen=True)
class OGDA(Rule):
    eta: Any = "auto"
    optimistic: bool = True
    average: float | str | None = None

    def __post_init__(self) -> None:
        check_step(self.eta, "auto", "adagrad")
        flag("optimistic", self.optimistic)
        set_default_average(self, adapts=isinstance(self.eta, str))
        vars(self)["revision"] = 2 if self.eta == "auto" else 1

    def init(self, tree: StandardSet) -> State:
        return self.restart(tree, tree.center())

    def start_at(self, tree: StandardSet, start: Start) -> State:
        return self.restart(tree, start.strategy)

    def restart(self, tree: StandardSet, strategy: Floats) -> State:
        pace = Pace(0, 0, tree.zeros()) if self.eta == "auto" else ()
        return State(strategy, strategy, tree.zeros(), 0, pace, tree.oracle_memory())

    def update(self, tree: StandardSet, state: State, utility: Value) -> State:
        # Removes what no strategy can change, which would only shorten the steps.
        gradient = at_root(0, tree.lifted_utility(tree.interior(), utility))
        error = gradient - state.prediction
        spread = widened(state.spread, error)
        pace = state.pace and self._reweigh(tree, state, gradient, error, spread)
        move, radius = self._step(tree, pace, spread) * gradient, self._radius(tree)
        anchor, oracle = tree.project_move(state.anchor, move, radius, state.oracle)
        strategy, oracle = tree.project_move(anchor, move * self.optimistic, radius, oracle)
        if pace:  # Near the boundary by degrees, so that a gradient can push back in time.
            strategy = strategy + 0.5 / pace.rounds**0.75 * (state.strategy - strategy)
            strategy = tree.off_faces(strategy + _ROUNDING * (tree.center() - strategy))
        return State(anchor, strategy, gradient * self.optimistic, spread, pace, oracle)

    def _reweigh(
        self, tree: StandardSet, state: State, gradient: Value, error: Value, spread: Value
    ) -> Pace:
        rounds, past, last_error = state.pace.rounds + 1, state.pace.spread, state.pace.last_error
        length, most = widened(0, error), self._corner(tree)[1:].sum()
        rate = 1 + self.optimistic * _RECENCY / rounds
        calm = widened(0, error - last_error) <= _ROUGHNESS**0.5 * length
        # Play that has come to rest says nothing about the step.
        moving = abs(state.strategy - state.anchor).sum() > 4 * _ROUNDING * most
        past = np.where(moving, np.where(calm, past / rate, past * rate), past)
        cap = np.maximum(2, ratio(most, at_root(0, state.strategy).sum())) * spread
        least = widened(0, gradient) / _LONGEST
        return Pace(rounds, np.maximum(np.minimum(np.hypot(past, length), cap), least), error)

    def _corner(self, tree: StandardSet) -> Floats:
        ones = np.ones(tree.dimension)
        return tree.useful_corner() if self.eta == "auto" else tree.best_response(ones)

    def _radius(self, tree: StandardSet) -> float:
        return float(np.linalg.norm(self._corner(tree)[1:])) or 1.0

    def _step(self, tree: StandardSet, pace: Any, spread: Value) -> Value:
        if isinstance(self.eta, str):
            return ratio(self._radius(tree), pace.spread if pace else spread)
        return self.eta

    def report(self, tree: StandardSet, state: State) -> dict[str, Any]:
        """An adaptive `eta` is None until a utility has given it a scale."""
        return {"eta": float(self._step(tree, state.pace, state.spread)) or None}
