import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pyspiel
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from open_spiel.python.algorithms.tabular_qlearner import QLearner

import lrl_agents as lrl
import lrl_envs
from env_support import EARLY_EXIT, network, uniform
from lrl_agents.referee import tree_walk
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.referee import Referee
from support import GOOFSPIEL, game

PAYS_ALONG_THE_WAY = "repeated_game(stage_game=matrix_pd(),num_repetitions=3)"
KEEPS_TENSORS = "go_fish(ranks=2,suits=3,initial_cards=2)"
KUHN3 = "kuhn_poker(players=3)"


def random_actions(rng, seen):
    return (rng.random(seen["action_mask"].shape) * seen["action_mask"]).argmax(axis=1)


def lowest(seen):
    return seen["action_mask"].argmax(axis=-1)


def highest(seen):
    return seen["action_mask"].cumsum(axis=-1).argmax(axis=-1)


def play(env, steps, seed=0):
    """Each step's observations, rewards, terminations and infos, under uniform play."""
    rng, (seen, _), record = np.random.default_rng(0), env.reset(seed=seed), []
    for _ in range(steps):
        seen, rewards, over, truncated, infos = env.step(random_actions(rng, seen))
        assert not truncated.any()
        record.append((seen, rewards, over, infos))
    return record


def first_returns(env, seed=0):
    """Of each environment's first episode, which is free of any bias towards short ones."""
    totals, live = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    for _, rewards, over, _ in play(env, 6, seed):
        totals, live = totals + rewards * live, live & ~over
    assert not live.any()
    return totals


def assert_mean(samples, expected):
    assert abs(samples.mean() - expected) < 4 * samples.std() / len(samples) ** 0.5


@pytest.fixture
def early_exit(tmp_path):
    (tmp_path / "exit.efg").write_text(EARLY_EXIT)
    return tmp_path / "exit.efg"


@pytest.mark.parametrize("recall", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        KUHN3,
        "leduc_poker",
        GOOFSPIEL,
        "goofspiel(num_cards=3)",
        PAYS_ALONG_THE_WAY,
        "oshi_zumo(coins=3,size=1,horizon=3)",
        "dark_hex(board_size=2)",
        "catch(rows=4,columns=3)",
        "coordinated_mp",
        KEEPS_TENSORS,
        "early exit",
    ],
)
def test_every_step_is_what_the_plain_environments_give(name, recall, early_exit):
    compiled = lrl.load_game(early_exit if name == "early exit" else name, add_recall=True)
    env = lrl_envs.vector_env(compiled, num_envs=16, player_id="random", recall=recall)
    plain = lrl_envs.single_agent_env(compiled, recall=recall)
    assert env.single_observation_space == plain.observation_space
    referee = Referee(GameSource(compiled), recall=recall)
    referee.observer  # noqa: B018
    rng, (seen, infos) = np.random.default_rng(0), env.reset(seed=0)
    totals, over, fresh = np.zeros(16), np.zeros(16, bool), np.ones(16, bool)
    for _ in range(12):
        assert seen in env.observation_space
        assert (env.action_masks() == seen["action_mask"]).all()
        for i, (state, seat) in enumerate(
            zip(env.openspiel_states, infos["player_id"].tolist(), strict=True)
        ):
            referee.follow(state.history())
            for key, expected in referee.observe(seat).items():
                assert seen[key][i].tobytes() == expected.tobytes()
            assert totals[i] == pytest.approx(0 if fresh[i] else state.returns()[seat])
            assert over[i] == (state.is_terminal() and not fresh[i])
        totals[fresh := over] = 0
        seen, rewards, over, _, infos = env.step(random_actions(rng, seen))
        totals += rewards


@pytest.mark.parametrize(("name", "seat"), [("leduc_poker", 1), (KUHN3, 1), (GOOFSPIEL, 0)])
@pytest.mark.parametrize("kind", ["run", "function"])
def test_the_mean_return_is_the_exact_value(name, seat, kind):
    run = lrl.train(game(name), "cfr+", 20)
    opponent = run if kind == "run" else network
    policy = run.average_policy() if kind == "run" else lrl_envs.as_policy(run.game, network)
    seats = [policy] * run.game.num_players
    seats[seat] = lrl_envs.as_policy(run.game, uniform)
    returns = first_returns(lrl_envs.vector_env(run.game, opponent, 40_000, player_id=seat))
    assert_mean(returns, lrl.evaluate(run.game, seats).values[seat])


