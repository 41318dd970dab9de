"""With a handful of hands, a small matrix at each leaf is quicker than moving tiles about."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.lanes import LANES, aligned_rows, row, spread, write
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.public_tree.payoffs import PublicPayoffs


class _Side(NamedTuple):
    """By leaf, as one player stores them: both players' runs, and the first row of its matrix."""

    own: Ints
    other: Ints
    first_row: Ints
    rows: Floats
    hands: tuple[int, ...]
    """Only its length counts. That is part of its type, so the loops over it are unrolled."""


@kernel
def _pay(side: _Side, first: int, last: int, x: Floats, utility: Floats) -> None:
    hands = len(side.hands)
    for leaf in range(first, last):
        own, other, at = side.own[leaf], side.other[leaf], side.first_row[leaf]
        for hand in range(0, hands, LANES):
            total, block = spread(0.0), at + hand // LANES * hands
            for index in range(hands):
                total = total + row(side.rows, block + index) * spread(x[other + index])
            write(utility, own + hand, hands - hand, total)


class FewHandsPayoffs(PublicPayoffs):
    """For two players with the same hands throughout, who have both moved at every leaf. No two
    leaves share a last move, each stake is 1, and there are no bonuses."""

    def _side(self, player: int) -> _Side:
        hands = len(self.tree.hands[0][0])
        blocks = -(-hands // LANES)
        tables = np.zeros((len(self.endings), hands, blocks * LANES))
        for table, ending in zip(tables, self.endings, strict=True):
            places, chance, scores = ending.deals()
            table[places[1 - player], places[player]] = chance * scores[player]
        rows = aligned_rows(tables.size // LANES)
        rows[:] = tables.reshape(-1, hands, blocks, LANES).swapaxes(1, 2).ravel()
        runs = self.tree.run_start[self.leaves.moves]
        order = np.argsort(runs[:, player])
        columns = runs[:, player], runs[:, 1 - player], self.leaves.ending * (blocks * hands)
        own, other, first_row = (each[order].astype(np.uint32) for each in columns)
        return _Side(own, other, first_row, rows, (0,) * hands)

    @cached_property
    def _sides(self) -> list[_Side]:
        return [self._side(player) for player in self.tree.players]

    def _tasks(self, player: int, vectors: Sequence[Floats], threads: int) -> list[Routine]:
        side, x, utility = self._sides[player], vectors[1 - player], vectors[player]
        cuts = [len(side.own) * piece // threads for piece in range(threads + 1)]
        return [bind(_pay, side, first, last, x, utility) for first, last in pairwise(cuts)]
