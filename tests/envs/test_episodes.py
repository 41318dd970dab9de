import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import random_agent, tabular_qlearner
from scipy import stats

import lrl_agents as lrl
import lrl_envs
from support import GOOFSPIEL, game


@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", "leduc_poker", GOOFSPIEL])
def test_sampled_returns_agree_with_the_exact_values(name):
    run = lrl.train(game(name), "cfr", 5)
    result = lrl_envs.play_episodes(name, run, 3000, seed=0, confidence=0.99)
    low, high = result.interval.T
    assert ((low < run.values) & (run.values < high)).all()
    expected = stats.ttest_1samp(result.returns, 0).confidence_interval(0.99)
    assert pytest.approx(np.array(expected)) == result.interval.T


def test_any_mix_of_agents_takes_a_seat():
    name = "kuhn_poker(players=3)"
    agent, openspiel_agent = lrl_envs.Agent(game(name), 0, seed=0), lrl.Agent(game(name), 1, seed=0)
    learner = tabular_qlearner.QLearner(2, 2)
    lrl_envs.play_episodes(name, [agent, openspiel_agent, learner], 20, seed=0)
    assert agent.episodes == openspiel_agent.episodes == 20
    assert learner.loss is not None
    others = [pyspiel.make_uniform_random_bot(1, 0), random_agent.RandomAgent(2, 2)]
    lrl_envs.play_episodes(name, [agent, *others], 20, is_evaluation=True)
    assert agent.episodes == 20
    bluffs = lrl_envs.play_episodes(name, [lambda seen: 1, lambda seen: 0, lambda seen: 0], 5)
    assert bluffs.mean.tolist() == [2, -1, -1]


def test_the_same_seed_gives_the_same_play():
    def play(seed):
        return lrl_envs.play_episodes(game("kuhn_poker"), ["lrl-oftrl", "nash"], 99, seed=seed)

    assert np.array_equal(play(0).returns, play(0).returns)
    assert not np.array_equal(play(0).returns, play(1).returns)


@pytest.mark.parametrize(
    "name",
    ["leduc_poker", "goofspiel(num_cards=3)", "nim(pile_sizes=1;2;3)"],
)
def test_both_agents_and_both_loops_learn_alike(name):
    def agents(kind):
        return [kind(game(name), player, seed=1) for player in (0, 1)]

    expected, aec, parallel = agents(lrl.Agent), agents(lrl_envs.Agent), agents(lrl_envs.Agent)
    lrl_envs.play_episodes(name, expected, 100, seed=2)

    environment = lrl_envs.env(name)
    for episode in range(100):
        environment.reset(None if episode else 2)
        for agent in environment.agent_iter():
            environment.step(aec[int(agent[-1])].step(*environment.last()[:3]))

    environment = lrl_envs.parallel_env(name, recall=False)
    seats = dict(zip(environment.possible_agents, parallel, strict=True))
    for episode in range(100):
        seen, _ = environment.reset(None if episode else 2)
        actions = {key: agent.step(seen[key]) for key, agent in seats.items()}
        while environment.agents:
            seen, paid, done, *_ = environment.step(actions)
            actions = {key: seats[key].step(seen[key], paid[key], done[key]) for key in seats}

    for first, *others in zip(expected, aec, parallel, strict=True):
        for other in others:
            assert first.current_policy().table() == other.current_policy().table()


@pytest.mark.parametrize(
    "name", ["dark_hex(board_size=2)", "coordinated_mp", "pig(winscore=3,horizon=4,diceoutcomes=2)"]
)
def test_the_agent_plays_a_policy_where_the_games_tensors_fall_short(name):
    run = lrl.train(game(name), "cfr", 3)
    agents = [lrl_envs.Agent(game(name), player, run.average_policy(), 0) for player in (0, 1)]
    result = lrl_envs.play_episodes(name, agents, 1000, seed=0, confidence=0.99)
    assert (abs(result.mean - run.values) <= result.half_width).all()


def test_mistakes_are_named():
    kuhn = game("kuhn_poker")
    agent = lrl_envs.Agent(kuhn, 0)
    for agents, message in [
        (["uniform", agent], "player 0 is in seat 1"),
        (agent, "plays one seat"),
        (["uniform"] * 3, "3 agents"),
        ([3, "uniform"], "cannot take a seat"),
    ]:
        with pytest.raises(lrl.InputError, match=message):
            lrl_envs.play_episodes(kuhn, agents)
    with pytest.raises(lrl.InputError, match="never gets this observation"):
        agent.step(lrl_envs.single_agent_env("leduc_poker").reset()[0])
    with pytest.raises(lrl.InputError, match="must be a dict"):
        agent.step(np.zeros(11))


def test_a_learner_that_never_learned_is_not_measured():
    kuhn = game("kuhn_poker")
    waiting = lrl_envs.Agent(kuhn, 0, batch=50)
    lrl_envs.play_episodes(kuhn, [waiting, "uniform"], 49)
    for agent in ("cfr+", lrl.Agent(kuhn, 0), waiting, lrl.Run(kuhn)):
        with pytest.raises(lrl.InputError, match="Train it first"):
            lrl_envs.play_episodes(kuhn, [agent, "uniform"], 5, is_evaluation=True)
    with pytest.raises(lrl.InputError, match="Train it first"):
        waiting.step(lrl_envs.single_agent_env(kuhn).reset()[0], is_evaluation=True)

    trained = lrl_envs.play_episodes(kuhn, ["cfr+", "uniform"], 5).agents[0]
    run = lrl.train(kuhn, rounds=3)
    for agent in (trained, run, "nash", lrl.Agent(kuhn, 0, start=run), lrl.Agent(kuhn, 0, "nash")):
        result = lrl_envs.play_episodes(kuhn, [agent, "uniform"], 5, is_evaluation=True)
        assert len(result.returns) == 5
