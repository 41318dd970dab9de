"""`Solver` in OpenSpiel's usual loop, and `league`, each beside OpenSpiel's C++."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import pyspiel

import lrl_agents as lrl
from benchmarks.common import best_of, duration, report


def _usual_loop(make: Any, game: Any, rounds: int, measure: Any) -> None:
    solver = make(game)
    for done in range(1, rounds + 1):
        solver.evaluate_and_update_policy()
        if done % 10 == 0:
            measure(game, solver.average_policy())


def _beside(job: str, ours: float, theirs: float, peer: str = "OpenSpiel") -> None:
    report(job, f"{duration(ours)}; {peer} {duration(theirs)}", theirs / ours)


def _checkpoints() -> None:
    run = lrl.Run("leduc_poker", "cfr+", threads=1)
    policies = {str(number): run.advance(10).average_policy() for number in range(20)}
    tables = [policy.to_pyspiel() for policy in policies.values()]
    root = run.game.openspiel.game.new_initial_state()
    pairs = list(itertools.product(tables, repeat=2))
    _beside(
        "Leduc: 20 checkpoints, exactly",
        best_of(3, lambda: lrl.league(run.game, policies).payoffs),
        best_of(1, lambda: [pyspiel.expected_returns(root, pair, -1, True) for pair in pairs]),
    )


def _networks() -> None:
    rng, name = np.random.default_rng(0), "connect_four"
    layers = [rng.normal(size=(126, 512)) / 11, rng.normal(size=(512, 512)) / 23]

    def network(batch: Any) -> Any:
        hidden = np.tanh(np.tanh(batch["observation"] @ layers[0]) @ layers[1])
        weights = np.exp(hidden[:, :7]) * batch["action_mask"]
        return weights / weights.sum(axis=1, keepdims=True)

    def one_at_a_time() -> None:
        game = pyspiel.load_game(name)
        for _ in range(1000):
            state = game.new_initial_state()
            while not state.is_terminal():
                seen = (
                    np.array([state.observation_tensor()]),
                    np.array([state.legal_actions_mask()]),
                )
                row = network({"observation": seen[0], "action_mask": seen[1]})[0]
                state.apply_action(rng.choice(7, p=row))

    ours = best_of(2, partial(lrl.league, name, [network], 1000, recall=False))
    _beside("Connect Four: a network, 1,000 deals", ours, best_of(1, one_at_a_time), "a plain loop")


def _solvers(name: str, rounds: int) -> None:
    """A small game stays compiled, so the best of three leaves out its first load."""
    game, ours = pyspiel.load_game(name), partial(lrl.Solver, agents="cfr")

    def timed(make: Any, measure: Any) -> float:
        return best_of(3, partial(_usual_loop, make, game, rounds, measure))

    theirs = timed(pyspiel.CFRSolver, pyspiel.exploitability)
    job = f"{name}: {rounds:,} rounds, measured every 10"
    _beside(f"{job} by pyspiel", timed(ours, pyspiel.exploitability), theirs)
    _beside(f"{job} by evaluate", timed(ours, lrl.evaluate), theirs)


def main() -> None:
    _solvers("kuhn_poker", 100)
    _solvers("kuhn_poker", 1000)
    _solvers("leduc_poker", 100)
    _checkpoints()
    _networks()
