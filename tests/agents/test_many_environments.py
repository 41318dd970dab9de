"""One agent in several environments at once."""

import copy
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from open_spiel.python import rl_environment, vector_env
from open_spiel.python.rl_agent import StepOutput

import lrl_agents as lrl
import lrl_envs
from lrl_agents.episodes.agents import successors
from lrl_agents.learners.episodes import EpisodeLearner
from lrl_agents.learners.path_step import VISITS
from support import game


def environments(name, count, **options):
    made = [rl_environment.Environment(name, **options) for _ in range(count)]
    for seed, each in enumerate(made):
        each.seed(seed)
    return vector_env.SyncVectorEnv(made)


class Random:
    def __init__(self, player):
        self.player, self.stream = player, random.Random(0)

    def step(self, step, is_evaluation=False):
        legal = step.observations["legal_actions"][self.player]
        return StepOutput(self.stream.choice(legal) if legal else None, [])


def play(envs, seats, ticks, every_step=False):
    """The plain loop. `seats[i]` are the agents that environment `i` steps."""
    steps, episodes = envs.reset(), 0
    for _ in range(ticks):
        outputs = []
        for agents, step in zip(seats, steps, strict=True):
            outputs.append(agents[step.current_player()].step(step))
            for player, agent in enumerate(agents if every_step else ()):
                if player != step.current_player():
                    agent.step(step)
        steps, _, done, last = envs.step(outputs, reset_if_done=True)
        for agents, step in zip(seats, last, strict=True):
            for agent in agents if step.last() else ():
                agent.step(step)
        episodes += sum(done)
    return episodes


def lessons(name, spec, handles, count=8, ticks=150):
    """What two agents that play alike in either loop are taught, in any order."""
    agents = [lrl.Agent(name, player, spec, seed=0) for player in (0, 1)]
    taught = []
    for agent in agents:
        agent._play.learn = lambda each: taught.append((each.trail, each.moves[3::4]))
    seats = [[each.handle() if handles else each for each in agents] for _ in range(count)]
    assert 2 * play(environments(name, count), seats, ticks) == len(taught)
    return sorted(taught)


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("kuhn_poker", "lrl-oftrl"),
        ("leduc_poker", "lrl-oftrl"),
        ("leduc_poker", "cfr+"),
        ("liars_dice(dice_sides=3)", "lrl-oftrl"),
        ("turn_based_simultaneous_game(game=goofspiel(num_cards=3,imp_info=True))", "lrl-oftrl"),
    ],
)
def test_the_plain_loop_teaches_just_what_handles_do(name, spec):
    assert lessons(name, spec, handles=False) == lessons(name, spec, handles=True)


@pytest.mark.parametrize("name", ["tic_tac_toe", "nim(pile_sizes=1;2;3)"])
def test_where_histories_meet_every_lesson_is_a_true_episode(name):
    def last_moves(handles):
        return sorted(
            (trail[-2:], paid[-1]) for trail, paid in lessons(name, "lrl-oftrl", handles, 64, 40)
        )

    plain, handled = last_moves(False), last_moves(True)
    assert sorted(paid for _, paid in plain) == sorted(paid for _, paid in handled)
    # A move that wins at once is never blamed for a loss.
    rules = lrl.Agent(name, 0)._successors, lrl.Agent(name, 1)._successors
    for trail, paid in lessons(name, "lrl-oftrl", False, 64, 40):
        player = trail[0] not in rules[0].first
        ends = [each for _, states in rules[player].after(trail).values() for each in states]
        assert paid[-1] in [each.returns()[player] for each in ends if each.is_terminal()]


@pytest.mark.parametrize("seat", [0, 1])
def test_it_finds_the_best_response_in_eight_environments(seat):
    agents = [Random(0), Random(1)]
    agents[seat] = agent = lrl.Agent("kuhn_poker", seat, seed=0)
    assert play(environments("kuhn_poker", 8), [agents] * 8, 1200) == agent.episodes
    policies = [lrl.Agent("kuhn_poker", player).average_policy() for player in (0, 1)]
    policies[seat] = agent.current_policy()
    assert lrl.evaluate("kuhn_poker", policies).gains[seat] < 0.02


