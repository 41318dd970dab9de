"""Networks with cycles, and with latencies that tell the step nothing."""

import itertools

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.sets.flows import FlowPolytope


def grid(rows, columns, directed, trips):
    graph = nx.grid_2d_graph(rows, columns)
    nx.set_edge_attributes(graph, [1, 0, 0, 0, 0.15 / 5**4], "latency")
    pairs = list(itertools.permutations(graph, 2))
    chosen = np.random.default_rng(0).permutation(len(pairs))[:trips]
    return lrl.Routing(graph.to_directed() if directed else graph, [(*pairs[k], 1) for k in chosen])


@pytest.mark.parametrize("shape", [(3, 3, True, 72), (3, 3, False, 20), (4, 6, True, 40)])
def test_play_starts_with_next_to_no_flow_on_cycles(shape):
    routing = grid(*shape)
    settled = lrl.train(routing, rounds=200).outcome["total_delay"]
    back = [routing.arcs.index((v, u)) for u, v in routing.arcs]
    for agent in ("lrl-oftrl", "barrier-oftrl", "ogda", "uniform"):
        start = np.array(lrl.Run(routing, agent).current_strategies())
        assert np.minimum(start, start[:, back]).max() < 2e-3
        assert routing.outcome(start)["total_delay"] < 3 * settled


@pytest.mark.parametrize("directed", [False, True])
def test_the_first_steps_do_not_flood_the_cycles(directed):
    graph = nx.grid_2d_graph(4, 6)
    nx.set_edge_attributes(graph, [1, 0, 0, 0, 0.15 / 5**4], "latency")
    pairs = np.random.default_rng(0).permutation(list(itertools.permutations(graph, 2)))[:12]
    trips = [(*map(tuple, pair.tolist()), 5) for pair in pairs]
    run = lrl.train(lrl.Routing(graph.to_directed() if directed else graph, trips), rounds=300)
    assert run.regret.sum() < 100 * run.outcome["total_delay"]
    assert run.nash_conv < 1e-3 * run.outcome["total_delay"]


def test_all_solvers_share_the_start():
    flows = grid(2, 3, True, 1).strategy_sets[0]
    newton, *others = (
        lrl.make_learner(f"lrl-oftrl:eta=1,solver={solver}", flows).next_strategy()
        for solver in ("newton", "prox-newton", "frank-wolfe")
    )
    assert np.array(others) == pytest.approx(np.array([newton] * 2), abs=1e-5)


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
def test_an_arc_that_starts_empty_is_found(agent):
    """The crossing is wanted from b to a, and the names are tried both ways round."""
    for a, b in ("ab", "ba"):
        graph = nx.Graph()
        graph.add_nodes_from("sabt")
        graph.add_edges_from([("s", a), (b, "t")], latency=[1])
        graph.add_edges_from([("s", b), (a, "t")], latency=[0, 0.1])
        graph.add_edge(a, b, latency=[0])
        run = lrl.train(lrl.Routing(graph, [("s", "t", 1), ("s", "t", 20)]), agent)
        assert run.nash_conv < 1e-2


@pytest.mark.parametrize("agent", ["lrl-oftrl", "barrier-oftrl", "lrl-oftrl:eta=1e6", "ogda"])
def test_constant_latencies(agent):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(0, 2, 8), (0, 1, 1), (1, 2, 6)], "latency")
    outcome = lrl.train(lrl.Routing(graph, [(0, 2, 1)]), agent, 30_000).outcome
    assert outcome["total_delay"] == pytest.approx(7, abs=1e-4)


def random_network(rng):
    nodes, degree = int(rng.integers(3, 8)), rng.choice([0, 1, 4])
    graph = nx.path_graph(nodes, [nx.Graph, nx.DiGraph][rng.integers(2)])
    graph.add_edges_from(e for e in itertools.permutations(range(nodes), 2) if rng.random() < 0.3)
    for edge in graph.edges:
        latency = rng.integers(10) * np.eye(5)[0] + rng.integers(2) * np.eye(5)[degree]
        graph.edges[edge]["latency"] = latency
    ends = [sorted(rng.choice(nodes, 2, replace=False).tolist()) for _ in range(2)]
    return lrl.Routing(graph, [(*each, rng.choice([0.01, 1, 10])) for each in ends])


@pytest.mark.parametrize("seed", range(12))
def test_long_runs_on_random_networks(seed):
    routing = random_network(np.random.default_rng(seed))
    for agent, rounds in (("lrl-oftrl", 10_000), ("ogda", 1000)):
        run = lrl.train(routing, agent, rounds)
        assert run.nash_conv < 1e-2 * (1 + run.outcome["total_delay"])
    routing.join(lrl.train(routing, "lrl-oftrl:eta=1000", 1000).current_strategies())


