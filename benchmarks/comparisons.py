"""The manual's script for a paper, as a whole process, and what fairness adds to a round."""

import os
import re
import resource
import subprocess
import sys
import tempfile
from functools import partial

import lrl_agents as lrl
from benchmarks.common import duration, report, seconds
from benchmarks.peers.environments import ROOT

_MINUTE = 60


def _script() -> None:
    page = (ROOT / "docs" / "comparing.md").read_text("utf-8")
    command = [sys.executable, "-c", re.findall(r"```python\n(.*?)```", page, re.S)[0]]
    with tempfile.TemporaryDirectory() as cache:
        for job in ("first run", "warm"):
            with tempfile.TemporaryDirectory() as folder:
                env, before = os.environ | {"LRL_CACHE_DIR": cache}, _cpu_seconds_of_children()
                wall = seconds(partial(subprocess.run, command, check=True, cwd=folder, env=env))
            figure = f"{duration(wall)}; processor {duration(_cpu_seconds_of_children() - before)}"
            report(f"the paper's script over a minute, {job}", figure, wall / _MINUTE, 1, True)


def _cpu_seconds_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _round(game: str, rounds: int, averaging: str) -> float:
    options = {"averaging": averaging, "track": ["cpu_seconds"], "threads": 1}
    runs = (lrl.train(game, "cfr+", rounds, **options) for _ in range(3))
    return min(run.measures["cpu_seconds"] for run in runs) / rounds


def main() -> None:
    _script()
    for game, rounds in (("leduc_poker", 10_000), ("liars_dice", 500)):
        best, own = (_round(game, rounds, averaging) for averaging in ("best", "own"))
        figure = f"{duration(best)}; with one {duration(own)}"
        report(f"{game}: a cfr+ round with five averages", figure, best / own)
