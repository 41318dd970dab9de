"""The options that `compare` and `sweep` hand to each of their runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict, cast

from lrl_agents._runtime.devices import CPU, device_name
from lrl_agents._support.specs import parse_agent
from lrl_agents.measures.history import Schedule
from lrl_agents.play.averaging import Averaging, powers_of
from lrl_agents.play.own_measures import Track, split_track
from lrl_agents.play.policies import policy_of
from lrl_agents.play.run import checked_threads
from lrl_agents.play.saved_policy import SavedPolicy
from lrl_agents.play.starts import StartLike


class RunOptions(TypedDict, total=False):
    """A keyword of `Run` that is listed here is a keyword of `compare` and a key of a sweep."""

    start: StartLike
    averaging: Averaging
    track: Track
    record_every: int | str | None
    threads: int | None
    device: str


def is_on_cpu(options: RunOptions) -> bool:
    return options.get("device", CPU) == CPU


def read_if_saved(item: Any, base: Path) -> Any:
    """A saved run's policy in place of its path or spec, which may be relative to `base`."""
    if isinstance(item, str) and parse_agent(item).name == "saved":
        return SavedPolicy.from_spec(item, base)
    if isinstance(item, list | tuple):
        return [read_if_saved(each, base) for each in item]
    return policy_of(base / item if isinstance(item, os.PathLike) else item)


def checked_options(table: Mapping[str, Any], base: Path) -> RunOptions:
    """Those that `table` sets. `track` becomes a dict, with None for each built-in measure."""
    given = {key: table[key] for key in RunOptions.__annotations__ if table.get(key) is not None}
    powers_of(given.get("averaging", "own"))
    Schedule.of(given.get("record_every"))
    checked_threads(given.get("threads"))
    if "device" in given:
        given["device"] = device_name(given["device"])
    if "start" in given:
        given["start"] = read_if_saved(given["start"], base)
    names, functions = split_track(given.get("track"), base)
    return cast(RunOptions, given | {"track": dict.fromkeys(names) | functions})
