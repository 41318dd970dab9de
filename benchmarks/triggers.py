"""`trigger-oftrl`: what a round costs, and its EFCE gap beside those of other learners."""

import numpy as np

import lrl_agents as lrl
from benchmarks.common import duration, report, seconds_each
from benchmarks.suites import GENERAL_SUM, HELD_OUT_GENERAL_SUM, build
from lrl_agents.sets.triggers import checked_size

_AGENTS = ("trigger-oftrl", "lrl-oftrl", "pdcfr+", "cfr+", "omwu")
_ROUNDS, _FLOOR = 3000, 1e-10


def _round(game: object, agent: str) -> float:
    return seconds_each(lrl.Run(game, agent, threads=1).advance(100).advance)


def _costs() -> None:
    for name, game in (
        ("The paper's Sheriff", GENERAL_SUM["Sheriff"]),
        ("OpenSpiel's default Sheriff", "sheriff"),
        ("Leduc", "leduc_poker"),
    ):
        plain = _round(build(game), "lrl-oftrl")
        for agent in ("trigger-oftrl", "trigger-oftrl:coarse=true"):
            ours = _round(build(game), agent)
            figure = f"{duration(ours)}; lrl-oftrl {duration(plain)}"
            report(f"{name}: a round of {agent}", figure, ours / plain, 30, at_most=True)
    for name in ("leduc(ranks=3)", "leduc(ranks=6)", "leduc(ranks=12)"):
        size = sum(checked_size(tree, False) for tree in build(name).treeplexes)
        each = _round(build(name), "trigger-oftrl") / size
        report(f"{name}: {size:,} sequences under triggers", f"{each * 1e9:.1f} ns each")


def _gaps(title: str, games: dict[str, str]) -> None:
    print(f"\n{title:<30}", *(f"{agent:>13}" for agent in _AGENTS))
    rows = []
    for name, game in games.items():
        runs = [lrl.train(build(game), each, _ROUNDS, track=["efce_gap"]) for each in _AGENTS]
        rows.append(np.log10([max(run.efce_gap, _FLOOR) for run in runs]))
        print(f"{name:<30}", *(f"{value:13.1f}" for value in rows[-1]), flush=True)
    for name, summary in (("Mean", np.mean), ("Worst", np.max)):
        print(f"{name:<30}", *(f"{value:13.1f}" for value in summary(rows, axis=0)))


def main() -> None:
    _costs()
    print(f"\nlog₁₀ of efce_gap after {_ROUNDS:,} rounds, with a floor of {_FLOOR:g}")
    # The learner's form was chosen on the first list, and on Battleship.
    tuned, held_out = GENERAL_SUM | {"Leduc": "leduc_poker"}, dict(HELD_OUT_GENERAL_SUM)
    tuned["Battleship, general-sum"] = held_out.pop("Battleship, general-sum")
    _gaps("Used in the design", tuned)
    _gaps("Held out", held_out)