@pytest.mark.parametrize("seed", range(40))
def test_a_flow_set_has_the_arcs_and_caps_that_a_linear_program_finds(seed):
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(2, 8))
    chain = np.column_stack((np.arange(nodes - 1), np.arange(1, nodes)))
    arcs = rng.permutation(np.vstack((chain, rng.integers(nodes, size=(rng.integers(9), 2)))))
    flows = FlowPolytope(nodes, arcs, 0, nodes - 1, 3.0, np.ones(len(arcs)))
    usable = (arcs[:, 1] != 0) & (arcs[:, 0] != nodes - 1) & (arcs[:, 0] != arcs[:, 1])
    graph = nx.DiGraph(arcs[usable].tolist())
    on_cycle = [ok and nx.has_path(graph, v, u) for ok, (u, v) in zip(usable, arcs, strict=True)]
    general = lrl.Polytope(
        a_eq=(np.eye(nodes)[arcs[:, 0]] - np.eye(nodes)[arcs[:, 1]]).T,
        b_eq=3 * (np.eye(nodes)[0] - np.eye(nodes)[-1]),
        low=0,
        high=np.where(on_cycle, 3, np.where(usable, np.inf, 0)),
    )
    form = flows.standard.form
    assert flows.index.tolist() == general.index.tolist()
    assert form.interior.shape == general.standard.form.interior.shape
    assert form.interior.min() > 0
    assert form.matrix @ form.interior == pytest.approx(form.right_side)
    for utility in (rng.normal(size=len(arcs)), -rng.random(len(arcs))):
        best = np.zeros(1)
        flows.bind_best_value(utility, best, None)()
        assert best[0] == pytest.approx(utility @ general.best_response(utility))


@pytest.mark.parametrize("players", [1, 3])
@pytest.mark.parametrize(
    ("name", "delay"), [("pigou(", 1), ("braess(", 2), ("braess(shortcut=false,", 1.5)]
)
def test_wardrop_equilibria_of_the_textbook(name, delay, players):
    run = lrl.train(f"{name}players={players},atomic=false)", rounds=2000)
    assert run.outcome["total_delay"] == pytest.approx(delay, abs=1e-3)
    assert -run.values.sum() == pytest.approx(run.outcome["total_delay"])


@pytest.mark.parametrize("agent", ["lrl-oftrl", "ogda"])
def test_a_wardrop_equilibrium_solves_beckmanns_program(agent, tmp_path):
    rng, graph = np.random.default_rng(1), nx.grid_2d_graph(3, 4).to_directed()
    free, steep = rng.uniform(1, 3, (2, len(graph.edges)))
    for edge, a, b in zip(graph.edges, free, steep, strict=True):
        graph.edges[edge]["latency"] = [a, 0, 0, 0, b / 10]
    nodes = list(graph)
    ends = [rng.choice(len(nodes), 2, replace=False) for _ in range(10)]
    trips = [(nodes[s], nodes[t], rng.uniform(0.5, 2)) for s, t in ends]

    flows = cp.Variable((len(free), len(trips)), nonneg=True)
    demands = [
        (np.eye(12)[t] - np.eye(12)[s]) * x[2] for (s, t), x in zip(ends, trips, strict=True)
    ]
    load = cp.sum(flows, axis=1)
    balance = nx.incidence_matrix(graph, oriented=True) @ flows == np.transpose(demands)
    cp.Problem(cp.Minimize(free @ load + steep / 50 @ load**5), [balance]).solve()

    lrl.train(lrl.Routing(graph, trips, atomic=False), agent, 20, out=tmp_path)
    run = lrl.load_run(tmp_path)
    outcome = run.outcome
    nx.set_edge_attributes(graph, outcome["latency"], "time")
    quickest = sum(x * nx.dijkstra_path_length(graph, s, t, "time") for s, t, x in trips)
    assert run.nash_conv == pytest.approx(outcome["total_delay"] - quickest)
    settled = run.advance(2000).outcome["total_flow"]
    assert list(settled.values()) == pytest.approx(load.value, abs=2e-3)


def test_the_two_kinds_of_routing_are_different_games():
    atomic, wardrop = (lrl.load_game(f"braess(atomic={each})") for each in (True, False))
    assert atomic.fingerprint != wardrop.fingerprint
    lrl.check_game(wardrop)
    assert not lrl.Run(wardrop).summary()["regret_is_upper_bound"]
    with pytest.raises(lrl.InputError, match="crowd"):
        lrl.Run(wardrop, "best-response")
    with pytest.raises(lrl.InputError, match="atomic must be true or false"):
        lrl.load_game("braess(atomic=no)")


@pytest.mark.parametrize("lifted", [False, True])
def test_a_warm_proximal_step_is_the_cold_one(lifted):
    flows, rng = grid(3, 3, True, 1).strategy_sets[0].standard, np.random.default_rng(0)
    point, memory, slope = flows.center(), flows.oracle_memory(), flows.zeros()
    for change in 10 ** rng.uniform(-4, 1, 40):
        slope = slope + change * rng.normal(size=flows.dimension)
        model = point, point**-0.5, slope, lifted
        step, memory = flows.model_step(*model, memory)
        assert step == pytest.approx(flows.model_step(*model, ())[0], abs=1e-6)
        point = (point + step / 2) / (1 + step[0] / 2)
