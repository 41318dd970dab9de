"""What must not change a game's values and gaps: offsets, units, dominated and repeated actions."""

import itertools
from fractions import Fraction

import numpy as np
import pyspiel
import pytest
from scipy.optimize import linprog

import lrl_agents as lrl
from lrl_agents.interop.gambit.reader import parse_gambit
from lrl_agents.measures.exact_pivots import exact_equilibrium

RPS = np.array([[0.0, -1, 2], [1, 0, -1], [-1, 1, 0]])
SEEDS = range(4)


def matrix(seed, shape=(4, 5)):
    """Multiples of 1/8, so that adding an offset rounds nothing."""
    return np.random.default_rng(seed).integers(-40, 41, shape) / 8


def value_of(payoffs):
    rows, columns = payoffs.shape
    bounds = [(0, None)] * rows + [(None, None)]
    a_ub, a_eq = np.c_[-payoffs.T, np.ones(columns)], [[1] * rows + [0]]
    return -linprog([0] * rows + [-1], a_ub, np.zeros(columns), a_eq, [1], bounds).fun


def tree(seed, pay=lambda u, path: (u, -u), penalty=None, repeat=False):
    """Chance deals one of three cards to player 1, who moves; then player 2, then player 1 again.

    `penalty` adds a last move for player 1 that loses so much. `repeat` doubles its first one.
    """
    table = matrix(seed, (3, 2, 2, 2))
    last = [0, 1] + [0] * repeat + [None] * (penalty is not None)
    names = " ".join(f'"{n}"' for n in range(len(last)))
    lines = ['EFG 2 R "" { "A" "B" }', 'c "" 1 "" { "x" 1/3 "y" 1/3 "z" 1/3 } 0']
    for card, a in itertools.product(range(3), range(2)):
        lines += [f'p "" 1 {card + 1} "" {{ "l" "r" }} 0'] * (a == 0)
        lines.append(f'p "" 2 {a + 1} "" {{ "l" "r" }} 0')
        for b in range(2):
            lines.append(f'p "" 1 {10 + 4 * card + 2 * a + b} "" {{ {names} }} 0')
            for c in last:
                u = -penalty if c is None else table[card, a, b, c]
                words = " ".join(repr(float(each)) for each in pay(u, (card, a, b)))
                lines.append(f't "" {len(lines)} "" {{ {words} }}')
    return parse_gambit("\n".join(lines), "tree", add_recall=False, max_nodes=10**4)


def table(seed, pay=lambda u, path: (u, -u), penalty=None, repeat=False):
    rows = matrix(seed)
    rows = np.vstack([rows, rows[:1]]) if repeat else rows
    rows = rows if penalty is None else np.vstack([rows, np.full(5, -penalty)])
    return lrl.normal_form_game(pay(rows, None))


kinds = pytest.mark.parametrize("build", [table, tree])
seeds = pytest.mark.parametrize("seed", SEEDS)


def assert_same_play(plain, changed, agent="cfr+", rounds=300, unit=1.0, offsets=None):
    first, second = (lrl.train(game, agent, rounds) for game in (plain, changed))
    for name in ("regret", "nash_conv", "current_nash_conv", "cce_gap", "swap_regret"):
        if (expected := getattr(first, name)) is not None:
            assert getattr(second, name) / unit == pytest.approx(expected, abs=1e-9), name
    one, other = (lrl.evaluate(game, first.average_strategies()) for game in (plain, changed))
    assert other.gains / unit == pytest.approx(one.gains, abs=1e-12)
    if offsets is not None:
        pairs = [(first.values, second.values), (first.mean_payoff, second.mean_payoff)]
        for expected, found in [*pairs, (one.values, other.values)]:
            assert found / unit == pytest.approx(expected + offsets, rel=5e-16, abs=1e-9)


@kinds
@seeds
@pytest.mark.parametrize("offsets", [(1e9, 1e9), (1e14, -1e14), (0, -1e6)])
def test_an_offset_changes_only_the_values(build, seed, offsets):
    plain = build(seed)
    changed = build(seed, lambda u, path: (u + offsets[0], offsets[1] - u))
    assert changed.constant_sum == sum(offsets)
    assert_same_play(plain, changed, offsets=np.array(offsets))
    solution = lrl.solve(changed)
    assert solution.values == pytest.approx(lrl.solve(plain).values + offsets, rel=5e-16, abs=1e-9)
    assert lrl.evaluate(plain, solution.strategies).nash_conv < 1e-12


