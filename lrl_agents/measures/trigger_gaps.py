"""The gaps to an extensive-form correlated equilibrium, and to a coarse one.

Each is the most that a player gains from one trigger with its best continuation. It depends on the
play only through each player's weighted sum of `Triggers.gains`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, chain
from lrl_agents._runtime.rules.nested import leaves, with_leaves
from lrl_agents._runtime.rules.program import Program
from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import State
from lrl_agents.games.finite import FiniteGame
from lrl_agents.sets.triggers import Triggers, triggers_of

IS_COARSE = {"efce_gap": False, "efcce_gap": True}


class Sum(NamedTuple):
    """One player's gains under the weights `t ** power`, in units of the latest weight."""

    rounds: Value
    mass: Value
    gains: Value

    def after(self, power: int, gains: Value) -> "Sum":
        fade = (self.rounds / (self.rounds + 1)) ** power if power else 1.0
        return Sum(self.rounds + 1, self.mass * fade + 1, self.gains * fade + gains)


def after_round(
    triggers: Triggers, sums: dict[int, Sum], strategy: Value, utility: Value
) -> dict[int, Sum]:
    """One player's sums, by the power of their weights, with one more round in them."""
    gains = triggers.gains(strategy, utility)
    return {power: each.after(power, gains) for power, each in sums.items()}


def _compiled(triggers: Triggers, form: dict[int, Sum]) -> Program:
    def step(values: dict[str, Value]) -> dict[str, Value]:
        sums = with_leaves(form, values)
        return leaves(after_round(triggers, sums, values["strategy"], values["utility"]))

    shapes = {name: leaf.shape for name, leaf in leaves(form).items()}
    play = dict.fromkeys(("strategy", "utility"), (triggers.tree.dimension,))
    return Program(step, shapes | play, shapes)


class TriggerRegret:
    """Each player's sums under equal weights and, if `late_power` is not 0, under late ones."""

    def __init__(self, game: FiniteGame, coarse: bool, late_power: int) -> None:
        self._game, self.state = game, State()
        self.triggers = [triggers_of(tree, coarse) for tree in game.treeplexes]
        self.sums = [
            {
                power: Sum(np.zeros(()), np.zeros(()), each.deviations.zeros())
                for power in sorted({0, late_power})
            }
            for each in self.triggers
        ]
        for player, (triggers, sums) in enumerate(zip(self.triggers, self.sums, strict=True)):
            for power, each in sums.items():
                name = f"{player}.{'late_' * (power > 0)}"
                self.state.keep(f"{name}rounds", each.rounds[None])
                self.state.keep(f"{name}mass", each.mass[None])
                self.state.keep(f"{name}gains", each.gains, triggers.deviations.declared_order)

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        played, shown, steps = self._game.split(strategies), self._game.split(utilities), []
        for player in players:
            triggers, sums = self.triggers[player], self.sums[player]
            key = after_round, triggers.coarse, *sums
            program = triggers.tree.remembered(key, partial(_compiled, triggers, sums))
            play = {"strategy": played[player], "utility": shown[player]}
            steps.append(program.bind(leaves(sums) | play))
        return chain(steps)

    def value(self, power: int = 0) -> Floats:
        """Each player's trigger regret, summed over the rounds."""
        pairs = zip(self.triggers, self.sums, strict=True)
        return np.array([each.best_gain(sums[power].gains) for each, sums in pairs])

    def mean_regrets(self) -> dict[int, Floats]:
        """By the power of the weights, each player's best gain. It needs at least one round."""
        return {power: self.value(power) / each.mass for power, each in self.sums[0].items()}
