"""Sets that are tiny, huge, deep or far from the origin, and weights of any size."""

import itertools
from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.rules.program import CompiledFunction

KINDS = {
    "box": lrl.Box,
    "polytope": lambda low, high: lrl.Polytope(np.eye(2), high, low=low),
    "oracle": lambda low, high: lrl.OracleSet(2, linear=lambda u: np.where(u > 0, high, low)),
    "product": lambda low, high: lrl.Product(*map(lrl.Box, low, high)),
}
PLACES = [
    ([0, 0], [1e-9, 1e-9]),
    ([0, 0], [1e9, 1e9]),
    ([0, 0], [1e-3, 1e6]),
    ([1e7, 1e7], [1, 1]),
    ([-1e7, 0], [1, 1]),
]


@pytest.mark.parametrize(("low", "width"), PLACES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_point_is_judged_by_each_coordinates_own_extent(kind, low, width):
    low, width = np.array(low, float), np.array(width, float)
    shape = KINDS[kind](low, low + width)
    for share in (-1e-8, 1 + 1e-8):
        shape.checked("The point", low + width * [share, 0.5])
    for share in (-0.01, 1.01):
        with pytest.raises(lrl.InputError, match="not in"):
            shape.checked("The point", low + width * [share, 0.5])


def test_a_negative_quantity_is_refused_in_a_tiny_market():
    with pytest.raises(lrl.InputError, match="not in"):
        lrl.evaluate(lrl.LinearCournot(capacity=1e-9), [[-1e-9], [0]])


def test_single_precision_is_allowed_for():
    lrl.Box(100.1, 100.2).checked("The point", np.float32([100.1]))
    lrl.Simplex(3).checked("The point", np.full(3, 1 / 3, np.float32).tolist())


@pytest.mark.parametrize(("low", "width"), PLACES)
def test_the_checks_bite_at_any_size_and_place(low, width):
    low, width = np.array(low, float), np.array(width, float)
    lrl.check_set(KINDS["oracle"](low, low + width))
    # It is right along the axes, and otherwise wrong in the first coordinate.
    careless = lrl.OracleSet(
        2, linear=lambda u: low + width * ((u > 0) ^ np.array([u.all(), False]))
    )
    with pytest.raises(lrl.InputError, match="does not maximise"):
        lrl.check_set(careless)
    with pytest.raises(lrl.InputError, match="does not learn"):
        lrl.check_learner("uniform", lrl.Box(low, low + width), rounds=10)


@pytest.mark.parametrize("lure", [0, 1])
def test_the_projection_onto_a_deep_chain_matches_a_qp_solver(lure):
    chain = lrl.Treeplex([0, *range(1, 599, 2)], [2] * 300)
    utility = np.random.default_rng(0).normal(size=chain.dimension)
    utility[chain.declared_order[1::2]] += lure
    learner = lrl.make_learner("ogda:eta=1,optimistic=false", chain)
    x, target = cp.Variable(chain.dimension, nonneg=True), learner.next_strategy() + utility
    rows = chain.constraints() @ x == np.eye(1, 301)[0]
    cp.Problem(cp.Minimize(cp.sum_squares(x - target)), [rows]).solve(cp.CLARABEL)
    learner.observe_utility(utility)
    assert learner.next_strategy() == pytest.approx(x.value, abs=1e-3)


@pytest.mark.parametrize("span", [4, 12])
@pytest.mark.parametrize("seed", range(6))
def test_the_polytope_step_takes_any_positive_weights(seed, span):
    rng = np.random.default_rng(seed)
    standard = [
        lrl.Polytope(list(itertools.product([-1, 1], repeat=3)), np.ones(8)),
        lrl.Polytope(rng.integers(0, 2, (8, 4)), np.ones(8), low=0, high=1),
    ][seed % 2].standard
    solver, unit = standard.newton(), 10.0 ** rng.integers(-20, 20)
    change, weights = np.zeros((2, standard.dimension))
    state = solver.start
    step = CompiledFunction(partial(solver.step, tolerance=0.3), state, change, weights)
    for _ in range(50):
        change[:] = unit * rng.integers(-3, 4, len(change))
        weights[:] = unit * 10.0 ** rng.uniform(-span, 0, len(change))
        state = step(state, change, weights)
        assert standard.violation(solver.point(state) / state.point[0]) < 1e-6
