"""Times loading games and saving runs.

Each figure comes from a fresh process, and leaves out imports and the compiling of kernels.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import lrl_agents as lrl
from benchmarks.common import peak_bytes
from lrl_agents.play.saving import load_run

LIARS_DICE, LEDUC3 = "liars_dice", "leduc_poker(players=3)"


def _timed(action: Callable[[], object]) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    action()
    times = {"s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}
    return times | {"peak_mb": peak_bytes() / 1e6}


def _step(job: str, game: str, scratch: str) -> dict[str, float]:
    folder = os.path.join(scratch, "run")
    if job == "load_game":
        os.environ["LRL_CACHE_DIR"] = scratch
        return _timed(lambda: lrl.load_game(game))
    run = lrl.train(game, rounds=100)  # This also loads the kernels.
    return _timed(lambda: run.save(folder) if job == "save" else load_run(folder))


def _in_new_process(job: str, game: str, scratch: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.loading", job, game, scratch]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure() -> dict[str, float]:
    """Wall-clock seconds (`_s`), the same in processor time (`_cpu_s`), and peak memory."""
    steps = {
        "liars_dice_first": ("load_game", LIARS_DICE),
        "liars_dice_cached": ("load_game", LIARS_DICE),
        "liars_dice_save": ("save", LIARS_DICE),
        "liars_dice_load_run": ("load_run", LIARS_DICE),
        "leduc3_first": ("load_game", LEDUC3),
        "leduc3_cached": ("load_game", LEDUC3),
    }
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: _in_new_process(*step, scratch) for name, step in steps.items()}
    figures = {f"{name}_{unit}": results[name][unit] for name in steps for unit in ("s", "cpu_s")}
    return figures | {"leduc3_peak_mb": results["leduc3_first"]["peak_mb"]}


if __name__ == "__main__":
    print(json.dumps(_step(*sys.argv[1:])))
