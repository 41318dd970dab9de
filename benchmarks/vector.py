"""`vector_env` beside Pgx, and what it and `as_policy` cost to start.

A step of Pgx is one player's move. One of ours also holds the opponent's reply, but only the open
seat's moves are counted, and a step that resets an environment counts for nothing.
"""

import numpy as np

import lrl_agents as lrl
import lrl_envs
from benchmarks.common import (
    ENVIRONMENTS,
    RECORDED_STEPS,
    duration,
    looped,
    report,
    seconds,
    seconds_each,
)
from benchmarks.peers.environments import Peers

TARGET = 2


def _uniform(seen):
    return seen["action_mask"] / seen["action_mask"].sum(axis=1, keepdims=True)


def _seconds_per_move(env) -> float:
    """Under uniform play, recorded beforehand as it is for the peer."""
    rng, (seen, _), steps, moves = np.random.default_rng(0), env.reset(seed=0), [], 0
    for _ in range(RECORDED_STEPS):
        masks = seen["action_mask"]
        moves += masks.any(axis=1).sum()
        steps.append((rng.random(masks.shape) * masks).argmax(axis=1))
        seen = env.step(steps[-1])[0]

    def replay() -> None:
        env.reset(seed=0)
        for actions in steps:
            env.step(actions)

    return seconds_each(looped(replay)) / moves


def _rate(move: float) -> str:
    return f"{1e-6 / move:.3g} million moves/s"


def main(peers: Peers) -> None:
    for name in ("kuhn_poker", "leduc_poker", "tic_tac_toe", "liars_dice"):
        game = lrl.load_game(name)
        first = seconds(lambda: lrl_envs.vector_env(game))  # noqa: B023
        again = seconds(lambda: lrl_envs.as_policy(game, _uniform))  # noqa: B023
        report(
            f"{name}: vector_env starts; then as_policy", f"{duration(first)}; {duration(again)}"
        )
        env = lrl_envs.vector_env(game, "uniform", ENVIRONMENTS)
        ours, job = _seconds_per_move(env), f"{name}: a fixed opponent"
        if peer := name != "liars_dice" and peers.figures("pgx", name).get("move"):
            report(job, f"{_rate(ours)}; Pgx {1e-6 / peer:.3g}", peer / ours, TARGET)
        else:
            report(job, f"{_rate(ours)}; no peer")
        for kind, env.opponents in (("a function", _uniform), ("a learner", "lrl-oftrl")):
            report(f"{name}: {kind}", _rate(_seconds_per_move(env)))
