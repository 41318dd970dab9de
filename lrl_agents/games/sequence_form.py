"""A game compiled to flat arrays: a treeplex for each player and one sparse payoff table."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame, Labels
from lrl_agents.games.payoffs import PayoffTable
from lrl_agents.sets.theorem_bounds import GameConstants
from lrl_agents.sets.treeplex import Treeplex

_CONSTANT_SUM_TOLERANCE = 1e-14


@dataclass(frozen=True, eq=False)
class SequenceForm:
    """All the numbers of a game, with sequences in declared order (see `Treeplex`)."""

    parents: Sequence[ArrayLike]
    widths: Sequence[ArrayLike]
    sequences: Ints
    payoffs: Floats
    payoff_range: tuple[float, float]
    constant_sum: float | None

    @classmethod
    def from_leaves(
        cls,
        parents: Sequence[ArrayLike],
        widths: Sequence[ArrayLike],
        sequences: ArrayLike,
        returns: ArrayLike,
        chance: ArrayLike,
    ) -> "SequenceForm":
        """Build from each leaf's last sequence and return by player, and its chance probability."""
        players = len(parents)
        last = np.asarray(sequences).reshape(-1, players)
        payoffs = np.asarray(returns, dtype=np.float64).reshape(-1, players)
        reach = np.asarray(chance, dtype=np.float64)
        if not np.isfinite(payoffs).all():
            leaf, player = np.argwhere(~np.isfinite(payoffs))[0]
            raise InputError(
                f"A utility is not finite: player {player} gets {payoffs[leaf, player]}."
            )
        possible = payoffs if reach.all() else payoffs[reach > 0]
        payoff_range = float(possible.min()), float(possible.max())
        constant_sum = constant_sum_of(possible)

        order = np.lexsort(last.T[::-1])
        last = last[order]
        firsts = np.flatnonzero(np.append(True, (last[1:] != last[:-1]).any(axis=1)))
        weighted = payoffs[order]
        weighted *= reach[order, None]
        merged = np.add.reduceat(weighted, firsts)
        nonzero = merged.any(axis=1)
        entries = last[firsts[nonzero]].astype(np.int32)
        return cls(parents, widths, entries, merged[nonzero], payoff_range, constant_sum)


def constant_sum_of(returns: Floats) -> float | None:
    """What every row of `returns` adds up to, or None if they differ."""
    # Each leaf gets its own allowance, so that one huge payoff cannot hide the rest.
    sums = returns.sum(axis=1)
    rounding = _CONSTANT_SUM_TOLERANCE * np.abs(returns).sum(axis=1)
    low, high = (sums - rounding).max(), (sums + rounding).min()
    if low > high:
        return None
    return 0.0 if low <= 0 <= high else float(sums[np.argmin(rounding)])


class SequenceFormGame(FiniteGame):
    """`treeplexes[i]` is player `i`'s strategy set, and `payoffs` is the `PayoffTable`."""

    def __init__(
        self,
        name: str,
        form: SequenceForm,
        labels: Sequence[Labels],
        player_names: Sequence[str] | None = None,
        openspiel: Callable[[], Any] | None = None,
    ) -> None:
        treeplexes = [Treeplex(*tree) for tree in zip(form.parents, form.widths, strict=True)]
        super().__init__(name, treeplexes, labels, player_names, openspiel)
        self.form = form
        self.constant_sum = form.constant_sum
        self.work = form.payoffs.size

    @cached_property
    def payoffs(self) -> PayoffTable:
        stored = np.empty_like(self.form.sequences, order="F")
        for player, tree in enumerate(self.treeplexes):
            stored[:, player] = tree.declared_order[self.form.sequences[:, player]]
        return PayoffTable(stored, self.form.payoffs)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the trees and payoffs. It ignores names and the kernels' layout."""
        digest = hashlib.sha256()
        for tree in self.treeplexes:
            digest.update(
                np.concatenate(([tree.num_infosets], tree.parents, tree.widths), dtype="<i8").data
            )
        digest.update(np.ascontiguousarray(self.form.sequences, dtype="<i4").data)
        digest.update(np.ascontiguousarray(self.form.payoffs + 0.0, dtype="<f8").data)
        return digest.hexdigest()

    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        inputs, outputs = self.split(strategies), self.split(utilities)
        return [
            task
            for player in players
            for task in self.payoffs.bind_utility(player, inputs, outputs[player])
        ]

    def constants(self) -> GameConstants:
        # A utility is a sum over leaves whose reach probabilities add up to at most 1, so the
        # largest payoff bounds it. So does the sum of its terms' sizes.
        sizes = np.abs(self.form.payoffs)
        row_sums = [np.bincount(self.form.sequences[:, i], sizes[:, i], 1) for i in self.players]
        largest_payoff = max(map(abs, self.form.payoff_range))
        bound = min(largest_payoff, max(float(sums.max()) for sums in row_sums))
        smoothness = float(sizes.max(initial=0)) if self.num_players == 2 else bound
        return replace(
            super().constants(),
            gradient_bound=bound,
            smoothness=smoothness,
            payoff_range=self.form.payoff_range,
        )

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"payoff_entries": len(self.form.payoffs)}
