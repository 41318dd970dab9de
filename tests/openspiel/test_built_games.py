"""Games that are built from their rules, beside the same games walked."""

import copy
import itertools
import pickle
import random
from collections import Counter

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import exploitability

import lrl_agents as lrl
from lrl_agents._support import machine
from lrl_agents.interop.openspiel import reader
from lrl_agents.interop.openspiel.built import catalog
from lrl_agents.interop.openspiel.built import game as built
from lrl_agents.interop.openspiel.built.game import BuiltGame
from lrl_agents.storage import packing

DICE = [
    f"liars_dice(numdice={dice},dice_sides={sides},bidding_rule={rule})"
    for dice, sides in [(1, 1), (1, 2), (1, 3), (1, 5), (2, 1), (2, 2), (5, 1)]
    for rule in ("reset-face", "reset-quantity")
]
LEDUC = [
    f"leduc_poker(suit_isomorphism={merged},starting_player={first})"
    for merged in (False, True)
    for first in (0, 1)
]
# These take seconds to walk, and then come from the cache.
LARGER = [
    "liars_dice",
    "liars_dice(numdice=3,dice_sides=2,bidding_rule=reset-quantity)",
    "leduc_poker(players=3,starting_player=1)",
    "leduc_poker(players=3,suit_isomorphism=True,starting_player=2)",
]
SMALL = ["liars_dice(numdice=2,dice_sides=2)", "leduc_poker(starting_player=1)"]


def walked(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "built_game", lambda *_: None)
        return lrl.load_game(name)


def random_policy(game, seed=0):
    rng = np.random.default_rng(seed)
    trees = game.treeplexes
    weights = [tree.from_declared(rng.random(tree.dimension)) for tree in trees]
    return lrl.TreeplexPolicy.from_strategies(game, weights)


def random_decisions(game, playouts):
    rng = random.Random(0)
    for _ in range(playouts):
        state = game.new_initial_state()
        while not state.is_terminal():
            if not state.is_chance_node():
                yield state
            state.apply_action(rng.choice(state.legal_actions()[:3]))


