import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_agent_policy, rl_environment
from open_spiel.python.algorithms import exploitability, random_agent, tabular_qlearner

import lrl_agents as lrl
from lrl_agents.learners.episodes import EpisodeLearner
from lrl_agents.learners.registry import LEARNERS
from support import game, pure_strategies

NORMAL_FORM_ONLY = ["bm-mwu", "bm-oftrl"]


def play(name, agents, episodes, *, seed=0, show_end=True, observations=None, **options):
    """OpenSpiel's usual loop. Returns the histories."""
    environment = rl_environment.Environment(name, observation_type=observations)
    environment.seed(seed)
    histories = []
    for _ in range(episodes):
        step = environment.reset()
        while not step.last():
            movers = agents if step.is_simultaneous_move() else [agents[step.current_player()]]
            step = environment.step([agent.step(step, **options).action for agent in movers])
        for agent in agents if show_end else ():
            agent.step(step, **options)
        histories.append(environment.get_state.history())
    return histories


def pair(name, spec="lrl-oftrl", seed=0, **options):
    return [lrl.Agent(game(name), player, spec, seed, **options) for player in (0, 1)]


def test_self_play_approaches_equilibrium():
    agents = pair("kuhn_poker")
    play("kuhn_poker", agents, 10_000)
    joint = lrl.TreeplexPolicy.joint([agent.average_policy() for agent in agents])
    assert exploitability.nash_conv(joint.game, joint) < 0.1  # Uniform play has 0.92.


@pytest.mark.parametrize("spec", sorted(set(LEARNERS) - {"uniform", *NORMAL_FORM_ONLY}))
def test_every_learner_exploits_a_random_opponent(spec):
    kuhn = game("kuhn_poker")
    spec = "cmwu:eta=0.1" if spec == "cmwu" else spec
    agents = [lrl.Agent(kuhn, 0, spec, seed=0), lrl.Agent(kuhn, 1, "uniform", seed=0)]
    play("kuhn_poker", agents, 3000)
    gain = lrl.evaluate(kuhn, [agent.current_policy() for agent in agents]).gains[0]
    assert gain < (0.05 if spec == "lrl-oftrl" else 0.25)  # Uniform play leaves 0.375.


@pytest.mark.parametrize("spec", NORMAL_FORM_ONLY)
def test_swap_regret_learners_find_the_best_row_of_an_array_game(spec):
    rows = np.array([[0, 1], [2, 1], [1, -1]])
    matrix = lrl.normal_form_game([rows, -rows])
    agents = [lrl.Agent(matrix, 0, spec, seed=0), lrl.Agent(matrix, 1, "uniform", seed=0)]
    play(matrix.openspiel.game, agents, 2000)
    gain = lrl.evaluate(matrix, [agent.current_policy() for agent in agents]).gains[0]
    assert gain < 0.25  # Uniform play leaves 0.83.


def test_the_estimate_is_unbiased():
    kuhn, shown = game("kuhn_poker"), []
    policy = lrl.train(kuhn, "cfr", 3).average_policy()
    strategies = kuhn.split(policy.profile)

    class Listener:
        def __init__(self, strategy_set):
            self.observe_utility = shown.append

        def next_strategy(self):
            return strategies[0]

    agents = [lrl.Agent(kuhn, 0, Listener, 0, exploration=0.5), lrl.Agent(kuhn, 1, policy, 0)]
    play("kuhn_poker", agents, 6000)
    # A constant baseline shifts the value of all strategies alike, so compare differences.
    directions = pure_strategies(kuhn.treeplexes[0]) - strategies[0]
    samples = np.array(shown) @ directions.T
    error = samples.mean(axis=0) - directions @ kuhn.utilities(strategies)[0]
    assert (abs(error) < 3.5 * samples.std(axis=0) / np.sqrt(len(samples))).all()


def test_the_payoffs_unit_and_origin_do_not_matter():
    def strategy(scale, shift):
        tree, rng = lrl.Treeplex.simplex(3), np.random.default_rng(0)
        learner = EpisodeLearner(lrl.make_learner("lrl-oftrl:optimistic=false", tree))
        for sequence in rng.integers(1, 4, 50):
            reward = scale * (sequence + rng.random()) + shift
            learner.learn([1, sequence - 1, learner.played[sequence], reward])
        return learner.played

    assert strategy(1e-9, 0) == pytest.approx(strategy(1, 0))
    assert strategy(1e9, 1e12) == pytest.approx(strategy(1, 0))


def test_it_plays_beside_openspiels_agents():
    np.random.seed(0)  # noqa: NPY002 - OpenSpiel's agents draw from NumPy's global state.
    name = "kuhn_poker(players=3)"
    agent = lrl.Agent(game(name), 1, seed=0)
    play(name, [tabular_qlearner.QLearner(0, 2), agent, random_agent.RandomAgent(2, 2)], 50)
    assert agent.episodes == 50


