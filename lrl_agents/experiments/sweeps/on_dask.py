"""Runs a sweep's cells on a Dask cluster. Results come back over the network, not by disk."""

import logging
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from lrl_agents.errors import InputError
from lrl_agents.experiments.sweeps.cells import Cell
from lrl_agents.experiments.sweeps.playing import Result, run_cell

logger = logging.getLogger(__name__)


@contextmanager
def _connected(scheduler: Any) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'lrl-agents[dask]'.") from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client


def _result(future: Any) -> Result:
    try:
        return future.result()
    except Exception as error:  # Dask has already tried other workers, if this one was killed.
        return {"error": f"Dask could not run it: {type(error).__name__}: {error}"}


def run_on_dask(
    cells: Sequence[Cell], scheduler: Any
) -> Generator[tuple[Cell, Result], None, None]:
    """Each cell with its result, as they finish. `scheduler` is an address, cluster or client."""
    with _connected(scheduler) as client:
        from distributed import as_completed

        if not client.nthreads():
            logger.info("The cluster has no workers yet. The sweep starts when one joins.")
        names = [f"lrl-{uuid.uuid4().hex}" for _ in cells]
        # In a partial, so that Dask does not take the cell apart in search of other tasks.
        waiting = {
            client.submit(partial(run_cell, cell), key=name): cell
            for cell, name in zip(cells, names, strict=True)
        }
        try:
            for future in as_completed(list(waiting), loop=client.loop):
                yield waiting.pop(future), _result(future)
                future.release()  # Or Dask would run it again when its worker leaves.
        finally:
            for future in waiting:
                future.release()
