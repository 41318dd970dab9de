"""The order in which compiled code visits a tree: in *parts* that threads can share, run by run.

A part is some whole subtrees, and the *top* is the few infosets above all parts. A *run* is
adjacent infosets of one group and one part, whose parents are found in one way.

Where a part meets the top, an infoset leaves what it sends up in a slot. The top's *relays* pass
that on, at the point where a walk of the whole tree would. So no sum depends on the parts.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Ints, starts_of

MOST_LANES, MOST_PARTS = 8, 64
LEAST_RUN = 6
"""Shorter runs of adjacent entries are faster one entry at a time."""
# A run's end costs more than fetching a few vectors' worth of parents one by one.
_LEAST_CHAIN, _USUAL_RUN = 32, 256
_LEAST_PART, _TOP_SHARE, _MOST_UNCUT = 5000, 0.01, 64

LISTED, ADJACENT, SHARED = range(3)


class Run(NamedTuple):
    """Action `a` of its `i`-th infoset is entry `start + a * stride + i`."""

    start: Any
    length: Any
    stride: Any
    width: Any
    """The number of actions. A relay has none."""
    kind: Any
    """Whether the parents are `LISTED`, are `ADJACENT` entries, or are one `SHARED` entry."""
    parent: Any
    """The first parent, or its place in `Walk.listed`."""
    opens: Any
    """Whether nothing was sent to these parents before."""
    slot: Any
    """Its first slot, or 0 if it has none."""


class Walk(NamedTuple):
    lanes: int
    parts: int
    """Their number, and the top's own number. With none, the top is the whole tree."""
    upward: NDArray[np.uint32]
    """The `Run`s, part by part, from the leaves up."""
    upward_starts: Ints
    downward: NDArray[np.uint32]
    downward_starts: Ints
    listed: NDArray[np.int32]
    listed_opens: NDArray[np.bool_]
    has_children: NDArray[np.uint8]
    """A bit for each entry."""
    slots: int
    room: int
    """The actions of the widest infoset, and a cache line more."""
    room_for_all: int


