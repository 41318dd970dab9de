"""A round of a large game on two threads beside one, with the players together and in turn."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import lrl_agents as lrl
from benchmarks.common import LEDUC3, duration, report, seconds

GAMES = {
    "holdem(board=4s8hTc9h2s,pot=500,stack=19750)": 300,
    "liars_dice(dice_sides=8)": 30,
    "liars_dice(numdice=2,dice_sides=4)": 20,
    LEDUC3: 200,
}


def _side_by_side(runs: list[lrl.Run], rounds: int) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda run: run.advance(rounds), runs))


def main() -> None:
    """Two separate runs side by side show the most that this machine's two cores can give."""
    for name, rounds in GAMES.items():
        game = lrl.load_game(name)
        for agent, alternate in (("dcfr", True), ("dcfr", False), ("lrl-oftrl", True)):
            start = partial(lrl.train, game, agent, rounds, alternate=alternate)
            alone, other, shared = (start(threads=threads) for threads in (1, 1, 2))
            jobs = alone.advance, shared.advance, partial(_side_by_side, [alone, other])
            # Interleaved, so that all meet the same load.
            times = [[seconds(partial(job, rounds)) for job in jobs] for _ in range(5)]
            one, two, apart = np.min(times, axis=0) / rounds
            figure = f"{duration(two)}; one {duration(one)}; two runs {2 * one / apart:.2f}×"
            report(f"{name[:28]}: {agent}" + ", alternating" * alternate, figure, one / two, 1.8)