@kinds
@seeds
@pytest.mark.parametrize("unit", [2.0**-600, 1e-19, 1e19])
def test_a_unit_scales_every_result(build, seed, unit):
    plain, changed = build(seed), build(seed, lambda u, path: (u * unit, -u * unit))
    assert_same_play(plain, changed, "dcfr", 30, unit, offsets=0)
    assert lrl.solve(changed).values / unit == pytest.approx(lrl.solve(plain).values, abs=1e-12)


@kinds
@seeds
@pytest.mark.parametrize("change", [{"repeat": True}, *({"penalty": p} for p in (50, 1e10, 1e19))])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (2.0**-40, 0), (1, 1e9)])
def test_a_dominated_or_repeated_action_leaves_the_value(build, seed, change, unit, offset):
    value = lrl.solve(build(seed)).values[0]
    game = build(seed, lambda u, path: (u * unit + offset, -u * unit - offset), **change)
    solution, rounding = lrl.solve(game), 1e-12 + 1e-15 * offset
    assert (solution.values[0] - offset) / unit == pytest.approx(value, abs=rounding)
    assert lrl.evaluate(game, solution.policy).nash_conv / unit < 1e-11
    run = lrl.train(game, ["nash", "cfr+"], 200)
    assert (run.mean_payoff[0] - offset) / unit >= value - rounding
    if change.get("penalty", 0) < 100:
        run = lrl.train(game, "pcfr+", 10**5, until=1e-4 * unit, alternate=True)
        assert (run.values[0] - offset) / unit == pytest.approx(value, abs=2e-4)


@seeds
def test_offsets_may_depend_on_the_others_actions(seed):
    sizes = np.array([1e9, -3e12, 0, 7e6, 1e9])
    first, second = matrix(seed), matrix(seed + 50)
    changed = lrl.normal_form_game([first + sizes, second + sizes[:4, None]])
    assert_same_play(lrl.normal_form_game([first, second]), changed)
    pure = [np.eye(4)[2], np.eye(5)[1]]
    assert lrl.evaluate(changed, pure).values.tolist() == [first[2, 1] - 3e12, second[2, 1]]

    def pay(u, path):  # Chance sets one player's offset, and that player's first move the other's.
        return u + sizes[path[0]], sizes[path[1]] - u

    assert_same_play(tree(seed), tree(seed, pay))


def test_a_large_payoff_that_a_player_can_reach_is_no_offset():
    game = tree(0, lambda u, path: (u + 1e9 * (path[1:] == (1, 1)), -u))
    policy = lrl.train(game, "uniform", 1).average_policy()
    pure = lrl.train(game, ["best-response", "uniform"], 1).mean_payoff[0]
    result = lrl.evaluate(game, policy)
    assert result.gains[0] == pytest.approx(pure - result.values[0], rel=1e-12)
    assert result.gains[0] == pytest.approx(0.25e9, rel=1e-6)


def test_a_side_bet_on_the_deal_leaves_the_equilibrium():
    bets = [1e12, -1e12, 0]
    game = tree(1, lambda u, path: (u + bets[path[0]], -u - bets[path[0]]))
    assert lrl.evaluate(tree(1), lrl.solve(game).strategies).nash_conv < 1e-12


def test_three_players_and_a_graph():
    tables = matrix(0, (3, 2, 3, 4))
    offsets = np.array([1e9, -1e12, 5e7])
    changed = lrl.normal_form_game(tables + offsets[:, None, None, None])
    assert_same_play(lrl.normal_form_game(tables), changed, offsets=offsets)
    edges = {(i, (i + 1) % 3): matrix(i, (2, 3, 3)) for i in range(3)}
    changed = lrl.Polymatrix({edge: pair + 1e9 for edge, pair in edges.items()})
    assert_same_play(lrl.Polymatrix(edges), changed, rounds=50, offsets=2e9)


