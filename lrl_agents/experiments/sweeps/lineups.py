"""Makes a lineup for each agent of a grid, and each combination of the settings to try."""

import inspect
import itertools
import math
import numbers
import os
from collections.abc import Collection, Iterator, KeysView, Mapping, ValuesView
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._support.specs import Spec, parse_agent
from lrl_agents.errors import InputError
from lrl_agents.learners.registry import LEARNERS, parameters
from lrl_agents.learners.rule import Rule
from lrl_agents.play.seats import AGENT_NAMES, AgentLike, distinct_labels, label_of

MAX_CELLS = 100_000
LISTS = list | tuple | range | np.ndarray | KeysView | ValuesView

_Settings = dict[str, dict[str, tuple[str, ...]]]
"""By label or learner, the values to try for each key."""


class Lineup(NamedTuple):
    label: str
    """That of its entry among the agents, which all the combinations share."""
    agents: tuple[Any, ...]
    """One for self-play, or one for each seat."""
    tuned: dict[str, str]
    """Its value of each setting that has several."""
    is_named: bool
    """Whether the label is the user's, from a dict."""


class _Axis(NamedTuple):
    """Seats with the same axis get the same value."""

    agent: str
    key: str
    values: tuple[str, ...]


def require_few(count: int, what: str) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{what}, and a grid may have at most {MAX_CELLS:,} cells. "
            "Use fewer values, or split it into several."
        )


def listed(name: str, value: Any) -> list[Any]:
    """A single value counts as a list of one."""
    items = list(itertools.islice(value, MAX_CELLS + 1)) if isinstance(value, LISTS) else [value]
    require_few(len(items), f"{name} has more than {MAX_CELLS:,} values")
    if not items:
        raise InputError(f"{name} is an empty list, which leaves nothing to run.")
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def labelled(name: str, entries: Mapping[Any, Any]) -> dict[str, Any]:
    if not entries or not all(isinstance(label, str) and label.strip() for label in entries):
        raise InputError(f"A dict of {name} needs at least one entry, and texts for its keys.")
    return dict(entries)


def entries_of(agents: Any) -> dict[str, list[AgentLike]]:
    """By label, the agents of each entry."""
    if isinstance(agents, Mapping):
        return {label: listed(label, each) for label, each in labelled("agents", agents).items()}
    entries = [listed("An entry of agents", each) for each in listed("agents", agents)]
    labels = distinct_labels([" vs ".join(map(label_of, entry)) for entry in entries])
    return dict(zip(labels, entries, strict=True))


def _texts(key: str, values: Any) -> tuple[str, ...]:
    texts = []
    for value in listed(key, values):
        if not isinstance(value, str | int | float) or value == "":
            raise InputError(f"{key} must list numbers, words or true and false, not {value!r}.")
        texts.append(str(value).lower() if isinstance(value, bool) else str(value))
    return tuple(dict.fromkeys(texts))


def _keys_of(agent: AgentLike) -> Collection[str]:
    if isinstance(agent, str):
        return parameters(name) if (name := parse_agent(agent).name) in LEARNERS else ()
    if isinstance(agent, Rule):
        return agent.settings()
    return inspect.signature(agent).parameters if callable(agent) else ()


def _settings(table: Any, labels: Collection[str], outer_keys: Collection[str]) -> _Settings:
    if not isinstance(table, Mapping):
        raise InputError("settings needs a table for each agent, such as [settings.omwu].")
    settings: _Settings = {}
    for name, values in table.items():
        if not isinstance(values, Mapping):
            raise InputError(f"{name} must go in an agent's table, such as [settings.omwu].")
        if name not in labels or name in LEARNERS:
            name = str(name).lower()
            Spec(name, {}).check_name("agent in settings", {*LEARNERS, *labels})
            for key in values.keys() & set(outer_keys) - set(_keys_of(name)):
                raise InputError(
                    f"{key} is inside [settings.{name}]. Move it above the first table."
                )
            Spec(name, dict(values)).check_keys(_keys_of(name))
        settings[name] = {key: _texts(key, value) for key, value in values.items()}
    return settings


def _spec_of(agent: AgentLike) -> Spec:
    if isinstance(agent, numbers.Number | Mapping | LISTS | None):
        raise InputError(f"Agents must be specs such as 'cfr+', or learners; not {agent!r}.")
    if not isinstance(agent, str):
        return Spec(label_of(agent), {})
    (spec := parse_agent(agent)).check_name("agent", AGENT_NAMES)
    if spec.name in LEARNERS:
        spec.check_keys(parameters(spec.name))
    return spec


def _axes(
    label: str, agent: AgentLike, settings: _Settings, unused: dict[tuple[str, str], None]
) -> Iterator[_Axis]:
    """What its spec has in brackets, and what `settings` has for the keys that it leaves open."""
    spec = _spec_of(agent)
    for key, text in spec.settings.items():
        if text.startswith("[") and text.endswith("]") and spec.name in LEARNERS:
            yield _Axis(spec.name, key, _texts(key, [*map(str.strip, text[1:-1].split(","))]))
    taken = set(spec.settings)
    for owner in (label, spec.name):
        for key, values in settings.get(owner, {}).items():
            if key not in taken:
                Spec(spec.name, {key: ""}).check_keys(_keys_of(agent))
                taken.add(key)
                unused.pop((owner, key), None)
                yield _Axis(spec.name, key, values)


def _with(agent: AgentLike, chosen: dict[str, str]) -> AgentLike:
    if isinstance(agent, str | os.PathLike):
        spec = parse_agent(label_of(agent))
        settings = ",".join(map("=".join, (spec.settings | chosen).items()))
        return f"{spec.name}:{settings}" if settings else spec.name
    if not (values := Spec("", chosen).values()):
        return agent
    if isinstance(agent, Rule):
        return type(agent)(**agent.settings() | values)
    return partial(agent, **values)


def lineups_of(
    entries: Mapping[str, list[AgentLike]], table: Any, outer_keys: Collection[str], named: bool
) -> list[Lineup]:
    settings = _settings(table, entries, outer_keys)
    lineups: list[Lineup] = []
    unused = {(name, key): None for name in settings for key in settings[name]}
    for label, agents in entries.items():
        by_seat = [(agent, [*_axes(label, agent, settings, unused)]) for agent in agents]
        axes = list(dict.fromkeys(axis for _, own in by_seat for axis in own))
        count = len(lineups) + math.prod(len(axis.values) for axis in axes)
        require_few(count, f"The agents and settings make at least {count:,} combinations")
        shared_keys = len({axis.key for axis in axes}) < len(axes)
        for values in itertools.product(*(axis.values for axis in axes)):
            chosen = dict(zip(axes, values, strict=True))
            seats = (_with(agent, {x.key: chosen[x] for x in own}) for agent, own in by_seat)
            tuned = {
                f"{axis.key}_{index}" if shared_keys else axis.key: chosen[axis]
                for index, axis in enumerate(axes)
                if len(axis.values) > 1
            }
            lineups.append(Lineup(label, tuple(seats), tuned, named))
    for name, key in unused:
        raise InputError(
            f"{key} in [settings.{name}] would have no effect: agents has no {name} "
            f"that leaves {key} open."
        )
    return lineups
