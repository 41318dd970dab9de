"""Holds back Ctrl-C and other signals until the round in progress is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class HeldSignals:
    """A signal handler that keeps signals for the handlers that it replaced."""

    def __init__(self) -> None:
        self.waiting: list[int] = []
        self.replaced: dict[int, Any] = {}

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if number not in self.waiting:
            self.waiting.append(number)
        elif number == signal.SIGINT:
            self.deliver()

    def deliver(self) -> None:
        """Let the waiting signals act, which usually raises or ends the process."""
        while self.waiting:
            number = self.waiting.pop(0)
            present = signal.signal(number, self.replaced[number])
            try:
                signal.raise_signal(number)
            finally:
                signal.signal(number, present)


@contextmanager
def interrupt_deferred(*others: int) -> Iterator[HeldSignals]:
    """Deliver Ctrl-C and `others` when the block ends. A second Ctrl-C goes through at once."""
    held = HeldSignals()
    try:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, *others):
                handler = signal.getsignal(number)
                if handler not in (None, signal.SIG_IGN) and not isinstance(handler, HeldSignals):
                    held.replaced[number] = handler
                    signal.signal(number, held)
        yield held
    finally:
        for number, handler in held.replaced.items():
            signal.signal(number, handler)
    held.deliver()
