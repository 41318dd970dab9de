"""Dense games: a round beside BLAS, the memory of building one, and a small run's fixed cost."""

import json
import os
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np

import lrl_agents as lrl
from benchmarks.common import best_of, duration, looped, report, seconds_each

_SIZE, _ROUNDS = 1000, 1000
_AGENTS = ("cfr+", "lrl-oftrl")
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")


def _dense_rounds() -> list[tuple[str, float, float]]:
    first, second = np.random.default_rng(0).uniform(-1, 1, (2, _SIZE, _SIZE))
    x, results = np.full(_SIZE, 1 / _SIZE), []
    for kind, payoffs, other in (
        ("zero-sum", first, first),
        ("general-sum", [first, second], second),
    ):
        game = lrl.normal_form_game(payoffs)
        for agent in _AGENTS:
            products = looped(lambda other=other: (first @ x, x @ other))
            train = partial(lrl.train, game, agent, _ROUNDS, threads=1)
            # Interleaved, so that both meet the same load.
            times = [(best_of(1, train), best_of(1, partial(products, _ROUNDS))) for _ in range(5)]
            results.append((f"{agent}, {kind}", *(np.min(times, axis=0) / _ROUNDS)))
    return results


def _memory() -> None:
    matrix = np.random.default_rng(0).uniform(-1, 1, (2916, 2916))
    tracemalloc.start()
    lrl.train(lrl.normal_form_game(matrix), "cfr+", 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    figure = f"{peak / 1e6:.0f} MB; the matrix {matrix.nbytes / 1e6:.0f} MB"
    report("peak memory to build and play a zero-sum game", figure, peak / matrix.nbytes)


def _small_runs() -> None:
    matrix = np.random.default_rng(0).uniform(-1, 1, (5, 5))
    build = partial(lrl.normal_form_game, [matrix, -matrix])
    report("building a 5×5 game", duration(seconds_each(looped(build))))
    for agent in _AGENTS:
        whole = seconds_each(looped(lambda agent=agent: lrl.train(build(), agent, _ROUNDS)))
        rounds = seconds_each(lambda count, agent=agent: lrl.train(build(), agent, count)) * _ROUNDS
        figure = f"{duration(whole)}; the rounds {duration(rounds)}"
        report(f"building it and {_ROUNDS:,} rounds of {agent}", figure, whole / rounds, 2, True)


def main() -> None:
    # BLAS chooses its threads when it is loaded, so this takes a process of its own.
    command = [sys.executable, "-m", __name__]
    child = subprocess.run(command, env=os.environ | _ONE_THREAD, check=True, capture_output=True)
    for job, ours, products in json.loads(child.stdout):
        figure = f"{duration(ours)}; two BLAS products {duration(products)}"
        report(f"a {_SIZE}×{_SIZE} round of {job}", figure, ours / products, 1.2, at_most=True)
    _memory()
    _small_runs()


if __name__ == "__main__":
    print(json.dumps(_dense_rounds()))
