"""Finds the mistakes in a user's rule, and the line that made them."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from lrl_agents._runtime.rules.graph import Graph
from lrl_agents._runtime.rules.nested import leaves, map_leaves
from lrl_agents._runtime.rules.traced import users_line
from lrl_agents._runtime.rules.tracing import difference
from lrl_agents._runtime.rules.vocabulary import NumPy, Value, at_root, running_on
from lrl_agents.errors import InputError
from lrl_agents.learners.rule import Rule, field_of
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.treeplex import Treeplex

_FEASIBILITY = 1e-6


def _fault_in(method: Callable[..., Any], problem: str) -> InputError:
    code = method.__code__
    return InputError(f"{code.co_filename}, line {code.co_firstlineno}: {problem}")


@contextmanager
def needing_no_tree(rule: Rule, standard: StandardSet) -> Iterator[None]:
    """Explains the error of a rule that asks some other set for a tree's passes."""
    try:
        yield
    except AttributeError as error:
        if error.obj is not standard or not hasattr(Treeplex, str(error.name)):
            raise
        where = users_line(traceback.extract_tb(error.__traceback__)[1:][::-1][:1])
        raise InputError(
            f"{where}{type(rule).__name__} needs a simplex or a treeplex, not {standard!r}."
        ) from None


def first_state(rule: Rule, state: Any) -> Any:
    """`state` with doubles for its leaves, and copies for its vectors."""

    def checked(name: str, leaf: Any) -> Any:
        if not name or np.asarray(leaf).dtype.kind not in "biuf":
            found = f"its {name} is {leaf!r}" if name else f"it returned {type(leaf).__name__}"
            raise _fault_in(
                rule.init, f"init must return a NamedTuple of numbers and vectors; {found}."
            )
        return np.array(leaf, dtype=np.float64)[()]

    return map_leaves(checked, state)


def updated(rule: Rule, standard: StandardSet, state: Any, utility: Value) -> tuple[Any, Value]:
    """The next state and its strategy, or an error if either has the wrong form."""
    before = leaves(state)
    after = rule.update(standard, state, utility)
    if after is None:
        raise _fault_in(rule.update, "update returned None. Is a return statement missing?")
    if problem := difference(before, leaves(after)):
        raise _fault_in(rule.update, f"update must return a state like init's, but {problem}.")
    return after, played(rule, standard, after)


def check_pure(rule: Rule, first: Graph, second: Graph) -> None:
    """Refuse a rule whose two traces differ: the compiled one would repeat the first for ever."""
    same = partial(np.array_equal, equal_nan=True)
    if first.digest() != second.digest() or not all(map(same, first.arrays, second.arrays)):
        raise _fault_in(
            rule.update,
            "update gave two results for one state and utility. Keep counters in the state. For "
            "random numbers, write a class with next_strategy() and observe_utility(u).",
        )


def played(rule: Rule, standard: StandardSet, state: Any) -> Value:
    strategy = rule.strategy(standard, state)
    if np.shape(strategy) != (standard.dimension,):
        problem = f"A strategy has the shape ({standard.dimension},), not {np.shape(strategy)}."
        raise _fault_in(rule.init, problem)
    return strategy


def plays_inside(rule: Rule, tree: StandardSet, state: Any, strategy: Value) -> Value:
    """Whether `strategy` is in the set, in a form that compiles. A NaN makes it false."""
    if not isinstance(tree, Treeplex):
        return tree.contains(strategy)
    if type(rule).strategy is Rule.strategy and field_of(state, "strategy") is None:
        behavior = field_of(state, "behavior")
        excess = at_root(0.0, np.maximum(abs(tree.sum_actions(behavior) - 1), -behavior))
    else:
        totals = at_root(1.0, tree.at_parent(strategy))
        excess = np.maximum(abs(tree.sum_actions(strategy) - totals), -strategy)
    return excess.max() <= _FEASIBILITY


def step_on_numpy(rule: Rule, standard: StandardSet, state: Any, utility: Value) -> tuple[Any, Any]:
    """`updated` on plain arrays. A strategy outside the set is traced to its likeliest cause."""
    events: list[tuple[str, str]] = []

    def note(kind: str, flag: int) -> None:
        events.append((users_line(traceback.extract_stack()), kind))

    with running_on(NumPy()), np.errstate(all="call", under="ignore", call=note):
        after, strategy = updated(rule, standard, state, utility)
        is_inside = plays_inside(rule, standard, after, strategy)
    name = type(rule).__name__
    if not np.isfinite(strategy).all():
        spoiled = [key for key, leaf in leaves(after).items() if not np.isfinite(leaf).all()]
        problem = f"the strategy of {name} is not finite, nor is its {' or '.join(spoiled)}."
        problem = problem if spoiled else f"the strategy of {name} is not finite."
        if events:
            raise InputError(f"{events[0][0]}NumPy met {events[0][1]} here, and then {problem}")
        raise _fault_in(rule.update, f"After this update, {problem}")
    try:
        standard.checked(f"After this update, the strategy of {name}", strategy)
    except InputError as error:
        raise _fault_in(rule.update, str(error)) from None
    if not is_inside:
        raise _fault_in(
            rule.update, f"After this update, the behavior of {name} is not a distribution."
        )
    return after, strategy
