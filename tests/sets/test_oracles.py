"""Every set's oracles and solvers against cvxpy, and against each other."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import lrl_agents as lrl
from support import game, random_treeplex

TIGHT = {"solver": cp.CLARABEL, "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


def random_polytope(rng, size=4):
    inside = rng.uniform(-1, 1, size)
    a_ub, a_eq = rng.normal(size=(7, size)), rng.normal(size=(1, size))
    a_eq = np.vstack([a_eq, 2 * a_eq])  # A redundant row.
    return lrl.Polytope(a_ub, a_ub @ inside + rng.uniform(0.1, 1, 7), a_eq, a_eq @ inside, -2, 3)


SETS = {
    "treeplex": random_treeplex,
    "box": lambda rng: lrl.Box([-1, 0.5, 0, 2, 0], [2, 3, 0, 2, rng.uniform(1, 2)]),
    "polytope": random_polytope,
    "flows": lambda rng: game("grid_routing(size=3)").strategy_sets[0],
    "product": lambda rng: lrl.Product(lrl.Simplex(2), lrl.Box(-1, 1), random_treeplex(rng, 3)),
}


def lifted(standard):
    """A cvxpy variable in the lifted set, and its constraints."""
    v = cp.Variable(standard.dimension)
    a_ub, b_ub, a_eq, b_eq, low, high = standard.linear_constraints()
    capped = np.flatnonzero(np.isfinite(high))
    rows = [v[0] >= 0, v[0] <= 1, v[1:] >= v[0] * low]
    rows += [v[1:][capped] <= v[0] * high[capped]] if len(capped) else []
    rows += [a_ub @ v[1:] <= v[0] * b_ub] if len(b_ub) else []
    return v, rows + ([a_eq @ v[1:] == v[0] * b_eq] if len(b_eq) else [])


@pytest.mark.parametrize("kind", SETS)
def test_proximal_oracles_match_a_qp_solver(kind):
    lambdas, zeros = [], 0
    for seed in range(24):
        rng = np.random.default_rng(seed)
        standard = SETS[kind](rng).standard
        center = rng.uniform(0.05, 1.5, standard.dimension)
        gradient = 3 * rng.normal(size=standard.dimension)
        gradient[0] += [-300, 0, 5, 1000][seed % 4]
        v, constraints = lifted(standard)
        objective = gradient @ v + cp.sum_squares(cp.multiply(v, 1 / center) - 1) / 2
        cp.Problem(cp.Minimize(objective), constraints).solve(**TIGHT)
        point = standard.proximal(gradient, center)
        assert point == pytest.approx(v.value, abs=1e-6)
        lambdas.append(point[0])
        zeros += point[0] > 0.01 and point.min() < 1e-9
    assert zeros
    assert min(lambdas) < 1e-9
    assert any(0.01 < each < 0.99 for each in lambdas)
    assert max(lambdas) == pytest.approx(1)


@pytest.mark.parametrize("solver", ["newton", "prox-newton", "frank-wolfe"])
@pytest.mark.parametrize("kind", SETS)
def test_each_solver_follows_algorithm_1(kind, solver):
    rng = np.random.default_rng(3)
    standard = SETS[kind](rng).standard
    learner = lrl.make_learner(f"lrl-oftrl:eta=2,solver={solver}", standard)
    total = last = np.zeros(standard.dimension)
    for t in range(40):
        if t % 13 == 0:
            v, constraints = lifted(standard)
            objective = 2 * (total + last) @ v + cp.sum(cp.log(v))
            cp.Problem(cp.Maximize(objective), constraints).solve(cp.CLARABEL)
            assert learner.lifted_point == pytest.approx(v.value, abs=2e-3)
        x = learner.next_strategy()
        utility = rng.normal(size=len(x))
        utility[0] = 0
        last = utility - np.eye(1, len(x))[0] * (utility @ x)
        total = total + last
        learner.observe_utility(utility)
    assert standard.violation(learner.next_strategy()) < 1e-8


@pytest.mark.parametrize(
    ("name", "eta", "rounds"),
    [
        ("kuhn_poker", 0.5, 200),
        ("kuhn_poker", 256, 50),
        ("cournot(firms=3)", 2, 200),
        ("braess", 5, 100),
        ("grid_routing(size=3)", 1, 60),
    ],
)
def test_the_three_solvers_give_one_trajectory(name, eta, rounds):
    newton, *others = (
        lrl.train(game(name), f"lrl-oftrl:eta={eta},solver={solver}", rounds)
        for solver in ("newton", "prox-newton", "frank-wolfe")
    )
    for other in others:
        assert other.history["regret"] == pytest.approx(newton.history["regret"], abs=1e-6)
        for ours, theirs in zip(other.learners, newton.learners, strict=True):
            assert ours.lifted_point == pytest.approx(theirs.lifted_point, abs=1e-6)


@pytest.mark.parametrize("kind", SETS)
def test_solvers_agree_where_lambda_is_below_one(kind):
    rng = np.random.default_rng(0)
    strategy_set = SETS[kind](rng)
    first, second = rng.normal(size=(2, strategy_set.dimension))
    points = []
    for solver in ("newton", "prox-newton", "frank-wolfe"):
        learner = lrl.make_learner(f"lrl-oftrl:eta=1,solver={solver}", strategy_set)
        for t in range(600):  # A slow cycle, which optimism follows better than any fixed point.
            learner.observe_utility(np.cos(t * np.pi / 6) * first + np.sin(t * np.pi / 6) * second)
        points.append(learner.lifted_point)
    assert points[0][0] < 0.9
    assert points[1] == pytest.approx(points[0], abs=1e-6)
    assert points[2] == pytest.approx(points[0], abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_log_barrier_on_a_polytope_matches_cvxpy(seed):
    rng = np.random.default_rng(seed)
    a = np.vstack([rng.normal(size=(6, 3)), np.eye(3), -np.ones((1, 3))])
    b = a @ rng.normal(size=3) - rng.uniform(0.5, 2, len(a))
    learner = lrl.make_learner("barrier-oftrl:eta=0.7", lrl.Polytope(-a, -b))  # a x ≥ b
    utilities = rng.normal(size=(5, 3))
    for utility in utilities:
        learner.observe_utility(utility)
    x = cp.Variable(3)
    objective = 0.7 * (utilities.sum(axis=0) + utilities[-1]) @ x + cp.sum(cp.log(a @ x - b))
    cp.Problem(cp.Maximize(objective)).solve(**TIGHT)
    assert learner.next_strategy() == pytest.approx(x.value, abs=1e-4)


@pytest.mark.parametrize("kind", SETS)
def test_ogda_projects_twice_a_round(kind):
    rng = np.random.default_rng(1)
    standard = SETS[kind](rng).standard
    learner = lrl.make_learner("ogda:eta=0.4", standard)

    def project(target):
        v, constraints = lifted(standard)
        cp.Problem(cp.Minimize(cp.sum_squares(v - target)), [*constraints, v[0] == 1]).solve(
            **TIGHT
        )
        return v.value

    anchor = learner.next_strategy()
    for utility in rng.normal(size=(3, standard.dimension)):
        learner.observe_utility(utility)
        anchor = project(anchor + 0.4 * utility)
        assert learner.next_strategy() == pytest.approx(project(anchor + 0.4 * utility), abs=1e-5)


def test_boxes_shift_and_drop_coordinates_that_are_always_zero():
    box = SETS["box"](np.random.default_rng(0))
    assert box.standard.dimension == 1 + 4
    assert box.best_response([-1, -1, 1, -1, -1]).tolist() == [-1, 0.5, 0, 2, 0]
    pinched = lrl.Polytope([[1, 1, 0]], [0], low=0, high=1)
    assert pinched.standard.dimension == 1 + 1
    assert lrl.make_learner("lrl-oftrl:eta=1", pinched).next_strategy() == pytest.approx(
        [0, 0, 1], abs=1e-6
    )


@pytest.mark.parametrize("agent", ["lrl-oftrl", "lrl-oftrl:solver=prox-newton", "ogda"])
@pytest.mark.parametrize(
    "point", [lrl.Box(0, 0), lrl.Box(2, 2), lrl.Simplex(1), lrl.Polytope(a_eq=[[1]], b_eq=[-3])]
)
def test_a_set_may_be_one_point(point, agent):
    learner = lrl.make_learner(agent, point)
    learner.observe_utility([1.0])
    assert learner.next_strategy() == pytest.approx(point.best_response([1.0]))


def test_products_of_simplexes_suit_every_treeplex_learner():
    product = lrl.Product(lrl.Simplex(2), lrl.Treeplex([0, 2], [2, 2]), lrl.Simplex(3))
    utility = np.random.default_rng(0).normal(size=product.dimension)
    parts = zip(product.factors, product.split(utility), strict=True)
    expected = np.concatenate([factor.best_response(part) for factor, part in parts])
    assert product.best_response(utility).tolist() == expected.tolist()
    lrl.check_learner("cfr+", product)


def birkhoff(utility):
    permutation = np.zeros((4, 4))
    permutation[linear_sum_assignment(utility.reshape(4, 4), maximize=True)] = 1
    return permutation.ravel()


def ball(utility):
    return utility / (np.linalg.norm(utility) or 1)


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
@pytest.mark.parametrize(("oracle", "size"), [(birkhoff, 16), (ball, 3)])
def test_a_set_known_only_by_its_linear_oracle(oracle, size, agent):
    own = lrl.OracleSet(size, linear=oracle)
    lrl.check_set(own)
    matrix = np.random.default_rng(0).normal(size=(size, size)) / size
    duel = lrl.ConvexGame([own, own], lambda i, x: -matrix.T @ x[0] if i else matrix @ x[1])
    run = lrl.train(duel, agent, 150)
    assert run.nash_conv < 0.1 * run.history["nash_conv"].max() + 1e-9
    assert run.values is None


class Interval:
    """[1, 3], as a user's plain class with only a proximal oracle."""

    dimension = 1

    def proximal(self, gradient, center):
        return lrl.Box(1, 3).standard.proximal(gradient, center)


