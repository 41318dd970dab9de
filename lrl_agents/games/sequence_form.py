"""A finite game as a treeplex for each player and a payoff operator."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame, Labels
from lrl_agents.games.gains import bind_linear_payoffs
from lrl_agents.games.operator import PayoffOperator
from lrl_agents.games.payoffs import PayoffTable
from lrl_agents.sets.theorem_bounds import GameConstants


@kernel
def _add(payoffs: Floats, levels: Floats, first: int, last: int) -> None:
    for player in range(first, last):
        payoffs[player] += levels[player]


class SequenceFormGame(FiniteGame):
    """`treeplexes[i]` is player `i`'s strategy set, and `operator` gives the payoffs."""

    def __init__(
        self,
        name: str,
        operator: PayoffOperator,
        labels: Sequence[Labels],
        player_names: Sequence[str] | None = None,
        openspiel: Callable[[], Any] | None = None,
    ) -> None:
        super().__init__(name, operator.treeplexes, labels, player_names, openspiel)
        self.operator = operator
        self.constant_sum, self.work = operator.constant_sum, operator.work
        self.hides_offsets = operator.hides_offsets

    @cached_property
    def payoffs(self) -> PayoffTable:
        """The payoffs as a sparse table, however they are stored."""
        return PayoffTable.of(self.treeplexes, self.operator.entries())

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the trees and payoffs. It ignores names, and how the payoffs are stored."""
        if self.is_code:
            return super().fingerprint
        digest = hashlib.sha256()
        for tree in self.treeplexes:
            digest.update(
                np.concatenate(([tree.num_infosets], tree.parents, tree.widths), dtype="<i8").data
            )
        for sequences, _ in self.operator.entries():
            digest.update(np.ascontiguousarray(sequences, dtype="<i4").data)
        for _, payoffs in self.operator.entries():
            digest.update(np.ascontiguousarray(payoffs + 0.0, dtype="<f8").data)
        return digest.hexdigest()

    @property
    def is_code(self) -> bool:
        return self.operator.is_code

    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        return [self.operator.bind(strategies, utilities, players, ThreadTeam())]

    def bind_centered(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        centered = self.operator.centered
        shown = centered.shown if centered else self.operator
        return shown.bind(strategies, utilities, players, team)

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine | None:
        if (centered := self.operator.centered) is None:
            return None
        utilities = self.new_profile()
        return chain(
            [
                centered.shifted.bind(strategies, utilities, players, ThreadTeam()),
                bind_linear_payoffs(self.offsets, players, strategies, utilities, payoffs),
                bind(_add, payoffs, centered.levels, players.start, players.stop),
            ]
        )

    def require_measurable(self, gap: float) -> None:
        if not (self.hides_offsets and self.is_two_player_constant_sum):
            return
        uniform = np.concatenate([tree.center() for tree in self.treeplexes])
        shown = self.new_profile()
        self.bind_centered(uniform, shown, self.players, ThreadTeam())()
        shown[self.offsets[:-1]] = 0.0
        # Where the actions differ as much as they pay, that is no offset, and play may avoid it.
        size, differences = np.abs(shown) @ uniform, self.meter.values_and_gains(uniform)[1].sum()
        if size > 256 * differences and gap < (rounding := np.finfo(float).eps * size):
            raise InputError(
                f"The utilities of {self.name} are about {size / 2:.0e} in size, so rounding hides "
                f"gaps below {rounding:.0e}. Raise until, or take the offset out of the payoffs."
            )

    def constants(self) -> GameConstants:
        return replace(super().constants(), **self.operator.bounds()._asdict())

    def summary(self) -> dict[str, Any]:
        return super().summary() | self.operator.summary()
