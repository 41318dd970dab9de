"""Plays a loop's rounds so that one which fails leaves no trace."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from lrl_agents._support.state import Arrays, Memory
from lrl_agents.play.interrupts import interrupt_deferred
from lrl_agents.play.loop import Loop
from lrl_agents.play.seats import Seat
from lrl_agents.play.standing import Sums

_SECONDS_PER_BACKUP = 1.0  # About the most play that undoing a failed round has to repeat.
_BYTES_PER_BACKUP = 5e6  # A larger state is backed up less often, in proportion.


class _Backup(NamedTuple):
    rounds: int
    seconds: float
    put_back: Callable[[], None]


class UndoingLoop:
    """`memory` holds all that a round changes, apart from the state of Python learners."""

    def __init__(self, loop: Loop, memory: Memory, sums: Sums, seats: Sequence[Seat]) -> None:
        self._loop, self._memory, self._sums = loop, memory, sums
        self._learners = [seat.learner for seat in seats]
        self.stopped_by: str | None = None
        """The failure after which it cannot go on, if there was one."""
        self._backup: _Backup | None = None
        # A factory's learner may be steered from outside between rounds, which cannot be repeated.
        self._seconds_per_backup = _SECONDS_PER_BACKUP * all(seat.name for seat in seats)
        self._seconds_per_backup *= max(1, memory.size / _BYTES_PER_BACKUP)
        self._dumping_seconds = 0.0

    @property
    def guarding_seconds(self) -> float:
        """What guarding against a Python learner's mistakes has cost. Built-in ones are spared."""
        return self._dumping_seconds + sum(each.checking_seconds for each in self._learners)

    def back_up(self, done: int, seconds: float) -> None:
        """Call it before `play`. Machine code repeats itself, so an old backup will do."""
        if self._backup and seconds >= self._backup.seconds + self._seconds_per_backup:
            self._backup = None  # Two are never held at once.
        if self._loop.compiled and not self._backup:
            self._backup = _Backup(done, seconds, self._memory.set_aside())

    def try_a_round(self) -> None:
        """Play one and undo it, whether or not it fails."""
        put_back = self._memory.set_aside()
        with interrupt_deferred():
            try:
                self._loop.play(1)
            finally:
                put_back()

    def play(self, done: int, count: int) -> None:
        if not (backup := self._backup):
            with interrupt_deferred():
                self._play_singly(done, count)
            return
        try:
            self._loop.play(count)  # No signal cuts machine code short.
        except Exception:
            with interrupt_deferred():
                # The failed round may be in the ledger, or not yet.
                whole = max(self._sums.ledger.rounds - 1, done)
                backup.put_back()
                self._loop.play(whole - backup.rounds)
                with suppress(Exception):
                    self._play_singly(whole, min(2, done + count - whole))
            raise

    def _play_singly(self, done: int, count: int) -> None:
        for rounds in range(done, done + count):
            start, dump = time.thread_time(), self._memory.dump()
            self._dumping_seconds += time.thread_time() - start
            try:
                self._loop.play(1)
            except BaseException as error:
                self._undo(rounds, dump, error)
                raise

    def _undo(self, rounds: int, dump: bytes, error: BaseException) -> None:
        """Go back to `dump`, from before the round that failed."""
        kept: Arrays = {}
        if not all(learner.resumable for learner in self._learners):
            # Python learners cannot go back, so the run ends here. A round that everyone has
            # played counts, though someone failed to learn from it.
            self.stopped_by = repr(error)
            if self._sums.ledger.rounds > rounds:
                kept = self._sums.state().snapshot()
                del kept["strategies"]
        self._memory.load(dump)
        self._sums.state().restore_known(kept)
