"""Whole runs on a device, against the same runs on the processor."""

import copy
import gc
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator

import lrl_agents as lrl
from lrl_agents._runtime.device.function import Device
from lrl_agents.learners.registry import BUILT_IN
from lrl_agents.play.on_device.loop import DeviceLoop
from support import game

TABLES = np.random.default_rng(0).normal(size=(2, 3, 4))


def assert_same(run, expected, tolerance=1e-8):
    for found, wanted in [
        (run.history, expected.history),
        (run.state.snapshot(), expected.state.snapshot()),
    ]:
        assert found.keys() == wanted.keys()
        for name in found.keys() - {"seconds", "processor_seconds"}:
            near = pytest.approx(wanted[name], rel=tolerance, abs=tolerance, nan_ok=True)
            assert found[name] == near, name
    for own, other in zip(run.average_strategies(), expected.average_strategies(), strict=True):
        assert own == pytest.approx(other, abs=tolerance)


def check(device, *arguments, **options):
    run = lrl.train(*arguments, device=device, **options)
    assert_same(run, lrl.train(*arguments, **options))
    return run


# Some triggers' gains are rounding errors from the start, and those steer the default step.
AGENTS = [name.replace("trigger-oftrl", "trigger-oftrl:eta=0.5") for name in BUILT_IN]


@pytest.mark.parametrize("name", [*AGENTS, "lrl-oftrl:eta=0.5", "lrl-oftrl:eta=theory"])
def test_every_agent_plays_as_on_the_processor(device, name):
    on = lrl.normal_form_game(TABLES) if name.startswith("bm-") else game("kuhn_poker")
    run = check(device, on, ["omwu:eta=1", name], 10)
    # Once play is at rest, rounding steers the step sizes of eta=auto, also on the processor.
    expected = lrl.train(on, ["omwu:eta=1", name], 60)
    assert run.advance(50).history["regret"] == pytest.approx(expected.history["regret"], abs=1e-8)


def test_the_default_trigger_learner_reaches_an_efce(device):
    run = lrl.train("shapley_variant", "trigger-oftrl", 3000, until=1e-6, device=device)
    assert run.efce_gap <= 1e-6
    assert run.correlation_device("efce").efce_gap == pytest.approx(run.efce_gap, abs=1e-12)


def test_a_comparison_leaves_nothing_there_and_a_wrong_name_stops_it_at_once(device):
    there, here = (
        lrl.compare("kuhn_poker", ["cfr"], 9, alternate=True, device=d) for d in (device, "cpu")
    )
    assert not any("_players" in vars(run._engine._away) for run in there.runs.values())
    assert there.rows()[0]["nash_conv"] == pytest.approx(here.rows()[0]["nash_conv"])
    with pytest.raises(lrl.InputError, match="Did you mean 'gpu'"):
        lrl.compare("kuhn_poker", ["cfr"], 9, device="gpus")


def test_alternating_play_on_a_public_tree(device):
    check(device, "leduc(ranks=3)", "dcfr", 12, alternate=True, start="random", seed=1)


def test_showdowns_keep_the_ties_that_regret_matching_would_break(device):
    river = lrl.holdem("4s8hTc9h2s", 500, 1000, 1, 1, "22+,A2+,QJ,76:0.3", "55+,K5+,J7:0.7,QJ")
    check(device, river, "cfr+", 15, alternate=True)


def test_every_tracker_with_three_players_and_past_a_block_of_rounds(device):
    tables = np.random.default_rng(1).normal(size=(3, 2, 3, 2))
    track = ["swap_regret", "joint_distribution", "path_length", "efce_gap", "efcce_gap"]
    check(device, lrl.normal_form_game(tables), "omwu:eta=0.05,average=auto", 1100, track=track)


def test_a_tree_keeps_its_correlation_device(device, monkeypatch):
    monkeypatch.setattr("lrl_agents.measures.correlated.kept_play._WINDOWS", (10,))
    sheriff = "sheriff(max_bribe=2,max_items=3,num_rounds=1)"
    run = lrl.train(sheriff, "cfr+", 35, track=["joint_distribution"], device=device)
    found, expected = run.correlation_device(), lrl.train(sheriff, "cfr+", 35)
    assert (found.cce_gap, found.welfare) == pytest.approx((expected.cce_gap, expected.welfare))


