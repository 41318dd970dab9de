"""Reduced plans: an action at each infoset that the plan's own actions lead to.

In sequence form these are the treeplex's vectors of zeros and ones.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents.sets.treeplex import Treeplex

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def list_plans(tree: Treeplex) -> "csr_array":
    """A row for each plan. Check `tree.log_pure_strategies` first."""
    from scipy.sparse import csr_array

    below = np.ones(tree.dimension, np.int64)  # How many ways there are to go on from a sequence.
    for j in reversed(range(tree.num_infosets)):
        below[tree.parents[j]] *= below[tree.starts[j] : tree.starts[j + 1]].sum()
    # For each sequence, the plans that have it, and each one's number among those ways.
    plans, numbers = [np.arange(below[0])], [np.arange(below[0])]
    for j, parent in enumerate(tree.parents.tolist()):
        firsts = starts_of(below[tree.starts[j] : tree.starts[j + 1]])
        numbers[parent], here = np.divmod(numbers[parent], firsts[-1])
        order = np.argsort(here, kind="stable")
        cuts = np.searchsorted(here[order], firsts[1:-1])
        plans += np.split(plans[parent][order], cuts)
        numbers += map(np.subtract, np.split(here[order], cuts), firsts[:-1])
    rows, columns = np.concatenate(plans), np.repeat(tree.declared_order, [*map(len, plans)])
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(below[0], tree.dimension))


def draw_plans(tree: Treeplex, strategies: Floats, rng: np.random.Generator) -> NDArray[np.bool_]:
    """One plan from each row of `strategies`."""
    plans = np.ones(strategies.shape, bool)
    for entries, (width, count), parents in tree.groups.blocks()[1:]:
        upper = strategies[:, entries].reshape(-1, width, count).cumsum(axis=1)
        mark = (1 - rng.random((len(upper), 1, count))) * upper[:, -1:]
        chosen = (upper < mark).sum(axis=1, keepdims=True) == np.arange(width)[:, None]
        plans[:, entries] = (chosen & plans[:, None, parents]).reshape(len(plans), width * count)
    return plans


def actions_of(tree: Treeplex, plans: NDArray[np.bool_]) -> Ints:
    """For each plan and infoset, the place of its action among the legal ones, or -1."""
    places = np.arange(1, tree.dimension) - np.repeat(tree.starts[:-1], tree.widths)
    marked = np.where(plans[:, tree.declared_order[1:]], places, -1)
    return np.maximum.reduceat(marked, tree.starts[:-1] - 1, axis=1) if places.size else marked


def behavior_in(tree: Treeplex, strategy: Floats) -> Floats:
    """It takes the first action wherever it never gets to, so that a plan is deterministic."""
    firsts = tree.declared_order[tree.starts[:-1]]
    weights = np.maximum(strategy, 0.0)
    weights[firsts] += tree.sum_actions(weights)[firsts] == 0
    return tree.normalize(weights)
