"""Reads and checks a grid: the lists from which the cells of a sweep or a comparison are made."""

import difflib
import numbers
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from lrl_agents.errors import InputError, flag, positive, unknown_name, whole_number
from lrl_agents.experiments.suites import SUITES
from lrl_agents.experiments.sweeps.lineups import (
    Lineup,
    entries_of,
    labelled,
    lineups_of,
    listed,
    require_few,
)
from lrl_agents.experiments.sweeps.options import RunOptions, checked_options
from lrl_agents.learners.importing import register_dotted, register_from
from lrl_agents.learners.registry import register
from lrl_agents.play.run import DEFAULT_AGENT, default_rounds
from lrl_agents.play.starts import is_random

SEED = "{seed}"
_KEYS = (
    *("games", "agents", "learners", "settings", "seeds", "seed", "rounds", "alternate"),
    *("until", "add_recall", "max_nodes", *RunOptions.__annotations__),
)


class GameEntry(NamedTuple):
    game: Any
    label: str | None
    """From a dict of games, or a suite."""


def has_seed(entry: object) -> bool:
    return isinstance(entry, str) and SEED in entry


def starts_at_random(options: RunOptions) -> bool:
    start = options.get("start")
    return any(map(is_random, start if isinstance(start, list) else [start]))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _register_learners(table: Any, base: Path) -> None:
    if not isinstance(table, Mapping):
        raise InputError('learners needs a table, such as [learners] with domd = "module:DOMD".')
    for name, learner in table.items():
        if isinstance(learner, str):
            register_from(name, learner, base)
        elif name in _KEYS:
            raise InputError(f"{name} is inside [learners]. Move it above the first table.")
        else:
            register(name, learner)


def _seeds(table: Mapping[str, Any]) -> list[int]:
    """`seeds` is a list or a count. `seed` is just one, as in `train`."""
    seeds = table.get("seeds")
    if table.get("seed") is not None:
        if seeds is not None:
            raise InputError("Give seed or seeds, and not both.")
        return [whole_number("seed", table["seed"])]
    if isinstance(seeds, numbers.Real):
        seeds = range(whole_number("seeds", seeds, 1))
    given = [] if seeds is None else listed("seeds", seeds)
    return list(dict.fromkeys(whole_number("seeds", seed) for seed in given))


def games_of(games: Any) -> list[GameEntry]:
    """From a game, a suite's name, a list of both, or a dict of games by label."""
    entries: list[tuple[str | None, Any]] = []
    for each in listed("games", games):
        if isinstance(each, str) and each.lower().replace("_", "-") in SUITES:
            each = SUITES[each.lower().replace("_", "-")]
        elif isinstance(each, str) and difflib.get_close_matches(each, SUITES, cutoff=0.88):
            raise unknown_name("game or suite", each, SUITES)
        entries += labelled("games", each).items() if isinstance(each, Mapping) else [(None, each)]
    return [GameEntry(os.fspath(g) if isinstance(g, os.PathLike) else g, k) for k, g in entries]


@dataclass(frozen=True)
class Grid:
    games: list[GameEntry]
    lineups: list[Lineup]
    seeds: list[int]
    rounds: list[int]
    alternate: list[bool]
    until: float | None
    options: RunOptions
    add_recall: bool
    max_nodes: int | None
    base: Path
    """Where relative paths start."""

    def __post_init__(self) -> None:
        plain_games = sum(not has_seed(entry.game) for entry in self.games)
        plain_lineups = sum(not any(map(has_seed, lineup.agents)) for lineup in self.lineups)
        unseeded = 0 if starts_at_random(self.options) else plain_games * plain_lineups
        seeded = (len(self.games) * len(self.lineups) - unseeded) * max(len(self.seeds), 1)
        count = (unseeded + seeded) * len(self.rounds) * len(self.alternate)
        require_few(count, f"The grid has {count:,} cells")

    def seeds_for(self, *entries: Any) -> list[int] | list[None]:
        """Runs are deterministic, so only a cell that the seed can change is repeated."""
        for text in filter(has_seed, entries):
            if not self.seeds:
                raise InputError(f"{text!r} has {SEED}, so it needs seeds = [0, 1, ...].")
            return self.seeds
        return (self.seeds or [0]) if starts_at_random(self.options) else [None]

    @classmethod
    def checked(cls, table: Mapping[str, Any], base: Path) -> Self:
        for key in table:
            if key not in _KEYS:
                raise unknown_name("key", str(key), _KEYS)
        if "games" not in table:
            raise InputError('A sweep needs games, as in games = ["kuhn_poker"].')
        until = None if table.get("until") is None else positive("until", table["until"])
        _register_learners(table.get("learners", {}), base)
        entries = entries_of(table.get("agents", DEFAULT_AGENT))
        register_dotted((agent for agents in entries.values() for agent in agents), base)

        def each(key: str, default: Any) -> list[Any]:
            return listed(key, table.get(key, default))

        limit = table.get("max_nodes")
        return cls(
            games_of(table["games"]),
            lineups_of(
                entries, table.get("settings", {}), _KEYS, isinstance(table.get("agents"), Mapping)
            ),
            _seeds(table),
            [whole_number("rounds", count, 1) for count in each("rounds", default_rounds(until))],
            [flag("alternate", value) for value in each("alternate", False)],
            until,
            checked_options(table, base),
            flag("add_recall", table.get("add_recall", False)),
            None if limit is None else whole_number("max_nodes", limit, 1),
            base,
        )
