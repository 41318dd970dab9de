"""Times one sweep with one worker and with two.

The time is the whole call: starting workers, playing, and writing the table and the plot.
It needs two idle cores.
"""

import tempfile
import time

from lrl_agents.experiments.sweeps.sweep import sweep

GRID = {
    "games": ["leduc_poker"],
    "agents": ["lrl-oftrl", "omwu", "cfr", "cfr+", "dcfr", "pcfr+"],
    "alternate": [False, True],
    "rounds": 100_000,
}


def _seconds(grid: dict[str, object], workers: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        if failures := sweep(grid, out, workers=workers).failures:
            raise RuntimeError(failures[0]["error"])
        return time.perf_counter() - start


def measure() -> float:
    """How many times faster two workers finish than one."""
    _seconds(GRID | {"rounds": 1}, workers=1)  # Fills the cache.
    return _seconds(GRID, workers=1) / _seconds(GRID, workers=2)
