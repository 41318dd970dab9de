"""Lets threads share a run: each sees it between two rounds, and none is kept waiting for ever."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Turns:
    """A re-entrant lock. Whoever waits for it holds the door, so its holder cannot cut back in."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._lock: Any = threading.RLock()

    def take(self, work: Callable[..., Any], *arguments: Any) -> Any:
        if self._lock._is_owned():
            return work(*arguments)
        try:  # Not a context manager, in whose own lines Ctrl-C could leave the lock held.
            with self._door:
                self._lock.acquire()
            return work(*arguments)
        finally:
            if self._lock._is_owned():
                self._lock.release()


def between_rounds(method: _Method) -> _Method:
    """Runs a method of an object that has `_turns` while no other thread plays or reads it."""

    @functools.wraps(method)
    def in_turn(self: Any, *arguments: Any) -> Any:
        return self._turns.take(method, self, *arguments)

    return cast(_Method, in_turn)
