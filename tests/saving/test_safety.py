"""Whatever goes wrong, the last checkpoint opens and nothing else is lost."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.play.saving import load_run
from lrl_agents.play.writing import run_writer
from lrl_agents.storage import run_files


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.fixture
def folder(tmp_path):
    lrl.train("kuhn_poker", "cfr+", 20, out=tmp_path / "run")
    return tmp_path / "run"


KILLED_FIFTY_TIMES = """
import os, random, signal, sys, time
import numpy as np
import lrl_agents as lrl
from lrl_agents.play.saving import load_run

folder, rng = sys.argv[1], random.Random(0)
whole = lrl.train("kuhn_poker", "cfr+", 20)
whole.save(folder + "-warm")
for _ in range(50):
    ready, say_ready = os.pipe()
    if not (child := os.fork()):
        run = load_run(folder).advance(1, out=folder)
        os.write(say_ready, b".")
        while True:
            run.advance(5, out=folder, checkpoint_every=0)
    os.close(say_ready)
    assert os.read(ready, 1)
    time.sleep(rng.uniform(0, 0.03))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    saved = load_run(folder)
    assert saved.rounds > whole.rounds
    whole.advance(saved.rounds - whole.rounds)
    np.testing.assert_equal(saved.state.snapshot(), whole.state.snapshot())
"""


def test_fifty_kills_leave_a_true_checkpoint_each(folder):
    names = len(contents(folder))
    result = python(KILLED_FIFTY_TIMES, folder)
    assert result.returncode == 0, result.stderr
    load_run(folder).save(folder)
    assert len(contents(folder)) == names


def test_a_disk_that_fills_at_any_write_leaves_a_checkpoint(folder, monkeypatch):
    run, failures = load_run(folder), 0
    for room in range(20):
        before, calls = load_run(folder).rounds, itertools.count()

        def fsync(descriptor, calls=calls, room=room):
            if next(calls) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        try:
            run.advance(1).save(folder)
        except OSError:
            failures += 1
        assert load_run(folder).rounds in (before, run.rounds)
        assert sum(name.startswith("state-") for name in contents(folder)) == 1
        if (folder / "policy.json").exists():
            exported = json.loads((folder / "policy.json").read_text())
            assert exported["rounds"] == load_run(folder).rounds
    assert 8 <= failures < 20


def test_a_write_that_the_system_cuts_short_changes_nothing(folder):
    script = """
import resource, sys
from lrl_agents.cli.app import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
main(["resume", sys.argv[1], "--rounds", "100"])
"""
    before, result = contents(folder), python(script, folder)
    assert result.returncode == 2
    assert "last checkpoint, if any, is whole" in result.stderr
    assert contents(folder) == before


def test_a_run_outlasts_a_checkpoint_that_fails(tmp_path, monkeypatch, caplog):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_and_free(run, fsync=os.fsync):
        monkeypatch.setattr(os, "fsync", no_space if run.rounds < 5 else fsync)
        seen.append(load_run(tmp_path).rounds)

    seen = []
    lrl.Run("kuhn_poker").advance(7, out=tmp_path, checkpoint_every=0, on_progress=fill_and_free)
    assert seen == [1, 1, 1, 1, 1, 6, 7]
    assert "No space left" in caplog.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_and_then_ends_a_python_script(number, tmp_path):
    script = f"""
