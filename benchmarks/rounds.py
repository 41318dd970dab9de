"""The time for a round: beside the peers, for every agent, and as games grow."""

import math
from functools import cache, partial

import pyspiel

import lrl_agents as lrl
from benchmarks.common import (
    LEDUC3,
    ROUND_GAMES,
    best_of,
    duration,
    looped,
    report,
    seconds,
    seconds_each,
    short,
)
from benchmarks.peers.environments import Peers
from lrl_agents.learners.registry import LEARNERS

ROUNDS = dict(zip(ROUND_GAMES, [100_000, 30_000, 10_000, 5_000, 2_000, 300], strict=True))
TARGETS = {
    "cfr+": dict(zip(ROUND_GAMES, [5, 10, 40, 30, 10, 200], strict=True)),
    "lrl-oftrl": dict(zip(ROUND_GAMES, [3, 5, 20, 15, 4, 200], strict=True)),
}
FIRST_ROUNDS = 300
load = cache(lrl.load_game)


def round_seconds(game, agents, rounds: int, threads: int = 1, repeats: int = 3) -> float:
    """The best of `repeats` runs, through `advance` with its history, after a warm-up."""
    runs = (lrl.train(load(game), agents, rounds // 3, threads=threads) for _ in range(repeats))
    return min(seconds(partial(run.advance, rounds)) for run in runs) / rounds


def _from_round_one(game, agent: str, threads: int | None) -> None:
    lrl.train(game, agent, FIRST_ROUNDS, threads=threads).summary()


def first_rounds(peers: Peers) -> None:
    """A short run on a large game as users call it: set-up, history and results included."""
    theirs = FIRST_ROUNDS * peers.figures("noregret", "liars_dice").get("round", math.nan)
    for agent, target in (("cfr+", 25), ("lrl-oftrl", 10)):
        for threads, cores in ((1, "one core"), (None, "all cores")):
            ours = best_of(9, partial(_from_round_one, load("liars_dice"), agent, threads))
            job = f"liars_dice: {FIRST_ROUNDS} rounds of {agent}, {cores}"
            report(job, f"{duration(ours)}; noregret {duration(theirs)}", theirs / ours, target)


@cache
def openspiel_round(game: str) -> float:
    solver = pyspiel.CFRPlusSolver(pyspiel.load_game_as_turn_based(game))
    if game == LEDUC3:
        return seconds(solver.evaluate_and_update_policy)
    return seconds_each(looped(solver.evaluate_and_update_policy))


def beside_peers(peers: Peers) -> None:
    for game, rounds in ROUNDS.items():
        report(f"{short(game)}: OpenSpiel C++ CFR+", duration(openspiel_round(game)))
        peer = peers.best(game, "round")
        for agent, targets in TARGETS.items():
            ours = round_seconds(game, agent, rounds)
            job = f"{short(game)}: {agent}"
            if peer:
                figure = f"{duration(ours)}; {peer[1]} {duration(peer[0])}"
                report(job, figure, peer[0] / ours, targets[game])
            else:
                report(job, f"{duration(ours)}; no peer")
            if (game, agent) == ("leduc_poker", "lrl-oftrl"):
                report(job, "beside OpenSpiel", openspiel_round(game) / ours, 100)
    ours = round_seconds("random_normal_form", "bm-oftrl", 100_000)
    figure = f"{duration(ours)}; beside OpenSpiel on Kuhn"
    report("3×3 game: bm-oftrl", figure, openspiel_round("kuhn_poker") / ours, 10)


class InPython:
    """A user's learner, which only passes its calls on."""

    def __init__(self, strategy_set) -> None:
        inner = lrl.make_learner("cfr+", strategy_set)
        self.next_strategy, self.observe_utility = inner.next_strategy, inner.observe_utility


def every_agent() -> None:
    games = {"kuhn_poker": 20_000, "leduc_poker": 1_000, "random_normal_form(actions=100)": 300}
    report("", ", ".join(games))
    mixed = [["lrl-oftrl", "cfr+"], ["lrl-oftrl", InPython]]
    for agents in [*LEARNERS, "lrl-oftrl:eta=0.5", "lrl-oftrl:eta=theory", *mixed]:
        times = [
            "-"
            if "bm-" in agents and "poker" in game
            else duration(round_seconds(game, agents, rounds))
            for game, rounds in games.items()
        ]
        report(
            " vs ".join(dict.fromkeys(lrl.Run(load("matrix_rps"), agents).agents)), ", ".join(times)
        )


def growth() -> None:
    """The time for a round per unit of size should stay about level."""
    families = [
        ("cournot(firms={})", "lrl-oftrl", "firm", {10: 10, 100: 100, 1000: 1000}),
        ("grid_routing(size={})", "lrl-oftrl", "edge", {n: 2 * n * (n - 1) for n in (5, 10, 20)}),
        ("random_polymatrix(players={})", "bm-oftrl", "edge", {n: 2 * n for n in (10, 100, 1000)}),
    ]
    for pattern, agent, unit, sizes in families:
        for parameter, size in sizes.items():
            ours = round_seconds(pattern.format(parameter), agent, 3000, repeats=2)
            report(
                f"{pattern.format(parameter)}: {agent}",
                f"{duration(ours)}; {duration(ours / size)} per {unit}",
            )