@pytest.mark.parametrize("name", DICE + LEDUC + LARGER)
def test_it_is_the_walked_game(name):
    ours, theirs = lrl.load_game(name), walked(name)
    assert (type(ours), type(theirs).__name__) == (BuiltGame, "SequenceFormGame")
    assert ours.fingerprint == theirs.fingerprint  # The trees and every payoff, to the last bit.
    assert ours.summary() == theirs.summary()
    assert (ours.recipe, ours.is_matrix) == (theirs.recipe, theirs.is_matrix)
    for field in ("gradient_bound", "smoothness", "payoff_range"):
        expected = pytest.approx(getattr(theirs.constants(), field), rel=1e-12)
        assert getattr(ours.constants(), field) == expected

    policies = random_policy(ours), random_policy(theirs)
    first, second = (
        each.compiled.meter.utilities(each.profile)[each.compiled.declared_order]
        for each in policies
    )
    np.testing.assert_allclose(first, second, rtol=1e-11, atol=1e-15)
    for player in ours.players:
        own, other = ours.openspiel.infosets[player], theirs.openspiel.infosets[player]
        assert list(own.keys) == other.keys
        for at in range(0, len(other.keys), 1 + len(other.keys) // 500):
            assert own.history(at) == other.history(at)
            assert own.legal_actions(at) == other.legal_actions(at)
            assert ours.labels[player].actions(at) == theirs.labels[player].actions(at)
    for state in random_decisions(ours.openspiel.game, 60):
        expected = pytest.approx(policies[1].action_probabilities(state))
        assert policies[0].action_probabilities(state) == expected


@pytest.mark.parametrize("name", [*SMALL, "leduc_poker(suit_isomorphism=True)", DICE[0]])
def test_an_explicit_node_limit_is_exact(name):
    nodes = reader.compile_game(pyspiel.load_game(name), False, None).nodes
    lrl.load_game(name, max_nodes=nodes)
    with pytest.raises(lrl.InputError, match=f"more than {nodes - 1:,} nodes"):
        lrl.load_game(name, max_nodes=nodes - 1)


@pytest.mark.parametrize(
    "name",
    [
        "leduc_poker(action_mapping=True)",
        "leduc_poker(players=4)",
        "leduc_poker(starting_player=2)",
        "liars_dice_ir(dice_sides=2)",
        "liars_dice(numdice=0)",
        "liars_dice(numdice=5)",
        "misere(game=liars_dice(dice_sides=2))",
    ],
)
def test_other_variants_are_left_to_the_walk(name):
    assert catalog.built_game(pyspiel.load_game(name), None) is None


def test_a_game_beyond_the_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(machine, "memory_at_hand", lambda: 2 * 10**9)
    with pytest.raises(lrl.InputError, match=r"1\.3e\+09 nodes.* GB of memory, and 2.0 GB"):
        lrl.load_game("liars_dice(numdice=2,dice_sides=5)")


def test_a_game_too_large_to_walk_pays_what_openspiel_does(monkeypatch):
    """Ten hands also take more than one vector of lanes."""
    game, rng = lrl.load_game("liars_dice(numdice=2,dice_sides=4)"), random.Random(1)
    view, rolls = game.openspiel, list(itertools.product(range(4), repeat=2))
    for _ in range(6):
        actions = [*sorted(rng.sample(range(16), rng.randint(1, 6))), 16]
        last, expected = [{}, {}], [Counter(), Counter()]
        weights = {roll: rng.random() for roll in rolls}
        for deal in itertools.product(rolls, repeat=2):
            state, sequences = view.game.new_initial_state(), [0, 0]
            for action in (*deal[0], *deal[1], *actions):
                if (player := state.current_player()) >= 0:
                    own = game.treeplexes[player].sequences(view.locate(state, player))
                    sequences[player] = own[state.legal_actions().index(action)]
                state.apply_action(action)
            for player in (0, 1):
                weight = weights[tuple(sorted(deal[1 - player]))]
                last[1 - player][sequences[1 - player]] = weight
                expected[player][sequences[player]] += weight * state.returns()[player] / 256
        profile = game.new_profile()
        for own, reached in zip(game.split(profile), last, strict=True):
            own[list(reached)] = list(reached.values())
        for own, paid in zip(game.split(game.meter.utilities(profile)), expected, strict=True):
            assert own[list(paid)] == pytest.approx(list(paid.values()), abs=1e-15)
            assert np.count_nonzero(own) <= len(paid)

    monkeypatch.setattr(machine, "memory_at_hand", lambda: 10**8)
    with pytest.raises(lrl.InputError, match=r"A run of lrl-oftrl on liars_dice.* too large"):
        lrl.Run(game)


@pytest.mark.parametrize("name", SMALL)
def test_openspiel_agrees_with_its_policies(name):
    run = lrl.train(name, "cfr+", 20)
    policy, game = run.average_policy(), pyspiel.load_game(name)
    expected = pytest.approx(run.nash_conv)
    assert exploitability.nash_conv(game, policy, use_cpp_br=True) == expected
    assert pyspiel.nash_conv(game, policy.to_pyspiel()) == expected
    assert lrl.evaluate(name, policy.to_tabular()).nash_conv == expected
    assert lrl.evaluate(name, pickle.loads(pickle.dumps(policy))).nash_conv == expected
    assert lrl.solve(name).values == pytest.approx(lrl.solve(walked(name)).values, abs=1e-9)


@pytest.mark.parametrize("name", SMALL)
def test_a_run_of_the_walked_game_plays_in_it(name, tmp_path):
    run = lrl.train(walked(name), "cfr", 7, out=tmp_path)
    expected, game = pytest.approx(run.nash_conv), lrl.load_game(name)
    assert lrl.evaluate(game, run.average_policy()).nash_conv == expected
    assert lrl.train(game, f"saved:path={tmp_path}", 1).nash_conv == expected
    back = lrl.TreeplexPolicy.joint([random_policy(game), run.average_policy()])
    assert lrl.evaluate(run.game, back).nash_conv == pytest.approx(
        lrl.evaluate(game, back).nash_conv
    )
    for loaded in (lrl.load_run(tmp_path), lrl.load_run(tmp_path, game=name)):
        assert lrl.evaluate(game, loaded.average_strategies()).nash_conv == expected
        assert loaded.current_policy().table() == run.current_policy().table()
        further = copy.deepcopy(run).advance(2)
        assert loaded.advance(2).nash_conv == pytest.approx(further.nash_conv)


def test_a_game_too_large_to_list_is_known_by_its_parameters(tmp_path, monkeypatch):
    name = SMALL[0]
    run = lrl.train(walked(name), "cfr", 3, out=tmp_path)
    monkeypatch.setattr(built, "MOST_LISTED", 10)
    assert lrl.load_game(name).fingerprint != run.game.fingerprint
    assert lrl.load_run(tmp_path, game=name).advance(1).rounds == 4
    for other in ("liars_dice(numdice=2,dice_sides=2,bidding_rule=reset-quantity)", SMALL[1]):
        with pytest.raises(lrl.InputError, match="different game"):
            lrl.load_run(tmp_path, game=other)


@pytest.mark.parametrize("most_terms", [0, 10**6])
@pytest.mark.parametrize("name", SMALL)
def test_it_resumes_exactly(name, most_terms, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_MOST_TERMS_BESIDE_RULES", most_terms)
    run = lrl.train(name, "pcfr+", 5, out=tmp_path)
    assert bool([*tmp_path.glob("game-*")]) == bool(most_terms)
    loaded = lrl.load_run(tmp_path)
    assert (loaded.game.name, loaded.game.recipe) == (run.game.name, run.game.recipe)
    np.testing.assert_equal(loaded.advance(9).state.snapshot(), run.advance(9).state.snapshot())


@pytest.mark.parametrize("name", SMALL)
def test_its_save_opens_without_openspiel(name, tmp_path, monkeypatch):
    run = lrl.train(name, "cfr", 5, out=tmp_path)
    monkeypatch.delattr(pyspiel, "load_game")
    loaded = lrl.load_run(tmp_path)
    assert loaded.average_policy().table() == run.average_policy().table()
    assert loaded.advance(2).nash_conv == pytest.approx(run.advance(2).nash_conv)


def test_only_the_mover_has_a_decision_and_cards_are_read_from_the_state():
    policy = random_policy(lrl.load_game("leduc_poker"))
    states = [policy.game.new_initial_state() for _ in range(2)]
    for state, cards in zip(states, [(0, 1), (4, 2)], strict=True):
        for card in cards:
            state.apply_action(card)
    states[0].set_private_cards([4, 2])
    assert policy.action_probabilities(states[0]) == policy.action_probabilities(states[1])
    with pytest.raises(lrl.InputError, match="Player 1 has no decision"):
        policy.action_probabilities(states[0], 1)