def test_a_set_known_only_by_its_proximal_oracle():
    lrl.check_set(Interval())
    runs = [
        lrl.train(lrl.ConvexGame([each], lambda i, x: 2 - x[0]), "lrl-oftrl:eta=1", 50)
        for each in (Interval(), lrl.Box(1, 3))
    ]
    assert runs[0].learners[0].settings["solver"] == "prox-newton"
    assert runs[0].regret == pytest.approx(runs[1].regret, abs=1e-6)
    lrl.check_learner("ogda", Interval(), rounds=50)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lrl.Box(2, 1), "empty"),
        (lambda: lrl.Box(0, np.inf), "unbounded"),
        (lambda: lrl.Box([0, 0], [1, 1, 1]), "same shape"),
        (lambda: lrl.Box(np.zeros((2, 2)), 1), "shape"),
        (lambda: lrl.Polytope([[1], [-1]], [0, -1]), "empty"),
        (lambda: lrl.Polytope([[1, 1]], [-1], low=0), "empty"),
        (lambda: lrl.Polytope([[1, -1]], [1], low=0), "unbounded"),
        (lambda: lrl.Polytope([[1, 1]], [1]), "unbounded"),
        (lambda: lrl.Polytope([[1, 1]], [1, 2], low=0), "b_ub must have shape"),
        (lambda: lrl.Polytope([[1, np.nan]], [1], low=0), "finite"),
        (lambda: lrl.Polytope(), "Give a_ub"),
        (lambda: lrl.Simplex(0), "at least 1"),
        (lambda: lrl.OracleSet(2), "needs a linear oracle"),
        (lambda: lrl.OracleSet(2, linear=lambda u: np.where(u > 0, np.inf, 0)), "unbounded"),
        (lambda: lrl.OracleSet(2, linear=lambda u: np.zeros(3)), "shape"),
        (lambda: lrl.OracleSet(2, linear=lambda u: 1.0 * (u < 0)), "does not maximise"),
        (
            lambda: lrl.make_learner("lrl-oftrl:solver=frank-wolfe", Interval()),
            "needs a linear oracle",
        ),
        (
            lambda: lrl.make_learner("lrl-oftrl:solver=prox-newton", lrl.OracleSet(3, linear=ball)),
            "needs a proximal oracle",
        ),
        (lambda: lrl.make_learner("lrl-oftrl:solver=newton", Interval()), "needs a simplex"),
        (lambda: lrl.make_learner("lrl-oftrl:solver=newtn", lrl.Simplex(2)), "Did you mean"),
        (
            lambda: lrl.make_learner("cfr", lrl.Box(0, 1)),
            "needs a simplex or a treeplex, not a box",
        ),
    ],
)
def test_a_bad_set_or_a_missing_oracle_is_named(build, message):
    with pytest.raises(lrl.InputError, match=message):
        build()


