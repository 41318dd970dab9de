"""Plays games side by side, one in each lane of the processor's vectors.

Each step of a round is a traced function, so every number in a rule becomes one for each game.
A *block* of games stays in the cache while it plays a stretch of rounds.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from lrl_agents._runtime import OK, Handle, bind, call, chain, kernel
from lrl_agents._runtime.lanes import LINE_BYTES, aligned_rows
from lrl_agents._runtime.rules.nested import leaves, map_leaves, with_leaves
from lrl_agents._runtime.rules.program import Program
from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.learners.rule_learner import RuleLearner
from lrl_agents.play.batch.tables import Table, column_weights
from lrl_agents.play.ledger import BLOCK, average_powers_of, late_power_of

LANES = 16  # A power of two, or LLVM would pad each vector.


class Sums(NamedTuple):
    """One player's sums over the rounds. Each weighting of the rounds has its place in a tuple."""

    utility: tuple[Value, ...]
    earned: tuple[Value, ...]
    mass: tuple[Value, ...]
    strategy: tuple[Value, ...]
    strategy_mass: tuple[Value, ...]
    offset: tuple[Value, ...]


class _Seat(NamedTuple):
    state: Any
    strategy: Value
    utility: Value
    sums: Sums


class _Play(NamedTuple):
    rounds: Value
    seats: tuple[_Seat, ...]
    unit: Value
    """Of the rounds in their weights, so that no sum overflows."""
    columns: tuple[tuple[Value, ...], ...]
    offsets: tuple[tuple[Value, ...], ...]


@kernel
def _play_blocks(
    span: tuple[int, int],
    store: Floats,
    work: Floats,
    size: int,
    one: Handle,
    job: tuple[Ints, Ints],
) -> None:
    rounds, statuses = job
    for block in range(span[0], span[1]):
        for at in range(size):
            work[at] = store[block * size + at]
        for _ in range(rounds[0]):
            if statuses[block] == OK:
                statuses[block] = call(one)
        for at in range(size):
            store[block * size + at] = work[at]


def _to_the(base: Value, power: float) -> Value:
    """Whole powers by products, which take far less time."""
    return math.prod([base] * int(power)) if power % 1 == 0 else base**power


def _weighted_sum(values: Sequence[Value], weights: Sequence[Value]) -> Value:
    return reduce(operator.add, map(operator.mul, values, weights))


def _added(totals: Sequence[Value], weights: Sequence[Value], term: Value) -> tuple[Value, ...]:
    return tuple(total + weight * term for total, weight in zip(totals, weights, strict=True))


