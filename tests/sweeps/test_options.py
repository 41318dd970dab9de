"""Starts, users' measures and labels in sweeps, and the folders of earlier versions."""

import shutil
import statistics

import pytest

import lrl_agents as lrl
from lrl_agents.experiments.sweeps.cells import cells_of
from lrl_agents.experiments.sweeps.grid import Grid, read_toml
from lrl_agents.experiments.sweeps.playing import run_cell
from lrl_agents.storage.run_files import versions
from support import ROOT

GRID = """
games = "kuhn_poker"
rounds = 9
seeds = [0, 1, 2]
start = "random"
averaging = "best"
record_every = 3
agents.Ours = "omwu:eta=[1,2]"
track.first = "sweep_measures:first"
"""


def test_a_folder_from_version_0_2_is_used_again(tmp_path, monkeypatch):
    """If a cell's numbers have changed on purpose, raise `RESULTS_SINCE`."""
    shutil.copytree(ROOT / "tests" / "sweeps" / "version-0.2", tmp_path, dirs_exist_ok=True)
    monkeypatch.setitem(versions(), "lrl-agents", "0.9.0")
    result = lrl.sweep(path := tmp_path / "grid.toml")
    assert result.skipped == len(result.rows) == 13
    cells = cells_of(Grid.checked(read_toml(path), tmp_path))
    for row, cell in zip(result.rows, cells, strict=True):
        fresh = run_cell(cell)["results"]
        for name in ("nash_conv", "cce_gap", "ce_gap", "current_nash_conv"):
            assert row[name] == pytest.approx(fresh[name], abs=1e-9)
    with pytest.raises(lrl.InputError, match="earlier version"):
        result.plot("seconds")


def test_a_new_default_step_on_roads_sets_aside_only_their_cells(tmp_path, monkeypatch):
    def keys():
        grid = Grid.checked({"games": ["braess", "cournot", "kuhn_poker"]}, tmp_path)
        return [cell.key for cell in cells_of(grid)]

    now = keys()
    monkeypatch.setattr("lrl_agents.experiments.sweeps.cells.ROUTING_RESULTS_SINCE", "0.2.0")
    assert [a == b for a, b in zip(now, keys(), strict=True)] == [False, True, True]


def test_starts_and_measures_reach_the_workers(tmp_path):
    (code := tmp_path / "sweep_measures.py").write_text("first = lambda run: run.values[0]")
    (path := tmp_path / "grid.toml").write_text(GRID)
    result = lrl.sweep(path, workers=1)
    assert [(row["label"], row["eta"], row["seed"]) for row in result.rows] == [
        ("Ours", eta, seed) for eta in (1, 2) for seed in range(3)
    ]
    for row in result.rows:
        options = {"start": "random", "seed": row["seed"], "averaging": "best"}
        assert row["first"] == lrl.train("kuhn_poker", row["agents"], 9, **options).values[0]
        assert "repeat_of" not in row
    (axes,) = result.plot(measure="first").axes
    assert (len(axes.lines), len(axes.collections)) == (2, 2)
    median = statistics.median(row["first"] for row in result.rows[:3])
    assert [*axes.lines[0].get_xdata(), axes.lines[0].get_ydata()[-1]] == [3, 6, 9, median]

    def keys():
        return {cell.key for cell in cells_of(Grid.checked(read_toml(path), tmp_path))}

    assert keys() == {row["cell"] for row in result.rows}
    code.write_text("first = lambda run: run.values[1]")
    assert not keys() & {row["cell"] for row in result.rows}


def test_each_option_that_changes_results_changes_the_key(tmp_path):
    policies = [lrl.train("kuhn_poker", "cfr", n).average_policy() for n in (2, 3)]
    lrl.train("kuhn_poker", "cfr", 2, out=tmp_path / "run")
    starts = [*policies, "random", "nash", "saved:path=run", ["random", None]]
    options = [{}, {"averaging": "best"}, {"averaging": [3]}, {"record_every": 5}]
    options += [{"start": start} for start in starts]

    def key(more):
        return cells_of(Grid.checked({"games": "kuhn_poker"} | more, tmp_path))[0].key

    assert len(set(map(key, options))) == len(options)
    assert key({"threads": 2, "averaging": "own", "device": "cpu"}) == key({})
    assert key({"device": "gpu:1"}) == key({"device": "cuda"}) != key({})
