"""Plays a function of observations, which gives either one action or a batch of probabilities.

The answer tells which: a whole number for one observation, or a table for a batch. Neither can be
taken for the other.
"""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from lrl_agents.adapters.sampling import Stream, draw
from lrl_agents.episodes.networks import Network, answer_of
from lrl_agents.episodes.referee import Referee, whole_action
from lrl_agents.errors import InputError, cause_of
from lrl_agents.interop.openspiel.foreign_policies import distribution

_ROUNDING = 1e-3
"""How far half-precision arithmetic may move a sum of probabilities."""
_PLAYOUTS = 100


def _table(function: Network, player: int, referees: Sequence[Referee]) -> Any:
    seen = [referee.observe(player) for referee in referees]
    return answer_of(function, {name: np.array([each[name] for each in seen]) for name in seen[0]})


def _drawn(player: int, row: Any, referee: Referee, stream: Stream) -> int:
    legal = referee.legal[player]
    answer = zip(legal, row[legal].tolist(), strict=True)
    checked = distribution(
        answer, legal, player, lambda: f"the history {referee.state.history()}", _ROUNDING
    )
    return legal[draw(stream, list(checked.values()))]


def _actions(
    table: Any, player: int, referees: Sequence[Referee], streams: Sequence[Stream]
) -> list[int]:
    if table.shape != (shape := (len(referees), referees[0].game.num_distinct_actions())):
        raise InputError(
            f"The function must return probabilities of shape {shape}, not {table.shape}."
        )
    return list(map(partial(_drawn, player), table, referees, streams))


def network_actions(
    function: Network, player: int, referees: Sequence[Referee], streams: Sequence[Stream]
) -> list[int]:
    """The move of `player` in each of these episodes, from one call of a batched function."""
    return _actions(_table(function, player, referees), player, referees, streams)


def is_network(function: Callable[..., Any], player: int, referee: Referee) -> bool:
    """Whether it answers a batch with a table, at a turn that random play reaches."""
    referee.observer  # noqa: B018 - it must watch from the start.
    stream = referee.chance = random.Random(0)
    for _ in range(_PLAYOUTS):
        referee.reset()
        while referee.legal and player not in referee.legal:
            referee.play({each: stream.choice(legal) for each, legal in referee.legal.items()})
        if referee.legal:
            with suppress(Exception):
                return _table(function, player, [referee]).ndim == 2
            break
    return False


class FunctionPlayer:
    """Its first move shows which kind the function is, at no extra call if it gives an action."""

    def __init__(self, function: Callable[..., Any], player: int, referee: Referee) -> None:
        self._function, self._player, self._referee = function, player, referee
        self._is_network: bool | None = None
        self.stream: Stream = random.Random()

    def _own_action(self) -> int:
        return whole_action(self._player, self._function(self._referee.observe(self._player)))

    def _first_action(self) -> int:
        try:
            action, self._is_network = self._own_action(), False
            return action
        except Exception as error:
            try:
                table = _table(self._function, self._player, [self._referee])
            except Exception as other:
                if repr(other) != repr(error):
                    error.add_note(f"Given a batch in place of one observation: {cause_of(other)}")
                raise error from None
            if table.ndim != 2:
                raise
        self._is_network = True
        return _actions(table, self._player, [self._referee], [self.stream])[0]

    def action(self) -> int:
        if self._is_network is None:
            return self._first_action()
        if self._is_network:
            return network_actions(self._function, self._player, [self._referee], [self.stream])[0]
        return self._own_action()
