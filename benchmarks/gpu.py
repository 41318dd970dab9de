"""A round on a GPU beside one core of the processor, with the time to compile apart."""

import time
from functools import partial
from pathlib import Path

import lrl_agents as lrl
from benchmarks.common import duration, report, seconds
from lrl_agents._runtime.devices import checked_device

DICE_SECONDS, SPEED_UP = 0.25e-3, 40
"""The targets: a round of Liar's dice on an H100, and the gain on the large games."""


def _round(run: lrl.Run) -> float:
    """The best of three stretches of about a second. `run.seconds` leaves out the records."""
    times, rounds = [], 1
    while len(times) < 3:
        before = run.seconds
        spent = run.advance(rounds).seconds - before
        times += [spent / rounds] * (spent > 0.3)
        rounds = max(1, round(rounds * min(1 / spent, 8)))
    return min(times)


def main(device: str, endgames: Path | None) -> None:
    try:
        device = checked_device(device)
    except lrl.InputError as error:
        print(f"Skipping: {error}")
        return
    turn = [f"holdem(file={endgames / 'subgame1.txt'})"] if endgames else []
    for name in ("liars_dice", *turn, "liars_dice(numdice=2,dice_sides=5)"):
        game = lrl.load_game(name)
        for agent in ("dcfr", "lrl-oftrl"):
            job = f"{game.name}: {agent}"
            try:
                one_core = _round(lrl.Run(game, agent, alternate=True, threads=1))
                start = time.perf_counter()
                run = lrl.Run(game, agent, alternate=True, device=device).advance(1)
            except lrl.InputError as error:
                report(job, str(error))
                continue
            report(f"{job}, set-up and compiling", duration(time.perf_counter() - start))
            each = _round(run)
            figure = f"{duration(each)}; one core {duration(one_core)}"
            if name == "liars_dice":
                report(f"{job}, a round over 0.25 ms", figure, each / DICE_SECONDS, 1, at_most=True)
            else:
                report(f"{job}, a round", figure, one_core / each, SPEED_UP)
            run.advance(1)
            report(f"{job}, NashConv", duration(seconds(partial(getattr, run, "nash_conv"))))
            del run
