"""A player's trigger deviations, as one treeplex.

A *trigger* is a sequence `τ`. The player obeys until it is told to play `τ`, and from that infoset
on plays a *continuation* `q` of its own. That turns the strategy `x` into

    φ(x)[s] = x[s] [s is not at or below τ] + x[τ] q[s].

A *coarse* trigger is an infoset, where the player leaves before it hears the advice.
"""

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Ints, spans, starts_of
from lrl_agents.errors import InputError
from lrl_agents.sets.treeplex import Treeplex

MAX_ENTRIES = 10_000_000


def _on_paths(tree: Treeplex, own: Ints) -> Ints:
    """For each infoset, the sum of `own` over it and the infosets above it."""
    by_sequence = tree.from_declared(np.append(0, np.repeat(own, tree.widths)))
    totals = tree.fold_down(np.add, 0.0, by_sequence)
    return totals[tree.declared_order[tree.starts[:-1]]].astype(np.int64)


class Triggers:
    """The mixtures of deviations are the treeplex `deviations`. Its first infoset picks a trigger,
    and below each pick lies a copy of the subtree of that trigger's infoset.

    Its entries are described by vectors of places in `tree`. `source` is the sequence that sets the
    trigger off. `target` is the sequence that an entry copies, or for a pick the trigger itself.
    """

    def __init__(self, tree: Treeplex, coarse: bool) -> None:
        self.tree, self.coarse = tree, coarse
        own = np.ones(tree.num_infosets, np.int64) if coarse else tree.widths.astype(np.int64)
        copies, picks = _on_paths(tree, own), int(own.sum())
        if (entries := picks + int(copies @ tree.widths)) > MAX_ENTRIES:
            raise InputError(
                f"A player's {'coarse ' * coarse}triggers may have {MAX_ENTRIES:,} sequences in "
                f"all their subtrees, and this player's have {entries:,}."
            )
        # Copy `rank` of an infoset belongs to the trigger with that rank on the path from the root.
        infoset = np.repeat(np.arange(tree.num_infosets), copies)
        rank, widths = spans(np.zeros_like(copies), copies), tree.widths[infoset]
        own_rank = rank - (copies - own)[infoset]
        above = tree.starts.searchsorted(tree.parents, "right") - 1
        firsts = starts_of(copies * tree.widths, first=1 + picks)
        in_first_copy = firsts[above] + tree.parents - tree.starts[above]
        parents = np.where(
            own_rank >= 0,
            starts_of(own, first=1)[infoset] + own_rank,
            in_first_copy[infoset] + rank * tree.widths[above][infoset],
        )
        self.deviations = (
            Treeplex(np.append(0, parents), np.append(picks, widths)) if picks else tree
        )

        def spread(at_picks: Ints, at_copies: Ints) -> Ints:
            declared = np.concatenate(([0], at_picks, at_copies))
            return self.deviations.from_declared(declared).astype(np.int64)

        triggers = tree.declared_order[tree.parents] if coarse else tree.declared_order[1:]
        copied = tree.declared_order[spans(tree.starts[infoset], widths)]
        self.target = spread(triggers, copied)
        marked = spread(triggers, np.zeros_like(copied))
        self.source = self.deviations.fold_down(np.add, 0.0, marked).astype(np.int64)
        self.is_pick = spread(np.ones(picks, int), np.zeros_like(copied)) > 0
        # A deviation gives up the advised action's advantage. A coarse one has heard no advice.
        self._signs = np.where(self.is_pick, 0.0 if coarse else -1.0, self.target > 0)

    def gains(self, strategy: Value, utility: Value) -> Value:
        """The vector whose product with a deviation `φ` is `<utility, φ(strategy) - strategy>`."""
        advantages = self.tree.lifted_utility(self.tree.normalize(strategy), utility)
        return strategy[self.source] * advantages[self.target] * self._signs


def triggers_of(tree: Treeplex, coarse: bool) -> Triggers:
    return tree.remembered((Triggers, coarse), lambda: Triggers(tree, coarse))