def test_rewards_between_its_turns_reach_an_episode_that_could_have_earned_them():
    name = "turn_based_simultaneous_game(game=repeated_game(stage_game=matrix_pd(),num_repetitions=3,recall=3))"  # noqa: E501

    def total(handles):
        agent, taught = lrl.Agent(name, 0, seed=0), []
        agent._play.learn = lambda each: taught.append(sum(each.moves[3::4]))
        seats = [[agent.handle() if handles else agent, Random(1)] for _ in range(4)]
        play(environments(name, 4), seats, 60, every_step=True)
        return len(taught), sum(taught)

    assert total(False) == total(True) > (40, 0)


def test_an_abandoned_episode_is_not_given_later_rewards():
    # Its last observation does not say what was played, so either episode could have led to it.
    environment, agent = lrl_envs.parallel_env("matrix_pd"), lrl_envs.Agent("matrix_pd", 0, seed=1)
    taught, chosen = [], []
    agent._play.learn = lambda each: taught.append(each.trail[-1])
    seen = environment.reset()[0]["player_0"]
    while len(set(chosen)) < 2:
        chosen.append(agent.step(seen))
    last = environment.step({"player_0": chosen[-1], "player_1": 0})[0]["player_0"]
    with pytest.warns(UserWarning, match="not shown the end"):
        agent.step(last, 0.5, True)
    assert taught == chosen[-1:]
    with pytest.raises(lrl.InputError, match=r"agent\.handle\(\)"):
        agent.step(last, 0.5, True)  # So they were not abandoned.


@pytest.mark.filterwarnings("ignore:.*not shown the end")
@pytest.mark.parametrize("seat", [0, 1])
def test_where_too_much_is_hidden_the_plain_loop_is_refused(seat, monkeypatch):
    monkeypatch.setattr(successors, "MOST_STATES", 5)
    agents = [Random(0), Random(1)]
    agents[seat] = agent = lrl.Agent("leduc_poker", seat, seed=0)
    assert play(environments("leduc_poker", 1), [agents], 100) == agent.episodes
    agent.restart()
    with pytest.raises(lrl.InputError, match=r"agent\.handle\(\)"):
        play(environments("leduc_poker", 8), [agents] * 8, 100)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [1, 2, 8])
