import json

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.games.catalog import from_recipe
from support import SHERIFF, game


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
@pytest.mark.parametrize("firms", [1, 2, 5, 40])
def test_linear_cournot_reaches_its_closed_form(firms, agent):
    cost = np.linspace(1, 1.2, firms)
    run = lrl.train(lrl.LinearCournot(firms, intercept=10, slope=2, cost=cost), agent)
    price = (10 + cost.sum()) / (firms + 1)
    assert run.compiled
    assert run.outcome["quantities"] == pytest.approx((price - cost) / 2, abs=1e-3)
    assert run.outcome["price"] == pytest.approx(price, abs=1e-3)
    assert run.values == pytest.approx((price - cost) ** 2 / 2, abs=1e-2)


def test_cournot_with_a_firm_priced_out_and_one_at_capacity():
    run = lrl.train("cournot(firms=3, cost=0;0;0.9, capacity=0.1;1;1)")
    assert run.outcome["quantities"] == pytest.approx([0.1, 0.45, 0], abs=1e-3)


def test_cournot_with_the_users_price_and_cost():
    market = lrl.Cournot(3, price=lambda total: 4 - total**2, cost=lambda q: q**2, capacity=1)
    lrl.check_game(market)
    symmetric = np.roots([15, 2, -4]).max()  # 4 - 9q² - 6q² = 2q
    assert lrl.train(market, rounds=2000).outcome["quantities"] == pytest.approx(
        [symmetric] * 3, abs=1e-3
    )


@pytest.mark.parametrize("players", [1, 2, 5])
def test_pigou_and_braess_reach_their_closed_forms(players):
    pigou = lrl.train(f"pigou(players={players})").outcome
    assert pigou["total_flow"]["s", "t", "congestible"] == pytest.approx(
        players / (players + 1), abs=1e-3
    )
    braess = lrl.train(f"braess(players={players})").outcome
    assert braess["total_flow"]["a", "b"] == pytest.approx((players - 1) / (players + 1), abs=1e-3)


def two_way_streets():
    graph, rng = nx.petersen_graph(), np.random.default_rng(0)
    for edge in graph.edges:
        graph.edges[edge]["latency"] = rng.uniform(0.2, 2, 2)
    return lrl.Routing(graph, [(0, 7, 1.0), (7, 1, 2.0), (3, 6, 0.5)])


@pytest.mark.parametrize("build", [lambda: game("grid_routing(size=4,players=3)"), two_way_streets])
def test_routing_reaches_the_minimum_of_its_potential(build):
    routing = build()
    graph, edges = routing.graph, len(routing.edges)
    fixed, slope = np.array([graph.edges[edge]["latency"] for edge in routing.edges]).T
    incidence = np.array([[(node == u) - (node == v) for u, v in routing.arcs] for node in graph])
    arcs = cp.Variable((routing.num_players, len(routing.arcs)), nonneg=True)
    flows = arcs if graph.is_directed() else arcs[:, :edges] + arcs[:, edges:]
    load = cp.sum(flows, axis=0)
    supply = [
        [amount * ((node == s) - (node == t)) for node in graph] for s, t, amount in routing.trips
    ]
    potential = fixed @ load + slope @ (load**2 + cp.sum(flows**2, axis=0)) / 2
    cp.Problem(cp.Minimize(potential), [arcs @ incidence.T == np.array(supply)]).solve(cp.CLARABEL)

    run = lrl.train(routing)
    assert run.compiled
    found = [[by_edge[edge] for edge in routing.edges] for by_edge in run.outcome["flows"]]
    assert np.array(found) == pytest.approx(flows.value, abs=1e-3)
    assert -run.values.sum() == pytest.approx(run.outcome["total_delay"])


BUILT_IN = [
    "cournot(firms=3,quadratic_cost=0.5)",
    "pigou(degree=3)",
    "grid_routing",
    "random_polymatrix(players=6)",
]


@pytest.mark.parametrize("name", [*BUILT_IN, "kuhn_poker(players=3)", SHERIFF, two_way_streets])
def test_built_in_games_have_true_gradients_and_valid_bounds(name):
    built = name() if callable(name) else game(name)
    assert built.constants().complete
    lrl.check_game(built, trials=12)


@pytest.mark.parametrize("name", [*BUILT_IN, two_way_streets])
def test_a_recipe_builds_the_same_game(name):
    built = name() if callable(name) else game(name)
    again = from_recipe(json.loads(json.dumps(built.recipe)))
    assert (again.name, again.fingerprint) == (built.name, built.fingerprint)
    assert np.array_equal(lrl.train(again, rounds=20).regret, lrl.train(built, rounds=20).regret)


def test_a_polymatrix_game_plays_as_its_full_table():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 2, 3)), rng.normal(size=(2, 4, 3))
    table = np.zeros((3, 2, 3, 4))
    table[[0, 1]] += first[:, :, :, None]
    table[[2, 1]] += second.transpose(0, 2, 1)[:, None]
    sparse = lrl.train(lrl.Polymatrix({(0, 1): first, (2, 1): second}), "bm-oftrl:eta=0.3", 50)
    dense = lrl.train(lrl.normal_form_game(table), "bm-oftrl:eta=0.3", 50)
    assert sparse.swap_regret == pytest.approx(dense.swap_regret)
    assert sparse.joint_distribution == pytest.approx(dense.joint_distribution)


