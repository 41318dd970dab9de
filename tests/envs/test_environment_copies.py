import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as openspiel_policy
from open_spiel.python.bots.uniform_random import UniformRandomBot

import lrl_agents as lrl
import lrl_envs
from python_games import Stakes, StakesState
from support import GOOFSPIEL, ROOT


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


COPIERS = [copy.copy, copy.deepcopy, pickled]
GAMES = {
    "leduc": lambda: "leduc_poker(suit_isomorphism=True)",
    "simultaneous": lambda: GOOFSPIEL,
    "exact parameters": lambda: "sheriff(item_value=0.3333333333333333,num_rounds=2,max_items=1)",
    "no tensors": lambda: "coordinated_mp",
    "gambit": lambda: ROOT / "tests/gambit/games/smuggler.efg",
    "arrays": lambda: lrl.normal_form_game(np.random.default_rng(0).random((2, 3, 2))),
    "matrix": lambda: pyspiel.create_matrix_game([[1, 2, 0], [0, 3, 1]], [[4, 0, 1], [2, 2, 5]]),
    "python": lambda: Stakes(3.0),
}


def choose(rng, observation):
    legal = np.flatnonzero(observation["action_mask"])
    return rng.choice(legal) if legal.size else None


def play_aec(environment, steps):
    rng, log = np.random.default_rng(0), []
    for _ in range(steps):
        if not environment.agents:
            environment.reset()
        log.append(environment.last())
        environment.step(choose(rng, log[-1][0]))
    return log


def play_parallel(environment, steps):
    rng, log = np.random.default_rng(0), []
    for _ in range(steps):
        if not environment.agents:
            log.append(environment.reset())
        state = environment.openspiel_state
        legal = {name: state.legal_actions(i) or [0] for i, name in enumerate(environment.agents)}
        log.append(environment.step({name: rng.choice(each) for name, each in legal.items()}))
    return log


def play_single(environment, steps):
    rng, log = np.random.default_rng(0), []
    for _ in range(steps):
        legal = np.flatnonzero(environment.unwrapped.action_masks())
        log.append(environment.step(rng.choice(legal) if legal.size else 0))
        if log[-1][2]:
            log.append(environment.reset())
    return log


def assert_copies_go_on_alike(original, play, copiers=COPIERS):
    """The copies play first, so any that shares state with the original spoils it."""
    play(original, 3)
    copies = [each(original) for each in copiers]
    logs = [play(each, 25) for each in copies]
    expected = play(original, 25)
    for log in logs:
        np.testing.assert_equal(log, expected)


@pytest.mark.parametrize("name", GAMES)
def test_pettingzoo_environments(name):
    for make, play in ((lrl_envs.env, play_aec), (lrl_envs.parallel_env, play_parallel)):
        environment = pickled(make(GAMES[name]()))
        environment.reset(seed=0)
        assert_copies_go_on_alike(environment, play)


@pytest.mark.parametrize("name", ["negotiation(rng_seed=3)", "python_hangman", "chess"])
def test_games_that_are_never_compiled(name):
    environment = lrl_envs.env(name, recall=False)
    environment.reset()
    assert_copies_go_on_alike(environment, play_aec)


class DealsFromTheGame(StakesState):
    def __init__(self, game):
        super().__init__(game)
        self.cards = game.rng.permutation(3)[:2].tolist()


def test_a_python_game_with_a_generator_of_its_own():
    spiel = Stakes(state=DealsFromTheGame)
    spiel.rng = np.random.default_rng(0)
    environment = lrl_envs.env(spiel)
    environment.reset()
    assert_copies_go_on_alike(environment, play_aec)


OPPONENTS = {
    "uniform": lambda run: "uniform",
    "learner": lambda run: "lrl-oftrl",
    "responder": lambda run: "best-response",
    "run": lambda run: run,
    "table": lambda run: run.average_policy().to_tabular(),
    "native table": lambda run: run.average_policy().to_pyspiel(),
    "bot": lambda run: lrl.Bot(run, 0, seed=1),
    "python bot": lambda run: UniformRandomBot(0, np.random.RandomState(0)),
    "agent": lambda run: lrl_envs.Agent(run.game, 0, "cfr+", 1, start=run, handover=5, batch=3),
    "rl_agent": lambda run: lrl.Agent(run.game, 0, "omwu", seed=1),
}


