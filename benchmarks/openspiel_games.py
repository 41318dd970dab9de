"""OpenSpiel's games: those built from their rules, and the walk of the others on two cores."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import lrl_agents as lrl
from benchmarks.common import LEDUC3, duration, peak_bytes, report, seconds
from lrl_agents.interop.openspiel.names import openspiel_game
from lrl_agents.interop.openspiel.reader import walked_game

TWO_DICE, QUOTED_VALUE = "liars_dice(numdice=2,dice_sides=5)", 0.0177
WALKED = {
    "6-card Goofspiel": "goofspiel(num_cards=6,imp_info=True,points_order=descending)",
    "6-player Kuhn": "kuhn_poker(players=6)",
    "3×2 Battleship, 4 shots": (
        "battleship(board_width=3,board_height=2,ship_sizes=[2],ship_values=[1],num_shots=4,"
        "allow_repeated_shots=False)"
    ),
}


def _figures(job: str, game: str, scratch: str) -> dict[str, float]:
    if job == "build":
        return {"s": seconds(lambda: lrl.load_game(game))}
    if job.startswith("walk"):
        return {"s": seconds(lambda: walked_game(openspiel_game(game), threads=int(job[-1])))}
    games, solutions = [], []
    load = seconds(lambda: games.append(lrl.load_game(game)))
    if job == "solve":
        solve = seconds(lambda: solutions.append(lrl.solve(games[0], until=1e-3)))
        value, gap = solutions[0].values[0], solutions[0].nash_conv / 2
        return {"load": load, "s": solve, "value": value, "gap": gap, "peak": peak_bytes()}
    run = lrl.train(games[0], "dcfr", 1, alternate=True)
    save = seconds(lambda: run.save(scratch))
    size = sum(file.stat().st_size for file in Path(scratch).iterdir())
    return {"s": save, "size": size, "peak": peak_bytes()}


def _in_new_process(job: str, game: str) -> dict[str, float]:
    """A game that is walked gets an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        cache = {"LRL_CACHE_DIR": scratch} if job.startswith("walk") else {}
        command = [sys.executable, "-m", "benchmarks.openspiel_games", job, game, scratch]
        return json.loads(subprocess.check_output(command, env=os.environ | cache))


def built() -> None:
    for game in ("liars_dice", LEDUC3):
        ours, walk = (_in_new_process(job, game)["s"] for job in ("build", "walk 1"))
        report(f"{game}: load", f"{duration(ours)}; walked {duration(walk)}", walk / ours, 20)


def walks() -> None:
    for title, game in WALKED.items():
        one, two = (_in_new_process(job, game)["s"] for job in ("walk 1", "walk 2"))
        report(f"{title}: two cores", f"{duration(two)}; one {duration(one)}", one / two, 1.7)


def two_dice() -> None:
    got = _in_new_process("solve", TWO_DICE)
    report(
        "two five-sided dice: load, beside 30 s", duration(got["load"]), got["load"] / 30, 1, True
    )
    figure = f"{duration(got['s'])}; {got['peak'] / 1e9:.2f} GB"
    report(
        f"exploitability {got['gap']:.2g}: memory, beside 6 GB", figure, got["peak"] / 6e9, 1, True
    )
    report("first player's value", f"{got['value']:.5f}; quoted {QUOTED_VALUE}")
    got = _in_new_process("save", TWO_DICE)
    figure = f"{duration(got['s'])}; {got['size'] / 1e9:.1f} GB; memory {got['peak'] / 1e9:.2f} GB"
    report("a checkpoint of dcfr", figure)


if __name__ == "__main__":
    print(json.dumps(_figures(*sys.argv[1:])))
