"""Showdowns and folds between two players, in time linear in the hands."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.lanes import Lanes, Reals, add_to_row, lanes_of, row, set_row, spread
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.public_tree.endings import Deals, Ending, Formula
from lrl_agents.games.public_tree.tiles import BONUS, STAKE, ZERO


class _Ranked(NamedTuple):
    """One player's hands, from the weakest up. `rows`, `first` and `second` are rows of a tile."""

    starts: Ints
    """Where each level of strength starts."""
    rows: Ints
    first: Ints
    second: Ints
    weight: Reals


@kernel
def _unblocked(tile: Reals, total: Lanes, own: _Ranked, hand: int) -> Lanes:
    """The part of `total` that holds neither of this hand's cards."""
    return total - row(tile, own.first[hand]) - row(tile, own.second[hand])


@kernel
def _add_unblocked(tile: Reals, total: Lanes, own: _Ranked, level: int) -> None:
    for hand in range(own.starts[level], own.starts[level + 1]):
        add_to_row(tile, own.rows[hand], _unblocked(tile, total, own, hand))


@kernel
def _pay_by_strength(
    tile: Reals,
    levels: int,
    own: _Ranked,
    other: _Ranked,
    twins: Ints,
    twin_weight: Reals,
    cards: tuple[int, int],
) -> None:
    """Wins less losses are the weaker hands, plus those that are not stronger, less all."""
    staked = has_bonus = False
    for lane in range(lanes_of(tile)):
        staked |= tile[lanes_of(tile) * STAKE + lane] != 0
        has_bonus |= tile[lanes_of(tile) * BONUS + lane] != 0
    total = spread(tile, 0.0)
    for card in range(cards[0], cards[1]):
        set_row(tile, card, total)
    for level in range(levels):
        if staked:
            _add_unblocked(tile, total, own, level)
        for hand in range(other.starts[level], other.starts[level + 1]):
            reach = row(tile, other.rows[hand]) * spread(tile, other.weight[hand])
            total = total + reach
            add_to_row(tile, other.first[hand], reach)
            add_to_row(tile, other.second[hand], reach)
        if staked:
            _add_unblocked(tile, total, own, level)
    stake, bonus = row(tile, STAKE), row(tile, BONUS)
    for hand in range(own.starts[levels]):
        everyone, payoff = _unblocked(tile, total, own, hand), spread(tile, 0.0)
        if staked:
            payoff = stake * (row(tile, own.rows[hand]) - everyone)
        if has_bonus:
            twin = row(tile, twins[hand]) * spread(tile, twin_weight[hand])
            payoff = payoff + bonus * (everyone + twin)
        set_row(tile, own.rows[hand], payoff * spread(tile, own.weight[hand]))


