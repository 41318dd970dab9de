"""The LRL-OFTRL paper's theorems, checked numerically at `eta=theory`."""

import numpy as np
import pytest

import lrl_agents as lrl
from support import game

THEORY = "lrl-oftrl:eta=theory"
GAMES = [
    *(f"random_normal_form(players={2 + seed % 2},seed={seed})" for seed in range(4)),
    "kuhn_poker",
    "cournot(firms=3)",
    "braess",
]
PENNIES = lrl.normal_form_game([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])


def test_the_step_is_corollary_2s_in_a_normal_form_game():
    assert PENNIES.constants().eta == 1 / (128 * 2)
    assert PENNIES.constants().regret_bound(np.e) == pytest.approx(12 + 256 * 2 * 3)


@pytest.mark.parametrize("name", GAMES)
def test_proposition_3_and_theorem_2(name):
    compiled = game(name)
    run, constants = lrl.Run(compiled, THEORY), compiled.constants()
    learner, strategy_set = run.learners[0], compiled.strategy_sets[0]
    # The proposition is stated for utilities scaled so that B ‖X‖₁ = 1.
    stability = 22 * constants.eta * constants.gradient_bound * constants.set_norm
    lifted_total, lifted_earned = 0.0, 0.0
    for _ in range(200):
        point, strategies = learner.lifted_point, run.points("current")
        x, utility = strategies[0], compiled.utilities(strategies)[0]
        lifted_utility = np.append(-utility @ x, utility)
        lifted_total = lifted_total + lifted_utility
        lifted_earned += lifted_utility @ np.append(point[0], point[-len(x) :])
        run.advance(1)
        assert np.linalg.norm(learner.lifted_point / point - 1) <= stability
    corner = np.append(1, strategy_set.best_response(lifted_total[1:]))
    lifted_regret = max(lifted_total @ corner, 0) - lifted_earned
    assert lifted_regret == pytest.approx(max(run.regret[0], 0), abs=1e-9)


def small_tree():
    """Two moves in a row for each player: small enough for the bound to matter in a short run."""
    payoffs = np.random.default_rng(0).uniform(-1, 1, (2, 5, 5))
    return lrl.sequence_form_game([lrl.Treeplex([0, 1], [2, 2])] * 2, tuple(payoffs))


@pytest.mark.parametrize("name", [*GAMES[:4], "cournot(firms=3)", "a small tree"])
def test_theorems_3_and_4_and_a_quiet_safeguard(name):
    compiled = small_tree() if name == "a small tree" else game(name)
    run = lrl.train(compiled, THEORY, 2_000_000, track=["path_length"])
    constants, history = compiled.constants(), run.history
    idle = lrl.train(compiled, "uniform", 1).regret.max() * run.rounds
    assert idle > constants.regret_bound(run.rounds), "A learner that stood still must fail."
    assert (history["regret"].max(axis=1) <= constants.regret_bound(history["rounds"])).all()
    assert (
        history["path_length"].sum(axis=1) <= constants.path_length_bound(history["rounds"])
    ).all()
    assert [report["safeguard_round"] for report in run.summary()["reports"]] == [None] * len(
        run.seats
    )


def test_path_length_follows_its_definition():
    run = lrl.Run(game("kuhn_poker"), "cfr+", track=["path_length"])
    played = [run.current_strategies(), *(run.advance(1).current_strategies() for _ in range(20))]
    steps = np.abs(np.diff(played[:-1], axis=0)).sum(axis=2)
    assert run.path_length == pytest.approx((steps**2).sum(axis=0))


def test_the_safeguard_trips_against_an_adversary_where_equation_20_says():
    run = lrl.train(PENNIES, [THEORY, "best-response"], 1_000_000)
    report = run.summary()["reports"][0]
    t = np.arange(1, 10**6)
    earliest = t[4 * (t - 1) > 6144 * 4 / 256 + 1024 * 4 * 3 * np.log(t)][
        0
    ]  # Each step is at most 2.
    assert earliest <= report["safeguard_round"] < 2 * earliest
    assert "safeguard tripped" in report["note"]
    assert run.regret[0] < 4 * np.sqrt(run.rounds)
    assert (
        run.history["regret"][-1, 0] / 1000
        < 1.1 * (run.history["regret"][:, 0] / np.sqrt(run.history["rounds"]))[:-20].max()
    )