DEGENERATE = {
    "cross-polytope": lambda: lrl.Polytope(list(itertools.product([-1, 1], repeat=4)), np.ones(16)),
    "pyramid": lambda: lrl.Polytope(
        [[1, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1], [0, 0, -1]], [1, 1, 1, 1, 0]
    ),
    "repeated rows": lambda: lrl.Polytope([[1, 1], [1, 1], [2, 2], [1, 0]], [1, 1, 2, 1], low=0),
}


@pytest.mark.parametrize(
    "agent",
    [
        "lrl-oftrl",
        "lrl-oftrl:eta=1",
        "lrl-oftrl:eta=1000",
        "lrl-oftrl:eta=5,solver=prox-newton",
        "ogda",
    ],
)
@pytest.mark.parametrize("shape", DEGENERATE)
def test_polytopes_where_too_many_constraints_meet(shape, agent):
    polytope = DEGENERATE[shape]()
    rng = np.random.default_rng(1)
    matrix, drift = (
        rng.normal(size=(polytope.dimension,) * 2),
        2 * rng.normal(size=polytope.dimension),
    )
    learner = lrl.make_learner(agent, polytope)
    for t in range(1000):
        utility = drift + matrix @ np.cos(t / np.arange(3, 3 + len(drift))) * (t < 500)
        learner.observe_utility(utility)
        assert polytope.violation(learner.next_strategy()) < 1e-7
    assert drift @ learner.next_strategy() == pytest.approx(
        drift @ polytope.best_response(drift), abs=0.02
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda: lrl.Polytope(np.eye(2), [1e9, 1], low=0),
        lambda: lrl.Polytope([[0, 1]], [1], low=0, high=1e9),
        lambda: lrl.OracleSet(2, linear=lambda u: np.array([1e9, 1]) * (u > 0)),
    ],
)
def test_a_narrow_coordinate_is_not_taken_for_zero(build):
    narrow = build()
    assert narrow.best_response([0, 1])[1] == pytest.approx(1)
    run = lrl.train(lrl.ConvexGame([narrow], lambda i, x: [0, 0.5 - x[0][1]]), rounds=1000)
    assert run.average_strategies()[0][1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("a_ub", "b_ub"), [(np.eye(2), [1e13, 1]), ([[1e-10, 1]], [1])])
def test_a_polytope_too_badly_scaled_to_resolve_is_refused(a_ub, b_ub):
    with pytest.raises(lrl.InputError, match="badly scaled"):
        lrl.Polytope(a_ub, b_ub, low=0)


def test_an_oracle_set_rejects_a_point_of_its_enclosing_box():
    simplex = lrl.OracleSet(3, linear=lambda u: np.eye(3)[np.argmax(u)])
    with pytest.raises(lrl.InputError, match="not in"):
        simplex.checked("The point", np.ones(3))
    assert simplex.violation(np.array([0.2, 0.8, 0])) < 1e-12
