"""Where the solver keeps one player's numbers.

Each move has a *run* of all the hands of the first deal, padded to whole rows of lanes. Later
deals are cut into *chunks* that fit in a core's cache, and chunk 0 is the rest, the trunk. Regrets
and averages are kept for every run. Reaches and values pass through *slots* of a scratch table:
those of the trunk, and for each thread those of one chunk.
"""

from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.lanes import MOST_LANES
from lrl_agents._support.arrays import Ints, spans, starts_of
from lrl_agents.games.public_tree.tree import PublicTree


class Nodes(NamedTuple):
    """Some nodes of one player, parents first."""

    run: Ints
    slot: Ints
    """The run and the slot of the first action."""
    width: Ints
    parent: Ints
    """The slot that holds the node's reach."""
    target: Ints
    """The slot that takes the node's value."""
    adds: Ints
    """Whether, going up, that slot already holds a value."""


class Layout:
    """A node at the top of a chunk sends its value to an *outbox*, and not to the trunk, so that
    threads can work on different chunks, and the sums keep their order."""

    def __init__(
        self, tree: PublicTree, player: int, last_moves: Ints, chunk_of_deal: Ints, threads: Ints
    ) -> None:
        """`last_moves` are those of the leaves, and `threads` gives each chunk's thread."""
        self.hands = len(tree.hands[0][player])
        self.size = self.hands + -self.hands % MOST_LANES
        own = tree.nodes[player]
        own = own[np.argsort(chunk_of_deal[tree.deal[own]], kind="stable")]
        chunk, width = chunk_of_deal[tree.deal[own]], tree.width[own]
        self.moves = np.append(0, spans(tree.first_move[own], width))
        """By run."""
        runs, first = len(self.moves), starts_of(width, first=1)
        run_of = np.zeros(tree.first_move[-1], dtype=np.int64)
        run_of[self.moves] = np.arange(runs)
        cuts = np.searchsorted(chunk, np.arange(len(threads) + 1))
        self.starts: list[int] = first[cuts].tolist()
        """The first run of each chunk, and then the number of runs."""

        trunk, parent = self.starts[1], run_of[tree.after[own]]
        tops = np.flatnonzero((chunk > 0) & (parent < trunk))
        outboxes, box = np.unique(chunk[tops] * trunk + parent[tops], return_inverse=True)
        target = parent.copy()
        target[tops] = runs + box
        sizes = np.diff(self.starts)
        most, free = sizes[1:].max(initial=0), trunk + len(outboxes)
        self.first_slots: list[int] = [1, *(free + most * threads[1:]).tolist()]
        self.slots = int(free + most * (threads.max() + 1))
        slot = np.r_[0, spans(np.array(self.first_slots), sizes), trunk:free]
        self.slot_of_run = slot[:runs]

        self.paid = np.bincount(run_of[last_moves], minlength=len(slot)) > 0
        """By run, whether a leaf follows it."""
        # An outbox is emptied as if it were a node with one action, below the trunk's own.
        boxes, below = np.arange(runs, len(slot)), outboxes % trunk
        columns = (
            (first[:-1], boxes),
            (width, np.ones_like(boxes)),
            (parent, below),
            (target, below),
        )
        run, widths, parent, target = (np.insert(each, cuts[1], extra) for each, extra in columns)
        adds = np.ones(len(run), dtype=bool)
        adds[len(run) - 1 - np.unique(target[::-1], return_index=True)[1]] = False
        table = run, slot[run], widths, slot[parent], slot[target], adds | self.paid[target]
        ends = np.append(cuts[1], cuts[1:-1] + len(boxes))
        parts = zip(*(np.split(each.astype(np.uint32), ends) for each in table), strict=True)
        self.chunks = [Nodes(*each) for each in parts]
        self.outboxes = self.chunks.pop(1)