def adversaries(rng):
    """Functions from the round and the strategy to a utility, on three actions."""
    noise = rng.choice([-1.0, 1.0], size=(2**15, 3))
    return {
        "greedy": lambda t, x: -np.eye(3)[np.argmax(x)],
        "rewards the least played": lambda t, x: np.eye(3)[np.argmin(x)],
        "noise": lambda t, x: noise[t],
        "calm then storm": lambda t, x: noise[t] * (int(np.log2(t + 1)) % 2) + [0.01, 0, 0],
        "switching": lambda t, x: np.eye(3)[int(np.log2(t + 1)) % 3],
        "defeats the prediction": lambda t, x: np.array([1.0, -1, 0]) * (1 if t % 4 < 2 else -1),
        "period three": lambda t, x: np.eye(3)[t % 3],
    }


@pytest.mark.parametrize("name", adversaries(np.random.default_rng(0)))
@pytest.mark.parametrize("agent", ["lrl-oftrl", "omwu", "ogda"])
def test_default_steps_keep_regret_within_root_t(agent, name):
    adversary = adversaries(np.random.default_rng(0))[name]
    learner, regret = lrl.make_learner(agent, lrl.Simplex(3)), np.zeros(3)
    for t in range(2**15):
        x = learner.next_strategy()
        utility = adversary(t, x)
        learner.observe_utility(utility)
        regret += utility - utility @ x
        if t % 64 == 63:
            assert regret.max() < 12 * np.sqrt(t + 1)


def test_unknown_bounds_are_found_by_doubling():
    swinging = lrl.ConvexGame(
        [lrl.Box(0, 1)] * 2, lambda i, x: (8 * x[1 - i] - 7.9) * (1 - 2 * i) - x[i] / 100
    )
    run = lrl.train(swinging, THEORY, 3000)
    report = run.summary()["reports"][1]
    assert report["restarts"] >= 1
    assert "doubling" in report["note"]
    assert report["eta"] <= 1 / (256 * report["gradient_bound"])
    with pytest.raises(lrl.InputError, match="supplies B and L"):
        lrl.plot_regret(run, bound=True)


def test_doubling_raises_the_smoothness_when_utilities_vary_too_much():
    learner = lrl.make_learner(THEORY, lrl.Simplex(2))
    for t in range(8000):
        learner.observe_utility([(-1) ** t, 0])
    assert (learner.report()["gradient_bound"], learner.report()["smoothness"]) == (1, 2)


def test_plots_draw_the_bounds_only_where_they_hold():
    run = lrl.train(PENNIES, THEORY, 100, track=["path_length"])
    for plot, bound in (
        (lrl.plot_regret, "regret_bound"),
        (lrl.plot_path_length, "path_length_bound"),
    ):
        drawn = plot(run, bound=True).axes[0].lines[-1].get_ydata()[-1]
        assert drawn == getattr(PENNIES.constants(), bound)(100)
    with pytest.raises(lrl.InputError, match="only when"):
        lrl.plot_regret(lrl.train(PENNIES, rounds=5), bound=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_rvu_bounds_and_lemma_1(seed):
    rng, eta, d = np.random.default_rng(seed), 1 / 256, 3  # B and ‖X‖₁ are 1.
    learner = lrl.make_learner(f"lrl-oftrl:eta={eta}", lrl.Simplex(d))
    drift, regret, last = rng.permutation([-0.9, 0, 0.9]), np.zeros(d), None
    local_bound, plain_bound = 4.0, 6.0
    for t in range(1, 15_000):
        x, point = learner.next_strategy(), learner.lifted_point
        utility = drift + rng.uniform(-0.1, 0.1, d)
        lifted = np.append(-utility @ x, utility)
        regret += utility - utility @ x
        surprise = lifted if last is None else lifted - last
        local_bound += 5 * eta * ((surprise * point) ** 2).sum()
        plain_bound += 0 if last is None else 16 * eta * np.abs(surprise[1:]).max() ** 2
        assert regret.max() <= min(local_bound, plain_bound) + (d + 1) * np.log(t) / eta

        learner.observe_utility(utility)
        local_step = np.linalg.norm(learner.lifted_point / point - 1)
        step = np.abs(learner.next_strategy() - x).sum()
        assert step <= 4 * local_step
        local_bound -= local_step**2 / (27 * eta)
        plain_bound -= step**2 / (512 * eta)
        last = lifted
    assert plain_bound + (d + 1) * np.log(t) / eta < 0.9 * t  # What uniform play would lose.
