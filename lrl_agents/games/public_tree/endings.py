"""How the hands decide a public leaf. Many leaves share one ending.

With a stake and a bonus of its own, a leaf pays player `i` `chance × (stake × score_i + bonus_i)`
for each deal of hands.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.lanes import Reals, add_to_row, row, spread
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.games.constant_sum import constant_sum_of
from lrl_agents.games.public_tree.tiles import BONUS, STAKE


class Deals(NamedTuple):
    """The deals of hands that can happen. `places` and `scores` have a row for each player."""

    places: Ints
    chance: Floats
    scores: Floats


class Formula(NamedTuple):
    """What each of a player's hands gets at a leaf, as a sum of products. It is for a GPU."""

    weights: Floats
    """By term and hand."""
    places: Ints
    """By other player, term and hand: the place of the hand whose reach is a factor."""
    scale: Floats
    """By hand, a factor on the whole sum."""
    running: tuple[Ints, Floats] | None = None
    """If given, the factors are running sums of the reach at these places, times these weights."""


class Ending(ABC):
    hands: Sequence[Ints]
    count: int
    """The number of `deals`."""
    work: int
    """About how many terms one leaf takes for one player."""
    spare_rows = 0
    likeliest: float
    """No deal has a greater chance."""
    score_range: tuple[float, float]
    score_sum: float | None
    """What the players' scores add up to, if that is fixed."""

    @abstractmethod
    def bind(self, player: int, tile: Reals, rows: Sequence[Ints], spare: int) -> Routine:
        """A routine that adds the payoffs to `player`'s rows. `rows[i]` are those of `hands[i]`,
        and its `spare_rows` start at `spare`."""

    @abstractmethod
    def formula(self, player: int, scored: bool) -> Formula:
        """For a stake of 1 if `scored`, and otherwise for a bonus of 1."""

    @abstractmethod
    def deals(self) -> Deals: ...

    @abstractmethod
    def arrays(self) -> list[NDArray[Any]]:
        """All that defines it."""


class _Entries(NamedTuple):
    """The deals, in order of one player's hand."""

    starts: Ints
    others: tuple[Ints, ...]
    chance: Reals
    weighted_score: Reals


@kernel
def _pay_by_table(tile: Reals, hands: int, own: Ints, entries: _Entries) -> None:
    for hand in range(hands):
        score = chance = spread(tile, 0.0)
        for entry in range(entries.starts[hand], entries.starts[hand + 1]):
            reach = row(tile, entries.others[0][entry])
            for other in range(1, len(entries.others)):
                reach = reach * row(tile, entries.others[other][entry])
            score = score + reach * spread(tile, entries.weighted_score[entry])
            chance = chance + reach * spread(tile, entries.chance[entry])
        add_to_row(tile, own[hand], row(tile, STAKE) * score + row(tile, BONUS) * chance)


class Table(Ending):
    """For few hands and any number of players. `chance` and each of `scores` have an axis for
    each player, in the order of `hands`."""

    def __init__(self, hands: Sequence[Ints], chance: ArrayLike, scores: Sequence[Any]) -> None:
        shape = [len(each) for each in hands]
        chance = np.broadcast_to(np.asarray(chance, dtype=np.float64), shape)
        possible = chance.nonzero()
        table = np.array([np.broadcast_to(each, shape)[possible] for each in scores], np.float64)
        self.hands, self._deals = hands, Deals(np.array(possible), chance[possible], table)
        self.count = self.work = table.shape[1]
        self.likeliest, self.score_range = float(chance.max()), (table.min(), table.max())
        self.score_sum = constant_sum_of(table)

    def bind(self, player: int, tile: Reals, rows: Sequence[Ints], spare: int) -> Routine:
        places, chance, scores = self._deals
        order, hands = np.argsort(places[player], kind="stable"), len(rows[player])
        entries = _Entries(
            starts_of(np.bincount(places[player], minlength=hands)),
            tuple(each[places[i, order]] for i, each in enumerate(rows) if i != player),
            chance[order].astype(tile.dtype),
            (chance * scores[player])[order].astype(tile.dtype),
        )
        return bind(_pay_by_table, tile, hands, rows[player], entries)

    def formula(self, player: int, scored: bool) -> Formula:
        places, chance, scores = self._deals
        order = np.argsort(places[player], kind="stable")
        hand = places[player, order]
        term = np.arange(len(hand)) - np.searchsorted(hand, hand)
        shape = term.max() + 1, len(self.hands[player])
        weights, others = np.zeros(shape), np.zeros((len(places) - 1, *shape), int)
        weights[term, hand] = (chance * scores[player] if scored else chance)[order]
        others[:, term, hand] = np.delete(places, player, axis=0)[:, order]
        return Formula(weights, others, np.ones(shape[1]))

    def deals(self) -> Deals:
        return self._deals

    def arrays(self) -> list[NDArray[Any]]:
        return [*self.hands, *self._deals]
