"""The trackers' rounds on a device."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax.numpy as jnp

from lrl_agents._runtime.device.backend import Jax
from lrl_agents.games.base import Game
from lrl_agents.measures.correlated.kept_play import KeptPlay
from lrl_agents.measures.correlated.rows import parts_of
from lrl_agents.measures.trackers import PathLength, SwapRegret, Tracker
from lrl_agents.measures.trigger_gaps import TriggerRegret, after_round
from lrl_agents.play.on_device.ledger import next_weight


class Turn(NamedTuple):
    """One player's round. The last two are those of its `Account`."""

    profile: Sequence[Any]
    strategy: Any
    shown: Any
    utility: Any
    payoff: Any


class Tally(NamedTuple):
    """Views of some of a tracker's arrays, and how a turn changes their values."""

    arrays: Any
    add: Callable[[Any, Turn], Any]


def _swaps(turn: Turn) -> Any:
    return turn.strategy[1:, None] * (turn.shown[None, 1:] - turn.shown[1:, None])


def _product(turn: Turn) -> Any:
    return reduce(jnp.outer, [own[1:] if len(own) > 1 else own for own in turn.profile])


def _add_weighted(term: Callable[[Turn], Any], power: int, arrays: Any, turn: Turn) -> Any:
    clock, fade, weight = next_weight(arrays[0], power)
    return clock, fade * arrays[1] + weight * term(turn).ravel()


def _add_step(arrays: Any, turn: Turn) -> Any:
    previous, begun, total = arrays
    return turn.strategy, jnp.ones(()), total + begun * abs(turn.strategy - previous).sum() ** 2


def _add_row(arrays: Any, turn: Turn) -> Any:
    (written, columns), earned = arrays, turn.utility @ turn.strategy
    row = turn.strategy, turn.utility, earned, earned if turn.payoff is None else turn.payoff
    at = written[0] % len(columns[0])
    return written + 1, [each.at[at].set(new) for each, new in zip(columns, row, strict=True)]


def tallies(tracker: Tracker, game: Game, player: int, backend: Jax) -> list[Tally]:
    span = slice(*game.offsets[player : player + 2])
    if isinstance(tracker, TriggerRegret):
        add = partial(backend.call, partial(after_round, tracker.triggers[player]))
        return [Tally(tracker.sums[player], lambda sums, t: add(sums, t.strategy, t.shown)[0])]
    if isinstance(tracker, PathLength):
        own = tracker.previous[span], tracker.begun[player, ...], tracker.total[player, ...]
        return [Tally(own, _add_step)]
    if isinstance(tracker, KeptPlay):
        x, u, earned, payoffs = parts_of(game, tracker.buffer)
        columns = [x[:, span], u[:, span], earned[:, player], payoffs[:, player]]
        return [Tally((tracker.rounds, columns), _add_row)]
    if isinstance(tracker, SwapRegret):
        cells, term = slice(*tracker.starts[player : player + 2]), _swaps
    elif player == 0:
        cells, term = slice(None), _product
    else:
        return []
    return [
        Tally(
            (clock.reshape(game.num_players, -1)[player], sums[cells]),
            partial(_add_weighted, term, power),
        )
        for power, clock, sums in tracker.tables.values()
    ]
