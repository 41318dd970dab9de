"""Reads a saved run's results from its record, with no learner or ledger."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import part_of
from lrl_agents.games.base import Game
from lrl_agents.storage.saved_run import SavedRun

_PROFILES = {
    "average": "strategies.average",
    "current": "strategies.current",
    "behaviors": "policy.current",
}


def stored_profile(game: Game, declared: Floats) -> Floats:
    """A profile in declared order, in the order that the kernels use."""
    profile = game.new_profile()
    profile[game.declared_order] = declared
    return profile


class Archive:
    """Answers as an `Engine` does. A result that the record lacks is None."""

    def __init__(self, game: Game, saved: SavedRun) -> None:
        self.game, self.saved = game, saved
        self._results = results = saved.facts["results"]
        self.rounds: int = results["rounds"]
        self.seconds: float = results["seconds"]
        self.changes: list[dict[str, Any]] = results["changes"]
        self.labels: list[str] = results["agents"]
        self.tracked: list[str] = saved.facts["tracked"]

    def result(self, name: str) -> Any:
        if name in _PROFILES:
            return stored_profile(self.game, self.saved.record[_PROFILES[name]])
        if name in self.saved.record:
            return self.saved.record[name].copy()
        value = self._results.get(name)
        if name == "outcome" and value:  # JSON cannot hold its arrays, or edges as keys.
            return self.game.outcome(self.game.split(self.result("average")))
        return np.array(value, dtype=np.float64) if isinstance(value, list) else copy.copy(value)

    def seat_settings(self) -> list[dict[str, Any]]:
        return [seat["settings"] for seat in self.seat_facts()]

    def seat_facts(self) -> Sequence[Mapping[str, Any]]:
        return copy.deepcopy(self.saved.facts["agents"])

    def history_rows(self) -> list[dict[str, Any]]:
        columns = part_of(self.saved.record, "history")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
