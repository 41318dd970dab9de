"""The sequence-form strategy set of a player with perfect recall."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine
from lrl_agents._runtime.rules.vocabulary import Groups, Value, has_kernels
from lrl_agents._support.arrays import Floats, Ints, frozen, index_type, spans, starts_of
from lrl_agents.errors import InputError
from lrl_agents.sets import passes, treeplex_models
from lrl_agents.sets.quadratic_model import QuadraticModel
from lrl_agents.sets.solvers.newton import Newton
from lrl_agents.sets.standard import LinearConstraints
from lrl_agents.sets.tree_direction import direction
from lrl_agents.sets.tree_passes import TreePasses
from lrl_agents.sets.tree_proximal import proximal_step

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def _depths(parent_infoset: Ints) -> Ints:
    """Each infoset's number of ancestors, by pointer jumping. A root's parent is -1."""
    ancestor = np.append(parent_infoset, parent_infoset.dtype.type(-1))
    depth = (ancestor >= 0).astype(ancestor.dtype)
    while ancestor.max() >= 0:
        depth += depth[ancestor]
        ancestor = ancestor[ancestor]
    return depth[:-1]


def _grouped(parents: Ints, widths: Ints, order: Ints | None) -> tuple[Ints, Ints, Ints]:
    """The infosets by depth, then by width, then as in `order`.

    With them come their places in `order`, and where each group starts.
    """
    owner = np.repeat(np.arange(-1, len(widths), dtype=widths.dtype), np.append(1, widths))
    kinds = _depths(owner[parents]) * np.int64(widths.max(initial=0) + 1) + widths
    kinds = kinds.astype(np.min_scalar_type(kinds.max(initial=0)))  # Narrow keys sort by radix.
    rank = np.argsort(kinds if order is None else kinds[order], kind="stable").astype(widths.dtype)
    order = rank if order is None else order[rank]
    kinds = kinds[order]
    return order, rank, np.flatnonzero(np.append(len(kinds) > 0, kinds[1:] != kinds[:-1]))


class Treeplex(TreePasses):
    """Vectors with `x[0] = 1` in which each infoset's sequences sum to its parent sequence.

    The constructor numbers sequences in *declared order*: 0 is the empty sequence, then come the
    actions of infoset 0, those of infoset 1, and so on. Infoset `j` has `widths[j]` actions and
    follows the sequence `parents[j]`, which must be declared before it.

    Vectors are stored in another order, chosen for speed. Index them with `sequences(j)` and
    `parent(j)`, or take `vector[treeplex.declared_order]`. Infosets of one depth and width are
    stored side by side, in declared order, or in that of the list `order` of all the infosets.
    """

    declared_order: Ints
    has_proximal_oracle = True

    def __init__(
        self, parents: ArrayLike, widths: ArrayLike, order: ArrayLike | None = None
    ) -> None:
        self.parents, self.widths = _checked(parents, widths)
        index = self.widths.dtype
        self.starts = frozen(starts_of(self.widths, first=1).astype(index, copy=False))
        """The declared number of each infoset's first sequence, and then `dimension`."""
        self.num_infosets = len(self.widths)
        self.dimension = int(self.starts[-1])
        self._reordered = order is not None
        order = None if order is None else _checked_order(order, self.num_infosets)
        order, rank, firsts = _grouped(self.parents, self.widths, order)
        counts = np.diff(firsts, append=self.num_infosets)
        group_widths = self.widths[order[firsts]]
        bases = starts_of(counts * group_widths, first=1)[:-1]

        first_action, stride = np.zeros((2, self.num_infosets + 1), index)
        first_action[1:][order] = spans(bases.astype(index), counts)
        stride[1:][order] = np.repeat(counts.astype(index), counts)
        self.declared_order = spans(first_action, np.append(index.type(1), self.widths), stride)
        rows = np.column_stack((bases, counts, group_widths, firsts))
        table = np.vstack(([0, 1, 1, self.num_infosets], rows), dtype=np.int64)
        parent = np.zeros(self.num_infosets + 1, np.uint32)
        parent[:-1] = self.declared_order[self.parents[order]]
        for indices in (self.parents, self.widths, self.declared_order, table, parent):
            frozen(indices)
        self.groups = Groups(self.dimension, table, parent, np.append(rank, index.type(0)))
        self.layout = passes.Layout(self.dimension, len(counts), table[1:].ravel(), parent[:-1])

    @classmethod
    @lru_cache(maxsize=256)
    def simplex(cls, actions: int) -> "Treeplex":
        """One infoset. A vector is `[1, p_0, ..., p_(actions-1)]`."""
        return cls([0], [actions])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.parents, self.widths, self.stored_infosets())

    def stored_infosets(self) -> Ints | None:
        """An `order` that gives this treeplex again, or None if it was given none."""
        return np.argsort(self.declared_order[self.starts[:-1]]) if self._reordered else None

    def __repr__(self) -> str:
        return f"<Treeplex of {self.num_infosets} infosets and {self.dimension} sequences>"

    def sequences(self, infoset: int) -> Ints:
        """Where a vector stores the actions of `infoset`."""
        return self.declared_order[self.starts[infoset] : self.starts[infoset + 1]]

    def parent(self, infoset: int) -> int:
        """Where a vector stores the sequence that leads to `infoset`."""
        return int(self.declared_order[self.parents[infoset]])

    def constraints(self) -> "csr_array":
        """The matrix `E` of `E x = (1, 0, ..., 0)`. Row `j + 1` is infoset `j`."""
        from scipy.sparse import csr_array

        infosets = np.arange(1, self.num_infosets + 1)
        rows = np.concatenate(([0], np.repeat(infosets, self.widths), infosets))
        columns = np.concatenate((self.declared_order, self.declared_order[self.parents]))
        signs = np.repeat([1.0, -1.0], [self.dimension, self.num_infosets])
        return csr_array((signs, (rows, columns)), shape=(self.num_infosets + 1, self.dimension))

    def uniform(self) -> Floats:
        """The action probabilities of uniform play."""
        _, counts, widths, _ = self.groups.table.T
        return np.repeat(1 / widths, counts * widths)

    @cached_property
    def _center(self) -> Floats:
        return self.sequence_form(self.uniform())

    def center(self) -> Floats:
        """Uniform play at every infoset."""
        return self._center.copy()

    def random_point(self, rng: np.random.Generator) -> Floats:
        """Each infoset's probabilities are uniform on its simplex."""
        weights = self.from_declared(rng.standard_exponential(self.dimension))
        return self.sequence_form(self.normalize(weights))

    @cached_property
    def log_pure_strategies(self) -> float:
        """The logarithm of their number."""
        return float(self.log_partition(self.zeros()))

    def _subtree_sizes(self) -> Floats:
        return self.subtree_sums(np.ones(self.dimension))

    def interior(self) -> Floats:
        """The maximiser of `Σ log x`: each action in proportion to the sequences it leads to."""
        return self.sequence_form(self.normalize(self._subtree_sizes()))

    def linear_constraints(self) -> LinearConstraints:
        rows, size = self.constraints()[1:], self.dimension - 1
        box = LinearConstraints.box(np.zeros(size), np.full(size, np.inf))
        return box._replace(a_eq=rows[:, 1:], b_eq=-rows[:, [0]].toarray().ravel())

    def _newton(self, lifted: bool) -> Newton:
        start = Newton.at(self.interior())
        return Newton(partial(direction, self, lifted), start, "newton" if lifted else None)

    def newton(self) -> Newton:
        return self._newton(lifted=True)

    def barrier_newton(self) -> Newton:
        return self._newton(lifted=False)

    def bind_proximal(self, model: QuadraticModel, lifted: bool) -> Routine:
        return treeplex_models.bind_proximal(self.layout, self._subtree_sizes(), model, lifted)

    def model_step(
        self, point: Value, curvature: Value, slope: Value, lifted: bool, memory: Sequence[Value]
    ) -> tuple[Value, tuple[Value, ...]]:
        if memory or has_kernels():
            return super().model_step(point, curvature, slope, lifted, memory)
        return proximal_step(self, lifted, point, curvature, slope), ()

    def violation(self, strategy: Floats, slack: Floats | float = 0.0) -> float:
        declared = strategy[self.declared_order]
        excess = np.add.reduceat(declared, self.starts[:-1]) - declared[self.parents]
        worst = max(abs(declared[0] - 1), -declared.min(), np.abs(excess).max(initial=0))
        return float(max(worst - np.max(slack), 0.0))


def _checked(parents: ArrayLike, widths: ArrayLike) -> tuple[Ints, Ints]:
    parents, widths = np.asarray(parents), np.asarray(widths)
    if parents.ndim != 1 or parents.shape != widths.shape:
        raise InputError("parents and widths must be two lists of the same length.")
    if parents.size and not (parents.dtype.kind in "iu" and widths.dtype.kind in "iu"):
        raise InputError("parents and widths must hold whole numbers.")
    if (widths < 1).any():
        raise InputError("Every infoset needs at least one action.")
    starts = starts_of(widths, first=1)
    if ((parents < 0) | (parents >= starts[:-1])).any():
        raise InputError("Each infoset's parent sequence must be declared before it.")
    index = index_type(int(starts[-1]))
    return parents.astype(index), widths.astype(index)


def _checked_order(order: ArrayLike, infosets: int) -> Ints:
    order, seen = np.asarray(order), np.zeros(infosets, bool)
    if order.shape == (infosets,) and order.dtype.kind in "iu":
        seen[order[(order >= 0) & (order < infosets)]] = True
    if order.shape != (infosets,) or not seen.all():
        raise InputError("order must list each infoset's number once.")
    return order if infosets else np.zeros(0, np.int64)
