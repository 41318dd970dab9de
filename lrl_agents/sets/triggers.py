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

MAX_SEQUENCES = 10_000_000


def _on_paths(tree: Treeplex, own: Ints) -> Ints:
    """For each infoset, the sum of `own` over it and the infosets above it."""
    by_sequence = tree.from_declared(np.append(0, np.repeat(own, tree.widths)))
    totals = tree.fold_down(np.add, 0.0, by_sequence)
    return totals[tree.declared_order[tree.starts[:-1]]].astype(np.int64)


def _own_triggers(tree: Treeplex, coarse: bool) -> Ints:
    return np.ones(tree.num_infosets, np.int64) if coarse else tree.widths.astype(np.int64)


def checked_size(tree: Treeplex, coarse: bool) -> int:
    """The number of sequences in all the triggers' subtrees, unless it is too large."""
    size = tree.dimension - 1
    if size <= MAX_SEQUENCES:
        size = int(_on_paths(tree, _own_triggers(tree, coarse)) @ tree.widths)
    if size > MAX_SEQUENCES:
        raise InputError(
            f"The subtrees of a player's {'coarse ' * coarse}triggers may have {MAX_SEQUENCES:,} "
            f"sequences in all, and this player's have at least {size:,}."
        )
    return size


class Triggers:
    """In the treeplex `deviations`, each trigger has a root infoset that skips it or *picks* it.
    Below the pick lies a copy of the subtree of the trigger's infoset, for the continuation.

    Its entries are described by places in `tree`. `source` is the sequence that sets the trigger
    off. `target` is the sequence that an entry copies, or for a pick the source. A skip has zeros.
    """

    def __init__(self, tree: Treeplex, coarse: bool) -> None:
        checked_size(tree, coarse)
        self.tree, self.coarse = tree, coarse
        own = _own_triggers(tree, coarse)
        copies, count = _on_paths(tree, own), int(own.sum())
        # Copy `rank` of an infoset belongs to the trigger with that rank on the path from the root.
        infoset = np.repeat(np.arange(tree.num_infosets), copies)
        rank, widths = spans(np.zeros_like(copies), copies), tree.widths[infoset]
        own_rank = rank - (copies - own)[infoset]
        above = tree.starts.searchsorted(tree.parents, "right") - 1
        firsts = starts_of(copies * tree.widths, first=1 + 2 * count)
        in_first_copy = firsts[above] + tree.parents - tree.starts[above]
        parents = np.where(
            own_rank >= 0,
            2 * (starts_of(own, first=1)[infoset] + own_rank),
            in_first_copy[infoset] + rank * tree.widths[above][infoset],
        )
        roots = np.zeros(count, np.int64)
        self.deviations = Treeplex(np.append(roots, parents), np.append(roots + 2, widths))
        picks, copied = np.split(self.deviations.declared_order, [1 + 2 * count])
        self.picks = picks[2::2]

        target = np.zeros(self.deviations.dimension, np.int64)
        target[self.picks] = tree.declared_order[tree.parents if coarse else slice(1, None)]
        self.source = self.deviations.fold_down(np.add, 0.0, target).astype(np.int64)
        target[copied] = tree.declared_order[spans(tree.starts[infoset], widths)]
        self.target, self.is_pick = target, np.zeros(len(target), bool)
        self.is_pick[self.picks] = True
        self.is_copy = (target > 0) & ~self.is_pick

    def gains(self, strategy: Value, utility: Value) -> Value:
        """The vector whose product with a deviation `φ` is `<utility, φ(strategy) - strategy>`."""
        advantages = self.tree.lifted_utility(self.tree.normalize(strategy), utility)
        # A pick gives up the advantage of the advised action. A coarse one has heard no advice.
        signs = self.is_copy if self.coarse else self.is_copy - 1.0 * self.is_pick
        return strategy[self.source] * advantages[self.target] * signs

    def best_gain(self, gains: Value) -> Value:
        """The most of `gains` that one trigger gets, with its best continuation."""
        values = self.deviations.best_values(gains)
        return np.where(self.is_pick, values, 0.0).max()


def triggers_of(tree: Treeplex, coarse: bool) -> Triggers:
    return tree.remembered((Triggers, coarse), lambda: Triggers(tree, coarse))
