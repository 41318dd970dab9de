"""Lays a policy out as either of OpenSpiel's `TabularPolicy` classes. The layout is found once."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python.policy import TabularPolicy

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.forms import is_simultaneous, keys_in_both_forms
from lrl_agents.interop.openspiel.infosets import Infosets


def _two_ways(key: str) -> InputError:
    return InputError(
        f"A TabularPolicy cannot hold this policy: it plays two ways at {key!r}, a string "
        "that two players or two infosets share. Use the policy as it is."
    )


class _Rows:
    """The entries that go under each string. Infosets that share a string must play alike."""

    def __init__(self, keys: Sequence[str], spans: Sequence[slice], actions: list[int]) -> None:
        self.spans: dict[str, slice] = {}
        self._shared: list[str] = []
        twins: list[tuple[int, int]] = []
        for key, span in zip(keys, spans, strict=True):
            if (first := self.spans.setdefault(key, span)) is not span:
                if actions[first] != actions[span]:
                    raise _two_ways(key)
                twins += enumerate(range(span.start, span.stop), first.start)
                self._shared += [key] * (span.stop - span.start)
        self._twins = np.array(twins, np.intp).reshape(-1, 2).T

    def checked(self, probabilities: Floats) -> dict[str, slice]:
        first, second = probabilities[self._twins]
        if len(differing := np.flatnonzero(np.abs(first - second) > 1e-12)):
            raise _two_ways(self._shared[differing[0]])
        return self.spans


class TableLayout:
    """For `probabilities`: the actions of the infosets of `players`, in declared order."""

    def __init__(
        self,
        game: Any,
        infosets: Sequence[Infosets],
        players: Sequence[int],
        state_at: Callable[[int, int], Any],
    ) -> None:
        self._game, self._players, self._state_at = game, list(players), state_at
        self._infosets = [(i, at, key) for i in players for at, key in enumerate(infosets[i].keys)]
        self._actions: list[int] = []
        self._spans: list[slice] = []
        for player, infoset, _ in self._infosets:
            start = len(self._actions)
            self._actions += infosets[player].legal_actions(infoset)
            self._spans.append(slice(start, len(self._actions)))

    def _rows(self, keys: Sequence[str]) -> _Rows:
        return _Rows(keys, self._spans, self._actions)

    @cached_property
    def _python_rows(self) -> _Rows:
        if self._game.get_type().provides_information_state_string:
            return self._rows([key for *_, key in self._infosets])
        key_of = self._uniform._state_key
        return self._rows([key_of(self._state_at(i, at), i) for i, at, _ in self._infosets])

    @cached_property
    def _uniform(self) -> Any:
        """Building it walks the whole tree."""
        return TabularPolicy(self._game, self._players)

    def _cells_of(self, table: Any) -> tuple[Ints, Ints, Ints]:
        """The row, the column and the source of each legal entry of `table`."""
        spans = [self._python_rows.spans[key] for key in table.state_lookup]
        rows = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
        sources = np.array([at for span in spans for at in range(span.start, span.stop)], np.int64)
        return rows, np.array(self._actions, np.int64)[sources], sources

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Ints]:
        return self._cells_of(self._uniform)

    def python_table(self, probabilities: Floats, states: Mapping[str, Any] | None) -> Any:
        self._python_rows.checked(probabilities)
        if states is None:
            table, (rows, columns, sources) = copy.copy(self._uniform), self._cells
            table._random_state = np.random.RandomState()  # OpenSpiel's copy leaves it out.
            for shared in ("legal_actions_mask", "state_lookup", "states"):
                setattr(table, shared, getattr(table, shared).copy())
        else:
            table = TabularPolicy(self._game, self._players, states=states)
            rows, columns, sources = self._cells_of(table)
        table.action_probability_array[rows, columns] = probabilities[sources]
        return table

    @cached_property
    def _native_rows(self) -> list[_Rows]:
        both_keys = keys_in_both_forms(self._game)
        keys = [both_keys(player, key) for player, _, key in self._infosets]
        forms = [self._rows([each[0] for each in keys])]
        if is_simultaneous(self._game):
            with suppress(InputError):
                forms.append(self._rows([each[1] for each in keys]))
        return forms

    def native_table(self, probabilities: Floats) -> Any:
        needed, *optional = self._native_rows
        spans = needed.checked(probabilities)
        for rows in optional:
            with suppress(InputError):
                spans = spans | rows.checked(probabilities)
        pairs = list(zip(self._actions, probabilities.tolist(), strict=True))
        return pyspiel.TabularPolicy({key: pairs[span] for key, span in spans.items()})
