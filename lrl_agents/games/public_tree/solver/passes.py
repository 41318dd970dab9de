"""The solver's passes over some nodes of one player, on many hands at once."""

from typing import NamedTuple

from lrl_agents._runtime import Handle, call, kernel
from lrl_agents._runtime.lanes import (
    Lanes,
    Reals,
    add_to_row,
    if_above,
    prefetch,
    row,
    set_row,
    spread,
)
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.public_tree.solver.layout import Nodes

_DECAY, _NEGATIVE_DISCOUNT, _AVERAGE_POWER = 0.25, 0.5, 4.0
# Payoffs are scaled, and tiny numbers dropped, so that in single precision no square overflows
# and none turns subnormal, which is slow.
LARGEST_PAYOFF, _LEAST_REGRET, _LEAST_REACH = 2.0**43, 1e-15, 1e-18
_DISCOUNT, _WEIGHT = range(2)
_ROWS_AHEAD = 384  # The passes hop between runs, so the processor does not see what comes next.


class Span(NamedTuple):
    """Work on so many `nodes`, and of the `lines` rows of each run on those in `start:stop`."""

    nodes: int
    lines: int
    start: int
    stop: int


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
def _rows(nodes: Nodes, node: int, lines: int) -> tuple[int, int, int, int]:
    """Where the node's run, slot, parent and target start."""
    run, slot = nodes.run[node] * lines, nodes.slot[node] * lines
    return run, slot, nodes.parent[node] * lines, nodes.target[node] * lines


@kernel
def play(
    nodes: Nodes, span: Span, reach: Reals, regret: Reals, average: Reals, rates: Floats
) -> None:
    lines, zero, least = span.lines, spread(reach, 0.0), spread(reach, _LEAST_REACH)
    weight = spread(reach, rates[_WEIGHT])
    for node in range(span.nodes):
        (run, slot, parent, _), width = _rows(nodes, node, lines), nodes.width[node]
        for line in range(span.start, span.stop):
            floor, unit = _norm(regret, run + line, width, lines, True)
            before = row(reach, parent + line) if parent else spread(reach, 1.0)
            for action in range(width):
                at = line + action * lines
                share = (_weight(regret, run + at, True) + floor) * unit * before
                now = if_above(share, least, share, zero)
                set_row(reach, slot + at, now)
                add_to_row(average, run + at, now * weight)
                ahead = run + line * width + action + _ROWS_AHEAD
                prefetch(regret, ahead)
                prefetch(average, ahead)


@kernel
def learn(nodes: Nodes, span: Span, values: Reals, regret: Reals, rates: Floats) -> None:
    lines, zero, least = span.lines, spread(values, 0.0), spread(values, _LEAST_REGRET)
    positive, negative = spread(values, rates[_DISCOUNT]), spread(values, _NEGATIVE_DISCOUNT)
    for node in range(span.nodes - 1, -1, -1):
        run, slot, _, target = _rows(nodes, node, lines)
        width, adds = nodes.width[node], nodes.adds[node]
        for line in range(span.start, span.stop):
            (floor, unit), mean = _norm(regret, run + line, width, lines, True), zero
            for action in range(width):
                at = line + action * lines
                share = (_weight(regret, run + at, True) + floor) * unit
                mean = mean + share * row(values, slot + at)
            for action in range(width):
                at = line + action * lines
                new = row(regret, run + at) + (row(values, slot + at) - mean)
                rate = if_above(new, least, positive, if_above(zero - least, new, negative, zero))
                set_row(regret, run + at, new * rate)
                prefetch(regret, run + (lines - line) * width - action - _ROWS_AHEAD)
            set_row(values, target + line, mean + row(values, target + line) if adds else mean)


@kernel
def convert(target: Reals, source: Reals, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@kernel
def normalize(nodes: Nodes, span: Span, table: Reals, multiply_down: bool) -> None:
    lines = span.lines
    for node in range(span.nodes):
        (_, slot, parent, _), width = _rows(nodes, node, lines), nodes.width[node]
        for line in range(span.start, span.stop):
            floor, unit = _norm(table, slot + line, width, lines, False)
            if parent and multiply_down:
                unit = unit * row(table, parent + line)
            for action in range(width):
                at = slot + line + action * lines
                set_row(table, at, (row(table, at) + floor) * unit)


@kernel
def respond(nodes: Nodes, span: Span, values: Reals) -> None:
    for node in range(span.nodes - 1, -1, -1):
        (_, slot, _, target), adds = _rows(nodes, node, span.lines), nodes.adds[node]
        for line in range(span.start, span.stop):
            best = row(values, slot + line)
            for action in range(1, nodes.width[node]):
                value = row(values, slot + line + action * span.lines)
                best = if_above(value, best, value, best)
            set_row(values, target + line, best + row(values, target + line) if adds else best)


@kernel
def play_rounds(one_round: Handle, rounds: Ints, rates: Floats) -> None:
    """From round `rounds[0]` to `rounds[1]`."""
    for t in range(rounds[0] + 1, rounds[1] + 1):
        rates[_DISCOUNT], rates[_WEIGHT] = t / (t + _DECAY), float(t) ** _AVERAGE_POWER
        call(one_round)
    rounds[0] = rounds[1]
