import itertools
import json
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pyspiel
import pytest

import lrl_agents as lrl
from lrl_agents.measures.correlated import long_pivots, program
from lrl_agents.measures.correlated.plans import list_plans
from lrl_agents.measures.exact_pivots import exact_equilibrium

SHERIFF = "sheriff(max_bribe=2,max_items=3,num_rounds=1)"
CHICKEN = np.array([[6.0, 2], [7, 0]])
both_concepts = pytest.mark.parametrize("concept", ["cce", "ce"])


def deviations(tables, concept):
    rows = []
    for player, table in enumerate(tables):
        own, actions = np.indices(table.shape)[player], range(table.shape[player])
        for instead, advised in itertools.product(actions, actions if concept == "ce" else [None]):
            gain = table.take([instead], player) - table
            rows.append((gain if advised is None else gain * (own == advised)).ravel())
    return np.array(rows)


def by_cvxpy(tables, concept, weights):
    joint, rows = cp.Variable(tables[0].size, nonneg=True), deviations(tables, concept)
    objective = cp.Maximize(np.tensordot(weights, tables, 1).ravel() @ joint)
    return cp.Problem(objective, [cp.sum(joint) == 1, rows @ joint <= 0]).solve()


def in_whole_numbers(tables, concept):
    """The best welfare, as a zero-sum game against a judge who fines every gain."""
    exact = np.frompyfunc(Fraction, 1, 1)(tables)
    welfare, rows = exact.sum(axis=0).ravel(), deviations(exact, concept)
    fined = np.vstack((welfare, welfare - 2**200 * rows))
    return float(exact_equilibrium(fined.T)[0] @ welfare)


@both_concepts
@pytest.mark.parametrize("shape", [(3, 4), (14, 12), (3, 2, 4), (1, 3), (2, 2, 2, 2)])
def test_it_is_cvxpys_optimum(shape, concept):
    rng = np.random.default_rng(len(shape))
    tables = rng.normal(size=(len(shape), *shape))
    tables[1] -= tables[0]  # Rivals need many joint plans.
    for objective in ("welfare", 1, rng.normal(size=len(shape))):
        found = lrl.solve(lrl.normal_form_game(tables), concept=concept, objective=objective)
        assert getattr(found.device, f"{concept}_gap") < 1e-9
        expected = by_cvxpy(tables, concept, found.weights)
        assert found.objective_value == pytest.approx(expected, abs=1e-5)


@both_concepts
@pytest.mark.parametrize("seed", range(6))
def test_a_polymatrix_game_is_solved_as_its_table_is(seed, concept):
    a, b, c, d = np.random.default_rng(seed).normal(size=(4, 2, 3))
    graph = lrl.Polymatrix({(0, 1): (a + 1e9, b), (2, 1): (c, d)})
    tables = np.broadcast_arrays(a[..., None], b[..., None] + d.T, c.T)
    expected = by_cvxpy(np.array(tables), concept, np.ones(3))
    assert lrl.solve(graph, concept=concept).welfare - 1e9 == pytest.approx(expected, abs=1e-5)


@both_concepts
def test_chicken_has_its_textbook_optimum(concept):
    game = lrl.normal_form_game([CHICKEN, CHICKEN.T], player_names=["Ann", "Bo"])
    best = lrl.solve(game, concept=concept)
    assert best.values == pytest.approx([5.25, 5.25])
    assert best.device.weights == pytest.approx([0.5, 0.25, 0.25])
    assert lrl.solve(game, concept=concept, objective="Bo").values == pytest.approx([2, 7])
    assert lrl.solve(game, concept=concept, objective=[-1, -1]).welfare == pytest.approx(7.2)


@pytest.mark.parametrize(("concept", "welfare"), [("cce", 1.125), ("ce", 0.75)])
def test_openspiel_confirms_sheriffs(concept, welfare):
    best = lrl.solve(SHERIFF, concept=concept)
    assert best.welfare == pytest.approx(welfare)
    theirs = getattr(pyspiel, f"{concept}_dist")(
        pyspiel.load_game(SHERIFF), best.device.to_pyspiel()
    )
    assert theirs.dist_value < 1e-9
    assert theirs.on_policy_values == pytest.approx(best.values)


@both_concepts
def test_a_tree_with_chance_is_solved_as_its_reduced_normal_form_is(concept):
    game = lrl.load_game("first_sealed_auction(max_value=4)")
    plans = [list_plans(tree).toarray() for tree in game.treeplexes]
    values = [[lrl.evaluate(game, [x, y]).values for y in plans[1]] for x in plans[0]]
    expected = by_cvxpy(np.moveaxis(values, 2, 0), concept, -np.ones(2))
    worst = lrl.solve(game, concept=concept, objective=[-1, -1])
    assert worst.objective_value == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", [SHERIFF, "kuhn_poker", "kuhn(ranks=4)"])
def test_the_plans_are_all_the_pure_strategies_once(name):
    for tree in lrl.load_game(name).treeplexes:
        plans = list_plans(tree).toarray()
        assert (
            len(np.unique(plans, axis=0)) == round(np.exp(tree.log_pure_strategies)) == len(plans)
        )
        assert not any(map(tree.violation, plans))


