"""`eta=theory` where the game's bounds `B` and `L` are unknown: the doubling trick.

The learner guesses them, and starts afresh with a doubled guess whenever the utilities show that
one is too small: by exceeding `B`, or by varying more than equation (20) allows for `L`.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root, when, while_loop
from lrl_agents.learners.rule import Wrapper
from lrl_agents.learners.safeguard import Variation
from lrl_agents.learners.scale_free import ratio
from lrl_agents.learners.start import Start
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.theorem_bounds import GameConstants


class State(NamedTuple):
    inner: Any
    variation: Variation
    bound: Value
    smoothness: Value
    restarts: Value
    first: Any = ()
    """If it was given a start, the inner state there."""


@dataclass(frozen=True)
class DoublingTrick(Wrapper):
    known: GameConstants

    def settings(self) -> dict[str, Any]:
        return self.inner.settings() | {"eta": "theory"}

    def init(self, tree: StandardSet) -> State:
        guesses = self.known.gradient_bound or 0, self.known.smoothness or 0
        return State(self.inner.init(tree), Variation(0, 0, tree.zeros()), *guesses, 0)

    def start_at(self, tree: StandardSet, start: Start) -> State:
        first = self.inner.start_at(tree, start)
        return self.init(tree)._replace(inner=first, first=first)

    def update(self, tree: StandardSet, state: State, utility: Value) -> State:
        variation, largest = state.variation.after(utility), at_root(0, abs(utility)).max()
        bound = np.where(state.bound > 0, state.bound, largest)
        smoothness: Value = np.where(
            state.smoothness > 0, state.smoothness, ratio(bound, self.known.set_norm)
        )
        too_rough = variation.exceeds(self._constants(bound, smoothness).variation_budget())
        under_way = (state.bound > 0) & (state.smoothness > 0) & (variation.rounds > 1)
        restarts = under_way & (too_rough | (largest > bound))
        smoothness = np.where(too_rough, 2 * smoothness, smoothness)
        bound = while_loop(lambda guess: guess < largest, lambda guess: 2 * guess, bound)

        afresh = state.first or self.inner.init(tree), Variation(1, 0, utility)
        inner, variation = when(restarts, lambda _: afresh, (state.inner, variation))
        inner = inner._replace(eta=self._constants(bound, smoothness).eta)
        inner = self.inner.update(tree, inner, utility)
        return State(inner, variation, bound, smoothness, state.restarts + restarts, state.first)

    def _constants(self, bound: Value, smoothness: Value) -> GameConstants:
        return replace(self.known, gradient_bound=bound, smoothness=smoothness)

    def strategy(self, tree: StandardSet, state: State) -> Value:
        return self.inner.strategy(tree, state.inner)

    def report(self, tree: StandardSet, state: State) -> dict[str, Any]:
        return {
            "eta": float(state.inner.eta),
            "gradient_bound": float(state.bound),
            "smoothness": float(state.smoothness),
            "restarts": int(state.restarts),
            "note": (
                "The game supplies no bounds B and L, so eta=theory estimates them by doubling. "
                "Theorem 4's explicit bound does not apply."
            ),
        }
