"""A worker process on this machine: cells come in on a pipe, and results go out on another."""

import os
import pickle
import queue
import sys
import threading

from lrl_agents.experiments.sweeps.cells import Cell
from lrl_agents.experiments.sweeps.playing import run_cell


def _listen(cells: "queue.SimpleQueue[Cell]", stop: threading.Event) -> None:
    """None in place of a cell asks for the result so far."""
    try:
        while True:
            if (cell := pickle.load(sys.stdin.buffer)) is None:
                stop.set()
            else:
                cells.put(cell)
    finally:
        os._exit(0)  # The pipe closes however the sweep ends, so no worker is left running.


def serve() -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a game prints must not get in among the results.
    cells: queue.SimpleQueue[Cell] = queue.SimpleQueue()
    stop = threading.Event()
    threading.Thread(target=_listen, args=[cells, stop], daemon=True).start()
    while True:
        results.write(pickle.dumps(run_cell(cells.get(), stop)))
        results.flush()


if __name__ == "__main__":
    serve()
