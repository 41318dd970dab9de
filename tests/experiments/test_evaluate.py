import array
import gc

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as python_policy
from open_spiel.python.algorithms import best_response, cfr, external_sampling_mccfr

import lrl_agents as lrl
from lrl_agents.experiments import evaluate as evaluation
from support import game


def answer_to(policy, seat):
    """What OpenSpiel's best response gets against `seat`."""
    responder = best_response.BestResponsePolicy(policy.game, 1 - seat, policy)
    return responder.value(policy.game.new_initial_state())


@pytest.mark.parametrize("seat", [0, 1])
def test_one_seat_is_measured_against_the_games_value(seat):
    kuhn = game("kuhn_poker")
    policy = lrl.train(kuhn, "cfr", 7).average_policy()
    alone = lrl.TreeplexPolicy.of_player(kuhn, seat, policy.behavior(seat))
    table = python_policy.TabularPolicy(policy.game, players=[seat])
    for key in table.state_lookup:
        table.policy_for_key(key)[:] = policy.to_tabular().policy_for_key(key)
    value, worst = (2 * seat - 1) / 18, -answer_to(policy, seat)
    for result in (
        lrl.evaluate(kuhn, policy, player=seat),
        lrl.evaluate(kuhn, alone),
        lrl.evaluate(kuhn, table),
        lrl.evaluate(kuhn, alone, game_value=value),
    ):
        assert result.player == seat
        assert (result.game_value, result.worst_case) == pytest.approx((value, worst))
        assert result.exploitability == pytest.approx(value - worst)
    pair = [alone, result.best_response][:: 1 - 2 * seat]
    assert lrl.evaluate(kuhn, pair).values[seat] == pytest.approx(worst)
    with pytest.raises(lrl.InputError, match="alone"):
        lrl.evaluate(kuhn, alone, player=1 - seat)


def test_the_seats_exploitabilities_average_to_the_policys():
    payoffs = np.random.default_rng(0).normal(size=(4, 6))
    constant_sum = lrl.normal_form_game([payoffs, 7 - payoffs])
    run = lrl.train(constant_sum, "cfr", 5)
    seats = [lrl.evaluate(constant_sum, run, player=seat) for seat in (0, 1)]
    assert np.mean([each.exploitability for each in seats]) == pytest.approx(run.exploitability)
    assert seats[0].worst_case == pytest.approx((run.average_strategies()[0] @ payoffs).min())
    assert seats[0].game_value + seats[1].game_value == pytest.approx(7)


def test_a_large_games_value_is_learned_to_within_the_stated_error(monkeypatch):
    monkeypatch.setattr(evaluation, "_QUICK_PROGRAM", 0)
    result = lrl.evaluate(lrl.load_game("kuhn_poker"), "uniform", player=0)
    assert abs(result.game_value + 1 / 18) <= result.value_error + 1e-15 < 1e-6


def test_other_games_have_no_value_to_measure_against():
    policy = lrl.train(game("sheriff(num_rounds=1)"), "cfr", 3).average_policy()
    result = lrl.evaluate(policy.compiled, policy, player=0)
    assert result.best_response_value == pytest.approx(answer_to(policy, 0))
    assert result.exploitability is result.worst_case is None


def test_one_of_three_seats_is_measured_against_the_other_two():
    kuhn = game("kuhn_poker(players=3)")
    policy = lrl.train(kuhn, "cfr", 3).average_policy()
    root = policy.game.new_initial_state()
    value = pyspiel.expected_returns(root, policy, -1, True)[1]
    best = best_response.BestResponsePolicy(policy.game, 1, policy).value(root)
    alone = lrl.TreeplexPolicy.of_player(kuhn, 1, policy.behavior(1))
    for given in (policy, [policy, alone, policy]):
        result = lrl.evaluate(kuhn, given, player=1)
        assert (result.value, result.gain) == pytest.approx((value, best - value))
        assert result.exploitability is None
    with pytest.raises(lrl.InputError, match="depends on the others"):
        lrl.evaluate(kuhn, alone)


