"""Users' own measures, when history is kept, and the shared choice of averages."""

import copy
import time

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.learners.registry import BUILT_IN
from lrl_agents.play.averaging import SHARED_POWERS
from support import game

KUHN = "kuhn_poker"


def bet(run):
    return run.current_strategies()[0][1]


OWN = {"bet": bet, "twice": lambda run: 2 * run.regret}


@pytest.mark.parametrize("name", [KUHN, "leduc_poker"])  # Measured later, and at once.
def test_a_measure_has_the_value_of_each_recorded_round(name):
    history = lrl.train(game(name), "cfr", 33, track=["path_length", OWN]).history
    assert np.array_equal(history["twice"], 2 * history["regret"])
    rounds = history["rounds"][-3:]
    assert [*history["bet"][-3:]] == [bet(lrl.train(game(name), "cfr", n)) for n in rounds]
    assert "path_length_0" in history.rows()[0]


@pytest.mark.parametrize(
    ("every", "rounds"),
    [
        (40, [40, 80, 120, 130]),
        ("decade", [1, 10, 100, 130]),
        ("decade/2", [1, 3, 10, 32, 100, 130]),
    ],
)
def test_measures_schedule_and_averages_outlast_a_save_and_a_copy(every, rounds, tmp_path):
    options = {"track": OWN, "record_every": every, "averaging": "best"}
    whole = lrl.train(game(KUHN), "cfr", 130, **options)
    assert list(whole.history["rounds"]) == rounds
    part = lrl.train(game(KUHN), "cfr", 25, out=tmp_path, **options)
    assert lrl.load_run(tmp_path).measures["bet"] == bet(part)
    for run in (lrl.load_run(tmp_path, track=OWN), copy.deepcopy(part)):
        history = run.advance(105).history
        for name in ("rounds", "bet", "twice", "nash_conv", "average_powers"):
            assert np.array_equal(history[name], whole.history[name])
    assert lrl.load_run(tmp_path).advance(105).measures == {}


def test_a_measure_may_read_the_history_and_is_called_once_a_round():
    calls = []

    def count(run):
        calls.append(run.summary()["rounds"])
        return len(run.history["rounds"])

    run = lrl.train(game(KUHN), "cfr", 6, track=[count], record_every=2)
    assert ([*run.history["count"]], run.measures, calls) == ([1, 2, 3], {"count": 3}, [2, 4, 6])


def test_a_measure_that_fails_costs_no_rounds(tmp_path):
    with pytest.raises(ZeroDivisionError, match="measure odd") as caught:
        lrl.train(game(KUHN), "cfr", 9, track={"odd": lambda r: 1 / (r.rounds - 5)}, out=tmp_path)
    assert caught.value.run.rounds == lrl.load_run(tmp_path).rounds == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"track": [lambda run: 1]}, "needs a name"),
        ({"track": {"regret_0": bet}}, "already a result"),
        ({"track": {"a": 3}}, "must be a function"),
        ({"track": {"a": str}}, "a number or a vector"),
        ({"track": {"a": lambda run: [0] * run.rounds}}, "shape changed"),
        ({"track": "a=nowhere:f"}, "no module nowhere"),
        ({"record_every": 0}, "at least 1"),
        ({"record_every": "decade/0"}, "decade/N"),
        ({"averaging": "fair"}, "averaging must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.train(game(KUHN), "cfr", 3, **options)


def test_processor_time_leaves_out_waiting_and_measuring():
    class Sleepy:
        def __init__(self, strategy_set):
            self.next_strategy = strategy_set.center

        def observe_utility(self, utility):
            time.sleep(0.02)

    def busy(run):
        return sum(range(1_000_000))

    before = time.process_time()
    run = lrl.train(game(KUHN), Sleepy, 5, track=["cpu_seconds", busy])
    assert 0 < run.measures["cpu_seconds"] < min(run.seconds, time.process_time() - before) / 2


@pytest.mark.parametrize("track", ["cpu_seconds", None])
def test_processor_time_goes_on_after_a_save_or_is_unknown(track, tmp_path):
    before = lrl.train(game(KUHN), "cfr", 50_000, track=track, out=tmp_path).measures
    after = lrl.load_run(tmp_path, track="cpu_seconds").advance(1).measures["cpu_seconds"]
    assert after > before["cpu_seconds"] if track else np.isnan(after)


@pytest.mark.parametrize("agent", ["cfr", "pdcfr+", "omwu:eta=1"])
def test_the_best_average_is_the_best_of_separate_runs(agent):
    best = lrl.train(game(KUHN), agent, 60, averaging="best").history
    specs = [f"{agent}{',' if ':' in agent else ':'}average={power}" for power in SHARED_POWERS]
    each = np.array([lrl.train(game(KUHN), spec, 60).history["nash_conv"] for spec in specs])
    assert np.array_equal(best["nash_conv"], each.min(axis=0))
    assert np.array_equal(best["average_powers"][:, 0], np.take(SHARED_POWERS, each.argmin(axis=0)))
    pinned = lrl.train(game(KUHN), specs[1], 60, averaging="best").history
    assert np.array_equal(pinned["nash_conv"], each[1])


@pytest.mark.parametrize("agent", BUILT_IN)
def test_every_published_average_is_among_the_shared_ones(agent):
    learner = lrl.make_learner(agent, game("shapley_variant").strategy_sets[0])
    assert {learner.average_power, learner.second_average_power or 0} <= set(SHARED_POWERS)
