"""Only files that we wrote, and that are unchanged, are replaced or deleted."""

import errno
import fcntl
import json
import os
import shutil
from pathlib import Path

import pytest

import lrl_agents as lrl
from lrl_agents._support.files import locked
from lrl_agents.storage.folder import REGISTER

FORMAT1 = Path(__file__).with_name("format1")
USERS = [
    *("outcome.png", "regret.png", "history.csv", "policy.json", "by_rounds.png", "match.csv"),
    *(f"state-{'0' * 16}.npz", f"game-{'a' * 16}.npz", f".notes.{'0' * 32}.partial"),
]
WRITERS = {
    "train": ["train", "cournot", "--rounds", 5],
    "compare": ["compare", "kuhn_poker", "--agent", "omwu", "--rounds", 5],
    "match": ["match", "kuhn_poker", "--agent", "cfr", "--rounds", 5],
    "show": ["show", FORMAT1 / "cfr"],
}


def plant(folder, names=USERS):
    for name in names:
        (folder / name).write_text("mine")


def survivors(folder):
    return {path.name for path in folder.iterdir() if path.read_bytes() == b"mine"}


@pytest.mark.parametrize("writer", WRITERS)
def test_overwrite_spares_files_that_only_have_our_names(cli, tmp_path, writer):
    plant(tmp_path)
    assert cli(*WRITERS[writer], "--out", tmp_path, "--overwrite").status == 0
    names = set(os.listdir(tmp_path))
    assert any(".lrl." in name for name in names)
    _, _, err = cli(*WRITERS[writer], "--out", tmp_path, "--overwrite")
    assert "is not as we wrote it" in err
    assert len(os.listdir(tmp_path)) == len(names)
    assert survivors(tmp_path) == set(USERS)


@pytest.mark.parametrize("writer", WRITERS)
def test_every_writer_takes_the_lock(cli, tmp_path, writer):
    with locked(tmp_path):
        status, out, err = cli(*WRITERS[writer], "--out", tmp_path, "--overwrite")
    assert (status, out) == (2, "")
    assert "Another process is writing" in err
    assert set(os.listdir(tmp_path)) <= {".lock"}


def test_a_checkpoint_deletes_our_plot_unless_it_was_edited(cli, tmp_path):
    cli("train", "cournot", "--rounds", 5, "--out", tmp_path)
    plant(tmp_path, ["outcome.png"])
    lrl.load_run(tmp_path).advance(1, out=tmp_path)
    assert [path.name for path in tmp_path.glob("*.png")] == ["outcome.png"]


@pytest.mark.parametrize("register", [None, "", "[1]", '{"mark": "*", "files": []}'])
def test_a_folder_without_a_register_loses_nothing_and_shows_nothing_stale(register, tmp_path):
    folder = shutil.copytree(FORMAT1 / "cfr", tmp_path / "run")
    if register is not None:
        (folder / REGISTER).write_text(register)
    old_policy = (folder / "policy.json").read_bytes() + b"An edit."
    (folder / "policy.json").write_bytes(old_policy)
    others = set(USERS) - {"policy.json"}
    plant(folder, others)
    lrl.load_run(folder).advance(3, out=folder)
    assert survivors(folder) == others
    assert json.loads((folder / "policy.json").read_text())["rounds"] == 10
    assert (folder / "policy.old.json").read_bytes() == old_policy
    assert len(list(folder.glob("state-*"))) == 2


def test_overwrite_spares_a_foreign_manifest_and_replaces_a_damaged_one(tmp_path):
    plant(tmp_path, ["run.json"])
    with pytest.raises(lrl.InputError, match="Move it away"):
        lrl.Run("kuhn_poker").save(tmp_path, overwrite=True)
    lrl.Run("kuhn_poker").save(tmp_path / "run")
    plant(tmp_path / "run", ["run.json"])
    lrl.train("kuhn_poker", rounds=3).save(tmp_path / "run", overwrite=True)
    assert lrl.load_run(tmp_path / "run").rounds == 3
    assert (tmp_path / "run.json").read_text() == (tmp_path / "run/run.old.json").read_text()


def test_a_sweep_deletes_its_own_old_plots_and_no_others(tmp_path):
    lrl.sweep({"games": "kuhn_poker", "rounds": 3}, tmp_path, workers=1)
    plant(tmp_path, ["game2-final.png", "results.csv"])
    lrl.sweep({"games": "matrix_mp", "rounds": 3}, tmp_path, workers=1)
    assert {path.name for path in tmp_path.glob("game*")} == {
        *("game1-matrix_mp.png", "game2-final.png")
    }
    assert (tmp_path / "results.csv").read_text() == "mine"
    assert "matrix_mp" in (tmp_path / "results.lrl.csv").read_text()


@pytest.mark.parametrize("stat_is_stale", [False, True])
def test_a_rename_that_works_and_reports_failure_loses_nothing(
    stat_is_stale, tmp_path, monkeypatch
):
    run, replace = lrl.train("kuhn_poker", rounds=5, out=tmp_path), os.replace

    def repeated(source, target):
        replace(source, target)
        if not stat_is_stale or Path(target).name == "run.json":
            raise OSError(errno.ENOENT, "No such file or directory")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", repeated)
        if stat_is_stale:
            patch.setattr(os.path, "samestat", lambda *stats: False)
            with pytest.raises(FileNotFoundError):
                run.advance(5).save(tmp_path)
        else:
            run.advance(5).save(tmp_path)
    assert lrl.load_run(tmp_path).rounds == 10
    run.advance(1).save(tmp_path)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_named_with_a_remedy(code, tmp_path, monkeypatch):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    run = lrl.train("kuhn_poker", rounds=5, out=tmp_path)
    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(lrl.InputError, match=r"does not support locks.*LRL_NO_LOCK=1"):
        run.save(tmp_path)
    monkeypatch.setenv("LRL_NO_LOCK", "1")
    assert lrl.load_run(tmp_path).advance(1, out=tmp_path).rounds == 6
