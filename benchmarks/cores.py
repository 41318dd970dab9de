"""A round of a large game on two threads beside one, with the players together and in turn."""

from functools import partial

import lrl_agents as lrl
from benchmarks.common import LEDUC3, best_of, duration, report

GAMES = {
    "holdem(board=4s8hTc9h2s,pot=500,stack=19750)": 300,
    "liars_dice(dice_sides=8)": 60,
    "liars_dice(numdice=2,dice_sides=4)": 30,
    LEDUC3: 200,
}


def main() -> None:
    for name, rounds in GAMES.items():
        game = lrl.load_game(name)
        for agent, alternate in (("dcfr", True), ("dcfr", False), ("lrl-oftrl", True)):
            start = partial(lrl.train, game, agent, rounds, alternate=alternate)
            runs = (start(threads=threads) for threads in (1, 2))
            one, two = (best_of(3, partial(run.advance, rounds)) / rounds for run in runs)
            job = f"{name[:28]}: {agent}" + ", alternating" * alternate
            report(job, f"{duration(two)}; one thread {duration(one)}", one / two, 1.8)
