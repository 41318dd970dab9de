"""What a save says about each seat."""

import math
from collections.abc import Mapping
from typing import Any

from lrl_agents._support.text import jsonable
from lrl_agents.learners.base import BoundLearner
from lrl_agents.learners.fixed import FIXED_POLICY, FIXED_STRATEGY, FixedBehavior, FixedStrategy
from lrl_agents.play.seats import Seat

_FIXED: dict[type, str] = {FixedBehavior: FIXED_POLICY, FixedStrategy: FIXED_STRATEGY}
_AVERAGING = ("average_power", "second_average_power", "average_period", "late_power")


def _as_json(value: Any) -> Any:
    """JSON has no infinity, so that is spelled "inf". Of a Python object, it keeps the name."""
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    value = jsonable(value)
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, str | int | float | None):
        return value
    return {"python": getattr(value, "__qualname__", type(value).__qualname__)}


def settings_of(learner: BoundLearner) -> dict[str, Any]:
    """The resolved settings, in JSON's types."""
    return {key: _as_json(value) for key, value in learner.settings.items()}


def averaging_of(learner: BoundLearner) -> list[Any]:
    return [getattr(learner, name) for name in _AVERAGING] + list(learner.shared_powers)


def keep_averaging(learner: BoundLearner, averaging: list[Any]) -> None:
    """A run's sums carry the weights that it began with, so those stay, whatever the defaults."""
    vars(learner).update(zip(_AVERAGING, averaging, strict=False))
    learner.shared_powers = tuple(averaging[len(_AVERAGING) :])


def _name(seat: Seat) -> str | None:
    """The name from which the seat can be built again, if there is one."""
    learner = seat.learner
    if seat.name is None and learner.settings.get("eta") == "theory":
        return None  # The factory chose its own bounds.
    if type(learner) in _FIXED:
        return _FIXED[type(learner)]
    return seat.name or learner.name


def facts_of(seat: Seat) -> Mapping[str, Any]:
    learner, name = seat.learner, _name(seat)
    return {
        "label": seat.label,
        "name": name,
        "revision": learner.revision,
        "resumable": name is not None and learner.resumable,
        "settings": settings_of(learner),
        "averaging": averaging_of(learner),
        "report": learner.report(),
        "start": seat.start,
        "seed": seat.seed,
    }
