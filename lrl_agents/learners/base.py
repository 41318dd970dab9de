"""The two-call learner, and the base of the built-in ones."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, finite_vector
from lrl_agents._support.state import State
from lrl_agents.errors import InputError, number_in
from lrl_agents.learners.start import Start
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.treeplex import Treeplex

LATE_POWER = 10
"""Under the weights `t ** 10`, the first half of the rounds has 1 part in 2,048."""


@runtime_checkable
class Learner(Protocol):
    """All that the loop asks of a learner. The two calls alternate, `next_strategy` first."""

    def next_strategy(self) -> ArrayLike: ...

    def observe_utility(self, utility: Floats, /) -> object: ...


class MisstepError(InputError):
    """A learner left its set. Once its state is back as it was, `explain()` says why."""

    def __init__(self, explain: Callable[[], Exception]) -> None:
        super().__init__("A learner's strategy left its set.")
        self.explain = explain


class BoundLearner(ABC):
    """A learner whose whole update is one routine: read `utility`, overwrite `strategy`."""

    average_power = 0.0
    """Round `t` has the weight `t ** average_power` in the average strategy."""
    second_average_power: float | None = None
    """If set, a run keeps this average too, and reports the one with the lower NashConv."""
    shared_powers: tuple[float, ...] = ()
    """Further averages to choose from, which all the agents of a comparison get."""
    average_period = 1
    """Only rounds 1, 1 + period, ... count in the average."""
    late_power = LATE_POWER
    """A run's gaps may weight round `t` by `t ** late_power`, unless this is 0 at some seat."""
    name: str | None = None
    """The name from which it can be built again."""
    resumable = True
    """Whether `state` holds all that it has learned."""
    explores = False
    revision: int | str = 1
    """Goes up whenever a default step changes. A checkpoint resumes exactly only on its own."""
    learns = True
    start: Floats | None = None
    start_behavior: Floats | None = None
    """What `start_at` was given."""
    start_note: str | None = None
    """What its report should say, if it may forget that."""
    responds = False
    """If True, the update comes before the round, and sees the others' strategies for it."""

    checking_seconds = 0.0
    """Processor time spent on checking its strategies, which is not counted as its own."""
    is_undone_on_failure = False
    """Set before `attach` by a caller who undoes a failed round, and then explains a misstep."""
    team: ThreadTeam | None = None
    """Set before `attach`, it may share in the update's work."""

    rebuild: Callable[[], "BoundLearner"]
    """Makes it afresh. Machine code points into its arrays, so a copy must be built anew."""

    def __init__(self, strategy_set: StrategySet, first_strategy: Floats) -> None:
        self.strategy_set = strategy_set
        self.strategy = np.array(first_strategy, dtype=np.float64)
        self.settings: dict[str, Any] = {}
        """Every parameter, as resolved."""
        self.state = State()
        """All that it must save in order to resume, apart from `strategy`."""
        self._utility = np.zeros(strategy_set.dimension)
        self._update: Routine | None = None
        self._seated = False

    @abstractmethod
    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        """The update, working on these two vectors."""

    def attach(self, strategy: Floats, utility: Floats) -> Routine:
        """Work from now on in the caller's two vectors. Returns the update."""
        if strategy is not self.strategy:
            if self._seated:
                raise InputError("This learner already has a seat. Make a new one for each run.")
            self._seated = True
        if not strategy.shape == utility.shape == self.strategy.shape:
            raise InputError(f"The learner works on vectors of shape {self.strategy.shape}.")
        strategy[:] = self.strategy
        self.strategy, self._utility = strategy, utility
        self._update = self._bind(strategy, utility)
        return self._update

    def rule_arrays(self) -> dict[str, Floats]:
        """The arrays that `pure_update` works on."""
        return {}

    def pure_update(self, arrays: dict[str, Any], strategy: Any, utility: Any) -> tuple[Any, Any]:
        """For a device to trace: the next values of `rule_arrays`, and the next strategy."""
        raise InputError("It is Python code. Write it as an lrl.Rule.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes on from the same state, and has no seat."""
        return operator.call, (self.rebuild,), (self.strategy, self.state.snapshot())

    def __setstate__(self, saved: tuple[Floats, dict[str, Any]]) -> None:
        self.strategy[:] = saved[0]
        self.state.restore(saved[1])

    def next_strategy(self) -> Floats:
        return self.strategy.copy()

    def observe_utility(self, utility: ArrayLike) -> None:
        self._utility[:] = finite_vector("The utility", utility, len(self._utility))
        (self._update or self.attach(self.strategy, self._utility))()

    def start_at(self, strategy: ArrayLike, behavior: Floats | None = None) -> None:
        """Begin at `strategy`. On a treeplex, `behavior` also covers the infosets it avoids."""
        if self._update is not None:
            raise InputError("A learner takes a start only before its first round.")
        point = self.strategy_set.checked("The start", strategy).copy()
        self._start_at(Start.at(self.strategy_set, point, behavior))
        self.start, self.start_behavior = point, behavior
        if hasattr(self, "rebuild"):
            self.rebuild = partial(_started, self.rebuild, point, behavior)

    def _start_at(self, start: Start) -> None:
        raise InputError(f"{type(self).__name__} cannot take a start.")

    def recognise(self, revision: int | str) -> None:  # noqa: B027
        """Take a saved `revision` for its own, if only rounding sets them apart."""

    def restart_from(self, strategy: Floats) -> None:
        """Play `strategy` next, and learn on from there, with no memory of earlier rounds."""
        self.strategy[:] = strategy

    def behavior(self) -> Floats:
        """On a treeplex, the current action probabilities, also at infosets it now avoids."""
        return treeplex_for("A policy", self.strategy_set).normalize(self.strategy)

    def report(self) -> dict[str, Any]:
        """What a reader of the results should know about this learner. A `note` is printed."""
        return {"note": self.start_note} if self.start_note else {}

    def average_with(self, power: object) -> None:
        if power == "auto":
            # Where play cycles, only the plain average is as good as the regret. Where it
            # settles, an average that forgets the first rounds is far better.
            self.average_power, self.second_average_power = 0.0, float(LATE_POWER)
        else:
            self.average_power = number_in("average", power, 0, LATE_POWER)
            self.second_average_power = None


def _started(build: Callable[[], BoundLearner], *start: Any) -> BoundLearner:
    learner = build()
    learner.start_at(*start)
    return learner


def treeplex_for(purpose: str, strategy_set: StrategySet) -> Treeplex:
    if not isinstance(strategy_set, Treeplex):
        raise InputError(f"{purpose} needs a simplex or a treeplex, not {strategy_set!r}.")
    return strategy_set
