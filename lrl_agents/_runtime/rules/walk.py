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
_LEAST_CHAIN = 32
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


def _divide(size: int, table: Ints, parent: Ints, rank: Ints) -> tuple[Any, NDArray[np.bool_]]:
    """For the infosets from the leaves up: the part of each, and whether its parent is outside."""
    groups = [
        (slice(base, base + width * count), width, parent[first : first + count])
        for base, count, width, first in table[::-1].tolist()
    ]
    by_entry, by_group = np.zeros(size, np.int32), []
    for entries, width, parents in groups:
        by_group.append(width + by_entry[entries].reshape(width, -1).sum(axis=0, dtype=np.int32))
        np.add.at(by_entry, parents, by_group[-1])
    subtree, ends = np.concatenate(by_group), starts_of(table[::-1, 1])

    # The top takes the largest subtrees' roots, for as long as it stays small.
    bits = np.frexp(subtree.astype(np.float32))[1]
    held = np.bincount(bits, np.repeat(table[::-1, 2], table[::-1, 1]))[::-1].cumsum()[::-1]
    in_top = (held <= _TOP_SHARE * size)[bits]
    in_top[-1] = True
    for (entries, width, _), start, stop in zip(groups, ends, ends[1:], strict=False):
        by_entry[entries].reshape(width, -1)[:] = in_top[start:stop]
    at_edge = ~in_top & np.concatenate([by_entry[parents] > 0 for *_, parents in groups])

    # Like subtrees side by side are the hands at one public node. Cutting there shortens runs.
    edge = np.flatnonzero(at_edge)
    edge = edge[np.argsort(_from_the_leaves(table, rank)[edge])]
    new = (np.diff(subtree[edge], prepend=0) != 0) | (np.diff(edge, prepend=0) != 1)
    since_new = np.arange(len(edge)) - np.flatnonzero(new)[new.cumsum() - 1]
    new = since_new % _MOST_UNCUT == 0
    bundles = np.add.reduceat(subtree[edge], np.flatnonzero(new))
    middles = (bundles.cumsum() - bundles / 2) / bundles.sum()
    used, numbers = np.unique((middles * parts_for(size)).astype(int), return_inverse=True)
    part = np.full(len(subtree), len(used), np.int8)
    part[edge] = numbers[new.cumsum() - 1]
    for (entries, width, parents), start, stop in zip(
        groups[::-1], ends[-2::-1], ends[::-1], strict=False
    ):
        own = part[start:stop]
        np.copyto(own, by_entry[parents], where=~(at_edge | in_top)[start:stop], casting="unsafe")
        by_entry[entries].reshape(width, -1)[:] = own
    return part, at_edge


def _mark_long(links: NDArray[np.bool_], begins: NDArray[np.bool_]) -> None:
    """Begin a run at both ends of each long chain. `links[i]` ties infoset `i` to the last."""
    ends = np.append(np.flatnonzero(~links), len(links))
    long = np.flatnonzero(np.diff(ends) >= _LEAST_CHAIN)
    begins[ends[long]] = begins[ends[long + 1]] = True


def walk_of(size: int, table: Ints, parent: Ints, rank: Ints, most_lanes: int) -> Walk:
    """The arguments are the fields of `Groups`."""
    bases, counts, widths, _ = table[::-1].T
    lanes = min(most_lanes, MOST_LANES) if size >= LEAST_RUN * widths.sum() else 1
    parents, count, group_starts = _from_the_leaves(table, parent), len(parent), starts_of(counts)
    part, at_edge = np.zeros(count, np.int8), np.zeros(count, bool)
    if parts_for(size) and (divided := _divide(size, table, parent, rank))[0][-1] > 1:
        part, at_edge = divided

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
