import csv
import json
import os
import shutil
import signal

import psutil
import pytest
from distributed import Client, LocalCluster

import lrl_agents as lrl
from lrl_agents._support.files import locked
from lrl_agents.experiments.sweeps import local as sweep_local
from lrl_agents.experiments.sweeps import sweep as sweeps
from lrl_agents.experiments.sweeps.sweep import sweep

NFG = 'NFG 1 R "" {{ "A" "B" }} {{ 2 2 }}\n{} -1 -1 1 -1 1 2 -2\n'.format
SLOW = {"games": "kuhn_poker", "agents": ["cfr", "cfr+", "dcfr"], "rounds": 1_000_000}


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(sweeps, "write_plots", lambda *arguments: None)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    scratch = str(tmp_path_factory.mktemp("dask"))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": scratch}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as running:
        yield running


def table(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def timeless(result):
    return [row | {"seconds": None, "cpu_seconds": None} for row in result.rows]


def assert_slow_cells_are_right(result):
    expected = [lrl.train("kuhn_poker", agent, SLOW["rounds"]) for agent in SLOW["agents"]]
    assert [row["nash_conv"] for row in result.rows] == [run.nash_conv for run in expected]


def workers():
    children = psutil.Process().children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if "sweeps.worker" in " ".join(child.cmdline())]


def test_a_failing_cell_neither_stops_nor_hides(cli, tmp_path):
    (tmp_path / "=$\\x$.nfg").write_text(NFG(1))
    (path := tmp_path / "grid.toml").write_text(
        """games = ['=$\\x$.nfg', "chess"]\nagents = ["cfr+", "omwu:eta=-1"]\nrounds = 50"""
    )
    status, out, _ = cli("sweep", path, "--workers", 1)
    assert status == 1
    assert "4 cells: 1 done (0 of them earlier), 3 failed." in out
    rows = table(tmp_path / "grid-results")
    assert [row["status"] for row in rows] == ["done", "failed", "failed", "failed"]
    assert rows[0]["game"] == "'=$\\x$.nfg"
    assert float(rows[0]["regret_1"]) == lrl.train(tmp_path / "=$\\x$.nfg", "cfr+", 50).regret[1]
    assert "eta must be a positive number" in rows[1]["error"]
    assert "raise the limit with --max-nodes" in rows[2]["error"]
    assert [plot.name for plot in (tmp_path / "grid-results").glob("*.png")] == ["game1-x_nfg.png"]
    again = json.loads(cli("sweep", path, "--workers", 1, "--json").out)
    assert (again["skipped"], len(again["failures"])) == (1, 3)


def test_running_again_does_only_what_is_new_changed_or_damaged(tmp_path, no_plots, monkeypatch):
    (source := tmp_path / "game.nfg").write_text(NFG(1))
    grid, out = {"games": ["kuhn_poker", source], "agents": ["cfr"], "rounds": 30}, tmp_path / "out"
    first = sweep(grid, out, workers=1)
    with monkeypatch.context() as patch:
        patch.delattr(sweep_local, "run_locally")
        assert sweep(grid, out).rows == first.rows
    source.write_text(NFG(5))
    changed = sweep(grid | {"agents": ["cfr", "cfr+"]}, out, workers=1)
    assert (changed.skipped, changed.rows[0]) == (1, first.rows[0])
    assert changed.rows[2]["nash_conv"] == lrl.train(source, "cfr", 30).nash_conv
    kept = out / "sweep-cells" / f"{first.rows[0]['cell']}.json"
    kept.write_text(kept.read_text().replace('"rounds": 30', '"rounds": 31'))
    mended = sweep(grid, out, workers=1)
    assert (mended.skipped, mended.rows[0]["rounds"]) == (1, 30)


def test_a_seed_that_changes_nothing_is_marked(tmp_path, no_plots, caplog):
    noisy = "add_noise(game=kuhn_poker(),epsilon={},seed={{seed}})".format
    grid = {"games": [noisy(0), noisy(1)], "seeds": range(2), "until": 1e-9, "rounds": 9}
    rows = sweep(grid, tmp_path, workers=1).rows
    assert [row.get("repeat_of") for row in rows] == [None, rows[0]["cell"], None, None]
    assert not any(row["reached_until"] for row in rows)
    assert "not independent samples" in caplog.text


def test_seeded_and_convex_games_give_what_train_gives(tmp_path):
    grid = {"games": ["random_normal_form(actions=3,seed={seed})", "cournot"], "seeds": [0, 1]}
    rows = sweep(grid | {"rounds": 40}, tmp_path, workers=1).rows
    assert [row["seed"] for row in rows] == [0, 1, None]
    for row in rows:
        assert row["regret_0"] == lrl.train(row["game"], rounds=40).regret[0]
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_other_files_and_other_sweeps_are_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(lrl.InputError, match="not a sweep's"):
        sweep(SLOW, tmp_path)
    (tmp_path / "sweep-cells").mkdir()
    with locked(tmp_path), pytest.raises(lrl.InputError, match="Another process"):
        sweep(SLOW, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_sweep_survives_ctrl_c_and_a_killed_worker(tmp_path, no_plots):
    def interrupt(finished, total):
        if finished:
            raise KeyboardInterrupt

    def kill(finished, total):
        if finished == 2:
            (worker,) = workers()
            worker.kill()

    with pytest.raises(KeyboardInterrupt):
        sweep(SLOW, tmp_path, workers=1, on_progress=interrupt)
    assert [row["status"] for row in table(tmp_path)] == ["done", "pending", "pending"]
    assert workers() == []
    assert_slow_cells_are_right(sweep(SLOW, tmp_path, workers=1, on_progress=kill))


def test_a_cell_that_always_kills_its_worker_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_local.sys, "executable", shutil.which("false"))
    (failure,) = sweep({"games": "kuhn_poker"}, tmp_path).failures
    assert "worker died 3 times" in failure["error"]


def test_dask_gives_the_same_results_without_the_files(cluster, tmp_path, no_plots):
    source, saved = tmp_path / "inputs" / "game.nfg", tmp_path / "inputs" / "run"
    source.parent.mkdir()
    source.write_text(NFG(3))
    lrl.train(source, "cfr", 10, out=saved)
    agents = ["lrl-oftrl", ["cfr+", f"saved:path={saved}"]]
    grid = {"games": [source, "kuhn_poker"], "agents": agents, "alternate": [False, True]}
    local = sweep(grid, tmp_path / "local", workers=2)

    def remove_inputs(finished, total):
        shutil.rmtree(source.parent, ignore_errors=True)

    address = cluster.scheduler_address
    remote = sweep(grid, tmp_path / "dask", scheduler=address, on_progress=remove_inputs)
    assert timeless(remote) == timeless(local)
    assert [row["status"] for row in remote.rows] == ["done"] * 6 + ["failed"] * 2


def test_a_sweep_survives_a_killed_dask_worker(cluster, tmp_path, no_plots):
    with Client(cluster) as client:
        (victim,) = client.run(os.getpid).values()

        def kill(finished, total):
            if finished == 1:
                os.kill(victim, signal.SIGKILL)

        assert_slow_cells_are_right(sweep(SLOW, tmp_path, scheduler=client, on_progress=kill))
        assert victim not in client.run(os.getpid).values()
