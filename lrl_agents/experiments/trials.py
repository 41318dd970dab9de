"""An agent's runs on one game, with each setting and seed, and the best of those settings."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lrl_agents._support.specs import Spec
from lrl_agents._support.text import jsonable
from lrl_agents.experiments.measures import (
    GAINS,
    Columns,
    column_of,
    quartiles,
    series,
    without_rounding,
)
from lrl_agents.experiments.sweeps.cells import Cell
from lrl_agents.experiments.sweeps.playing import Result
from lrl_agents.experiments.sweeps.report import history_in, scalars_in
from lrl_agents.games.base import Game
from lrl_agents.play.run import Run


@dataclass(eq=False)
class Trial:
    """One combination of settings, with a cell for each seed."""

    cells: list[Cell] = field(default_factory=list)
    results: dict[Cell, Result] = field(default_factory=dict)
    run: Run | None = None
    """The first seed's. It is let go once other settings have won."""

    @property
    def tuned(self) -> str:
        return ",".join(map("=".join, self.cells[0].lineup.tuned.items()))

    @property
    def error(self) -> str | None:
        return next((each["error"] for each in self.results.values() if "error" in each), None)

    @property
    def is_finished(self) -> bool:
        whole = [x for x in self.furthest if x["results"]["rounds"] == self.cells[0].rounds]
        return len(whole) == len(self.cells) and self.error is None

    @property
    def furthest(self) -> list[Result]:
        """The seeds that played the most rounds: all, unless some were cut short."""
        played = [x for cell in self.cells if "results" in (x := self.results.get(cell, {}))]
        most = max((each["results"]["rounds"] for each in played), default=0)
        return [each for each in played if each["results"]["rounds"] == most]

    @property
    def histories(self) -> list[Columns]:
        return [history_in(each) for each in self.furthest if each["history"]]

    def rank(self, measure: str) -> tuple[Any, ...]:
        """Lower is better. Of two that end level, as at zero, the one that got there first."""
        if (curves := quartiles(self.histories, measure)) is None:
            return True, True
        sign, furthest = -1 if column_of(measure) in GAINS else 1, self.furthest
        median = np.nan_to_num(sign * without_rounding(curves[1]), nan=math.inf)
        progress = furthest[0]["results"]["rounds"], len(furthest)
        return self.error is not None, False, *(-each for each in progress), *median[::-1]


def _median(name: str, values: Sequence[Any]) -> Any:
    if None in values:
        return None
    is_choice = name.endswith("_power") or isinstance(values[0], int)
    return statistics.median_low(values) if is_choice else statistics.median(values)


@dataclass(eq=False)
class Entry:
    """An agent on a game, under one order of updates."""

    game_name: str
    game_title: str
    game: Game
    name: str
    label: str
    alternate: bool
    asked_measure: str | None
    trials: list[Trial] = field(default_factory=list)

    @property
    def measure(self) -> str:
        """What its settings are tuned by: the measure that was asked for, where there is one."""
        histories = (history for trial in self.trials for history in trial.histories)
        if (asked := self.asked_measure) and any(series(h, asked) is not None for h in histories):
            return asked
        return "nash_conv" if self.alternate or self.game.is_two_player_constant_sum else "cce_gap"

    @cached_property
    def best(self) -> Trial:
        """Read it only once no more results will come."""
        measure = self.measure
        return min(self.trials, key=lambda trial: trial.rank(measure))

    @property
    def best_is_at_edge(self) -> bool:
        """Whether a better value may lie beyond the three or more numbers that were tried."""
        tried = [Spec("", trial.cells[0].lineup.tuned).values() for trial in self.trials]
        for key, value in tried[self.trials.index(self.best)].items():
            numbers = sorted({each[key] for each in tried if not isinstance(each[key], str)})
            if len(numbers) > 2 and value in (numbers[0], numbers[-1]):
                return True
        return False

    @property
    def shown_settings(self) -> str:
        return self.best.tuned.replace(",", ", ") + "*" * self.best_is_at_edge

    def _named(self, trial: Trial) -> dict[str, Any]:
        names = {"game": self.game_name, "agent": self.name, "label": self.label}
        return names | {"alternate": self.alternate, "tuned": trial.tuned or None}

    def _scalars(self, result: Result, measure: str) -> dict[str, Any]:
        scores = series(history_in(result), measure)
        return {"score": None if scores is None else jsonable(scores[-1])} | scalars_in(result)

    def row(self) -> dict[str, Any]:
        """Its best settings. Each number is a median over the seeds."""
        best, measure = self.best, self.measure
        row = self._named(best) | {"measure": measure}
        by_seed = [self._scalars(result, measure) for result in best.furthest]
        for name in by_seed[0] if by_seed else ():
            row[name] = _median(name, [each.get(name) for each in by_seed])
        if best.tuned:
            row["tuned_at_edge"] = self.best_is_at_edge
        if len(best.cells) > 1:
            curves = quartiles(best.histories, measure)
            low, _, high = [None] * 3 if curves is None else jsonable(curves[:, -1])
            row |= {"seeds": len(by_seed), "score_low": low, "score_high": high}
        return self._with_settings(best, row) | {"error": best.error}

    def rows_of_runs(self) -> list[dict[str, Any]]:
        rows, measure = [], self.measure
        for trial in self.trials:
            for cell in filter(trial.results.__contains__, trial.cells):
                row = self._named(trial) | {"seed": cell.seed, "chosen": trial is self.best}
                if "results" in (result := trial.results[cell]):
                    row |= {"measure": measure} | self._scalars(result, measure)
                rows.append(self._with_settings(trial, row) | {"error": result.get("error")})
        return rows

    def _with_settings(self, trial: Trial, row: dict[str, Any]) -> dict[str, Any]:
        lineup = trial.cells[0].lineup
        tuned = Spec("", lineup.tuned).values()
        row = row | {key: value for key, value in tuned.items() if key not in row}
        return row | {"spec": " vs ".join(lineup.agents), "game_title": self.game_title}
