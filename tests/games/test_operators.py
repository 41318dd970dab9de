"""Dense arrays, sparse matrices and linear operators, beside NumPy and beside each other."""

import pickle
import string
import tracemalloc

import numpy as np
import pyspiel
import pytest
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import lrl_agents as lrl
from support import game, random_treeplex

RPS = np.array([[0.0, -1, 2], [1, 0, -1], [-1, 1, 0]])
every_form = pytest.mark.parametrize("form", [np.array, sparse.coo_matrix, aslinearoperator])


def declared_matrices(compiled):
    table, trees = compiled.payoffs, compiled.treeplexes
    matrices = np.zeros((2, *(tree.dimension for tree in trees)))
    matrices[:, *table.sequences.T] = table.payoffs.T
    return matrices[:, trees[0].declared_order][:, :, trees[1].declared_order]


@pytest.mark.parametrize(
    "shape",
    [(4,), (1, 1), (3, 40), (301, 500), (2, 70_000), (70_000, 2), (50, 41, 37), (2, 3, 1, 4, 2)],
)
def test_dense_utilities_are_numpys(shape):
    rng, axes = np.random.default_rng(0), string.ascii_lowercase[: len(shape)]
    tables = rng.normal(size=(len(shape), *shape))
    x = [rng.dirichlet(np.ones(size)) for size in shape]
    for payoffs in [tables, [tables[0], -tables[0]]][: 1 + (len(shape) == 2)]:
        for player, utility in enumerate(lrl.normal_form_game(payoffs).utilities(x)):
            others = [axis for axis in axes if axis != axes[player]]
            formula = f"{','.join([axes, *others])}->{axes[player]}"
            expected = np.einsum(formula, payoffs[player], *x[:player], *x[player + 1 :])
            assert np.allclose(utility, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("alternate", [False, True])
def test_threads_change_no_result(alternate):
    compiled = lrl.normal_form_game(np.random.default_rng(0).normal(size=(700, 600)))
    one, three = (lrl.train(compiled, "cfr+", 30, alternate=alternate, threads=n) for n in (1, 3))
    assert one.compiled
    assert np.array_equal(one.history["regret"], three.history["regret"])
    x, y = (each[1:] for each in one.average_policy().behaviors)
    matrix = np.random.default_rng(0).normal(size=(700, 600))
    assert one.nash_conv == pytest.approx((matrix @ y).max() - (x @ matrix).min())


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_zero_sum_game_keeps_one_matrix_of_its_own(pair, offset):
    matrix = np.random.default_rng(0).normal(size=(1000, 1200)) + offset
    payoffs, trees = [matrix, -matrix] if pair else matrix, map(lrl.Treeplex.simplex, (999, 1199))
    builders = [lrl.normal_form_game, lambda given: lrl.sequence_form_game([*trees], given)]
    for build in builders[: 1 if offset else 2]:  # In sequence form an offset costs copies.
        tracemalloc.start()
        compiled = build(payoffs)
        assert compiled.fingerprint
        assert (compiled.operator.centered is not None) == bool(offset)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.3 * matrix.nbytes
    compiled, first = lrl.normal_form_game(payoffs), matrix[0, 0]
    matrix[0, 0] = 7
    assert compiled.payoffs.payoffs[0, 0] == first


@every_form
@pytest.mark.parametrize("alternate", [False, True])
def test_kuhn_poker_from_its_matrix(form, alternate, tmp_path):
    kuhn = game("kuhn_poker")
    compiled = lrl.sequence_form_game(kuhn.treeplexes, form(declared_matrices(kuhn)[0]))
    run, expected = (
        lrl.train(each, "cfr+", until=1e-2, alternate=alternate) for each in (compiled, kuhn)
    )
    assert run.rounds == expected.rounds
    for name in ("regret", "values", "mean_payoff", "nash_conv"):
        assert getattr(run, name) == pytest.approx(getattr(expected, name), abs=1e-10)
    assert lrl.solve(compiled).values == pytest.approx([-1 / 18, 1 / 18])
    assert len(run.average_policy().table()) == 12

    run.save(tmp_path)
    if form is aslinearoperator:
        with pytest.raises(lrl.InputError, match="game="):
            lrl.load_run(tmp_path)
        other = lrl.sequence_form_game(kuhn.treeplexes, form(declared_matrices(kuhn)[0] * 1.001))
        with pytest.raises(lrl.InputError, match="different game"):
            lrl.load_run(tmp_path, other)
    else:
        assert compiled.fingerprint == kuhn.fingerprint
        policy = pickle.loads(pickle.dumps(run.average_policy()))
        assert lrl.evaluate(compiled, policy).nash_conv == pytest.approx(run.nash_conv)
        lrl.check_game(compiled, trials=3)
    again = lrl.load_run(tmp_path, compiled if form is aslinearoperator else None)
    assert np.array_equal(again.advance(20).regret, run.advance(20).regret)


@every_form
@pytest.mark.parametrize("seed", range(3))
def test_a_pair_is_indexed_in_declared_order(form, seed):
    rng = np.random.default_rng(seed)
    trees = random_treeplex(rng), random_treeplex(rng)
    shape = 2, trees[0].dimension, trees[1].dimension
    first, second = rng.normal(size=shape) * (rng.random(shape) < 0.3)
    compiled = lrl.sequence_form_game(trees, (form(first), form(second)))
    assert compiled.constant_sum is None
    assert np.array_equal(declared_matrices(compiled), [first, second])
    run = lrl.train(compiled, "cfr+", 20)
    pairs = zip(trees, run.average_strategies(), strict=True)
    x, y = (strategy[tree.declared_order] for tree, strategy in pairs)
    assert run.values == pytest.approx([x @ first @ y, x @ second @ y])


@every_form
def test_matrix_games_take_and_give_probability_vectors(form):
    compiled = lrl.sequence_form_game([lrl.Simplex(3), lrl.Simplex(3)], form(RPS))
    x, y = lrl.solve(compiled).strategies
    assert RPS @ y == pytest.approx(np.full(3, 1 / 12))
    assert compiled.utilities([x, y])[1] == pytest.approx(-x @ RPS)
    assert lrl.evaluate(compiled, [[1, *x], y]).values[0] == pytest.approx(1 / 12)
    with pytest.raises(lrl.InputError, match=r"shape \(3,\)"):
        lrl.evaluate(compiled, [x, [0.5, 0.5]])


def test_a_large_game_keeps_its_costly_tables_only_when_asked():
    small, large = (lrl.normal_form_game(np.eye(size)) for size in (256, 400))
    assert lrl.Run(small).tracked == ["swap_regret", "joint_distribution"]
    assert lrl.Run(large).tracked == []
    assert lrl.Run(large, track=["swap_regret"]).tracked == ["swap_regret"]


def test_which_games_are_matrix_games():
    created = lrl.load_game(pyspiel.create_matrix_game(RPS.tolist(), (-RPS).tolist()))
    for compiled in (created, game("matrix_rps"), game("random_polymatrix(players=5)")):
        assert len(lrl.evaluate(compiled, [[1, 0, 0]] * compiled.num_players).gains)
    assert [len(x) for x in lrl.solve(game("kuhn_poker")).strategies] == [13, 13]


def test_a_sparse_matrix_may_be_empty_and_is_copied():
    matrix, sets = sparse.csr_array(np.diag([1.0, 2, 2])), [lrl.Simplex(3)] * 2
    compiled = lrl.sequence_form_game(sets, matrix)
    matrix.data[:] = 0
    assert lrl.solve(compiled).values[0] == pytest.approx(0.5)
    assert lrl.train(lrl.sequence_form_game(sets, sparse.csr_array((3, 3))), rounds=5).gap == 0


def test_until_is_refused_where_rounding_would_meet_it():
    compiled = lrl.sequence_form_game([lrl.Simplex(3)] * 2, aslinearoperator(RPS + 1e9))
    with pytest.raises(lrl.InputError, match="rounding hides"):
        lrl.train(compiled, until=1e-9)
    x, y = lrl.train(compiled, "pcfr+", until=1e-4, alternate=True).average_policy().behaviors
    assert (RPS @ y[1:]).max() - (x[1:] @ RPS).min() < 2.01e-4


def operator(size, rmatvec):
    sets = [lrl.Simplex(size)] * 2
    return lrl.sequence_form_game(sets, LinearOperator((size, size), np.cumsum, rmatvec))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lrl.sequence_form_game([lrl.Treeplex.simplex(3)] * 2, RPS), "empty one included"),
        (lambda: lrl.sequence_form_game([lrl.Simplex(3)], RPS), "two Treeplexes"),
        (lambda: lrl.sequence_form_game([lrl.Simplex(3)] * 2, [RPS] * 3), "or a pair"),
        (lambda: lrl.sequence_form_game([lrl.Simplex(3)] * 2, RPS * 1j), "real"),
        (lambda: lrl.normal_form_game(RPS * np.nan), "not finite"),
        (lambda: lrl.normal_form_game([RPS, RPS[:2]]), "one shape"),
        (lambda: operator(3, None), "rmatvec"),
        (lambda: operator(3, np.cumsum), "not the transpose"),
        (lambda: lrl.solve(operator(5000, lambda x: np.cumsum(x[::-1])[::-1])), "16,777,216"),
    ],
)
def test_faults_are_named(build, message):
    with pytest.raises(lrl.InputError, match=message):
        build()
