"""Keeps a run's history. On a small game it keeps the sums, and measures them only when asked."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lrl_agents._support.state import Memory
from lrl_agents.measures.history import History, Schedule
from lrl_agents.play.own_measures import OwnMeasures
from lrl_agents.play.standing import Standing, Sums

Row = dict[str, Any]

_MOST_BYTES_UNMEASURED = 2**15


def history_of(rows: Sequence[Mapping[str, Any]]) -> History:
    """A column that some rows lack, such as those of an earlier version, is NaN there."""
    examples = {name: value for row in rows for name, value in row.items() if value is not None}
    blanks = {name: np.full(np.shape(value), math.nan) for name, value in examples.items()}
    return History(
        [
            {name: blank if row.get(name) is None else row[name] for name, blank in blanks.items()}
            for row in rows
        ]
    )


class Marks:
    """The results at the rounds of a schedule."""

    def __init__(self, memory: Memory, may_wait: bool) -> None:
        self._memory = memory
        self._lazy = may_wait and memory.size <= _MOST_BYTES_UNMEASURED
        self.rows: list[Row] = []
        self.unmeasured: list[tuple[bytes, float, Row]] = []
        """The sums, the seconds and the user's measures at the marks after those in `rows`."""
        self.latest, self.due = 0, 1
        """The rounds of the last mark that was added, and of the next."""
        self.schedule, self.own = Schedule(), OwnMeasures({}, None)

    def follow(self, schedule: Schedule) -> None:
        """Call it before the first round, and before `start_with`."""
        self.schedule, self.due = schedule, schedule.after(0)
        self._lazy &= not schedule.step  # Evenly spaced sums would pile up.

    def start_with(self, rows: Sequence[Row]) -> None:
        """Go on from a saved history. Its last row stays if it is a mark's, and has no gaps."""
        self.rows, last = list(rows), int(rows[-1]["rounds"]) if rows else 0
        self.due = self.schedule.after(max(last - 1, 0))
        if rows and (self.due > last or any(np.isnan(each).any() for each in rows[-1].values())):
            self.rows.pop()
        else:
            self.due = self.schedule.after(last)
        self.latest = int(self.rows[-1]["rounds"]) if self.rows else 0

    def add(self, seconds: float, standing: Callable[[], Standing]) -> None:
        """Enter the round that is due. Ctrl-C acts at calls, so none comes between the updates."""
        following, own = self.schedule.after(self.due), self.own.at(self.due, lenient=False)
        if self._lazy:
            self.unmeasured += [(self._memory.dump(), seconds, own)]
        else:
            self.rows += [standing().row(lenient=False) | own]
        self.latest, self.due = self.due, following

    def measured(self, new_sums: Callable[[], Sums], lenient: bool) -> list[Row]:
        """Every row. `new_sums` makes sums that are laid out like the run's, to measure in."""
        if self.unmeasured:
            sums = new_sums()
            memory, rows = sums.state().memory(), []
            for dump, seconds, own in self.unmeasured:
                memory.load(dump)
                rows.append(Standing(sums, seconds).row(lenient) | own)
            self.rows, self.unmeasured = self.rows + rows, []
        return self.rows
