"""What only a large run does, on a small one with the limits lowered."""

import copy
import json
import tracemalloc

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._support import state
from lrl_agents.play import readable_policy
from lrl_agents.storage import folder, run_files


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(readable_policy, "MOST_INFOSETS_UNASKED", 11)
    monkeypatch.setattr(run_files, "_MOST_BYTES_READ_AT_ONCE", 0)
    monkeypatch.setattr(folder, "_MOST_BYTES_READ_AGAIN", 0)
    monkeypatch.setattr(state, "_MOST_BYTES_SET_ASIDE", 0)
    monkeypatch.setattr(state, "_MOST_BYTES_WRITTEN_IN_TURN", 100)


def test_the_policy_is_written_on_request(cli, tmp_path, request):
    run = lrl.train("kuhn_poker", rounds=9, out=tmp_path / "run")
    unasked = (tmp_path / "run/policy.json").read_bytes()
    request.getfixturevalue("large")
    run.save(tmp_path / "run")
    assert not (tmp_path / "run/policy.json").exists()

    run.write_policy(file := tmp_path / "new/policy.json")
    assert file.read_bytes() == unasked
    file.write_text("mine")
    assert "--overwrite" in cli("show", tmp_path / "run", "--policy", file).err
    assert file.read_text() == "mine"
    shown = cli("show", tmp_path / "run", "--policy", file, "--overwrite", "--json")
    assert file.read_bytes() == unasked
    assert json.loads(shown.out)["policy"] is None
    assert "--policy FILE" in cli("show", tmp_path / "run", "--all").err
    with pytest.raises(lrl.InputError, match="is a directory"):
        run.write_policy(tmp_path, overwrite=True)


def test_a_loaded_run_outlasts_its_files_and_resumes_exactly(large, tmp_path):
    run = lrl.train("kuhn_poker", "pcfr+", 9, out=tmp_path)
    loaded, average = lrl.load_run(tmp_path), run.average_strategies()
    run.advance(5, out=tmp_path)
    for each in (copy.deepcopy(loaded), loaded):
        np.testing.assert_equal(each.average_strategies(), average)
        np.testing.assert_equal(each.advance(5).state.snapshot(), run.state.snapshot())


def test_a_file_that_changes_under_a_loaded_run_is_noticed(large, tmp_path):
    lrl.train("leduc_poker", rounds=2, out=tmp_path)
    loaded, path = lrl.load_run(tmp_path), next(tmp_path.glob("record-*"))
    with path.open("r+b") as file:
        file.seek(1000)
        file.write(b"other bytes")
    with pytest.raises(lrl.InputError, match="changed after the run was opened"):
        loaded.average_strategies()


def test_checkpoints_replace_one_another_but_not_an_edited_file(large, tmp_path):
    edited = []

    def edit(run):
        if not edited:
            edited.append(next(tmp_path.glob("state-*")))
            edited[0].write_bytes(b"mine")

    lrl.Run("kuhn_poker").advance(9, out=tmp_path, checkpoint_every=0, on_progress=edit)
    assert edited[0].read_bytes() == b"mine"
    assert [len([*tmp_path.glob(f"{role}-*")]) for role in ("record", "state")] == [1, 2]


def test_a_large_backup_waits_in_a_file(large):
    arrays = [np.arange(2.0**17), np.arange(6).reshape(2, 3), np.zeros(0)]
    before = copy.deepcopy(arrays)
    tracemalloc.start()
    put_back = state.Memory(arrays).set_aside()
    held = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert held < arrays[0].nbytes / 2
    for _ in range(2):
        for array in arrays:
            array += 1
        put_back()
        np.testing.assert_equal(arrays, before)
