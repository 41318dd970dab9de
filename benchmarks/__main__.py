"""Runs the benchmarks, and prints each ratio beside its target. Run it on an idle machine."""

import argparse
from pathlib import Path

from benchmarks import (
    batch,
    comparisons,
    cores,
    correlated,
    episodes,
    gpu,
    interfaces,
    large_games,
    league,
    loading,
    matrices,
    openspiel_games,
    poker,
    quality,
    rounds,
    routing,
    solving,
    startup,
    sweeps,
    triggers,
    vector,
)
from benchmarks.common import LEDUC3, duration, report
from benchmarks.peers.environments import ROOT, Peers


def _loading(peers: Peers) -> None:
    ours = loading.measure()
    for game, figure, key, target in (
        ("liars_dice", "first_load", "liars_dice_first_s", 3),
        ("liars_dice", "cached_load", "liars_dice_cached_s", 20),
        (LEDUC3, "first_load", "leduc3_first_s", 4),
        (LEDUC3, "peak_mb", "leduc3_peak_mb", 3),
    ):
        show = "{:.0f} MB".format if figure == "peak_mb" else duration
        job, measured = f"{game}: {figure.replace('_', ' ')}", ours.pop(key)
        if peer := peers.best(game, figure):
            report(job, f"{show(measured)}; {peer[1]} {show(peer[0])}", peer[0] / measured, target)
        else:
            report(job, f"{show(measured)}; no peer")
    for key, value in ours.items():
        if not key.endswith("cpu_s"):
            report(key.removesuffix("_s").replace("_", " "), duration(value))


def _interfaces() -> None:
    for job, figure, unit in interfaces.measure():
        report(job, f"{figure:.3g} {unit}" if figure < 1000 else f"{figure:.0f} {unit}")


def main() -> None:
    sections = {
        "rounds": lambda: rounds.beside_peers(peers),
        "first-rounds": lambda: rounds.first_rounds(peers),
        "agents": rounds.every_agent,
        "cores": cores.main,
        "gpu": lambda: gpu.main(arguments.device, arguments.endgames),
        "batch": batch.main,
        "solving": lambda: solving.beside_peers(peers),
        "rivers": lambda: poker.rivers(arguments.postflop_solver, arguments.endgames),
        "turns": lambda: poker.turns(arguments.postflop_solver, arguments.endgames),
        "large-turn": lambda: poker.turns(arguments.postflop_solver, arguments.endgames, True),
        "steps": solving.step_solvers,
        "loading": lambda: _loading(peers),
        "built": openspiel_games.built,
        "walks": openspiel_games.walks,
        "dice": openspiel_games.two_dice,
        "startup": startup.main,
        "interfaces": _interfaces,
        "vector": lambda: vector.main(peers),
        "growth": rounds.growth,
        "matrices": matrices.main,
        "large": large_games.main,
        "sweeps": lambda: report("a sweep on two workers, beside one", "", sweeps.measure(), 1.7),
        "comparisons": comparisons.main,
        "quality": quality.in_rounds,
        "triggers": triggers.main,
        "race": quality.in_seconds,
        "episodes": episodes.main,
        "league": league.main,
        "correlated": correlated.main,
        "routing": routing.main,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"Default: all of {', '.join(sections)}.")
    parser.add_argument("--peers", type=Path, default=ROOT / ".peers", help="Their environments.")
    parser.add_argument("--install-peers", action="store_true", help="Create those first.")
    parser.add_argument("--postflop-solver", type=Path, help="Its driver; see poker.py.")
    parser.add_argument("--endgames", type=Path, help="The folder of the Libratus endgames.")
    parser.add_argument("--device", default="gpu", help="For the section gpu.")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"Unknown section {min(unknown)!r}. Choose from: {', '.join(sections)}.")

    peers = Peers(arguments.peers)
    if arguments.install_peers:
        peers.install()
    for peer in peers.missing:
        print(f"Skipping {peer}, which is not installed. --install-peers installs it.")
    for name in arguments.sections or sections:
        print(f"\n== {name}", flush=True)
        sections[name]()


if __name__ == "__main__":
    main()
