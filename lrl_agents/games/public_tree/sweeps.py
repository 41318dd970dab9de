"""Finds an equilibrium of two players on a public tree, in far less time and memory than a run.

It is discounted CFR with alternating updates, changed in two ways that save about half the rounds
on hold'em. Actions are played in proportion to the *squares* of their positive regrets, and those
regrets decay like `t^-0.4`. It keeps three numbers a sequence, in single precision while that is
enough. Gaps are always measured in double.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lrl_agents._runtime import Handle, Routine, bind, call, chain, kernel
from lrl_agents._runtime.lanes import (
    MOST_LANES,
    Lanes,
    Reals,
    add_to_row,
    aligned_rows,
    if_above,
    lanes_of,
    row,
    set_row,
    spread,
)
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.public_tree.payoffs import Leaves, PublicPayoffs
from lrl_agents.games.public_tree.tree import PublicTree, groups

_DECAY, _NEGATIVE_DISCOUNT, _AVERAGE_POWER = 0.4, 0.5, 4.0
# Payoffs are scaled, and tiny numbers dropped, so that in single precision no square overflows
# and none turns subnormal, which is slow.
_LARGEST_PAYOFF, _LEAST_REGRET, _LEAST_REACH = 2.0**43, 1e-15, 1e-18
_ROUNDS_IN_SINGLES = 8000
_POSITIVE, _WEIGHT = range(2)


class _Nodes(NamedTuple):
    """One player's nodes, parents first. Its tables have a run of `lines` rows for each move."""

    total: int
    first: Ints
    """The first of a node's runs."""
    width: Ints
    parent: Ints
    adds: Ints
    """Whether, going up, the parent's run already holds a value."""
    lines: int
    start: int
    stop: int
    """The rows of each run to work on. Hands do not affect one another."""


@kernel
def _weight(table: Reals, at: int, squared: bool) -> Lanes:
    value = row(table, at)
    positive = if_above(value, spread(table, 0.0), value, spread(table, 0.0))
    return positive * positive if squared else value


@kernel
def _norm(table: Reals, at: int, width: int, lines: int, squared: bool) -> tuple[Lanes, Lanes]:
    """An action's probability is its weight plus the first of these, times the second."""
    total = zero = spread(table, 0.0)
    for action in range(width):
        total = total + _weight(table, at + action * lines, squared)
    floor = if_above(total, zero, zero, spread(table, 1.0))
    return floor, spread(table, 1.0) / (total + floor * spread(table, width))


@kernel
def _send_up(nodes: _Nodes, node: int, line: int, values: Reals, value: Lanes) -> None:
    at = nodes.parent[node] * nodes.lines + line
    set_row(values, at, value + row(values, at) if nodes.adds[node] else value)


@kernel
def _update_regrets(nodes: _Nodes, values: Reals, regret: Reals, rates: Floats) -> None:
    lines, zero, least = nodes.lines, spread(values, 0.0), spread(values, _LEAST_REGRET)
    positive, negative = spread(values, rates[_POSITIVE]), spread(values, _NEGATIVE_DISCOUNT)
    for node in range(nodes.total - 1, -1, -1):
        first, width = nodes.first[node] * lines, nodes.width[node]
        for line in range(nodes.start, nodes.stop):
            (floor, unit), mean = _norm(regret, first + line, width, lines, True), zero
            for action in range(width):
                at = first + line + action * lines
                mean = mean + (_weight(regret, at, True) + floor) * unit * row(values, at)
            for action in range(width):
                at = first + line + action * lines
                new = row(regret, at) + (row(values, at) - mean)
                rate = if_above(new, least, positive, if_above(zero - least, new, negative, zero))
                set_row(regret, at, new * rate)
            _send_up(nodes, node, line, values, mean)


