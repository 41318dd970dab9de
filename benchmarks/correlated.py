"""What a correlation device adds to a run, and the best equilibrium beside the whole program."""

from functools import partial
from typing import Any

import numpy as np
import pyspiel

import lrl_agents as lrl
from benchmarks.common import best_of, duration, report, short

_RUNS = (
    ("kuhn_poker(players=3)", "lrl-oftrl", 100_000),
    ("leduc_poker", "lrl-oftrl", 100_000),
    ("leduc_poker", "cfr+", 100_000),
    ("sheriff", "lrl-oftrl", 10_000),
    ("sheriff", "cfr+", 10_000),
    ("leduc(players=3)", "lrl-oftrl", 4_000),
    ("leduc_poker", "trigger-oftrl", 10_000),
)


def _device(game: lrl.Game, agent: str, rounds: int) -> lrl.CorrelationDevice:
    run = lrl.train(game, agent, rounds, track=["joint_distribution"], threads=1)
    return run.correlation_device()


def _keeping() -> None:
    for name, agent, rounds in _RUNS:
        game = lrl.load_game(name)
        _device(game, agent, 10)
        plain = best_of(1, partial(lrl.train, game, agent, rounds, threads=1))
        kept = best_of(1, partial(_device, game, agent, rounds))
        job = f"{short(name)}, {agent}: {rounds:,} rounds with a device"
        report(job, f"{duration(kept)}; without {duration(plain)}", kept / plain, 3, at_most=True)


def _measuring() -> None:
    device = _device(lrl.load_game("kuhn_poker(players=3)"), "cfr", 10_000)
    game, theirs = device.game.openspiel.game, device.to_pyspiel()
    fresh = partial(lrl.CorrelationDevice, device.game, device.weights, device.profiles)
    ours, peer = (
        best_of(3, lambda: fresh().cce_gap),
        best_of(3, partial(pyspiel.cce_dist, game, theirs)),
    )
    report(
        "3-player Kuhn: a device's gap",
        f"{duration(ours)}; OpenSpiel {duration(peer)}",
        peer / ours,
        3,
    )


def _whole_program(tables: Any, concept: str) -> float:
    """OpenSpiel's constraints, solved by the HiGHS that we use too."""
    from open_spiel.python.algorithms import jpsro
    from scipy.optimize import linprog

    rows = (jpsro._ace_constraints if concept == "ce" else jpsro._cce_constraints)(
        tables, [0.0, 0.0], remove_null=True
    )[0]
    total = np.ones((1, tables[0].size))
    return -linprog(-tables.sum(axis=0).ravel(), rows, np.zeros(rows.shape[0]), total, [1]).fun


def _solving() -> None:
    for actions, concept, rivalry in (
        (30, "ce", 0),
        (30, "ce", 10),
        (100, "cce", 0),
        (100, "cce", 10),
    ):
        tables = np.random.default_rng(0).normal(size=(2, actions, actions))
        tables[1] -= rivalry * tables[0]
        tables[1] /= max(rivalry, 1)
        ours = partial(lrl.solve, lrl.normal_form_game(tables), concept=concept)
        peer = partial(_whole_program, tables, concept)
        assert abs(ours().welfare - peer()) < 1e-5
        job = f"{actions} x {actions}{', rivals' * bool(rivalry)}: the best {concept.upper()}"
        here, there = best_of(1, ours), best_of(1, peer)
        report(job, f"{duration(here)}; the whole program {duration(there)}", there / here, 3)


def main() -> None:
    _keeping()
    _measuring()
    _solving()
