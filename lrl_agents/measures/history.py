"""A run's measures over its rounds, and the rounds at which they are kept."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lrl_agents.errors import InputError, whole_number

_MARKS_PER_DECADE = 20


def next_mark(rounds: int, per_decade: int = _MARKS_PER_DECADE) -> int:
    """The first log-spaced round after `rounds`. Every power of ten is one."""
    index = math.floor(per_decade * math.log10(max(rounds, 1)))
    while (mark := round(10 ** (index / per_decade))) <= rounds:
        index += 1
    return mark


def mark_from(rounds: int, per_decade: int = _MARKS_PER_DECADE) -> int:
    """`rounds` if it is one of the log-spaced rounds, and otherwise the next one."""
    return next_mark(rounds - 1, per_decade)


_mark_after = cache(next_mark)


class Schedule(NamedTuple):
    """When history is kept: every `step` rounds or, if that is 0, at log-spaced ones."""

    step: int = 0
    per_decade: int = _MARKS_PER_DECADE

    @classmethod
    def of(cls, record_every: int | str | None) -> Self:
        if record_every is None:
            return cls()
        if not isinstance(record_every, str):
            return cls(whole_number("record_every", record_every, 1))
        if found := re.fullmatch(r"decade(?:/([1-9]\d?|100))?", record_every):
            return cls(0, int(found[1] or 1))
        raise InputError(
            'record_every takes a number of rounds, or "decade/N" for N log-spaced rounds a '
            f"decade, with N at most 100; not {record_every!r}."
        )

    @property
    def record_every(self) -> int | str | None:
        return None if self == Schedule() else self.step or f"decade/{self.per_decade}"

    def after(self, rounds: int) -> int:
        if self.step:
            return (rounds // self.step + 1) * self.step
        return _mark_after(rounds, self.per_decade)


class History(Mapping[str, NDArray[Any]]):
    """Columns by name, with a row for each recorded round. Per-player columns are 2-D.

    A measure that the run does not have, such as `cce_gap` under alternation, has no column.
    """

    def __init__(self, records: Sequence[Mapping[str, Any]]) -> None:
        names = [name for name, value in records[0].items() if value is not None] if records else []
        self._columns = {name: np.array([record[name] for record in records]) for name in names}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<History of {len(self.get('rounds', ()))} rounds: {', '.join(self)}>"

    def rows(self) -> list[dict[str, Any]]:
        """Flat rows, for CSV or `pandas.DataFrame`. Player 0's regret is `regret_0`."""
        return flat_rows(self)


def flat_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    flat = {}
    for name, column in zip(columns, map(np.asarray, columns.values()), strict=True):
        if column.ndim == 1:
            flat[name] = column.tolist()
        else:
            flat.update({f"{name}_{i}": each for i, each in enumerate(column.T.tolist())})
    return [dict(zip(flat, row, strict=True)) for row in zip(*flat.values(), strict=True)]
