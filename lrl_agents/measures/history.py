"""A run's measures at log-spaced rounds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
        flat = {}
        for name, column in self.items():
            if column.ndim == 1:
                flat[name] = column.tolist()
            else:
                flat.update({f"{name}_{i}": each for i, each in enumerate(column.T.tolist())})
        return [dict(zip(flat, row, strict=True)) for row in zip(*flat.values(), strict=True)]
