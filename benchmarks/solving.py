"""The time to measure a policy, reach an exploitability, solve exactly, and take a step."""

import subprocess
import sys
from functools import partial

import numpy as np

import lrl_agents as lrl
from benchmarks.common import (
    ACCURACIES,
    PEER_PATIENCE,
    best_of,
    duration,
    looped,
    report,
    seconds,
    seconds_each,
)
from benchmarks.peers.environments import Peers
from benchmarks.rounds import load, round_seconds

_SOLVE = """
import time, lrl_agents as lrl
from benchmarks.common import peak_bytes
game = lrl.load_game("liars_dice")
start = time.perf_counter()
lrl.solve(game)
print(time.perf_counter() - start, peak_bytes() / 1e6)
"""


def _beside(peers: Peers, game: str, figure: str, job: str, ours: float, target: float) -> None:
    if peer := peers.best(game, figure):
        gave_up = " (not reached)" if peer[0] >= PEER_PATIENCE else ""
        report(
            job, f"{duration(ours)}; {peer[1]} {duration(peer[0])}{gave_up}", peer[0] / ours, target
        )
    else:
        report(job, f"{duration(ours)}; no peer")


def _reach(game: str, agent: str, gap: float) -> float:
    train = partial(lrl.train, load(game), agent, 200_000, alternate=True, until=gap, threads=1)
    return best_of(3, train) if train().exploitability <= gap else np.inf


def beside_peers(peers: Peers) -> None:
    for game in ("leduc_poker", "liars_dice"):
        # A run remembers its own NashConv, so this measures its strategies afresh.
        average = lrl.train(load(game), "cfr+", 10).average_strategies()
        ours = seconds_each(looped(partial(lrl.evaluate, load(game), average)))
        _beside(peers, game, "nash_conv", f"{game}: NashConv", ours, 5)
    for (game, gap), target in zip(ACCURACIES, (30, 12, 100), strict=True):
        ours, agent = min(
            (_reach(game, agent, gap), agent) for agent in ("dcfr", "pcfr+", "pdcfr+")
        )
        _beside(
            peers, game, f"reach {gap:g}", f"{game}: exploitability {gap:g}, {agent}", ours, target
        )
    spent, megabytes = map(float, subprocess.check_output([sys.executable, "-c", _SOLVE]).split())
    report(
        "liars_dice: solve, peak memory over 1 GB",
        f"{duration(spent)}, {megabytes:.0f} MB",
        megabytes / 1000,
        1,
        at_most=True,
    )


def _cvxpy_round(game: lrl.Game, eta: float, rounds: int, solver: str) -> float:
    """Algorithm 1 with each step handed to cvxpy, compiled once and given new parameters."""
    import cvxpy as cp

    steps = []
    for tree in game.treeplexes:
        y, g = (
            cp.Variable(tree.dimension),
            cp.Parameter(tree.dimension, value=np.zeros(tree.dimension)),
        )
        constraints = [tree.constraints()[1:] @ y == 0, y[0] <= 1]
        steps.append(
            (
                cp.Problem(cp.Maximize(g @ y + cp.sum(cp.log(y))), constraints),
                y,
                g,
                np.zeros(tree.dimension),
            )
        )

    def one_round() -> None:
        for problem, *_ in steps:
            problem.solve(solver)
        played = [y.value / y.value[0] for _, y, _, _ in steps]
        for (_, _, g, total), x, utility in zip(steps, played, game.utilities(played), strict=True):
            utility[0] -= utility @ x
            total += utility
            g.value = eta * (total + utility)

    try:
        one_round()
        return seconds(lambda: looped(one_round)(rounds)) / rounds
    except cp.SolverError:
        return np.inf


def step_solvers() -> None:
    for game in ("kuhn_poker", "leduc_poker"):
        theirs = min(_cvxpy_round(load(game), 0.5, 30, each) for each in ("CLARABEL", "SCS"))
        for solver in ("newton", "prox-newton", "frank-wolfe")[: 3 if game == "kuhn_poker" else 2]:
            ours = round_seconds(game, f"lrl-oftrl:eta=0.5,solver={solver}", 1000)
            figure = f"{duration(ours)}; cvxpy {duration(theirs)}"
            report(
                f"{game}: a round by {solver}",
                figure,
                theirs / ours,
                50 if solver == "prox-newton" else None,
            )