def test_array_games_work_with_openspiel():
    from open_spiel.python.algorithms import expected_game_score

    run = lrl.train("random_normal_form(players=3,actions=2)", rounds=20)
    policy = run.average_policy()
    assert expected_game_score.policy_value(
        policy.game.new_initial_state(), policy
    ) == pytest.approx(run.values)


class Tug:
    """A user's plain class. The equilibrium is (0.2, -0.4)."""

    strategy_sets = (lrl.Box(-1, 1), lrl.Box(-1, 1))

    def gradient(self, player, x):
        return [0.6 - x[0] + x[1], -0.2 - x[1] - x[0]][player]


def test_a_users_own_game():
    lrl.check_game(Tug())
    assert np.ravel(lrl.train(Tug()).average_strategies()) == pytest.approx([0.2, -0.4], abs=1e-3)


def own(gradient, **extras):
    return lrl.ConvexGame([lrl.Box([0, 0], 1)], gradient, **extras)


def road(*trips, latency=(1, 1)):
    return lrl.Routing(nx.DiGraph([("a", "b", {"latency": latency})]), trips)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: lrl.train(own(lambda i, x: [1, np.nan])), "gradient of player 0 is not finite"),
        (lambda: lrl.train(own(lambda i, x: [1])), r"gradient of player 0 must have shape \(2,\)"),
        (lambda: lrl.train("cournot").average_policy(), "average_strategies"),
        (lambda: road(("b", "a", 1)), "'a' is unreachable from 'b'"),
        (lambda: road(("a", "c", 1)), "no node 'c'"),
        (lambda: road(("a", "b", -1)), "positive"),
        (lambda: road(("a", "b", 1), latency=None), "has no latency"),
        (lambda: road(("a", "b", 1), latency=[1, -1]), "negative coefficient"),
        (lambda: road(), "at least one player"),
        (lambda: lrl.load_game("cournot(firm=3)"), "Did you mean 'firms'"),
        (lambda: lrl.load_game("cournott"), "Did you mean 'cournot'"),
        (lambda: lrl.load_game("cournot(cost=1;2;3)"), "cost must have shape"),
        (lambda: lrl.load_game("cournot(firms=1e9)"), "at most"),
        (lambda: lrl.load_game("random_normal_form(players=20,actions=20)"), "more than"),
        (lambda: lrl.normal_form_game(np.zeros((3, 2, 2))), "an axis for each player"),
        (lambda: lrl.Polymatrix({(0, 2): np.zeros((2, 2, 2))}), "Player 1 has no edge"),
        (
            lambda: lrl.Polymatrix({(0, 1): np.zeros((2, 2, 2)), (1, 2): np.zeros((2, 3, 2))}),
            "disagree",
        ),
        (lambda: lrl.check_game(own(lambda i, x: x[0])), "not concave"),
        (
            lambda: lrl.check_game(own(lambda i, x: -x[0], payoff=lambda i, x: -x[0] @ x[0])),
            "does not match",
        ),
        (lambda: lrl.check_game(own(lambda i, x: -x[0], gradient_bound=0.1)), "gradient_bound"),
        (lambda: lrl.check_game(own(lambda i, x: -x[0], smoothness=0.1)), "smoothness"),
        (
            lambda: lrl.check_set(
                lrl.OracleSet(2, linear=lambda u: np.eye(2)[np.argmax(u * [1, 3])])
            ),
            "does not maximise",
        ),
        (
            lambda: lrl.check_set(
                lrl.OracleSet(1, linear=lambda u: 1.0 * (u > 0), proximal=lambda g, c: [1, 0.5])
            ),
            "proximal oracle",
        ),
        (lambda: lrl.check_learner("uniform"), "does not learn"),
        (lambda: lrl.check_learner(lambda strategy_set: object()), "needs next_strategy"),
    ],
)
def test_faults_are_named(action, message):
    with pytest.raises(lrl.InputError, match=message):
        action()


@pytest.mark.parametrize("name", ["cournot", "pigou", "grid_routing(size=6)"])
def test_the_command_line_reports_in_the_games_terms(cli, name, tmp_path):
    result = cli("train", name, "--rounds", 100, "--out", tmp_path)
    assert "upper bounds" in result.out
    assert "Quantity" in result.out or "Total flow" in result.out
    assert (tmp_path / "outcome.png").exists()
    assert json.loads(cli("train", name, "--rounds", 10, "--json").out)["outcome"]


@pytest.mark.parametrize(("demand", "degree"), [(0.01, 1), (10, 4), (30, 4), (100, 2), (100, 4)])
def test_huge_early_latencies_are_lived_down(demand, degree):
    flows = lrl.train(f"pigou(demand={demand},degree={degree})").outcome["total_flow"]
    expected = min(demand, (1 + degree / 2) ** (-1 / degree))
    assert flows["s", "t", "congestible"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("firms", "capacity"), [(2, 1e3), (2, 1e4), (300, 1)])
