"""A start for a learner that has no `start_at`: its set's middle is moved to the start.

A learner gets its first strategy from its set, as `center()` or a softmax of zeros. While it does
so, all such passes give the start. One that steps from its last strategy needs no more. One that
plays from sums of utilities would forget the start, so for it some passes stay moved.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Floats
from lrl_agents.learners.start import Start
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.standard import StandardSet

logger = logging.getLogger(__name__)

_STILL = 1e-6  # Of a set's size.


def _center(plain: Any, start: Start) -> Floats:
    return start.inside().point_of(plain).copy()


def _uniform(plain: Any, start: Start) -> Floats:
    return start.inside().behavior.copy()


def _softmax(plain: Any, start: Start, scores: Value) -> Value:
    return plain.softmax(scores + np.log(start.inside().behavior))


def _normalize(plain: Any, start: Start, weights: Value) -> Value:
    return np.where(plain.sum_actions(weights) > 0, plain.normalize(weights), start.behavior)


def _weighted(plain: Any, start: Start, weights: Value) -> Value:
    return _normalize(plain, start, weights * start.inside().behavior)


def _best_response(plain: Any, start: Start, utility: Value) -> Value:
    return np.where(np.abs(utility).max() > 0, plain.best_response(utility), start.point_of(plain))


def _project(plain: Any, start: Start, point: Value) -> Value:
    return plain.project(point + start.strategy)


Moved = Mapping[str, Callable[..., Value]]

_MIDDLE: Moved = {"center": _center, "uniform": _uniform}
_CHOICES: Moved = {"softmax": _softmax, "normalize": _normalize, "best_response": _best_response}
_FIRST: Moved = {**_MIDDLE, **_CHOICES}
_WAYS: tuple[Moved, ...] = ({}, _CHOICES, {"normalize": _weighted}, _FIRST, {"project": _project})
"""From the least change to the most."""


class Centred:
    """Stands in for the set `plain`. The passes in `moved` have `start` for their middle."""

    def __init__(self, plain: StrategySet, start: Start, moved: Moved = _FIRST) -> None:
        self.plain, self.start, self.moved = plain, start, moved
        self.was_asked = False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Learners ask `isinstance(tree, Treeplex)`."""
        return type(self.plain)

    def __getattr__(self, name: str) -> Any:
        own = getattr(self.plain, name)
        return partial(self._call, name) if any(name in way for way in _WAYS) else own

    def _call(self, name: str, *vectors: Value, **named: Value) -> Value:
        """A learner may keep a pass, so whether it is moved is decided only here."""
        self.was_asked = True
        if name in self.moved:
            return self.moved[name](self.plain, self.start, *vectors, **named)
        return getattr(self.plain, name)(*vectors, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        return Centred, (self.plain, self.start, self.moved)

    def __repr__(self) -> str:
        return repr(self.plain)


def trial_start(tree: StandardSet) -> Start:
    """Well inside the set, where a drift shows, and the same in every run."""
    point = tree.random_point(np.random.default_rng(0))
    return Start.at(tree, (point + tree.center()) / 2, None)


def way_to_stay(tree: StandardSet, drift: Callable[[Moved], Iterator[Floats]]) -> Moved | None:
    """The least change under which a learner that is shown only zeros goes on playing its start.

    `drift` gives its strategy less the start, round by round. One round would not do: a prior that
    is counted anew in each round looks right in the first.
    """
    tolerance = _STILL * tree.center()[1:].max(initial=0)
    for moved in _WAYS:
        # A learner may not bear copying, or zeros. Its real faults will show in the run.
        with suppress(Exception), np.errstate(all="ignore"):
            if all(abs(each[1:]).max(initial=0) <= tolerance for each in islice(drift(moved), 2)):
                return moved
    return None


@cache
def forgetting(name: str) -> str:
    """The note on a learner for which there is no such way. It is logged once."""
    note = (
        f"{name} plays its start in round 1, but nothing holds it there, so the start may matter "
        "less than it does to other learners. To choose what a start means, give it a start_at."
    )
    logger.warning("%s", note)
    return note
