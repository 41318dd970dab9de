"""`lrl cache`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from lrl_agents._support.files import cache_directory
from lrl_agents.cli import options
from lrl_agents.cli.output import counted, print_json, print_table, say
from lrl_agents.storage.cache import CacheEntry, clear_cache, list_cache, move_cache

app = typer.Typer(
    help="List, clear or move the cache of compiled games and kernels.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _megabytes(entries: Iterable[CacheEntry]) -> float:
    return round(sum(entry.size for entry in entries) / 1e6, 3)


def _described(entries: list[CacheEntry]) -> str:
    games = sum(entry.kind == "game" for entry in entries)
    kernels = counted(len(entries) - games, "kernel")
    return f"{counted(games, 'game')} and {kernels}, {_megabytes(entries):,.1f} MB"


def _as_json(entries: list[CacheEntry]) -> dict[str, object]:
    rows = [entry._asdict() | {"path": str(entry.path)} for entry in entries]
    return {"directory": str(cache_directory()), "entries": rows}


@app.command("list")
def list_(json: options.Json = False) -> None:
    """Show where the cache is, and what it holds."""
    entries = list_cache()
    if json:
        print_json(_as_json(entries))
        return
    say(f"{cache_directory()}: {_described(entries)}")
    if games := [(entry.name, _megabytes([entry])) for entry in entries if entry.kind == "game"]:
        say()
        print_table(["Game", "MB"], games)


@app.command()
def clear(
    games_only: Annotated[bool, typer.Option("--games-only", help="Keep the kernels.")] = False,
    json: options.Json = False,
) -> None:
    """Delete what the cache holds. It is compiled again when it is needed."""
    entries = clear_cache(games_only=games_only)
    print_json(_as_json(entries)) if json else say(f"Deleted {_described(entries)}.")


@app.command()
def move(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The cache's new place.")],
    json: options.Json = False,
) -> None:
    """Move the cache, and use the new place from now on."""
    target = move_cache(directory)
    print_json({"directory": str(target)}) if json else say(f"The cache is now in {target}.")