def test_a_glut_in_the_first_rounds_is_lived_down(firms, capacity):
    outcome = lrl.train(lrl.LinearCournot(firms, capacity=capacity)).outcome
    assert outcome["price"] == pytest.approx(1 / (firms + 1), abs=1e-3)


@pytest.mark.parametrize("demand", [1e-6, 0.01, 1e4])
def test_routing_converges_at_any_scale(demand):
    run = lrl.train(f"grid_routing(demand={demand})")
    assert run.nash_conv < 1e-4 * -run.values.sum()


def test_the_summary_says_when_a_convex_run_is_far_from_equilibrium(cli):
    assert "far from equilibrium" in cli("train", "cournot(firms=5)", "--rounds", 3).out
    assert "far from equilibrium" not in cli("train", "cournot(firms=5)").out


@pytest.mark.parametrize("latency", [[1, 2], np.poly1d([2, 1]), np.polynomial.Polynomial([1, 2])])
def test_latencies_may_be_numpy_polynomials(latency):
    assert lrl.train(road(("a", "b", 3), latency=latency), rounds=1).outcome[
        "total_delay"
    ] == pytest.approx(21)


def test_best_response_is_refused_unless_payoffs_are_linear():
    with pytest.raises(lrl.InputError, match="not linear"):
        lrl.Run("cournot", ["lrl-oftrl", "best-response"])
    pennies = lrl.ConvexGame(
        [lrl.Box(-1, 1)] * 2, lambda i, x: -x[0] if i else x[1], multilinear=True
    )
    run = lrl.train(pennies, ["lrl-oftrl", "best-response"], 100)
    assert run.mean_payoff[0] == pytest.approx(-run.mean_payoff[1])
    assert run.mean_payoff[1] > 0


def test_a_price_cut_off_at_zero_is_refused_since_gradients_would_certify_anything():
    with pytest.raises(lrl.InputError, match="not concave"):
        lrl.Cournot(2, price=lambda total: max(0, 10 - total), cost=lambda q: 0 * q, capacity=8)


def test_games_that_differ_only_off_the_diagonal_have_different_fingerprints():
    first, second = (
        lrl.ConvexGame([lrl.Box(0, 1)] * 2, lambda i, x, c=c: 1 - x[i] - c * (x[i] - x[1 - i]))
        for c in (0.1, 9)
    )
    assert first.fingerprint != second.fingerprint


def test_a_polymatrix_game_allows_for_rounding_in_a_constant_sum():
    matrix = np.array([[0.1, 0.2], [0.7, 0.4]])
    assert lrl.Polymatrix({(0, 1): (matrix, 0.3 - matrix)}).constant_sum == pytest.approx(0.3)


def test_numpy_values_serve_as_names(cli, tmp_path):
    graph = nx.DiGraph()
    graph.add_edges_from(np.array([[0, 1], [1, 2], [0, 2]]), latency=[1, 1])
    nx.set_node_attributes(graph, "1,2", "pos")
    names = {"player_names": np.array([1, 2]), "action_names": np.array([[3, 4], [5, 6]])}
    for number, built in enumerate(
        [lrl.Routing(graph, [(0, 2, 1)]), lrl.normal_form_game(np.ones((2, 2, 2)), **names)]
    ):
        lrl.train(built, rounds=5, alternate=np.False_, out=tmp_path / str(number))
        assert cli("show", tmp_path / str(number)).status == 0


def inverse_demand(capacity=2):
    return lrl.Cournot(2, price=lambda total: 1 / total, cost=lambda q: q, capacity=capacity)


def kelly_auction():
    return lrl.ConvexGame([lrl.Box(0, 5)] * 2, lambda i, x: x[1 - i] / sum(x) ** 2 - 1)


def log_utilities():
    return lrl.ConvexGame([lrl.Simplex(4)] * 2, lambda i, x: [1, 1, 1.5, 0.5] / x[i] - x[1 - i][0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
@pytest.mark.parametrize("build", [inverse_demand, kelly_auction, log_utilities])
def test_a_gradient_may_be_infinite_on_the_boundary(build, agent, tmp_path):
    lrl.check_game(build(), trials=4)
    run = lrl.train(build(), agent, 2000, out=tmp_path)
    assert [x[0] for x in run.average_strategies()] == pytest.approx([0.25] * 2, abs=1e-3)
    assert lrl.load_run(tmp_path, build()).advance(1).rounds == 2001


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
@pytest.mark.parametrize("capacity", [1e3, 1e9])
def test_a_capacity_far_beyond_the_market_does_not_swamp_the_start(capacity, agent):
    for market, each in (
        (lrl.LinearCournot(2, capacity=capacity), 1 / 3),
        (inverse_demand(capacity), 1 / 4),
    ):
        run = lrl.train(market, agent, 1000)
        assert run.outcome["quantities"] == pytest.approx([each] * 2, abs=1e-3)
        assert run.mean_payoff == pytest.approx(run.values, abs=0.02)
