"""OpenSpiel's `liars_dice`. Bids only rise, so a public node is the set of bids made, as bits."""

import itertools
import math
from collections import Counter
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.games.public_tree.endings import Table
from lrl_agents.games.public_tree.few_hands import FewHandsPayoffs
from lrl_agents.games.public_tree.payoffs import Leaves, PublicPayoffs
from lrl_agents.games.public_tree.tree import PublicTree
from lrl_agents.interop.openspiel.built.game import Rules
from lrl_agents.interop.openspiel.built.tree import WalkOrderTree, inverse


class _Payoffs(FewHandsPayoffs):
    def summary(self) -> dict[str, Any]:
        return {"payoff_entries": self.full_leaves}  # There are no draws.


class LiarsDice(Rules):
    """Each of two players has `dice` dice, whose highest face is wild. A hand is sorted."""

    def __init__(self, dice: int, sides: int, face_rises_first: bool) -> None:
        self._dice, self._sides, self._face_rises_first = dice, sides, face_rises_first
        self._bids = 2 * dice * sides
        rolls = sum(sides**rolled for rolled in range(2 * dice))
        self.nodes = rolls + sides ** (2 * dice) * (2 ** (self._bids + 1) - 1)
        self.sequences = math.comb(dice + sides - 1, dice) * 2 ** (self._bids + 1)

    def _chance(self) -> Floats:
        """Of each pair of hands. It is rounded as in a walk, which adds up their many rolls."""
        one_roll = math.prod([1 / self._sides] * 2 * self._dice)
        orders = [
            math.factorial(self._dice) // math.prod(map(math.factorial, Counter(hand).values()))
            for hand in self._hands
        ]
        sums = {
            rolls: np.add.reduceat(np.full(rolls, one_roll), [0])[0]
            for rolls in {first * second for first in orders for second in orders}
        }
        return np.array([[sums[first * second] for second in orders] for first in orders])

    def _endings(self, hands: list[Ints]) -> list[Table]:
        """For each bid, and for each player who may call it a lie."""
        chance, faces, endings = self._chance(), np.array(self._hands), []
        for bid in range(self._bids):
            if self._face_rises_first:
                quantity, face = divmod(bid, self._sides)
            else:
                face, quantity = divmod(bid, 2 * self._dice)
            matches = ((faces == face) | (faces == self._sides - 1)).sum(axis=1)
            bidder = np.where(np.add.outer(matches, matches) > quantity, 1.0, -1.0)
            endings += [Table(hands, chance, [-sign * bidder, sign * bidder]) for sign in (1, -1)]
        return endings

    def build(self) -> PublicPayoffs:
        self._hands = list(itertools.combinations_with_replacement(range(self._sides), self._dice))
        self._places = {hand: place for place, hand in enumerate(self._hands)}
        bids, nodes = self._bids, np.arange(2**self._bids)
        last_bid = np.repeat(np.arange(-1, bids), [1, *2 ** np.arange(bids)])
        player = np.bitwise_count(nodes) % 2
        width = bids - np.maximum(last_bid, 0)
        first_move = starts_of(width, first=1)
        # The move that leads to each node, the one before it, and the node's place in a walk.
        move, before, visit = np.zeros((3, len(nodes)), np.int64)
        for bid in range(bids):
            parents, children = slice(2**bid), slice(2**bid, 2 ** (bid + 1))
            move[children] = first_move[parents] + bid - last_bid[parents] - 1
            before[children] = move[parents]
            passed = 2 ** (bids - 1 - last_bid[parents]) - 2 ** (bids - bid)
            visit[children] = visit[parents] + 1 + passed

        def numbers(tree: PublicTree, mover: int) -> Ints:
            ranks = inverse(np.argsort(visit[tree.nodes[mover]]))
            return np.add.outer(ranks, len(ranks) * hands[mover]).ravel()

        hands: list[Ints] = [np.arange(len(self._hands))] * 2
        self.tree = WalkOrderTree([hands], player, np.zeros_like(nodes), width, before, numbers)
        both = np.column_stack((first_move[1:] - 1, move))  # The call is a node's last action.
        moves = np.where(player[:, None], both[:, ::-1], both)
        leaves = Leaves((2 * last_bid + player)[1:], moves[1:])
        return _Payoffs(self.tree, self._endings(hands), leaves)

    def legal_actions(self, node: int) -> list[int]:
        return list(range(node.bit_length(), self._bids + (node > 0)))

    def history(self, node: int, hand: int) -> list[int]:
        rolls = [(0,) * self._dice] * 2
        rolls[node.bit_count() % 2] = self._hands[hand]
        return [*rolls[0], *rolls[1], *(bid for bid in range(node.bit_length()) if node >> bid & 1)]

    def infoset(self, state: Any, player: int) -> int:
        history, dice = state.history(), self._dice
        hand = tuple(sorted(history[player * dice : (player + 1) * dice]))
        return self.tree.infoset(sum(1 << bid for bid in history[2 * dice :]), self._places[hand])
