import copy
import os
import subprocess
import sys

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime import NOT_CONVERGED, bind, callback, chain, kernel, routine
from lrl_agents._runtime.kernel import ENTRY_POINT
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._runtime.vectors import fill
from lrl_agents.learners.registry import LEARNERS
from support import game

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


@pytest.fixture
def interpreted(monkeypatch):
    """Makes later routines run their kernels as Python, where NumPy checks every index."""
    build = routine.Routine.__init__

    def handles(value):
        if isinstance(value, list):
            return [each.handle for each in value], len(value)
        if isinstance(value, tuple):
            return getattr(type(value), "_make", tuple)(map(handles, value))
        return value.handle if isinstance(value, routine.Routine) else value

    def build_interpreted(self, code, words, owners, compiled):
        if callable(code):
            function, arguments = code, handles(owners[0])

            def enter(handle):
                try:
                    with np.errstate(all="ignore"):
                        return function(*arguments) or 0
                except BaseException as error:
                    routine._pending.error = error
                    return routine._PYTHON_RAISED

            self.entry = ENTRY_POINT(enter)
            code = routine.ctypes.cast(self.entry, routine.ctypes.c_void_p).value
        build(self, code, words, owners, compiled)

    def switch_on():
        monkeypatch.setattr(routine, "entry_point", lambda function, shape: function)
        monkeypatch.setattr(routine.Routine, "__init__", build_interpreted)

    return switch_on


@pytest.mark.parametrize("agent", LEARNERS)
def test_kernels_stay_in_bounds_and_agree_with_their_machine_code(agent, interpreted):
    def play():
        rng = np.random.default_rng(0)
        matrix = lrl.normal_form_game(rng.normal(size=(2, 3, 4)))
        games = (
            [matrix]
            if agent.startswith("bm-")
            else [matrix, game.__wrapped__("kuhn_poker(players=3)")]
        )
        return np.concatenate([lrl.train(each, agent, 4).regret for each in games])

    expected = play()
    interpreted()
    assert play() == pytest.approx(expected, abs=1e-9)
