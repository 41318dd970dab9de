"""What a rule can do with a tree: three kinds of fold, and the usual passes written with them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lrl_agents._runtime import Routine
from lrl_agents._runtime.rules import vocabulary
from lrl_agents._runtime.rules.vocabulary import Groups, Value
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats
from lrl_agents.sets.standard import StandardSet, compiled_on_arrays

_FAINTEST = -80.0  # Below exp of this, products down the tree turn subnormal, which is slow.


def in_proportion(weights: Value, otherwise: Value = None) -> Value:
    """Inside a fold: probabilities in proportion to `weights`. If there are none, `otherwise`, or
    uniform ones."""
    total = weights.sum(axis=0)
    is_empty = total <= 0
    if otherwise is None:
        otherwise = 1 / np.ones_like(weights).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(is_empty, otherwise, weights / total)


def _exponential_weights(scores: Value) -> tuple[Value, Value]:
    """Inside a fold: `log Σ exp(scores)`, and probabilities in proportion to `exp(scores)`."""
    best = scores.max(axis=0)
    lag = scores - best
    weights = np.where(lag < _FAINTEST, 0.0, np.exp(np.maximum(lag, _FAINTEST)))
    total = weights.sum(axis=0)
    return best + np.log(total), weights / total


class TreePasses(StandardSet):
    """A fold calls `local` on many infosets at once, with the actions along axis 0.

    So `local` may use NumPy's elementwise functions, reductions over axis 0, and `x[0]` for the
    first action. The empty sequence, at entry 0, counts as an infoset with one action.
    """

    groups: Groups
    magnitudes = 1.0

    def by_infoset(self, local: Callable[..., Value], *vectors: Value) -> Value:
        """The vector of `local(*vectors at each infoset)`."""
        return vocabulary.by_infoset(self.groups, local, *vectors)

    def fold_up(self, local: Callable[..., Any], totals: Any, *vectors: Value) -> Any:
        """From the leaves up: `local(totals, *vectors)` returns `(sent, kept)` at each infoset.

        `sent`, one number, is added to `totals` at the parent sequence before that one's turn.
        The result is the vector of `kept`. `totals` and `sent`, or `kept`, may be tuples.
        """
        return vocabulary.fold_up(self.groups, local, totals, *vectors)

    def fold_down(self, local: Callable[..., Value], root: Value, *vectors: Value) -> Value:
        """The vector with `root` at entry 0, and below it `local(its parent's entry, *vectors)`."""
        return vocabulary.fold_down(self.groups, local, root, *vectors)

    def at_parent(self, vector: Value) -> Value:
        """For each action, the entry of the sequence that leads to its infoset."""
        return vocabulary.at_parent(self.groups, vector)

    @compiled_on_arrays
    def sum_actions(self, vector: Value) -> Value:
        """For each action, the sum over its infoset's actions."""
        return self.by_infoset(lambda values: values.sum(axis=0), vector)

    @compiled_on_arrays
    def subtree_sums(self, vector: Value) -> Value:
        """For each sequence, the sum over it and all the sequences below it."""
        return self.fold_up(lambda values: (values.sum(axis=0), values), vector)

    @compiled_on_arrays
    def normalize(self, weights: Value) -> Value:
        """Action probabilities in proportion to `weights`; uniform where they are all zero."""
        return self.by_infoset(in_proportion, weights)

    @compiled_on_arrays
    def sequence_form(self, behavior: Value) -> Value:
        """Action probabilities, multiplied down the tree. `normalize` is the way back."""
        return self.fold_down(np.multiply, 1.0, behavior)

    @compiled_on_arrays
    def softmax(self, scores: Value) -> Value:
        """The behaviour of playing each pure strategy `v` in proportion to `exp <scores, v>`."""
        return self.fold_up(_exponential_weights, scores)

    @compiled_on_arrays
    def log_partition(self, scores: Value) -> Value:
        """The logarithm of the sum of `exp <scores, v>` over the pure strategies `v`."""
        return self.fold_up(lambda each: (_exponential_weights(each)[0], each), scores)[0]

    @compiled_on_arrays
    def advantages(self, behavior: Value, utility: Value) -> Value:
        """Each action's counterfactual value less its infoset's: its counterfactual regret."""

        def local(values: Value, behavior: Value) -> tuple[Value, Value]:
            expected = (behavior * values).sum(axis=0)
            return expected, values - expected

        return self.fold_up(local, utility, behavior)

    @compiled_on_arrays
    def lifted_utility(self, point: Value, utility: Value) -> Value:
        """The advantages under any weights without zeros. Equal values give exactly zero."""

        def local(values: Value, weights: Value) -> tuple[Value, Value]:
            lead = values - values[0]
            mean = (weights * lead).sum(axis=0) / weights.sum(axis=0)
            return values[0] + mean, lead - mean

        return self.fold_up(local, utility, point)

    @compiled_on_arrays
    def best_values(self, utility: Value) -> Value:
        """For each sequence, what it earns with the best play below it."""
        return self.fold_up(lambda values: (values.max(axis=0), values), utility)

    @compiled_on_arrays
    def best_value(self, utility: Value) -> Value:
        """What the best response earns."""
        return self.best_values(utility)[0]

    @compiled_on_arrays
    def best_response(self, utility: Value) -> Value:
        """A pure best response in sequence form. A tie goes to the first action."""

        def local(values: Value, position: Value) -> tuple[Value, Value]:
            best = values.max(axis=0)
            return best, position == np.where(values == best, position, np.inf).min(axis=0)

        return self.sequence_form(self.fold_up(local, utility, np.arange(self.dimension)))

    def bind_best_response(self, utility: Floats, out: Floats) -> Routine:
        return self.compiled(TreePasses.best_response, 1).bind(out, utility)

    def bind_best_value(self, utility: Floats, out: Floats, team: ThreadTeam) -> Routine:
        return self.compiled(TreePasses.best_value, 1).bind(out.reshape(()), utility, team=team)
