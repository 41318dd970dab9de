"""`eta=auto`: that it converges, whatever the start, and that its guard holds against anyone."""

from dataclasses import dataclass

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.learners.lrl_oftrl import guard
from lrl_agents.sets.standard import StandardSet
from support import game

RPS = np.array([[0, -1, 2], [1, 0, -1], [-1, 1, 0]], dtype=float)


@pytest.mark.parametrize("alternate", [False, True])
def test_it_is_ahead_of_pdcfr_on_leduc(alternate):
    ours, theirs = (
        lrl.train(game("leduc_poker"), agent, 2000, alternate=alternate).nash_conv
        for agent in ("lrl-oftrl", "pdcfr+")
    )
    assert ours < theirs / 4


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_the_value_of_a_random_matrix_game(seed):
    matrix_game = lrl.normal_form_game(np.random.default_rng(seed).normal(size=(9, 7)))
    run = lrl.train(matrix_game, rounds=3000)
    assert run.nash_conv < 1e-8
    assert run.values == pytest.approx(lrl.solve(matrix_game).values, abs=1e-7)


@pytest.mark.parametrize("penalty", [-1e3, -1e9, [-1e9, -2e9, -3e9]])
def test_a_dominated_row_does_not_set_its_steps_for_good(penalty):
    run = lrl.train(lrl.normal_form_game(np.vstack([RPS, np.ones(3) * penalty])), rounds=3000)
    assert run.values[0] == pytest.approx(1 / 12, abs=1e-6)
    assert run.nash_conv < 1e-6


def test_a_kelly_auction_reaches_its_closed_form():
    def gradient(player, bids):
        return (sum(bids) - bids[player]) / sum(bids) ** 2 - 1

    run = lrl.train(lrl.ConvexGame([lrl.Box(0, 5)] * 4, gradient), rounds=1000)
    assert np.ravel(run.average_strategies()) == pytest.approx([3 / 16] * 4, abs=1e-7)


def test_a_fisher_market_reaches_a_point_where_no_buyer_gains():
    values = np.random.default_rng(0).uniform(0.1, 1, (5, 4))

    def gradient(buyer, spending):
        prices = sum(spending) + 1e-3
        return values[buyer] * (prices - spending[buyer]) / prices**2

    assert lrl.train(lrl.ConvexGame([lrl.Simplex(4)] * 5, gradient), rounds=1000).nash_conv < 1e-9


@pytest.mark.parametrize(("name", "alternate"), [("cournot", False), ("kuhn_poker", True)])
def test_converging_early_is_not_taken_for_a_huge_start(name, alternate):
    run = lrl.train(game(name), rounds=20, alternate=alternate)
    before = run.current_nash_conv
    assert max(run.advance(1).current_nash_conv for _ in range(10)) < 5 * before


@pytest.mark.parametrize("first", [1e-20, 1e-170])
@pytest.mark.parametrize("strategy_set", [lrl.Simplex(2), lrl.Box([0, 0], [1, 1])])
def test_a_tiny_first_utility_does_no_harm(strategy_set, first):
    learner = lrl.make_learner("lrl-oftrl", strategy_set)
    for size in [first] + [-1.0] * 100:
        learner.observe_utility([size, -size])
    assert learner.next_strategy() == pytest.approx([0, 1], abs=1e-6)


def test_it_is_lifted():
    """λ falls where regret is negative, as it is in this general-sum game."""
    lifted, flat = (
        lrl.Run(game("shapley_variant"), each) for each in ("lrl-oftrl", "barrier-oftrl")
    )
    assert min(lifted.advance(1).learners[0].lifted_point[0] for _ in range(300)) < 0.99
    assert min(flat.advance(1).learners[0].lifted_point[0] for _ in range(300)) == pytest.approx(1)


@pytest.mark.parametrize("name", ["kuhn_poker", "cournot", "braess"])
def test_compiled_and_numpy_agree(name):
    """Past the first restart and several of the guard's checks."""
    fast, slow = (
        lrl.train(game(name), each, 60) for each in ("lrl-oftrl", lrl.on_numpy("lrl-oftrl"))
    )
    assert slow.regret == pytest.approx(fast.regret, abs=1e-6)


@dataclass(frozen=True)
class Bait(lrl.Rule):
    """Pays a little for an action until the learner favours it, and then punishes it."""

    threshold: float

    def init(self, tree):
        return {"strategy": tree.center()}

    def update(self, tree, state, utility):
        lure, punish = np.eye(3)[1:] + np.eye(3)[0]
        return {"strategy": np.where(utility[1] > self.threshold, punish, lure)}


