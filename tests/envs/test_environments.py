import gymnasium
import numpy as np
import pyspiel
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import lrl_agents as lrl
import lrl_envs
from env_support import EARLY_EXIT
from support import GOOFSPIEL, PAPER_GAMES, SHERIFF, game

GAMES = [*PAPER_GAMES, "leduc_poker"]
PAYS_ALONG_THE_WAY = "python_iterated_prisoners_dilemma"

# The conformance checks ignore masks, and advise against observations that are dicts.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def random_action(rng, observation):
    legal = np.flatnonzero(observation["action_mask"])
    return rng.choice(legal) if legal.size else None


@pytest.mark.parametrize("name", GAMES)
def test_conformance(name):
    api_test(lrl_envs.env(name), 30)
    seed_test(lambda: lrl_envs.env(name), 30)
    parallel_api_test(lrl_envs.parallel_env(name), 30)
    parallel_seed_test(lambda: lrl_envs.parallel_env(name), 30)
    check_env(gymnasium.make(lrl_envs.GYMNASIUM_ID, game=name, player_id=1).unwrapped)


@pytest.mark.parametrize("opponent", ["nash", "lrl-oftrl"])
def test_gymnasium_accepts_our_agents_as_opponents(opponent):
    check_env(lrl_envs.single_agent_env("kuhn_poker", opponent, player_id=1))


@pytest.mark.parametrize("name", [*GAMES, PAYS_ALONG_THE_WAY])
def test_rewards_add_up_to_the_returns_in_every_interface(name):
    rng = np.random.default_rng(0)
    aec, parallel = lrl_envs.env(name), lrl_envs.parallel_env(name)
    single = lrl_envs.single_agent_env(name, player_id=1)
    for seed in range(40):
        aec.reset(seed=seed)
        totals = dict.fromkeys(aec.agents, 0.0)
        for agent in aec.agent_iter():
            observation, reward, *_ = aec.last()
            totals[agent] += reward
            aec.step(random_action(rng, observation))
        assert aec.openspiel_state.is_terminal()
        assert list(totals.values()) == list(aec.openspiel_state.returns())

        observations, _ = parallel.reset(seed=seed)
        totals = np.zeros(len(observations))
        while parallel.agents:
            actions = {agent: random_action(rng, seen) for agent, seen in observations.items()}
            observations, rewards, *_ = parallel.step(actions)
            totals += list(rewards.values())
        assert parallel.openspiel_state.is_terminal()
        assert totals.tolist() == list(parallel.openspiel_state.returns())

        (observation, _), total, done = single.reset(seed=seed), 0.0, False
        while not done:
            observation, reward, done, *_ = single.step(random_action(rng, observation))
            total += reward
        assert single.openspiel_state.is_terminal()
        assert total == single.openspiel_state.returns()[1]


def test_parameters_survive_reset():
    environment = lrl_envs.env(SHERIFF)
    for seed in (0, None):
        environment.reset(seed=seed)
        assert environment.openspiel_state.get_game().get_parameters()["max_items"] == 10
        assert environment.last()[0]["action_mask"].sum() == 11


def test_a_seed_fixes_the_later_episodes_too():
    def deals(seed):
        environment = lrl_envs.env("leduc_poker", render_mode="ansi")
        return [environment.reset(None if at else seed) or environment.render() for at in range(9)]

    assert deals(1) == deals(1) != deals(2)
    assert len(set(deals(1))) > 1


@pytest.mark.parametrize(
    "name",
    [
        "dark_hex(board_size=2)",
        "goofspiel(num_cards=4,points_order=descending)",
        "nim(pile_sizes=1;2;3)",
        "leduc_poker(action_mapping=True)",
        "coop_box_pushing(horizon=3)",
    ],
)
def test_an_observation_determines_the_players_past(name):
    rng, environment, pasts = np.random.default_rng(0), lrl_envs.env(name), {}
    for seed in range(200):
        environment.reset(seed=seed)
        past = dict.fromkeys(environment.agents, ())
        while not environment.terminations["player_0"]:
            agent, observation = environment.agent_selection, environment.last()[0]
            seen = agent, observation["observation"].tobytes()
            assert pasts.setdefault(seen, past[agent]) == past[agent]
            environment.step(action := random_action(rng, observation))
            past[agent] += (seen, action)