def test_evaluation_changes_nothing_even_without_its_last_step():
    plain, evaluated = pair("kuhn_poker"), pair("kuhn_poker")
    assert play("kuhn_poker", plain, 50) == play("kuhn_poker", evaluated, 50)
    play("kuhn_poker", evaluated, 20, is_evaluation=True)
    play("kuhn_poker", evaluated, 20, is_evaluation=True, show_end=False)
    assert play("kuhn_poker", plain, 200) == play("kuhn_poker", evaluated, 200)
    assert evaluated[1].episodes == 250
    assert play("kuhn_poker", pair("kuhn_poker", seed=1), 50) != play(
        "kuhn_poker", pair("kuhn_poker"), 50
    )


def test_openspiels_policy_wrapper_sees_the_average_policy():
    agents = pair("leduc_poker")
    play("leduc_poker", agents, 200)
    leduc = pyspiel.load_game("leduc_poker")
    wrapped = rl_agent_policy.JointRLAgentPolicy(leduc, dict(enumerate(agents)), False)
    expected = lrl.evaluate(game("leduc_poker"), [agent.average_policy() for agent in agents])
    assert lrl.evaluate(game("leduc_poker"), wrapped).gains == pytest.approx(expected.gains)


def test_training_without_the_last_step_warns():
    agents = pair("kuhn_poker")
    with pytest.warns(UserWarning, match="not shown the end of an episode"):
        play("kuhn_poker", [agent.handle() for agent in agents], 2, show_end=False)
    play("kuhn_poker", agents, 2, show_end=False)  # These could be two environments.
    with pytest.warns(UserWarning, match="not shown the end of any episode"):
        agents[1].average_policy()


def test_it_starts_from_a_run_and_then_adapts():
    kuhn = game("kuhn_poker")
    run = lrl.train(kuhn, "cfr+", 300)
    agents = pair("kuhn_poker", start=run)

    def nash_conv():
        return lrl.evaluate(kuhn, [agent.current_policy() for agent in agents]).nash_conv

    assert nash_conv() == pytest.approx(run.nash_conv)
    play("kuhn_poker", agents, 200)
    assert nash_conv() < 0.05

    agents = [lrl.Agent(kuhn, 0, seed=0, start=run, handover=300), lrl.Agent(kuhn, 1, "uniform", 0)]
    play("kuhn_poker", agents, 3000)
    assert lrl.evaluate(kuhn, [agent.current_policy() for agent in agents]).gains[0] < 0.05


@pytest.mark.parametrize(
    ("name", "observations"),
    [
        ("dark_hex(board_size=2,obstype=reveal-numturns)", None),
        ("nim(pile_sizes=1;2;3)", None),
        ("oshi_zumo(coins=3,horizon=3)", None),
        ("goofspiel(num_cards=3)", None),
        ("kuhn_poker", rl_environment.ObservationType.OBSERVATION),
    ],
)
def test_it_finds_the_true_infoset_from_tensors_and_its_own_moves(name, observations):
    compiled, rng = game(name), np.random.default_rng(0)
    masses = [rng.random(tree.dimension) + 0.5 for tree in compiled.treeplexes]
    policy = lrl.TreeplexPolicy.from_strategies(compiled, masses)
    environment = rl_environment.Environment(name, observation_type=observations)
    environment.seed(0)
    agents = pair(name, policy)
    for _ in range(60):
        step = environment.reset()
        while not step.last():
            actions = []
            for player in (0, 1) if step.is_simultaneous_move() else [step.current_player()]:
                action, probabilities = agents[player].step(step)
                expected = policy.action_probabilities(environment.get_state, player)
                assert probabilities[list(expected)] == pytest.approx(list(expected.values()))
                actions.append(action)
            step = environment.step(actions)
        for agent in agents:
            agent.step(step)


def test_it_says_so_when_observations_are_ambiguous_or_unknown():
    # Its strings count the opponent's failed attempts, and its tensors do not.
    name = "dark_hex(board_size=2)"
    with pytest.raises(lrl.InputError, match="cannot tell"):
        play(name, pair(name, "cfr"), 200)
    for spec in ("lrl-oftrl", "cfr"):
        with pytest.raises(lrl.InputError, match="never gets this observation"):
            play("leduc_poker", pair("kuhn_poker", spec), 1)


def test_its_policy_answers_for_its_own_seat_alone():
    policy = lrl.Agent(game("kuhn_poker"), 1).average_policy()
    assert len(policy.to_tabular().states) == policy.to_pyspiel().size() == 6
    with pytest.raises(lrl.InputError, match="player 1's alone"):
        lrl.evaluate(game("kuhn_poker"), [policy, policy])
    with pytest.raises(lrl.InputError, match="player 1's alone"):
        exploitability.nash_conv(pyspiel.load_game("kuhn_poker"), policy)


@pytest.mark.parametrize("spec", ["lrl-oftrl:eta=theory", "barrier-oftrl"])
def test_other_logarithmic_learners_take_episodes_too(spec):
    import lrl_envs

    returns = lrl_envs.play_episodes("kuhn_poker", [spec, "uniform"], 50)
    assert returns.mean.sum() == pytest.approx(0)
