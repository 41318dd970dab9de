"""The machinery of a run that can play: it plays in short stretches, and keeps the history."""

import copy
import math
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lrl_agents._runtime.devices import CPU
from lrl_agents._runtime.routine import raise_status
from lrl_agents._runtime.threads import ThreadTeam, available_cores
from lrl_agents._support.machine import require_memory
from lrl_agents._support.state import State
from lrl_agents.games.base import Game
from lrl_agents.games.gains import GainMeter
from lrl_agents.learners.base import MisstepError
from lrl_agents.learners.trigger_oftrl import gaps_learned
from lrl_agents.measures.correlated.kept_play import KeptPlay
from lrl_agents.measures.trackers import Tracker, make_trackers
from lrl_agents.play.interrupts import interrupt_deferred
from lrl_agents.play.ledger import Ledger, late_power_of
from lrl_agents.play.loop import Loop, Recorder
from lrl_agents.play.marks import Marks, Row
from lrl_agents.play.own_measures import CPU_SECONDS
from lrl_agents.play.seat_facts import (
    averaging_of,
    facts_of,
    keep_averaging,
    settings_of,
)
from lrl_agents.play.seats import Seat
from lrl_agents.play.standing import Standing, Sums
from lrl_agents.play.undoing import UndoingLoop

if TYPE_CHECKING:
    from lrl_agents.play.on_device.loop import DeviceLoop

SECONDS_PER_STRETCH = 0.05  # How long Ctrl-C, other threads and progress reports may have to wait.
_ROOM_TO_PLAY = 1.25  # About the least that play adds to the memory in use, over the state's size.
# Below so many terms, in one round and in one call, threads cost more than they save.
_THREADED_TERMS, _THREADED_CALL_TERMS = 100_000, 5_000_000


def trackers_for(
    game: Game, seats: Sequence[Seat], names: Collection[str] | None, alternate: bool
) -> dict[str, Tracker]:
    late_power = late_power_of([seat.learner for seat in seats], alternate)
    learned = [] if alternate else [gap for seat in seats for gap in gaps_learned(seat.learner)]
    return make_trackers(game, [*(names or ()), *learned], alternate, late_power)


def just_these_trackers(
    game: Game, seats: Sequence[Seat], names: Collection[str], alternate: bool
) -> dict[str, Tracker]:
    trackers = trackers_for(game, seats, names, alternate)
    return {name: trackers[name] for name in names}


def _not_timed() -> float:
    """Reading the processor's clock takes as long as several rounds of a small game."""
    return math.nan


