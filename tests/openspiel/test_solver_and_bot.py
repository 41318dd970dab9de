import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as python_policy
from open_spiel.python.algorithms import (
    cfr,
    discounted_cfr,
    evaluate_bots,
    expected_game_score,
    mcts,
)
from open_spiel.python.bots import policy as policy_bots
from open_spiel.python.bots import uniform_random

import lrl_agents as lrl
from support import GOOFSPIEL, game


@pytest.mark.parametrize(
    ("spec", "peer"),
    [("lcfr", discounted_cfr.LCFRSolver), ("cfr", cfr.CFRSolver), ("cfr+", cfr.CFRPlusSolver)],
)
def test_the_solver_stands_in_for_openspiels(spec, peer):
    kuhn = pyspiel.load_game("kuhn_poker")
    ours, theirs = lrl.Solver(kuhn, spec), peer(kuhn)
    for _ in range(20):
        ours.evaluate_and_update_policy()
        theirs.evaluate_and_update_policy()
    for method in ("average_policy", "current_policy"):
        expected = getattr(theirs, method)().action_probability_array
        table = getattr(ours, method)().to_tabular()
        assert table.action_probability_array == pytest.approx(expected)
    native = ours.tabular_average_policy()
    assert pyspiel.nash_conv(kuhn, native) == pytest.approx(ours.run.nash_conv)


def played(solver, rounds=6):
    for _ in range(rounds):
        solver.evaluate_and_update_policy()
    return solver


@pytest.mark.parametrize("plus", [False, True])
@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("in_turn", [False, True])
def test_the_solver_takes_openspiels_keywords(plus, linear, in_turn):
    kuhn = pyspiel.load_game("kuhn_poker")
    keywords = {
        "regret_matching_plus": plus,
        "linear_averaging": linear,
        "alternating_updates": in_turn,
    }
    ours, theirs = (played(kind(kuhn, **keywords), 4) for kind in (lrl.Solver, cfr._CFRSolver))
    expected = theirs.average_policy().action_probability_array
    assert ours.average_policy().action_probability_array == pytest.approx(expected)


@pytest.mark.parametrize("keywords", [{}, {"alpha": 2, "beta": 0.5, "gamma": 3}])
def test_the_solver_takes_the_keywords_of_discounted_cfr(keywords):
    kuhn = pyspiel.load_game("kuhn_poker")
    ours, theirs = lrl.Solver(kuhn, "dcfr", **keywords), discounted_cfr.DCFRSolver(kuhn, **keywords)
    expected = played(theirs).average_policy().action_probability_array
    assert played(ours).average_policy().action_probability_array == pytest.approx(expected)
    with pytest.raises(lrl.InputError, match="alpha"):
        lrl.Solver(kuhn, "dcfr", alpah=2)


def test_a_policy_goes_straight_into_openspiels_cpp():
    kuhn = pyspiel.load_game("kuhn_poker")
    ours, theirs = played(lrl.Solver(kuhn, "cfr")), played(pyspiel.CFRSolver(kuhn))
    state = kuhn.deserialize_state("0\n1\n")
    uses = [
        lambda policy: pyspiel.exploitability(kuhn, policy),
        lambda policy: pyspiel.nash_conv(kuhn, policy, True),
        lambda policy: pyspiel.expected_returns(state, [policy] * 2, -1, True),
        lambda policy: pyspiel.TabularBestResponse(kuhn, 0, policy).value(""),
        lambda policy: pyspiel.TabularBestResponseMDP(kuhn, policy).nash_conv().nash_conv,
        lambda policy: dict(pyspiel.make_policy_bot(kuhn, 0, 0, policy).get_policy(state)),
        lambda policy: dict(policy.get_state_policy(state)),
        lambda policy: policy.action_probabilities("1pb"),
        lambda policy: policy.get_state_policy_as_parallel_vectors("1pb")[1],
    ]
    for method in ("average_policy", "current_policy"):
        expected = getattr(theirs, method)()
        for policy in (getattr(ours, method)(), getattr(ours.run, method)()):
            for use in uses:
                assert use(policy) == pytest.approx(use(expected))
    devices = [[(1.0, each.tabular_current_policy())] for each in (ours, theirs)]
    distances = [pyspiel.cce_dist(kuhn, device).dist_value for device in devices]
    assert distances[0] == pytest.approx(distances[1])