def parts_for(size: int) -> int:
    """Into how many parts to cut so many entries. It never depends on the threads at hand."""
    most = min(size // _LEAST_PART, MOST_PARTS)
    return 1 << most.bit_length() - 1 if most > 1 else 0


def _from_the_leaves(table: Ints, by_infoset: Ints) -> Ints:
    rows = table[::-1].tolist()
    return np.concatenate([by_infoset[at : at + n] for _, n, _, at in rows], dtype=np.int32)


class _Levels:
    """A tree's groups from the leaves up. Arrays by infoset are in that order too."""

    def __init__(self, size: int, table: Ints, parents: Ints) -> None:
        self.size, self._parents = size, parents
        self._groups = [
            (slice(base, base + width * count), width, slice(start, start + count))
            for (base, count, width, _), start in zip(
                table[::-1].tolist(), starts_of(table[::-1, 1]), strict=False
            )
        ]
        self.widths = np.repeat(table[::-1, 2].astype(np.int32), table[::-1, 1])

    def subtree_sizes(self) -> Ints:
        sizes, below = self.widths.copy(), np.zeros(self.size, np.int32)
        for entries, width, own in self._groups:
            sizes[own] += below[entries].reshape(width, -1).sum(axis=0, dtype=np.int32)
            np.add.at(below, self._parents[own], sizes[own])
        return sizes

    def of_parents(self, values: NDArray[Any], inherit: Any = None) -> NDArray[Any]:
        """Each parent infoset's value. Where `inherit` holds, that replaces the infoset's own."""
        by_entry = np.zeros(self.size, values.dtype)
        for entries, width, own in reversed(self._groups):
            if inherit is not None:
                np.copyto(values[own], by_entry[self._parents[own]], where=inherit[own])
            by_entry[entries].reshape(width, -1)[:] = values[own]
        return by_entry[self._parents]


def _shares(subtree: Ints, edge: Ints) -> Ints:
    """Which of `MOST_PARTS` equal shares the subtrees of `edge` fall into, in that order."""
    # Like subtrees side by side are the hands at one public node. Cutting there shortens runs.
    new = (np.diff(subtree[edge], prepend=0) != 0) | (np.diff(edge, prepend=0) != 1)
    new = (np.arange(len(edge)) - np.flatnonzero(new)[new.cumsum() - 1]) % _MOST_UNCUT == 0
    bundles = np.add.reduceat(subtree[edge], np.flatnonzero(new))
    middles = (bundles.cumsum() - bundles / 2) / bundles.sum()
    return (middles * MOST_PARTS).astype(np.int8)[new.cumsum() - 1]


def _divide(levels: _Levels, rank: Ints) -> tuple[Any, NDArray[np.bool_]]:
    """The part of each infoset, and whether its parent is outside that."""
    subtree = levels.subtree_sizes()
    # The top takes the largest subtrees' roots, for as long as it stays small.
    bits = np.frexp(subtree.astype(np.float32))[1]
    held = np.bincount(bits, levels.widths)[::-1].cumsum()[::-1]
    in_top = (held <= _TOP_SHARE * levels.size)[bits]
    in_top[-1] = True
    at_edge = ~in_top & levels.of_parents(in_top)
    edge = np.flatnonzero(at_edge)
    edge = edge[np.argsort(rank[edge])]
    part = np.full(len(subtree), MOST_PARTS, np.int8)
    part[edge] = _shares(subtree, edge)
    levels.of_parents(part, inherit=~(in_top | at_edge))

    def cuts(parts: int) -> int:
        return int(np.count_nonzero(np.diff(part // (MOST_PARTS // parts))))

    # Where subtrees are interleaved in memory, many parts would leave only short runs.
    parts, most_cuts = parts_for(levels.size), max(2 * cuts(2), len(part) // _USUAL_RUN)
    while cuts(parts) > most_cuts:
        parts //= 2
    part //= MOST_PARTS // parts
    return (np.cumsum(np.bincount(part) > 0, dtype=np.int8) - 1)[part], at_edge


def _mark_long(links: NDArray[np.bool_], begins: NDArray[np.bool_]) -> None:
    """Begin a run at both ends of each long chain. `links[i]` ties infoset `i` to the last."""
    ends = np.append(np.flatnonzero(~links), len(links))
    long = np.flatnonzero(np.diff(ends) >= _LEAST_CHAIN)
    begins[ends[long]] = begins[ends[long + 1]] = True


def walk_of(size: int, table: Ints, parent: Ints, rank: Ints | None, most_lanes: int) -> Walk:
    """The arguments are the fields of `Groups`. Without `rank`, the tree is not cut."""
    bases, counts, widths, _ = table[::-1].T
    lanes = min(most_lanes, MOST_LANES) if size >= LEAST_RUN * widths.sum() else 1
    parents, count, group_starts = _from_the_leaves(table, parent), len(parent), starts_of(counts)
    part, at_edge = np.zeros(count, np.int8), np.zeros(count, bool)
    if parts_for(size) and rank is not None:
        divided = _divide(_Levels(size, table, parents), _from_the_leaves(table, rank))
        part, at_edge = divided if divided[0][-1] > 1 else (part, at_edge)

    numbers, first_sender = np.arange(count, dtype=np.int32), np.full(size, count, np.int32)
    np.minimum.at(first_sender, parents[:-1], numbers[:-1])
    opens, has_children = first_sender[parents] == numbers, first_sender < count

    begins = np.ones(count + 1, bool)
    begins[1:-1] = (part[1:] != part[:-1]) | (at_edge[1:] != at_edge[:-1])
    begins[group_starts] = True
    steps = np.where(begins[:-1], -1, np.diff(parents, prepend=parents[:1]))
    links = {ADJACENT: (steps == 1) & (opens == np.roll(opens, 1)), SHARED: steps == 0}
    for linked in links.values() if lanes > 1 else ():
        _mark_long(linked, begins)
    at = np.flatnonzero(begins)
    at, lengths, kinds = at[:-1], np.diff(at), np.full(len(at) - 1, LISTED)
    for kind, linked in links.items() if lanes > 1 else ():
        kinds[np.logical_and.reduceat(linked | begins[:-1], at)] = kind

    is_listed, has_slot = kinds == LISTED, at_edge[at] | (at == count - 1)
    chosen = is_listed.repeat(lengths)
    slots, group = (
        starts_of(lengths * has_slot, first=1),
        group_starts.searchsorted(at, "right") - 1,
    )
    columns = Run(
        start=bases[group] + at - group_starts[group],
        length=lengths,
        stride=counts[group],
        width=widths[group],
        kind=kinds,
        parent=np.where(is_listed, starts_of(lengths * is_listed)[:-1], parents[at]),
        opens=opens[at],
        slot=slots[:-1] * has_slot,
    )
    runs, top = np.stack(columns, axis=1, dtype=np.uint32, casting="unsafe"), int(part[-1])
    owner, in_top = part[at], (part[at] == top) | at_edge[at]
    top_runs = runs[in_top]
    top_runs[at_edge[at][in_top], Run._fields.index("width")] = 0
    upward = np.argsort(owner, kind="stable")[: np.count_nonzero(owner < top)]
    starts, room = starts_of(np.bincount(owner)), int(widths.max()) + MOST_LANES
    return Walk(
        lanes,
        top,
        np.concatenate((runs[upward], top_runs)),
        np.append(starts[:-1], len(upward) + len(top_runs)),
        runs[np.lexsort((-group, owner))],
        starts,
        np.append(parents[chosen], np.zeros(MOST_LANES, np.int32)),  # Read a vector at a time.
        opens[chosen],
        np.append(np.packbits(has_children, bitorder="little"), np.uint8(0)),
        int(slots[-1]),
        room,
        room * (top + 1),
    )