import signal, sys
import lrl_agents as lrl
signal.signal({number}, signal.SIG_DFL)
stop = lambda run: run.rounds == 5 and signal.raise_signal({number})
lrl.Run("kuhn_poker").advance(10**12, out=sys.argv[1], on_progress=stop)
"""
    assert python(script, tmp_path).returncode == -number
    assert load_run(tmp_path).rounds == 6


def test_ctrl_c_inside_a_python_learner_waits_for_the_round(tmp_path):
    class Interrupted:
        def __init__(self, strategy_set):
            self.next_strategy = strategy_set.center

        def observe_utility(self, utility):
            signal.raise_signal(signal.SIGINT)

    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt):
        lrl.train("kuhn_poker", [Interrupted, "cfr"], out=tmp_path)
    assert load_run(tmp_path).rounds == 1
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == handlers


def assert_refused(cli, folder, message):
    before = contents(folder)
    for command in (["show", folder], ["resume", folder, "--rounds", 99]):
        status, out, err = cli(*command)
        assert (status, out) == (2, "")
        assert message in err
    assert cli("train", "kuhn_poker", "--out", folder).status == 2
    assert contents(folder) == before


@pytest.mark.parametrize("pattern", ["run.json", "record-*", "game-*", "labels-*"])
def test_a_truncated_or_missing_file_is_named(cli, folder, pattern):
    (path,) = folder.glob(pattern)
    path.write_bytes(path.read_bytes()[:-40])
    assert_refused(cli, folder, f"{path.name} is cut short")
    path.unlink()
    assert_refused(cli, folder, path.name)


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b"PK"), lambda path: path.unlink()]
)
def test_a_damaged_checkpoint_costs_only_resuming(cli, folder, damage, caplog, tmp_path_factory):
    whole = load_run(folder)
    (path,) = folder.glob("state-*")
    damage(path)
    before, run = contents(folder), load_run(folder)
    assert path.name in caplog.text
    assert run.nash_conv == whole.nash_conv
    assert run.average_policy().table() == whole.average_policy().table()
    for directory in (folder, tmp_path_factory.mktemp("copy")):
        with pytest.raises(lrl.InputError, match=path.name):
            run.save(directory)
    status, _, err = cli("resume", folder, "--rounds", 99)
    assert status == 2
    assert path.name in err
    assert contents(folder) == before
    assert cli("show", folder).status == 0


def test_a_run_saved_before_its_first_round_is_no_opponent(tmp_path):
    lrl.Run("kuhn_poker").save(tmp_path / "untrained")
    with pytest.raises(lrl.InputError, match="Train it first"):
        lrl.Run("kuhn_poker", ["cfr", f"saved:path={tmp_path / 'untrained'}"])
    lrl.Run("kuhn_poker", "nash").save(tmp_path / "fixed")
    assert lrl.train("kuhn_poker", f"saved:path={tmp_path / 'fixed'}", 1).nash_conv < 1e-9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "Upgrade lrl-agents"),
        ('"negative": 0.0', '"negative": 0.5', "changed after it was saved"),
    ],
)
def test_a_newer_or_edited_manifest_is_refused(cli, folder, old, new, message):
    path = folder / "run.json"
    path.write_text(path.read_text().replace(old, new))
    assert_refused(cli, folder, message)


def test_other_line_endings_are_no_damage(folder):
    path = folder / "run.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_run(folder).rounds == 20


def test_a_run_from_a_different_game_is_refused(cli, folder):
    before = contents(folder)
    with pytest.raises(lrl.InputError, match=r"different game.*kuhn_poker.*leduc_poker"):
        load_run(folder, game="leduc_poker")
    assert cli("train", "leduc_poker", "--agent", f"saved:path={folder}").status == 2
    assert contents(folder) == before


def test_nothing_is_overwritten_unasked(folder, tmp_path):
    first, second, other = load_run(folder), load_run(folder), lrl.train("matrix_pd", "cfr", 3)
    first.advance(100).save(folder)
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    for run in (second.advance(1), other):
        with pytest.raises(lrl.InputError, match="already holds a run"):
            run.save(folder)
    with pytest.raises(lrl.InputError, match="not empty"):
        other.save(tmp_path)
    assert contents(folder) == before
    assert os.listdir(tmp_path) == ["run"]
    other.save(folder, overwrite=True)
    assert load_run(folder).game.name == "matrix_pd()"
    assert contents(folder).keys() & before.keys() == {
        *("run.json", "history.csv", "policy.json", "notes.txt", ".lrl-files.json"),
        *({".lock"} & before.keys()),
    }


def test_a_mistake_does_not_cost_the_run_that_overwrite_would_replace(cli, folder):
    before = contents(folder)
    for mistake in (["--until", -1], ["--agent", "crf"], ["--checkpoint-every", -1]):
        assert cli("train", "kuhn_poker", "--out", folder, "--overwrite", *mistake).status == 2
    assert contents(folder) == before


def test_two_processes_cannot_write_one_run_but_one_may_read(cli, folder):
    second = "import sys, lrl_agents as l; l.Run('kuhn_poker').save(sys.argv[1], overwrite=True)"
    with run_writer(load_run(folder), folder):
        assert "Another process is writing" in python(second, folder).stderr
        status, out, err = cli("show", folder)
    assert status == 0
    assert "20 simultaneous rounds" in out
    assert "No plot was drawn" in err


def test_a_reader_follows_a_writer_that_moves_on(folder, monkeypatch):
    run, read_manifest = load_run(folder), run_files.read_manifest

    def overtaken(directory):
        manifest = read_manifest(directory)
        monkeypatch.undo()
        run.advance(5).save(folder)
        return manifest

    monkeypatch.setattr(run_files, "read_manifest", overtaken)
    assert np.array_equal(load_run(folder).regret, run.regret)
    assert run.rounds == 25
