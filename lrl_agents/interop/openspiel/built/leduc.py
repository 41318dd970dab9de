"""OpenSpiel's `leduc_poker`. Its cards are numbered as those of `LimitPoker`."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.operator import Bounds, PayoffOperator
from lrl_agents.games.poker.betting import Spot
from lrl_agents.games.poker.limit import LimitPoker
from lrl_agents.games.public_tree.payoffs import PublicPayoffs
from lrl_agents.games.public_tree.tree import PublicTree
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.built.game import Rules
from lrl_agents.interop.openspiel.built.tree import WalkOrderTree, inverse
from lrl_agents.interop.openspiel.limit_poker import LEDUC_ACTIONS
from lrl_agents.sets.treeplex import Treeplex


def _streets(spot: Spot) -> list[list[int]]:
    return [[LEDUC_ACTIONS[name] for name in street] for street in spot.history]


class _Payoffs(PublicPayoffs):
    """It takes its bounds from the table, so that `eta=theory` is that of the walked game."""

    @cached_property
    def table(self) -> SparsePayoffs:
        trees = [Treeplex(each.parents, each.widths) for each in self.treeplexes]
        paid = self._extremes()
        return SparsePayoffs(
            trees, *next(super().entries()), (paid.min().item(), paid.max().item()), 0.0
        )

    def entries(self) -> Iterator[tuple[Ints, Floats]]:
        return self.table.entries()

    def bounds(self) -> Bounds:
        return self.table.bounds()

    def summary(self) -> dict[str, Any]:
        return self.table.summary()


class Leduc(Rules):
    def __init__(self, players: int, merged: bool, first_player: int) -> None:
        self._players, self._copies = players, 1 + merged
        self._kinds = 2 * (players + 1) // self._copies
        self._poker = LimitPoker("Leduc", players + 1, 2, players, (2, 4), 2, merged, first_player)
        betting = self._betting = self._poker.betting
        self.sequences = betting.moves(self._kinds) * self._kinds
        late = sum(spot.street for spot in (*betting.decisions, *betting.ends))
        early = len(betting.decisions) + len(betting.ends) - late
        early += sum(spot.history[1:] == ((),) for spot in betting.decisions)  # Boards are dealt.
        deals = [self._deals(cards) for cards in range(players + 2)]
        self.nodes = sum(deals[:players]) + deals[players] * early + deals[-1] * late

    def _deals(self, cards: int) -> int:
        """The ways to deal so many cards in turn."""
        return sum(
            math.comb(self._kinds, pairs)
            * math.comb(self._kinds - pairs, cards - 2 * pairs)
            * math.factorial(cards)
            // 2**pairs
            for pairs in range(1 + (self._copies - 1) * cards // 2)
        )

    def _first_deal(self, player: int, hand: int, board: int | None) -> list[int]:
        """The lowest cards that the others can hold."""
        others = (
            card
            for card in range(self._kinds)
            for _ in range(self._copies - (card == hand) - (card == board))
        )
        cards = list(itertools.islice(others, self._players - 1))
        return [*cards[:player], hand, *cards[player:]]

    def _numbers(self, tree: PublicTree, player: int) -> Ints:
        """A walk goes by deal, by the first street, by the board, and by the second street."""
        decisions, nodes = self._betting.decisions, tree.nodes[player]
        index = self._betting.decision_numbers(self._kinds)[nodes]
        starts = np.array([not spot.street or not spot.history[1] for spot in decisions])
        first_street = np.cumsum(starts)[index]
        visit = inverse(np.lexsort((index, tree.deal[nodes], first_street)))
        powers = self._kinds ** np.arange(self._players)[::-1]
        deals = [
            np.array([self._first_deal(player, hand, board) for hand in hands[player].tolist()])
            @ powers
            for board, hands in zip([None, *range(self._kinds)], tree.hands, strict=True)
        ]
        deal = np.concatenate([deals[each] for each in tree.deal[nodes].tolist()])
        return inverse(np.argsort(deal * len(nodes) + np.repeat(visit, tree.size[nodes])))

    def build(self) -> PayoffOperator:
        plain, operator = self._poker.tree, self._poker.operator
        self.tree = WalkOrderTree(
            plain.hands, plain.player, plain.deal, plain.width, plain.after, self._numbers
        )
        payoffs = _Payoffs(self.tree, operator.endings, operator.leaves)
        # Two players have so few leaves that their table is the quicker to multiply.
        return payoffs.table if self._players == 2 else payoffs

    def legal_actions(self, node: int) -> list[int]:
        return [LEDUC_ACTIONS[name] for name in self._betting.decision(node)[0].actions]

    def history(self, node: int, hand: int) -> list[int]:
        spot, board = self._betting.decision(node)
        first, *later = _streets(spot)
        second = [] if board is None else [board, *later[0]]
        return [*self._first_deal(spot.player, hand, board), *first, *second]

    @cached_property
    def _nodes(self) -> dict[tuple[int, ...], tuple[int, int]]:
        """By the actions so far: the node on the first board, and the step to the next board."""
        betting = self._betting
        step = sum(spot.street for spot in betting.decisions)
        return {
            tuple(itertools.chain(*_streets(spot))): (
                betting.node(number, 0 if spot.street else None),
                step * spot.street,
            )
            for number, spot in enumerate(betting.decisions)
        }

    def infoset(self, state: Any, player: int) -> int:
        card = state.private_card(player)  # `set_private_cards` changes it, and not the history.
        node, step = self._nodes[(*state.round1(), *state.round2())]
        if not 0 <= card < self._kinds:
            raise KeyError
        if not step:
            return self.tree.infoset(node, card)
        board = state.public_card()
        if self._copies == 1 and card == board:
            raise KeyError
        return self.tree.infoset(node + step * board, card - (self._copies == 1 and card > board))
