"""A baseline's default step must do as well as a step chosen by hand."""

import numpy as np
import pytest

import lrl_agents as lrl
from support import GOOFSPIEL, game


def trading_post(seed, reserve=1e-3):
    values = np.random.default_rng(seed).uniform(0.1, 1, (5, 4))

    def gradient(buyer, bids):
        total = sum(bids) + reserve
        return values[buyer] * (total - bids[buyer]) / total**2

    return lrl.ConvexGame([lrl.Simplex(4)] * 5, gradient)


@pytest.mark.parametrize("name", ["leduc_poker", "kuhn_poker(players=3)", GOOFSPIEL])
def test_default_cmwu_beats_a_tuned_step(name):
    default, tuned = (lrl.train(game(name), a, 10_000) for a in ("cmwu", "cmwu:eta=2,block=5"))
    if default.game.is_two_player_constant_sum:  # Elsewhere NashConv need not fall.
        assert default.nash_conv < tuned.nash_conv
    assert default.cce_gap < tuned.cce_gap
    assert "no guarantee" in default.summary()["reports"][0]["note"]


@pytest.mark.parametrize("seed", range(3))
def test_default_ogda_beats_a_tuned_step_on_a_market(seed):
    default, tuned = (lrl.train(trading_post(seed), a, 2000) for a in ("ogda", "ogda:eta=0.3"))
    assert default.nash_conv < tuned.nash_conv / 10


@pytest.mark.parametrize("name", ["kuhn_poker", "cournot(firms=20)", "grid_routing"])
def test_default_ogda_keeps_up_with_adagrad(name):
    default, plain = (lrl.train(game(name), a, 2000) for a in ("ogda", "ogda:eta=adagrad"))
    assert default.nash_conv < max(plain.nash_conv, 1e-9)


@pytest.mark.parametrize("first", [1e6, 1e12])
def test_ogda_lives_down_a_huge_first_gradient(first):
    learner = lrl.make_learner("ogda", lrl.Simplex(3))
    learner.observe_utility([first, 0, 0])
    for _ in range(500):
        learner.observe_utility([0, 1, 0.5])
    assert learner.next_strategy() == pytest.approx([0, 1, 0], abs=1e-9)


def test_adagrad_follows_its_definition():
    learner = lrl.make_learner("ogda:eta=adagrad", lrl.Box(0, [3, 4]))
    anchor, last, squares = np.array([1.5, 2]), 0, 0
    for utility in np.random.default_rng(0).normal(size=(30, 2)):
        squares, last = squares + ((utility - last) ** 2).sum(), utility
        eta = 5 / np.sqrt(squares)
        anchor = np.clip(anchor + eta * utility, 0, [3, 4])
        learner.observe_utility(utility)
        assert learner.next_strategy() == pytest.approx(np.clip(anchor + eta * utility, 0, [3, 4]))
        assert learner.report()["eta"] == pytest.approx(eta)


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
@pytest.mark.parametrize("agent", ["ogda", "cmwu"])
def test_the_reported_step_takes_up_the_payoffs_unit(agent, unit):
    plain, scaled = (lrl.make_learner(agent, lrl.Simplex(3)) for _ in range(2))
    assert plain.report()["eta"] is None
    for utility in np.random.default_rng(0).normal(size=(50, 3)):
        plain.observe_utility(utility)
        scaled.observe_utility(unit * utility)
    assert scaled.next_strategy() == pytest.approx(plain.next_strategy())
    assert scaled.report()["eta"] * unit == pytest.approx(plain.report()["eta"])
