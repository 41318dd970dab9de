"""A game on a device: what players are shown there, and how profiles are measured."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lrl_agents._runtime.device.backend import Jax
from lrl_agents._runtime.device.function import Device
from lrl_agents._runtime.rules.vocabulary import Value, at_root
from lrl_agents._support.arrays import Floats
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.sets.treeplex import Treeplex

Profile = Sequence[Any]
"""A vector on the device for each player."""


def _from_best(tree: Treeplex, utility: Value) -> Value:
    """As `choices.measure_from_best`."""

    def local(values: Value) -> tuple[Value, Value]:
        return values.max(axis=0), values - values.max(axis=0)

    return at_root(0.0, tree.fold_up(local, utility))


class DeviceMeter:
    """A `GainMeter` for profiles that are on the device."""

    def __init__(self, game: SequenceFormGame, device: Device, backend: Jax) -> None:
        self._game, self._device, self._backend = game, device, backend
        self._centered = centered = game.operator.centered
        shown = centered.shown if centered else game.operator
        self.shown = self._shifted = [shown.on_device(player) for player in game.players]
        """By player, the function that gives what its learner is shown."""
        if centered and centered.shifted is not shown:
            self._shifted = [centered.shifted.on_device(player) for player in game.players]

    def _on_tree(self, player: int, function: Callable[..., Value], vector: Any) -> Any:
        tree = self._game.treeplexes[player]
        return self._backend.call(lambda vector: function(tree, vector), vector)[0]

    def account(self, player: int, x: Profile, shown: Any) -> tuple[Any, Any]:
        """The utility and the payoff of `gains.account_for`."""
        utility, payoff = shown, None
        if self._game.hides_offsets:
            payoff = shown @ x[player]
            if self._game.treeplexes[player].num_infosets:
                utility = self._on_tree(player, _from_best, shown)
        if self._centered:
            shifted = shown if self._shifted is self.shown else self._shifted[player](x)
            payoff = shifted @ x[player] + self._centered.levels[player]
        return utility, payoff

    def _compiled(self, function: Callable[[Profile], Any]) -> Callable[[Profile], Any]:
        sizes = [tree.dimension for tree in self._game.treeplexes]
        return self._device.compiled(function, [jax.ShapeDtypeStruct([n], float) for n in sizes])

    def _best(self, utilities: Profile) -> Any:
        return jnp.stack(
            [self._on_tree(i, Treeplex.best_value, u) for i, u in enumerate(utilities)]
        )

    def _values_and_gains(self, x: Profile) -> tuple[Any, Any]:
        if self._centered or self._game.hides_offsets:  # As `choices.normalize`.
            x = [
                self._on_tree(i, lambda tree, own: tree.sequence_form(tree.normalize(own)), own)
                for i, own in enumerate(x)
            ]
        accounts = [self.account(i, x, show(x)) for i, show in enumerate(self.shown)]
        utilities, payoffs = zip(*accounts, strict=True)
        linear = jnp.stack([u @ own for u, own in zip(utilities, x, strict=True)])
        gains = jnp.maximum(self._best(utilities) - linear, 0.0)
        return linear if payoffs[0] is None else jnp.stack(payoffs), gains

    @cached_property
    def _find_best(self) -> Callable[[Profile], Any]:
        return self._compiled(self._best)

    @cached_property
    def _measure(self) -> Callable[[Profile], Any]:
        return self._compiled(self._values_and_gains)

    def best_values(self, utilities: Profile, more: Profile | None = None) -> Floats:
        if more is not None:
            utilities = [a + b for a, b in zip(utilities, more, strict=True)]
        return np.array(self._find_best(utilities))

    def values_and_gains(self, strategies: Profile) -> tuple[Floats, Floats]:
        values, gains = self._measure(strategies)
        return np.array(values), np.array(gains)