def test_a_policy_reads_like_openspiels_python_table_and_cannot_be_changed():
    leduc = game("leduc_poker").openspiel.game
    solver = lrl.Solver(game("leduc_poker"), "cfr+")
    uniform, first = python_policy.TabularPolicy(leduc), solver.average_policy()
    policy = played(solver).average_policy()
    assert (first.action_probability_array == uniform.action_probability_array).all()
    assert policy.state_lookup == uniform.state_lookup
    native = python_policy.python_policy_to_pyspiel_policy(policy)
    assert pyspiel.nash_conv(leduc, native) == pytest.approx(solver.run.nash_conv)
    values = expected_game_score.policy_value(leduc.new_initial_state(), [policy] * 2)
    assert values == pytest.approx(solver.run.values)
    with pytest.raises(ValueError, match="read-only"):
        policy.policy_for_key(policy.states_per_player[0][0])[:] = 0
    with pytest.raises(lrl.InputError, match="to_tabular"):
        policy.action_probability_array = uniform.action_probability_array
    policy.to_tabular().action_probability_array[:] = 0
    assert policy.action_probability_array.sum() == pytest.approx(len(policy.states))


def test_a_solver_and_its_policy_pickle_after_openspiel_has_read_them():
    kuhn = pyspiel.load_game("kuhn_poker")
    solver = played(lrl.Solver(kuhn))
    policy = solver.average_policy()
    before = pyspiel.nash_conv(kuhn, policy), policy.to_dict()
    twin, copied = pickle.loads(pickle.dumps((solver, policy)))
    assert (pyspiel.nash_conv(kuhn, copied), copied.to_dict()) == before
    assert played(twin).average_policy().to_dict() == played(solver).average_policy().to_dict()
    assert solver.average_policy().to_dict() != before[1]


def in_python(state, bots, seed):
    return evaluate_bots.evaluate_bots(state, bots, np.random.RandomState(seed))


@pytest.mark.parametrize("evaluate", [in_python, pyspiel.evaluate_bots])
@pytest.mark.parametrize("name", ["kuhn_poker", GOOFSPIEL])
def test_a_bot_earns_its_policys_value(name, evaluate):
    policy = lrl.train(game(name), ["cfr+", "uniform"], 50).average_policy()
    bots = [lrl.Bot(policy, 0, seed=0), pyspiel.make_uniform_random_bot(1, 0)]
    returns = [evaluate(policy.game.new_initial_state(), bots, seed)[0] for seed in range(1500)]
    error = np.mean(returns) - lrl.evaluate(game(name), policy).values[0]
    assert abs(error) < 3 * np.std(returns) / np.sqrt(len(returns))


@pytest.mark.parametrize("evaluate", [in_python, pyspiel.evaluate_bots])
def test_a_perfect_bot_beats_openspiels_bots(evaluate):
    policy = lrl.solve(game("nim(pile_sizes=1;2;4)")).policy
    nim, rng = policy.game, np.random.RandomState(0)
    opponents = [
        uniform_random.UniformRandomBot(1, rng),
        mcts.MCTSBot(nim, 2, 20, mcts.RandomRolloutEvaluator(1, rng), random_state=rng),
        pyspiel.make_policy_bot(nim, 1, 0, pyspiel.UniformRandomPolicy(nim)),
    ]
    for opponent in opponents:
        assert evaluate(nim.new_initial_state(), [lrl.Bot(policy, 0, 0), opponent], 0)[0] == 1


def test_a_bot_plays_alike_from_every_kind_of_policy_and_in_both_forms():
    run = lrl.train(game(GOOFSPIEL), "cfr", 3)
    policy = run.average_policy()
    turn_based = pyspiel.convert_to_turn_based(policy.game)

    def play(source, played, seed=0):
        bots = [lrl.Bot(source, player, seed) for player in (0, 1)]
        return [in_python(played.new_initial_state(), bots, each) for each in range(30)]

    expected = play(run, policy.game)
    for source in (policy, policy.to_tabular(), policy.to_pyspiel()):
        assert play(source, policy.game) == play(source, turn_based) == expected
    assert play(run, policy.game, seed=1) != expected


def test_bots_with_one_seed_are_independent_and_play_beside_a_policy_bot():
    rps = pyspiel.load_game("matrix_rps")
    uniform = python_policy.UniformRandomPolicy(rps)
    first, second = (lrl.Bot(uniform, player, seed=0) for player in (0, 1))
    for other in (second, policy_bots.PolicyBot(1, np.random.RandomState(0), uniform)):
        outcomes = {in_python(rps.new_initial_state(), [first, other], 0)[0] for _ in range(30)}
        assert outcomes == {-1, 0, 1}


def test_a_bot_refuses_another_game_or_seat():
    policy = lrl.train(game("kuhn_poker"), rounds=1).average_policy()
    state = pyspiel.load_game("leduc_poker").deserialize_state("0\n1\n")
    for source in (policy, policy.to_tabular(), policy.to_pyspiel()):
        with pytest.raises(lrl.InputError, match=r"differ|no entry"):
            lrl.Bot(source, 0).step(state)
    with pytest.raises(lrl.InputError, match="not to move"):
        lrl.Bot(policy, 1).step(policy.game.deserialize_state("0\n1\n"))
    with pytest.raises(lrl.InputError, match="no player 2"):
        lrl.Bot(policy, 2)
