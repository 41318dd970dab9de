import copy
import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrl_agents as lrl
from support import pure_strategies, random_treeplex

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds)
def test_best_response_is_the_best_pure_strategy(rng):
    tree = random_treeplex(rng)
    utility = rng.integers(-2, 3, tree.dimension).astype(float)  # Small integers make ties.
    response = tree.best_response(utility)
    assert tree.violation(response) == 0
    assert utility @ response == (pure_strategies(tree) @ utility).max()


@given(seeds)
def test_behavior_and_sequence_form_convert_both_ways(rng):
    tree = random_treeplex(rng)
    behavior = np.ones(tree.dimension)
    for infoset, width in enumerate(tree.widths):
        behavior[tree.sequences(infoset)] = rng.dirichlet(np.ones(width))
    strategy = tree.sequence_form(behavior)
    assert tree.constraints() @ strategy == pytest.approx(np.eye(1, tree.num_infosets + 1)[0])
    assert tree.normalize(strategy) == pytest.approx(behavior)


def test_an_unreached_infoset_is_uniform():
    tree = lrl.Treeplex([0, 1], [2, 3])
    behavior = tree.normalize(tree.from_declared([1, 0, 1, 0, 0, 0]))
    assert behavior[tree.sequences(1)] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("seed", range(8))
def test_newton_steps_match_cvxpy(seed):
    rng = np.random.default_rng(seed)
    tree = random_treeplex(rng, infosets=10)
    solver = tree.newton()
    change, weights, total = np.zeros((3, tree.dimension))
    state = solver.start
    lambdas = []
    for pull in (0, -300, 400):  # Off the cap on λ, and back to it.
        change[:], weights[:] = (
            5 * rng.normal(size=tree.dimension),
            rng.uniform(0.2, 3, tree.dimension),
        )
        change[0] += pull
        total += change
        state = solver.step(state, change, weights, 1e-10)
        y = cp.Variable(tree.dimension)
        constraints = [tree.constraints()[1:] @ y == 0, y[0] <= 1]
        cp.Problem(cp.Maximize(total @ y + weights @ cp.log(y)), constraints).solve(
            cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11
        )
        assert state.point == pytest.approx(y.value, abs=2e-5)
        lambdas.append(state.point[0])
    assert lambdas[1] < 0.9
    assert lambdas[2] == pytest.approx(1)


def test_a_step_that_cannot_converge_raises():
    solver = lrl.Treeplex.simplex(2).newton()
    with pytest.raises(lrl.ConvergenceError), np.errstate(all="ignore"):
        solver.step(solver.start, np.array([0, np.inf, 0]), np.ones(3), 1e-10)
    with pytest.raises(lrl.ConvergenceError):
        lrl.make_learner("lrl-oftrl:eta=1e300", lrl.Simplex(2)).observe_utility([1e300, 0])


@pytest.mark.parametrize(
    ("parents", "widths", "message"),
    [
        ([1], [2], "declared before"),
        ([0], [0], "at least one action"),
        ([0, 0], [2], "same length"),
        ([0.5], [2], "whole numbers"),
    ],
)
def test_a_malformed_treeplex_is_refused(parents, widths, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.Treeplex(parents, widths)


@given(seeds)
def test_the_stored_order_changes_nothing_in_declared_order(rng):
    tree = random_treeplex(rng)
    order = rng.permutation(tree.num_infosets)
    other = copy.deepcopy(lrl.Treeplex(tree.parents, tree.widths, order))
    utility = rng.normal(size=tree.dimension)
    ours, theirs = (
        each.sequence_form(each.softmax(each.from_declared(utility)))[each.declared_order]
        for each in (tree, other)
    )
    assert ours == pytest.approx(theirs)
    for before, after in itertools.combinations(order, 2):
        if (tree.parents[before], tree.widths[before]) == (tree.parents[after], tree.widths[after]):
            assert other.sequences(before)[0] < other.sequences(after)[0]


@pytest.mark.parametrize("order", [[0], [0, 0], [0, 2], [-1, 0], [0.0, 1.0], [[0, 1]]])
def test_an_order_lists_each_infoset_once(order):
    with pytest.raises(lrl.InputError, match="each infoset's number once"):
        lrl.Treeplex([0, 0], [2, 2], order)
