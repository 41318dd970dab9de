import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as python_policy
from open_spiel.python.algorithms import exploitability

import lrl_agents as lrl
from lrl_agents.interop.openspiel.names import openspiel_game
from support import GOOFSPIEL, game

SHARED_STRINGS = "goofspiel(num_cards=3)"


def lopsided(compiled, seed=0):
    """A policy with different random probabilities at every infoset."""
    rng = np.random.default_rng(seed)
    masses = [rng.random(tree.dimension) for tree in compiled.treeplexes]
    return lrl.TreeplexPolicy.from_strategies(compiled, masses)


@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", "leduc_poker", "python_kuhn_poker"])
def test_exports_keep_the_nash_conv_and_come_back(name):
    policy = lopsided(game(name))
    expected = lrl.evaluate(game(name), policy).nash_conv
    tabular, native = policy.to_tabular(), policy.to_pyspiel()
    assert exploitability.nash_conv(policy.game, tabular) == pytest.approx(expected)
    assert pyspiel.nash_conv(policy.game, native) == pytest.approx(expected)
    for exported in (tabular, native):
        assert lrl.evaluate(game(name), exported).nash_conv == pytest.approx(expected)


def test_tabular_exports_are_independent_and_in_openspiels_order():
    first = lopsided(game("kuhn_poker"), 1).to_tabular()
    before = first.action_probability_array.copy()
    lopsided(game("kuhn_poker"), 2).to_tabular()
    assert (first.action_probability_array == before).all()
    assert first.state_lookup == python_policy.TabularPolicy(first.game).state_lookup
    assert first.sample_action(first.states[0]) in (0, 1)


@pytest.mark.parametrize(
    "name", [GOOFSPIEL, SHARED_STRINGS, "matrix_rps", "oshi_zumo(coins=3,horizon=3)"]
)
def test_one_policy_answers_for_both_forms(name):
    policy = lopsided(game(name))
    turn_based = pyspiel.convert_to_turn_based(policy.game)
    expected = pytest.approx(lrl.evaluate(game(name), policy).nash_conv)
    assert exploitability.nash_conv(turn_based, policy) == expected
    assert pyspiel.nash_conv(turn_based, policy.to_pyspiel()) == expected
    assert lrl.evaluate(turn_based, policy).nash_conv == expected
    assert lrl.evaluate(game(name), policy.to_pyspiel()).nash_conv == expected


@pytest.mark.parametrize("name", [GOOFSPIEL, SHARED_STRINGS, "goofspiel(num_cards=2,players=3)"])
def test_tabular_policies_of_the_turn_based_form_serve_the_simultaneous_game(name):
    turn_based = pyspiel.load_game_as_turn_based(name)
    tabular = python_policy.TabularPolicy(turn_based).copy_with_noise(
        1.0, 1.0, np.random.RandomState(0)
    )
    expected = pytest.approx(exploitability.nash_conv(turn_based, tabular))
    native = python_policy.python_policy_to_pyspiel_policy(tabular)
    assert lrl.evaluate(game(name), tabular).nash_conv == expected
    assert lrl.evaluate(game(name), native).nash_conv == expected


def test_tabular_policies_of_the_simultaneous_game_serve_the_turn_based_form():
    policy = lopsided(game(GOOFSPIEL))
    expected = pytest.approx(lrl.evaluate(game(GOOFSPIEL), policy).nash_conv)
    turn_based = lrl.load_game(pyspiel.load_game_as_turn_based(GOOFSPIEL))
    tabular = policy.to_tabular()
    assert lrl.evaluate(turn_based, tabular).nash_conv == expected
    native = python_policy.python_policy_to_pyspiel_policy(tabular)
    assert lrl.evaluate(turn_based, native).nash_conv == expected


def test_players_who_share_a_string_are_never_merged():
    with pytest.raises(lrl.InputError, match="plays two ways"):
        lopsided(game(SHARED_STRINGS)).to_tabular()


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        ("kuhn_poker", "kuhn_poker(players=2)", True),
        ("dark_hex(board_size=2)", "dark_hex(num_rows=2,num_cols=2)", True),
        ("python_kuhn_poker", "python_kuhn_poker()", True),
        ("misere(game=kuhn_poker())", "misere(game=kuhn_poker(players=2))", True),
        ("kuhn_poker", "kuhn_poker(players=3)", False),
        ("kuhn_poker", "misere(game=kuhn_poker())", False),
        ("kuhn_poker", "python_kuhn_poker", False),
        ("sheriff(num_rounds=1)", "sheriff(num_rounds=1,item_value=9.0)", False),
        (GOOFSPIEL, "turn_based_simultaneous_game(game=goofspiel(num_cards=3))", False),
    ],
)
def test_a_policy_is_for_its_own_game_however_that_is_spelled(ours, theirs, same):
    policy = python_policy.UniformRandomPolicy(openspiel_game(theirs))
    if same:
        assert lrl.evaluate(game(ours), policy).nash_conv > 0
    else:
        with pytest.raises(lrl.InputError, match="differ"):
            lrl.evaluate(game(ours), policy)


def test_games_that_share_a_name_are_told_apart_by_their_trees():
    def matrix(corner):
        return pyspiel.create_matrix_game([[1, 0], [0, corner]], [[0, 1], [1, 0]])

    policy = lrl.train(matrix(2), rounds=10).average_policy()
    assert lrl.evaluate(matrix(2), policy).nash_conv > 0
    with pytest.raises(lrl.InputError, match="share a name"):
        lrl.evaluate(matrix(3), policy)


def test_a_pyspiel_table_of_a_larger_game_is_refused():
    # Every key of two-player Kuhn poker is also a key of the three-player game.
    with pytest.raises(lrl.InputError, match="differ"):
        lrl.evaluate(game("kuhn_poker"), lopsided(game("kuhn_poker(players=3)")).to_pyspiel())
