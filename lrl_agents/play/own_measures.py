"""Measures that a user tracks: functions of a run, which are called whenever history is kept."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lrl_agents.errors import InputError, cause_of, unknown_name
from lrl_agents.learners.importing import imported
from lrl_agents.measures.trackers import TRACKABLE
from lrl_agents.play.standing import COLUMNS

logger = logging.getLogger(__name__)

Measure = Callable[[Any], Any]
Track = str | Measure | Mapping[str, Measure | str] | Iterable[Any] | None
"""Names of built-in measures, functions, and dicts that name functions; alone or in a list."""

CPU_SECONDS = "cpu_seconds"
# The other columns of the tables in which a measure lands.
_TAKEN = {
    *("game", "game_title", "agent", "agents", "label", "title", "spec", "tuned", "seed", "seeds"),
    *("alternate", "error", "status", "cell", "measure", "score", "gradients", "exploitability"),
    *("largest_regret", "average_power", "chosen", "until", CPU_SECONDS, *COLUMNS),
}


def _cpu_seconds(run: Any) -> float:
    return run._source.cpu_seconds


def _entries(track: Track) -> Iterator[tuple[Any, Any]]:
    """Each name with its function, which is None for a built-in measure."""
    if isinstance(track, str):
        name, equals, reference = track.partition("=")
        yield name.strip(), reference if equals else None
    elif isinstance(track, Mapping):
        yield from track.items()
    elif callable(track):
        yield getattr(track, "__name__", None), track
    elif isinstance(track, Iterable):
        for each in track:
            yield from _entries(each)
    elif track is not None:
        raise InputError(
            f"track takes a list of names from {', '.join(TRACKABLE)}, or a dict of your own "
            f"functions of a run; not {track!r}."
        )


def split_track(track: Track, base: Path = Path()) -> tuple[list[str], dict[str, Measure]]:
    """The trackers' names, and the functions. `module:function` is looked for from `base`."""
    names, functions = [], dict[str, Measure]()
    for name, function in _entries(track):
        if name == CPU_SECONDS and function in (None, _cpu_seconds):
            functions[name] = _cpu_seconds
        elif function is None:
            if name in ("cce_gap", "welfare"):
                raise InputError(f"A run has {name} unasked, so leave it out of track.")
            if name not in TRACKABLE:
                raise unknown_name("measure to track", str(name), (*TRACKABLE, CPU_SECONDS))
            names.append(name)
        elif not (isinstance(name, str) and re.fullmatch(r"\w[\w +-]*", name)):
            raise InputError(
                f"A measure needs a name of letters, digits, spaces and + - _; not {name!r}. "
                'Give it one with track={"name": function}.'
            )
        elif name in functions or {name, re.sub(r"_\d+$", "", name)} & _TAKEN:
            raise InputError(f"There is already a result called {name}. Choose another name.")
        else:
            functions[name] = imported(function, base) if isinstance(function, str) else function
            if not callable(functions[name]):
                raise InputError(f"The measure {name} must be a function of a run.")
    return names, functions


class OwnMeasures:
    """Calls each function at most once a round, so that a random one has one value."""

    def __init__(self, functions: Mapping[str, Measure], run: Any) -> None:
        self._functions, self._run = functions, run
        self.names = functions.keys()
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._rounds: int | None = None
        self._values: dict[str, Any] = {}

    def at(self, rounds: int, lenient: bool) -> dict[str, Any]:
        """If `lenient`, a measure that fails is None."""
        if self._functions and rounds != self._rounds:
            self._rounds, self._values = rounds, {}  # So a function may itself read the history.
            try:
                self._values = {name: self._value(name, lenient) for name in self._functions}
            except BaseException:
                self._rounds = None
                raise
        return dict(self._values)

    def _value(self, name: str, lenient: bool) -> Any:
        try:
            given = self._functions[name](self._run) if self._rounds else None
            return None if given is None else self._checked(name, given)
        except Exception as error:
            if not lenient:
                error.add_note(f"It came from the measure {name}.")
                raise
            logger.warning("%s is missing in round %d: %s", name, self._rounds, cause_of(error))
            return None

    def _checked(self, name: str, given: Any) -> Any:
        value = np.array(given)
        if value.dtype.kind not in "biuf" or value.ndim > 1 or not value.size:
            raise InputError(f"A measure must give a number or a vector, not {given!r:.80}.")
        if self._shapes.setdefault(name, value.shape) != value.shape:
            raise InputError(f"Its shape changed from {self._shapes[name]} to {value.shape}.")
        return value.astype(float) if value.ndim else float(value)
