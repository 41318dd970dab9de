import numpy as np
import pytest

import lrl_agents as lrl
from support import PAPER_GAMES, game, reference, rescaled

TRAJECTORIES = reference("trajectories")


@pytest.mark.parametrize(
    "case", TRAJECTORIES["lrl_oftrl_self_play"], ids=lambda c: f"{c['game'][:21]}-{c['eta']}"
)
def test_reference_self_play(case):
    run = lrl.Run(game(case["game"]), f"lrl-oftrl:eta={case['eta']}")
    assert run.compiled
    for checkpoint in case["checkpoints"]:
        run.advance(checkpoint["round"] - 1 - run.rounds)
        lambdas = [learner.lifted_point[0] for learner in run.learners]
        assert lambdas == pytest.approx(checkpoint["lambda"], abs=1e-5)
        if "played" in checkpoint:
            for row in run.current_policy().table():
                expected = checkpoint["played"][row["player"]][row["infoset"]]
                assert row["probabilities"] == pytest.approx(expected, abs=1e-5)
        assert run.advance(1).regret == pytest.approx(checkpoint["regret"], abs=1e-5)


def test_reference_single_learner():
    case = TRAJECTORIES["lrl_oftrl_one_learner"]
    checkpoints = {each["round"]: each for each in case["checkpoints"]}
    learner = lrl.make_learner(f"lrl-oftrl:eta={case['eta']}", lrl.Treeplex.simplex(3))
    total, earned = np.zeros(3), 0.0
    for t in range(1, max(checkpoints) + 1):
        played, utility = (
            learner.next_strategy()[1:],
            np.cos(2 * np.pi * (t / 12 + np.arange(3) / 3)),
        )
        total, earned = total + utility, earned + played @ utility
        if t in checkpoints:
            assert played == pytest.approx(checkpoints[t]["played"], abs=1e-5)
            assert learner.lifted_point[0] == pytest.approx(checkpoints[t]["lambda"], abs=1e-5)
            assert total.max() - earned == pytest.approx(checkpoints[t]["regret"], abs=1e-5)
        learner.observe_utility([0, *utility])


@pytest.mark.parametrize(
    ("name", "gap"), [("kuhn_poker", 1e-3), ("leduc_poker", 0.01), ("liars_dice", 0.01)]
)
def test_the_default_learns_with_no_tuning(name, gap):
    assert lrl.train(game(name), rounds=2000).exploitability < gap


@pytest.mark.parametrize("factor", [2.0**-20, 2.0**20, 2.0**-600, 2.0**600])
@pytest.mark.parametrize("agent", ["lrl-oftrl", "omwu", "cmwu", "pcfr+"])
def test_defaults_ignore_the_unit_of_payoffs(agent, factor):
    plain = lrl.train(game("leduc_poker"), agent, 100)
    scaled = lrl.train(rescaled(game("leduc_poker"), factor), agent, 100)
    assert np.array_equal(scaled.current_strategies(), plain.current_strategies())


def assert_sound(run):
    assert np.isfinite(run.regret).all()
    for strategies in (run.points("current"), run.points("average")):
        for tree, strategy in zip(run.game.treeplexes, strategies, strict=True):
            assert tree.violation(strategy) < 1e-9


def test_ten_million_rounds_stay_finite_and_feasible():
    run = lrl.train("kuhn_poker", rounds=10_000_000)
    assert_sound(run)
    assert run.cce_gap < 1e-5
    assert len(run.history["rounds"]) < 150


@pytest.mark.parametrize("eta", [1e-6, 1e6])
@pytest.mark.parametrize(("name", "rounds"), [("kuhn_poker", 200_000), ("leduc_poker", 300)])
def test_extreme_steps_stay_finite_and_feasible(eta, name, rounds):
    assert_sound(lrl.train(game(name), f"lrl-oftrl:eta={eta}", rounds))


@pytest.mark.parametrize("name", PAPER_GAMES)
def test_regret_grows_by_a_constant_each_late_decade(name):
    history = lrl.train(game(name), "lrl-oftrl:eta=0.5", 1_000_000).history
    decades = np.isin(history["rounds"], [10**4, 10**5, 10**6])
    earlier, later = np.diff(history["regret"][decades].max(axis=1))
    assert later == pytest.approx(earlier, rel=0.25)


@pytest.mark.parametrize("agent", ["lrl-oftrl", "omwu"])
def test_defaults_have_root_t_regret_against_an_adversary(agent):
    matrix = -np.eye(3)
    history = lrl.train(
        lrl.normal_form_game([matrix, -matrix]), [agent, "best-response"], 10**5
    ).history
    assert (history["regret"][:, 0] / np.sqrt(history["rounds"])).max() < 4
