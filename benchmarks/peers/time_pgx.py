"""Prints the seconds that Pgx takes for one move in one environment of a batch, as JSON.

It replays recorded moves, so choosing them costs nothing. The figures are for a jitted step and
a jitted scan over all the steps, under the faster of two generators.
"""

import json
import os
import sys

if sys.platform == "linux":  # One core, as ours has. It must come before JAX starts its threads.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import jax
import pgx
from pgx.experimental import act_randomly, auto_reset

from benchmarks.common import ENVIRONMENTS, RECORDED_STEPS, looped, seconds_each

NAMES = {"kuhn_poker": "kuhn_poker", "leduc_poker": "leduc_holdem", "tic_tac_toe": "tic_tac_toe"}


def seconds_per_move(name: str, generator: str) -> list[float]:
    env = pgx.make(NAMES[name])
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    first, *keys = jax.random.split(
        jax.random.key(0, impl=generator), (1 + RECORDED_STEPS, ENVIRONMENTS)
    )
    state = start = jax.jit(jax.vmap(env.init))(first)
    moves = []
    for number, key in enumerate(keys):
        moves.append((act_randomly(jax.random.key(number), state.legal_action_mask), key))
        state = step(state, *moves[-1])

    def stepped() -> None:
        state = start
        for move in moves:
            state = step(state, *move)
        jax.block_until_ready(state)

    def shown(state, move):
        state = step(state, *move)
        return state, (state.observation, state.legal_action_mask, state.rewards, state.terminated)

    stacked = jax.tree.map(lambda *each: jax.numpy.stack(each), *moves)
    scan = jax.jit(lambda state, moves: jax.lax.scan(shown, state, moves))

    def scanned() -> None:
        jax.block_until_ready(scan(start, stacked))

    scanned()
    moves_made = RECORDED_STEPS * ENVIRONMENTS
    return [seconds_each(looped(job)) / moves_made for job in (stepped, scanned)]


timings = [seconds_per_move(sys.argv[1], each) for each in ("threefry2x32", "unsafe_rbg")]
print(json.dumps(dict(zip(("step", "scan"), map(min, *timings), strict=True))))
