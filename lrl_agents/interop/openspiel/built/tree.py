"""A public tree that declares its infosets in the order in which a walk would meet them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._support.arrays import Ints, index_type, starts_of
from lrl_agents.games.public_tree.tree import PublicTree
from lrl_agents.sets.treeplex import Treeplex


def inverse(permutation: Ints) -> Ints:
    result = np.empty_like(permutation)
    result[permutation] = np.arange(len(permutation), dtype=permutation.dtype)
    return result


class WalkOrderTree(PublicTree):
    """`numbers(tree, player)` gives the declared number of each infoset, taken node by node.
    Vectors still store them node by node."""

    def __init__(
        self,
        hands: Sequence[Sequence[Ints]],
        player: ArrayLike,
        deal: ArrayLike,
        width: ArrayLike,
        after: ArrayLike,
        numbers: Callable[[PublicTree, int], Ints],
    ) -> None:
        super().__init__(hands, player, deal, width, after)
        index = index_type(int(self.size @ self.width))
        self.numbers = [numbers(self, each).astype(index) for each in self.players]
        self._starts = [
            starts_of(self._widths(each), first=1).astype(index) for each in self.players
        ]

    def _widths(self, player: int) -> Ints:
        own, widths = self.nodes[player], np.empty_like(self.numbers[player])
        widths[self.numbers[player]] = np.repeat(
            self.width[own].astype(widths.dtype), self.size[own]
        )
        return widths

    def sequences(self, moves: Ints, places: Ints) -> Ints:
        nodes = self.node_of(moves)
        infosets = self.first_infoset[nodes] + places
        result: Ints = np.zeros_like(infosets, self._starts[0].dtype)
        for player, (starts, numbers) in enumerate(zip(self._starts, self.numbers, strict=True)):
            if (own := (self.player[nodes] == player) & (moves > 0)).any():
                first = starts[numbers.take(infosets, mode="clip")]
                np.add(first, moves - self.first_move[nodes], out=result, where=own)
        return result

    def _treeplex(self, player: int) -> Treeplex:
        numbers = self.numbers[player]
        parents = np.empty_like(numbers)
        parents[numbers] = self._parents(player)
        tree = Treeplex(parents, np.diff(self._starts[player]), numbers)
        self._starts[player] = tree.starts  # They are equal, and one copy is enough.
        return tree

    @cached_property
    def _by_node(self) -> list[Ints]:
        return [inverse(each) for each in self.numbers]

    def locate(self, player: int, infoset: int) -> tuple[int, int]:
        return super().locate(player, self._by_node[player][infoset])

    def infoset(self, node: int, place: int) -> int:
        """The declared number of the infoset of the hand at this place of the node's run."""
        return self.numbers[self.player.item(node)].item(self.first_infoset.item(node) + place)
