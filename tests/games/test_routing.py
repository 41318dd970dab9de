"""Networks with cycles, and with latencies that tell the step nothing."""

import itertools

import networkx as nx
import numpy as np
import pytest

import lrl_agents as lrl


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
