"""Loops that would teach the wrong thing, or nothing, and the sound ones that look like them."""

import random
from types import SimpleNamespace

import pettingzoo
import pytest
from gymnasium.spaces import Discrete
from open_spiel.python import rl_environment

import lrl_agents as lrl
import lrl_envs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def foreign():
    env = SimpleNamespace(possible_agents=["a"], action_space=lambda name: Discrete(2))
    return lrl_envs.Agent.for_env(env, "a", seed=0)


def pair(name):
    return [lrl.Agent(name, player, seed=0) for player in (0, 1)]


def play(name, agents, episodes, overridden=(), kind=None, **options):
    env, stream = rl_environment.Environment(name, observation_type=kind), random.Random(0)
    env.seed(0)
    for _ in range(episodes):
        step = env.reset()
        while not step.last():
            action = agents[player := step.current_player()].step(step, **options).action
            if player in overridden and stream.random() < 0.2:
                action = stream.choice(step.observations["legal_actions"][player])
            step = env.step([action])
        for agent in agents:
            agent.step(step, **options)
    return agents


@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker", "tic_tac_toe", "connect_four"])
@pytest.mark.parametrize("seat", [0, 1])
def test_a_loop_that_overrides_actions_is_refused_unless_it_evaluates(name, seat):
    agents = play(name, pair(name), 30)
    play(name, agents, 10, [seat], is_evaluation=True)
    with pytest.raises(lrl.InputError, match=f"Player {seat} .* must play the actions"):
        play(name, pair(name), 300, [seat])


def test_another_game_with_tensors_of_one_size_is_refused():
    with pytest.raises(lrl.InputError, match="same parameters"):
        play("nim(pile_sizes=1;2;3)", pair("nim(pile_sizes=3;2;1)"), 1)


def test_evaluation_on_another_kind_of_observation_is_noticed():
    agents, kind = play("kuhn_poker", pair("kuhn_poker"), 50), rl_environment.ObservationType(0)
    with pytest.warns(UserWarning, match="plays at random"):
        play("kuhn_poker", agents, 300, kind=kind, is_evaluation=True)


@pytest.mark.parametrize("name", ["rps-v2", "tictactoe-v3", "leduc_holdem-v4"])
@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.filterwarnings("ignore")
def test_pettingzoos_environments_cannot_share_an_agent_without_handles(name, count):
    envs = [pettingzoo.make("aec", f"classic/{name}") for _ in range(count)]
    agents = {key: lrl_envs.Agent.for_env(envs[0], key, 0) for key in envs[0].possible_agents}

    def interleave(seats):
        for seed, env in enumerate(envs):
            env.reset(seed=seed)
        for _ in range(12):
            for env, own in zip(envs, seats, strict=True):
                if not env.agents:
                    env.reset()
                env.step(own[env.agent_selection].step(*env.last()))

    interleave([{key: agent.handle() for key, agent in agents.items()} for _ in envs])
    with pytest.raises(lrl.InputError, match=r"agent\.handle\(\)"):
        interleave([agents] * count)


@pytest.mark.parametrize(("count", "batches"), [(2, 25), (8, 12), (1000, 6)])
def test_nor_can_environments_that_end_together(count, batches):
    def train(agent):
        for _ in range(batches):
            for action in [agent.step(0) for _ in range(count)]:
                agent.step(0, action, True)

    with pytest.raises(lrl.InputError, match=r"agent\.handle\(\)"):
        train(foreign())


def test_one_environment_may_often_end_before_the_agent_moves():
    agent, stream, first, later = foreign(), random.Random(0), {}, {}
    for _ in range(5_000):
        if stream.random() < 0.5:
            agent.step(0, info=first)
            agent.step(1, info=later)
        agent.step(2, 1.0, True, False, later)
    assert agent.episodes == 5_000


def test_an_agent_that_is_never_shown_the_end_says_so():
    agent = foreign()
    with pytest.warns(UserWarning, match="evaluated untrained"):
        agent.step(0, is_evaluation=True)
    agent.restart()
    with pytest.warns(UserWarning, match="not shown the end"):
        [agent.step(0) for _ in range(2_001)]
    with pytest.warns(UserWarning, match="not shown the end"):
        agent.average_policy()
    with pytest.raises(lrl.InputError, match="final result"):
        agent.step(0, is_evaluation=True)


def test_evaluation_needs_no_final_step_to_remember_its_own_episode():
    agent, stream = foreign(), random.Random(0)

    def recalls(cue, **options):
        agent.step(cue, **options)
        return agent.step("hidden", **options) == cue

    for _ in range(600):
        agent.step(None, recalls(stream.randrange(2)), True)
    assert sum(recalls(cue, is_evaluation=True) for cue in [0, 1] * 20) > 36