@pytest.mark.parametrize("seed", range(3))
def test_a_game_that_passes_its_first_observation_again(count, seed):
    name = "pig(winscore=4,diceoutcomes=3)"
    agents = [lrl.Agent(name, player, seed=seed) for player in (0, 1)]
    episodes = play(environments(name, count), [agents] * count, 800 // count)
    assert agents[0].episodes == agents[1].episodes == episodes


def test_a_first_observation_that_could_continue_another_episode_begins_its_own():
    def moves(handles):
        return sum(len(paid) for _, paid in lessons("nim", "lrl-oftrl", handles, 32, 40))

    assert moves(False) == pytest.approx(moves(True), rel=0.02)


def test_evaluating_while_episodes_are_open_changes_nothing():
    def table(evaluations):
        envs, agent = environments("tic_tac_toe", 8), lrl.Agent("tic_tac_toe", 0, seed=0)
        agents, steps = [agent, Random(1)], envs.reset()
        for tick in range(30):
            outputs = [agents[step.current_player()].step(step) for step in steps]
            steps, _, _, last = envs.step(outputs, reset_if_done=True)
            for step in last:
                if step.last():
                    agent.step(step)
            for _ in range(evaluations * (tick == 15)):
                agent.step(rl_environment.Environment("tic_tac_toe").reset(), is_evaluation=True)
        return agent.learner.table

    assert np.array_equal(table(200), table(0))


def test_gymnasiums_vector_environment_shares_one_opponent():
    agent = lrl_envs.Agent("kuhn_poker", 1, seed=0)
    vector = gymnasium.make_vec(lrl_envs.GYMNASIUM_ID, 8, game="kuhn_poker", opponents=agent)
    vector.reset(seed=0)
    for actions in np.random.default_rng(0).integers(2, size=(1000, 8)):
        vector.step(actions)
    uniform = lrl.Agent("kuhn_poker", 0).average_policy()
    assert lrl.evaluate("kuhn_poker", [uniform, agent.current_policy()]).gains[1] < 0.02


def test_open_episodes_are_copied_and_saved(tmp_path):
    envs, agents = environments("leduc_poker", 8), [lrl.Agent("leduc_poker", 0, seed=0), Random(1)]
    steps = envs.reset()
    outputs = [agents[0].step(step) for step in steps]
    agents[0].save(tmp_path / "agent")
    twins = [copy.deepcopy(agents[0]), lrl.load_agent(tmp_path / "agent")]
    for _ in range(50):
        steps, _, _, last = envs.step(outputs, reset_if_done=True)
        for step in last:
            for agent in (agents[0], *twins) if step.last() else ():
                agent.step(step)
        outputs = [agents[step.current_player()].step(step) for step in steps]
        for step, output in zip(steps, outputs, strict=True):
            for twin in twins if step.current_player() == 0 else ():
                np.testing.assert_equal(twin.step(step), output)


def test_weights_are_those_of_the_strategy_that_was_sampled():
    """Episodes drawn long before they are shown still give an unbiased estimate."""
    shown, rng, rewards = [], np.random.default_rng(0), [1.0, 3.0]

    class Listener:
        def __init__(self, strategy_set):
            self.observe_utility = shown.append

        def next_strategy(self):
            return np.array([1, 0.5, 0.5])

    learner = EpisodeLearner(lrl.make_learner(Listener, lrl.Treeplex.simplex(2)))
    for action in (rng.random(4000) < 0.1).astype(int):
        learner.learn([1, action, [0.9, 0.1][action], rewards[action] + rng.normal()])
    assert np.diff(np.mean(shown, axis=0)[1:]) == pytest.approx(2, abs=0.2)

    agent = lrl.Agent("matrix_pd", 0)
    actions = (rng.random((4000, 1)) < 0.1).astype(int)
    returns = np.where(actions[:, 0], 0.3, 0) + rng.normal(size=4000)
    agent.learn_from(1 + actions, np.where(actions, 0.1, 0.9), returns)
    assert agent.current_policy().table()[0]["probabilities"][1] > 0.9


@pytest.mark.parametrize("spec", ["lrl-oftrl", "cfr+"])
def test_a_batch_teaches_what_its_episodes_would_one_by_one(spec):
    kuhn = game("kuhn_poker")
    stepped, batched = (lrl_envs.Agent(kuhn, 0, spec, seed=0) for _ in range(2))
    environment, tree = lrl_envs.single_agent_env(kuhn), kuhn.treeplexes[0]
    for episode in range(50):
        probabilities, starts = batched.sampling()
        path, chances = [0, 0], [0.0, 0.0]
        seen, reward, done, move = environment.reset(seed=episode)[0], 0.0, False, 0
        while (action := stepped.step(seen, reward, done)) is not None:
            infoset = kuhn.openspiel.locate(environment.openspiel_state, 0)
            path[move] = tree.starts[infoset] + action
            chances[move], move = probabilities[starts[infoset] + action], move + 1
            seen, reward, done, *_ = environment.step(action)
        batched.learn_from([path], [chances], [reward])
    assert batched.average_policy().behavior(0) == pytest.approx(
        stepped.average_policy().behavior(0)
    )
    for path, chances, paid in [
        ([99], [1], 0),
        ([0, 1], [1, 1], 0),
        ([1], [0], 0),
        ([1], [1], np.nan),
    ]:
        with pytest.raises(lrl.InputError):
            batched.learn_from([path], [chances], [paid])
    assert batched.episodes == 50


def test_handles_may_be_in_threads():
    env = SimpleNamespace(possible_agents=["a"], action_space=lambda name: Discrete(3))
    agent, interval = lrl_envs.Agent.for_env(env, "a", 0), sys.getswitchinterval()

    def work(length):
        handle, stream = agent.handle(), random.Random(length)
        for _ in range(1000):
            for _ in range(length):
                handle.step(stream.randrange(3000))
            handle.step(None, stream.random(), True)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, [1, 2, 3, 4]))
    finally:
        sys.setswitchinterval(interval)
    assert agent.episodes == 4000
    assert agent.learner.snapshot()["decisions"][:, VISITS].sum() >= 10_000
