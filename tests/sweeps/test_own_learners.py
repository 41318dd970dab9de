"""Users' learners, named by their module on the command line and in sweeps."""

import json
import subprocess
import sys

import pytest
from distributed import LocalCluster

import lrl_agents as lrl
from lrl_agents.experiments.sweeps import sweep as sweeps
from lrl_agents.experiments.sweeps.cells import cells_of
from lrl_agents.experiments.sweeps.grid import Grid
from lrl_agents.learners.registry import LEARNERS

HELPER = "SHARE = {}\n".format
MODULE = """
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np
import lrl_agents as lrl
import my_helper

class Leader:
    def __init__(self, strategy_set, rate=1.0):
        self.set, self.rate, self.total = strategy_set, rate, np.zeros(strategy_set.dimension)

    def next_strategy(self):
        share = my_helper.SHARE * self.rate
        return share * self.set.best_response(self.total) + (1 - share) * self.set.center()

    def observe_utility(self, utility):
        self.total += utility

class Sums(NamedTuple):
    regret: np.ndarray
    behavior: np.ndarray

@dataclass(frozen=True)
class Matching(lrl.Rule):
    keep: float = 0.0

    def init(self, tree):
        return Sums(tree.zeros(), tree.uniform())

    def update(self, tree, state, utility):
        regret = state.regret + tree.advantages(state.behavior, utility)
        regret = np.maximum(regret, self.keep * regret)
        return Sums(regret, tree.normalize(np.maximum(regret, 0)))
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    (folder / "my_module.py").write_text(MODULE)
    (folder / "my_helper.py").write_text(HELPER(0.5))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sweeps, "write_plots", lambda *arguments: None)
    monkeypatch.chdir(tmp_path)
    known = set(LEARNERS)
    yield folder
    for name in set(LEARNERS) - known:
        del LEARNERS[name]


def regret(cli, *arguments):
    status, out, err = cli(*arguments, "--json")
    assert status == 0, err
    return json.loads(out)["regret"]


def test_every_way_to_name_a_learner_gives_the_same_one(cli, project, monkeypatch):
    train = ["train", "kuhn_poker", "--rounds", 9]
    by_file = ["--learner", "a=project/my_module.py:Leader", "--agent", "a:rate=2"]
    expected = regret(cli, *train, *by_file)
    monkeypatch.chdir(project)
    assert expected != regret(cli, *train, "--agent", "my_module.Leader")
    assert expected == regret(cli, *train, "--agent", "my_module.Leader:rate=2")
    assert expected == regret(cli, *train, "--learner", "b=my_module:Leader", "--agent", "b:rate=2")
    for command in ("compare", "match"):
        agents = ["--learner", f"{command}=my_module:Leader", "--agent", command]
        result = cli(command, "kuhn_poker", "--rounds", 3, *agents, "--agent", "my_module.Matching")
        assert result.status == 0


@pytest.mark.parametrize("name", ["mine", "my_module.Matching"])
def test_a_rule_resumes_only_when_the_user_names_it_again(cli, project, monkeypatch, name):
    monkeypatch.chdir(project)
    learner = ["--learner", name if "." in name else f"{name}=my_module:Matching"]
    train = ["train", "kuhn_poker", "--agent", f"{name}:keep=0.5", *learner]
    whole = regret(cli, *train, "--rounds", 30)
    regret(cli, *train, "--rounds", 11, "--out", "run")
    del LEARNERS[name.lower()], sys.modules["my_module"]
    assert cli("show", "run").status == 0
    assert "--learner" in cli("resume", "run", "--rounds", 30).err
    assert "my_module" not in sys.modules
    assert regret(cli, "resume", "run", "--rounds", 30, *learner) == whole


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("a=nowhere:Leader", "no module nowhere"),
        ("a=nowhere.py:Leader", "no file"),
        ("a=project/my_module.py:Leeder", "has no Leeder"),
        ("a=project/my_module.py", "MODULE:CLASS"),
        ("a=", "MODULE:CLASS"),
        ("a=.module:Leader", "MODULE:CLASS"),
        ("cfr=project/my_module.py:Leader", "built in"),
    ],
)
def test_a_bad_reference_is_named(cli, reference, message):
    status, _, err = cli("train", "kuhn_poker", "--learner", reference)
    assert status == 2
    assert message in err


GRID = """
games = "kuhn_poker"
agents = ["leader", "my_module.Matching", "cfr"]
rounds = 9
learners.leader = "my_module:Leader"
settings.leader.rate = 2
settings."my_module.Matching".keep = 0.5
"""


def test_a_cell_runs_again_only_when_its_learners_code_has_changed(project):
    (grid := project / "grid.toml").write_text(GRID)
    first = lrl.sweep(grid, workers=1)
    for row in first.rows:
        assert row["regret_0"] == lrl.train("kuhn_poker", row["agents"], 9).regret[0]
    assert lrl.sweep(grid, workers=1).skipped == 3
    (project / "my_helper.py").write_text(HELPER(0.1))
    second = lrl.sweep(grid, workers=1)
    assert second.skipped == 2
    assert second.rows[0]["regret_0"] != first.rows[0]["regret_0"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("keep: float = 0.0", "keep: float = 0.1"), ("self.keep * ", "self.keep + ")],
)
def test_an_edit_to_a_rule_changes_its_key(project, old, new):
    def key():
        grid = {"games": "kuhn_poker", "agents": "my_module.Matching"}
        return cells_of(Grid.checked(grid, project))[0].key

    before = key()
    (project / "my_module.py").write_text(MODULE.replace(old, new))
    assert key() != before


def test_learners_from_two_files_each_follow_their_own_helpers(project):
    (project / "other.py").write_text(MODULE.replace("my_helper", "other_helper"))
    (project / "other_helper.py").write_text(HELPER(0.5))

    def keys():
        grid = {"games": "kuhn_poker", "agents": ["my_module.Leader", "other.Leader"]}
        return [cell.key for cell in cells_of(Grid.checked(grid, project))]

    before = keys()
    (project / "my_helper.py").write_text(HELPER(0.1))
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [False, True]


def test_learners_with_no_source_file_keep_their_keys_between_processes(project):
    script = MODULE + (
        "lrl.register('leader', Leader); lrl.register('matching', Matching)\n"
        "lrl.experiments.sweeps.sweep.write_plots = lambda *arguments: None\n"
        "grid = {'games': 'kuhn_poker', 'agents': ['leader', 'matching'], 'rounds': 9}\n"
        "result = lrl.sweep(grid, 'out', workers=1)\n"
        "print(result.skipped, len(result.failures))"
    )
    command = [sys.executable, "-c", script]
    printed = [subprocess.check_output(command, cwd=project, text=True) for _ in range(2)]
    assert printed == ["0 0\n", "2 0\n"]


def test_a_mistake_on_a_worker_names_the_users_file(project):
    (project / "my_module.py").write_text(MODULE.replace("np.maximum(regret, 0)", "max(regret, 0)"))
    (grid := project / "grid.toml").write_text(GRID)
    assert "my_module.py, line 33: " in lrl.sweep(grid, workers=1).rows[1]["error"]


def test_dask_workers_need_none_of_the_users_files(project, tmp_path):
    (grid := project / "grid.toml").write_text(GRID)

    def remove_sources(finished, total):
        for path in project.glob("*.py"):
            path.unlink()

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, local_directory=str(tmp_path), **options) as cluster:
        rows = lrl.sweep(grid, scheduler=cluster, on_progress=remove_sources).rows
    for row in rows:
        assert row["regret_0"] == lrl.train("kuhn_poker", row["agents"], 9).regret[0], row["error"]
