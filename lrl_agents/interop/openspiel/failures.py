"""Turns whatever goes wrong inside a game's own code into one line."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyspiel

from lrl_agents.errors import InputError, LrlError
from lrl_agents.interop.openspiel.strings import shortened, title

_redirecting = threading.RLock()  # Two threads at once could leave standard error shut for good.


@contextmanager
def quietly() -> Iterator[None]:
    """Hide what OpenSpiel's C++ prints before it raises, so that a mistake gets one message."""
    with _redirecting:
        sys.stderr.flush()
        original = os.dup(2)
        try:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


def first_line(error: Exception) -> str:
    line = shortened(str(error).strip().partition("\n")[0])
    return line if isinstance(error, pyspiel.SpielError) else f"{type(error).__name__}: {line}"


class GameCode:
    """A context for code that runs `game`. A Python game's traceback is kept as the cause."""

    def __init__(self, game: Any) -> None:
        self._game = game

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, LrlError | Warning):
            message = f"OpenSpiel failed inside {title(self._game)}: {first_line(error)}"
            raise InputError(message) from error