def baited(pay, threshold):
    """The opponent's utility is the chance of the baited action, which alternation shows it."""
    payoffs = [[[0, 0], [pay, -1]], [[0, 0], [1, 0]]]
    run = lrl.train(
        lrl.normal_form_game(payoffs), ["lrl-oftrl", Bait(threshold)], 2 * 10**6, alternate=True
    )
    return run.regret[0], run.summary()["reports"][0]


@pytest.mark.parametrize(("pay", "threshold"), [(1 / 30, 0.5), (1 / 20, 0.3)])
def test_the_guard_trips_and_stops_linear_regret(pay, threshold, monkeypatch):
    regret, report = baited(pay, threshold)
    assert report["safeguard_round"] > 1000
    assert "safeguard tripped" in report["note"]
    assert regret < 4 * np.sqrt(2 * 10**6)
    monkeypatch.setattr(guard, "_ALLOWANCE", np.inf)
    monkeypatch.setattr(StandardSet, "remembered", lambda self, key, make: make())
    assert baited(pay, threshold)[0] > 2 * regret


SETS = {
    "simplex": lambda: lrl.Simplex(2),
    "tree": lambda: lrl.Treeplex([0, 1], [2, 2]),
    "box": lambda: lrl.Box(0, 1),
    "small box": lambda: lrl.Box(0, 0.01),
    "lopsided box": lambda: lrl.Box([0, 0], [1, 1e-3]),
    "small polytope": lambda: lrl.Polytope([[1, 1]], [0.01], low=0),
    "polytope": lambda: lrl.Polytope([[1, 1]], [1], low=0),
}


@pytest.mark.parametrize("name", SETS)
def test_after_tripping_regret_grows_as_root_t_against_one_who_sees_the_strategy(name, monkeypatch):
    monkeypatch.setattr(guard, "_ALLOWANCE", -1e9)
    monkeypatch.setattr(StandardSet, "remembered", lambda self, key, make: make())
    strategy_set = SETS[name]()
    learner, center = lrl.make_learner("lrl-oftrl", strategy_set), strategy_set.center()
    reach = np.array([strategy_set.best_response(each) @ each for each in np.eye(len(center))])
    total, earned = np.zeros(strategy_set.dimension), 0.0
    for t in range(1, 4097):
        x = learner.next_strategy()
        utility = (np.where(x > center, -1.0, 1.0) + 0.3 * np.eye(len(x))[-1] * (t % 3)) / reach
        learner.observe_utility(utility)
        total, earned = total + utility, earned + utility @ x
        if t % 256 == 0:
            assert total @ strategy_set.best_response(total) - earned < 6 * np.sqrt(t)
    assert learner.report()["safeguard_round"] <= 4


def test_results_say_which_step_ran(cli):
    assert "lrl-oftrl:eta=auto" in (out := cli("train", "kuhn_poker", "--rounds", 10).out)
    assert "own step" in out
    assert "own step" not in cli("train", "kuhn_poker", "--agent", "lrl-oftrl:eta=0.5").out
    agents = ["lrl-oftrl", "lrl-oftrl:eta=0.5", "cfr+"]
    titles = ["lrl-oftrl:eta=auto", *agents[1:]]
    legend = lrl.compare("kuhn_poker", agents, 10, alternate=False).plot().legends[0]
    assert [text.get_text() for text in legend.get_texts()] == titles
    match = lrl.match("kuhn_poker", agents, 10)
    assert [*match.summary()["titles"].values()] == titles
    axes = match.plot().axes[0]
    for ticks in (axes.get_xticklabels(), axes.get_yticklabels()):
        assert [tick.get_text() for tick in ticks] == titles
    assert lrl.train("kuhn_poker", rounds=1).summary()["settings"][0]["eta"] == "auto"


@pytest.mark.parametrize("penalty", [1e6, 1e8, 1e10])
def test_a_restart_does_not_lead_back_to_a_dominated_row(penalty):
    for seed in range(8):
        matrix = np.random.default_rng(seed).normal(size=(4, 5))
        run = lrl.train(lrl.normal_form_game(np.vstack([matrix, np.full(5, -penalty)])))
        x, y = run.average_strategies()
        assert (matrix @ y).max() - (x[:4] @ matrix - penalty * x[4]).min() < 1e-9