@pytest.mark.parametrize("actions", [1, 2, 3, 8, 9, 33])
def test_an_opponent_plays_each_action_with_its_probability(actions):
    weights = np.arange(actions) % 3 != 1
    strategy = (weights := weights * np.arange(1, actions + 1)) / weights.sum()
    columns = np.tile(np.arange(actions), (2, 1))
    env = lrl_envs.vector_env(lrl.normal_form_game([columns, -columns]), strategy, 50_000)
    played = first_returns(env)
    for action, probability in enumerate(strategy):
        error = abs((played == action).mean() - probability)
        assert error <= 4 * (probability / len(played)) ** 0.5


def test_episodes_that_end_before_the_open_seat_moves_still_count(early_exit):
    for mode in AutoresetMode:
        env = lrl_envs.vector_env(early_exit, num_envs=999, player_id=1, autoreset_mode=mode)
        idle = ~env.reset(seed=0)[0]["action_mask"].any(axis=1)
        _, rewards, over, _, infos = env.step(np.where(idle, 99, 0))
        assert over.all()
        assert (rewards == np.where(idle, 5, 1)).all()
        assert "illegal_action" not in infos
        assert_mean(idle, 0.5)


def same(one, other):
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) or getattr(one, "dtype", None) == np.dtype(object):
        return all(same(*pair) for pair in zip(one, other, strict=True))
    return np.array_equal(one, other) and np.asarray(one).dtype == np.asarray(other).dtype


@pytest.mark.filterwarnings("ignore:An action outside")
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", ["nim(pile_sizes=1;2;3)", PAYS_ALONG_THE_WAY])
def test_it_matches_gymnasiums_own_vector_of_plain_environments(name, mode):
    options = {"player_id": 1, "render_mode": "ansi"}
    ours = lrl_envs.vector_env(name, lowest, 5, autoreset_mode=mode, **options)
    makers = [lambda: lrl_envs.single_agent_env(name, lowest, **options)] * 5
    theirs, rng = (
        gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode),
        np.random.default_rng(0),
    )
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    result = ours.reset(seed=0)
    assert same(result, theirs.reset(seed=0))
    for _ in range(30):
        actions = np.where(rng.random(5) < 0.1, -3, random_actions(rng, result[0]))
        result = ours.step(actions)
        assert same(result, theirs.step(actions))
        assert ours.render() == theirs.render()
        if (again := result[2] | (rng.random(5) < 0.05)).any() and mode is AutoresetMode.DISABLED:
            result = ours.reset(options={"reset_mask": again})
            assert same(result, theirs.reset(options={"reset_mask": again}))


def test_gymnasium_makes_and_wraps_it():
    env = gymnasium.make_vec(lrl_envs.VECTOR_ID, 64, game="kuhn_poker", opponents="nash")
    env = wrappers.RecordEpisodeStatistics(env)
    _, rewards, over, infos = play(env, 1)[0]
    assert (infos["episode"]["r"][over] == rewards[over]).all()
    assert over.any()
    env = wrappers.DictInfoToList(wrappers.FlattenObservation(wrappers.NormalizeReward(env)))
    assert env.reset(seed=0)[0].shape == (64, 16)
    assert len(env.step(np.zeros(64, int))[4]) == 64


def test_a_seed_fixes_each_environment_whatever_the_others_do():
    def deals(count, seed):
        env = lrl_envs.vector_env(game("leduc_poker"), num_envs=count, player_id="random")
        seen = [env.reset(seed=seed)[0], env.reset()[0]]
        seen += [env.step(lowest(seen[-1]))[0]]
        return np.hstack([each["observation"] for each in seen]).tolist()

    assert deals(8, 3)[:4] == deals(4, np.int64(3))
    assert deals(8, list(range(3, 11)))[2:6] == deals(4, np.arange(5, 9))
    assert deals(8, 3)[1:] != deals(8, 4)[:-1]
    assert deals(8, None) != deals(8, None)
    assert deals(8, [3] + [None] * 7)[0] == deals(1, [3])[0]
    env, twin = (lrl_envs.vector_env(game("leduc_poker"), num_envs=8) for _ in range(2))
    env.reset(seed=1)
    env.np_random, twin.np_random = np.random.default_rng(0), np.random.default_rng(0)
    assert same(env.reset(), twin.reset())


