"""Simplexes, and products of sets."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, starts_of
from lrl_agents.errors import InputError, whole_number
from lrl_agents.sets.base import joint_declared_order
from lrl_agents.sets.box import Box, StandardBox
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.oracle_set import OracleSet, as_set
from lrl_agents.sets.polytope import Polytope
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.treeplex import Treeplex


class Simplex(EmbeddedSet):
    """The probability vectors over `actions` actions."""

    def __init__(self, actions: int) -> None:
        count = whole_number("actions", actions, 1)
        super().__init__(Treeplex.simplex(count), np.arange(count), np.zeros(count))


def _side_by_side(trees: Sequence[Treeplex]) -> EmbeddedSet:
    """The treeplex with all these as subtrees of its root."""
    starts = starts_of([tree.dimension - 1 for tree in trees])[:-1]
    pairs = list(zip(trees, starts, strict=True))
    parents = np.concatenate([tree.parents + start * (tree.parents > 0) for tree, start in pairs])
    whole = Treeplex(parents, np.concatenate([tree.widths for tree in trees]))
    index = np.empty(whole.dimension - 1, dtype=np.int64)
    index[whole.declared_order[1:] - 1] = np.concatenate(
        [start + tree.declared_order[1:] - 1 for tree, start in pairs]
    )
    return EmbeddedSet(whole, index, np.zeros(len(index)))


def _combined(parts: Sequence[StandardSet]) -> EmbeddedSet:
    """The product of the parts' entries after 0, as the most structured set that it can be."""
    trees = [part for part in parts if isinstance(part, Treeplex)]
    cuts = starts_of([part.dimension - 1 for part in parts])
    if len(trees) == len(parts) or not cuts[-1]:
        return _side_by_side(trees or [Treeplex([], [])])
    constraints = [part.linear_constraints() for part in parts]
    if all(constraints):
        from scipy.sparse import block_diag

        a_ub, b_ub, a_eq, b_eq, low, high = zip(*constraints, strict=True)
        bounds = np.concatenate(low), np.concatenate(high)
        if all(isinstance(part, StandardBox) for part in parts):
            return Box(*bounds)
        rows = block_diag(a_ub), np.concatenate(b_ub), block_diag(a_eq), np.concatenate(b_eq)
        return Polytope(*rows, *bounds)

    def linear(utility: Floats) -> Floats:
        spans = zip(parts, pairwise(cuts), strict=True)
        return np.concatenate(
            [part.best_response(np.append(0.0, utility[a:b]))[1:] for part, (a, b) in spans]
        )

    return OracleSet(cuts[-1], linear=linear)


class Product(EmbeddedSet):
    """A strategy from each factor, end to end."""

    def __init__(self, *factors: Any) -> None:
        if not factors:
            raise InputError("A product needs at least one set.")
        self.factors = tuple(as_set(factor) for factor in factors)
        self._starts = starts_of([factor.dimension for factor in self.factors])
        embedded = [
            factor
            if isinstance(factor, EmbeddedSet)
            else EmbeddedSet(
                factor.standard, np.arange(1, factor.dimension), np.eye(1, factor.dimension)[0]
            )
            for factor in self.factors
        ]
        index = np.concatenate(
            [each.index + at for each, at in zip(embedded, self._starts, strict=False)]
        )
        offset = np.concatenate([each.offset for each in embedded])
        whole = _combined([each.standard for each in embedded])
        offset[index] += whole.offset
        super().__init__(whole.standard, index[whole.index], offset)
        self.declared_order = joint_declared_order(self.factors)

    def violation(self, strategy: Floats, slack: Floats | float = 0.0) -> float:
        slacks = self.split(np.broadcast_to(slack, self.dimension))
        parts = zip(self.factors, self.split(strategy), slacks, strict=True)
        return max(factor.violation(part, allowed) for factor, part, allowed in parts)

    def split(self, strategy: Floats) -> list[Floats]:
        """Each factor's part of `strategy`."""
        return np.split(strategy, self._starts[1:-1])
