"""`Rule`: a learner as two pure functions on whole vectors."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any

from lrl_agents._runtime.rules.nested import map_leaves
from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.learners.centred import Centred
from lrl_agents.learners.start import Start


@cache
def _parameters(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)


class Rule(ABC):
    """Subclass it as a frozen dataclass, whose fields are its settings and the keys of its spec.

    Its *state* is a `NamedTuple` of numbers and vectors, and is what gets saved. `tree` is the
    player's `Treeplex`, or in a convex game its set with a leading 1 before the coordinates.
    """

    average: Any = 0.0
    """Round `t` has the weight `t ** average` in the average strategy; or "auto"."""
    average_period = 1
    """Only rounds 1, 1 + period, ... count in the average."""
    explores = False
    """Whether it keeps every action in play by itself, as learning from episodes needs."""
    revision = 1
    """A saved state is given only to a rule of the same revision."""

    @abstractmethod
    def init(self, tree: Any) -> Any:
        """The state before the first round."""

    @abstractmethod
    def update(self, tree: Any, state: Any, utility: Value) -> Any:
        """The next state, after a round in which its strategy met this utility vector."""

    def strategy(self, tree: Any, state: Any) -> Value:
        """What it plays: the state's `strategy`, or else its `behavior` in sequence form."""
        if (strategy := field_of(state, "strategy")) is not None:
            return strategy
        if (behavior := field_of(state, "behavior")) is not None:
            return tree.sequence_form(behavior)
        raise InputError(
            f"The state of {type(self).__name__} must say what to play, in a field called behavior "
            "(action probabilities) or strategy (a point of the set)."
        )

    def start_at(self, tree: Any, start: Start) -> Any:
        """In place of `init`: a state that plays `start`, and learns on from there.

        By default it is `init`'s, on a set whose middle is the start. See `centred`.
        """
        if type(self).restart is Rule.restart:
            state = self.init(Centred(tree, start))
        else:
            state = self.restart(tree, start.strategy)
        state = with_field(state, "strategy", start.strategy)
        return state if start.behavior is None else with_field(state, "behavior", start.behavior)

    def restart(self, tree: Any, strategy: Floats) -> Any:
        """A first state that plays `strategy`, for a run that was saved under another revision."""
        state = self.init(tree)
        if field_of(state, "strategy") is not None:
            return with_field(state, "strategy", strategy)
        if field_of(state, "behavior") is not None:
            return with_field(state, "behavior", tree.normalize(strategy))
        return state

    def report(self, tree: Any, state: Any) -> dict[str, Any]:
        """What the results should say of it, such as the step chosen. A `note` is printed."""
        return {}

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name, None) for name in _parameters(type(self))}

    def declared_orders(self, tree: Any) -> list[Ints | None]:
        """How to save the state's vectors, each of which takes the first order of its length."""
        return [tree.declared_order]


@dataclass(frozen=True)
class Wrapper(Rule):
    """A rule built around another, whose state it keeps in a field called `inner`."""

    inner: Rule

    def __post_init__(self) -> None:
        shared = ("average", "average_period", "explores", "revision")
        vars(self).update({name: getattr(self.inner, name) for name in shared})

    def settings(self) -> dict[str, Any]:
        return self.inner.settings()

    def lifted_point(self, tree: Any, state: Any) -> Value:
        return self.inner.lifted_point(tree, state.inner)  # type: ignore[attr-defined]

    def declared_orders(self, tree: Any) -> list[Ints | None]:
        return self.inner.declared_orders(tree)


def field_of(state: Any, name: str) -> Any:
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


def with_field(state: Any, name: str, value: Any) -> Any:
    return map_leaves(lambda each, leaf: value if each == name else leaf, state)
