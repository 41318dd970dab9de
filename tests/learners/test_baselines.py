import numpy as np
import pyspiel
import pytest

import lrl_agents as lrl
from lrl_agents.learners.registry import LEARNERS
from support import SHERIFF, game, pure_strategies, random_treeplex


@pytest.mark.parametrize(
    ("agent", "solver"), [("cfr", pyspiel.CFRSolver), ("cfr+", pyspiel.CFRPlusSolver)]
)
@pytest.mark.parametrize("name", ["kuhn_poker", "kuhn_poker(players=3)", "leduc_poker"])
def test_alternating_cfr_follows_openspiel(name, agent, solver):
    theirs = solver(pyspiel.load_game(name))
    for _ in range(50):
        theirs.evaluate_and_update_policy()
    table = theirs.tabular_average_policy().policy_table()
    for row in lrl.train(game(name), agent, 50, alternate=True).average_policy().table():
        expected = [probability for _, probability in table[row["infoset"]]]
        assert row["probabilities"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("agent", "alpha", "negative", "optimistic", "power"),
    [("dcfr", 1.5, 0.5, False, 2), ("pcfr+", None, 0, True, 2), ("pdcfr+", 2.3, 0, True, 5)],
)
def test_cfr_variants_follow_their_definitions(agent, alpha, negative, optimistic, power):
    rng = np.random.default_rng(1)
    tree = random_treeplex(rng)
    learner = lrl.make_learner(agent, tree)
    assert learner.average_power == power
    behavior, regret = tree.uniform(), np.zeros(tree.dimension)
    for t in range(1, 20):
        assert learner.next_strategy() == pytest.approx(tree.sequence_form(behavior))
        values = rng.normal(size=tree.dimension)
        learner.observe_utility(values)
        predicted = values.copy()
        for infoset in reversed(range(tree.num_infosets)):
            s, parent = tree.sequences(infoset), tree.parent(infoset)
            values[parent] += behavior[s] @ values[s]
            regret[s] += values[s] - behavior[s] @ values[s]
            regret[s] *= np.where(
                regret[s] > 0, t**alpha / (t**alpha + 1) if alpha else 1, negative
            )
            mass = np.maximum(
                regret[s] + optimistic * (predicted[s] - behavior[s] @ predicted[s]), 0
            )
            behavior[s] = mass / mass.sum() if mass.sum() else 1 / len(s)
            predicted[parent] += behavior[s] @ predicted[s]


def exponential_weights(vertices, scores):
    weights = np.exp(vertices @ scores - (vertices @ scores).max())
    return weights @ vertices / weights.sum()


def test_omwu_equals_brute_force_over_pure_strategies():
    kuhn, eta = game("kuhn_poker"), 2.0
    vertices = [pure_strategies(tree) for tree in kuhn.treeplexes]
    run = lrl.Run(kuhn, f"omwu:eta={eta}")
    total = last = np.zeros((2, 13))
    for _ in range(60):
        played = [exponential_weights(vertices[i], eta * (total + last)[i]) for i in (0, 1)]
        assert np.array(run.current_strategies()) == pytest.approx(np.array(played), abs=1e-10)
        last = np.array(kuhn.utilities(played))
        total = total + last
        run.advance(1)


@pytest.mark.parametrize(
    "name", ["kuhn_poker(players=3)", "leduc_poker", "liars_dice(dice_sides=4)", SHERIFF]
)
def test_default_omwu_is_no_straw_man(name):
    omwu, cfr_plus = (lrl.train(game(name), agent, 3000) for agent in ("omwu", "cfr+"))
    assert omwu.cce_gap < cfr_plus.cce_gap


def test_cmwu_has_constant_regret_on_its_anchor_rounds():
    payoffs = np.random.default_rng(0).uniform(size=(3, 4, 4, 4))
    matrix = lrl.normal_form_game(payoffs)
    run = lrl.Run(matrix, "cmwu:eta=theory")
    anchors = []
    for _ in range(500):
        anchors.append(run.current_strategies())
        run.advance(20)
    utilities = np.array([matrix.utilities(x) for x in anchors])
    regret = utilities.sum(axis=0)[:, 1:].max(axis=1) - (utilities * anchors).sum(axis=(0, 2))
    reports = run.summary()["reports"]
    assert [report["subsequence_regret"] for report in reports] == pytest.approx(regret)
    assert regret.max() < np.log(4) / reports[0]["eta"] + 0.01
    assert np.array(run.average_strategies()) == pytest.approx(np.mean(anchors, axis=0))
    assert "subsequence" in reports[0]["note"]


@pytest.mark.parametrize("agent", LEARNERS)
def test_every_agent_survives_degenerate_games(agent):
    all_zero = lrl.train(lrl.normal_form_game(np.zeros((2, 2, 3))), agent, 100)
    assert all_zero.regret.tolist() == [0, 0]
    no_choice = lrl.train(lrl.normal_form_game([[[1], [2]], [[3], [4]]]), agent, 100)
    assert no_choice.regret[1] == pytest.approx(0, abs=1e-9)

    never_moves = lrl.make_learner(agent, lrl.Treeplex([], []))
    for utility in (1.0, -2.0):
        never_moves.observe_utility([utility])
        assert never_moves.next_strategy().tolist() == [1]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lrl-oftlr", "Did you mean 'lrl-oftrl'"),
        ("lrl-oftrl:etta=1", "Did you mean 'eta'"),
        ("lrl-oftrl:eta=-1", "eta must be a positive number"),
        ("lrl-oftrl:eta=nan", "eta must be a positive number"),
        ("lrl-oftrl:eta=fast", "eta must be a positive number or 'auto'"),
        ("lrl-oftrl:0.5", "Expected key=value"),
        ("lrl-oftrl:eta=1,eta=2", "twice"),
        ("cfr:negative=2", "from 0 to 1"),
        ("cfr:optimistic=maybe", "true or false"),
        ("uniform:eta=1", "Unknown parameter of uniform"),
    ],
)
def test_a_bad_spec_names_its_fault(spec, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.Run(game("kuhn_poker"), spec)