class Lanes:
    def __init__(self, learners: Sequence[RuleLearner], alternate: bool, offsets: bool) -> None:
        self._learners, self.alternate = learners, alternate
        self.regret_powers = sorted({0, late_power_of(learners, alternate)})
        self.average_powers = average_powers_of(learners)
        sizes = [len(learner.strategy) for learner in learners]
        counts = [math.prod(size - 1 for size in sizes) // (size - 1) for size in sizes]
        columns = tuple((np.zeros(size),) * n for size, n in zip(sizes, counts, strict=True))
        no_offsets = tuple((0.0,) * (count * offsets) for count in counts)
        self._form = _Play(0.0, tuple(map(self._first_seat, learners)), 0.0, columns, no_offsets)
        self._shapes = {name: np.shape(leaf) for name, leaf in leaves(self._form).items()}
        starts = starts_of([math.prod(shape) for shape in self._shapes.values()]).tolist()
        self._places = dict(zip(self._shapes, pairwise(starts), strict=True))
        self._cells = starts[-1]

        # Several small programs need fewer registers than one large one, and run twice as fast.
        self._programs = [
            Program(lambda v: {"rounds": v["rounds"] + 1}, {"rounds": ()}, ["rounds"], LANES)
        ]
        players = range(len(learners))
        for turn in [[player] for player in players] if alternate else [players]:
            self._programs += [self._program(self._observe, i, "utility", "sums") for i in turn]
            self._programs += [self._program(self._learn, i, "state", "strategy") for i in turn]

    def _program(self, step: Callable[[int, _Play], Any], player: int, *fields: str) -> Program:
        """`step` gives the new values of these fields of the player's seat."""

        def named(values: Iterable[Any]) -> dict[str, Value]:
            return leaves({f"seats.{player}": dict(zip(fields, values, strict=True))})

        def flat(values: dict[str, Value]) -> dict[str, Value]:
            return named(step(player, with_leaves(self._form, values)))

        changed = named(getattr(self._form.seats[player], field) for field in fields)
        return Program(flat, self._shapes, changed, LANES)

    def _first_seat(self, learner: RuleLearner) -> _Seat:
        zeros = np.zeros_like(learner.strategy)
        regrets, averages = len(self.regret_powers), len(self.average_powers)
        numbers = (0.0,) * regrets
        strategies = (zeros,) * averages, (0.0,) * averages
        sums = Sums((zeros,) * regrets, numbers, numbers, *strategies, numbers)
        return _Seat(learner.rule_state, learner.strategy, zeros, sums)

    def _observe(self, player: int, play: _Play) -> tuple[Any, Any]:
        t, (_, x, _, sums) = play.rounds, play.seats[player]
        strategies = [[x[a] for a in range(1, len(x))] for _, x, _, _ in play.seats]
        weights = column_weights(strategies, player)
        utility = _weighted_sum(play.columns[player], weights)
        age, offsets = t * play.unit, play.offsets[player]
        late = [_to_the(age, power) for power in self.regret_powers]
        recent = [_to_the(age, powers[player]) for powers in self.average_powers]
        if (period := self._learners[player].average_period) > 1:
            recent = [each * (t % period == 1) for each in recent]
        sums = Sums(
            _added(sums.utility, late, utility),
            _added(sums.earned, late, utility @ x),
            _added(sums.mass, late, 1),
            _added(sums.strategy, recent, x),
            _added(sums.strategy_mass, recent, 1),
            _added(sums.offset, late, _weighted_sum(offsets, weights)) if offsets else sums.offset,
        )
        return utility, sums

    def _learn(self, player: int, play: _Play) -> tuple[Any, Any]:
        seat = play.seats[player]
        return self._learners[player].step(seat.state, seat.utility)

    def _views(self, blocks: Floats) -> dict[str, Floats]:
        """Each array of each block."""
        return {
            name: blocks[:, start:stop].reshape(len(blocks), *self._shapes[name], LANES)
            for name, (start, stop) in self._places.items()
        }

    def _new_blocks(self, count: int) -> Floats:
        lines = count * self._cells * LANES * 8 // LINE_BYTES
        return cast(Floats, aligned_rows(lines, np.float64)).reshape(count, self._cells, LANES)

    def _laid_out(self, tables: Sequence[Table], rounds: int) -> tuple[Floats, _Play]:
        """The blocks before the first round, and their arrays. The last game fills spare lanes."""
        games = len(tables[0].level)
        store = self._new_blocks(-(-games // LANES))
        views = self._views(store)
        for name, leaf in leaves(self._form._replace(unit=1 / rounds)).items():
            views[name][...] = np.expand_dims(leaf, -1)
        play = with_leaves(self._form, views)
        in_lane = np.arange(len(store) * LANES).clip(max=games - 1).reshape(-1, LANES)
        for table, columns, offsets in zip(tables, play.columns, play.offsets, strict=True):
            for column, values in zip(columns, table.shown.swapaxes(0, 1), strict=True):
                column[:, 1:] = values[:, in_lane].swapaxes(0, 1)
            for offset, values in zip(offsets, table.offsets, strict=False):
                offset[...] = values[in_lane]
        return store, play

    def play(
        self, tables: Sequence[Table], rounds: int, team: ThreadTeam
    ) -> tuple[list[Sums], list[Floats], Any]:
        """By player, the sums and the next strategies, with the games along their last axis; and
        which games were in blocks that did not fail."""
        games = len(tables[0].level)
        store, play = self._laid_out(tables, rounds)
        job, tasks = (np.zeros(1, np.int64), np.zeros(len(store), np.int64)), []
        for span in pairwise(np.linspace(0, len(store), team.threads + 1, dtype=int).tolist()):
            work = self._new_blocks(1)
            arrays = {name: each[0] for name, each in self._views(work).items()}
            one = chain([program.bind(arrays) for program in self._programs])
            tasks.append(bind(_play_blocks, span, store, work, work.size, one, job))
        stretch = team.share(tasks)

        # As in the ledger, adding up stretches first keeps the rounding errors small.
        sums = leaves(tuple(seat.sums for seat in play.seats))
        totals = {name: np.zeros(each.shape) for name, each in sums.items()}
        with team.at_work():
            for done in range(0, rounds, BLOCK):
                job[0][0] = min(BLOCK, rounds - done)
                stretch()
                for name, each in sums.items():
                    totals[name] += each
                    each[...] = 0.0

        def by_game(_: str, blocks: Floats) -> Floats:
            return np.moveaxis(blocks, 0, -2).reshape(*blocks.shape[1:-1], -1)[..., :games]

        totals_by_game = map_leaves(by_game, with_leaves(tuple(s.sums for s in play.seats), totals))
        strategies = [by_game("", seat.strategy) for seat in play.seats]
        return list(totals_by_game), strategies, job[1].repeat(LANES)[:games] == OK
