import copy
import os
import re
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime import NOT_CONVERGED, Routine, bind, callback, chain, kernel, threads
from lrl_agents._runtime.kernel import load, replace
from lrl_agents._runtime.machine_code import C_FUNCTIONS
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import fill
from support import fake_control_groups, game

CALLER = """
import sys, numpy as np
from lrl_agents._runtime import bind, kernel
from callee import value
@kernel
def store(out) -> None:
    out[0] = value()
out = np.zeros(1)
bind(store, out)()
print(out[0], "numba" in sys.modules)
"""
CALLEE = """
from lrl_agents._runtime import kernel
SHIFT = {shift}
@kernel
def value() -> float:
    return {base} + SHIFT
"""


def test_cached_code_is_reused_but_never_stale_or_damaged(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run(base, shift):
        (tmp_path / "callee.py").write_text(CALLEE.format(base=base, shift=shift))
        environment = os.environ | {"LRL_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", str(tmp_path / "caller.py")]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run(1.0, 0.0) == ["1.0", "True"]
    assert run(1.0, 0.0) == ["1.0", "False"]
    (entry,) = (tmp_path / "cache" / "kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-50])
    assert run(1.0, 0.0) == ["1.0", "True"]
    assert run(2.0, 0.0) == ["2.0", "True"]
    assert run(2.0, 0.5) == ["2.5", "True"]


def test_a_python_error_passes_through_compiled_code_and_stops_the_chain():
    out = np.zeros(2)
    steps = [bind(fill, out, 1.0, 0, 1), callback(lambda: 1 / 0), bind(fill, out, 1.0, 1, 2)]
    with pytest.raises(ZeroDivisionError):
        chain(steps)()
    assert out.tolist() == [1, 0]


@kernel
def _count(counts, index, fail_at) -> int:
    counts[index] += 1
    return NOT_CONVERGED if counts[index] == fail_at else 0


def test_a_team_runs_every_task_once_and_passes_on_a_failure():
    counts, team = np.zeros(200), ThreadTeam(threads=3)
    shared = team.share([bind(_count, counts, i, 150.0 if i == 7 else -1.0) for i in range(200)])
    with team.at_work():
        chain([shared] * 100)()
        assert counts.tolist() == [100] * 200
        with pytest.raises(lrl.ConvergenceError):
            chain([shared] * 100)()
    assert counts[7] == 150
    shared()
    assert counts[7] == 151


def test_strided_arrays_are_refused():
    with pytest.raises(TypeError, match="contiguous"):
        bind(fill, np.zeros(4)[::2], 1.0, 0, 2)


def test_a_routine_refuses_to_be_copied_since_the_copy_would_share_memory():
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(bind(fill, np.zeros(4), 1.0, 0, 2))


@kernel
def _meet(flags, own) -> None:
    """Waits a few seconds at most for the other task to start, and notes whether it did."""
    replace(flags, own, 0, 1)
    for _ in range(20_000_000_000):
        if load(flags, 1 - own):
            flags[2 + own] = 1
            return


def test_a_team_really_runs_tasks_at_once():
    flags, team = np.zeros(4, dtype=np.int64), ThreadTeam(threads=2)
    shared = team.share([bind(_meet, flags, own) for own in (0, 1)])
    with team.at_work():
        shared()
    assert flags.tolist() == [1, 1, 1, 1]


def test_a_large_run_gets_help(monkeypatch):
    helped, run_task = [], Routine.__call__

    def noting(routine):
        if threading.current_thread() is not threading.main_thread():
            helped.append(routine)
        run_task(routine)

    monkeypatch.setattr(Routine, "__call__", noting)
    one = lrl.train(game("liars_dice"), "cfr+", 30, threads=1)
    assert not helped
    two = lrl.train(game("liars_dice"), "cfr+", 30, threads=2)
    assert helped
    assert np.array_equal(one.history["regret"], two.history["regret"])


SETTINGS = {"shift": 1.0}


@pytest.mark.parametrize("source", ["closure", "module", "global"])
def test_a_kernel_that_reads_what_could_change_is_refused(source):
    shift = 1.0

    def closure(out) -> None:
        out[0] = shift

    def module(out) -> None:
        out[0] = np.pi

    def global_(out) -> None:
        out[0] = SETTINGS["shift"]

    function = {"closure": closure, "module": module, "global": global_}[source]
    with pytest.raises(TypeError, match="Make that an argument"):
        bind(kernel(function), np.zeros(1))


@pytest.mark.parametrize("setting", ["DISABLE_JIT=1", "OPT=0", "CPU_NAME=generic"])
def test_numbas_switches_neither_break_a_kernel_nor_reach_later_runs(setting, tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(base=1.0, shift=0.5))
    name, _, value = setting.partition("=")
    for switches in ({f"NUMBA_{name}": value}, {}):
        environment = os.environ | {"LRL_CACHE_DIR": str(tmp_path / "cache")} | switches
        command = [sys.executable, "-B", str(tmp_path / "caller.py")]
        assert subprocess.check_output(command, env=environment).split() == [b"1.5", b"True"]


@pytest.mark.skipif(not shutil.which("nm"), reason="It reads the object files with nm.")
def test_cached_code_calls_only_the_c_functions_that_we_bind(tmp_path):
    for agent in ("omwu", "dcfr", "ogda", "lrl-oftrl:eta=theory"):
        lrl.train(game("leduc_poker"), agent, 1)
    objects = [each for each in lrl.list_cache() if each.kind == "kernel"]
    for each in objects:
        (tmp_path / each.path.name).write_bytes(each.path.read_bytes()[32:])
    listed = subprocess.check_output(["nm", "-u", *tmp_path.iterdir()], text=True)
    assert {"pow"} <= set(re.findall(r" U (\w+)", listed)) <= set(C_FUNCTIONS)


@pytest.mark.parametrize(
    ("groups", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, [2]),
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "50000 100000"}, [1]),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "1"},
            [],
        ),
        (
            "3:cpu:/pod",
            {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000"},
            [4],
        ),
    ],
)
def test_a_containers_quota_limits_the_threads(groups, files, quotas, tmp_path, monkeypatch):
    fake_control_groups(tmp_path, groups, files)
    assert threads._quotas(tmp_path) == quotas
    monkeypatch.setattr(threads, "_quotas", lambda: quotas)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    assert threads.available_cores() == min([64, *quotas])
