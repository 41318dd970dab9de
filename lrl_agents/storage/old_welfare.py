"""The welfare of a run from before version 0.3, wherever it follows from what was saved."""

import math
from collections.abc import Mapping, MutableMapping
from typing import Any

import numpy as np

from lrl_agents._support.state import part_of
from lrl_agents.games.base import Game


def welfare_in(results: Mapping[str, Any], constant_sum: float | None = None) -> float | None:
    """From one round's results. They hold the payoffs under equal weights only."""
    if results.get("cce_gap") is None or results.get("mean_payoff") is None:
        return None
    if constant_sum is not None:
        return constant_sum
    return None if results.get("cce_gap_power") else float(np.sum(results["mean_payoff"]))


def _late_welfare(game: Game, checkpoint: Mapping[str, Any]) -> float | None:
    """The earnings were the payoffs, unless the ledger summed those apart."""
    if "ledger.late_earned" not in checkpoint or not game.multilinear:
        return None
    if checkpoint["ledger.payoff"].any():
        return None
    return float((checkpoint["ledger.late_earned"] / checkpoint["ledger.late_clock"][2]).sum())


def add_welfare(
    game: Game,
    results: dict[str, Any],
    record: MutableMapping[str, Any],
    checkpoint: Mapping[str, Any],
) -> None:
    results["welfare"] = welfare_in(results, game.constant_sum)
    if results["welfare"] is None and results.get("cce_gap_power"):
        results["welfare"] = _late_welfare(game, checkpoint)
    history = part_of(record, "history")
    rows = [dict(zip(history, row, strict=True)) for row in zip(*history.values(), strict=True)]
    column = [*(welfare_in(row, game.constant_sum) for row in rows[:-1]), results["welfare"]]
    if any(each is not None for each in column):
        record["history.welfare"] = np.array([math.nan if x is None else x for x in column])
