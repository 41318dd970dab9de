"""Offsets, outliers and singular gradients on polytopes, networks and boxes."""

import itertools
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import lrl_agents as lrl

RPS = np.array([[0, -1, 2], [1, 0, -1], [-1, 1, 0]])
WEIGHTS = np.array([1.0, 2.0, 3.0])


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
@pytest.mark.parametrize(("offset", "varies"), [(1e4, 0), (-1e6, 1), (1e12, 0), (1e12, 1)])
def test_an_offset_on_a_polytope_leaves_the_gaps_and_stays_in_the_values(agent, offset, varies):
    def gradient(player, x):
        if player:
            return -RPS.T @ (WEIGHTS * x[0])
        return WEIGHTS * (RPS @ x[1] + offset * (1 + varies * x[1][0]))

    rows = lrl.Polytope(a_eq=[WEIGHTS, 2 * WEIGHTS], b_eq=[1, 2], low=0)
    run = lrl.train(lrl.ConvexGame([rows, lrl.Simplex(3)], gradient, multilinear=True), agent, 500)
    x, y = run.average_strategies()
    gap, rounding = (RPS @ y).max() - ((WEIGHTS * x) @ RPS).min(), 2e-15 * abs(offset)
    assert gap < 1e-4 + rounding
    assert run.nash_conv == pytest.approx(gap, abs=1e-9 + rounding)
    assert 0 < run.regret.sum() < 10
    assert run.values[0] == pytest.approx(offset * (1 + varies * y[0]) + 1 / 12, rel=1e-8)
    assert run.mean_payoff[0] == pytest.approx(run.values[0], rel=0.05)


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
@pytest.mark.parametrize("toll", [0, 1e6, 1e12])
def test_a_toll_that_every_route_pays_changes_no_flow(agent, toll):
    roads = nx.MultiDiGraph()
    for tail, head, latency in [(0, 1, [toll]), (1, 2, [1]), (1, 2, [0, 2]), (2, 0, [1e15])]:
        roads.add_edge(tail, head, latency=latency)
    run = lrl.train(lrl.Routing(roads, [(0, 2, 0.5)] * 2), agent, 500)
    assert run.outcome["total_flow"][1, 2, 1] == pytest.approx(1 / 3, abs=1e-4)
    assert run.nash_conv < 1e-3
    assert 0 < run.regret.min() <= run.regret.max() < 2
    assert run.values == pytest.approx([-toll / 2 - 4 / 9] * 2, rel=1e-4)
    assert run.compiled == (toll == 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_best_response_on_a_polytope_sees_past_outliers(seed):
    rng = np.random.default_rng(seed)
    utility = rng.normal(size=6)
    utility[:2] = -(10.0 ** rng.integers(8, 20)), rng.choice([-1, 1]) * 1e11
    utility = rng.permutation(utility)
    # Intervals make a totally unimodular matrix, so every vertex is in {0, 1}⁶.
    rows = np.array([[start <= i < start + 3 for i in range(6)] for start in range(4)])
    corners = [x for x in itertools.product([0, 1], repeat=6) if (rows @ np.array(x) <= 2).all()]
    best = max(corners, key=lambda x: sum(map(Fraction, utility * x)))
    found = lrl.Polytope(rows, [2] * 4, low=0, high=1).best_response(utility)
    assert found == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (1, 2), (-10, -9)])
def test_default_steps_stay_off_every_face_of_a_box(agent, low, high):
    def gradient(player, x):
        return np.array([1, -1]) + 0.01 * np.log((high - x[0]) / (x[0] - low))

    run = lrl.train(lrl.ConvexGame([lrl.Box([low] * 2, high)], gradient), agent, 500)
    assert run.average_strategies()[0] == pytest.approx([high, low], abs=1e-6)


def test_a_toll_is_found_for_every_player_when_the_centre_is_an_equilibrium():
    roads = nx.DiGraph()
    for tail, head, latency in [(0, 1, [1e9]), (1, 2, [1]), (1, 3, [0, 1]), (3, 2, [0])]:
        roads.add_edge(tail, head, latency=latency)
    run = lrl.train(lrl.Routing(roads, [(0, 2, 0.5)] * 2), rounds=500)
    assert run.regret[0] == run.regret[1]
    assert run.outcome["total_flow"][1, 2] == pytest.approx(1 / 3, abs=1e-4)
