"""Reads and checks a sweep's TOML: the lists from which its cells are made."""

import itertools
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from lrl_agents._support.specs import Spec, parse_agent
from lrl_agents.errors import InputError, flag, positive, unknown_name, whole_number
from lrl_agents.learners.importing import register_dotted, register_from
from lrl_agents.learners.registry import LEARNERS, parameters, register
from lrl_agents.measures.trackers import TRACKABLE
from lrl_agents.play.run import DEFAULT_AGENT, default_rounds
from lrl_agents.play.seats import AGENT_NAMES

SEED = "{seed}"
MAX_CELLS = 100_000
_KEYS = (
    *("games", "agents", "learners", "settings", "seeds", "rounds", "alternate"),
    *("until", "track", "add_recall", "max_nodes"),
)
_LISTS = list | tuple | range | np.ndarray

Lineup = tuple[str, ...]
"""One spec for self-play, or one for each seat."""


def has_seed(entry: object) -> bool:
    return isinstance(entry, str) and SEED in entry


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _require_few(count: int, what: str) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{what}, and a sweep may have at most {MAX_CELLS:,} cells. "
            "Use fewer values, or split it into several sweeps."
        )


def _listed(name: str, value: Any) -> list[Any]:
    """A single value counts as a list of one."""
    items = list(itertools.islice(value, MAX_CELLS + 1)) if isinstance(value, _LISTS) else [value]
    _require_few(len(items), f"{name} has more than {MAX_CELLS:,} values")
    if not items:
        raise InputError(f"{name} is an empty list, which leaves the sweep with no cells.")
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float):
        return str(value)
    raise InputError(f"{name} must list numbers, words or true and false, not {value!r}.")


def _register_learners(table: Any, agents: Any, base: Path) -> None:
    if not isinstance(table, Mapping):
        raise InputError('learners needs a table, such as [learners] with domd = "module:DOMD".')
    for name, learner in table.items():
        if isinstance(learner, str):
            register_from(name, learner, base)
        elif name in _KEYS:
            raise InputError(f"{name} is inside [learners]. Move it above the first table.")
        else:
            register(name, learner)
    entries = _listed("agents", agents)
    register_dotted(
        (spec for each in entries for spec in _listed("An entry of agents", each)), base
    )


def _settings(table: Any) -> dict[str, dict[str, list[str]]]:
    if not isinstance(table, Mapping):
        raise InputError("settings needs a table for each agent, such as [settings.omwu].")
    settings = {}
    for name, values in table.items():
        if not isinstance(values, Mapping):
            raise InputError(f"{name} must go in an agent's table, such as [settings.omwu].")
        name = str(name).lower()
        Spec(name, {}).check_name("agent in settings", LEARNERS)
        for key in values.keys() & set(_KEYS) - parameters(name).keys():
            raise InputError(f"{key} is inside [settings.{name}]. Move it above the first table.")
        Spec(name, dict(values)).check_keys(parameters(name))
        settings[name] = {
            key: [_text(key, item) for item in _listed(key, value)] for key, value in values.items()
        }
    return settings


def _specs(entry: Any) -> list[Spec]:
    specs = []
    for text in _listed("An entry of agents", entry):
        if not isinstance(text, str):
            raise InputError(f"A sweep's agents must be specs such as 'cfr+', not {text!r}.")
        specs.append(spec := parse_agent(text))
        spec.check_name("agent", AGENT_NAMES)
        if spec.name in LEARNERS:
            spec.check_keys(parameters(spec.name))
    return specs


def _spelled(spec: Spec, chosen: Mapping[tuple[str, str], str]) -> str:
    own = {key: value for (name, key), value in chosen.items() if name == spec.name}
    settings = spec.settings | {key: own[key] for key in own if key not in spec.settings}
    return f"{spec.name}:{','.join(map('='.join, settings.items()))}" if settings else spec.name


def _lineups(agents: Any, table: Any) -> list[Lineup]:
    """Each entry of `agents` with each combination of the settings that it leaves open."""
    settings = _settings(table)
    lineups: list[Lineup] = []
    unused = {(name, key): None for name in settings for key in settings[name]}
    for specs in map(_specs, _listed("agents", agents)):
        axes = {
            (spec.name, key): values
            for spec in specs
            for key, values in settings.get(spec.name, {}).items()
            if key not in spec.settings
        }
        unused = {axis: None for axis in unused if axis not in axes}
        count = len(lineups) + math.prod(map(len, axes.values()))
        _require_few(count, f"The agents and settings make at least {count:,} combinations")
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            lineups.append(tuple(_spelled(spec, chosen) for spec in specs))
    for name, key in unused:
        raise InputError(
            f"{key} in [settings.{name}] would have no effect: agents has no {name} "
            f"that leaves {key} open."
        )
    return lineups


@dataclass(frozen=True)
class Grid:
    games: list[Any]
    lineups: list[Lineup]
    seeds: list[int]
    rounds: list[int]
    alternate: list[bool]
    until: float | None
    track: tuple[str, ...]
    add_recall: bool
    max_nodes: int | None
    base: Path
    """Where relative paths start."""

    def __post_init__(self) -> None:
        plain_games = sum(not has_seed(game) for game in self.games)
        plain_lineups = sum(not any(map(has_seed, lineup)) for lineup in self.lineups)
        unseeded = plain_games * plain_lineups
        seeded = (len(self.games) * len(self.lineups) - unseeded) * max(len(self.seeds), 1)
        count = (unseeded + seeded) * len(self.rounds) * len(self.alternate)
        _require_few(count, f"The grid has {count:,} cells")

    @classmethod
    def checked(cls, table: Mapping[str, Any], base: Path) -> Self:
        for key in table:
            if key not in _KEYS:
                raise unknown_name("key", str(key), _KEYS)
        if "games" not in table:
            raise InputError('A sweep needs games, as in games = ["kuhn_poker"].')
        until = None if table.get("until") is None else positive("until", table["until"])
        track = tuple(_listed("track", table["track"])) if table.get("track") else ()
        for name in track:
            Spec(str(name), {}).check_name("measure to track", TRACKABLE)

        agents = table.get("agents", DEFAULT_AGENT)
        _register_learners(table.get("learners", {}), agents, base)

        def each(key: str, default: Any) -> list[Any]:
            return _listed(key, table.get(key, default))

        return cls(
            [os.fspath(g) if isinstance(g, os.PathLike) else g for g in each("games", None)],
            _lineups(agents, table.get("settings", {})),
            [whole_number("seeds", seed) for seed in each("seeds", None)]
            if "seeds" in table
            else [],
            [whole_number("rounds", count, 1) for count in each("rounds", default_rounds(until))],
            [flag("alternate", value) for value in each("alternate", False)],
            until,
            track,
            flag("add_recall", table.get("add_recall", False)),
            None
            if (limit := table.get("max_nodes")) is None
            else whole_number("max_nodes", limit, 1),
            base,
        )
