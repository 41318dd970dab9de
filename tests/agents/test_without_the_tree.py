import random

import numpy as np
import pettingzoo
import pyspiel
import pytest
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec
from pettingzoo.utils.wrappers import BaseWrapper

import lrl_agents as lrl
import lrl_envs
from support import game


def play(env, agents, episodes, is_evaluation=False):
    """Mean returns. A seat with no agent plays at random."""
    totals, stream = dict.fromkeys(env.possible_agents, 0.0), random.Random(0)
    for episode in range(episodes):
        env.reset(seed=episode + is_evaluation * 10**6)
        for name in env.agent_iter():
            seen, reward, terminated, truncated, _ = last = env.last()
            totals[name] += reward / episodes
            if name in agents:
                env.step(agents[name].step(*last, is_evaluation=is_evaluation))
            elif terminated or truncated:
                env.step(None)
            else:
                mask = seen["action_mask"] if isinstance(seen, dict) else [1]
                env.step(stream.choice(np.flatnonzero(mask)))
    return totals


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "episodes", "least"),
    [
        ("rps-v2", 300, 13),  # Of 15 throws, against one who always plays rock.
        ("tictactoe-v3", 1500, 0.5),  # Random play has 0.3.
        ("leduc_holdem-v4", 1500, 0.5),
        ("connect_four-v3", 20, -1),
    ],
)
def test_pettingzoos_own_games(name, episodes, least):
    env = pettingzoo.make("aec", f"classic/{name}")
    seat = env.possible_agents[0]
    agents = {seat: lrl_envs.Agent.for_env(env, seat, seed=0)}
    play(env, agents, episodes)
    assert agents[seat].episodes == episodes
    assert play(env, agents, episodes // 5, is_evaluation=True)[seat] > least


class Cue(pettingzoo.ParallelEnv):
    """Shows a cue, hides it, and pays for naming it at each later step. "b" leaves early."""

    metadata, render_mode, possible_agents = {}, None, ("a", "b")

    def __init__(self, show=int, masks=None, scale=1.0, offset=0.0):
        self.show, self.masks, self.scale, self.offset = show, masks, scale, offset

    def action_space(self, name):
        return spaces.Discrete(3, start=-1)

    def observation_space(self, name):
        return spaces.Space()

    def _shown(self):
        seen, mask = self.show(self.cue if self.time == 0 else 5), np.array([1, 0, 1], np.int8)
        if self.masks == "observation":
            seen = {"observation": seen, "action_mask": mask}
        info = {"action_mask": mask} if self.masks == "info" else {}
        return dict.fromkeys(self.agents, seen), dict.fromkeys(self.agents, info)

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.cue = ["a", "b"], 0, random.Random(seed).choice([-1, 1])
        return self._shown()

    def step(self, actions):
        assert set(actions.values()) <= ({-1, 1} if self.masks else {-1, 0, 1})
        paid = {
            name: self.offset + self.scale * (self.time > 0 and actions[name] == self.cue)
            for name in self.agents
        }
        self.time += 1
        seen, infos = self._shown()
        left = {name: name == "b" and self.time == 2 for name in self.agents}
        cut = dict.fromkeys(self.agents, self.time == 3)
        self.agents = [name for name in self.agents if not (left[name] or cut[name])]
        return seen, paid, left, cut, infos


def play_parallel(env, agents, episodes, **options):
    totals = dict.fromkeys(agents, 0.0)
    for episode in range(episodes):
        seen, infos = env.reset(seed=episode)
        actions = {key: agents[key].step(seen[key], info=infos[key], **options) for key in seen}
        while env.agents:
            results = env.step({key: actions[key] for key in env.agents})
            for key in results[0]:
                totals[key] += results[1][key] / episodes
                actions[key] = agents[key].step(*(each[key] for each in results), **options)
    return totals


def seated(env, **options):
    return {name: lrl_envs.Agent.for_env(env, name, 0, **options) for name in env.possible_agents}


@pytest.mark.parametrize(
    ("show", "masks"),
    [
        (int, None),
        (lambda cue: np.full((2, 2), cue, np.float32), "observation"),
        (lambda cue: ("text", [cue, None]), "info"),
        (lambda cue: {"inner": {"id": np.int64(2**60 + cue)}}, None),
    ],
)
def test_a_users_environment_whose_observations_forget(show, masks):
    agents = seated(env := Cue(show, masks))
    play_parallel(env, agents, 600)
    totals = play_parallel(env, agents, 50, is_evaluation=True)
    assert totals == pytest.approx({"a": 2, "b": 1}, abs=0.15)
    assert play(parallel_to_aec(env), agents, 50, True) == pytest.approx(totals, abs=0.2)


def test_without_recall_an_observation_has_one_answer():
    agents = seated(env := Cue(masks="info"), recall=False)
    play_parallel(env, agents, 300)
    assert play_parallel(env, agents, 100, is_evaluation=True)["b"] < 0.7
    policy, info = agents["b"].average_policy(), {"action_mask": [1, 0, 1]}
    assert policy(5, info)[1] == 0
    assert policy(5, info).sum() == pytest.approx(1)
    with pytest.raises(lrl.InputError, match="cannot tell"):
        agents["a"].average_policy()(5, info)  # It sees that after one move and after two.
    with pytest.raises(lrl.InputError, match="pass info="):
        agents["a"].step(5)


def test_the_rewards_unit_and_origin_do_not_matter():
    def learned(**options):
        agents = seated(env := Cue(**options))
        play_parallel(env, agents, 100)
        return agents["a"].current_policy()(1)

    assert learned(scale=1e-9) == pytest.approx(learned())
    assert learned(scale=1e9, offset=-1e12) == pytest.approx(learned())


def test_actions_with_several_parts():
    env = Cue()
    env.action_space = lambda name: spaces.MultiDiscrete([2, 3], start=[5, -1])
    agent, info = lrl_envs.Agent.for_env(env, "a", 0), {"action_mask": ([1, 1], [1, 1, 0])}
    for _ in range(200):
        action = agent.step(0, info=info)
        assert action in env.action_space("a")
        assert action[1] != 1
        agent.step(0, float(action.tolist() == [6, -1]), terminated=True)
    assert agent.average_policy()(0, info)[1, 0] > 0.95


def test_observations_that_never_repeat_stop_at_the_limit_and_lose_nothing(tmp_path):
    agent = lrl_envs.Agent.for_env(Cue(), "a", 0, max_observations=50)
    for _ in range(100):
        agent.step(None, float(agent.step(0) == 1), True)
    for noise in range(1, 50):
        agent.step(noise / 64)
    with pytest.raises(lrl.InputError, match=r"50 different observations.*max_observations"):
        agent.step(0.99)
    agent.save(tmp_path / "agent")
    for each in (agent, lrl.load_agent(tmp_path / "agent")):
        assert each.average_policy()(0)[2] > 0.9
        each.max_observations = 100
        each.step(0.99)
        each.step(None, 1.0, True)
        assert each.episodes == 101


def test_its_regret_against_an_adversary_grows_slowly():
    """Each throw is met by the best reply to the probabilities that it was drawn with."""
    payoffs, rng = np.array([[0, -1, 2], [1, 0, -1], [-1, 1, 0]]), np.random.default_rng(0)
    agent, gains = lrl.Agent(lrl.normal_form_game([payoffs, -payoffs]), 0), np.zeros(3)
    regrets = []
    for _ in range(4000):
        table, (start,) = agent.sampling()
        play = table[start : start + 3].copy()
        column, action = payoffs[:, (play @ payoffs).argmin()], rng.choice(3, p=play)
        agent.learn_from([[1 + action]], [[play[action]]], [column[action]])
        gains += column - play @ column
        regrets.append(gains.max())
    assert regrets[-1] < 3 * regrets[999]  # Linear growth would give 4, and a square root 2.


def test_a_long_episode_stays_finite():
    agent = lrl_envs.Agent.for_env(Cue(), "a", 0)
    for _ in range(30):
        reward = 0.0
        for _ in range(800):
            reward = float(agent.step(0, reward) == 1)
        agent.step(0, reward, True)
    assert np.isfinite(agent.learner.table).all()


def test_mistakes_are_named():
    env, agent = Cue(), lrl_envs.Agent.for_env(Cue(), "a")
    env.action_space = lambda name: spaces.Box(0, 1)
    for action, message in [
        (lambda: lrl_envs.Agent.for_env(Cue(), "c"), "Unknown agent"),
        (lambda: lrl_envs.Agent.for_env("kuhn_poker", "a"), "PettingZoo environment"),
        (lambda: lrl_envs.Agent.for_env(env, "a"), "needs Discrete"),
        (lambda: agent.step(object()), "holds object"),
        (lambda: agent.step({"action_mask": [1, 1]}), "has 2 entries"),
        (lambda: agent.step(0, np.nan), "finite number"),
        (lambda: agent.step(0, {"a": 1}), "finite number"),
        (lambda: agent.step(0, 0, False, {}), "in that order"),
        (lambda: agent.step(0, 0, np.zeros(4, bool)), "vector environment's rows"),
        (lambda: agent.step({"action_mask": [0, -np.inf, 0]}), "1 for legal"),
        (lambda: agent.step(0, info={"a": {"action_mask": [0, 1, 0]}}), "own info"),
        (lambda: lrl.Agent("kuhn_poker", 0).step([]), "one by one"),
        (lambda: agent.game, "no game tree"),
    ]:
        with pytest.raises(lrl.InputError, match=message):
            action()


def test_in_our_own_environments_it_is_scored_exactly():
    agents = seated(env := lrl_envs.env("kuhn_poker"))
    play(env, agents, 3000)
    policies = [agent.average_policy() for agent in agents.values()]
    assert lrl.evaluate(game("kuhn_poker"), policies).nash_conv < 0.2  # Uniform play has 0.92.

    class Flipped(BaseWrapper):
        def observe(self, name):
            return (seen := super().observe(name)) | {"observation": 1 - seen["observation"]}

    agents = seated(env := Flipped(env))
    play(env, agents, 5)
    with pytest.raises(lrl.InputError, match="no wrapper changes"):
        agents["player_0"].average_policy()


@pytest.mark.parametrize("name", ["nim(pile_sizes=1;2;3)", "dark_hex(board_size=2)", "leduc_poker"])
def test_its_policy_is_what_it_plays_under_evaluation(name):
    agents = lrl_envs.play_episodes(
        name, [lrl.Agent(name, 0, seed=0), lrl_envs.Agent(name, 1, seed=0)], 300, seed=0
    ).agents
    values = lrl.evaluate(name, [agent.average_policy() for agent in agents]).values
    result = lrl_envs.play_episodes(
        name, agents, 1000, seed=0, is_evaluation=True, confidence=0.9999
    )
    assert (abs(result.mean - values) <= result.half_width + 0.01).all()


@pytest.mark.parametrize("name", ["chess", "hearts", "goofspiel(num_cards=13)", "negotiation"])
def test_a_game_that_cannot_be_compiled(name):
    spiel = pyspiel.load_game(name)
    agent, others = lrl.Agent(spiel, 0, seed=0), ["uniform"] * (spiel.num_players() - 1)
    lrl_envs.play_episodes(spiel, [agent, *others], 2)
    assert agent.episodes == 2
    assert "compiled" not in vars(agent.source)


def test_its_policy_of_a_large_game_replays_states():
    agent = lrl.Agent("connect_four", 1, seed=0)
    stacks = lambda seen: int(np.argmax(seen["action_mask"]))  # noqa: E731
    lrl_envs.play_episodes("connect_four", [stacks, agent], 600, seed=0)
    for player in (agent, agent.average_policy()):
        result = lrl_envs.play_episodes("connect_four", [stacks, player], 40, is_evaluation=True)
        assert result.mean[1] > 0.7
