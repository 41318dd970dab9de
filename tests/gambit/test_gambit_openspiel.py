"""Trees from files, as OpenSpiel plays them."""

import copy
import random
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import cfr, exploitability
from open_spiel.python.algorithms.evaluate_bots import evaluate_bots

import lrl_agents as lrl
from lrl_agents.interop.openspiel.reader import compile_game

SMUGGLER = (Path(__file__).parent / "games" / "smuggler.efg").read_text()


def random_tree(seed):
    """Three nameless players who forget, with chance and with payoffs on inner nodes."""
    rng, lines = random.Random(seed), ['EFG 2 R "" { "" "" "" }']

    def add(depth):
        payoffs = " ".join(str(rng.randint(-9, 9)) for _ in range(3))
        outcome = f'{len(lines)} "" {{ {payoffs} }}'
        infoset = rng.randint(1, 3)
        width = 2 + infoset % 2
        if depth == 4 or rng.random() < depth / 10:
            width, node = 0, 't ""'
        elif rng.random() < 0.25:
            width, node = 3, 'c "" 1 "" { "" 1/3 "" 0 "" 2/3 }'
        else:
            actions = '"" ' * width
            node = f'p "" {rng.randint(1, 3)} {infoset} "" {{ {actions} }}'
        lines.append(f"{node} {outcome}")
        for _ in range(width):
            add(depth + 1)

    add(0)
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(6))
def test_a_walk_of_the_openspiel_game_finds_the_compiled_game(load, seed):
    game = load(random_tree(seed), add_recall=True)
    form, walked, _ = compile_game(game.openspiel.game, add_recall=False, max_nodes=1000)
    assert np.array_equal(form.sequences, game.operator.sequences)
    assert np.array_equal(form.payoffs, game.operator.payoffs)
    for theirs, ours in zip(walked, game.openspiel.infosets, strict=True):
        assert theirs.keys == ours.keys
        assert theirs.by_recall == ours.by_recall
        assert all(theirs.history(each) == ours.history(each) for each in range(len(ours.keys)))


@pytest.mark.parametrize("seed", range(6))
def test_openspiel_finds_the_same_nash_conv(load, seed):
    game = load(random_tree(seed), add_recall=True)
    run = lrl.train(game, "cfr", rounds=3)
    policy, played = run.average_policy(), game.openspiel.game
    assert exploitability.nash_conv(played, policy) == pytest.approx(run.nash_conv)
    assert pyspiel.nash_conv(played, policy.to_pyspiel()) == pytest.approx(run.nash_conv)


def test_a_policy_that_openspiel_learns_can_be_evaluated(load):
    game = load(SMUGGLER)
    solver = cfr.CFRPlusSolver(game.openspiel.game)
    for _ in range(200):
        solver.evaluate_and_update_policy()
    result = lrl.evaluate(load(SMUGGLER, "moved.efg"), copy.deepcopy(solver.average_policy()))
    assert result.values == pytest.approx(lrl.solve(game).values, abs=0.01)


@pytest.mark.parametrize(("old", "new"), [("9 -9", "8 -8"), ('"loaded"', '"laden"')])
def test_a_policy_from_another_file_is_refused(load, old, new):
    policy = lrl.solve(load(SMUGGLER)).policy
    with pytest.raises(lrl.InputError, match="The policy and the game differ"):
        lrl.evaluate(load(SMUGGLER.replace(old, new)), policy)


def test_states_use_the_files_names(load):
    state = load(SMUGGLER).openspiel.game.new_initial_state()
    assert state.action_to_string(1) == "empty"
    state.apply_action(1)
    assert state.information_state_string() == "Driver [0]: unloaded"
    assert [state.action_to_string(each) for each in (0, 1)] == ["cross", "turn back"]
    assert state.child(0).child(0).returns() == [1.5, -1.5]
    assert state.history() == [1]
    with pytest.raises(lrl.InputError, match="not legal"):
        state.apply_action(2)


def test_a_tensor_shows_the_infoset_and_nothing_else(load):
    root = load(SMUGGLER).openspiel.game.new_initial_state()
    full, empty = root.child(0), root.child(1)
    assert full.information_state_tensor(0) != empty.information_state_tensor(0)
    for one, other in [(full, empty), (full.child(0), empty.child(0))]:
        assert one.information_state_tensor(1) == other.information_state_tensor(1)
        assert one.information_state_string(1) == other.information_state_string(1)


def test_openspiels_conformance_check(load):
    pyspiel.random_sim_test(load(SMUGGLER).openspiel.game, 10, serialize=False, verbose=False)


def test_bots_play_a_file(load):
    game, rng = load(SMUGGLER), np.random.RandomState(0)
    bots = [lrl.Bot(lrl.solve(game).policy, player, seed=0) for player in game.players]
    root = game.openspiel.game.new_initial_state()
    returns = {evaluate_bots(root.clone(), bots, rng)[0] for _ in range(200)}
    assert returns == {-8, -1, 0, 1.5, 8}


def test_agents_learn_a_file_from_episodes(load):
    game = load(
        'EFG 2 R "" { "" } c "" 1 { "" 1/2 "" 1/2 } 0 '
        'p "" 1 1 { "" "" } 0 t "" 1 { 1 } t "" 0 p "" 1 2 { "" "" } 0 t "" 0 t "" 1'
    )
    environment, agent = rl_environment.Environment(game.openspiel.game), lrl.Agent(game, 0, seed=0)
    environment.seed(0)
    rewards = []
    for _ in range(600):
        step = environment.step([agent.step(environment.reset()).action])
        agent.step(step)
        rewards.append(step.rewards[0])
    assert np.mean(rewards[-200:]) > 0.7
