"""How well the default learns beside `pdcfr+`: by game, in rounds and in seconds."""

from functools import cache

import numpy as np

import lrl_agents as lrl
from benchmarks import suites
from benchmarks.common import duration, report

ROUNDS, FLOOR = 2_000, 1e-10
OURS = ("lrl-oftrl",)
# In each game the baseline gets the better of its own average and the two that ours chooses from.
BASELINE = ("pdcfr+", "pdcfr+:average=auto")
MOST_ROUNDS = 100_000
_LEAST_RATIO = 0.25


@cache
def _run(game: str, agent: str, alternate: bool) -> lrl.Run:
    return lrl.train(suites.build(game), agent, ROUNDS, alternate=alternate, threads=1)


def _gap(game: str, agents: tuple[str, ...], measure: str, alternate: bool) -> float:
    return max(FLOOR, min(getattr(_run(game, agent, alternate), measure) for agent in agents))


def _mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))


def _compare_gaps(title: str, games: dict, measure: str, alternate: bool, target: float) -> None:
    ratios = []
    for name, game in games.items():
        ours, theirs = (_gap(game, agents, measure, alternate) for agents in (OURS, BASELINE))
        ratios.append(ours / theirs)
        own_target = 1 if name.startswith("Leduc") and not alternate else None
        figure = f"{ours:.1e}; pdcfr+ {theirs:.1e}"
        report(f"  {name}", figure, ratios[-1], own_target, at_most=True)
    report(title, "geometric mean", _mean(ratios), target, at_most=True)


def _compare_regrets(title: str, games: dict, target: float) -> None:
    """Where that of `pcfr+` is positive."""
    ratios = []
    for name, game in games.items():
        ours, theirs = (_run(game, agent, False).regret.max() for agent in (*OURS, "pcfr+"))
        if theirs > 1e-9:
            ratios.append(max(ours / theirs, _LEAST_RATIO))
            report(f"  {name}", f"{ours:.3g}; pcfr+ {theirs:.3g}", ratios[-1])
    report(title, "geometric mean", _mean(ratios), target, at_most=True)


def in_rounds() -> None:
    """The gaps and the largest regret after the same number of rounds."""
    for title, zero_sum, general_sum, targets in (
        ("suite", suites.ZERO_SUM, suites.GENERAL_SUM, (0.05, 0.5, 0.5, 1.3)),
        ("held out", suites.HELD_OUT_ZERO_SUM, suites.HELD_OUT_GENERAL_SUM, (0.3, 1, 1, 1.4)),
    ):
        _compare_gaps(f"{title}: NashConv, simultaneous", zero_sum, "nash_conv", False, targets[0])
        _compare_gaps(f"{title}: NashConv, alternating", zero_sum, "nash_conv", True, targets[1])
        _compare_gaps(f"{title}: CCE gap", general_sum, "cce_gap", False, targets[2])
        _compare_regrets(f"{title}: largest regret", zero_sum | general_sum, targets[3])


def _race(game: str, agent: str, gap: float) -> tuple[bool, float, int]:
    """Whether it missed `gap`, and the seconds and rounds that it played."""
    compiled = suites.build(game)
    options = {"until": gap, "alternate": compiled.is_two_player_constant_sum, "threads": 1}
    run = lrl.train(compiled, agent, MOST_ROUNDS, **options)
    repeats = (lrl.train(compiled, agent, run.rounds, **options) for _ in range(2))
    seconds = min(each.seconds for each in (run, *(repeats if run.seconds < 0.3 else ())))
    return run.gap > gap, seconds, run.rounds


def _compare_times(title: str, games: dict, gap: float) -> None:
    beside_best, beside_baseline = [], []
    for name, game in games.items():
        ours = _race(game, *OURS, gap)
        rivals = {agent: _race(game, agent, gap) for agent in (*BASELINE, "pcfr+", "dcfr")}
        best = min(rivals, key=rivals.__getitem__)
        figures = [
            f"{'over ' * missed}{rounds:,} in {duration(seconds)}"
            for missed, seconds, rounds in (ours, rivals[best])
        ]
        beside_best.append(ours[1] / rivals[best][1])
        beside_baseline.append(ours[1] / min(map(rivals.__getitem__, BASELINE))[1])
        report(f"  {name}", f"{figures[0]}; {best} {figures[1]}", beside_best[-1])
    report(f"{title}: time to {gap:g}", "beside each game's best CFR", _mean(beside_best))
    report(f"{title}: time to {gap:g}", "beside pdcfr+", _mean(beside_baseline))


def in_seconds() -> None:
    """The time to a gap. Everyone alternates in zero-sum games, and nobody in others."""
    _compare_times("suite, zero-sum", suites.ZERO_SUM, 1e-6)
    _compare_times("suite, general-sum", suites.GENERAL_SUM, 1e-6)
    _compare_times("held out, zero-sum", suites.HELD_OUT_ZERO_SUM, 1e-6)
    _compare_times("held out, general-sum", suites.HELD_OUT_GENERAL_SUM, 1e-6)
    for gap in (1e-4, 1e-6, 1e-8):
        _compare_times("larger games", suites.LARGER, gap)