class Engine:
    """One thread at a time may use it."""

    def __init__(
        self,
        game: Game,
        seats: list[Seat],
        trackers: dict[str, Tracker],
        alternate: bool,
        threads: int | None,
        device: str,
    ) -> None:
        self.game, self.seats, self._threads, self.device = game, seats, threads, device
        self.learners = [seat.learner for seat in seats]
        self.labels, self.tracked = [seat.label for seat in seats], list(trackers)
        self.kept_play = next((x for x in trackers.values() if isinstance(x, KeptPlay)), None)
        self.seconds = self.cpu_seconds = 0.0
        self.changes: list[dict[str, Any]] = []
        self.lenient = False
        """Whether a result that cannot be measured is None, and no error."""

        large = game.work > _THREADED_TERMS
        self._team = ThreadTeam((threads or available_cores()) if large else 1)
        meter = GainMeter(game, self._team) if large else None
        self._late_power = late_power_of(self.learners, alternate)
        ledger = Ledger(game, self.learners, self._late_power, self._team)
        recorders: list[Recorder] = [ledger, *trackers.values()]
        for learner in self.learners:
            learner.is_undone_on_failure = True
        loop = Loop(game, self.learners, recorders, alternate=alternate, team=self._team)
        self.compiled = loop.compiled
        common = () if alternate else min(map(gaps_learned, self.learners), key=len)
        learned = common[0] if common else None
        self._sums = Sums(game, alternate, meter, loop.strategies, ledger, trackers, learned)

        self._state = self._sums.state()
        self.marks = Marks(self._state.memory(), may_wait=self.compiled and device == CPU)
        for player, learner in enumerate(self.learners):
            self._state.include(f"seat{player}", learner.state)
        self._memory = self._state.memory()
        # Most arrays take no memory until the first round writes to them.
        agents = " vs ".join(dict.fromkeys(self.labels))
        require_memory(f"A run of {agents} on {game.name}", int(_ROOM_TO_PLAY * self._memory.size))
        self._loop = UndoingLoop(loop, self._memory, self._sums, seats)
        self._standing: Standing | None = None
        self._stretch = 1
        self._away: DeviceLoop | None = None
        if device != CPU:
            from lrl_agents.play.on_device import loop as on_device

            self._away = on_device.DeviceLoop(device, seats, self._sums)

    @property
    def stopped_by(self) -> str | None:
        return self._loop.stopped_by

    def fetched(self) -> Self:
        """Call it before using the learners or trackers. A device keeps their arrays until then."""
        if self._away:
            self._away.fetch()
        return self

    def leave_device(self) -> None:
        """Free its memory there, until the run is next played or measured."""
        if self._away:
            self.fetched()._standing = None

    @property
    def state(self) -> State:
        """Every array that the next round depends on."""
        return self.fetched()._state

    def __getstate__(self) -> dict[str, Any]:
        """Machine code points into the arrays, so a copy is set up anew from their values."""
        marks, seats = self.marks, copy.deepcopy(self.fetched().seats)
        return {
            "set_up": (self.game, seats, self._sums.alternate, self._threads, self.device),
            "tracked": self.tracked,
            "averaging": [averaging_of(learner) for learner in self.learners],
            "arrays": self.state.snapshot(),
            "marks": (list(marks.rows), list(marks.unmeasured), marks.latest, marks.due),
            "schedule": marks.schedule,
            "cpu_seconds": self.cpu_seconds,
            "kept": (self.seconds, self.changes, self.stopped_by, self.lenient),
        }

    def __setstate__(self, saved: Mapping[str, Any]) -> None:
        game, seats, alternate, threads, device = saved["set_up"]
        for seat, averaging in zip(seats, saved["averaging"], strict=True):
            keep_averaging(seat.learner, averaging)
        trackers = just_these_trackers(game, seats, saved["tracked"], alternate)
        Engine.__init__(self, game, seats, trackers, alternate, threads, device)
        self.state.restore(saved["arrays"])
        marks, self.cpu_seconds = self.marks, saved["cpu_seconds"]
        marks.follow(saved["schedule"])
        marks.rows, marks.unmeasured, marks.latest, marks.due = saved["marks"]
        self.seconds, self.changes, self._loop.stopped_by, self.lenient = saved["kept"]

    def go_on_from(self, checkpoint: Mapping[str, Any]) -> None:
        """Take up saved sums. One that the save lacks starts now, from zero."""
        self._sums.state().restore_known(checkpoint)

    @property
    def rounds(self) -> int:
        return self._sums.ledger.rounds

    def _present(self) -> Standing:
        if self._standing is None:
            measure = self._away.standing if self._away else partial(Standing, self._sums)
            self._standing = measure(self.seconds)
        return self._standing

    def result(self, name: str) -> Any:
        if name == "measures":
            return self.marks.own.at(self.rounds, self.lenient)
        if name == "device":
            return None if self.device == CPU else self.device
        if name == "record_every":
            return self.marks.schedule.record_every
        if name == "learned_gap":
            return self._sums.learned_gap
        if name == "behaviors":
            return np.concatenate([learner.behavior() for learner in self.fetched().learners])
        return copy.copy(self._present().result(name, self.lenient))

    def seat_settings(self) -> list[dict[str, Any]]:
        """Cheaper than `seat_facts`, whose reports copy each rule's state."""
        return [settings_of(learner) for learner in self.learners]

    def seat_facts(self) -> Sequence[Mapping[str, Any]]:
        return [facts_of(seat) for seat in self.fetched().seats]

    def _new_sums(self) -> Sums:
        game, alternate = self.game, self._sums.alternate
        strategies, ledger = (
            game.new_profile(),
            Ledger(game, self.learners, self._late_power, self._team),
        )
        ledger.bind(strategies, game.new_profile(), game.players)  # It finds out about payoffs.
        trackers = just_these_trackers(game, self.seats, self.tracked, alternate)
        return self._sums._replace(strategies=strategies, ledger=ledger, trackers=trackers)

    def history_rows(self) -> list[Row]:
        rows = self.marks.measured(self._new_sums, self.lenient)
        if self.rounds > self.marks.latest:
            return [*rows, self._present().row(self.lenient) | self.result("measures")]
        return rows

    def threads_for(self, rounds: int) -> AbstractContextManager[None]:
        pays = not self._away and rounds * self.game.work >= _THREADED_CALL_TERMS
        return self._team.at_work() if pays else nullcontext()

    def play_towards(self, target: int, seconds: float) -> int:
        """Play until round `target`, or until a stretch ends after `seconds`. Returns the round."""
        done, marks, deadline = self.rounds, self.marks, self.seconds + seconds
        play = self._play_away if self._away else self._loop.play
        cpu_time = self._cpu_time if CPU_SECONDS in marks.own.names else _not_timed
        while True:
            if done == marks.due:
                marks.add(self.seconds, self._present)
            if (kept := self.kept_play) and done == kept.due:
                self.fetched()
                kept.fold()
            if done == target or self.seconds > deadline:
                return done
            stop = min(target, marks.due, kept.due if kept else target)
            count, start = min(self._stretch, stop - done), time.perf_counter()
            if not self._away:
                self._loop.back_up(done, self.seconds)
            cpu_start = cpu_time()
            try:
                play(done, count)
            except MisstepError as misstep:
                raise misstep.explain() from None
            finally:
                self.cpu_seconds += cpu_time() - cpu_start
                elapsed = time.perf_counter() - start or 1e-9
                self._standing = None
                self.seconds += elapsed
            self._stretch = int(count * min(SECONDS_PER_STRETCH / elapsed, 8)) or 1
            done += count

    def _cpu_time(self) -> float:
        # Off the main thread, other runs are likely to share the process, as in a Dask worker.
        alone = self._team.threads > 1 or threading.current_thread() is threading.main_thread()
        return (time.process_time() if alone else time.thread_time()) - self._loop.guarding_seconds

    def rehearse(self) -> None:
        """Play the first round and undo it, so that no run is timed on memory that is fresh."""
        if self.compiled and not self._away:
            with suppress(Exception):  # It will fail again, and be explained then.
                self._loop.try_a_round()

    def _play_away(self, done: int, count: int) -> None:
        assert self._away
        self._standing = None  # It may hold vectors that the device has no other use for.
        with interrupt_deferred():
            if status := self._away.play(count):
                # The processor can say what went wrong, down to the line of a user's rule.
                self.fetched()._loop.try_a_round()
                raise_status(status)