def test_a_game_value_of_the_wrong_sign_does_not_read_as_perfect_play():
    result = lrl.evaluate(game("kuhn_poker"), "nash", player=1, game_value=-1 / 18)
    assert result.exploitability == pytest.approx(-1 / 9)


def test_only_games_that_their_strings_fix_are_kept(tmp_path):
    solvers = [lrl.Solver(each) for each in ("kuhn_poker", pyspiel.load_game("kuhn_poker"))]
    assert solvers[0].run.game is solvers[1].run.game
    assert lrl.Solver("kuhn_poker(players=3)").run.game.num_players == 3
    for payoff in (1, 2):
        (path := tmp_path / "one.efg").write_text(
            'EFG 2 R "" { "A" "B" } ""\np "" 1 1 "i" { "a" "b" } 0\n'
            f't "" 1 "" {{ {payoff} 0 }}\nt "" 2 "" {{ 0 0 }}\n'
        )
        assert lrl.evaluate(f"efg_game(filename={path})", "uniform").values[0] == payoff / 2


@pytest.mark.parametrize(
    "make", [external_sampling_mccfr.ExternalSamplingSolver, pyspiel.ExternalSamplingMCCFRSolver]
)
def test_any_openspiel_solver_stands_for_its_average_and_outlives_its_bot(make):
    kuhn = pyspiel.load_game("kuhn_poker")
    solver = make(kuhn)
    for _ in range(50):
        (getattr(solver, "iteration", None) or solver.run_iteration)()
    expected = lrl.evaluate(kuhn, solver.average_policy()).nash_conv
    bots = [lrl.Bot(solver, seat) for seat in (0, 1)]
    del solver
    gc.collect()
    assert lrl.evaluate(kuhn, bots).nash_conv == pytest.approx(expected)


def test_every_exact_call_takes_whatever_has_a_policy(tmp_path):
    kuhn = game("kuhn_poker")
    played = kuhn.openspiel.game
    solvers = [lrl.Solver(kuhn, "cfr"), cfr.CFRSolver(played), pyspiel.CFRSolver(played)]
    for solver in solvers * 5:
        solver.evaluate_and_update_policy()
    run = solvers[0].run
    run.save(tmp_path)
    policy = run.average_policy()
    agents = [lrl.Agent(kuhn, seat, policy) for seat in (0, 1)]
    bots = [lrl.Bot(solvers[2], seat) for seat in (0, 1)]
    for source in (*solvers, run, tmp_path, f"saved:path={tmp_path}", agents, bots):
        assert lrl.evaluate(kuhn, source).nash_conv == pytest.approx(run.nash_conv)
        assert lrl.train(kuhn, source, 1).nash_conv == pytest.approx(run.nash_conv)
    for source in ("nash", lrl.solve(kuhn)):
        assert lrl.evaluate(kuhn, source).nash_conv < 1e-9
    for source, reason in [
        ("cfr", "no strategy until"),
        (lrl.Run(kuhn), "no rounds"),
        (pyspiel.make_uniform_random_bot(0, 0), "only its moves"),
    ]:
        with pytest.raises(lrl.InputError, match=reason):
            lrl.evaluate(kuhn, source)


def test_a_strategy_may_be_any_sequence_of_numbers():
    pennies = lrl.normal_form_game([np.eye(2), -np.eye(2)])
    assert lrl.evaluate(pennies, [range(2), array.array("d", [0.25, 0.75])]).values[0] == 0.75


def test_a_run_of_a_convex_game_takes_a_seat():
    market = lrl.load_game("cournot")
    run = lrl.train(market, rounds=20)
    assert lrl.evaluate(market, run).nash_conv == pytest.approx(run.nash_conv)
    assert lrl.train(market, run, 1).values == pytest.approx(run.values)
