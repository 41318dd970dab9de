"""MMD, dilated OGDA, and the keys of the DCFR and PDCFR+ papers, beside other implementations."""

import cvxpy as cp
import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import discounted_cfr, mmd_dilated

import lrl_agents as lrl
from support import game, pure_strategies, random_treeplex, rescaled


def assert_same_policy(ours, theirs):
    table = ours.to_tabular().action_probability_array
    assert table == pytest.approx(theirs.action_probability_array, abs=1e-9)


@pytest.mark.parametrize(
    ("agent", "solver"),
    [
        ("lcfr", discounted_cfr.LCFRSolver),
        ("dcfr:alpha=1.5,beta=0,gamma=2", discounted_cfr.DCFRSolver),
        ("dcfr:alpha=2,beta=-0.5,gamma=3", lambda g: discounted_cfr.DCFRSolver(g, 2, -0.5, 3)),
    ],
)
def test_discounted_cfr_follows_openspiel(agent, solver):
    theirs = solver(pyspiel.load_game("kuhn_poker"))
    for _ in range(40):
        theirs.evaluate_and_update_policy()
    run = lrl.train(game("kuhn_poker"), agent, 40, alternate=True)
    assert_same_policy(run.average_policy(), theirs.average_policy())


@pytest.mark.parametrize("agent", ["dcfr:beta=-inf,gamma=1", "pcfr+:prediction=regret"])
def test_the_papers_keys_are_saved(agent, tmp_path):
    run = lrl.train(game("kuhn_poker"), agent, 5, out=tmp_path)
    assert lrl.load_run(tmp_path).advance(5).nash_conv == run.advance(5).nash_conv


def test_cfr_plus_is_a_limit_of_dcfr():
    runs = [
        lrl.train(game("kuhn_poker"), a, 30) for a in ("cfr+", "dcfr:alpha=inf,beta=-inf,gamma=1")
    ]
    assert runs[0].nash_conv == runs[1].nash_conv


def test_pdcfr_plus_can_predict_the_last_regret_as_its_authors_do():
    rng = np.random.default_rng(1)
    tree = random_treeplex(rng)
    learner = lrl.make_learner("pdcfr+:prediction=regret", tree)
    behavior, regret = tree.uniform(), tree.zeros()
    for t, values in enumerate(rng.normal(size=(20, tree.dimension)), 1):
        learner.observe_utility(values)
        before, now = (n**2.3 / (n**2.3 + 1) for n in (t - 1, t))
        for infoset in reversed(range(tree.num_infosets)):
            s = tree.sequences(infoset)
            values[tree.parent(infoset)] += (expected := behavior[s] @ values[s])
            regret[s] = np.maximum(before * regret[s] + values[s] - expected, 0)
            mass = np.maximum(now * regret[s] + values[s] - expected, 0)
            behavior[s] = mass / mass.sum() if mass.sum() else 1 / len(s)
        assert learner.behavior() == pytest.approx(behavior)


@pytest.mark.parametrize(("name", "rounds"), [("kuhn_poker", 50), ("liars_dice(dice_sides=2)", 10)])
@pytest.mark.parametrize("alpha", [0, 0.1])
def test_mmd_follows_openspiel(name, rounds, alpha):
    theirs = mmd_dilated.MMDDilatedEnt(pyspiel.load_game(name), alpha, stepsize=0.7)
    for _ in range(rounds):
        theirs.update_sequences()
    run = lrl.train(game(name), f"mmd:eta=0.7,alpha={alpha}", rounds)
    assert_same_policy(run.current_policy(), theirs.get_policies())


def test_mmd_with_a_fixed_magnet_finds_the_logit_equilibrium_from_any_start():
    matrix = lrl.normal_form_game([payoffs := np.array([[3.0, -1, 0], [-2, 1, 1]]), -payoffs])
    run = lrl.train(matrix, "mmd:alpha=0.5", 3000, start="random", seed=0)
    strategies = run.current_strategies()
    for strategy, utility in zip(strategies, matrix.utilities(strategies), strict=True):
        assert strategy == pytest.approx(np.exp(2 * utility) / np.exp(2 * utility).sum(), abs=1e-9)
    assert "quantal response" in run.summary()["reports"][0]["note"]


@pytest.mark.parametrize("magnet", ["pure", "uniform", "start"])
def test_mmd_tilts_the_magnet_that_it_was_given_by_the_utility(magnet):
    rng = np.random.default_rng(0)
    tree = random_treeplex(rng, 6, 3)
    start, utility = tree.random_point(rng), rng.normal(size=tree.dimension)
    learner = lrl.make_learner(f"mmd:alpha=2,eta=5,magnet={magnet}", tree)
    learner.start_at(start)
    for _ in range(20):
        learner.observe_utility(utility)
    behavior = {"pure": 1, "uniform": tree.uniform(), "start": tree.normalize(start)}[magnet]
    vertices = pure_strategies(tree)
    weights = np.prod(np.where(vertices, behavior, 1), axis=1) * np.exp(vertices @ utility / 2)
    assert learner.next_strategy() == pytest.approx(weights @ vertices / weights.sum())


