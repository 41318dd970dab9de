"""Runs independent routines side by side, on threads that stay in compiled code.

Waking a sleeping thread takes longer than a round of a middling game. So while a team is at
work, its helpers watch a board on which tasks are posted. The calling thread takes tasks too, so
it never waits for a helper that has not started.
"""

import ctypes
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from lrl_agents._runtime.kernel import Handle, call, call_c, kernel, load, replace
from lrl_agents._runtime.routine import OK, Routine, bind, callback, chain
from lrl_agents._support.arrays import Ints
from lrl_agents._support.machine import control_groups

_MOST_TASKS = 64
_GLANCES_BEFORE_YIELDING, _GLANCES_BEFORE_A_NAP = 10_000, 500_000
# The board's counters only grow. Task `n` is in the slot `_SLOTS + n % _MOST_TASKS`.
_POSTED, _TAKEN, _FINISHED, _STATUS, _DISMISSED, _BUSY, _HELPED, _YIELD, _SLOTS = range(9)


def available_cores() -> int:
    """The cores that this process may use, which a scheduler or a container often limits."""
    affinity = getattr(os, "sched_getaffinity", None)
    return min([len(affinity(0)) if affinity else os.cpu_count() or 1, *_quotas()])


@cache
def _quotas(root: Path = Path("/")) -> list[int]:
    """In whole cores, the CPU limits of this process's Linux control groups and those above."""
    quotas = []
    for folder, unified in control_groups(root):
        files = ["cpu.max"] if unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # No limit reads "max", or is negative.
            numbers = " ".join((folder / name).read_text() for name in files).split()
            quota, period = map(int, numbers)
            quotas += [max(1, quota // period)] if quota > 0 else []
    return quotas


@cache
def _address_of_yield() -> int:
    library, name = ("kernel32", "SwitchToThread") if os.name == "nt" else (None, "sched_yield")
    return ctypes.cast(ctypes.CDLL(library)[name], ctypes.c_void_p).value or 0


@kernel
def _add(board: Ints, counter: int, amount: int) -> None:
    value = load(board, counter)
    while not replace(board, counter, value, value + amount):
        value = load(board, counter)


@kernel
def _take_task(board: Ints, is_helper: bool) -> bool:
    """Run the next task that no one has taken. False if there is none."""
    number = load(board, _TAKEN)
    if number >= load(board, _POSTED):
        return False
    if replace(board, _TAKEN, number, number + 1):
        replace(board, _STATUS, OK, call(board[_SLOTS + number % _MOST_TASKS]))
        if is_helper:
            _add(board, _HELPED, 1)
        _add(board, _FINISHED, 1)
    return True


@kernel
def _glance(board: Ints, glances: int, is_helper: bool) -> int:
    """Take a task if there is one. Returns for how many glances there has been none."""
    if _take_task(board, is_helper):
        return 0
    if (glances + 1) % _GLANCES_BEFORE_YIELDING == 0:  # Whom it waits for may need this very core.
        call_c(board[_YIELD], ())
    return glances + 1


@kernel
def _post_and_work(board: Ints, own: Handle, others: tuple[Ints, int]) -> int:
    handles, count = others
    if board[_BUSY]:  # This is itself a task, so the others have work already.
        status = call(own)
        for index in range(count):
            status = status or call(handles[index])
        return status
    board[_BUSY], posted = 1, board[_POSTED]
    for index in range(count):
        board[_SLOTS + (posted + index) % _MOST_TASKS] = handles[index]
    board[_STATUS] = OK
    _add(board, _POSTED, count)
    replace(board, _STATUS, OK, call(own))
    glances = 0
    while load(board, _FINISHED) < posted + count:
        glances = _glance(board, glances, False)
    board[_BUSY] = 0
    return load(board, _STATUS)


@kernel
def _help(board: Ints, nap: Handle) -> None:
    glances = 0
    while not load(board, _DISMISSED):
        glances = _glance(board, glances, True)
        if glances > _GLANCES_BEFORE_A_NAP:  # Leave the core to others while there is no work.
            call(nap)


class ThreadTeam:
    """Up to `threads` threads, the caller's among them. One caller at a time may use it."""

    def __init__(self, threads: int = 1) -> None:
        self.threads, self._helpers = min(threads, _MOST_TASKS), 0
        self._board = np.zeros(_SLOTS + _MOST_TASKS, dtype=np.int64)
        self._board[_YIELD] = _address_of_yield()

    @property
    def helped(self) -> int:
        """How many tasks other threads than the caller's have run."""
        return int(self._board[_HELPED])

    def share(self, routines: Sequence[Routine], divisible: bool = False) -> Routine:
        """A routine that runs these, which must write to separate memory, in any order.

        They go in one batch a thread, which tends to keep each one's data in one core's cache.
        Those that are `divisible` can use the team themselves, and do unless they go round evenly.
        """
        if divisible and len(routines) % self.threads:
            return chain(routines)
        if min(self.threads, len(routines)) < 2 or not all(each.compiled for each in routines):
            return chain(routines)
        count = min(self.threads, len(routines))
        cuts = [-(-len(routines) * task // count) for task in range(count + 1)]
        tasks = [chain(routines[start:stop]) for start, stop in pairwise(cuts)]
        self._helpers = max(self._helpers, len(tasks) - 1)
        return bind(_post_and_work, self._board, tasks[0], tasks[1:])

    @cached_property
    def _help(self) -> Routine:
        return bind(_help, self._board, callback(lambda: time.sleep(1e-4)))

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Within this block, shared routines get help. Outside it, the caller runs them alone."""
        helpers = [threading.Thread(target=self._help, daemon=True) for _ in range(self._helpers)]
        self._board[_DISMISSED] = 0
        try:
            for helper in helpers:
                helper.start()
            yield
        finally:
            self._board[_DISMISSED] = 1
        for helper in helpers:
            helper.join()
