"""Plays one cell, in this process or in a worker."""

import threading
from collections.abc import Callable
from typing import Any

from lrl_agents._support.text import jsonable
from lrl_agents.errors import LrlError, cause_of
from lrl_agents.experiments.sweeps.cells import Cell
from lrl_agents.experiments.sweeps.parcels import unpacked
from lrl_agents.interop.loading import load_game
from lrl_agents.learners.registry import register
from lrl_agents.measures.trigger_gaps import IS_COARSE
from lrl_agents.play.own_measures import CPU_SECONDS
from lrl_agents.play.run import Run
from lrl_agents.play.writing import as_saved
from lrl_agents.storage.packing import PackedGame, unpack_game
from lrl_agents.storage.run_files import versions

_registering = threading.Lock()  # A Dask worker's threads may serve different sweeps.

Result = dict[str, Any]
"""JSON: a cell's measures, and under "error" why it did not finish."""


def new_run(cell: Cell) -> Run:
    if (version := versions()["lrl-agents"]) != cell.version:
        raise LrlError(f"The worker has lrl-agents {version}, and the sweep has {cell.version}.")
    # On more threads, the processor time would include their waiting.
    options = {"threads": 1} | unpacked(cell.options)
    options["track"] = {CPU_SECONDS: None} | options["track"]
    # Like `cce_gap`, these need joint play.
    for name in (*IS_COARSE, "joint_distribution") if cell.alternate else ():
        options["track"].pop(name, None)
    source = unpack_game(cell.game) if isinstance(cell.game, PackedGame) else cell.game
    game = load_game(
        source, threads=options["threads"], add_recall=cell.add_recall, max_nodes=cell.max_nodes
    )
    with _registering:
        for name, learner in unpacked(cell.learners):
            register(name, learner)
        agents = unpacked(cell.agents)
        return Run(game, agents, alternate=cell.alternate, seed=cell.start_seed, **options)


def _result(cell: Cell, run: Run) -> Result:
    return jsonable(
        {
            "versions": versions(),
            "fingerprint": run.game.fingerprint,
            "settings": run.settings,
            "reached_until": None if cell.until is None else run.gap <= cell.until,
            # Each player is shown one gradient a round, and a best responder first needs another.
            "gradients_per_round": sum(1 + learner.responds for learner in run.learners),
            "in_python": not all(learner.resumable for learner in run.learners),
            "results": run.summary(),
            "history": run.history,
        }
    )


def result_so_far(cell: Cell, run: Run) -> Result:
    """Of a run that has stopped early. What cannot be measured is left out."""
    run._live().lenient = True
    return _result(cell, run)


def play(
    cell: Cell, run: Run, on_progress: Callable[[Run], object] | None = None
) -> tuple[Result, Exception | None]:
    """A failure comes back with the result, so that the other cells go on."""
    try:
        run._live().rehearse()
        run.advance(cell.rounds, until=cell.until, on_progress=on_progress)
        return _result(cell, run), None
    except Exception as error:
        return result_so_far(cell, run) | {"error": cause_of(error)}, error
    finally:
        run._live().leave_device()


def run_cell(cell: Cell, stop: threading.Event | None = None) -> Result:
    """What a worker does. If the cell returns its run, that is under "saved".

    Once `stop` is set, the result is that of the rounds so far.
    """

    def heed_stop(run: Run) -> None:
        if stop and stop.is_set():
            raise KeyboardInterrupt

    try:
        run = new_run(cell)
        try:
            result, _ = play(cell, run, heed_stop if stop else None)
        except KeyboardInterrupt:
            if not (stop and stop.is_set()):
                raise
            result = result_so_far(cell, run)
        if cell.returns_run:
            with as_saved(run, run._live()) as saved:
                result["saved"] = saved
        return result
    except Exception as error:
        return {"error": cause_of(error)}
