"""Hands cells to processes on this machine, or to a cluster."""

from collections.abc import Generator, Sequence
from typing import Any

from lrl_agents.errors import InputError, whole_number
from lrl_agents.experiments.sweeps import local, on_dask
from lrl_agents.experiments.sweeps.cells import Cell
from lrl_agents.experiments.sweeps.playing import Result


def checked_workers(workers: int | None, scheduler: Any, default: int) -> int:
    if workers is not None and scheduler is not None:
        raise InputError("workers is for this machine, and a cluster has its own. Give only one.")
    return default if workers is None else whole_number("workers", workers, 1)


def finishing(
    cells: Sequence[Cell], workers: int, scheduler: Any, *, unfinished: bool = False
) -> Generator[tuple[Cell, Result], None, None]:
    """Each portable cell with its result, as they finish.

    With `unfinished`, Ctrl-C first brings the rounds that this machine's workers have played.
    """
    if cells and scheduler is None:
        yield from local.run_locally(cells, min(workers, len(cells)), unfinished)
    elif cells:
        yield from on_dask.run_on_dask(cells, scheduler)
