"""The strategy that weighted trigger deviations leave unchanged.

Think of probability as flowing. A trigger with the weight `λ` and the continuation `q` takes
`λ x[s]` from each sequence `s` at or below it, and gives `λ q[s] x[trigger]` to each one in its
subtree. At the fixed point, each sequence gets what it loses.

So what the triggers above an infoset give to its actions is passed on by the infoset's own
triggers, as in a Markov chain, until a trigger above takes it away. Where it is then does not
depend on `x`, and is found for all infosets at once. The rest is a pass from the root down.

Nothing is ever subtracted, so each entry is accurate to rounding, however small the weights.
"""

import math
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value, at_root, while_loop
from lrl_agents._support.arrays import Ints
from lrl_agents.errors import InputError
from lrl_agents.sets.treeplex import Treeplex
from lrl_agents.sets.triggers import Triggers, triggers_of

MAX_STEPS = 2_000_000_000
# A trigger of this weight lies above everything, and leads to uniform play. With it, a reducible
# chain and an infoset that is never reached have one answer too.
_LEAK = 1e-140
_LEAST_REACH = 1e-100  # Keeps products from turning subnormal, which is slow.
# A band of levels is passed over once for each of them. More bands would take long to compile.
_LEVELS_IN_BAND, _MOST_BANDS = 8, 16


class _Bins:
    """Sums terms by the sequence that they belong to."""

    def __init__(self, sequences: Ints, size: int) -> None:
        filled, counts = np.unique(sequences, return_counts=True)
        self._bins = bins = Treeplex(np.zeros_like(counts), counts)
        self._firsts = np.zeros(size, int)
        self._firsts[filled] = bins.declared_order[bins.starts[:-1]]
        self._order = np.argsort(sequences, kind="stable")

    def arranged(self, by_term: Ints) -> Ints:
        """A vector for `sums`, with a spare 0 in front."""
        return self._bins.from_declared(np.append(0, by_term[self._order])).astype(int)

    def sums(self, terms: Value) -> Value:
        return self._bins.sum_actions(at_root(0.0, terms))[self._firsts]


class _Chains:
    """A square matrix of rates for each infoset, with a row and a column for each action.

    Actions are eliminated in turn, as in Gauss-Jordan. An eliminated action's column changes its
    meaning from moving to that action to ending there, so no second matrix is needed.
    """

    def __init__(self, triggers: Triggers, entries: Ints) -> None:
        """`entries` are those of the deviations that lead from an action to one of its infoset."""
        tree = self._tree = triggers.tree
        self._picks = tree.from_declared(np.append(0, triggers.picks)).astype(int)
        rows, columns = triggers.source[entries], triggers.target[entries]
        self._columns = _Bins(columns, tree.dimension)
        self._entries, self._row, column = map(self._columns.arranged, (entries, rows, columns))
        first, last = tree.starts[:-1], tree.starts[1:] - 1
        following = np.arange(1, tree.dimension + 1)
        following[0], following[last] = 0, first
        places = tree.declared_order
        following = tree.from_declared(places[following]).astype(int)
        first = tree.from_declared(np.append(0, places[first].repeat(tree.widths))).astype(int)
        keys = self._row * tree.dimension + column
        order = np.argsort(keys)

        def cell(row: Ints, column: Ints) -> Ints:
            return order[keys.searchsorted(row * tree.dimension + column, sorter=order)]

        sequences = np.arange(tree.dimension)
        self._is_first, self._top_row = first == sequences, cell(first, sequences)
        self._width = np.bincount(self._row)[self._row]
        # Each step moves every action up a place, so that the pivot is always the first.
        row, self._next_column = following[self._row], following[column]
        self._moved, self._to_pivot = cell(row, self._next_column), cell(row, first[row])
        self._keeps = ~(self._is_first[row] | self._is_first[self._next_column])
        self._is_pivot = self._is_first[row]

    def endings(self, flows: Value) -> Value:
        """From each row, the chance of being at each column when a trigger above ends the chain."""
        taken = self._tree.at_parent(self._tree.fold_down(np.add, _LEAK, flows[self._picks]))

        def eliminate(state: tuple[Value, Value]) -> tuple[Value, Value]:
            done, rates = state
            pivot = self._tree.normalize(np.where(self._is_first, taken, rates[self._top_row]))
            through = np.where(self._is_pivot, 1.0, rates[self._to_pivot])
            passed_on = rates[self._moved] * self._keeps + through * pivot[self._next_column]
            return done + 1, np.where(done < self._width, passed_on, rates)

        steps = int(self._width.max())
        return while_loop(lambda state: state[0] < steps, eliminate, (0, flows[self._entries]))[1]

    def after(self, endings: Value, arrivals: Value) -> Value:
        return self._columns.sums(endings * arrivals[self._row])


class _Band(NamedTuple):
    """Some levels of the tree, and what their sequences are given by triggers above them."""

    levels: int
    bins: _Bins
    entries: Ints


class FixedPoint:
    def __init__(self, tree: Treeplex, coarse: bool) -> None:
        widths = tree.widths.astype(float)
        if not coarse and (steps := widths.max(initial=0) * (widths @ widths)) > MAX_STEPS:
            raise InputError(
                f"The chains at a player's infosets may take {MAX_STEPS:,} steps a round, and "
                f"this player's would take {steps:,.0f}: one has {widths.max():,.0f} actions."
            )
        triggers = self.triggers = triggers_of(tree, coarse)
        depths = tree.fold_down(np.add, 0.0, np.ones(tree.dimension)).astype(int)
        depth = depths[triggers.target]
        is_own = triggers.is_copy & (depths[triggers.source] == depth)
        self._chains = _Chains(triggers, np.flatnonzero(is_own)) if is_own.any() else None
        self._bands, deepest = [], int(depths.max())
        levels = max(_LEVELS_IN_BAND, math.ceil(deepest / _MOST_BANDS))
        for top in range(0, deepest, levels):
            in_band = (top < depth) & (depth <= top + levels)
            entries = np.flatnonzero(triggers.is_copy & ~is_own & in_band)
            bins = _Bins(triggers.target[entries], tree.dimension)
            self._bands.append(_Band(min(levels, deepest - top), bins, bins.arranged(entries)))

    def __call__(self, flows: Value) -> Value:
        """`flows` is a point of the triggers' `deviations`."""
        tree, chains = self.triggers.tree, self._chains
        endings = chains.endings(flows) if chains else None

        def settle(band: _Band, above: Value, strategy: Value) -> tuple[Value, Value]:
            given, sources = flows[band.entries], self.triggers.source[band.entries]

            def one_more_level(state: tuple[Value, ...]) -> tuple[Value, ...]:
                done, _, x = state
                arrivals = above + band.bins.sums(given * x[sources])
                behavior = tree.normalize(chains.after(endings, arrivals) if chains else arrivals)
                return done + 1, arrivals, np.maximum(tree.sequence_form(behavior), _LEAST_REACH)

            first = 0, above, strategy
            return while_loop(lambda state: state[0] < band.levels, one_more_level, first)[1:]

        arrivals, strategy = np.full(tree.dimension, _LEAK), tree.center()
        for band in self._bands:
            arrivals, strategy = settle(band, arrivals, strategy)
        return strategy