class Showdown(Ending):
    """The stronger hand scores 1 and the weaker -1. A fold is a leaf with no stake. Both players
    must have moved.

    `strength`, `weights[i]`, `cards` and `alike` are indexed by a hand's number. The chance of a
    deal is the product of its weights. If hands have two `cards`, they must share none. If not,
    that chance is multiplied by `alike` when both hold the same hand.
    """

    score_range, score_sum = (-1.0, 1.0), 0.0

    def __init__(
        self,
        hands: Sequence[Ints],
        strength: Ints,
        weights: Sequence[Floats],
        *,
        cards: Ints | None = None,
        alike: ArrayLike = 0.0,
    ) -> None:
        self.hands = [own[np.argsort(strength[own], kind="stable")] for own in hands]
        self._weights = [each[own] for each, own in zip(weights, self.hands, strict=True)]
        levels = np.unique(strength[np.concatenate(hands)])
        self._levels = [np.searchsorted(levels, strength[own]) for own in self.hands]
        self._level_count, self._cards = len(levels), cards
        self._alike = np.broadcast_to(np.asarray(alike, dtype=np.float64), strength.shape)
        self.work = 2 * sum(map(len, hands))
        self.spare_rows = len(strength) if cards is None else int(cards.max()) + 1
        self.likeliest = float(self._weights[0].max() * self._weights[1].max())

        first, second = hands
        twins = np.intersect1d(first, second, assume_unique=True)
        if cards is None:
            blocked = int(np.count_nonzero(self._alike[twins] == 0))
        else:
            holders = [np.bincount(cards[own].ravel(), minlength=self.spare_rows) for own in hands]
            blocked = int(holders[0] @ holders[1]) - len(twins)
        self.count = len(first) * len(second) - blocked

    def _ranked(self, player: int, tile: Reals, rows: Sequence[Ints], card_rows: Ints) -> _Ranked:
        starts = np.searchsorted(self._levels[player], np.arange(self._level_count + 1))
        first, second = np.broadcast_to(card_rows, (len(rows[player]), 2)).T.astype(np.uint32, "C")
        return _Ranked(
            starts, rows[player], first, second, self._weights[player].astype(tile.dtype)
        )

    def bind(self, player: int, tile: Reals, rows: Sequence[Ints], spare: int) -> Routine:
        own, other = self.hands[player], self.hands[1 - player]
        if self._cards is None:
            card_rows = np.array(ZERO), spare + other[:, None]
            correction = self._alike[own] - 1
        else:
            card_rows = spare + self._cards[own], spare + self._cards[other]
            correction = np.ones(len(own))  # A hand's twin is taken out for both of its cards.
        twins, twin_weight = np.full(len(self._alike), ZERO), np.zeros(len(self._alike))
        twins[other], twin_weight[other] = rows[1 - player], self._weights[1 - player]
        return bind(
            _pay_by_strength,
            tile,
            self._level_count,
            self._ranked(player, tile, rows, card_rows[0]),
            self._ranked(1 - player, tile, rows, card_rows[1]),
            twins[own].astype(np.uint32),
            (twin_weight[own] * correction).astype(tile.dtype),
            (spare, spare + self.spare_rows),
        )

    def formula(self, player: int, scored: bool) -> Formula:
        """The other's hands are listed from the weakest up: all, then those with each card."""
        own, other, span = self.hands[player], self.hands[1 - player], self._level_count

        def lists(hands: Ints) -> Ints:
            cards = np.zeros((0, len(hands)), int) if self._cards is None else self._cards[hands].T
            return span * np.vstack((np.zeros_like(hands), 1 + cards), dtype=int)

        keys = (lists(other) + self._levels[1 - player]).ravel()
        order = np.argsort(keys, kind="stable")
        # A first entry of no weight makes each running sum that of the entries before it.
        listed = np.append(0, order % len(other))
        running = listed, self._weights[1 - player][listed] * (np.arange(len(listed)) > 0)
        level, starts = self._levels[player], lists(own)
        # Wins less losses are the sum before its level, less the sum after it.
        cuts: list[tuple[Any, int]] = [(0, 1), (level, -1), (level + 1, -1), (span, 1)]
        cuts = cuts if scored else [(0, 1), (span, -1)]
        places: list[Any] = [np.searchsorted(keys[order], starts + cut) for cut, _ in cuts]
        blocks = np.where(starts > 0, 1.0, -1.0)
        weights = [sign * blocks for _, sign in cuts]
        if not scored:
            twins = np.full(len(self._alike), -1)
            twins[other] = np.arange(len(other))
            correction = self._alike[own] - 1 if self._cards is None else 1.0
            twin = correction * (twins[own] >= 0)
            places += [twins[own].clip(0), twins[own] + 1]
            weights += [-twin, twin]
        return Formula(np.vstack(weights), np.vstack(places)[None], self._weights[player], running)

    def deals(self) -> Deals:
        first, second = self.hands
        if self._cards is None:
            share = np.where(first[:, None] == second, self._alike[second], 1.0)
        else:
            shared = self._cards[first][:, None, :, None] == self._cards[second][:, None]
            share = 1.0 - shared.any(axis=(2, 3))
        i, j = share.nonzero()
        chance = self._weights[0][i] * self._weights[1][j] * share[i, j]
        wins = np.sign(self._levels[0][i] - self._levels[1][j]).astype(np.float64)
        return Deals(np.array([i, j]), chance, np.array([wins, -wins]))

    def arrays(self) -> list[NDArray[Any]]:
        blocking = self._alike if self._cards is None else self._cards
        return [*self.hands, *self._weights, *self._levels, blocking]
