"""A public tree's payoffs on a GPU: all leaves and hands at once, by their endings' `Formula`."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime.device.row_sums import RowSums, as_indices, gather
from lrl_agents._support.arrays import Floats, Ints, spans
from lrl_agents.games.public_tree.endings import Ending, Formula
from lrl_agents.games.public_tree.tree import PublicTree, groups

_TERMS_AT_ONCE = 16
_BITS = 60  # Of a leaf's whole reach, which leaves room for a formula's partial sums.


def _stacked(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Padded with zeros to one shape."""
    shape = np.max([each.shape for each in arrays], axis=0)
    stack = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for padded, array in zip(stack, arrays, strict=True):
        padded[tuple(map(slice, array.shape))] = array
    return stack


def _in_runs(
    tree: PublicTree, player: int, ending: Ending, deals: list[int], formula: Formula
) -> Formula:
    """`formula`, with hands counted by their places in the runs of these deals."""
    assert deals[player] >= 0, "In poker and dice, everyone moves before a leaf."
    runs = [tree.places(ending.hands[i], i, deal) for i, deal in enumerate(deals)]
    own, (weights, places, scale, running) = runs.pop(player), formula
    if running is None:
        places = np.array([run[each] for run, each in zip(runs, places, strict=True)])
    else:
        running = runs[0][running[0]], running[1]

    def by_place(table: NDArray[Any]) -> NDArray[Any]:
        placed = np.zeros((*table.shape[:-1], own.max() + 1), table.dtype)
        placed[..., own] = table
        return placed

    return Formula(by_place(weights), by_place(places), by_place(scale), running)


class _Batch:
    """Leaves whose formulas have one form. Those of one kind have the same formula."""

    def __init__(self, kinds: Sequence[tuple[Formula, Ints]], runs: Ints, factors: Floats) -> None:
        formulas = [each for each, _ in kinds]
        self.leaves = np.concatenate([leaves for _, leaves in kinds])
        self._kind = as_indices(np.repeat(np.arange(len(kinds)), [len(k[1]) for k in kinds]))
        self._runs = [as_indices(own[:, None]) for own in runs[self.leaves].T]
        self._factors = factors[self.leaves, None]
        self._weights = np.ascontiguousarray(_stacked([f.weights for f in formulas]).swapaxes(0, 1))
        self._places = as_indices(_stacked([f.places for f in formulas]).transpose(2, 1, 0, 3))
        self._scales = _stacked([each.scale for each in formulas])
        running = [each.running for each in formulas if each.running is not None]
        self._running = [_stacked(each) for each in zip(*running, strict=True)]

    def _sum(self, weights: Any, sources: Sequence[Any], runs: Sequence[Any]) -> Any:
        def add(total: Any, term: Any) -> tuple[Any, None]:
            product = gather(term[0], self._kind)
            for source, run, places in zip(sources, runs, term[1], strict=True):
                product *= gather(source, run + gather(places, self._kind))
            return total + product, None

        nothing = jnp.zeros((len(self._kind), weights.shape[-1]), weights.dtype)
        return jax.lax.scan(add, nothing, (weights, self._places), unroll=_TERMS_AT_ONCE)[0]

    def _sum_running(self, strategy: Any) -> Any:
        """In whole units, so that sums which should tie do. Regret matching would magnify noise."""
        places, weights = (gather(each, self._kind) for each in self._running)
        reach = weights * gather(strategy, self._runs[0] + places)
        bits = jnp.frexp(1.1 * reach.sum(axis=1, keepdims=True))[1]
        unit = jnp.ldexp(1.0, jnp.maximum(bits - _BITS, -1000))
        sums = jnp.cumsum(jnp.round(reach / unit).astype(jnp.int64), axis=1)
        where = [sums.ravel()], [sums.shape[1] * jnp.arange(len(sums))[:, None]]
        fractions, wholes = np.modf(self._weights)
        total = self._sum(wholes.astype(np.int64), *where)
        return unit * (total + self._sum(fractions, *where) if fractions.any() else total)

    def __call__(self, others: Sequence[Any]) -> Any:
        """The payoffs, with a row for each leaf and a column for each hand."""
        if self._running:
            sums = self._sum_running(others[0])
        else:
            sums = self._sum(self._weights, others, self._runs)
        return self._factors * sums * gather(self._scales, self._kind)


class PlayerUtility:
    """One player's utility vector, from everyone's strategies. The arrays are by leaf."""

    def __init__(
        self, tree: PublicTree, endings: Sequence[Ending], leaves: Sequence[Any], player: int
    ) -> None:
        ending, moves, stake, bonus = leaves
        keys = np.column_stack((ending, tree.deal_of(moves)))
        runs = np.delete(tree.run_start[moves], player, axis=1)
        self._player, self._batches = player, []
        for scored, factors in ((True, stake), (False, bonus[:, player])):
            paying, forms = np.flatnonzero(factors), dict[bool, list[Any]]()
            for (number, *deals), own in groups(keys[paying]):
                formula = endings[number].formula(player, scored)
                formula = _in_runs(tree, player, endings[number], deals, formula)
                forms.setdefault(formula.running is None, []).append((formula, paying[own]))
            self._batches += [_Batch(kinds, runs, factors) for kinds in forms.values()]

        nodes, self._hands = tree.nodes[player], int(tree.size.max(initial=1))
        own_moves = np.append(0, spans(tree.first_move[nodes], tree.width[nodes]))
        sizes = np.append(1, tree.size[nodes].repeat(tree.width[nodes]))
        paid = np.concatenate([batch.leaves for batch in self._batches] or [np.zeros(0, int)])
        rows = np.searchsorted(own_moves, moves[paid, player])
        self._by_move = RowSums(rows, len(own_moves), self._hands)
        self._cells = np.empty(sizes.sum(), np.int32)
        cells = spans(self._hands * np.arange(len(sizes)), sizes)
        self._cells[spans(tree.run_start[own_moves], sizes)] = as_indices(cells)

    def __call__(self, strategies: Sequence[Any]) -> Any:
        others = [*strategies[: self._player], *strategies[self._player + 1 :]]
        paid = [batch(others) for batch in self._batches]
        if not paid:
            return jnp.zeros(len(self._cells))
        wide = [jnp.pad(each, ((0, 0), (0, self._hands - each.shape[1]))) for each in paid]
        return gather(self._by_move(jnp.concatenate(wide)).ravel(), self._cells)