def test_solve_reaches_its_gap_there(device):
    solution = lrl.solve("kuhn_poker", until=1e-3, device=device)
    assert solution.rounds > 0
    assert solution.values[0] == pytest.approx(-1 / 18, abs=2e-3)
    with pytest.raises(lrl.InputError, match="linear program cannot run"):
        lrl.solve("kuhn_poker", device=device)


@pytest.mark.parametrize("kind", ["centred", "hidden"])
def test_a_large_offset_leaves_the_gaps_alone(device, kind):
    if kind == "centred":
        offset = lrl.normal_form_game(TABLES + 1e9 + 1e6 * np.arange(4))
    else:
        trees = [lrl.Treeplex([0], [size - 1]) for size in TABLES.shape[1:]]
        offset = lrl.sequence_form_game(trees, list(TABLES + 1e4))
    check(device, offset, "omwu:eta=0.5", 40)


class State(NamedTuple):
    rounds: float
    scores: np.ndarray
    behavior: np.ndarray


@dataclass(frozen=True)
class Fading(lrl.Rule):
    fails_in: float = np.inf

    def init(self, tree):
        return State(0, tree.zeros(), tree.uniform())

    def update(self, tree, state, utility):
        scores = 0.9 * state.scores + tree.advantages(state.behavior, utility)
        scores[1:3] = np.clip(scores[1:3], -0.1, None)
        room = np.sqrt(np.minimum(self.fails_in - state.rounds - 1.5, 1))
        return State(state.rounds + 1, scores, tree.softmax(scores * room))


def test_a_users_rule_runs_as_it_is(device):
    check(device, "kuhn_poker", Fading(), 30)


def test_a_failed_round_names_its_line_and_is_undone(device):
    runs = []
    for where in (device, "cpu"):
        with pytest.raises(
            lrl.InputError, match=r"test_device_runs.py, line \d+: NumPy met"
        ) as got:
            lrl.train("kuhn_poker", Fading(fails_in=38), 100, device=where)
        runs.append(got.value.run)
    assert runs[0].rounds == 37
    assert_same(*runs)


def test_a_run_moves_between_devices_and_repeats_itself(device, tmp_path):
    whole = lrl.train("kuhn_poker", "pdcfr+", 30, device=device)
    lrl.train("kuhn_poker", "pdcfr+", 10, out=tmp_path)
    there = lrl.load_run(tmp_path, device=device).advance(10, out=tmp_path)
    assert_same(lrl.load_run(tmp_path).advance(10), whole)

    twin = copy.deepcopy(there)
    assert twin.device == device
    for _ in range(10):
        there.advance(1).current_policy()
    assert_same(twin.advance(10), there, tolerance=0)


def test_vectors_stay_on_the_device_until_they_are_asked_for(device, monkeypatch):
    run = lrl.Run("kuhn_poker", "cfr+", device=device)
    with monkeypatch.context() as patch:
        patch.setattr(DeviceLoop, "fetch", None)
        assert run.advance(10**5, until=1e-2).gap <= 1e-2
        assert len(run.history["nash_conv"]) > 5
        assert not run._engine.learners[0].rule_state.regret.any()
    assert run.learners[0].rule_state.regret.any()


def test_a_run_can_be_read_at_any_time_from_any_thread_and_leaves_nothing_behind(device, request):
    def held():
        gc.collect()
        return len(jax.live_arrays())

    def own_measure(run):
        assert not jax.config.jax_enable_x64
        return run.current_strategies()[0][3]

    def interrupted(rounds):
        signal.raise_signal(signal.SIGINT)
        return play(rounds)

    before, options = held(), {"start": "random", "seed": 1, "track": [own_measure]}
    run, expected = (lrl.Run("kuhn_poker", "cfr", device=d, **options) for d in (device, "cpu"))
    assert_same(run, expected)
    with ThreadPoolExecutor() as other:
        other.submit(assert_same, run.advance(9), expected.advance(9)).result()
    play, run._engine._away.play = run._engine._away.play, interrupted
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has none.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    with pytest.raises(KeyboardInterrupt):
        run.advance(10**6)
    assert run.rounds > 9
    assert_same(run, expected.advance(run.rounds - 9))
    run = play = None
    assert held() == before