def test_seats_pool_members_and_deals_are_drawn_independently():
    pool = lrl_envs.Pool([lowest, "nash", highest], weights=[1, 0, 3])
    env = lrl_envs.vector_env("kuhn_poker", pool, 30_000, player_id="random")
    seen, infos = env.reset(seed=0)
    second, bettor = infos["player_id"] == 1, infos["opponent"] == 2
    assert set(infos["opponent"]) == {0, 2}
    assert_mean(second & bettor & (seen["observation"][:, 2] == 1), 1 / 2 * 3 / 4 * 1 / 3)
    assert_mean(second[1:] & second[:-1], 1 / 4)
    assert (seen["observation"][second, 6] == bettor[second]).all()


def test_a_list_is_a_pool_for_one_seat_and_otherwise_in_seat_order():
    def first_moves(name, opponents, player_id):
        env = lrl_envs.vector_env(name, opponents, 99, player_id=player_id)
        env.reset(seed=0)
        return {tuple(each.history()[env.game.num_players() :]) for each in env.openspiel_states}

    assert first_moves("kuhn_poker", [lowest, highest], 1) == {(0,), (1,)}
    assert first_moves(KUHN3, [lowest, highest], 2) == {(0, 1)}
    assert first_moves("kuhn_poker", (highest, lowest), "random") == {(), (1,)}
    agents = [lrl_envs.Agent("kuhn_poker", seat) for seat in (0, 1)]
    assert lrl_envs.vector_env("kuhn_poker", agents, player_id="random").opponents == tuple(agents)


@pytest.mark.parametrize("make", [lrl_envs.vector_env, lrl_envs.single_agent_env])
def test_a_native_bot_in_the_wrong_seat_is_refused_before_it_crashes(make):
    bot = pyspiel.make_uniform_random_bot
    make("kuhn_poker", bot(0, 0), player_id=1).reset()
    with pytest.raises(lrl.InputError, match="another seat"):
        make("kuhn_poker", bot(1, 0), player_id=1).reset()


@pytest.mark.parametrize("paper", [[0, 1, 0], np.array([0.0, 1, 0]), [[0, 1, 0]]])
def test_a_strategy_vector_is_one_opponent(paper):
    plain, env = (
        lrl_envs.single_agent_env("matrix_rps", paper),
        lrl_envs.vector_env("matrix_rps", paper, 3),
    )
    plain.reset()
    env.reset()
    assert plain.step(0)[1] == -1
    assert env.step([0, 1, 2])[1].tolist() == [-1, 0, 1]


def test_replaced_opponents_finish_their_episodes():
    always_calls, always_folds = (
        lambda seen, a=a: np.eye(2)[[a] * len(seen["action_mask"])] for a in (1, 0)
    )
    env = lrl_envs.vector_env("kuhn_poker", lrl_envs.as_policy("kuhn_poker", always_calls), 50)
    env.reset(seed=0)
    for replacement in ("uniform", always_calls, [lrl_envs.as_policy("kuhn_poker", always_folds)]):
        env.opponents = replacement
    with pytest.raises(lrl.InputError, match="Did you mean"):
        env.opponents = "unifrom"
    env.opponents = lrl_envs.Pool([env.opponents])
    _, rewards, _, _, infos = zip(*[env.step(np.ones(50, int)) for _ in range(3)], strict=True)
    assert [set(each["opponent"]) for each in infos] == [{-1}, {0}, {0}]
    assert set(rewards[0]) == {-2, 2}
    assert set(rewards[1]) == {0}
    assert set(rewards[2]) == {1}


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_one_learner_learns_from_all_the_environments(mode):
    kuhn = game("kuhn_poker")
    env = lrl_envs.vector_env(kuhn, "lrl-oftrl", 64, player_id="random", autoreset_mode=mode)
    agents, record = env.opponents, play(env, 400)
    assert env.opponents == agents
    assert sum(each.episodes for each in agents) == sum(over.sum() for _, _, over, _ in record)
    for seat, agent in enumerate(agents):
        seats = [lrl_envs.as_policy(kuhn, uniform)] * 2
        seats[seat] = agent.average_policy()
        assert lrl.evaluate(kuhn, seats).gains[seat] < 0.06
    env.reset(seed=0)
    assert [each.episodes for each in env.opponents] == [0, 0]
    env.opponents, before = agents, agents[0].episodes
    play(env, 3)
    assert env.opponents == agents
    assert agents[0].episodes > before


