"""The `lrl` command's entry point."""

import functools
import io
import logging
import sys
from collections.abc import Callable
from typing import Any

import typer

from lrl_agents import _startup
from lrl_agents.cli import (
    cache,
    compare,
    info,
    league,
    match,
    play,
    resume,
    show,
    solve,
    sweep,
    train,
)
from lrl_agents.cli.output import tell
from lrl_agents.errors import InputError, LrlError


def _interruptible(command: Callable[..., None]) -> Callable[..., None]:
    """Ctrl-C gets one line, also where a late import has turned it into an `ImportError`."""

    @functools.wraps(command)
    def guarded(**options: Any) -> None:
        try:
            command(**options)
        except (KeyboardInterrupt, ImportError, RuntimeError) as error:
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, KeyboardInterrupt):
                cause = cause.__cause__ or cause.__context__
            if cause is None or isinstance(error, typer.Exit):
                raise
            tell("Interrupted.")
            raise typer.Exit(_startup.INTERRUPTED) from None

    return guarded


app = typer.Typer(
    help="No-regret learning in games.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100},
)
for command in (
    info.info,
    train.train,
    resume.resume,
    show.show,
    compare.compare,
    match.match,
    league.league,
    solve.solve,
    play.play,
    sweep.sweep,
):
    app.command()(_interruptible(command))
app.add_typer(cache.app, name="cache")


class _SayOnce(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            tell(message)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. The exit status is 2 after a user's mistake, and 1 after another failure."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("lrl_agents"), _SayOnce()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        _startup.finish()
        app(arguments, prog_name="lrl")
    except (LrlError, OSError) as error:
        tell(" ".join(["Error:", str(error), *getattr(error, "__notes__", ())]))
        sys.exit(2 if isinstance(error, InputError | OSError) else 1)
    except KeyboardInterrupt:
        sys.exit(_startup.INTERRUPTED)
    finally:
        logger.removeHandler(handler)
