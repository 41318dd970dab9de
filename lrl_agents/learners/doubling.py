"""`eta=theory` where the game's bounds `B` and `L` are unknown: the doubling trick.

The learner guesses them, and starts afresh with a doubled guess whenever the utilities show that
one is too small: by exceeding `B`, or by varying more than equation (20) allows for `L`.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lrl_agents._runtime import Routine, bind, callback, chain
from lrl_agents._runtime.vectors import copy
from lrl_agents._support.arrays import Floats
from lrl_agents.learners.base import BoundLearner
from lrl_agents.learners.safeguard import add_variation, keep_variation
from lrl_agents.learners.wrapper import Wrapper
from lrl_agents.sets.theorem_bounds import GameConstants


class DoublingTrick(Wrapper):
    """`eta` is the one-entry array from which `inner` reads its step size."""

    def __init__(self, inner: BoundLearner, eta: Floats, known: GameConstants) -> None:
        super().__init__(inner.strategy_set, inner.strategy, inner)
        self._eta, self._known, self._fresh = eta, known, inner.state.snapshot()
        self._variation = keep_variation(self)
        guesses = [known.gradient_bound or 0.0, known.smoothness or 0.0]
        self._guesses = self.state.keep("guesses", np.array(guesses))
        self._restarts = self.state.keep("restarts", np.zeros(1, dtype=np.int64))

    def _constants(self) -> GameConstants:
        bound, smoothness = self._guesses.tolist()
        return replace(self._known, gradient_bound=bound, smoothness=smoothness)

    def _review(self, utility: Floats) -> None:
        largest = float(np.abs(utility[1:]).max(initial=0))
        if not (largest or self._guesses.all()):
            return
        under_way = self._guesses.all() and self._variation.rounds[0] > 1
        bound = self._guesses[0] or largest
        smoothness = self._guesses[1] or bound / self._known.set_norm
        self._guesses[:] = bound, smoothness
        constant, per_log = self._constants().variation_budget()
        if self._variation.total[0] > constant + per_log * math.log(self._variation.rounds[0]):
            self._guesses[1] *= 2
        while self._guesses[0] < largest:
            self._guesses[0] *= 2
        if under_way and self._guesses.tolist() != [bound, smoothness]:
            self.inner.state.restore(self._fresh)
            self._variation.rounds[0], self._variation.total[0] = 1, 0.0
            self._restarts += 1
        self._eta[0] = self._constants().eta

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        size, played = len(strategy), self.inner.strategy
        return chain(
            [
                bind(add_variation, size, self._variation, utility),
                callback(lambda: self._review(utility)),
                self.inner.attach(played, utility),
                bind(copy, strategy, played, 0, size),
            ]
        )

    def report(self) -> dict[str, Any]:
        bound, smoothness = self._guesses.tolist()
        return {
            "eta": float(self._eta[0]),
            "gradient_bound": bound,
            "smoothness": smoothness,
            "restarts": int(self._restarts[0]),
            "note": (
                "The game supplies no bounds B and L, so eta=theory estimates them by doubling. "
                "Theorem 4's explicit bound does not apply."
            ),
        }