@kernel
def _play(nodes: _Nodes, reach: Reals, regret: Reals, average: Reals, rates: Floats) -> None:
    lines, zero, least = nodes.lines, spread(reach, 0.0), spread(reach, _LEAST_REACH)
    weight = spread(reach, rates[_WEIGHT])
    for node in range(nodes.total):
        first, width, parent = nodes.first[node] * lines, nodes.width[node], nodes.parent[node]
        for line in range(nodes.start, nodes.stop):
            floor, unit = _norm(regret, first + line, width, lines, True)
            before = row(reach, parent * lines + line) if parent else spread(reach, 1.0)
            for action in range(width):
                at = first + line + action * lines
                share = (_weight(regret, at, True) + floor) * unit * before
                now = if_above(share, least, share, zero)
                set_row(reach, at, now)
                add_to_row(average, at, now * weight)


@kernel
def _normalize(nodes: _Nodes, table: Reals, multiply_down: bool) -> None:
    lines = nodes.lines
    for node in range(nodes.total):
        first, width, parent = nodes.first[node] * lines, nodes.width[node], nodes.parent[node]
        for line in range(nodes.start, nodes.stop):
            floor, unit = _norm(table, first + line, width, lines, False)
            if parent and multiply_down:
                unit = unit * row(table, parent * lines + line)
            for action in range(width):
                at = first + line + action * lines
                set_row(table, at, (row(table, at) + floor) * unit)


@kernel
def _best_values(nodes: _Nodes, values: Reals) -> None:
    for node in range(nodes.total - 1, -1, -1):
        first = nodes.first[node] * nodes.lines
        for line in range(nodes.start, nodes.stop):
            best = row(values, first + line)
            for action in range(1, nodes.width[node]):
                value = row(values, first + line + action * nodes.lines)
                best = if_above(value, best, value, best)
            _send_up(nodes, node, line, values, best)


@kernel
def _play_rounds(one_round: Handle, rounds: Ints, rates: Floats) -> None:
    for t in range(rounds[0] + 1, rounds[1] + 1):
        rates[_POSITIVE], rates[_WEIGHT] = t / (t + _DECAY), float(t) ** _AVERAGE_POWER
        call(one_round)
    rounds[0] = rounds[1]