def test_a_learner_is_shown_its_own_paths_and_none_that_a_reset_cut_short(monkeypatch):
    leduc, shown = game("leduc_poker"), []
    agent, tree = lrl_envs.Agent(leduc, 0), leduc.treeplexes[0]
    monkeypatch.setattr(type(agent), "learn_from", lambda self, *batch: shown.append(batch))
    env = lrl_envs.vector_env(leduc, agent, 32, player_id=1)
    play(env, 1)
    shown.clear()
    finals = [rewards[over] for _, rewards, over, _ in play(env, 9)]
    assert (np.concatenate([batch[2] for batch in shown]) == -np.concatenate(finals)).all()
    probabilities, starts = agent.sampling()
    for paths, chances, _ in shown:
        for path, drawn in zip(paths, chances, strict=True):
            infosets = tree.starts.searchsorted(path := path[path > 0], "right") - 1
            assert tree.parents[infosets].tolist() == [0, *path[:-1]]
            places = starts[infosets] + path - tree.starts[infosets]
            assert (drawn[: len(path)] == probabilities[places]).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda seen: np.flatnonzero(seen["action_mask"])[-1],
        lambda seen: 2 if seen["action_mask"][2] else 1,
        lambda seen: seen["action_mask"][2] + 1,
        lambda seen: np.eye(3)[highest(seen)],
        lambda player_id: highest,
    ],
)
def test_a_function_may_take_one_observation_or_a_batch(function):
    envs = [lrl_envs.vector_env(game("leduc_poker"), each, 3) for each in (function, highest)]
    assert same(play(envs[0], 9), play(envs[1], 9))


def test_a_function_that_fails_shows_its_own_error():
    with pytest.raises(KeyError, match="mask"):
        lrl_envs.vector_env("kuhn_poker", lambda seen: seen["mask"], player_id=1).reset()
    with pytest.raises(lrl.InputError, match="logits"):
        lrl_envs.vector_env("kuhn_poker", lambda seen: seen["action_mask"], player_id=1).reset()


def test_a_correlation_device_is_refused():
    device = lrl.solve("matrix_bos", concept="ce").device
    for opponent in (device, device.mediator().bot(1)):
        with pytest.raises(lrl.InputError, match="one draw at a time"):
            lrl_envs.vector_env("matrix_bos", opponent)


