"""Each game of a batch, beside the same game played alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import lrl_agents as lrl
from benchmarks.batch import numpy_prm
from lrl_agents.play.batch import train

RESULTS = "regret nash_conv exploitability current_nash_conv cce_gap welfare values mean_payoff"


class Sums(NamedTuple):
    gains: np.ndarray
    behavior: np.ndarray
    nothing: np.ndarray


@dataclass(frozen=True)
class Hedge(lrl.Rule):
    """Its step depends on a whole vector, and its play on the level of the payoffs."""

    fails_above: float = np.inf
    average = 1.5
    average_period = 2

    def init(self, tree):
        return Sums(tree.zeros(), tree.uniform(), np.zeros(0))

    def update(self, tree, state, utility):
        gains = state.gains
        gains += utility
        behavior = tree.softmax(gains / np.sqrt(abs(gains).max() + 1))
        behavior *= np.where(utility.max() > self.fails_above, np.nan, 1)
        return Sums(gains, behavior, state.nothing + 1)


def random_games(*shape, games=19):
    return np.random.default_rng(0).normal(size=(games, len(shape), *shape))


def assert_as_alone(payoffs, agents, rounds, units=None, **options):
    batch = lrl.train_batch(payoffs, agents, rounds, **options)
    assert (len(batch), batch.rounds) == (len(payoffs), rounds)
    for game, own in enumerate(payoffs):
        run = lrl.train(lrl.normal_form_game(own), agents, rounds, **options)
        close = {"rel": 1e-9, "abs": 1e-8 * (1 if units is None else units[game])}
        for name in RESULTS.split():
            if getattr(run, name) is None:
                assert getattr(batch, name) is None
            else:
                assert getattr(batch, name)[game] == pytest.approx(getattr(run, name), **close), (
                    name
                )
        for name in ("average_strategies", "current_strategies"):
            for ours, alone in zip(getattr(batch, name)(), getattr(run, name)(), strict=True):
                assert ours[game] == pytest.approx(alone, abs=1e-8), name
        assert batch.average_powers[game].tolist() == run.average_powers.tolist()
        if run.cce_gap:
            assert batch.cce_gap_power[game] == run.cce_gap_power
    assert batch.agents == run.agents


@pytest.fixture
def in_lanes(monkeypatch):
    monkeypatch.setattr(train, "results_of_run", None)


@pytest.mark.parametrize(
    ("shape", "agents", "alternate"),
    [
        ((3, 4), "lrl-oftrl", False),
        ((3, 4), ["dcfr", "pcfr+"], True),
        ((3, 4), ["omwu", Hedge()], False),
        ((3, 4), ["lrl-oftrl:eta=1", "cmwu"], False),
        ((2, 12, 1), "cfr+", False),
        ((4,), "cfr:average=0", False),
    ],
)
def test_lanes_play_as_each_game_would_alone(shape, agents, alternate, in_lanes):
    assert_as_alone(random_games(*shape), agents, 70, alternate=alternate)


def test_each_game_keeps_its_own_unit_and_loses_its_own_offsets(in_lanes):
    units = 10.0 ** np.array([0, -150, 150, 0, 0, 0, 0])
    payoffs = random_games(3, 4, games=7) * units[:, None, None, None]
    payoffs[3] += 1e12
    payoffs[4, 0] += [1e12, -1e11, 0, 5e3]
    payoffs[5, 1] += 1e4
    payoffs[6] = 0
    assert_as_alone(payoffs, "lrl-oftrl", 40, units)
    assert_as_alone(payoffs[3:], ["omwu", Hedge()], 40)


def test_a_batch_follows_plain_numpy_on_any_number_of_threads(monkeypatch, in_lanes):
    monkeypatch.setattr(train, "_PAYOFFS_PER_THREAD", 1)
    matrices = random_games(3, 3, games=50)[:, 0]
    one, three = (lrl.train_batch(matrices, "pcfr+", 100, threads=n) for n in (1, 3))
    assert np.array_equal(one.regret, three.regret)
    assert np.allclose(one.average_strategies(), numpy_prm(matrices, 100), rtol=0, atol=1e-9)


def test_the_stretches_of_a_long_run_add_up(in_lanes):
    assert_as_alone(random_games(3, 3, games=2)[:, 0], "pcfr+", 1100)


@pytest.mark.parametrize("agents", [["ogda", "best-response"], "lrl-oftrl:eta=theory", "bm-oftrl"])
def test_other_agents_play_one_game_at_a_time(agents):
    assert_as_alone(random_games(3, 4, games=3) * np.arange(1, 4).reshape(3, 1, 1, 1), agents, 20)


def test_tracked_results_gain_an_axis_too():
    payoffs, track = random_games(2, 3, games=2), ["swap_regret", "joint_distribution"]
    batch = lrl.train_batch(payoffs, "cfr", 9, track=track)
    run = lrl.train(lrl.normal_form_game(payoffs[1]), "cfr", 9)
    assert np.array_equal(batch.joint_distribution[1], run.joint_distribution)
    assert (batch.ce_gap[1], batch.path_length) == (run.ce_gap, None)


def test_one_tracked_measure_needs_no_list():
    payoffs = random_games(2, 3, games=2)
    batch = lrl.train_batch(payoffs, "cfr", 9, track="swap_regret")
    run = lrl.train(lrl.normal_form_game(payoffs[1]), "cfr", 9, track="swap_regret")
    assert np.array_equal(batch.swap_regret[1], run.swap_regret)


def test_a_failure_names_its_game_and_its_cause():
    payoffs = random_games(3, 4)
    payoffs[17] *= 1000
    with pytest.raises(lrl.InputError, match=r"(?s)test_batch.*not finite.*game 17 of"):
        lrl.train_batch(payoffs, Hedge(fails_above=50), 5)
    payoffs[2] = 1e308 * np.sign(payoffs[2])
    with pytest.raises(lrl.InputError, match=r"(?s)overflowed.*game 2 of"):
        lrl.train_batch(payoffs, "cfr+", 50)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"payoffs": np.ones((3, 3))}, "an axis for the games"),
        ({"payoffs": np.ones((5, 3, 4, 4))}, r"shape \(5, 3, 4, 4\)"),
        ({"payoffs": np.ones((0, 2, 3, 3))}, "needs a game"),
        ({"payoffs": [np.ones((2, 2)), np.ones((2, 3))]}, "all of one shape"),
        ({"payoffs": "kuhn_poker"}, "real numbers"),
        ({"payoffs": [np.eye(2), [[0, 1], [np.nan, 0]]]}, "in game 1, player 0 gets nan"),
        ({"agents": "cfx"}, "Unknown agent"),
        ({"agents": ["cfr"] * 3}, "2 players"),
        ({"rounds": 0}, "rounds must be"),
        ({"threads": 0}, "threads must be"),
        ({"alternate": "no"}, "alternate"),
        ({"track": ["speed"]}, "speed"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.train_batch(**{"payoffs": random_games(2, 2)} | arguments)
