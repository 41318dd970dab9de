"""With a handful of hands, a small matrix at each leaf is quicker than moving tiles about."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.lanes import Reals, aligned_rows, lanes_of, row, spread, write
from lrl_agents._support.arrays import Ints
from lrl_agents.games.public_tree.payoffs import PublicPayoffs


class _Side(NamedTuple):
    """By leaf, as one player stores them: both players' runs, and the first row of its matrix."""

    own: Ints
    other: Ints
    first_row: Ints
    rows: Reals
    hands: tuple[int, ...]
    """Only its length counts. That is part of its type, so the loops over it are unrolled."""


@kernel
def _pay(side: _Side, first: int, last: int, x: Reals, utility: Reals) -> None:
    hands, lanes = len(side.hands), lanes_of(x)
    for leaf in range(first, last):
        own, other, at = side.own[leaf], side.other[leaf], side.first_row[leaf]
        for hand in range(0, hands, lanes):
            total, block = spread(x, 0.0), at + hand // lanes * hands
            for index in range(hands):
                total = total + row(side.rows, block + index) * spread(x, x[other + index])
            write(utility, own + hand, hands - hand, total)


class FewHandsPayoffs(PublicPayoffs):
    """For two players with the same hands throughout, who have both moved at every leaf. No two
    leaves share a last move, all stakes are equal, and there are no bonuses."""

    @cached_property
    def _sides(self) -> dict[tuple[int, str], _Side]:
        return {}

    def _side(self, player: int, like: Reals) -> _Side:
        hands, lanes = len(self.tree.hands[0][0]), lanes_of(like)
        blocks = -(-hands // lanes)
        tables = np.zeros((len(self.endings), hands, blocks * lanes))
        for table, ending in zip(tables, self.endings, strict=True):
            places, chance, scores = ending.deals()
            table[places[1 - player], places[player]] = (
                self.leaves.stake[0] * chance * scores[player]
            )
        rows = aligned_rows(tables.size // lanes, like.dtype)
        rows[:] = tables.reshape(-1, hands, blocks, lanes).swapaxes(1, 2).ravel()
        runs = self.tree.run_start[self.leaves.moves]
        order = np.argsort(runs[:, player])
        columns = runs[:, player], runs[:, 1 - player], self.leaves.ending * (blocks * hands)
        own, other, first_row = (each[order].astype(np.uint32) for each in columns)
        return _Side(own, other, first_row, rows, (0,) * hands)

    def _tasks(
        self, player: int, vectors: Sequence[Reals], tiles: Sequence[Reals]
    ) -> list[Routine]:
        x, utility = vectors[1 - player], vectors[player]
        if (key := (player, x.dtype.char)) not in self._sides:
            self._sides[key] = self._side(player, x)
        side = self._sides[key]
        cuts = [len(side.own) * piece // len(tiles) for piece in range(len(tiles) + 1)]
        return [bind(_pay, side, first, last, x, utility) for first, last in pairwise(cuts)]
