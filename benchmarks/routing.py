"""Wardrop routing on a network of the size of Sioux Falls: 24 nodes, 76 arcs and 528 trips."""

import itertools
import time

import networkx as nx
import numpy as np

import lrl_agents as lrl
from benchmarks.common import best_of, duration, report

TRIPS, GAP, MOST_ROUNDS = 528, 1e-4, 1500


def network() -> tuple[nx.DiGraph, list[tuple]]:
    rng, graph = np.random.default_rng(0), nx.grid_2d_graph(4, 6).to_directed()
    for edge in graph.edges:
        free, capacity = rng.uniform([2, 5_000], [10, 25_000])
        graph.edges[edge]["latency"] = [free, 0, 0, 0, 0.15 * free / capacity**4]
    pairs = list(itertools.permutations(graph, 2))
    return graph, [(*pairs[k], rng.uniform(100, 1300)) for k in rng.permutation(len(pairs))[:TRIPS]]


def main() -> None:
    graph, trips = network()
    built = best_of(3, lambda: lrl.Routing(graph, trips, atomic=False))
    report("building it, beside one second", duration(built), built, 1, at_most=True)
    for agent in ("lrl-oftrl", "ogda"):
        lrl.train(lrl.Routing(graph, trips[:1], atomic=False), agent, 1)
        game, start = lrl.Routing(graph, trips, atomic=False), time.perf_counter()
        run, gap = lrl.Run(game, agent, threads=1), 1.0
        report(f"{agent}: seating the players", duration(time.perf_counter() - start))
        while gap > GAP and run.rounds < MOST_ROUNDS:
            gap = run.advance(50).nash_conv / run.outcome["total_delay"]
        report(
            f"{agent}: a relative gap of {gap:.1e}", f"{run.rounds} rounds, {duration(run.seconds)}"
        )