def test_openspiel_games_lose_their_offsets_too():
    games = [
        lrl.load_game(pyspiel.create_matrix_game((RPS + offset).tolist(), (offset - RPS).tolist()))
        for offset in (0, 1e9)
    ]
    assert_same_play(*games, offsets=1e9)


@pytest.mark.parametrize(
    "build",
    [lrl.normal_form_game, lambda pair: pyspiel.create_matrix_game(*np.array(pair).tolist())],
)
def test_offsets_by_column_beside_a_penalty(build):
    payoffs = np.vstack([RPS, np.full(3, -1e15)])
    game = lrl.load_game(build([payoffs + np.array([1e9, -1e12, 0]), -payoffs]))
    strategies = lrl.solve(lrl.normal_form_game(payoffs)).strategies
    assert lrl.evaluate(game, strategies).nash_conv < 1e-14
    x, y = np.array([0.7, 0.3, 0, 0]), np.array([0.1, 0.2, 0.7])
    value = x @ payoffs @ y
    gains = (payoffs @ y).max() - value, value - (x @ payoffs).min()
    assert lrl.evaluate(game, [x, y]).gains == pytest.approx(gains, abs=1e-14)


def test_matrices_with_an_empty_sequence_lose_their_offsets_too():
    def game(offset, first):
        padded = np.pad(RPS + offset, (1, 0))
        padded[0, 0] = first
        return lrl.sequence_form_game([lrl.Treeplex.simplex(3)] * 2, padded)

    for changed in game(1e9, 0), game(0, 1e9):
        assert_same_play(game(0, 0), changed, offsets=np.array([1e9, -1e9]))
        assert lrl.evaluate(game(0, 0), lrl.solve(changed).strategies).nash_conv < 1e-12


def test_a_long_run_under_an_offset_stops_at_the_true_gap():
    game = lrl.normal_form_game([RPS + 1e9, 1e9 - RPS])
    run, plain = lrl.train(game, rounds=10**5), lrl.train(lrl.normal_form_game(RPS), rounds=10**5)
    assert run.regret == pytest.approx(plain.regret, abs=1e-6)
    assert run.mean_payoff - 1e9 == pytest.approx(plain.mean_payoff, abs=3e-7)
    x, y = lrl.train(game, "pcfr+", until=1e-9, alternate=True).average_policy().behaviors
    assert (RPS @ y[1:]).max() - (x[1:] @ RPS).min() <= 2e-9


def test_an_offset_game_still_shows_its_own_payoffs():
    game = lrl.normal_form_game([RPS + 1e9, 1e9 - RPS])
    assert np.array_equal(game.payoffs.payoffs[:, 0], RPS.ravel() + 1e9)
    assert game.utilities([[1, 0, 0], [0, 0, 1]])[0].tolist() == (RPS[:, 2] + 1e9).tolist()
    single = np.full(3, 1 / 3, dtype=np.float32)
    assert lrl.evaluate(game, [single, single]).values[0] - 1e9 == pytest.approx(1 / 9, abs=2e-7)


@pytest.mark.parametrize(
    "points", [lrl.Simplex(3), lrl.Polytope(a_eq=[[1, 1, 1]], b_eq=[1], low=0)]
)
def test_gradients_that_carry_a_constant(points):
    def game(offset):
        def gradient(player, x):  # Rounded alike, so that the two games are the same.
            return ((RPS @ x[1], -x[0] @ RPS)[player] + 1e9) - (1e9 - offset)

        return lrl.ConvexGame([points] * 2, gradient, multilinear=True)

    plain, run = (lrl.train(game(offset), "lrl-oftrl:eta=0.1", 5000) for offset in (0, 1e9))
    # The gradients themselves are rounded at 1e-7, and learners may feel that.
    assert run.regret == pytest.approx(plain.regret, abs=2e-5)
    assert run.nash_conv == pytest.approx(plain.nash_conv, abs=5e-7)
    assert run.mean_payoff - 1e9 == pytest.approx(plain.mean_payoff, abs=5e-7)