@pytest.mark.parametrize(
    "name", ["leduc_poker", GOOFSPIEL, "dark_hex(board_size=2)", "coordinated_mp"]
)
def test_observations_and_information_states_match_one_to_one(name):
    rng, environment, pairs = np.random.default_rng(0), lrl_envs.env(name), set()
    for seed in range(200):
        environment.reset(seed=seed)
        while not environment.terminations["player_0"]:
            player, observation = int(environment.agent_selection[-1]), environment.last()[0]
            key = environment.openspiel_state.information_state_string(player)
            pairs.add(((player, key), (player, observation["observation"].tobytes())))
            environment.step(random_action(rng, observation))
    keys, vectors = zip(*pairs, strict=True)
    assert len(set(keys)) == len(set(vectors)) == len(pairs)


def test_a_game_too_large_to_compile_runs():
    environment = lrl_envs.single_agent_env("chess", player_id=1, recall=False)
    observation, _ = environment.reset(seed=0)
    assert observation["action_mask"].sum() == 20
    assert observation["observation"].tolist() == environment.openspiel_state.observation_tensor(1)
    environment.step(np.argmax(environment.action_masks()))
    assert len(environment.openspiel_state.history()) == 2


def test_an_illegal_action_forfeits_or_raises():
    environment = lrl_envs.env("kuhn_poker")
    environment.reset(seed=0)
    with pytest.raises(lrl.InputError, match="whole number"):
        environment.step(0.5)
    with pytest.warns(UserWarning, match="forfeited"):
        environment.step(7)
    assert environment.rewards == {"player_0": -2, "player_1": 0}
    assert environment.last()[2:] == (True, False, {"illegal_action": True})

    strict = lrl_envs.single_agent_env("leduc_poker", illegal="raise")
    with pytest.raises(lrl.InputError, match="reset"):
        strict.step(1)
    strict.reset(seed=0)
    with pytest.raises(lrl.InputError, match=r"legal actions are \[1, 2\]"):
        strict.step(0)
    assert len(strict.openspiel_state.history()) == 2


def test_an_opponents_illegal_action_is_never_a_forfeit():
    with pytest.raises(lrl.InputError, match="Player 0 cannot play 7"):
        lrl_envs.single_agent_env("kuhn_poker", lambda seen: 7, player_id=1).reset()


def test_episodes_that_end_before_the_open_seat_moves_still_count(tmp_path):
    (tmp_path / "exit.efg").write_text(EARLY_EXIT)
    environment, rewards = lrl_envs.single_agent_env(tmp_path / "exit.efg", player_id=1), set()
    for seed in range(20):
        environment.reset(seed=seed)
        rewards.add(environment.step(0)[1])
    assert rewards == {1, 5}


def test_a_parallel_step_needs_every_movers_action():
    environment = lrl_envs.parallel_env(lrl.normal_form_game([[[1, 2, 3]], [[4, 5, 6]]]))
    environment.reset()
    with pytest.raises(lrl.InputError, match="needs an action from player_1"):
        environment.step({"player_0": 0})
    assert environment.step({"player_0": 0, "player_1": 2})[1] == {"player_0": 3, "player_1": 6}


def test_what_cannot_be_played_is_refused():
    with pytest.raises(lrl.InputError, match="mean-field"):
        lrl_envs.env(pyspiel.load_game("mfg_crowd_modelling"))
    with pytest.raises(lrl.InputError, match="kuhn_poker"):
        lrl_envs.env("kuhn_pokr")
    with pytest.raises(lrl.InputError, match="differ"):
        lrl_envs.single_agent_env("leduc_poker", lrl.train(game("kuhn_poker"), rounds=1))
