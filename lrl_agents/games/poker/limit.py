"""Kuhn and Leduc poker, with any number of ranks and players."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.machine import require_memory
from lrl_agents.errors import InputError, whole_number
from lrl_agents.games.poker.betting import Betting, Spot
from lrl_agents.games.public_tree.endings import Ending, Table
from lrl_agents.games.public_tree.game import BYTES_PER_SEQUENCE, PublicTreeGame
from lrl_agents.games.public_tree.payoffs import Leaves, PublicPayoffs
from lrl_agents.games.public_tree.showdown import Showdown
from lrl_agents.games.public_tree.tree import groups

_MOST_PLAYERS = 10
_BYTES_PER_DEAL_AND_PLAYER = 100


class LimitPoker(PublicTreeGame):
    """Everyone antes 1 and gets one card. With two `bet_sizes`, a public card comes between two
    streets, and a pair with it wins. A street has at most `most_bets` bets and raises.

    A card is numbered by its rank if suits are `merged`, and else `rank * suits + suit`.
    """

    def __init__(
        self,
        name: str,
        ranks: int,
        suits: int,
        players: int,
        bet_sizes: Sequence[float],
        most_bets: int,
        merged: bool = True,
        first_player: int = 0,
    ) -> None:
        streets = len(bet_sizes)
        if ranks * suits < (needed := players + streets - 1):
            raise InputError(f"{name} deals {needed} cards, but its deck has {ranks * suits}.")
        self._copies = suits if merged else 1
        self._kinds_per_rank = suits // self._copies
        kinds = ranks * self._kinds_per_rank
        boards = kinds * (streets - 1)
        if players > 2:
            tables = (boards + 1) * 2**players * kinds**players
            require_memory(name, tables * players * _BYTES_PER_DEAL_AND_PLAYER)

        def raises(spot: Spot) -> dict[str, float]:
            bet = {"raise" if spot.bets else "bet": max(spot.paid) + bet_sizes[spot.street]}
            return bet if spot.bets < most_bets else {}

        self.betting = Betting(players, 1, streets, raises, first=first_player)
        require_memory(name, self.betting.moves(boards) * kinds * BYTES_PER_SEQUENCE)
        self._cards = np.arange(kinds)
        deals = [None, *range(boards)]
        hands = [[np.flatnonzero(self.cards_left([board]))] * players for board in deals]
        if players == 2:
            endings: Sequence[Ending] = [self._showdown(board) for board in deals]
            leaves = self.betting.heads_up_leaves(boards)
        else:
            endings, leaves = self._tables(deals, players)
        operator = PublicPayoffs(self.betting.tree(hands), endings, leaves)
        super().__init__(name, operator, self._name_infoset, self.betting.name_actions)

    def cards_left(self, dealt: Sequence[int | None]) -> Ints:
        """How many of each card are still in the deck."""
        return self._copies - sum((self._cards == card for card in dealt), 0 * self._cards)

    def _chance(self, board: int | None, players: int) -> float:
        """Of the board, and of one way to deal the other cards."""
        deck = self._copies * len(self._cards)
        # Card by card, so that it is rounded just as in a walk of the game's tree.
        chance = math.prod(1 / (deck - dealt) for dealt in range(players + (board is not None)))
        return chance if board is None else self._copies * chance

    def strength(self, board: int | None) -> Ints:
        ranks = self._cards // self._kinds_per_rank
        return ranks if board is None else np.where(ranks == ranks[board], len(ranks), ranks)

    def _showdown(self, board: int | None) -> Showdown:
        left = self.cards_left([board])
        weights: list[Any] = [left * self._chance(board, 2), left.astype(np.float64)]
        alike = 1 - 1 / np.maximum(left, 1)
        return Showdown([np.flatnonzero(left)] * 2, self.strength(board), weights, alike=alike)

    def _shares(self, board: int | None, folded: Sequence[int]) -> Table:
        """Each player scores its share of the pot."""
        left, strength = self.cards_left([board]), self.strength(board)
        hands = [np.flatnonzero(left)] * len(folded)
        cards, ways = np.ix_(*hands), np.ones(())
        for player, own in enumerate(cards):
            ways = ways * np.maximum(left[own] - sum(own == each for each in cards[:player]), 0)
        shown = np.array(np.broadcast_arrays(*(strength[own] for own in cards)))
        shown[np.flatnonzero(folded)] = -1
        wins: Floats = shown == shown.max(axis=0)
        return Table(hands, ways * self._chance(board, len(folded)), list(wins / wins.sum(axis=0)))

    def _tables(self, deals: Sequence[int | None], players: int) -> tuple[list[Table], Leaves]:
        end, deal, moves = self.betting.leaves(len(deals) - 1)
        paid = np.array([each.paid for each in self.betting.ends], dtype=np.float64)[end]
        folded = np.array([each.folded for each in self.betting.ends])[end]
        endings: list[Table] = []
        ending = np.empty_like(end)
        for (number, *out), leaves in groups(np.column_stack((deal, folded))):
            ending[leaves] = len(endings)
            endings.append(self._shares(deals[number], out))
        return endings, Leaves(ending, moves, paid.sum(axis=1), -paid)

    def _name_infoset(self, node: int, hand: int) -> str:
        spot, board = self.betting.decision(node)
        return f"card {hand}: {spot.line(f'[{board}]')}".removesuffix(": ")


def _checked(ranks: int | None, players: int) -> tuple[int, int]:
    players = whole_number("players", players, 2, _MOST_PLAYERS)
    return players + 1 if ranks is None else whole_number("ranks", ranks, 2), players


def kuhn(ranks: int | None = None, players: int = 2, name: str | None = None) -> LimitPoker:
    """Kuhn poker with `ranks` cards; by default, one more than there are players."""
    ranks, players = _checked(ranks, players)
    game = LimitPoker(name or f"kuhn(ranks={ranks},players={players})", ranks, 1, players, [1], 1)
    game._set_recipe("kuhn", ranks=ranks, players=players)
    return game


def leduc(ranks: int | None = None, players: int = 2, name: str | None = None) -> LimitPoker:
    """Leduc poker with two merged suits of `ranks` cards; by default, one more than players."""
    ranks, players = _checked(ranks, players)
    name = name or f"leduc(ranks={ranks},players={players})"
    game = LimitPoker(name, ranks, 2, players, [2, 4], 2)
    game._set_recipe("leduc", ranks=ranks, players=players)
    return game
