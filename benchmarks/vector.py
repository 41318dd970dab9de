"""`vector_env` beside Pgx, and what it and `as_policy` cost to start.

A step of Pgx is one player's move. One of ours holds the open seat's move and the opponent's reply,
or only resets an environment. So both are counted in players' moves, and a reset counts as none.
"""

import itertools
from functools import partial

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


OPPONENTS = {"fixed": "uniform", "function": _uniform, "learner": "lrl-oftrl"}


def _moves(state) -> int:
    return sum(each.player >= 0 for each in state.full_history())


def _timed(env) -> tuple[float, float]:
    """Seconds for a step and for a move, under uniform play that is recorded as for the peer."""
    rng, (seen, _), steps, moves = np.random.default_rng(0), env.reset(seed=0), [], 0
    for _ in range(RECORDED_STEPS):
        masks = seen["action_mask"]
        steps.append((rng.random(masks.shape) * masks).argmax(axis=1))
        seen, _, over, *_ = env.step(steps[-1])
        moves += sum(map(_moves, itertools.compress(env.openspiel_states, over)))

    def replay() -> None:
        env.reset(seed=0)
        for actions in steps:
            env.step(actions)

    spent = seconds_each(looped(replay))
    return spent / (RECORDED_STEPS * ENVIRONMENTS), spent / moves


def _millions(seconds: float) -> str:
    return f"{1e-6 / seconds:.3g}"


def main(peers: Peers) -> None:
    for name in ("kuhn_poker", "leduc_poker", "tic_tac_toe", "liars_dice"):
        game = lrl.load_game(name)
        first = seconds(partial(lrl_envs.vector_env, game))
        again = seconds(partial(lrl_envs.as_policy, game, _uniform))
        report(
            f"{name}: vector_env starts; then as_policy", f"{duration(first)}; {duration(again)}"
        )
        peer = {} if name == "liars_dice" else peers.figures("pgx", name)
        for kind, opponent in OPPONENTS.items():
            step, move = _timed(lrl_envs.vector_env(game, opponent, ENVIRONMENTS))
            job, figure = (
                f"{name}, {kind}: million steps/s; moves/s",
                f"{_millions(step)}; {_millions(move)}",
            )
            if peer and opponent == "uniform":
                best = min(peer.values())
                figure += f"; Pgx {_millions(peer['step'])}, in a scan {_millions(peer['scan'])}"
                report(job, figure, best / move, TARGET)
            else:
                report(job, figure)
