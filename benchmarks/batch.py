"""`train_batch` on 10,000 zero-sum 5×5 games, beside predictive regret matching+ in NumPy."""

from functools import partial

import numpy as np

import lrl_agents as lrl
from benchmarks.common import best_of, duration, report

GAMES, ROUNDS = 10_000, 1_000


def numpy_prm(matrices: np.ndarray, rounds: int) -> list[np.ndarray]:
    """The quadratic averages. Games lie along the last axis, and no round allocates."""
    table = np.ascontiguousarray(matrices.transpose(1, 2, 0))
    tables = np.stack((table, -table.swapaxes(0, 1)))
    actions, games = table.shape[1:]
    x = np.full((2, actions, games), 1 / actions)
    regret, average, utility = np.zeros((3, *x.shape))
    total = np.empty((2, 1, games))
    for t in range(1, rounds + 1):
        average += np.multiply(x, t * t, out=utility)
        np.einsum("pabg,pbg->pag", tables, x[::-1], out=utility)
        np.einsum("pag,pag->pg", utility, x, out=total[:, 0])
        utility -= total
        regret += utility
        np.maximum(regret, 0, out=regret)
        utility += regret
        np.maximum(utility, 1e-300, out=x)  # With no positive regret, this plays uniformly.
        x *= np.reciprocal(x.sum(axis=1, keepdims=True, out=total), out=total)
    return list((average / average.sum(axis=1, keepdims=True)).swapaxes(1, 2))


def numpy_in_chunks(matrices: np.ndarray, rounds: int, size: int) -> None:
    for start in range(0, len(matrices), size):
        numpy_prm(matrices[start : start + size], rounds)


def main() -> None:
    matrices = np.random.default_rng(0).normal(size=(GAMES, 5, 5))
    ours = lrl.train_batch(matrices[:100], "pcfr+", 50).average_strategies()
    assert np.allclose(ours, numpy_prm(matrices[:100], 50)), "The two compute different things."
    sizes = 500, 1_000, 2_500, GAMES  # Small chunks stay in the cache.
    baseline = min(best_of(2, partial(numpy_in_chunks, matrices, ROUNDS, size)) for size in sizes)
    report("NumPy PRM+, in chunks of the best size", duration(baseline))
    for agent, threads in (("pcfr+", 1), ("pcfr+", 2), ("cfr+", 1), ("lrl-oftrl", 1)):
        spent = best_of(4, partial(lrl.train_batch, matrices, agent, ROUNDS, threads=threads))
        target = 3 if (agent, threads) == ("pcfr+", 1) else None
        report(
            f"train_batch: {agent}, threads={threads}", duration(spent), baseline / spent, target
        )
