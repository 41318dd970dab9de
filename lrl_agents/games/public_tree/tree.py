"""The public decisions of a game, and the treeplexes that they give with the players' hands."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._support.arrays import Ints, starts_of
from lrl_agents.sets.treeplex import Treeplex


def places(hands: Ints, among: Ints) -> Ints:
    """Where each of `hands` stands in `among`."""
    order = np.argsort(among)
    return order[np.searchsorted(among, hands, sorter=order)]


class PublicTree:
    """An infoset is a public node and a hand of the player who acts there.

    `hands[d][i]` numbers the hands that player `i` may hold once the public cards of deal `d` are
    out. At node `n`, `player[n]` has `width[n]` actions, the deal is `deal[n]`, and that player's
    last move was `after[n]`. Action `a` there is the *move* `first_move[n] + a`, and move 0 means
    that there was none.

    Infosets are declared node by node, so a vector stores the hands of a move in one run.
    """

    def __init__(
        self,
        hands: Sequence[Sequence[Ints]],
        player: ArrayLike,
        deal: ArrayLike,
        width: ArrayLike,
        after: ArrayLike,
    ) -> None:
        self.hands, self.players = hands, range(len(hands[0]))
        self.player, self.deal, self.width, self.after = (
            np.asarray(each, dtype=np.int64) for each in (player, deal, width, after)
        )
        self.first_move = starts_of(self.width, first=1)
        self.size = np.array([[len(own) for own in each] for each in hands])[self.deal, self.player]
        """The number of hands at each node."""
        self.nodes = [np.flatnonzero(self.player == each) for each in self.players]
        self.first_infoset, self._first_sequence = np.empty((2, len(self.size)), dtype=np.int64)
        for own in self.nodes:
            self.first_infoset[own] = starts_of(self.size[own])[:-1]
            self._first_sequence[own] = starts_of(self.size[own] * self.width[own], first=1)[:-1]

    def node_of(self, moves: Ints) -> Ints:
        """The nodes at which these moves are made, and -1 for move 0."""
        return np.searchsorted(self.first_move, moves, side="right") - 1

    def deal_of(self, moves: Ints) -> Ints:
        """The deals at which these moves are made, and -1 for move 0."""
        return np.append(self.deal, -1)[self.node_of(moves)]

    def places(self, hands: Ints, player: int, deal: int) -> Ints:
        """Where `hands` stand in a run of `deal`. All share the one entry of move 0."""
        return places(hands, self.hands[deal][player]) if deal >= 0 else np.zeros_like(hands)

    def sequences(self, moves: Ints, places: Ints) -> Ints:
        """The declared sequences of these moves with the hands at these places."""
        nodes = self.node_of(moves)
        first = self._first_sequence[nodes] + moves - self.first_move[nodes]
        return np.where(moves > 0, first, 0) + self.width[nodes] * places

    def _parents(self, player: int) -> Ints:
        own = self.nodes[player]
        parents = np.empty(self.size[own].sum(), dtype=np.int64)
        deals = np.column_stack((self.deal[own], self.deal_of(self.after[own])))
        for (deal, before), group in groups(deals):
            nodes, hands = own[group, None], self.hands[deal][player]
            parents[self.first_infoset[nodes] + np.arange(len(hands))] = self.sequences(
                self.after[nodes], self.places(hands, player, before)
            )
        return parents

    def _treeplex(self, player: int) -> Treeplex:
        own = self.nodes[player]
        return Treeplex(self._parents(player), np.repeat(self.width[own], self.size[own]))

    @cached_property
    def treeplexes(self) -> list[Treeplex]:
        return [self._treeplex(player) for player in self.players]

    @cached_property
    def run_start(self) -> Ints:
        """For each move, where its player's vectors store the first hand."""
        moves = np.arange(self.first_move[-1])
        starts = self.sequences(moves, np.zeros_like(moves))
        movers = np.append(0, np.repeat(self.player, self.width))
        for player, tree in enumerate(self.treeplexes):
            starts[movers == player] = tree.declared_order[starts[movers == player]]
        return starts

    @cached_property
    def _infoset_starts(self) -> list[Ints]:
        return [self.first_infoset[own] for own in self.nodes]

    def locate(self, player: int, infoset: int) -> tuple[int, int]:
        """An infoset's node and hand."""
        node = self.nodes[player][self._infoset_starts[player].searchsorted(infoset, "right") - 1]
        hand = self.hands[self.deal[node]][player][infoset - self.first_infoset[node]]
        return int(node), int(hand)


def groups(keys: Ints) -> list[tuple[list[int], Ints]]:
    """Each distinct row of `keys`, with the ascending numbers of the rows that equal it."""
    order = np.lexsort(keys.T[::-1])
    cuts = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    return [(keys[each[0]].tolist(), each) for each in np.split(order, cuts) if len(each)]
