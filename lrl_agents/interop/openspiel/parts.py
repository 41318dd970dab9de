"""Puts together what several walkers found, exactly as one walker alone would have."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._support.arrays import Floats, Ints, index_type, spans, starts_of
from lrl_agents.interop.openspiel.infosets import ListedInfosets


class Found(NamedTuple):
    """Infosets as they were first met, and leaves with their sequences numbered to match."""

    infosets: list[ListedInfosets]
    sequences: Ints
    returns: Floats
    chance: Floats


class Part(NamedTuple):
    """One walker's share. It walked the `branches` in ascending order."""

    found: Found
    branches: list[int]
    counts: list[list[int]]
    """After each branch: how many infosets it had of each player, and then how many leaves."""
    action_lists: list[tuple[list[tuple[int, ...]], Ints]]
    """By player: the different lists of legal actions, and which one each infoset has."""


def _first_places(values: Iterable[Hashable], count: int) -> Ints:
    """For each value, the place where it first occurs."""
    places: dict[Hashable, int] = {}
    return np.fromiter(map(places.setdefault, values, itertools.count()), np.int64, count)


def _narrow(starts: Ints) -> Ints:
    return starts.astype(index_type(int(starts[-1])))


def _as_met(parts: Sequence[Part], column: int) -> Ints:
    """The order in which one walker would meet the parts' infosets or leaves, laid end to end."""
    branches = np.concatenate([part.branches for part in parts])
    ends = [[counts[column] for counts in part.counts] for part in parts]
    sizes = np.concatenate([np.diff(each, prepend=0) for each in ends])
    order = np.argsort(branches)
    return spans(starts_of(sizes)[order], sizes[order])


def _action_list_numbers(parts: Sequence[Part], player: int) -> Ints:
    numbers: dict[tuple[int, ...], int] = {}
    own = (part.action_lists[player] for part in parts)
    return np.concatenate(
        [
            np.array([numbers.setdefault(each, len(numbers)) for each in lists], np.int64)[which]
            for lists, which in own
        ]
    )


def _merge_player(
    parts: Sequence[Part], player: int, add_recall: bool
) -> tuple[ListedInfosets, list[Ints]] | None:
    """The infosets, and for each part the new number of each of its sequences."""
    own = [part.found.infosets[player] for part in parts]
    keys = np.array([key for each in own for key in each.keys], dtype=object)
    widths, actions, histories, lengths = (
        np.concatenate([getattr(each, name) for each in own])
        for name in ("widths", "actions", "histories", "history_lengths")
    )
    # Until the end, the parts' sequences are numbered end to end, and share only the empty one.
    shifts, starts = (
        starts_of([len(each.actions) for each in own]),
        _narrow(starts_of(widths, first=1))[:-1],
    )
    parents = np.concatenate(
        [
            each.parents + shift * (each.parents > 0)
            for each, shift in zip(own, shifts, strict=False)
        ]
    )
    order, lists = _as_met(parts, player), _action_list_numbers(parts, player)
    first = np.empty_like(order)
    first[order] = order[_first_places(keys[order], len(order))]
    while True:
        same_sequence = np.insert(spans(starts[first], widths), 0, 0)
        facts = np.column_stack((first, same_sequence[parents], lists))
        if (facts == facts[first]).all():
            break
        if not add_recall:
            return None
        _, firsts, kinds = np.unique(facts[order], axis=0, return_index=True, return_inverse=True)
        first[order] = order[firsts[kinds.ravel()]]

    kept = order[first[order] == order]
    new_starts = np.zeros_like(starts)
    new_starts[kept] = starts_of(widths[kept], first=1)[:-1]
    renumbered = np.insert(spans(new_starts[first], widths), 0, 0).astype(np.int32, copy=False)
    infosets = ListedInfosets(
        keys[kept].tolist(),
        renumbered[parents[kept]],
        widths[kept],
        actions[spans(starts[kept] - 1, widths[kept])],
        histories[spans(_narrow(starts_of(lengths))[kept], lengths[kept])],
        lengths[kept],
    )
    return infosets, [np.insert(each, 0, 0) for each in np.split(renumbered[1:], shifts[1:-1])]


def merged(parts: Sequence[Part], add_recall: bool) -> Found | None:
    """None if the parts disagree about an infoset, which is imperfect recall."""
    found = [part.found for part in parts]
    with ThreadPoolExecutor(len(parts)) as pool:
        seats = range(found[0].sequences.shape[1])
        players = list(pool.map(lambda seat: _merge_player(parts, seat, add_recall), seats))
    if not all(players):
        return None
    infosets, numbers = zip(*filter(None, players), strict=True)

    def renumber(each: Found, by_player: Sequence[Ints]) -> None:
        for column, renumbered in zip(each.sequences.T, by_player, strict=True):
            column[:] = renumbered[column]

    pieces = sorted(
        (branch, number, slice(before[-1], after[-1]))
        for number, part in enumerate(parts)
        for branch, before, after in zip(
            part.branches, [[0], *part.counts], part.counts, strict=False
        )
    )

    def joined(name: str) -> Any:
        return np.concatenate([getattr(found[number], name)[span] for _, number, span in pieces])

    with ThreadPoolExecutor(len(parts)) as pool:
        list(pool.map(renumber, found, zip(*numbers, strict=True)))
        return Found(list(infosets), *pool.map(joined, ("sequences", "returns", "chance")))