@both_concepts
@pytest.mark.parametrize("seed", range(4))
def test_scales_offsets_and_forbidden_actions_change_nothing(seed, concept):
    tables = np.random.default_rng(seed).integers(-5, 6, size=(2, 4, 5)).astype(float)

    def first_value(tables):
        return lrl.solve(lrl.normal_form_game(tables), concept=concept, objective=0).values[0]

    expected = pytest.approx(first_value(tables), abs=1e-6)
    for unit in (1e-200, 1e200):
        assert first_value(tables * unit) / unit == expected
    assert first_value(tables + 1e9) - 1e9 == expected
    assert first_value([tables[0], tables[1] * 1e-12]) == expected
    assert first_value([tables[0], tables[1] + 1e11 * np.arange(4)[:, None]]) == expected
    for loss in (1e9, 1e18) if concept == "ce" else ():
        forbidden = np.tile(tables, (1, 3, 1))
        forbidden[0, 4:] = -loss
        assert first_value(forbidden) == expected


@both_concepts
def test_a_zero_that_was_rounded_changes_nothing(concept):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        tables = rng.integers(-3, 4, size=(2, 3, 4)) * (rng.random((2, 3, 4)) < 0.6) * 1.0
        expected = lrl.solve(lrl.normal_form_game(tables), concept=concept).welfare
        tables[tables == 0] = (0.1 + 0.2 - 0.3) * rng.integers(-1, 2, (tables == 0).sum())
        found = lrl.solve(lrl.normal_form_game(tables), concept=concept)
        assert found.welfare == pytest.approx(expected, abs=1e-6)


@both_concepts
@pytest.mark.parametrize("size", [1e4, 1e6, 1e9])
def test_a_few_vast_payoffs_leave_the_answer_right(size, concept):
    for seed in range(2, 14):
        rng = np.random.default_rng(seed)
        tables = rng.normal(size=(3, 3, 3, 2))
        tables[rng.random(tables.shape) < 0.1] *= size
        found = lrl.solve(lrl.normal_form_game(tables), concept=concept)
        assert found.welfare == pytest.approx(in_whole_numbers(tables, concept), rel=1e-6)


def test_a_lopsided_game_takes_few_solves(monkeypatch):
    solved, calls = program._solved, itertools.count()

    def counted(*arguments):
        assert next(calls) < 60
        return solved(*arguments)

    monkeypatch.setattr(program, "_solved", counted)
    game = lrl.normal_form_game(np.random.default_rng(0).normal(size=(2, 10, 1000)))
    assert lrl.solve(game, concept="ce").device.ce_gap < 1e-9


def test_a_constant_sum_game_needs_no_list_of_plans():
    best = lrl.solve("leduc_poker", concept="ce", objective=0)
    assert best.values[0] == pytest.approx(-0.0856064, abs=1e-7)
    assert best.device.cce_gap < 1e-9


def test_an_answer_that_is_no_equilibrium_is_never_returned(monkeypatch):
    solved = program._solved
    monkeypatch.setattr(
        program, "_solved", lambda costs, rows, price: solved(costs, 0 * rows, price)
    )
    assert lrl.solve(SHERIFF, concept="cce").welfare == pytest.approx(1.125)
    monkeypatch.setattr(long_pivots, "_MOST_UPDATES", 0)
    with pytest.raises(lrl.ConvergenceError, match="confirmed"):
        lrl.solve(SHERIFF, concept="cce")


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("sheriff", {"concept": "cce"}, r"about 10\^\d+ joint plans"),
        ("random_normal_form(actions=101)", {"concept": "ce"}, "10,201 joint plans"),
        ("cournot", {"concept": "cce"}, "finitely many"),
        (SHERIFF, {"concept": "efce"}, "Unknown concept"),
        (SHERIFF, {"concept": "ce", "until": 0.1}, "no until"),
        (SHERIFF, {"objective": 0}, "needs concept"),
        (SHERIFF, {"concept": "ce", "objective": 2}, "at most 1"),
        (SHERIFF, {"concept": "ce", "objective": True}, "whole number"),
        (SHERIFF, {"concept": "ce", "objective": "welfar"}, "Did you mean"),
        (SHERIFF, {"concept": "ce", "objective": [1, 2, 3]}, "shape"),
        (SHERIFF, {"concept": "ce", "objective": [1, np.nan]}, "not finite"),
    ],
)
def test_bad_requests_are_refused(game, options, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.solve(game, **options)


def test_the_command_takes_the_same_options(cli, tmp_path):
    assert "Welfare 1.125" in cli("solve", SHERIFF, "--concept", "cce", "--out", tmp_path).out
    assert json.loads((tmp_path / "device.json").read_text())["welfare"] == pytest.approx(1.125)
    for text, objective in (("1", 1), ("2,-1", [2, -1])):
        printed = cli("solve", SHERIFF, "--concept", "ce", "--objective", text, "--json").out
        expected = lrl.solve(SHERIFF, concept="ce", objective=objective)
        assert json.loads(printed)["values"] == expected.values.tolist()
