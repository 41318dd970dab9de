"""Where a profile holds choices among actions, and two passes that keep rounding out of them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import kernel
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.treeplex import Treeplex

_ROOT, _FIXED_TOTAL = -1, -2


class Choices(NamedTuple):
    """The infosets of the players whose sets are treeplexes, simplexes or products of them.

    Another set counts as one infoset if its points all have the same total.
    """

    offsets: Ints
    """Where each player starts in a profile."""
    first_infoset: Ints
    first_action: Ints
    parent: Ints
    """The place in a profile of each infoset's parent sequence, or a negative mark."""
    place: Ints
    """The place in a profile of each action."""


def _has_fixed_total(points: StrategySet) -> bool:
    low, high = (points.best_response(np.full(points.dimension, way)).sum() for way in (-1, 1))
    return bool(high - low <= 1e-13 * abs(high))


def choices_of(sets: Sequence[StrategySet], offsets: Ints, ask_oracles: bool) -> Choices | None:
    has_fixed_total = cache(_has_fixed_total)
    counts, widths, parents, places = np.zeros(len(sets), np.int64), [], [], []
    for player, each in enumerate(sets):
        tree = each.standard if isinstance(each, EmbeddedSet) else each
        if isinstance(tree, Treeplex):
            place = tree.declared_order[1:]
            if isinstance(each, EmbeddedSet):
                place = each.index[place - 1]
            places.append(place + offsets[player])
            parents.append(np.append(_ROOT, places[-1])[tree.parents])
            widths.append(tree.widths)
            counts[player] = tree.num_infosets
        elif ask_oracles and has_fixed_total(each):
            places.append(np.arange(offsets[player], offsets[player + 1]))
            parents.append(np.array([_FIXED_TOTAL]))
            widths.append(np.array([each.dimension]))
            counts[player] = 1
    if not places:
        return None
    starts = starts_of(counts), starts_of(np.concatenate(widths))
    return Choices(offsets, *starts, np.concatenate(parents), np.concatenate(places))


@kernel
def measure_from_best(choices: Choices, first: int, last: int, u: Floats, out: Floats) -> None:
    """Restate utilities as losses beside the best action. Regrets and gains stay the same."""
    offsets, first_infoset, first_action, parent, place = choices
    for player in range(first, last):
        start, stop = first_infoset[player], first_infoset[player + 1]
        for s in range(offsets[player], offsets[player + 1]):
            out[s] = 0.0 if start < stop else u[s]
        for a in range(first_action[start], first_action[stop]):
            out[place[a]] = u[place[a]]
        for j in range(stop - 1, start - 1, -1):
            best = out[place[first_action[j]]]
            for a in range(first_action[j], first_action[j + 1]):
                best = max(best, out[place[a]])
            for a in range(first_action[j], first_action[j + 1]):
                out[place[a]] -= best
            if parent[j] >= 0:
                out[parent[j]] += best


@kernel
def normalize(choices: Choices, players: int, x: Floats) -> None:
    """Make probabilities add up to 1. A miss of 1e-7 would count, times an offset, as payoff."""
    _, first_infoset, first_action, parent, place = choices
    for j in range(first_infoset[players]):
        total = 0.0
        for a in range(first_action[j], first_action[j + 1]):
            total += x[place[a]]
        if total > 0.0 and parent[j] != _FIXED_TOTAL:
            factor = (x[parent[j]] if parent[j] >= 0 else 1.0) / total
            for a in range(first_action[j], first_action[j + 1]):
                x[place[a]] *= factor
