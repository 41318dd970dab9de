"""The ledger's round on a device, and its readings while its vectors are there."""

import copy
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from lrl_agents._support.arrays import Floats
from lrl_agents.play.ledger import BLOCK, Ledger


def next_weight(clock: Any, power: int) -> tuple[Any, Any, Any]:
    """`weighting.next_weight` for one player: the new clock, the factor, and the weight."""
    if not power:
        return clock, 1.0, 1.0
    rounds, unit, mass = clock[0] + 1, clock[1], clock[2]
    fade = jnp.where(rounds > unit, 0.5**power, 1.0)
    unit = jnp.where(rounds > unit, jnp.maximum(1.0, 2.0 * unit), unit)
    weight = (rounds / unit) ** power
    return jnp.stack([rounds, unit, fade * mass + weight]), fade, weight


class Numbers(NamedTuple):
    rounds: Any
    earned: Any
    recent_earned: Any
    clock: Any
    late_earned: Any
    weights: list[Any]
    payoff: Any
    payoff_rounding: Any
    late_payoffs: list[Any]


class Vectors(NamedTuple):
    utility: Any
    recent_utility: Any
    late_utility: Any
    strategies: list[Any]


class DeviceLedger(Ledger):
    """It shares a ledger's arrays. The numbers in them are kept up to date, and the vectors not."""

    def __init__(self, ledger: Ledger) -> None:
        vars(self).update(vars(ledger))

    def books(self, player: int) -> tuple[Numbers, Vectors]:
        """Views of one player's part of the arrays."""
        sums, late, averages = self._sums, self._late, self._averages
        own, span = (player, ...), slice(*self._game.offsets[player : player + 2])
        numbers = Numbers(
            sums.rounds[own],
            sums.earned[own],
            sums.recent_earned[own],
            late.clock.reshape(self._game.num_players, -1)[player],
            late.earned[own] if late.power else None,
            [each.weight[own] for each in averages],
            self._payoff_totals[own],
            self._payoff_rounding[own],
            [each[own] for each in self._late_payoffs],
        )
        vectors = Vectors(
            sums.utility[span],
            sums.recent_utility[span],
            late.utility[span] if late.power else None,
            [each.strategy[span] for each in averages],
        )
        return numbers, vectors

    def entered(
        self, player: int, numbers: Numbers, vectors: Vectors, x: Any, u: Any, payoff: Any
    ) -> tuple[Numbers, Vectors]:
        rounds, earning = numbers.rounds + 1, u @ x
        clock, fade, weight = next_weight(numbers.clock, self._late.power)

        def in_blocks(total: Any, recent: Any) -> tuple[Any, Any]:
            ends = rounds % BLOCK == 0
            return jnp.where(ends, total + recent, total), jnp.where(ends, 0.0, recent)

        def late(total: Any, term: Any) -> Any:
            return None if total is None else fade * total + weight * term

        latest = []
        for power, period, *_ in self._averages:
            counts = rounds % period[player] == 1 if period[player] > 1 else 1.0
            latest.append(counts * rounds.astype(float) ** float(power[player]))
        paid = numbers.payoff, numbers.payoff_rounding, numbers.late_payoffs
        if payoff is not None:
            term = payoff + numbers.payoff_rounding
            total = jax.lax.optimization_barrier(numbers.payoff + term)
            lately = [late(*each) for each in zip(numbers.late_payoffs, (payoff, 1), strict=True)]
            paid = total, term - (total - numbers.payoff), lately
        numbers = Numbers(
            rounds,
            *in_blocks(numbers.earned, numbers.recent_earned + earning),
            clock,
            late(numbers.late_earned, earning),
            [total + each for total, each in zip(numbers.weights, latest, strict=True)],
            *paid,
        )
        return numbers, Vectors(
            *in_blocks(vectors.utility, vectors.recent_utility + u),
            late(vectors.late_utility, u),
            [total + each * x for total, each in zip(vectors.strategies, latest, strict=True)],
        )

    def reading(self, by_player: list[Vectors]) -> Self:
        """A ledger for a `DeviceMeter`, in which a profile is a list of the device's vectors."""
        utility, recent, late, strategies = map(list, zip(*by_player, strict=True))
        ledger = copy.copy(self)
        ledger._sums = self._sums._replace(utility=utility, recent_utility=recent)  # type: ignore[arg-type]
        ledger._late = self._late._replace(utility=late)  # type: ignore[arg-type]
        ledger._averages = tuple(
            each._replace(strategy=own)  # type: ignore[arg-type]
            for each, own in zip(self._averages, zip(*strategies, strict=True), strict=True)
        )
        return ledger

    def averages(self) -> list[tuple[Floats, Any]]:
        return [
            (each.power, [x / weight for x, weight in zip(each.strategy, each.weight, strict=True)])
            for each in self._averages
        ]
