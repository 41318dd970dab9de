"""The games, clock and printing. Peers import this, so it uses only the standard library."""

import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

GOOF5 = "goofspiel(num_cards=5,imp_info=True,points_order=descending)"
LEDUC3 = "leduc_poker(players=3)"
ROUND_GAMES = ["kuhn_poker", "kuhn_poker(players=3)", "leduc_poker", GOOF5, "liars_dice", LEDUC3]
ACCURACIES = [("leduc_poker", 1e-3), ("liars_dice", 1e-3), ("leduc_poker", 1e-6)]
ENVIRONMENTS, RECORDED_STEPS = 1024, 100
PEER_PATIENCE = 65.0
"""Seconds after which a peer stops trying to reach an exploitability."""


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_of(repeats: int, job: Callable[[], object]) -> float:
    return min(seconds(job) for _ in range(repeats))


def seconds_each(repeat: Callable[[int], object], stretch: float = 0.2) -> float:
    """The cost of one repetition: the best of three stretches, after a warm-up."""
    count = 1
    while (spent := seconds(lambda: repeat(count))) < stretch / 4:  # noqa: B023
        count *= 4
    count = max(1, round(count * stretch / spent))
    return best_of(3, lambda: repeat(count)) / count


def looped(job: Callable[[], object]) -> Callable[[int], None]:
    def repeat(count: int) -> None:
        for _ in range(count):
            job()

    return repeat


def peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, `ru_maxrss` starts from the size of the parent process.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def short(game: str) -> str:
    return "goof5" if game == GOOF5 else game


def duration(value: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size or unit == "µs":
            break
    return f"{value / size:.3g} {unit}" if value < 1000 * size else f"{value:.0f} s"


def report(
    job: str,
    figure: str,
    ratio: float | None = None,
    target: float | None = None,
    at_most: bool = False,
) -> None:
    """One line: the job, what was measured, and its ratio beside the target."""
    verdict = ""
    if ratio is not None:
        verdict = f"{ratio:.3g}×" if ratio < 1000 else f"{ratio:.0f}×"
        if target is not None:
            met = ratio <= target if at_most else ratio >= target
            verdict += (
                f" (target {'≤' if at_most else '≥'} {target:g}×) {'met' if met else 'MISSED'}"
            )
    print(f"{job:<52} {figure:<46} {verdict}".rstrip(), flush=True)
