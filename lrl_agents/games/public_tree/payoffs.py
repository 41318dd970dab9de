"""The payoff operator of a public tree. It never lists the pairs of hands."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from lrl_agents._runtime import Routine, bind, chain
from lrl_agents._runtime.lanes import MOST_LANES, Reals, aligned_rows
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.games.constant_sum import constant_sum_of
from lrl_agents.games.operator import Bounds, PayoffOperator, UtilityFunction
from lrl_agents.games.public_tree.endings import Ending
from lrl_agents.games.public_tree.tiles import FIRST_FREE_ROW, Side, Terms, pay_leaves
from lrl_agents.games.public_tree.tree import PublicTree, groups
from lrl_agents.sets.treeplex import Treeplex

MOST_LISTED = 20_000_000
_TERMS_PER_PIECE, _LEAVES_PER_BATCH, _MOST_PIECES_PER_DEAL = 2**16, 24, 16


class Leaves(NamedTuple):
    """By leaf: the number of its `Ending`, each player's last move, its stake, and each player's
    bonus. The last two may be anything that broadcasts."""

    ending: Ints
    moves: Ints
    stake: Any = 1.0
    bonus: Any = 0.0


class _Batch(NamedTuple):
    """Leaves with one ending, whose last moves were made at the same deals."""

    ending: Ending
    deals: list[int]
    leaves: Ints
    adds: Ints


def _padded(values: NDArray[Any], filler: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    padded = np.empty((len(values) + -len(values) % MOST_LANES, *values.shape[1:]), dtype)
    padded[: len(values)], padded[len(values) :] = values, filler
    return padded


class PublicPayoffs(PayoffOperator):
    def __init__(self, tree: PublicTree, endings: Sequence[Ending], leaves: Leaves) -> None:
        self.tree, self.endings = tree, endings
        ending, moves, stake, bonus = leaves
        stake = np.broadcast_to(np.asarray(stake, dtype=np.float64), ending.shape)
        bonus = np.broadcast_to(np.asarray(bonus, dtype=np.float64), moves.shape)
        self.leaves = Leaves(ending, moves, stake, bonus)
        self._deals = tree.deal_of(moves).astype(np.int32)
        uses = np.bincount(ending, minlength=len(endings))
        self.work = len(tree.players) * int(uses @ [each.work for each in endings])
        self.full_leaves = int(uses @ [each.count for each in endings])
        """How many leaves the game has when the hands are dealt too."""
        sums = np.array([each.score_sum for each in endings], dtype=np.float64)[ending]
        fixed = not np.isnan(sums).any()
        self.constant_sum = constant_sum_of([stake * sums, *bonus.T]) if fixed else None
        self._pieces: dict[int, list[list[_Batch]]] = {}

    @property
    def treeplexes(self) -> Sequence[Treeplex]:  # type: ignore[override]
        return self.tree.treeplexes

    def _batches(self, player: int, leaves: Ints) -> list[_Batch]:
        """`leaves`, which must be all that follow some moves of `player`, in the order of work."""
        ending, moves, stake, _ = self.leaves
        leaves = leaves[np.argsort(stake[leaves] == 0, kind="stable")]  # Folds are quicker alone.
        found = groups(np.column_stack((ending[leaves], self._deals[leaves])))
        order = np.concatenate([group for _, group in found])
        adds = np.ones(len(leaves), dtype=np.int8)
        adds[order[np.unique(moves[leaves[order], player], return_index=True)[1]]] = 0
        return [
            _Batch(self.endings[key[0]], key[1:], leaves[group].astype(np.int32), adds[group])
            for key, group in found
        ]

    def _pieces_of(self, player: int) -> Iterator[list[_Batch]]:
        """Parts of the work that write to different runs. Threads have no say in them."""
        work = np.array([each.work for each in self.endings])
        for _, leaves in groups(self._deals[:, [player]]):
            ending, moves = self.leaves.ending[leaves], self.leaves.moves[leaves, player]
            filled = len(leaves) // (_LEAVES_PER_BATCH * len(np.unique(ending)))
            count = min(work[ending].sum() // _TERMS_PER_PIECE, filled, _MOST_PIECES_PER_DEAL) or 1
            order = np.argsort(self.tree.run_start[moves], kind="stable")
            starts, size = self.tree.run_start[moves[order]], -(-len(leaves) // count)
            size += -size % MOST_LANES
            cuts = np.unique(np.searchsorted(starts, starts[::size]))
            for piece in np.split(leaves[order], cuts[1:]):
                yield self._batches(player, piece)

    @cached_property
    def _tile_rows(self) -> list[int]:
        """Where the rows start of the player who is paid, of each one after it, and the spare."""
        most = max(len(own) for each in self.tree.hands for own in each) + MOST_LANES
        return [FIRST_FREE_ROW + most * seat for seat in range(len(self.tree.players) + 1)]

    def _bind_batch(
        self, player: int, batch: _Batch, tile: Reals, vectors: Sequence[Reals]
    ) -> Routine:
        (_, moves, stake, bonus), tree, leaves = self.leaves, self.tree, batch.leaves
        runs = _padded(tree.run_start[moves[leaves]], tree.run_start[moves[leaves[0]]], np.uint32)
        sides, rows = [], []
        for i, deal in enumerate(batch.deals):
            first = self._tile_rows[(i - player) % len(batch.deals)]
            hands = len(tree.hands[deal][i]) if deal >= 0 else 1
            sides.append(Side(vectors[i], runs[:, i].copy(), hands, first))
            rows.append((first + tree.places(batch.ending.hands[i], i, deal)).astype(np.uint32))
        terms = Terms(
            _padded(stake[leaves], 0, tile.dtype),
            _padded(bonus[leaves, player], 0, tile.dtype),
            _padded(batch.adds, 1, np.int8),
        )
        pay, own = batch.ending.bind(player, tile, rows, self._tile_rows[-1]), sides.pop(player)
        return bind(pay_leaves, tile, len(leaves), terms, tuple(sides), pay, own)

    def new_tile(self, dtype: DTypeLike) -> Reals:
        return aligned_rows(self._tile_rows[-1] + max(e.spare_rows for e in self.endings), dtype)

    def _tasks(
        self, player: int, vectors: Sequence[Reals], tiles: Sequence[Reals]
    ) -> list[Routine]:
        """At most one for each tile."""
        if player not in self._pieces:
            self._pieces[player] = list(self._pieces_of(player))
        pieces = self._pieces[player]
        work = np.array([sum(len(b.leaves) * b.ending.work for b in each) for each in pieces])
        middles = (work.cumsum() - work / 2) / work.sum()
        cuts = np.unique(np.searchsorted(middles, np.linspace(0, 1, len(tiles) + 1)))
        tasks = []
        for (first, last), tile in zip(pairwise(cuts), tiles, strict=False):
            batches = [batch for piece in pieces[first:last] for batch in piece]
            tasks.append(chain([self._bind_batch(player, b, tile, vectors) for b in batches]))
        return tasks

    def bind_player(
        self, player: int, vectors: Sequence[Reals], team: ThreadTeam, tiles: Sequence[Reals]
    ) -> Routine:
        """A routine that writes utilities to `vectors[player]`, from the strategies in the others.

        They may be singles or doubles. Runs that no leaf follows are left as they are. Each
        thread needs a tile.
        """
        return team.share(self._tasks(player, vectors, tiles[: team.threads]))

    def bind(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        x, u = self.split(strategies), self.split(utilities)
        tiles = [self.new_tile(np.float64) for _ in range(team.threads)]
        return chain(
            [self.bind_player(i, [*x[:i], u[i], *x[i + 1 :]], team, tiles) for i in players]
        )

    def on_device(self, player: int) -> UtilityFunction:
        from lrl_agents.games.public_tree.on_device import PlayerUtility

        return PlayerUtility(self.tree, self.endings, self.leaves, player)

    def _extremes(self) -> Floats:
        """By leaf and player, the payoffs at both ends of the ending's range of scores."""
        ending, _, stake, bonus = self.leaves
        scores = np.array([each.score_range for each in self.endings])[ending]
        return (stake[:, None] * scores)[:, None] + bonus[..., None]

    def bounds(self) -> Bounds:
        ending, moves, _, _ = self.leaves
        extremes = self._extremes()
        sizes = np.abs(extremes).max(axis=2)
        # As in a table, a utility is at most the largest payoff, and the sum of its terms' sizes.
        unsigned = PublicPayoffs(self.tree, self.endings, Leaves(ending, moves, 0.0, sizes))
        ones = np.ones(sum(tree.dimension for tree in self.treeplexes))
        sums = np.zeros_like(ones)
        unsigned.bind(ones, sums, self.tree.players, ThreadTeam())()
        smoothness = bound = float(min(sizes.max(), sums.max()))
        if len(self.tree.players) == 2:
            terms = sizes.max(axis=1) * np.array([each.likeliest for each in self.endings])[ending]
            cells = np.unique(
                moves[:, 0] * self.tree.first_move[-1] + moves[:, 1], return_inverse=True
            )[1]
            smoothness = min(bound, float(np.bincount(cells, terms).max()))
        return Bounds(bound, smoothness, (float(extremes.min()), float(extremes.max())))

    def entries(self) -> Iterator[tuple[Ints, Floats]]:
        if self.full_leaves > MOST_LISTED:
            raise InputError(
                f"This game has {self.full_leaves:,} leaves, and a table of its payoffs may have "
                f"at most {MOST_LISTED:,}."
            )
        ending, moves, stake, bonus = self.leaves
        rows, terms, tree = [], [], self.tree
        for (number, *deals), leaves in groups(np.column_stack((ending, self._deals))):
            hands, (places, chance, scores) = (
                self.endings[number].hands,
                self.endings[number].deals(),
            )
            sequences = [
                tree.sequences(moves[leaves, i, None], tree.places(hands[i], i, deal)[places[i]])
                for i, deal in enumerate(deals)
            ]
            rows.append(np.stack(sequences, axis=-1).reshape(-1, len(deals)).astype(np.int32))
            paid = stake[leaves, None, None] * scores.T + bonus[leaves, None]
            terms.append((paid * chance[:, None]).reshape(-1, len(deals)))
        yield merged(np.concatenate(rows), np.concatenate(terms))

    def digest(self) -> str:
        """Of the tree, the endings and the leaves."""
        tree, digest = self.tree, hashlib.sha256()
        hands = [own for each in tree.hands for own in each]
        endings = [array for each in self.endings for array in each.arrays()]
        for array in (
            tree.player,
            tree.deal,
            tree.width,
            tree.after,
            *hands,
            *endings,
            *self.leaves,
        ):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array + 0.0, dtype="<f8").data)
        return digest.hexdigest()

    def summary(self) -> dict[str, Any]:
        return {"public_leaves": len(self.leaves.ending), "leaves": self.full_leaves}


def merged(sequences: Ints, payoffs: Floats) -> tuple[Ints, Floats]:
    """Entries in ascending order, with those of equal sequences added up and zeros left out."""
    order = np.lexsort(sequences.T[::-1])
    sequences = sequences[order]
    firsts = np.flatnonzero(np.append(True, (sequences[1:] != sequences[:-1]).any(axis=1)))
    totals = np.add.reduceat(payoffs[order], firsts)
    nonzero = totals.any(axis=1)
    return sequences[firsts[nonzero]], totals[nonzero]
