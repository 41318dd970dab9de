"""The trackers' rounds on a device."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax.numpy as jnp

from lrl_agents._runtime.device.backend import Jax
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.measures.trackers import JointPlay, PathLength, SwapRegret, Tracker
from lrl_agents.measures.trigger_gaps import TriggerRegret, after_round
from lrl_agents.play.on_device.ledger import next_weight


class Tally(NamedTuple):
    """Views of a tracker's arrays, and `add(their values, strategies, utility)`."""

    arrays: Any
    add: Callable[[Any, Sequence[Any], Any], Any]


def _weighted(clock: Any, sums: Any, power: int, term: Callable[..., Any]) -> Tally:
    def add(arrays: Any, x: Sequence[Any], u: Any) -> Any:
        clock, fade, weight = next_weight(arrays[0], power)
        return clock, fade * arrays[1] + weight * term(x, u).ravel()

    return Tally((clock, sums), add)


def _product(x: Sequence[Any], u: Any) -> Any:
    return reduce(lambda a, b: jnp.outer(a, b).ravel(), [own[len(own) > 1 :] for own in x])


def tallies(name: str, tracker: Tracker, game: Game, player: int, backend: Jax) -> list[Tally]:
    """What `tracker` does in this player's turn."""

    def swaps(x: Sequence[Any], u: Any) -> Any:
        return x[player][1:, None] * (u[None, 1:] - u[1:, None])

    def step(arrays: Any, x: Sequence[Any], _: Any) -> Any:
        previous, begun, total = arrays
        return x[player], jnp.ones(()), total + begun * abs(x[player] - previous).sum() ** 2

    if isinstance(tracker, TriggerRegret):
        add = partial(after_round, tracker.triggers[player])
        return [Tally(tracker.sums[player], lambda s, x, u: backend.call(add, s, x[player], u)[0])]
    if isinstance(tracker, PathLength):
        own = game.split(tracker.previous)[player]
        return [Tally((own, tracker.begun[player, ...], tracker.total[player, ...]), step)]
    if not isinstance(tracker, SwapRegret | JointPlay):
        raise InputError(f"{name} is tracked only on the processor.")
    if isinstance(tracker, SwapRegret):
        cells, term = slice(*tracker.starts[player : player + 2]), swaps
    elif player == 0:
        cells, term = slice(None), _product
    else:
        return []
    return [
        _weighted(clock.reshape(game.num_players, -1)[player], sums[cells], power, term)
        for power, clock, sums in tracker.tables.values()
    ]
