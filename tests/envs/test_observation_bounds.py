import threading

import numpy as np
import pytest

import lrl_agents as lrl
import lrl_envs
from lrl_agents.referee.tensor_bounds import UNIT_GAMES
from python_games import Stakes, StakesState


def extremes(env, steps):
    """Of the observations in random play, each of which must be in its space."""
    rng, seen, low, high = np.random.default_rng(0), env.reset(seed=0)[0], 0, 0
    for _ in range(steps):
        for name, each in seen.items():
            assert each in env.observation_space(name)
            low, high = min(low, each["observation"].min()), max(high, each["observation"].max())
        masks = {name: each["action_mask"] for name, each in seen.items()}
        actions = {name: (rng.random(len(mask)) * mask).argmax() for name, mask in masks.items()}
        seen = (env.step(actions) if env.agents else env.reset())[0]
    return low, high


def bounds(env):
    box = env.observation_space("player_0")["observation"]
    return box.low.min(), box.high.max()


@pytest.mark.filterwarnings("ignore:.*draws its own chance")
@pytest.mark.parametrize(
    "name",
    [
        *(name for name in UNIT_GAMES if name != "repeated_game"),
        "repeated_game(stage_game=matrix_rps(),num_repetitions=30)",
        "matrix_rps",
        "leduc(ranks=9)",
        "turn_based_simultaneous_game(game=goofspiel())",
        "turn_based_simultaneous_game(game=zerosum(game=goofspiel()))",
        "add_noise(game=connect_four(),epsilon=1.0,seed=1)",
        "start_at(game=connect_four(),history=1;2)",
        "cached_tree(game=leduc_poker())",
    ],
)
def test_the_games_known_to_stay_between_0_and_1_do(name):
    try:
        env = lrl_envs.parallel_env(name)
    except lrl.InputError:  # Its episodes are too long to recall.
        env = lrl_envs.parallel_env(name, recall=False)
    assert bounds(env) == (0, 1)
    extremes(env, 90)


def test_a_small_game_is_measured_whatever_its_name():
    class Scaled(StakesState):
        def information_state_tensor(self, player):
            return [5 * each - 2 for each in super().information_state_tensor(player)]

    env = lrl_envs.parallel_env(Stakes(state=Scaled, name="kuhn_poker"))
    assert bounds(env) == extremes(env, 9) == (-2, 3)


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("2048(max_tile=16)", 16),
        ("backgammon", 15),
        ("maedn", 4),
        ("phantom_go(board_size=3)", 9),
        ("quoridor", 10),
        ("misere(game=quoridor(board_size=5))", 3),
        ("yacht", 5),
        ("universal_poker", 1200),
        ("universal_poker(bettingAbstraction=fullgame,stack=300 500)", 500),
    ],
)
def test_counts_have_their_bounds(name, most):
    env = lrl_envs.parallel_env(name)
    assert bounds(env) == (0, most)
    assert extremes(env, 300)[1] > most / 2


def test_mancala_shows_its_move_number():
    env = lrl_envs.parallel_env("mancala")
    assert 48 < extremes(env, 900)[1] <= bounds(env)[1] == env.game.max_game_length()


def test_a_large_game_that_is_not_known_is_left_unbounded():
    assert bounds(lrl_envs.parallel_env("python_block_dominoes")) == (-np.inf, np.inf)


def test_a_game_that_cannot_be_cloned_is_still_played():
    class Locked(StakesState):
        def __init__(self, game):
            super().__init__(game)
            self.lock = threading.Lock()

    env = lrl_envs.parallel_env(Stakes(state=Locked))
    assert (bounds(env), extremes(env, 9)) == ((-np.inf, np.inf), (0, 1))


MATRIX = np.random.default_rng(0).normal(size=(3, 4))


@pytest.mark.parametrize(
    "game",
    [
        "leduc_poker",
        "kuhn(ranks=9)",
        "kuhn_poker(players=3)",
        "cournot(firms=3)",
        "random_polymatrix(players=4,neighbors=2)",
        lrl.normal_form_game([MATRIX + 1e9, -MATRIX]),
        lrl.normal_form_game([MATRIX + 1e9 * MATRIX[0], MATRIX - 1e9 * MATRIX[:, :1]]),
    ],
)
def test_the_repeated_game_bounds_its_utilities(game):
    env, rng = lrl_envs.repeated_game(game), np.random.default_rng(0)
    env.reset()
    for _ in range(60):
        sets = env.strategy_sets.items()
        corners = {name: each.best_response(rng.normal(size=each.dimension)) for name, each in sets}
        for name, utility in env.step(corners)[0].items():
            assert env.observation_space(name).is_bounded()
            assert utility in env.observation_space(name)
