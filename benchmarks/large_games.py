"""Time and memory as the tree grows, on games outside the main table, each in a fresh process."""

import json
import os
import subprocess
import sys
import tempfile

from benchmarks.common import duration, report

GAMES = [
    "kuhn_poker(players=5)",
    "liars_dice",
    "goofspiel(num_cards=6,imp_info=True,points_order=descending)",
    "liars_dice(dice_sides=7)",
    "kuhn_poker(players=6)",
    "liars_dice(dice_sides=8)",
]
_MEASURE = """
import json, sys, time, pyspiel, lrl_agents as lrl
from lrl_agents.interop.openspiel.size import estimate_nodes
from benchmarks.common import peak_bytes as peak
lrl.train("kuhn_poker", rounds=1)
floor, start = peak(), time.perf_counter()
game = lrl.load_game(sys.argv[1], max_nodes=50_000_000)
load = time.perf_counter() - start
run = lrl.train(game, rounds=50, threads=1)
memory = peak() - floor
nodes = estimate_nodes(pyspiel.load_game(sys.argv[1]), 20_000, 1e12)
print(json.dumps([nodes, load, run.seconds / run.rounds, memory]))
"""


def main() -> None:
    report("", "load; lrl-oftrl round; memory (and per node)")
    for game in GAMES:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", _MEASURE, game]
            output = subprocess.check_output(command, env=os.environ | {"LRL_CACHE_DIR": cache})
        nodes, load, one_round, memory = json.loads(output)
        figures = (
            f"{duration(load)} ({duration(load / nodes)}); {duration(one_round)} "
            f"({one_round / nodes * 1e9:.2g} ns); {memory / 2**20:.0f} MB ({memory / nodes:.0f} B)"
        )
        report(f"{game[:28]}, about {nodes:.2g} nodes", figures)