def test_a_large_tree_is_walked_once_for_each_kind_of_observation(monkeypatch, tmp_path):
    monkeypatch.setenv("LRL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tree_walk, "_LARGE", 0)

    def played(recall):
        return play(lrl_envs.vector_env("leduc_poker", num_envs=9, recall=recall), 5)

    walked = played(True), played(False)
    with monkeypatch.context() as patch:
        patch.delattr(tree_walk, "_Walk")
        assert same(walked, (played(True), played(False)))
    entries = [each for each in lrl.list_cache() if "for environments" in each.name]
    entries[0].path.write_bytes(entries[0].path.read_bytes()[:999])
    assert same(walked, (played(True), played(False)))
    assert len(lrl.clear_cache(games_only=True)) == 2


def test_bots_and_runs_share_a_table():
    class Bettor(pyspiel.Bot):
        def restart_at(self, state):
            self.history = state.history()

        def step(self, state):
            assert self.history == state.history()
            assert state.current_player() == 0
            return 1

    run = lrl.train(game(KUHN3), rounds=5)
    env = lrl_envs.vector_env(run.game, [Bettor(), lrl.Bot(run, 1)], 9, player_id=2)
    env.reset(seed=0)
    assert {tuple(state.history()[3:]) for state in env.openspiel_states} == {(1, 0), (1, 1)}


@pytest.mark.parametrize("duplicate", [copy.copy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_would(duplicate):
    pool = lrl_envs.Pool(["lrl-oftrl", "nash", network])
    env = lrl_envs.vector_env("kuhn_poker", pool, 32, player_id="random")
    play(env, 5)
    twin, actions = duplicate(env), np.arange(32) % 2
    assert same([env.step(actions) for _ in range(20)], [twin.step(actions) for _ in range(20)])


def test_a_refused_step_changes_nothing():
    env = lrl_envs.vector_env(game("leduc_poker"), num_envs=3, illegal="raise")
    with pytest.raises(lrl.InputError, match="reset"):
        env.step([1, 1, 1])
    env.reset(seed=0)
    twin = copy.copy(env)
    with pytest.raises(lrl.InputError, match=r"environment 2.* legal actions are \[1, 2\]"):
        env.step([1, 1, 0])
    for actions in ([1, 1], 1, [1.0, 1.0, 1.0], [[1], [1], [1]], None, [1, 1, 2**32 + 1]):
        with pytest.raises(lrl.InputError, match=r"whole numbers|cannot play"):
            env.step(actions)
    assert same(env.step([1, 2, 1]), twin.step([1, 2, 1]))


def test_a_forfeit_warns_but_an_ignored_action_does_not():
    env = lrl_envs.vector_env("kuhn_poker", num_envs=2)
    env.reset(seed=0)
    with pytest.warns(UserWarning, match="forfeited"):
        assert env.step([7, 7])[1].tolist() == [-2, -2]
    with warnings.catch_warnings(action="error"):
        env.step([7, 7])


def test_an_opponents_illegal_action_raises_and_ends_the_episodes():
    env = lrl_envs.vector_env("kuhn_poker", lambda seen: lowest(seen) + 7, 2)
    env.reset()
    with pytest.raises(lrl.InputError, match="Player 1 cannot play 7"):
        env.step([0, 0])
    with pytest.raises(lrl.InputError, match="reset"):
        env.step([0, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "chess"}, "nodes"),
        ({"game": "liars_dice(numdice=2,dice_sides=5)"}, "nodes"),
        ({"game": "cournot(firms=3)"}, "finitely many"),
        ({"num_envs": 0}, "num_envs"),
        ({"num_envs": 10**12}, "memory"),
        ({"player_id": 2}, "no player 2"),
        ({"player_id": "any"}, "'random'"),
        ({"autoreset_mode": "same"}, "SameStep"),
        ({"render_mode": "human"}, "render mode"),
        ({"opponents": ("nash", "uniform")}, "Pool"),
        ({"game": KUHN3, "opponents": ["uniform"] * 3}, "Pool"),
        ({"opponents": ["nash", "uniform"], "player_id": "random"}, "two things"),
        ({"opponents": [lrl_envs.Pool(["nash"])]}, "inside a list"),
        ({"opponents": lrl_envs.Agent("kuhn_poker", 0)}, "player 0 is in seat 1"),
        ({"opponents": lrl_envs.Agent("leduc_poker", 1)}, "differ"),
        ({"opponents": lrl_envs.Agent("kuhn_poker", 1), "player_id": "random"}, "every seat"),
        ({"opponents": QLearner(1, 2)}, "many episodes"),
        ({"opponents": 3}, "not an agent"),
    ],
)
def test_what_cannot_be_played_is_refused(arguments, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl_envs.vector_env(**{"game": "kuhn_poker"} | arguments)


@pytest.mark.parametrize("weights", [[1], [0, 0], [-1, 2], [1, np.nan]])
def test_a_pool_needs_sound_weights(weights):
    with pytest.raises(lrl.InputError, match="weights"):
        lrl_envs.Pool(["nash", "uniform"], weights)
