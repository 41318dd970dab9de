import copy
import json
import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyspiel
import pytest
from gymnasium.spaces import Discrete

import lrl_agents as lrl
import lrl_envs
from lrl_agents.episodes.agents import files
from support import game

FIXTURES = Path(__file__).parent / "format1"
AGENTS = {
    "default": lambda: lrl.Agent("leduc_poker", 1, seed=0),
    "current": lambda: lrl_envs.Agent("leduc_poker", 1, seed=0, evaluation="current"),
    "foreign": lambda: lrl_envs.Agent.for_env(
        SimpleNamespace(possible_agents=["a", "b"], action_space=lambda name: Discrete(3)), "b"
    ),
    "in a batch": lambda: lrl.Agent("leduc_poker", 1, "cfr+", batch=7),
    "started": lambda: lrl_envs.Agent("leduc_poker", 1, start=lrl.train("leduc_poker", "cfr", 3)),
    "fixed": lambda: lrl.Agent(
        "leduc_poker", 1, lrl.train("leduc_poker", "cfr", 3).average_policy()
    ),
    "responder": lambda: lrl.Agent("leduc_poker", 1, "best-response", exploration=0.3),
}


def play(agent, name="leduc_poker", **options):
    return lrl_envs.play_episodes(name, ["uniform", agent], 60, seed=0, **options).returns.tolist()


@pytest.mark.parametrize("kind", AGENTS)
def test_a_saved_agent_goes_on_bit_for_bit(kind, tmp_path):
    play(agent := AGENTS[kind]())
    play(agent, is_evaluation=True)
    agent.save(path := tmp_path / "new folder" / "agent")
    twins = [lrl.load_agent(path), copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    expected = play(agent), play(agent, is_evaluation=True)
    for twin in twins:
        assert type(twin) is type(agent)
        assert (play(twin), play(twin, is_evaluation=True)) == expected
        np.testing.assert_equal(twin.learner.snapshot(), agent.learner.snapshot())


@pytest.mark.parametrize("name", ["default", "cfr-plus", "foreign"])
def test_the_first_format_opens_and_goes_on_as_it_did(name):
    agent = lrl.load_agent(FIXTURES / f"{name}.agent")
    assert agent.episodes == 100
    result = lrl_envs.play_episodes("kuhn_poker", [agent, lambda seen: 1], 100, seed=0)
    assert result.returns[:, 0].tolist() == json.loads((FIXTURES / f"{name}.json").read_text())


def test_an_opponent_keeps_the_generator_of_its_environment(tmp_path):
    agent = lrl_envs.Agent("leduc_poker", 1)
    agent.stream = np.random.Generator(np.random.MT19937(0))
    agent.save(tmp_path / "agent")
    assert play(lrl.load_agent(tmp_path / "agent")) == play(agent)


@pytest.mark.parametrize("spec", ["lrl-oftrl", "cfr"])
def test_games_that_have_no_name(spec, tmp_path):
    path, rows = tmp_path / "agent", np.arange(6.0).reshape(2, 3)
    gambit = next((Path(__file__).parents[1] / "gambit/games").rglob("*.nfg"))
    for each in (lrl.normal_form_game([rows, -rows]), lrl.load_game(gambit)):
        (agent := lrl.Agent(each, 1, spec)).save(path)
        assert lrl.load_agent(path).current_policy().table() == agent.current_policy().table()
    from_text = pyspiel.load_efg_game(pyspiel.get_kuhn_poker_efg_data())
    play(agent := lrl_envs.Agent(from_text, 1, spec), from_text)
    agent.save(path)
    with pytest.raises(lrl.InputError, match=r"load_agent\(path, game="):
        lrl.load_agent(path)
    with pytest.raises(lrl.InputError, match="The agent is for"):
        lrl.load_agent(path, "leduc_poker")
    assert play(lrl.load_agent(path, from_text), from_text) == play(agent, from_text)


def test_damage_is_named_wherever_it_falls(tmp_path):
    whole, path = (FIXTURES / "default.agent").read_bytes(), tmp_path / "agent"
    expected = lrl.load_agent(FIXTURES / "default.agent").learner.snapshot()
    for at in [*range(0, len(whole) - 400, 211), *range(len(whole) - 400, len(whole), 5)]:
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(data)
            try:
                loaded = lrl.load_agent(path)
            except lrl.InputError as error:
                assert "damaged" in str(error) or "not a saved agent" in str(error)  # noqa: PT017
            else:  # An archive has bytes that mean nothing, such as dates.
                np.testing.assert_equal(loaded.learner.snapshot(), expected)


def test_other_files_are_neither_read_nor_replaced(tmp_path, monkeypatch):
    agent, path = lrl.Agent("kuhn_poker", 0), tmp_path / "agent"
    path.write_bytes(data := pickle.dumps(agent))
    for action in (lrl.load_agent, agent.save):
        for other in (path, tmp_path):
            with pytest.raises(lrl.InputError, match="not a saved agent"):
                action(other)
    assert path.read_bytes() == data
    monkeypatch.setattr(files, "FORMAT", 2)
    agent.save(tmp_path / "newer")
    monkeypatch.undo()
    with pytest.raises(lrl.InputError, match="Upgrade"):
        lrl.load_agent(tmp_path / "newer")


def test_a_save_that_fails_leaves_the_last_one(tmp_path, monkeypatch):
    (agent := AGENTS["default"]()).save(tmp_path / "agent")
    play(agent)

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        agent.save(tmp_path / "agent")
    assert [lrl.load_agent(path).episodes for path in tmp_path.iterdir()] == [0]


def test_a_learner_of_python_code_is_refused(tmp_path):
    class Still:
        def __init__(self, strategy_set):
            self.next_strategy, self.observe_utility = strategy_set.center, len

    with pytest.raises(lrl.InputError, match="Python code"):
        lrl.Agent("kuhn_poker", 0, Still).save(tmp_path / "agent")


def test_agents_solvers_bots_and_runs_go_on_alike_in_a_spawned_process():
    run = lrl.train(game("leduc_poker"), rounds=5)
    (solver := lrl.Solver(game("kuhn_poker"))).evaluate_and_update_policy()
    players = [lrl.Bot(run, 1, seed=0), *(make() for make in AGENTS.values())]
    for each in players:
        play(each)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        jobs = [
            pool.submit(lrl_envs.play_episodes, "leduc_poker", ["uniform", each], 60, seed=0)
            for each in players
        ]
        advanced = pool.submit(lrl.Run.advance, run, 5).result()
        returned = pool.submit(copy.deepcopy, solver).result()
    assert [job.result().returns.tolist() for job in jobs] == [play(each) for each in players]
    assert advanced.nash_conv == run.advance(5).nash_conv
    assert returned.run.advance(5).nash_conv == solver.run.advance(5).nash_conv
