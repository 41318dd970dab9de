"""Prints results on standard output, and messages and progress on standard error."""

import json
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from lrl_agents._startup import INTERRUPTED
from lrl_agents._support.progress import progress_bar
from lrl_agents._support.tables import formatted as formatted
from lrl_agents._support.tables import table_lines
from lrl_agents._support.text import jsonable, printable

_MOST_ROWS = 40


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is how a cluster's scheduler presses Ctrl-C."""


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    def interrupt(number: int, frame: object) -> None:
        raise Terminated

    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def status_after(interrupt: KeyboardInterrupt) -> int:
    return 128 + signal.SIGTERM if isinstance(interrupt, Terminated) else INTERRUPTED


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say(text: str = "") -> None:
    print(printable(text))


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(jsonable(result)))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], most: int | None = _MOST_ROWS
) -> None:
    body = list(rows)
    shown = body[:most]
    print(*table_lines(headers, shown), sep="\n")
    if len(body) > len(shown):
        say(f"... and {len(body) - len(shown):,} more rows; --json prints them all.")


@contextmanager
def rounds_bar(total: int) -> Iterator[Callable[[Any], None]]:
    """An `on_progress` function for runs that are played one after another."""
    with progress_bar("Rounds", total) as show:
        finished, latest = 0, None

        def on_progress(run: Any) -> None:
            nonlocal finished, latest
            if latest is not None and latest is not run:
                finished += latest.rounds
            latest = run
            show(finished + run.rounds)

        yield on_progress


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