def test_mmd_moves_its_magnet_geometrically():
    learner = lrl.make_learner("mmd:eta=0.5,alpha=2,follow=0.25", lrl.Simplex(4))
    played = magnet = np.full(4, 0.25)
    for utility in np.random.default_rng(0).normal(size=(10, 4)):
        learner.observe_utility(utility)
        played = np.sqrt(played * magnet * np.exp(0.5 * utility))
        magnet = magnet**0.75 * played**0.25
        assert learner.next_strategy() == pytest.approx(played / played.sum())


def dilated_step(tree, weights, anchor, move):
    """From the behaviour `anchor`, to a strategy."""
    x, divergence = cp.Variable(tree.dimension, nonneg=True), 0
    for j, weight in enumerate(weights):
        s, parent = tree.sequences(j), x[tree.parent(j)]
        divergence += weight / 2 * cp.quad_over_lin(x[s] - parent * anchor[s], parent)
    inside = tree.constraints() @ x == np.eye(1, tree.num_infosets + 1)[0]
    cp.Problem(cp.Maximize(move @ x - divergence), [inside]).solve()
    return x.value


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:cvxpy")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_dilated_ogda_takes_the_steps_that_cvxpy_does(seed, weighted):
    rng = np.random.default_rng(seed)
    tree = random_treeplex(rng, 6, 12)
    weights, below = np.ones(tree.num_infosets), tree.zeros()
    for j in reversed(range(tree.num_infosets * weighted)):
        weights[j] = 2 + 2 * below[tree.sequences(j)].max()
        below[tree.parent(j)] += weights[j]
    learner = lrl.make_learner(f"dilated-ogda:eta=0.8,weighted={weighted}", tree)
    for utility in rng.normal(size=(3, tree.dimension)):
        expected = dilated_step(tree, weights, learner.rule_state.anchor, 0.8 * utility)
        learner.observe_utility(utility)
        anchor = learner.rule_state.anchor
        assert tree.sequence_form(anchor) == pytest.approx(expected, abs=1e-3)
        expected = dilated_step(tree, weights, anchor, 0.8 * utility)
        assert learner.next_strategy() == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:cvxpy")
def test_dilated_ogdas_own_step_is_adagrad_at_each_infoset():
    rng = np.random.default_rng(0)
    tree = random_treeplex(rng, 6, 4)
    learner, last, variation = lrl.make_learner("dilated-ogda", tree), 0, 0
    for utility in rng.normal(size=(3, tree.dimension)):
        before = learner.rule_state
        advantages = tree.advantages(before.behavior, utility)
        variation, last = variation + (advantages - last) ** 2, advantages
        weights = [variation[tree.sequences(j)].sum() ** 0.5 for j in range(tree.num_infosets)]
        learner.observe_utility(utility)
        expected = dilated_step(tree, weights, before.anchor, utility)
        assert tree.sequence_form(learner.rule_state.anchor) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("eta", [1e-3, 0.1, 1e6])
def test_dilated_ogda_is_ogda_on_a_wide_simplex(eta):
    pair = [lrl.make_learner(f"{a}:eta={eta}", lrl.Simplex(300)) for a in ("ogda", "dilated-ogda")]
    for utility in np.random.default_rng(0).normal(size=(10, 300)):
        for learner in pair:
            learner.observe_utility(utility)
        assert pair[0].next_strategy() == pytest.approx(pair[1].next_strategy(), abs=1e-8)


@pytest.mark.parametrize("agent", ["mmd", "dilated-ogda"])
@pytest.mark.parametrize("factor", [2.0**-300, 1, 2.0**300])
def test_the_defaults_solve_kuhn_in_any_unit(agent, factor):
    run = lrl.train(rescaled(game("kuhn_poker"), factor), agent, 2000)
    assert run.current_nash_conv < 1e-8 * factor


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("dcfr:gamma=1,average=2", "another name"),
        ("dcfr:beta=1,negative=0.5", "Drop negative"),
        ("lcfr:negative=0.5", "Drop negative"),
        ("dcfr:beta=nan", "beta must be"),
        ("dcfr:prediction=regret", "needs optimistic"),
        ("pcfr+:prediction=regrets", "Did you mean 'regret'"),
        ("mmd:alpha=-1", "alpha"),
        ("mmd:follow=2", "follow must be"),
        ("mmd:magnet=unifrom", "Did you mean 'uniform'"),
        ("dilated-ogda:weighted=true", "needs a number for eta"),
        ("dilated-ogda:weighted=2", "true or false"),
    ],
)
def test_a_bad_spec_names_its_fault(spec, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.Run(game("kuhn_poker"), spec)
