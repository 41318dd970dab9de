"""The results of a batch of games."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.play.batch.lanes import Lanes, Sums
from lrl_agents.play.batch.tables import Table, values_and_gains
from lrl_agents.play.run import Run

_ALWAYS = "regret", "nash_conv", "current_nash_conv", "values", "mean_payoff", "average_powers"
_TRACKED = {
    "swap_regret": ("swap_regret", "ce_gap", "ce_gap_power"),
    "joint_distribution": ("joint_distribution",),
    "path_length": ("path_length",),
    "efce_gap": ("trigger_regret", "efce_gap", "efce_gap_power"),
    "efcce_gap": ("efcce_gap", "efcce_gap_power"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """Each result is what a `Run` has under that name, with a first axis for the games."""

    agents: list[str]
    rounds: int
    alternate: bool
    seed: int | None
    regret: Floats
    nash_conv: Floats
    current_nash_conv: Floats
    values: Floats
    mean_payoff: Floats
    average_powers: Floats
    _average: tuple[Floats, ...]
    _current: tuple[Floats, ...]
    cce_gap: Floats | None = None
    cce_gap_power: Ints | None = None
    welfare: Floats | None = None
    swap_regret: Floats | None = None
    ce_gap: Floats | None = None
    ce_gap_power: Ints | None = None
    trigger_regret: Floats | None = None
    efce_gap: Floats | None = None
    efce_gap_power: Ints | None = None
    efcce_gap: Floats | None = None
    efcce_gap_power: Ints | None = None
    joint_distribution: Floats | None = None
    path_length: Floats | None = None

    @property
    def exploitability(self) -> Floats:
        return self.nash_conv / len(self.agents)

    def average_strategies(self) -> list[Floats]:
        """For each player, its probabilities by game and action."""
        return [each.copy() for each in self._average]

    def current_strategies(self) -> list[Floats]:
        return [each.copy() for each in self._current]

    def __len__(self) -> int:
        return len(self.regret)

    def __repr__(self) -> str:
        agents = " vs ".join(dict.fromkeys(self.agents))
        return f"<Batch of {agents} on {len(self):,} games, {self.rounds:,} rounds>"


def results_of_run(run: Run, track: Sequence[str]) -> dict[str, Any]:
    """The fields of a `Batch`, for one game."""
    joint = "cce_gap", "cce_gap_power", "welfare"
    names = *_ALWAYS, *joint, *(n for each in track for n in _TRACKED[each])
    return {name: value for name in names if (value := getattr(run, name)) is not None} | {
        "_average": tuple(run.average_strategies()),
        "_current": tuple(run.current_strategies()),
    }


def results_of_lanes(
    lanes: Lanes, tables: Sequence[Table], sums: Sequence[Sums], current: Sequence[Floats]
) -> dict[str, Any]:
    """The same for many games, along the last axis. It follows `Standing`."""
    regrets = np.array([np.array(own.utility)[:, 1:].max(axis=1) - own.earned for own in sums])
    averages = [
        np.array(own.strategy)[:, 1:] / np.array(own.strategy_mass)[:, None] for own in sums
    ]
    values, gains = np.stack([values_and_gains(tables, x) for x in zip(*averages, strict=True)], 1)
    nash_convs, current = gains.sum(axis=1), [x[1:] for x in current]
    best = nash_convs.argmin(axis=0)
    pairs = zip(sums, tables, strict=True)
    paid = np.array([np.add(own.earned, own.offset) / own.mass + t.level for own, t in pairs])
    results = {
        "regret": regrets[:, 0],
        "nash_conv": nash_convs.min(axis=0),
        "current_nash_conv": values_and_gains(tables, current)[1].sum(axis=0),
        "values": best.choose(values),
        "mean_payoff": paid[:, 0],
        "average_powers": np.array(lanes.average_powers)[best].T,
        "_average": tuple(best.choose(each) for each in averages),
        "_current": tuple(current),
    }
    if not lanes.alternate:
        gaps = (regrets / sums[0].mass).max(axis=0).clip(min=0)
        results["cce_gap"] = gaps.min(axis=0)
        results["cce_gap_power"] = np.array(lanes.regret_powers)[gaps.argmin(axis=0)]
        results["welfare"] = gaps.argmin(axis=0).choose(paid.sum(axis=0))
    return results
