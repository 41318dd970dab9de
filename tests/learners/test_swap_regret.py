import itertools

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime import bind
from lrl_agents.sets.markov import stationary
from support import game, reference, rescaled

THEORY = "bm-oftrl:eta=theory"


def transitions(learner):
    """The Markov chain: row `a` is the strategy of action `a`'s learner."""
    copies, point = learner.rule.copies, learner.lifted_point
    return point[copies.declared_order[1:]].reshape(copies.num_infosets, -1)


def test_reference_self_play():
    case = reference("trajectories")["bm_oftrl_self_play"]
    assert (
        lrl.normal_form_game([case["A"], case["B"]]).fingerprint
        == game("shapley_variant").fingerprint
    )
    run = lrl.Run("shapley_variant", f"bm-oftrl:eta={case['eta']}")
    assert run.compiled
    for checkpoint in case["checkpoints"]:
        played = np.array(run.advance(checkpoint["round"] - 1 - run.rounds).current_strategies())
        assert played == pytest.approx(np.array(checkpoint["played"]), abs=1e-5)
        assert run.advance(1).swap_regret == pytest.approx(checkpoint["swap_regret"], abs=1e-5)


@pytest.mark.parametrize("leak", [1e-3, 1e-18, 1e-80])
def test_the_stationary_distribution_of_a_nearly_reducible_chain(leak):
    # A birth-death chain, whose answer follows from detailed balance.
    up, down = np.array([0.5, leak, 0.3]), np.array([0.25, 3 * leak, leak])
    chain = np.diag(up, 1) + np.diag(down, -1)
    chain += np.diag(1 - chain.sum(axis=1))
    expected, found = np.cumprod([1, *up / down]), np.zeros(5)
    bind(stationary, 4, np.arange(16), chain.ravel(), np.zeros(16), found)()
    assert found[1:] == pytest.approx(expected / expected.sum(), rel=1e-13, abs=0)


@pytest.mark.parametrize("seed", range(2))
def test_lemma_4_2_and_theorem_4_3(seed):
    rng, actions = np.random.default_rng(seed), 2 + seed
    eta = 1 / (128 * np.sqrt(actions))
    learner = lrl.make_learner(f"bm-oftrl:eta={eta}", lrl.Treeplex.simplex(actions))
    drift, last_utility = rng.permutation(np.linspace(-0.9, 0.9, actions)), np.zeros(actions)
    swaps, variation, path = np.zeros((actions, actions)), 0.0, 0.0
    for t in range(1, [20_000, 55_000][seed]):
        x, rows = learner.next_strategy()[1:], transitions(learner)
        utility = drift + rng.uniform(-0.1, 0.1, actions)
        swaps += np.outer(x, utility)
        variation += np.abs(utility - last_utility).max() ** 2
        last_utility = utility
        bound = (
            2 * actions**2 * np.log(t) / eta + 4 * eta * variation - path / (2048 * actions * eta)
        )
        assert t < 2 or swaps.max(axis=1).sum() - np.trace(swaps) <= bound

        learner.observe_utility([0, *utility])
        moved = np.abs(learner.next_strategy()[1:] - x).sum() ** 2
        assert moved <= 64 * actions * ((transitions(learner) / rows - 1) ** 2).sum()
        path += moved
    assert bound < 0.9 * t  # What uniform play would lose.


@pytest.mark.parametrize(("players", "seed"), [(2, 0), (2, 1), (3, 2)])
def test_corollary_4_5(players, seed):
    compiled = game(f"random_normal_form(players={players},actions=2,seed={seed})")
    run, unit = lrl.train(compiled, THEORY, 10**6), np.abs(compiled.payoffs.payoffs).max()
    report = run.summary()["reports"][0]
    assert report == {
        "eta": pytest.approx(1 / (128 * (players - 1) * 2**0.5 * unit)),
        "safeguard_round": None,
    }
    bound = 256 * 2**0.5 * (2 * players - 1) * 4 * np.log(run.history["rounds"][1:])
    assert (run.history["swap_regret"][1:].max(axis=1) <= unit * bound).all()


def test_theorem_c_4_sets_the_step_on_a_sparse_graph():
    ring = game("random_polymatrix(players=50,neighbors=2,actions=4)")
    run = lrl.train(ring, THEORY, 10)
    assert run.summary()["reports"][0]["eta"] == pytest.approx(
        1 / (128 * 10 * 2 * ring.constants().gradient_bound)
    )
    assert run.joint_distribution is None
    assert run.ce_gap > 0


def test_corollary_4_6_switches_to_bm_mwu_against_an_adversary():
    matrix = np.array([[1, -1], [-1, 1]])
    run = lrl.train(lrl.normal_form_game([matrix, -matrix]), [THEORY, "best-response"], 3 * 10**6)
    assert 4e5 < run.summary()["reports"][0]["safeguard_round"] < 1e6
    assert run.swap_regret[0] < 4 * np.sqrt(run.rounds)


@pytest.mark.parametrize("agent", ["bm-oftrl", "bm-mwu", "cfr+", "bm-mwu:average=0"])
def test_the_joint_distribution_is_a_correlated_equilibrium_to_within_ce_gap(agent):
    payoffs = np.random.default_rng(0).normal(size=(3, 2, 3, 4))
    run = lrl.train(lrl.normal_form_game(payoffs), agent, 300)
    gains = []
    for player, table in enumerate(payoffs):
        count = table.shape[player]
        swaps = itertools.product(range(count), repeat=count)
        gains.append(
            max((run.joint_distribution * (table.take(s, player) - table)).sum() for s in swaps)
        )
    assert run.ce_gap == pytest.approx(max(gains), abs=1e-14)
    if "average" in agent:
        assert run.swap_regret / 300 == pytest.approx(gains, abs=1e-12)


@pytest.mark.parametrize("agent", ["bm-oftrl", "bm-mwu"])
def test_defaults_reach_a_correlated_equilibrium_in_any_unit(agent):
    plain = lrl.train(game("shapley_variant"), agent)
    scaled = lrl.train(rescaled(game("shapley_variant"), 2.0**-20), agent)
    assert np.array_equal(plain.current_strategies(), scaled.current_strategies())
    assert plain.ce_gap < 0.01
    matrix = -np.eye(3)
    assert lrl.train(lrl.normal_form_game([matrix, -matrix]), [agent, "best-response"]).ce_gap < 0.1


def test_extensive_games_are_refused():
    with pytest.raises(lrl.InputError, match=r"normal-form game.* 6 infosets"):
        lrl.Run("kuhn_poker", "bm-oftrl")
    with pytest.raises(lrl.InputError, match="normal-form game"):
        lrl.Run("kuhn_poker", track=["swap_regret"])
    assert lrl.train("kuhn_poker", rounds=1).swap_regret is None
