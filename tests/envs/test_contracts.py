import copy

import gymnasium
import numpy as np
import pyspiel
import pytest
from gymnasium.utils.env_checker import check_env
from open_spiel.python import rl_agent, rl_environment
from open_spiel.python.algorithms import mcts, mcts_agent, tabular_qlearner

import lrl_agents as lrl
import lrl_envs
from support import ROOT, game

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def searcher(spiel, player):
    rng = np.random.RandomState(0)
    bot = mcts.MCTSBot(spiel, 2, 60, mcts.RandomRolloutEvaluator(1, rng), random_state=rng)
    return mcts_agent.MCTSAgent(player, spiel.num_distinct_actions(), bot)


def test_openspiels_search_agent_plays_and_is_copied():
    nim = pyspiel.load_game("nim(pile_sizes=1;2)")
    assert lrl_envs.play_episodes(nim, [searcher(nim, 0), "uniform"], 5).mean[0] == 1
    environment = copy.deepcopy(lrl_envs.single_agent_env(nim, searcher(nim, 0), player_id=1))
    environment.reset()
    assert environment.step(np.argmax(environment.action_masks()))[1] == -1


def test_it_is_told_when_a_game_has_no_serialized_state():
    compiled = lrl.load_game(ROOT / "tests/gambit/games/smuggler.efg")
    with pytest.raises(lrl.InputError, match="reads serialized_state"):
        lrl_envs.play_episodes(compiled, [searcher(compiled.openspiel.game, 0), "uniform"], 1)


class Recorder(rl_agent.AbstractAgent):
    def __init__(self, player_id):
        self.player_id, self.steps = player_id, []

    def step(self, time_step, is_evaluation=False):
        self.steps.append(time_step)
        legal = time_step.observations["legal_actions"][self.player_id]
        return rl_agent.StepOutput(legal[-1] if legal else None, [])


@pytest.mark.parametrize(
    "name", ["tic_tac_toe", "goofspiel(num_cards=3,points_order=descending,imp_info=True)"]
)
def test_time_steps_are_those_of_rl_environment(name):
    ours, theirs = [Recorder(0), Recorder(1)], [Recorder(0), Recorder(1)]
    lrl_envs.play_episodes(name, ours, 2)
    environment = rl_environment.Environment(name, include_full_state=True)
    for _ in range(2):
        step = environment.reset()
        while not step.last():
            movers = theirs if step.is_simultaneous_move() else [theirs[step.current_player()]]
            step = environment.step([agent.step(step).action for agent in movers])
        for agent in theirs:
            agent.step(step)
    assert ours[0].steps == theirs[0].steps
    assert sum(step.first() for step in ours[1].steps) == 2


def test_a_q_learner_survives_an_episode_that_is_cut_short():
    learner = tabular_qlearner.QLearner(0, 9)
    environment = lrl_envs.single_agent_env("tic_tac_toe", learner, player_id=1)
    environment.reset()
    assert environment.reset()[0]["action_mask"].sum() == 8


def test_a_run_as_opponent_passes_gymnasiums_checks_and_reaches_spawned_workers():
    run = lrl.train(game("kuhn_poker"), "cfr", 3)
    options = {"game": run.game, "opponents": run, "player_id": 1}
    check_env(gymnasium.make(lrl_envs.GYMNASIUM_ID, **options))
    logs = []
    for mode, settings in (("sync", {}), ("async", {"context": "spawn"})):
        vector = gymnasium.make_vec(lrl_envs.GYMNASIUM_ID, 1, mode, settings, **options)
        logs.append([vector.reset(seed=0), *(vector.step([1]) for _ in range(20))])
        vector.close()
    np.testing.assert_equal(*logs)


@pytest.mark.parametrize("name", ["kuhn_poker", "go"])
def test_frames_have_one_size_and_show_the_state(name):
    environment = gymnasium.make(lrl_envs.GYMNASIUM_ID, game=name, render_mode="rgb_array")
    environment.reset(seed=0)
    before = environment.render()
    environment.step(1)
    assert (before.shape, before.dtype) == ((480, 640, 3), np.uint8)
    assert (environment.render() != before).any()


@pytest.mark.parametrize("opponent", ["uniform", "nash"])
def test_np_random_decides_chance_and_the_opponents_choices(opponent):
    environment = lrl_envs.single_agent_env(game("kuhn_poker"), opponent, player_id=1)

    def histories():
        return [environment.reset() and environment.openspiel_state.history() for _ in range(20)]

    environment.np_random = np.random.default_rng(1)
    position = environment.np_random.bit_generator.state
    first = histories()
    assert histories() != first
    environment.np_random.bit_generator.state = position
    assert histories() == first
    environment.np_random = np.random.default_rng(1)
    assert histories() == first


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("chat_game", "failed inside chat_game"),
        ("crossword", "failed inside crossword"),
        ("blotto(coins=50,fields=10)", r"5,000,000 nodes \(about 1.3e10 actions"),
        ("first_sealed_auction(max_value=1000000000)", "1,000,000,000 entries.*limit is 5,000,000"),
    ],
)
def test_a_game_that_cannot_be_an_environment_gets_one_line(name, message, capfd):
    def play(environment):
        for _ in range(9):
            environment.reset()
            environment.step(0)

    with pytest.raises(lrl.InputError, match=message):
        play(lrl_envs.single_agent_env(name))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["leduc_poker(starting_player=7)", "bridge(dealer=100000)"])
def test_a_seat_that_is_not_there_is_refused_before_openspiel_uses_it(name):
    with pytest.raises(lrl.InputError, match=r"must be from 0 to [13], not"):
        lrl_envs.env(name).reset(seed=0)
