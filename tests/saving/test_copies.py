import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import lrl_agents as lrl


class Hedge:
    def __init__(self, strategy_set):
        self.total = np.zeros(strategy_set.dimension)

    def next_strategy(self):
        weights = np.exp(0.1 * (self.total[1:] - self.total[1:].max()))
        return np.append(1.0, weights / weights.sum())

    def observe_utility(self, utility):
        self.total += utility


RPS = np.array([[0, -1, 2], [1, 0, -1], [-1, 1, 0]])
CASES = {
    "default": lambda: lrl.Run("kuhn_poker", track=["path_length"]),
    "alternating": lambda: lrl.Run("kuhn_poker", ["cfr+", "nash"], alternate=True),
    "theory": lambda: lrl.Run("kuhn_poker", ["lrl-oftrl:eta=theory", "best-response"]),
    "python": lambda: lrl.Run(lrl.normal_form_game([RPS, -RPS]), [Hedge, "bm-oftrl"]),
    "convex": lambda: lrl.Run("cournot", ["lrl-oftrl", "ogda"]),
    "routing": lambda: lrl.Run("braess"),
}


def assert_same(first, second):
    np.testing.assert_equal(first.state.snapshot(), second.state.snapshot())
    np.testing.assert_equal(*[dict(run.history, seconds=0) for run in (first, second)])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))]
)
def test_a_copy_is_independent_and_goes_on_bit_for_bit(case, duplicate):
    run = CASES[case]().advance(37)
    twin = duplicate(run).advance(100)
    assert_same(run, CASES[case]().advance(37))
    assert_same(twin, run.advance(100))


def test_a_run_goes_on_in_another_process():
    run = lrl.train("kuhn_poker", rounds=37)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        returned = pool.submit(lrl.Run.advance, run, 100).result()
    assert_same(returned, run.advance(100))


def test_a_run_that_can_only_be_read_copies_too(tmp_path):
    run = CASES["python"]().advance(20)
    run.save(tmp_path)
    twin = copy.deepcopy(lrl.load_run(tmp_path))
    np.testing.assert_equal(twin.regret, run.regret)
