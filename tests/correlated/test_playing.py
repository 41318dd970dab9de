import copy
import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import evaluate_bots

import lrl_agents as lrl
import lrl_envs

SHERIFF = "sheriff(max_bribe=2,max_items=3,num_rounds=1)"
MATCHING = lrl.normal_form_game([np.eye(3), np.eye(3)])


@pytest.fixture(scope="module")
def agreeing():
    """Only a shared draw earns 1 in every episode."""
    return lrl.CorrelationDevice.of_table(MATCHING, np.eye(3))


@pytest.fixture(scope="module")
def mixed():
    return lrl.train(SHERIFF, "cfr", 10, track=["joint_distribution"]).correlation_device()


def test_bots_share_one_draw_an_episode(agreeing):
    game, bots, played = MATCHING.openspiel.game, agreeing.bots(seed=0), set()
    for episode in range(20):
        state = game.new_initial_state()
        assert pyspiel.evaluate_bots(state, bots, episode) == [1, 1]
        played.add(tuple(state.history()))
        state, rng = game.new_initial_state(), np.random.RandomState(episode)
        assert evaluate_bots.evaluate_bots(state, pickle.loads(pickle.dumps(bots)), rng) == [1, 1]
    assert len(played) == 3


def test_episodes_earn_the_devices_values(agreeing, mixed):
    assert (lrl_envs.play_episodes(MATCHING, agreeing, 30).returns == 1).all()
    result = lrl_envs.play_episodes(SHERIFF, mixed, 3000, seed=0, confidence=0.9999)
    assert (abs(result.mean - mixed.values) < result.half_width).all()
    again = lrl_envs.play_episodes(SHERIFF, mixed, 50, seed=0)
    assert np.array_equal(again.returns, result.returns[:50])


def test_an_open_seat_reads_its_own_recommendation(agreeing):
    env, advice = lrl_envs.single_agent_env(MATCHING, agreeing, player_id=1), []
    for seed in (*range(15), *range(15)):
        advice.append(action := env.reset(seed=seed)[1]["recommendation"])
        assert copy.deepcopy(env).step((action + 1) % 3)[1] == 0
        assert env.step(action)[1:] == (1, True, False, {})
    assert advice[:15] == advice[15:]
    assert set(advice) == {0, 1, 2}


def test_advice_ends_once_it_is_disobeyed(mixed):
    env = lrl_envs.single_agent_env(SHERIFF, mixed)
    action = env.reset(seed=0)[1]["recommendation"]
    other = next(each for each in np.flatnonzero(env.action_masks()) if each != action)
    assert copy.deepcopy(env).step(other)[2:] == (False, False, {})
    assert "recommendation" in env.step(action)[4]


def test_pettingzoo_tells_each_agent_its_own(agreeing):
    turns = lrl_envs.env(MATCHING, correlation_device=agreeing)
    together = lrl_envs.parallel_env(MATCHING, correlation_device=agreeing)
    for seed in range(10):
        turns.reset(seed)
        for _ in range(2):
            turns.step(turns.last()[4]["recommendation"])
        assert list(turns.rewards.values()) == [1, 1]
        actions = {name: info["recommendation"] for name, info in together.reset(seed)[1].items()}
        assert list(together.step(actions)[1].values()) == [1, 1]


def test_it_plays_only_where_a_draw_can_be_shared(agreeing, mixed):
    twin = lrl.CorrelationDevice.of_table(MATCHING, np.ones((3, 3)))
    for call, message in [
        (lambda: lrl.Bot(agreeing, 0), "share a draw"),
        (lambda: lrl.train(MATCHING, [agreeing, "cfr"], 1), "share a draw"),
        (lambda: lrl_envs.play_episodes(MATCHING, [agreeing, twin]), "one correlation device"),
        (lambda: lrl_envs.play_episodes("kuhn_poker", mixed), "differ"),
        (lambda: lrl.evaluate("kuhn_poker", mixed), "differ"),
        (lambda: lrl_envs.env(MATCHING, correlation_device="uniform"), "Expected a correlation"),
    ]:
        with pytest.raises(lrl.InputError, match=message):
            call()
