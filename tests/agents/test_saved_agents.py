import copy
import json
import multiprocessing
import os
import pickle
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyspiel
import pytest
from gymnasium.spaces import Discrete
from open_spiel.python import rl_environment

import lrl_agents as lrl
import lrl_envs
from lrl_agents.episodes.agents import files
from lrl_agents.learners import paths
from lrl_agents.learners.path_step import PLAY, ROWS, WIDTH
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
def test_the_first_format_opens_and_goes_on_as_it_did_unless_its_rule_says_it_changed(name):
    with warnings.catch_warnings(record=True) as changed:
        warnings.simplefilter("always")
        agent = lrl.load_agent(FIXTURES / f"{name}.agent")
    assert agent.episodes == 100
    result = lrl_envs.play_episodes("kuhn_poker", [agent, lambda seen: 1], 100, seed=0)
    if name != "cfr-plus":
        assert agent.learner.decisions == 6  # It still knows its observations by their keys.
    if changed:
        assert name != "cfr-plus"
        assert "from revision" in str(changed[0].message)
    else:
        expected = json.loads((FIXTURES / f"{name}.json").read_text())
        assert result.returns[:, 0].tolist() == expected, "Raise REVISION in learners/paths.py."


def edited(source, target, change):
    """`change` is given the facts and the arrays."""
    arrays = dict(np.load(source))
    change(facts := json.loads(arrays["lrl_agent"].tobytes()), arrays)
    arrays["lrl_agent"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
    with target.open("wb") as file:
        np.savez(file, **arrays)
    return target


def test_another_revision_with_other_records_keeps_what_it_learned(tmp_path, monkeypatch):
    play(agent := AGENTS["default"]())
    environment = rl_environment.Environment("leduc_poker")
    environment.reset()
    agent.step(step := environment.step([1]))
    agent.save(path := tmp_path / "agent")

    def widen(facts, arrays):
        """As if a rule with one more field and one more row had saved it."""
        sizes = PLAY + ROWS * (widths := arrays["learner.decisions"][:, WIDTH].astype(int))
        old, new = (np.cumsum([1, *each]).tolist() for each in (sizes, sizes + 1 + widths))
        moved = np.vectorize(dict(zip(old, new, strict=True)).get)
        for name in ("learner.shared", "learner.own"):
            arrays[name][:, 1] = moved(arrays[name][:, 1])
        for name in ("learner.decisions", "learner.actions"):
            arrays[name] = np.pad(arrays[name], ((0, 0), (0, 1)), constant_values=7)
        moves = facts["open"]["episodes"][0][0]["moves"]
        moves[0] = int(moved(moves[0]))

    monkeypatch.setattr(paths, "REVISION", paths.REVISION + 1)
    with pytest.warns(UserWarning, match="rule has changed"):
        twin = lrl.load_agent(edited(path, path, widen))
    for each in (agent, twin):
        each.step(step._replace(step_type=rl_environment.StepType.LAST, rewards=[-3, 3]))
    assert play(twin) == play(agent)
    assert twin.average_policy().table() == agent.average_policy().table()


@pytest.mark.parametrize("name", ["default", "cfr-plus", "foreign"])
@pytest.mark.filterwarnings("ignore")
def test_an_edited_file_is_refused_by_name_or_plays(name, tmp_path):
    whole = dict(np.load(source := FIXTURES / f"{name}.agent"))
    changes = [
        lambda facts, arrays, key=key, value=value: facts.update({key: value})
        for key in json.loads(whole.pop("lrl_agent").tobytes())
        for value in (None, "x", -1, [], {})
    ]
    for key, array in whole.items():
        changes += [
            lambda facts, arrays, key=key, value=value: arrays.update({key: value})
            for value in (array.ravel()[1:], np.zeros(0), array + 10**6 * (array.dtype == int))
        ]
        changes.append(lambda facts, arrays, key=key: arrays.pop(key))
    stray = {"moves": [10**6, 0, 0.5, 0], "trail": []}
    changes.append(lambda facts, arrays: facts["open"]["episodes"][0].append(stray))
    for change in changes:
        try:
            agent = lrl.load_agent(edited(source, tmp_path / "agent", change))
        except lrl.InputError:
            continue
        assert change is not changes[-1]
        lrl_envs.play_episodes("kuhn_poker", [agent, lambda seen: 1], 1)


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


@pytest.mark.filterwarnings("ignore:.*rule has changed")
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
