"""A seat as JSON, and the same seat again from that JSON and its saved arrays."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from lrl_agents._support.arrays import Floats
from lrl_agents._support.specs import Spec
from lrl_agents._support.text import jsonable
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.learners.fixed import FixedBehavior, FixedStrategy
from lrl_agents.learners.registry import LEARNERS, make_learner, parameters
from lrl_agents.play.seats import Seat
from lrl_agents.sets.base import StrategySet

_FIXED: dict[type, str] = {FixedBehavior: "fixed-policy", FixedStrategy: "fixed-strategy"}


class StoppedLearner(FixedStrategy):
    """Stands in for a saved learner that cannot be built again. Its results can still be read."""

    def __init__(
        self,
        strategy_set: StrategySet,
        facts: Mapping[str, Any],
        state: Mapping[str, Any],
        behavior: Floats,
        reason: str,
    ) -> None:
        super().__init__(strategy_set, strategy_set.center())
        self.facts, self._behavior, self._reason = facts, behavior, reason
        self.settings = facts["settings"]
        self.average_power, self.second_average_power, self.average_period = facts["averaging"]
        for name, array in state.items():
            self.state.keep(name, array.copy())
        self.rebuild = partial(StoppedLearner, strategy_set, facts, state, behavior, reason)

    def behavior(self) -> Floats:
        return self._behavior.copy()

    def report(self) -> dict[str, Any]:
        return self.facts["report"]

    def cannot_resume(self) -> InputError:
        return InputError(
            f"This run can be read but not resumed, because of {self.facts['label']}. "
            f"{self._reason}"
        )


def settings_of(learner: BoundLearner) -> dict[str, Any]:
    """The resolved settings in JSON's types. JSON has no infinity, so that is spelled "inf"."""
    return {
        key: str(value) if isinstance(value, float) and math.isinf(value) else jsonable(value)
        for key, value in learner.settings.items()
    }


def _name(seat: Seat) -> str | None:
    """The name from which the seat can be built again, or None if it is the user's code."""
    kind = type(seat.learner)
    if kind in _FIXED:
        return _FIXED[kind]
    if seat.name in LEARNERS:
        return seat.name
    if seat.learner.settings.get("eta") == "theory":
        return None  # The factory chose its own bounds.
    makers = LEARNERS.items()
    return next((name for name, make in makers if getattr(make, "func", make) is kind), None)


def describe_seat(seat: Seat) -> Mapping[str, Any]:
    if isinstance(learner := seat.learner, StoppedLearner):
        return learner.facts
    return {
        "label": seat.label,
        "name": _name(seat),
        "settings": settings_of(seat.learner),
        "averaging": [learner.average_power, learner.second_average_power, learner.average_period],
        "report": learner.report(),
    }


def _new_learner(game: Game, player: int, facts: Mapping[str, Any]) -> BoundLearner:
    name, saved, strategy_set = facts["name"], facts["settings"], game.strategy_sets[player]
    if name is None:
        raise InputError("It is Python code, whose state is not saved.")
    if name == _FIXED[FixedStrategy]:
        return FixedStrategy(strategy_set, strategy_set.center())
    if name == _FIXED[FixedBehavior]:
        tree = treeplex_for("A policy", strategy_set)
        return FixedBehavior(tree, tree.uniform_behavior())
    Spec(name, {}).check_name("agent", LEARNERS)
    given = {key: str(saved[key]) for key in parameters(name) if saved.get(key) is not None}
    learner = make_learner(Spec(name, given), strategy_set, game.constants)
    if not saved.items() <= settings_of(learner).items():
        raise InputError(f"This version does not build it with the saved settings, {saved}.")
    return learner


def restore_seat(
    game: Game, player: int, facts: Mapping[str, Any], state: Mapping[str, Any], behavior: Floats
) -> Seat:
    """A seat that `state` fits, from the saved settings and not from today's defaults."""
    try:
        learner = _new_learner(game, player, facts)
        learner.state.check(state)
    except InputError as error:
        learner = StoppedLearner(game.strategy_sets[player], facts, state, behavior, str(error))
    return Seat(facts["label"], learner, facts["name"])
