"""`eta=auto`: LRL-OFTRL with a weight on each round and on each logarithm, set as it plays."""

from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root
from lrl_agents.learners.lrl_oftrl.paper import Logarithmic
from lrl_agents.learners.scale_free import ratio
from lrl_agents.sets.standard import StandardSet


class State(NamedTuple):
    rounds: Value
    omega: Value
    past: Value
    recent: Value
    variation: Value
    last: Value
    last_move: Value
    prediction: Value
    solver: Any


class AutoStep(Logarithmic):
    default_tolerance = 0.5
    revision = 2

    def init(self, tree: StandardSet) -> State:
        return State(
            0, 0, 0, 0, tree.zeros(), tree.zeros(), tree.zeros(), tree.zeros(), self.solver.start
        )

    def update(self, tree: StandardSet, state: State, utility: Value) -> State:
        point = self.lifted_point(tree, state)
        lifted = tree.lifted_utility(point, utility)
        omega: Value = np.where(state.rounds > 0, state.omega, ratio(1, abs(point * lifted).max()))
        rounds = state.rounds + (omega > 0)
        t, move = np.maximum(rounds, 1), lifted - state.last
        size = at_root(0, abs(lifted)).sum()
        moves = (at_root(0, omega * point * move) ** 2).sum()
        turns = (at_root(0, omega * point * (move - state.last_move)) ** 2).sum()
        calm = (turns <= 0.2 * moves) | (t < 300)
        recent = np.exp(-8 / t) * state.recent + size
        level = np.clip(ratio(state.past, 9 * recent), (1 + 0.15 / t) * omega, (1 + 8 / t) * omega)
        omega = np.where(calm & (recent > 0), level, omega)
        error = omega * move * point
        faded = np.where(calm, np.exp(-2.5 / t), 1) * state.variation
        variation = faded + error * error * np.where(error > 0, 1, 0.004)
        prediction = omega * (0.75 * lifted + 0.45 * state.last)
        change, mean = omega * lifted + (prediction - state.prediction), variation.mean()
        weights = np.where(rounds > 0, 2.5 * np.sqrt(at_root(mean, variation + 4e-5 * mean)), 1)
        moved = self.solver.step(state.solver, change, weights, self.tolerance)
        past = state.past + omega * size
        return State(rounds, omega, past, recent, variation, lifted, move, prediction, moved)

    def report(self, tree: StandardSet, state: State) -> dict[str, Any]:
        return {"eta": float(ratio(state.omega, 2.5 * np.sqrt(state.variation.mean()))) or None}
