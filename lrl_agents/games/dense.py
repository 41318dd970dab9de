"""The payoff operator of dense arrays, for any number of players."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lrl_agents._runtime import Routine, chain
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.games.constant_sum import constant_sum_of
from lrl_agents.games.contraction import Share, bind_contraction
from lrl_agents.games.offsets import column_offsets, common_level
from lrl_agents.games.operator import Arrays, Bounds, Centered, PayoffOperator, UtilityFunction
from lrl_agents.sets.treeplex import Treeplex

_CHUNK = 2**14


class _Payoffs(NamedTuple):
    """A player gets `sign * table + level`. Two players may share a table."""

    table: Floats
    sign: float = 1.0
    level: float = 0.0


def bilinear_range(trees: Sequence[Treeplex], row_sums: Floats) -> tuple[float, float]:
    """Bounds on the payoffs, from the sum of the terms' sizes at each of player 0's sequences."""
    bound = float(row_sums @ trees[0].best_response(row_sums))
    return -bound, bound


class DensePayoffs(PayoffOperator):
    """Arrays with an axis for each player, in the order that its treeplex is stored in.

    In a table of actions, an axis leaves out the empty sequence.
    """

    def __init__(
        self,
        trees: Sequence[Treeplex],
        parts: Sequence[_Payoffs],
        ranges: Sequence[tuple[float, float]],
        constant_sum: float | None,
    ) -> None:
        self.treeplexes, self._parts, self._ranges = trees, parts, ranges
        self.constant_sum = constant_sum
        self._shape = parts[0].table.shape
        self._first: int = trees[0].dimension - self._shape[0]
        self.work = len(trees) * parts[0].table.size
        self.hides_offsets = not self._first

    @classmethod
    def taking(cls, trees: Sequence[Treeplex], tables: Floats, precision: float = 0) -> Self:
        """Takes over `tables`: one for each player, or one for two players' zero-sum game."""
        flat = tables.reshape(len(tables), -1)
        ranges = list(zip(flat.min(axis=1).tolist(), flat.max(axis=1).tolist(), strict=True))
        for player, ends in enumerate(ranges):
            if bad := [end for end in ends if not math.isfinite(end)]:
                raise InputError(f"A utility is not finite: player {player} gets {bad[0]}.")
        total = constant_sum_of(flat, precision) if len(tables) == len(trees) else 0.0
        of_actions = tables.shape[1] < trees[0].dimension
        parts = [
            _Payoffs(table, 1.0, common_level(*ends) if of_actions else 0.0)
            for table, ends in zip(tables, ranges, strict=True)
        ]
        for table, _, level in parts:
            if level:
                table -= level
        if len(tables) < len(trees):
            parts.append(_Payoffs(parts[0].table, -1.0, -parts[0].level))
            ranges.append((-ranges[0][1], -ranges[0][0]))
        # Sequences that are never played together have no sum, so only zero is constant there.
        return cls(trees, parts, ranges, total if of_actions or total == 0 else None)

    @cached_property
    def centered(self) -> Centered | None:
        levels = np.array([part.level for part in self._parts])
        shifted = [_Payoffs(part.table, part.sign) for part in self._parts]
        shown, varies = list(shifted), False
        for player, (table, sign, level) in enumerate(self._parts):
            if self.treeplexes[player].num_infosets != 1:
                continue
            (low, high), actions = self._ranges[player], slice(1 - self._first, None)
            largest = max(level - low, high - level)
            offsets = column_offsets(table.swapaxes(0, player)[actions], largest, sign)
            if offsets is not None:
                own = table * sign
                own.swapaxes(0, player)[actions] -= offsets
                shown[player], varies = _Payoffs(own), True
        if not (varies or levels.any()):
            return None
        views = (
            DensePayoffs(self.treeplexes, each, self._ranges, None) for each in (shifted, shown)
        )
        return Centered(levels, *views)

    def bind(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        # One sweep over a table serves all who share it.
        sweeps: dict[int, tuple[Floats, list[Share]]] = {}
        for player in players:
            table, sign, level = self._parts[player]
            sweeps.setdefault(id(table), (table, []))[1].append(Share(player, sign, level))
        profiles = self._first, strategies, utilities
        return chain(
            [bind_contraction(table, own, *profiles, team) for table, own in sweeps.values()]
        )

    def on_device(self, player: int) -> UtilityFunction:
        import jax.numpy as jnp

        table, sign, level = self._parts[player]

        def utility(strategies: Sequence[Any]) -> Any:
            rest: Any = table
            for other in reversed(range(len(strategies))):
                if other != player:
                    rest = jnp.tensordot(rest, strategies[other][self._first :], (other, 0))
            return jnp.pad(sign * jnp.asarray(rest) + level, (self._first, 0))

        return utility

    def bounds(self) -> Bounds:
        low, high = min(each[0] for each in self._ranges), max(each[1] for each in self._ranges)
        largest = max(-low, high)
        if self._first:
            return Bounds(largest, largest, (low, high))
        sums = [np.zeros((2, size)) for size in self._shape]
        for sequences, payoffs in self.entries():
            for own, tree, column in zip(sums, self.treeplexes, sequences.T, strict=True):
                for player, sizes in enumerate(np.abs(payoffs).T):
                    own[player] += np.bincount(tree.declared_order[column], sizes, tree.dimension)
        bound = float(max(sums[0][0].max(), sums[1][1].max()))
        return Bounds(bound, largest, bilinear_range(self.treeplexes, sums[0].max(axis=0)))

    def entries(self) -> Iterator[tuple[Ints, Floats]]:
        cells = math.prod(self._shape)
        places = [tree.declared_order[self._first :] - self._first for tree in self.treeplexes]
        for at in range(0, cells, _CHUNK):
            declared = np.unravel_index(np.arange(at, min(at + _CHUNK, cells)), self._shape)
            stored = tuple(place[index] for place, index in zip(places, declared, strict=True))
            payoffs = np.column_stack(
                [sign * table[stored] + level for table, sign, level in self._parts]
            )
            nonzero = payoffs.any(axis=1)
            sequences = np.column_stack(declared).astype(np.int32) + self._first
            yield sequences[nonzero], payoffs[nonzero]

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        places = np.ix_(*(tree.declared_order for tree in self.treeplexes))
        tables = {
            f"table.{player}": (table + level if level else table) if self._first else table[places]
            for player, (table, sign, level) in enumerate(self._parts)
            if sign > 0
        }
        return {"constant_sum": self.constant_sum}, tables

    @classmethod
    def unpack(cls, trees: Sequence[Treeplex], facts: Mapping[str, Any], arrays: Arrays) -> Self:
        names = [name for player in range(len(trees)) if (name := f"table.{player}") in arrays]
        operator = cls.taking(trees, stored_tables(trees, [arrays[name] for name in names]))
        operator.constant_sum = facts["constant_sum"]
        return operator


def stored_tables(trees: Sequence[Treeplex], given: Sequence[Any]) -> Floats:
    """A new array of these tables, which are in declared order. `[A, -A]` becomes `[A]`."""
    shape = given[0].shape
    if len(shape) != len(trees) or any(
        each.shape != shape or shape[0] not in (trees[0].dimension, trees[0].dimension - 1)
        for each in given
    ):
        raise InputError(f"Payoffs of the shape {shape} do not fit the strategy sets.")
    if len(given) == 2 and _are_opposite(*given):
        given = given[:1]
    size = len(given) * given[0].size
    memory = np.empty(size + 7)
    # Products are faster when a large table starts on a cache line.
    start = -memory.ctypes.data % 64 // 8 if size > _CHUNK else 0
    tables = memory[start : start + size].reshape(-1, *shape)
    of_actions = shape[0] < trees[0].dimension
    places: Any = ... if of_actions else np.ix_(*(tree.declared_order for tree in trees))
    for index, declared in enumerate(given):
        tables[index][places] = declared
    return tables


@np.errstate(all="ignore")  # What is not finite is refused later.
def _are_opposite(first: Any, second: Any) -> bool:
    step = max(1, _CHUNK // first[0].size)
    return not any(
        np.add(first[at : at + step], second[at : at + step], dtype=np.float64).any()
        for at in range(0, len(first), step)
    )
