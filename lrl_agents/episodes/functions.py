"""Plays a function of observations, which gives either one action or a batch of probabilities.

The answer tells which: a whole number for one observation, or a table for a batch. Neither can be
taken for the other.
"""

import operator
import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from lrl_agents.adapters.sampling import Stream, draw
from lrl_agents.episodes.networks import answer_of
from lrl_agents.episodes.observations import Observation
from lrl_agents.errors import InputError, cause_of
from lrl_agents.interop.openspiel.foreign_policies import distribution

_ROUNDING = 1e-3


def _batch_answer(function: Callable[..., Any], observation: Observation) -> Any:
    return answer_of(function, {name: each[None].copy() for name, each in observation.items()})


def gives_probabilities(function: Callable[..., Any], observation: Observation) -> bool:
    """Whether it answers a batch with a table, as the function of `as_policy` does."""
    with suppress(Exception):
        return _batch_answer(function, observation).ndim == 2
    return False


class FunctionPlayer:
    """Its first move shows which kind the function is, at no extra call if it gives an action."""

    def __init__(self, function: Callable[..., Any], player: int) -> None:
        self._function, self._player = function, player
        self._takes_batches: bool | None = None
        self.stream: Stream = random.Random()

    def action(self, observation: Observation, state: Any) -> Any:
        if self._takes_batches:
            return self._drawn(_batch_answer(self._function, observation), observation, state)
        if self._takes_batches is False:
            return self._function(observation)
        try:
            answer = self._function({name: each.copy() for name, each in observation.items()})
            action = _whole_number(answer)
        except Exception as error:
            try:
                table = _batch_answer(self._function, observation)
            except Exception as other:
                error.add_note(f"Given a batch in place of one observation: {cause_of(other)}")
                raise error from None
            if table.ndim != 2:
                raise
        else:
            self._takes_batches = False
            return action
        self._takes_batches = True
        return self._drawn(table, observation, state)

    def _drawn(self, table: Any, observation: Observation, state: Any) -> int:
        legal = np.flatnonzero(observation["action_mask"]).tolist()
        if table.shape != (shape := (1, len(observation["action_mask"]))):
            raise InputError(f"The function must return shape {shape} here, not {table.shape}.")
        where = lambda: f"the history {state.history()}"  # noqa: E731
        row = distribution(enumerate(table[0].tolist()), legal, self._player, where, _ROUNDING)
        return legal[draw(self.stream, list(row.values()))]


def _whole_number(answer: Any) -> int:
    try:
        return operator.index(answer)
    except TypeError:
        raise InputError(f"The function's action must be a whole number, not {answer!r}.") from None
