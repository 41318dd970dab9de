"""Random functions of the whole vocabulary, compiled, against the same source on NumPy."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.rules import walk
from lrl_agents._runtime.rules.program import CompiledFunction, Program
from lrl_agents._runtime.rules.vocabulary import NumPy, running_on, when
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents.learners.cfr import CFR, State
from rule_support import operations
from support import public_treeplex, pure_strategies, random_treeplex


def random_function(rng, tree, seed):
    choices = operations(tree)
    script = rng.integers(1000, size=(7, 4))

    def function(values):
        vectors, x = [values[name] for name in "abcu"], values["x"]
        for operation, first, second, squash in script:
            a, b = vectors[first % len(vectors)], vectors[-1 - second % 3]
            result = choices[operation % len(choices)](a, b, x)
            vectors.append(np.tanh(result) if squash % 2 else result)
            x = np.tanh(vectors[-1].sum()) if squash % 5 == 0 else x
        others = {"b": script[0, 1], "c": seed, "d": script[1, 1]}
        return {"a": vectors[-1], "x": x} | {name: vectors[k % 11] for name, k in others.items()}

    return function


def some_tree(rng, kind):
    if kind % 2:
        return public_treeplex(rng, 30, [7, 37][kind // 2 % 2], 5)
    return random_treeplex(rng, [4, 300][kind // 2 % 2], 5)


@pytest.mark.parametrize("seed", range(32))
def test_random_functions_overwrite_their_state_correctly(seed, monkeypatch):
    if seed % 8 > 3:
        monkeypatch.setattr(walk, "_LEAST_PART", 100)
        monkeypatch.setattr(walk, "_TOP_SHARE", 0.1)
    rng = np.random.default_rng(seed)
    tree = some_tree(rng, seed)
    function = random_function(rng, tree, seed)

    # Each array lies between two fences, which any stray write would change.
    memory = rng.normal(size=(11, tree.dimension))
    arrays = dict(zip("abcud", memory[1::2], strict=True)) | {"x": np.array(0.3)}
    expected, fences = {name: each.copy()[()] for name, each in arrays.items()}, memory[::2].copy()
    program = Program(function, {name: arrays[name].shape for name in "abcux"}, "abcx")
    step = program.bind(arrays, team := ThreadTeam(2))
    for _ in range(2):
        with team.at_work():
            step()
        with running_on(NumPy()):
            expected |= function(expected)
        for name, array in arrays.items():
            assert array == pytest.approx(expected[name], rel=1e-7, abs=1e-9), name
    assert np.array_equal(memory[::2], fences)


@pytest.mark.parametrize("seed", range(100, 108))
def test_each_game_of_a_batch_goes_its_own_way(seed):
    rng = np.random.default_rng(seed)
    tree = random_treeplex(rng, 4, 5) if seed % 2 else lrl.Treeplex.simplex(1 + seed % 12)
    function = random_function(rng, tree, seed)
    arrays = {name: rng.normal(size=(tree.dimension, 4)) for name in "abcud"}
    arrays["x"] = rng.normal(size=4)
    with running_on(NumPy()):
        games = [{name: each.T[game].copy() for name, each in arrays.items()} for game in range(4)]
        expected = [function(game) for game in games]
    Program(function, {n: arrays[n].shape[:-1] for n in "abcux"}, "abcx", games=4).bind(arrays)()
    for name in "abcdx":
        wanted = np.array([game[name] for game in expected])
        assert pytest.approx(wanted, rel=1e-7, abs=1e-9) == arrays[name].T, name


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_sums_up_the_tree_keep_their_order_however_it_is_cut(kind, monkeypatch):
    monkeypatch.setattr(walk, "_LEAST_PART", 100)
    monkeypatch.setattr(walk, "_TOP_SHARE", 0.1)
    rng = np.random.default_rng(kind)
    tree = some_tree(rng, kind)
    assert tree.groups.walk.parts > 1
    utility = rng.normal(size=tree.dimension)
    best_values = partial(tree.fold_up, lambda values: (values.max(axis=0), values))
    for threads in (1, 2):
        found = tree.zeros()
        CompiledFunction(best_values, utility).bind(found, utility, team=ThreadTeam(threads))()
        assert np.array_equal(found, best_values(utility))


def test_cfr_needs_no_working_vector_and_a_skipped_step_copies_none():
    tree = public_treeplex(np.random.default_rng(0), 30, 100)
    rule, shape = CFR(), (tree.dimension,)

    def step(values):
        state = rule.update(tree, State(values["t"], values["r"], values["b"]), values["u"])
        state = when(state.rounds == 9, lambda s: s._replace(regret=s.regret / 2), state)
        return dict(zip("trb", state[:3], strict=True)) | {"x": rule.strategy(tree, state)}

    program = Program(step, {"t": (), "r": shape, "b": shape, "u": shape}, "trb")
    arrays = {name: np.zeros(shape) for name, shape in program.shapes.items()}
    tracemalloc.start()
    program.bind(arrays)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < arrays["u"].nbytes


SPECIAL = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e308, 709.7, 710, -745, -800]
ONE = "exp log log1p expm1 tanh sqrt floor ceil sign square log2 log10 isnan isfinite negative"
TWO = "maximum minimum power hypot fmod remainder floor_divide logaddexp less not_equal logical_or"


@pytest.mark.parametrize("name", f"{ONE} {TWO}".split())
def test_elementwise_functions_follow_numpy(name):
    rng, function = np.random.default_rng(0), getattr(np, name)
    x = np.concatenate(
        [
            rng.normal(size=99) * 200,
            np.exp(rng.normal(size=99) * 200),
            1 + rng.normal(size=99) / 1e6,
        ]
    )
    values = (
        [np.append(x, SPECIAL)] if function.nin == 1 else [rng.normal(size=99) * 5 for _ in "xy"]
    )
    if name in ("maximum", "minimum"):
        values[0][0] = values[1][1] = np.nan
    with np.errstate(all="ignore"):
        expected = function(*values)
    found = CompiledFunction(function, *values)(*values)
    np.testing.assert_allclose(found, expected, rtol=2e-15, atol=1e-15 * (function.nin - 1))


@pytest.mark.parametrize("seed", range(3))
def test_the_passes_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    tree = random_treeplex(rng)
    vertices, utility = pure_strategies(tree), rng.normal(size=tree.dimension)
    weights = np.exp(vertices @ utility)
    behavior = tree.softmax(utility)
    strategy = tree.sequence_form(behavior)
    assert strategy == pytest.approx(weights @ vertices / weights.sum())
    assert tree.log_partition(utility) == pytest.approx(np.log(weights.sum()))
    gains = vertices @ utility - strategy @ utility
    assert vertices @ tree.advantages(behavior, utility) == pytest.approx(gains)
    assert vertices @ tree.lifted_utility(strategy, utility) == pytest.approx(gains)


def test_a_pass_on_plain_arrays_checks_them():
    with pytest.raises(lrl.InputError, match="must have shape"):
        lrl.Treeplex.simplex(3).normalize(np.ones(3))
