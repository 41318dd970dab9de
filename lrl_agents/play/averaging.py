"""Gives every learner the same choice of averages, so that only their play sets them apart."""

from collections.abc import Sequence

from lrl_agents._support.specs import parse_agent
from lrl_agents.errors import InputError, number_in
from lrl_agents.learners.base import LATE_POWER
from lrl_agents.play.seats import Seat

Averaging = str | Sequence[float]

SHARED_POWERS = (0.0, 1.0, 2.0, 5.0, float(LATE_POWER))
"""Every power with which a built-in learner is published."""


def powers_of(averaging: Averaging) -> tuple[float, ...]:
    """The powers of the averages to keep beside each learner's own."""
    if isinstance(averaging, list | tuple) and averaging:
        return tuple(sorted({number_in("A power", each, 0, LATE_POWER) for each in averaging}))
    if isinstance(averaging, str) and averaging in ("best", "own"):
        return SHARED_POWERS if averaging == "best" else ()
    raise InputError(f'averaging must be "best", "own" or a list of powers; not {averaging!r}.')


def share_averages(seats: Sequence[Seat], averaging: Averaging) -> None:
    """A seat whose spec sets `average` keeps just that."""
    if powers := powers_of(averaging):
        for seat in seats:
            if seat.name is None or "average" not in parse_agent(seat.label).settings:
                seat.learner.shared_powers, seat.learner.late_power = powers, LATE_POWER
