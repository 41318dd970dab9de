"""Runs every kernel as plain Python, where NumPy checks each index, beside its machine code."""

import ctypes
import importlib
import pkgutil
import sys
import threading

import networkx as nx
import numpy as np
import pytest

import lrl_agents as lrl
import lrl_envs
from lrl_agents._runtime import bind, routine, threads
from lrl_agents._runtime.kernel import ENTRY_POINT, FAST_MATH
from lrl_agents._runtime.vectors import fill


class Bounded(np.ndarray):
    """Machine code does not wrap a negative index round, so that is an error here too."""

    def __getitem__(self, index):
        assert index >= 0
        return super().__getitem__(index)

    def __setitem__(self, index, value):
        assert index >= 0
        super().__setitem__(index, value)


def as_a_kernel_sees(value):
    if isinstance(value, list):
        return [each.handle for each in value], len(value)
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(as_a_kernel_sees, value))
    if isinstance(value, np.ndarray):
        return value.reshape(-1).view(Bounded)
    return value.handle if isinstance(value, routine.Routine) else value


def interpret_kernels(monkeypatch, seen):
    build = routine.Routine.__init__

    def build_interpreted(self, code, words, owners, compiled):
        if callable(code):
            function, arguments = code, as_a_kernel_sees(owners[0])

            def enter(handle):
                sys.setprofile(lambda frame, *_: seen.add(frame.f_code))
                try:
                    with np.errstate(all="ignore"):
                        return function(*arguments) or 0
                except BaseException as error:
                    routine._pending.error = error
                    return routine._PYTHON_RAISED

            self.entry = ENTRY_POINT(enter)
            code = ctypes.cast(self.entry, ctypes.c_void_p).value
        build(self, code, words, owners, compiled)

    monkeypatch.setattr(routine, "entry_point", lambda function, shape: function)
    monkeypatch.setattr(routine.Routine, "__init__", build_interpreted)


def play_everything():
    rng, roads = np.random.default_rng(0), nx.cycle_graph(4)
    nx.set_edge_attributes(roads, [1, 2], "latency")
    table, matrix = rng.normal(size=(3, 2, 3, 4)), rng.normal(size=(3, 4))
    wide = rng.normal(size=(2, 257, 259))
    on_any_set = ["lrl-oftrl", "ogda", "lrl-oftrl:eta=1", "lrl-oftrl:eta=1,solver=prox-newton"]
    runs = [
        (lrl.normal_form_game(table), ["bm-oftrl", "cfr"]),
        (lrl.normal_form_game([matrix + 1e9, -matrix]), ["cfr"]),
        (lrl.normal_form_game([matrix, -matrix]), ["cfr"]),
        (lrl.normal_form_game([wide[0, :65, :65], -wide[0, :65, :65]]), ["cfr"]),
        (lrl.normal_form_game(wide), ["cfr"]),
        (lrl.ConvexGame([lrl.Simplex(3)], lambda player, x: 1e9 - x[0] * [1, 2, 3]), ["cfr"]),
        ("kuhn_poker(players=3)", on_any_set),
        ("kuhn(ranks=9)", ["cfr"]),
        ("liars_dice(dice_sides=2)", ["cfr"]),
        ("kuhn(players=3)", ["cfr"]),
        ("random_polymatrix(players=4,neighbors=2)", ["cfr"]),
        ("cournot(firms=3)", on_any_set),
        (lrl.Routing(roads, [(0, 2, 1), (1, 3, 2)]), on_any_set),
    ]
    results = [
        lrl.train(game, agent, 3, track=["path_length"], threads=1).summary()
        for game, agents in runs
        for agent in agents
    ]
    numbers = [np.append(each["regret"], each["nash_conv"]) for each in results]
    kept = lrl.train("kuhn_poker", "cfr", 3, track=["joint_distribution"], threads=1)
    numbers.append(kept.correlation_device().values)
    spot = lrl.holdem("KsQd7h7c3s", 1, 0.1, range0="AA,22", range1="JJ")
    numbers.append(lrl.solve(spot, until=1.0).values / 1e3)  # It works in single precision.
    agent = lrl.Agent("kuhn_poker", 0, "cfr", batch=1)
    pool = lrl_envs.Pool(["uniform", lambda seen: seen["action_mask"] / 2])
    env = lrl_envs.vector_env("kuhn_poker", pool, 6, player_id="random")
    env.reset(seed=0)
    numbers += [env.step([0, 1] * 3)[0]["observation"].ravel() for _ in range(3)]
    agent.learn_from([[1]], [[0.5]], [1.0])
    default = lrl.Agent("kuhn_poker", 0)
    default.learn_from([[1], [2]], [[0.5], [0.5]], [1.0, -1.0])
    numbers.append(default.sampling()[0])

    numbers.append(lrl.train_batch([matrix], "cfr", 3, threads=1).regret[0])
    large, best = lrl.Treeplex([0] * 5000, [2] * 5000), np.zeros(1)
    large.bind_best_value(rng.normal(size=large.dimension), best, threads.ThreadTeam(2))()
    triangle = lrl.Polytope([[1, 1]], [1], low=0).standard
    numbers += [best, [triangle.contains(triangle.center())]]

    out, team = np.zeros(2), threads.ThreadTeam(2)
    shared = team.share([bind(fill, out, 1.0, at, at + 1) for at in (0, 1)])
    shared()  # Alone, since atomics that Python plays are not atomic.
    with team.at_work():
        threading.Event().wait(0.01)
    return np.concatenate([*numbers, agent.learner.played, out])


def test_every_kernel_stays_in_bounds_and_agrees_with_its_machine_code(monkeypatch):
    for module in pkgutil.walk_packages(lrl.__path__, "lrl_agents."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    expected, seen = play_everything(), set()
    interpret_kernels(monkeypatch, seen)
    try:
        assert play_everything() == pytest.approx(expected, abs=1e-7)
    finally:
        sys.setprofile(None)
    ours = [each for each in FAST_MATH if each.__module__.startswith("lrl_agents")]
    assert not " ".join(each.__name__ for each in ours if each.__code__ not in seen)
