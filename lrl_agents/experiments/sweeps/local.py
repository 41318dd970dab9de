"""Runs a sweep's cells in processes on this machine.

`ProcessPoolExecutor` will not do: one killed worker breaks the whole pool, and its workers import
the user's script again, which then needs a `__main__` guard.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait

from lrl_agents.experiments.sweeps.cells import Cell
from lrl_agents.experiments.sweeps.playing import Result

_ATTEMPTS = 3
_SECONDS_TO_HAND_IN = 10  # A worker that is still loading its game has nothing to wait for.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Worker:
    """One process, which is started again whenever it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._sending, self._stopped = threading.Lock(), threading.Lock(), False

    def _running(self) -> "subprocess.Popen[bytes] | None":
        with self._lock:
            if self._process is None and not self._stopped:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "lrl_agents.experiments.sweeps.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=_ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    start_new_session=True,  # Ctrl-C is for the sweep to handle.
                )
            return None if self._stopped else self._process

    def _send(self, process: "subprocess.Popen[bytes]", message: Cell | None) -> None:
        assert process.stdin
        with self._sending:
            pickle.dump(message, process.stdin)
            process.stdin.flush()

    def run(self, cell: Cell) -> Result:
        status = None
        for _ in range(_ATTEMPTS):
            if not ((process := self._running()) and process.stdout):
                break
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                self._send(process, cell)
                return pickle.load(process.stdout)
            status = self.close()
        return {
            "error": f"Its worker died {_ATTEMPTS} times, the last with status {status}. "
            "If memory ran out, use fewer workers."
        }

    def interrupt(self) -> None:
        """Make `run` return the rounds so far. Any thread may call this."""
        with self._lock:
            self._stopped, process = True, self._process
        if process is not None:
            with contextlib.suppress(OSError, ValueError):  # It has just died.
                self._send(process, None)

    def stop(self) -> None:
        """Make `run` return at once. Any thread may call this."""
        with self._lock:
            self._stopped = True
            if self._process is not None:
                self._process.kill()

    def close(self) -> int | None:
        with self._lock:
            process, self._process = self._process, None
        if process is None:
            return None
        with contextlib.suppress(OSError), process:  # Closes the pipes, and waits.
            process.kill()
        return process.wait()


def run_locally(
    cells: Sequence[Cell], count: int, unfinished: bool
) -> Generator[tuple[Cell, Result], None, None]:
    """Each cell with its result, as they finish. With `unfinished`, also those that Ctrl-C cuts."""
    workers = [_Worker() for _ in range(count)]
    idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)

    def run(cell: Cell) -> tuple[Cell, Result]:
        worker = idle.get()
        try:
            return cell, worker.run(cell)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(count)
    waiting: set[Future[tuple[Cell, Result]]] = set()
    try:
        waiting.update(pool.submit(run, cell) for cell in cells)
        for future in as_completed(waiting):
            waiting.remove(future)
            yield future.result()
    except KeyboardInterrupt:
        if unfinished:
            for worker in workers:
                worker.interrupt()
            handed_in = (each.result() for each in wait(waiting, _SECONDS_TO_HAND_IN).done)
            yield from ((cell, result) for cell, result in handed_in if "results" in result)
        raise
    finally:
        for worker in workers:
            worker.stop()
        pool.shutdown(cancel_futures=True)
        for worker in workers:
            worker.close()
