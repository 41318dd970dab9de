"""Saves a run while it plays: now and then, and before a signal ends it."""

import logging
import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lrl_agents._support.files import PathLike
from lrl_agents.errors import number_in
from lrl_agents.play.interrupts import interrupt_deferred
from lrl_agents.play.run import Goal, Run
from lrl_agents.play.saving import run_writer

logger = logging.getLogger(__name__)
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def checkpointing(
    run: Run,
    goal: Goal,
    directory: PathLike,
    overwrite: bool,
    seconds: float,
    on_progress: Callable[[Run], object] | None,
) -> Iterator[Callable[[Run], None]]:
    """Yields the function to call between rounds. The directory stays locked throughout."""
    seconds = number_in("checkpoint_every", seconds, 0, math.inf)
    with (
        run_writer(run, directory, overwrite) as writer,
        interrupt_deferred(*_ENDING_SIGNALS) as held,
    ):
        run.goal = goal
        writer.save()  # A directory that cannot be written should fail now, and not in the night.
        due = time.monotonic() + seconds

        def tick(run: Run) -> None:
            nonlocal due
            if held.waiting:
                writer.save()
                held.deliver()
            elif time.monotonic() >= due:
                try:
                    writer.save()
                except OSError as error:
                    logger.warning(
                        "A checkpoint to %s failed (%s). The run goes on, and will try again.",
                        writer.directory,
                        error.strerror,
                    )
                due = time.monotonic() + seconds
            if on_progress is not None:
                on_progress(run)

        yield tick
        writer.save()