@pytest.mark.parametrize("opponent", OPPONENTS)
@pytest.mark.parametrize("name", ["simultaneous", "exact parameters", "gambit", "arrays", "python"])
def test_every_kind_of_opponent_through_gymnasiums_wrappers(name, opponent):
    run = lrl.train(GAMES[name](), "cfr", 3)
    environment = gymnasium.make(
        lrl_envs.GYMNASIUM_ID, game=run.game, opponents=OPPONENTS[opponent](run), player_id=1
    )
    assert environment.spec is not None
    environment.reset(seed=0)
    assert_copies_go_on_alike(environment, play_single, [copy.deepcopy, pickled])
    assert_copies_go_on_alike(environment.unwrapped, play_single, [copy.copy])


def test_what_openspiel_keeps_in_memory_copies_and_refuses_a_pickle():
    from_text = pyspiel.load_efg_game(pyspiel.get_kuhn_poker_efg_data())
    for spiel, opponent in [
        ("kuhn_poker", pyspiel.make_uniform_random_bot(1, 0)),
        (from_text, openspiel_policy.UniformRandomPolicy(from_text)),
    ]:
        environment = lrl_envs.single_agent_env(spiel, opponent)
        environment.reset(seed=0)
        assert_copies_go_on_alike(environment, play_single, [copy.deepcopy])
        with pytest.raises(TypeError, match=r"cannot.* pickle"):
            pickle.dumps(environment)


def test_another_process_can_copy_what_it_is_sent():
    environments = []
    for name in ("exact parameters", "gambit", "arrays", "python"):
        run = lrl.train(GAMES[name](), "cfr", 3)
        for opponent in ("table", "native table", "python bot", "agent"):
            seated = OPPONENTS[opponent](run)
            environments.append(lrl_envs.single_agent_env(run.game, seated, player_id=1))
            environments[-1].reset(seed=0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        returned = pool.submit(copy.deepcopy, environments).result()
    for ours, theirs in zip(environments, returned, strict=True):
        np.testing.assert_equal(play_single(theirs, 10), play_single(ours, 10))


@pytest.mark.parametrize("copier", [copy.deepcopy, pickled])
def test_an_opponent_that_is_copied_with_its_environment_stays_its_opponent(copier):
    agent = lrl_envs.Agent("kuhn_poker", 1, seed=0)
    environment, twin = copier((lrl_envs.single_agent_env("kuhn_poker", agent), agent))
    environment.reset()
    play_single(environment, 10)
    assert (agent.episodes, twin.episodes > 0) == (0, True)


@pytest.mark.parametrize("name", ["kuhn_poker", "cournot", "braess"])
def test_the_repeated_game(name):
    def play(environment, steps):
        log = []
        for _ in range(steps):
            if not environment.agents:
                environment.reset()
            spaces = environment.action_spaces
            log.append(environment.step({key: space.sample() for key, space in spaces.items()}))
        return log, environment.run.regret

    assert_copies_go_on_alike(pickled(lrl_envs.repeated_game(name, 20)), play)


@pytest.mark.parametrize("name", ["leduc", "gambit", "arrays", "python"])
@pytest.mark.parametrize("kind", [lrl.Agent, lrl_envs.Agent, lrl.Bot])
def test_agents_and_bots_on_their_own(name, kind):
    compiled = lrl.load_game(GAMES[name]())

    def play(agent, episodes):
        return lrl_envs.play_episodes(compiled, [agent, "uniform"], episodes, seed=0).returns

    source = lrl.train(compiled, "cfr", 3) if kind is lrl.Bot else compiled
    assert_copies_go_on_alike(kind(source, 0, seed=0), play)


@pytest.mark.parametrize("name", ["leduc", "gambit", "arrays", "python"])
def test_a_solver(name):
    def play(solver, rounds):
        for _ in range(rounds):
            solver.evaluate_and_update_policy()
        return solver.tabular_average_policy().policy_table()

    assert_copies_go_on_alike(lrl.Solver(GAMES[name]()), play)
