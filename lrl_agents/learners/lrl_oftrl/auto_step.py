"""`eta=auto`: this library's own step, which is not the paper's Algorithm 1.

Each round takes one Newton step on `<2 a - last a, y> + Σ w log y` over the lifted set, centred on
the present point. `a` is the lifted utility, and `w = √V y^1.5`, so that a bad action's logarithm
fades along with it. Three parts go with that: `caution` sets `V`, `epochs` restarts play that
circles, and `guard` makes it no-regret against anyone.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root, when
from lrl_agents._support.arrays import Floats
from lrl_agents.learners.lrl_oftrl.caution import NEGLIGIBLE, OPENING_ENDS, Caution
from lrl_agents.learners.lrl_oftrl.epochs import Epoch
from lrl_agents.learners.lrl_oftrl.guard import Guard
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.scale_free import ratio
from lrl_agents.learners.start import Start
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.tree_direction import direction
from lrl_agents.sets.treeplex import Treeplex

# These keep numbers in range. A logarithm has no weight left where its entry reaches one of them.
_LEAST_SHARE, _LEAST_LAMBDA, _MOST_GROWTH = 1e-30, 1e-6, 1e6
_VAST = 1 / NEGLIGIBLE  # Advantages of this many units make the past negligible, so it starts anew.


class State(NamedTuple):
    rounds: Value
    unit: Value
    """The size of the first advantages. All else is measured in it."""
    scale: Value
    """λ."""
    strategy: Value
    caution: Caution
    epoch: Epoch
    guard: Guard
    oracle: Any


@dataclass(frozen=True)
class AutoStep(Rule):
    """Unless `lifted`, λ stays 1. `solver` says what solves the Newton step's quadratic problem."""

    lifted: bool
    solver: str
    average: float | str
    revision: int = 2

    explores = True

    def settings(self) -> dict[str, Any]:
        solver = {"solver": self.solver} if self.lifted else {}
        return {"eta": "auto", "optimistic": True, "average": self.average} | solver

    def init(self, tree: StandardSet) -> State:
        parts = Caution.first(tree), Epoch.first(tree), Guard.first(tree)
        return State(
            0, 0, 1, tree.center(), *parts, tree.oracle_memory(self.solver == "frank-wolfe")
        )

    def start_at(self, tree: StandardSet, start: Start) -> State:
        return self.init(tree)._replace(strategy=start.inside().strategy)

    def restart(self, tree: StandardSet, strategy: Floats) -> State:
        return self.init(tree)._replace(strategy=_settled(tree, strategy))

    def update(self, tree: StandardSet, state: State, utility: Value) -> State:
        def afresh(state: State) -> State:
            return self.init(tree)._replace(strategy=state.strategy, oracle=state.oracle)

        state = when(state.guard.squares >= _VAST**2, afresh, state)
        rounds, x = state.rounds + 1, state.strategy
        unit = when(state.unit == 0, lambda _: x @ abs(tree.lifted_utility(x, utility)), state.unit)

        def after_opening(past: tuple[Caution, Epoch]) -> tuple[Caution, Epoch]:
            # A huge start leaves the epoch's average too, or a restart would lead back to it.
            caution, epoch = past[0].after_opening(x / tree.magnitudes), past[1]
            return caution, epoch._replace(total=epoch.total * (caution.total > 0))

        past, epoch = when(rounds == OPENING_ENDS, after_opening, (state.caution, state.epoch))
        gains = tree.lifted_utility(x, utility) * ratio(tree.magnitudes, unit)
        gains = np.where(abs(gains) < NEGLIGIBLE, 0.0, np.clip(gains, -_VAST, _VAST))

        guard = state.guard.after(gains)
        caution = past.after(rounds, x / tree.magnitudes, gains)
        point, oracle = self._step(tree, state, caution.variation, gains + caution.move)
        strategy = _settled(tree, point)
        guard = guard.checked(tree, rounds)
        tripped = guard.tripped_at > 0
        strategy = when(tripped, lambda _: _settled(tree, guard.safe_strategy(tree)), strategy)
        epoch, strategy = epoch.after(tree, rounds, x, strategy, guard.tripped_at == 0)
        scale = np.where(epoch.rounds > 0, np.clip(point[0], _LEAST_LAMBDA, 1), 1)
        return State(rounds, unit, scale, strategy, caution, epoch, guard, oracle)

    def _step(self, tree: StandardSet, state: State, variation: Value, slope: Value) -> Any:
        y, magnitudes = self.lifted_point(tree, state), tree.magnitudes
        dual = np.sqrt(variation * y / magnitudes)
        if self.solver == "newton" and isinstance(tree, Treeplex):
            # With its slope in its dual, a falling entry shrinks by a factor and never passes 0.
            dual = dual + np.maximum(-slope, slope * (1 / _MOST_GROWTH))
            step, _ = direction(tree, self.lifted, y, dual / y, slope)
            return np.maximum(y + step, 0.1 * y), ()
        # The oracle may step onto the boundary, so go half way.
        model = y, dual / (y * magnitudes), slope / magnitudes
        step, oracle = tree.model_step(*model, self.lifted, state.oracle)
        return np.maximum(y + step / 2, y / 2), oracle

    def lifted_point(self, tree: StandardSet, state: State) -> Value:
        return state.scale * state.strategy

    def report(self, tree: StandardSet, state: State) -> dict[str, Any]:
        """`eta` is the step that Algorithm 1 would need to move the played actions as fast."""
        spread = np.sqrt(
            np.average(state.caution.variation, weights=state.strategy / tree.magnitudes)
        )
        note = "eta=auto is this library's own step. The papers' algorithms take a number for eta."
        tripped = int(state.guard.tripped_at)
        if tripped:
            note += (
                f" Its safeguard tripped in round {tripped:,}: the regret was too large, so the "
                "learner switched to one with O(√T) regret."
            )
        eta = float(ratio(1, state.unit * spread)) or None
        return {"eta": eta, "safeguard_round": tripped or None, "note": note}


def _settled(tree: StandardSet, point: Value) -> Value:
    """The strategy that a lifted point stands for, kept off the boundary."""
    if isinstance(tree, Treeplex):
        behavior = np.maximum(tree.normalize(point), _LEAST_SHARE)
        return np.maximum(tree.sequence_form(behavior), _LEAST_SHARE**2)
    return at_root(1.0, tree.off_faces(np.maximum(point / point[0], _LEAST_SHARE * tree.center())))