class Sweeps:
    """Both players must have moved at every leaf.

    Every deal is given all the hands of the first, so that all runs of a player are alike.
    """

    def __init__(self, operator: PublicPayoffs, team: ThreadTeam) -> None:
        tree, (ending, moves, stake, bonus) = operator.tree, operator.leaves
        self._tree, self._team, self._constant = tree, team, operator.constant_sum or 0.0
        self._hands = [len(own) + -len(own) % MOST_LANES for own in tree.hands[0]]
        self._run = np.zeros(tree.first_move[-1], dtype=np.int64)
        movers = self._movers = np.append(-1, np.repeat(tree.player, tree.width))
        self._runs = [1 + int((movers == player).sum()) for player in tree.players]
        for player, runs in enumerate(self._runs):
            self._run[movers == player] = np.arange(1, runs)

        hands = [tree.hands[0]] * len(tree.hands)
        alike = PublicTree(hands, tree.player, tree.deal, tree.width, tree.after)
        alike.run_start = self._run * np.array(self._hands)[movers]
        score = max(abs(end) for each in operator.endings for end in each.score_range)
        largest = np.abs(stake).max() * score + np.abs(bonus).max()
        self._scale = np.ldexp(_LARGEST_PAYOFF, -np.frexp(largest)[1])
        leaves = Leaves(ending, moves, stake * self._scale, bonus * self._scale)
        self._payoffs = type(operator)(alike, operator.endings, leaves)

        self._nodes = [self._nodes_of(player) for player in tree.players]
        self._rounds = np.zeros(2, dtype=np.int64)
        self._rates = np.zeros(2)
        self._scratch = self._tables(np.float64)
        self._pay = [self._payoffs.bind_player(i, self._scratch, team) for i in tree.players]
        self._regret, self._average = self._tables(np.float32), self._tables(np.float32)
        self._bind_rounds()

    def _tables(self, dtype: DTypeLike) -> list[Reals]:
        lanes = lanes_of(np.zeros(0, dtype))
        sizes = zip(self._runs, self._hands, strict=True)
        return [aligned_rows(runs * hands // lanes, dtype) for runs, hands in sizes]

    def _nodes_of(self, player: int) -> _Nodes:
        tree, own = self._tree, self._tree.nodes[player]
        parent = self._run[tree.after[own]]
        adds = np.ones(len(own), dtype=np.int8)
        adds[len(own) - 1 - np.unique(parent[::-1], return_index=True)[1]] = 0
        adds[self._has_leaves(player)[parent]] = 1
        first = self._run[tree.first_move[own]]
        return _Nodes(len(own), first, tree.width[own], parent, adds, 0, 0, 0)

    def _has_leaves(self, player: int) -> Any:
        runs = self._run[self._payoffs.leaves.moves[:, player]]
        return np.bincount(runs, minlength=self._runs[player]) > 0

    def _pass(
        self, function: Callable[..., None], player: int, table: Reals, *rest: Any
    ) -> Routine:
        nodes, lines = self._nodes[player], self._hands[player] // lanes_of(table)
        cuts = sorted(
            {lines * part // self._team.threads for part in range(self._team.threads + 1)}
        )
        parts = [nodes._replace(lines=lines, start=a, stop=b) for a, b in pairwise(cuts)]
        return self._team.share([bind(function, part, table, *rest) for part in parts])

    def _bind_rounds(self) -> None:
        dtype, steps, self._replay = self._regret[0].dtype, [], []
        tables = [each.view(dtype)[: len(each)] for each in self._scratch]
        for i, (table, regret) in enumerate(zip(tables, self._regret, strict=True)):
            self._replay.append(self._pass(_play, i, table, regret, self._average[i], self._rates))
            steps += [
                self._payoffs.bind_player(i, tables, self._team),
                self._pass(_update_regrets, i, table, regret, self._rates),
                self._replay[i],
            ]
        self._play = bind(_play_rounds, chain(steps), self._rounds, self._rates)
        self._ready = False

    @property
    def rounds(self) -> int:
        return int(self._rounds[0])

    def _use_doubles(self) -> None:
        singles = *self._regret, *self._average
        self._regret, self._average = self._tables(np.float64), self._tables(np.float64)
        for double, single in zip((*self._regret, *self._average), singles, strict=True):
            double[:] = single
        self._bind_rounds()

    def play(self, rounds: int) -> None:
        if self.rounds >= _ROUNDS_IN_SINGLES and self._regret[0].dtype == np.float32:
            self._use_doubles()
        if not self._ready:  # The second player's strategy is in the scratch that measuring uses.
            self._rates[_WEIGHT], self._ready = 0.0, True
            self._replay[1]()
        self._rounds[1] += rounds
        self._play()

    def _load_average(self, player: int, multiply_down: bool = True) -> Reals:
        table, self._ready = self._scratch[player], False
        table[:] = self._average[player]
        self._pass(_normalize, player, table, multiply_down)()
        return table

    def _by_run(self, player: int, table: Reals) -> Reals:
        return table.reshape(self._runs[player], -1)[:, : len(self._tree.hands[0][player])]

    def gap(self) -> float:
        """The exploitability of the average."""
        total = -self._constant
        for player in self._tree.players:
            self._load_average(1 - player)
            self._pay[player]()
            self._pass(_best_values, player, self._scratch[player])()
            total += self._by_run(player, self._scratch[player])[0].sum() / self._scale
        return max(0.0, float(total) / 2)

    def values(self) -> Floats:
        """Each player's payoff under the average."""
        player = int(len(self._scratch[1]) < len(self._scratch[0]))
        terms = self._by_run(player, self._load_average(player)).copy()
        self._load_average(1 - player)
        self._pay[player]()
        terms *= self._by_run(player, self._scratch[player])
        value = terms.sum(axis=1)[self._has_leaves(player)].sum() / self._scale
        return np.roll([value, self._constant - value], player)

    def behavior(self, player: int) -> Floats:
        """The average's action probabilities, indexed like the treeplex."""
        tree, behavior = self._tree, np.ones(self._tree.treeplexes[player].dimension)
        table = self._by_run(player, self._load_average(player, multiply_down=False))
        moves = np.flatnonzero(self._movers == player)
        for (deal,), group in groups(tree.deal_of(moves)[:, None]):
            places, own = tree.places(tree.hands[deal][player], player, 0), moves[group, None]
            behavior[tree.run_start[own] + np.arange(len(places))] = table[self._run[own], places]
        return behavior
