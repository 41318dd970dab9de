import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as openspiel_policy
from open_spiel.python.algorithms import expected_game_score, exploitability

import lrl_agents as lrl
from lrl_agents.interop.openspiel.size import estimate_nodes
from support import GOOFSPIEL, SHERIFF, game, reference


@pytest.mark.parametrize("case", reference("games"), ids=lambda case: case["game"][:50])
def test_reference_games(case):
    compiled = lrl.load_game(case["game"])
    assert compiled.summary()["infosets"] == case["infosets"]
    assert compiled.summary()["sequences"] == case["sequences"]
    uniform = lrl.evaluate(compiled, [tree.center() for tree in compiled.treeplexes])
    assert uniform.values == pytest.approx(case["uniform_values"], abs=1e-9)
    assert uniform.nash_conv == pytest.approx(case["uniform_nash_conv"], abs=1e-9)

    view = compiled.openspiel
    for player, tree in enumerate(compiled.treeplexes):
        for infoset in range(0, tree.num_infosets, 1 + tree.num_infosets // 20):
            assert view.locate(view.state_at(player, infoset), player) == infoset


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kuhn_pokr", "Did you mean 'kuhn_poker'"),
        ("kuhn_poker(player=3)", "Did you mean 'players'"),
        ("kuhn_poker(players=two)", "players of kuhn_poker must be a whole number"),
        ("kuhn_poker(players=1)", "cannot load"),
        ("kuhn_poker(players=3", "brackets"),
        ("misere(game=kun_poker())", "Did you mean 'kuhn_poker'"),
        ("", "Unknown game"),
        ("goofspiel(num_cards=4)", r"imperfect recall.* both \[.*\] and \[.*--add-recall"),
        ("dark_hex(num_rows=3,num_cols=2)", "imperfect recall"),
        ("leduc_poker(action_mapping=True)", "imperfect recall"),
        ("negotiation", "sampled chance"),
        ("tarok", "sampled chance"),
        ("chess", "more than [0-9,]+ nodes.*--max-nodes"),
        ("hearts", "more than [0-9,]+ nodes"),
        ("markov_soccer", "more than [0-9,]+ nodes"),
        ("pig", "more than [0-9,]+ nodes"),
        ("blotto(coins=50,fields=10)", r"5,000,000 nodes \(about 1.3e10 actions"),
        ("blotto(coins=1000,fields=3)", "about 2.5e11 nodes"),
        ("misere(game=blotto(coins=9999,fields=999))", "at least 1e30 actions"),
        ("first_sealed_auction(max_value=100000)", r"[0-9,]+ nodes \(about .*e19 nodes"),
        ("first_sealed_auction(max_value=2000000000)", "about 2e9 options at one move"),
        ("first_sealed_auction(max_value=3000000000)", "whole number within"),
        ("mnk(m=100000,n=100000)", "about 1e10 cells"),
        ("gomoku(dims=12)", "about 1.3e14 cells"),
        ("normal_form_extensive_game(game=leduc_poker())", "at least 1e30 cells"),
        ("morpion_solitaire", "more than [0-9,]+ nodes"),
        ("crossword", "failed inside crossword"),
        ("mfg_crowd_modelling", "mean-field"),
        ("checkers(rows=4,columns=4)", "initial state is terminal"),
        ("go_fish(ranks=3,suits=2,initial_cards=2)", "no one has a legal action"),
    ],
)
def test_a_game_that_cannot_be_compiled_gets_one_message(name, message, capfd):
    with pytest.raises(lrl.InputError, match=message):
        lrl.load_game(name)
    assert capfd.readouterr().err == ""


def test_forgotten_observations_are_told_from_forgotten_moves(tmp_path):
    sorts_its_board = (
        "universal_poker(betting=limit,numRounds=3,blind=1 1,raiseSize=1 1 1,firstPlayer=1 1 1,"
        "maxRaises=1 1 1,numSuits=1,numRanks=5,numHoleCards=1,numBoardCards=0 1 1)"
    )
    with pytest.raises(lrl.InputError, match=r"it observed.*Public: 4c\].* from .*Public: 5c\]"):
        lrl.load_game(sorts_its_board)
    value = lrl.solve(lrl.load_game(sorts_its_board, add_recall=True)).values[0]
    assert value == pytest.approx(-0.0426148, abs=1e-7)

    last = 'p "" 1 9 "" { "x" } 0 t "" 1 "" { 1 }\n'
    coin, look = 'c "" 1 "" { "h" 1/2 "t" 1/2 } 0\n', 'p "" 1 {} "" {{ "go" }} 0\n'.format
    for tree, cause in [
        (coin + look(1) + last + look(2) + last, "observed.*tell infoset 1 from infoset 2"),
        ('p "" 1 1 "" { "l" "r" } 0\n' + 2 * last, "forgotten its move at infoset 1"),
        (coin + look(1) + 2 * last, "how many moves"),
    ]:
        (tmp_path / "game.efg").write_text('EFG 2 R "" { "A" }\n' + tree)
        with pytest.raises(lrl.InputError, match=cause):
            lrl.load_game(tmp_path / "game.efg")


def test_the_node_limit_is_exact():
    assert estimate_nodes(pyspiel.load_game("kuhn_poker"), 64, 1e9) == 58
    assert lrl.load_game("kuhn_poker", max_nodes=58).num_players == 2
    with pytest.raises(lrl.InputError, match="more than 57 nodes"):
        lrl.load_game("kuhn_poker", max_nodes=57)


def test_game_strings_forgive_spaces_and_whole_floats():
    typed = lrl.load_game("sheriff( item_value = 5, max_items=1, num_rounds=1 )")
    exact = lrl.load_game("sheriff(item_value=5.0,max_items=1,num_rounds=1)")
    assert typed.fingerprint == exact.fingerprint


