"""The passes and the payoff operators on a device, against the compiled ones."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.sparse import random_array

import lrl_agents as lrl
from lrl_agents._runtime.device.backend import Jax
from lrl_agents._runtime.device.function import Device
from lrl_agents._runtime.device.row_sums import RowSums, as_indices
from lrl_agents._runtime.rules.vocabulary import NumPy, running_on, when
from lrl_agents.sets.tree_proximal import proximal_step
from rule_support import operations
from support import game, public_treeplex, random_treeplex


def run_on(device, function, *arrays):
    return Device(device).compiled(function, *arrays)(*arrays)


@pytest.mark.parametrize("terms", [0, 1, 300])
def test_row_sums_match_bincount(device, layout, terms):
    rng = np.random.default_rng(terms)
    rows, values = rng.geometric(0.2, terms).clip(max=39), rng.normal(size=terms)
    found = run_on(device, RowSums(rows, 40), values)
    assert np.asarray(found) == pytest.approx(np.bincount(rows, values, 40), abs=1e-13)


@pytest.mark.parametrize("seed", range(3))
def test_every_pass_matches_the_compiled_one(device, layout, seed):
    rng = np.random.default_rng(seed)
    tree = [random_treeplex(rng, 25, 6), public_treeplex(rng, 7, 5), lrl.Treeplex([], [])][seed]
    u, b = rng.normal(size=tree.dimension), tree.normalize(rng.random(tree.dimension))

    def passes(u, b):
        of_one = tree.softmax, tree.best_response, tree.sum_actions, tree.at_parent, tree.project
        both = tree.advantages(b, u), tree.lifted_utility(b, u), tree.sequence_form(b)
        return (*both, *(each(u) for each in of_one))

    found, status = run_on(device, lambda *arrays: Jax().call(passes, *arrays), u, b)
    assert status == 0
    assert np.array(found) == pytest.approx(np.array(passes(u, b)), abs=1e-12)


def test_the_whole_vocabulary_follows_numpy(device):
    rng = np.random.default_rng(0)
    tree = random_treeplex(rng, 7, 4)
    a, b, plain = rng.normal(size=(3, tree.dimension))

    def with_a_changed_constant(a, b, x):
        factors = plain.copy()
        first = a * factors
        factors[1:] = 2
        return first + b * factors

    def through_a_slice(a, b, x):
        rest = (a := a.copy())[1:]
        rest += b[:-1]
        a[plain > 0] = x
        return a

    functions = [
        *operations(tree),
        with_a_changed_constant,
        through_a_slice,
        lambda a, b, x: np.sign(a) + a // b + np.logaddexp(a, b) + abs(a) ** x + np.hypot(a, b),
        lambda a, b, x: when(x > 0, lambda c: c + tree.sum_actions(b) / b.max(), a) + b,
    ]

    def everything(a, b, x):
        return tuple(each(a.copy(), b.copy(), x) for each in functions)

    found, _ = run_on(device, lambda *arrays: Jax().call(everything, *arrays), a, b, np.array(0.3))
    with running_on(NumPy()):
        assert np.array(found) == pytest.approx(np.array(everything(a, b, 0.3)), abs=1e-12)


def test_a_computed_vector_has_an_entry_that_equals_its_maximum(device):
    """It need not, if a GPU computes the vector twice and rounds differently."""
    rng = np.random.default_rng(0)
    tree = lrl.Treeplex([0] * 500, [40] * 500)

    def choices(a, b, c):
        scores = a * b + c * np.tanh(a)
        return (scores == scores.max()).sum(), tree.best_response(b * c + a * np.exp(b)).sum()

    arrays = rng.normal(size=(3, tree.dimension))
    found = run_on(device, lambda *x: Jax().call(choices, *x)[0], *arrays)
    assert np.array(found).tolist() == [1, 501]


def test_equal_constants_are_held_once_and_views_are_told_apart(device):
    table, x = tables(11, 11), np.ones(11)
    views = table, table.T, table[::-1], table.copy()
    products = [Device(device).compiled(partial(jnp.dot, view), x) for view in views]
    assert np.array([each(x) for each in products]) == pytest.approx(np.array(views) @ x)
    assert sum(each.shape == table.shape for each in jax.live_arrays()) == 3


def test_an_index_never_wraps_around():
    with pytest.raises(lrl.InputError, match="at most 2,147,483,647 entries"):
        as_indices([0, 2**31])


@pytest.mark.parametrize("lifted", [False, True])
def test_the_proximal_step_by_passes_matches_the_exact_oracle(lifted):
    rng = np.random.default_rng(0)
    for _ in range(150):
        tree = random_treeplex(rng, rng.integers(1, 40))
        size = tree.dimension
        corner = tree.best_response(rng.normal(size=size))
        point = (
            corner if rng.random() < 0.3 else tree.sequence_form(tree.normalize(rng.random(size)))
        )
        curvature = 10 ** (rng.choice([0, 2]) * rng.normal(size=size))
        slope = (
            curvature
            * rng.normal(size=size).round(rng.choice([0, 9]))
            * 10.0 ** rng.integers(-9, 3)
        )
        exact, _ = tree.model_step(point, curvature, slope, lifted, ())
        assert proximal_step(tree, lifted, point, curvature, slope) == pytest.approx(
            exact, abs=1e-7
        )


@pytest.mark.parametrize("name", ["leduc_poker", "liars_dice(dice_sides=3)"])
def test_the_proximal_step_ends_among_the_ties_of_real_play(name, monkeypatch):
    steps = 1, 3
    expected = [lrl.train(game(name), f"ogda:eta={eta}", 300).regret for eta in steps]
    monkeypatch.setattr("lrl_agents.sets.treeplex.has_kernels", lambda: False)
    afresh = lrl.load_game(name)  # A tree remembers its compiled rules.
    found = [lrl.train(afresh, f"ogda:eta={eta}", 300).regret for eta in steps]
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-8)
    # So long a step magnifies rounding, and the two oracles part. It must still end.
    assert lrl.train(afresh, "ogda:eta=1e4", 300).rounds == 300


def tables(*shape):
    return np.random.default_rng(0).normal(size=shape)


def tree_game(payoffs):
    trees = [random_treeplex(np.random.default_rng(seed)) for seed in range(2)]
    return lrl.sequence_form_game(trees, payoffs(*(tree.dimension for tree in trees)))


GAMES = {
    "sparse": lambda: game("kuhn_poker(players=3)"),
    "a sparse matrix": lambda: tree_game(lambda *shape: random_array(shape, density=0.2, rng=0)),
    "a dense matrix": lambda: tree_game(tables),
    "three tables": lambda: lrl.normal_form_game(tables(3, 2, 4, 3) + 1e6),
    "showdowns": lambda: game("leduc(ranks=4)"),
    "three hands": lambda: game("kuhn(players=3,ranks=5)"),
    "three with a board": lambda: game("leduc(players=3,ranks=2)"),
    "dice": lambda: game("liars_dice(dice_sides=3)"),
    "a river": lambda: lrl.holdem("KsQd7h7c3s", 100, 300, 1, 1, "99,AK,JTs:0.5", "KQ,A5s-A2s,88+"),
    "a turn": lambda: lrl.holdem("KsQd7h7c", 100, 100, 0.5, 1, "99,AKs,JTs:0.5", "KQs,99+"),
}


@pytest.mark.parametrize("name", GAMES)
def test_every_operator_gives_the_compiled_utilities(device, layout, name):
    compiled, rng = GAMES[name](), np.random.default_rng(1)
    x = [t.sequence_form(t.normalize(rng.random(t.dimension))) for t in compiled.treeplexes]
    functions = [compiled.operator.on_device(player) for player in compiled.players]
    found = run_on(device, lambda x: [utility(x) for utility in functions], x)
    expected = compiled.meter.utilities(np.concatenate(x))
    assert np.concatenate(found) == pytest.approx(expected, abs=1e-13 * abs(expected).max())
