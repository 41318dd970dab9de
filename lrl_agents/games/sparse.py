"""The payoff operator of a game tree: one sparse table."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrl_agents._runtime import Routine
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.games.constant_sum import constant_sum_of
from lrl_agents.games.offsets import Leaves, common_level
from lrl_agents.games.operator import Arrays, Bounds, Centered, PayoffOperator, UtilityFunction
from lrl_agents.games.payoffs import PayoffTable
from lrl_agents.sets.treeplex import Treeplex


def _ascending(sequences: Ints, dimensions: Sequence[int]) -> Ints:
    """The stable order of the rows. Columns are packed into few keys, which sort much faster."""
    keys: list[Ints] = []
    room = 0
    for column, dimension in zip(sequences.T, dimensions, strict=True):
        if dimension > room:
            keys, room = [np.zeros(len(column), np.int64), *keys], 2**63 - 1
        keys[0] *= dimension
        keys[0] += column
        room //= dimension
    return np.lexsort(keys)


def _by_player(work: Callable[[int], Any], players: int, threads: int) -> list[Any]:
    with ThreadPoolExecutor(threads) as pool:
        return list((pool.map if threads > 1 else map)(work, range(players)))


def _any_in_row(table: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return reduce(np.logical_or, table.T)  # `any` is slow along a short axis.


@dataclass(eq=False)
class SparsePayoffs(PayoffOperator):
    """A `PayoffTable` with its sequences in declared order (see `Treeplex`)."""

    treeplexes: Sequence[Treeplex]
    sequences: Ints
    payoffs: Floats
    payoff_range: tuple[float, float]
    constant_sum: float | None
    hides_offsets: bool = False
    without_offsets: Arrays = field(default_factory=dict)
    """The parts of `Centered`, with their own `entries`. Chance is needed to find them."""

    def __post_init__(self) -> None:
        self.work = self.payoffs.size

    @classmethod
    def from_leaves(
        cls,
        parents: Sequence[ArrayLike],
        widths: Sequence[ArrayLike],
        sequences: ArrayLike,
        returns: ArrayLike,
        chance: ArrayLike,
        threads: int = 1,
    ) -> Self:
        """Build from each leaf's last sequence and return by player, and its chance probability."""
        trees = [Treeplex(*tree) for tree in zip(parents, widths, strict=True)]
        last = np.asarray(sequences).reshape(-1, len(trees))
        payoffs = np.asarray(returns, dtype=np.float64).reshape(-1, len(trees))
        reach = np.asarray(chance, dtype=np.float64)
        if not np.isfinite(payoffs).all():
            leaf, player = np.argwhere(~np.isfinite(payoffs))[0]
            raise InputError(
                f"A utility is not finite: player {player} gets {payoffs[leaf, player]}."
            )
        order = _ascending(last, [tree.dimension for tree in trees])
        order = order if reach.all() else order[reach[order] > 0]
        unsorted, reach = (last, payoffs), reach[order]
        # They are read by player.
        last, payoffs = (np.empty((len(order), len(trees)), x.dtype, order="F") for x in unsorted)

        def sort(player: int) -> None:
            for table, source in zip((last, payoffs), unsorted, strict=True):
                table[:, player] = source[:, player][order]

        _by_player(sort, len(trees), threads)
        firsts = np.flatnonzero(np.append(True, _any_in_row(last[1:] != last[:-1])))
        distinct = len(firsts) == len(last)
        entries = (last if distinct else last[firsts]).astype(np.int32, copy=False)
        ranges = np.array([(own.min(), own.max()) for own in payoffs.T])
        constant_sum = constant_sum_of(payoffs.T)

        levels = np.array([common_level(*each) for each in ranges])
        leaves = Leaves(trees, last, reach)
        offsets = _by_player(
            lambda i: leaves.offsets(i, payoffs[:, i] - levels[i]), len(trees), threads
        )
        varying = [player for player, each in enumerate(offsets) if each is not None]
        without_offsets = {}
        if varying or levels.any():
            rest = payoffs - levels
            shifted = np.add.reduceat(rest * reach[:, None], firsts)
            without_offsets = {"levels": levels, "entries": entries, "shifted": shifted}
            for player in varying:
                rest[:, player] -= offsets[player]
            if varying:
                without_offsets["shown"] = np.add.reduceat(rest * reach[:, None], firsts)

        payoffs *= reach[:, None]
        merged = payoffs if distinct else np.add.reduceat(payoffs, firsts)
        nonzero = _any_in_row(merged != 0)
        payoff_range = float(ranges.min()), float(ranges.max())
        table = (entries, merged) if nonzero.all() else (entries[nonzero], merged[nonzero])
        return cls(trees, *table, payoff_range, constant_sum, without_offsets=without_offsets)

    @cached_property
    def centered(self) -> Centered | None:
        if not (parts := self.without_offsets):
            return None
        shifted = replace(
            self, sequences=parts["entries"], payoffs=parts["shifted"], without_offsets={}
        )
        shown = replace(shifted, payoffs=parts["shown"]) if "shown" in parts else shifted
        return Centered(np.array(parts["levels"], dtype=np.float64), shifted, shown)

    @cached_property
    def _table(self) -> PayoffTable:
        return PayoffTable.of(self.treeplexes, self.entries())

    def bind(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        inputs, outputs = self.split(strategies), self.split(utilities)
        tasks = (self._table.bind_utility(i, inputs, outputs[i]) for i in players)
        return team.share([task for own in tasks for task in own])

    def on_device(self, player: int) -> UtilityFunction:
        from lrl_agents._runtime.device.row_sums import RowSums, as_indices, gather

        paying = np.flatnonzero(self.payoffs[:, player])
        columns = dict(enumerate(as_indices(self._table.sequences[paying].T)))
        rows = RowSums(columns.pop(player), self.treeplexes[player].dimension)
        payoffs = rows.spread(self.payoffs[paying, player])
        places = {other: rows.spread(column) for other, column in columns.items()}

        def terms(x: Sequence[Any], table: int) -> Any:
            factors = (gather(x[other], own[table]) for other, own in places.items())
            return math.prod(factors, start=payoffs[table])

        return lambda x: rows.of_tables([terms(x, table) for table in range(len(payoffs))])

    def bounds(self) -> Bounds:
        # A utility is a sum over leaves whose reach probabilities add up to at most 1, so the
        # largest payoff bounds it. So does the sum of its terms' sizes.
        sizes = np.abs(self.payoffs)
        row_sums = [np.bincount(*own, 1) for own in zip(self.sequences.T, sizes.T, strict=True)]
        largest_payoff = max(map(abs, self.payoff_range))
        bound = min(largest_payoff, max(float(sums.max()) for sums in row_sums))
        smoothness = float(sizes.max(initial=0)) if len(self.treeplexes) == 2 else bound
        return Bounds(bound, smoothness, self.payoff_range)

    def entries(self) -> Iterator[tuple[Ints, Floats]]:
        yield self.sequences, self.payoffs

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        facts = {
            "payoff_range": self.payoff_range,
            "constant_sum": self.constant_sum,
            "hides_offsets": self.hides_offsets,
        }
        return facts, {"sequences": self.sequences, "payoffs": self.payoffs, **self.without_offsets}

    @classmethod
    def unpack(cls, trees: Sequence[Treeplex], facts: Mapping[str, Any], arrays: Arrays) -> Self:
        names = arrays.keys() & {"levels", "entries", "shifted", "shown"}
        return cls(
            trees,
            arrays["sequences"],
            arrays["payoffs"],
            tuple(facts["payoff_range"]),
            facts["constant_sum"],
            facts.get("hides_offsets", False),
            {name: arrays[name] for name in names},
        )