def test_a_game_with_no_infostate_string_uses_its_history():
    run = lrl.train("catch(rows=3,columns=3)", "cfr+", 200)
    policy = run.average_policy()
    state = policy.game.new_initial_state()
    assert expected_game_score.policy_value(state, [policy]) == pytest.approx(run.values)
    assert run.values[0] > 0.99


def test_games_made_in_memory_are_told_apart_by_their_payoffs():
    first, second = (
        lrl.load_game(pyspiel.create_matrix_game([[x, 0], [0, 1]], [[0, 1], [1, 0]]))
        for x in (1, 2)
    )
    assert first.name == second.name
    assert first.fingerprint != second.fingerprint


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_non_finite_payoff_is_refused(bad):
    with pytest.raises(lrl.InputError, match="not finite: player 1"):
        lrl.load_game(pyspiel.create_matrix_game([[1, 0]], [[0, bad]]))


def test_constant_sum_is_found_from_the_payoffs():
    assert game("kuhn_poker").constant_sum == 0
    assert game(SHERIFF).constant_sum is None
    matrix = np.array([[0.1, 0.2], [0.7, 1e19]])
    assert lrl.normal_form_game([matrix, 0.3 - matrix]).constant_sum == pytest.approx(0.3)
    assert lrl.normal_form_game([matrix, [[0, 0], [0, -1e19]]]).constant_sum is None


def test_the_payoff_table_is_public():
    compiled = game("kuhn_poker(players=3)")
    strategies = lrl.train(compiled, rounds=5).current_strategies()
    table = compiled.payoffs
    reach = np.prod([x[table.sequences[:, i]] for i, x in enumerate(strategies)], axis=0)
    assert reach @ table.payoffs == pytest.approx(lrl.evaluate(compiled, strategies).values)


@pytest.mark.parametrize(
    "name", ["kuhn_poker", "kuhn_poker(players=3)", "leduc_poker", SHERIFF, GOOFSPIEL]
)
def test_openspiel_measures_our_policies_as_we_do(name):
    run = lrl.train(game(name), rounds=30)
    policy = run.average_policy()
    spiel = pyspiel.load_game(name)
    turn_based = pyspiel.load_game_as_turn_based(name)
    assert exploitability.nash_conv(turn_based, policy) == pytest.approx(run.nash_conv, abs=1e-10)
    assert pyspiel.nash_conv(turn_based, policy.to_pyspiel()) == pytest.approx(run.nash_conv)
    values = expected_game_score.policy_value(
        spiel.new_initial_state(), policy if name == GOOFSPIEL else [policy] * spiel.num_players()
    )
    assert values == pytest.approx(run.values)
    assert lrl.evaluate(game(name), policy.to_tabular()).nash_conv == pytest.approx(run.nash_conv)
    last = pyspiel.nash_conv(turn_based, run.current_policy().to_pyspiel())
    assert last == pytest.approx(run.current_nash_conv)


def test_evaluate_takes_openspiel_policies():
    spiel = pyspiel.load_game("leduc_poker")
    for policy in (openspiel_policy.UniformRandomPolicy(spiel), pyspiel.UniformRandomPolicy(spiel)):
        assert lrl.evaluate(game("leduc_poker"), policy).nash_conv == pytest.approx(4.74722222222)


def test_added_recall_gives_a_playable_policy_that_no_table_can_hold():
    compiled = lrl.load_game(
        "leduc_poker(action_mapping=True,suit_isomorphism=True)", add_recall=True
    )
    rng = np.random.default_rng(0)
    policy = lrl.TreeplexPolicy(
        compiled, [t.normalize(rng.random(t.dimension)) for t in compiled.treeplexes]
    )
    values = expected_game_score.policy_value(policy.game.new_initial_state(), [policy] * 2)
    assert values == pytest.approx(lrl.evaluate(compiled, policy).values)
    with pytest.raises(lrl.InputError, match="cannot hold this policy"):
        policy.to_pyspiel()


def test_players_who_share_a_string_are_not_merged():
    policy = lrl.train(
        "repeated_game(stage_game=matrix_pd(),num_repetitions=2)", ["cfr", "uniform"], 5
    ).average_policy()
    with pytest.raises(lrl.InputError, match="two players or two infosets share"):
        policy.to_tabular()


def test_a_policy_from_another_game_is_refused():
    policy = lrl.train("kuhn_poker", rounds=1).average_policy()
    with pytest.raises(lrl.InputError, match="differ"):
        lrl.evaluate("kuhn_poker(players=3)", policy)
    assert lrl.evaluate("kuhn_poker(players=2)", policy).nash_conv > 0


def test_a_poker_endgame_whose_deals_are_nearly_all_impossible():
    reaches = np.zeros(2652, int)
    reaches[np.random.default_rng(0).choice(2652, 8)] = 1
    spiel = pyspiel.load_game(
        "universal_poker(numRounds=4,blind=100 50,firstPlayer=2 1 1 1,numRanks=13,numHoleCards=2,"
        "numBoardCards=0 3 1 1,stack=500 500,potSize=200,boardCards=7s9h9cKd2c,"
        f"handReaches={' '.join(map(str, reaches))})"
    )
    compiled = lrl.load_game(spiel)
    root, uniform = spiel.new_initial_state(), [openspiel_policy.UniformRandomPolicy(spiel)] * 2
    expected = sum(
        probability * expected_game_score.policy_value(root.child(deal), uniform)
        for deal, probability in root.chance_outcomes()
        if probability
    )
    centres = [tree.center() for tree in compiled.treeplexes]
    assert lrl.evaluate(compiled, centres).values == pytest.approx(expected)