@pytest.mark.parametrize("penalty", [1e10, 1e19])
@pytest.mark.parametrize("agent", ["cfr+", "lrl-oftrl"])
def test_regret_beside_a_penalty_matches_exact_arithmetic(penalty, agent):
    payoffs = np.vstack([RPS, np.full(3, -penalty)])
    run, played = lrl.Run(lrl.normal_form_game(payoffs), agent), []
    exactly = np.frompyfunc(Fraction, 1, 1)
    for _ in range(40):
        x, y = (exactly(each[1:]) for each in run.current_policy().behaviors)
        played.append((x / x.sum(), y / y.sum()))
        run.advance(1)
    losses = [x @ exactly(payoffs) for x, _ in played]
    regret = sum(u @ y for u, (_, y) in zip(losses, played, strict=True)) - sum(losses).min()
    assert run.regret[1] == pytest.approx(float(regret), abs=1e-11)


@pytest.mark.parametrize("big", [1e10, 1e19])
def test_solve_finds_equilibria_that_need_tiny_probabilities(big):
    assert lrl.solve(lrl.normal_form_game([[5, 2], [0, 3], [-big, -big]])).values[0] == 2.5
    solution = lrl.solve(lrl.normal_form_game([[big, 0], [0, 1]]))
    assert solution.values[0] == pytest.approx(big / (big + 1), rel=1e-12)
    assert solution.strategies[1][0] == pytest.approx(1 / (big + 1), rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(12))
def test_solve_is_right_whatever_the_outliers(seed):
    rng, payoffs = np.random.default_rng(seed), matrix(seed)
    x, y = exact_equilibrium(payoffs)
    assert x @ payoffs @ y == pytest.approx(value_of(payoffs))
    payoffs.flat[rng.integers(20, size=3)] = rng.choice([-1, 1], 3) * 10 ** rng.uniform(6, 19, 3)
    x, y = exact_equilibrium(payoffs)
    assert lrl.solve(lrl.normal_form_game(payoffs)).values[0] == pytest.approx(x @ payoffs @ y)


@pytest.mark.parametrize("penalty", [1e7, 1e12, 1e19])
def test_solve_takes_a_large_game_with_forbidden_pairs_of_actions(penalty):
    rng = np.random.default_rng(0)
    payoffs = np.where(rng.random((90, 90)) < 0.01, -penalty, rng.normal(size=(90, 90)))
    x, y = lrl.solve(lrl.normal_form_game(payoffs)).strategies
    assert (payoffs @ y).max() - (x @ payoffs).min() < 1e-10


def test_solve_refuses_what_it_cannot_confirm():
    sizes = 2.0 ** np.arange(0, 140, 2)
    with pytest.raises(lrl.ConvergenceError, match="could be confirmed"):
        lrl.solve(lrl.normal_form_game(np.diag(sizes)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_sums_are_constant_at_the_precision_of_the_input(dtype):
    wins = (np.random.default_rng(0).random((4, 5)) ** 2).astype(dtype)
    for build in (lrl.normal_form_game, lambda pair: lrl.Polymatrix({(0, 1): pair})):
        assert build([wins, 1 - wins]).constant_sum == pytest.approx(1, abs=1e-3)
        assert build([wins, 1 - wins + (np.eye(4, 5) / 16).astype(dtype)]).constant_sum is None
    value = lrl.solve(lrl.normal_form_game([wins, 1 - wins])).values[0]
    rounding = float(np.finfo(dtype).eps) + 1e-9
    assert value == pytest.approx(value_of(wins.astype(float)), abs=rounding)


def test_singles_are_known_after_they_became_doubles():
    wins = np.random.default_rng(0).random((4, 5)).astype(np.float32) ** 2
    game = lrl.load_game(pyspiel.create_matrix_game(wins.tolist(), (1 - wins).tolist()))
    assert game.constant_sum == pytest.approx(1)


@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e9), ("f8", 4e15), ("f4", 1e7), ("f2", 1e3)])
def test_an_offset_does_not_hide_a_general_sum(dtype, offset):
    dilemma = (np.array([[3, 0], [4, 1]]) + offset).astype(dtype)
    assert lrl.normal_form_game([dilemma, dilemma.T]).constant_sum is None
    assert tree(0, lambda u, path: (u + offset, offset - u + path[0])).constant_sum is None