def test_a_users_jax_settings_change_nothing(device):
    with ExitStack() as settings:
        settings.enter_context(jax.disable_jit())
        settings.enter_context(jax.check_tracer_leaks())
        settings.enter_context(jax.transfer_guard("disallow"))
        settings.enter_context(jax.numpy_rank_promotion("raise"))
        settings.enter_context(jax.numpy_dtype_promotion("strict"))
        settings.enter_context(jax.default_matmul_precision("BF16_BF16_F32"))
        check(device, "kuhn(ranks=4)", "cfr", 5)
        assert jax.config.jax_numpy_rank_promotion == "raise"


def test_the_default_device_never_imports_jax():
    program = """import sys, lrl_agents.cli.app, lrl_agents as lrl
lrl.train("kuhn_poker", "cfr", 2).summary()
assert "jax" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_commands_take_a_device(device, cli, tmp_path):
    options = "--agent", "cfr", "--json", "--rounds"
    assert cli("train", "kuhn_poker", *options, 5, "--out", tmp_path).status == 0
    resumed = json.loads(cli("resume", tmp_path, *options[2:], 9, "--device", device).out)
    direct = json.loads(cli("train", "kuhn_poker", *options, 9, "--device", device).out)
    assert resumed["nash_conv"] == pytest.approx(direct["nash_conv"])
    assert resumed["device"] == direct["device"] == device


class Stubborn:
    def __init__(self, strategy_set):
        self.next_strategy = strategy_set.center

    def observe_utility(self, utility):
        pass


@pytest.mark.parametrize(
    ("make", "agent", "cause"),
    [
        (lambda: "kuhn_poker", Stubborn, "Stubborn cannot run on .* Write it as an lrl.Rule"),
        (lambda: "kuhn_poker", lrl.on_numpy("cfr"), "on_numpy keeps"),
        (lambda: "kuhn_poker", "lrl-oftrl:solver=frank-wolfe", "frank-wolfe cannot run on"),
        (lambda: "cournot", "lrl-oftrl", "cannot run on .* game trees"),
        (
            lambda: lrl.sequence_form_game(
                [lrl.Treeplex.simplex(2), lrl.Treeplex.simplex(3)], aslinearoperator(TABLES[0])
            ),
            "cfr",
            "Python code",
        ),
        (
            lambda: lrl.sequence_form_game(
                [lrl.Treeplex(range(0, 202, 2), [2] * 101)] * 2, np.eye(203)
            ),
            "cfr",
            "101 moves",
        ),
    ],
)
def test_what_cannot_run_there_is_refused_before_any_round(device, make, agent, cause):
    with pytest.raises(lrl.InputError, match=cause):
        lrl.Run(make(), agent, device=device)


def test_a_missing_extra_or_gpu_is_named(monkeypatch):
    with pytest.raises(lrl.InputError, match="Did you mean 'gpu'"):
        lrl.train("kuhn_poker", device="gpus")
    for name in ("gpu:999", "cuda:999"):
        with pytest.raises(lrl.InputError, match=r"JAX finds no GPU|There is no gpu:999"):
            lrl.train("kuhn_poker", device=name)
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(lrl.InputError, match=r"needs JAX.*lrl-agents\[gpu\]"):
        lrl.train("kuhn_poker", device="gpu")


def test_too_little_memory_is_named(device, monkeypatch):
    with pytest.raises(lrl.InputError, match="too little memory"), Device(device).in_use():
        jax.numpy.zeros(2**50).block_until_ready()
    with pytest.raises(lrl.InputError, match="too little memory"), Device(device).in_use():
        raise ValueError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes.")
    monkeypatch.setattr(Device, "_free_memory", lambda self: 1000)
    with pytest.raises(lrl.InputError, match="too little memory: this run needs"):
        lrl.Run("kuhn_poker", device=device)
