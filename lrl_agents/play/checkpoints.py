"""Saves a run while it plays: now and then, and before a signal or a failure ends it."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lrl_agents.play.interrupts import interrupt_deferred

logger = logging.getLogger(__name__)
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def checkpointing(save: Callable[[], None], seconds: float) -> Iterator[Callable[[], None]]:
    """Yields the function to call between rounds."""
    with interrupt_deferred(*_ENDING_SIGNALS) as held:
        save()  # A directory that cannot be written should fail now, and not in the night.
        due, saving = time.monotonic() + seconds, False

        def tick() -> None:
            nonlocal due, saving
            saving = True
            if held.waiting:
                save()
                held.deliver()
            elif time.monotonic() >= due:
                try:
                    save()
                except OSError as error:
                    logger.warning(
                        "A checkpoint failed (%s). The run goes on, and will try again.", error
                    )
                due = time.monotonic() + seconds
            saving = False

        try:
            yield tick
        except BaseException as error:
            if not saving:  # Or it has just been saved, or the user gave up on that.
                try:
                    save()
                except OSError as second:
                    error.add_note(f"The rounds since the last checkpoint were not saved: {second}")
            raise
        save()
