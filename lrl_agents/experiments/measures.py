"""Reads a measure from the histories of runs, and names it for people."""

import re
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats

Columns = Mapping[str, Any]
"""A `History`, or the same as JSON."""

GAPS = {
    "regret": "Largest regret",
    "swap_regret": "Largest swap regret",
    "trigger_regret": "Largest trigger regret",
    "cce_gap": "CCE gap",
    "ce_gap": "CE gap",
    "efce_gap": "EFCE gap",
    "efcce_gap": "EFCCE gap",
    "nash_conv": "NashConv",
    "exploitability": "Exploitability",
    "current_nash_conv": "NashConv, last strategy",
}
"""The measures of which less is better, with their titles."""
GAINS = ("welfare", "values", "mean_payoff")
"""Of these, more is better."""
_TITLES = GAPS | {"path_length": "Path length", "welfare": "Welfare"}
_ALIASES = {"largest_regret": "regret"}
_OF_THE_AVERAGE = ("nash_conv", "exploitability", "values")


def _split(history: Columns, measure: str) -> tuple[str, int | None]:
    """The column's name, and the player in a name such as `regret_0`."""
    found = None if measure in history else re.fullmatch(r"(.+)_(\d+)", measure)
    return (found[1], int(found[2])) if found else (_ALIASES.get(measure, measure), None)


def column_of(measure: str) -> str:
    return _split({}, measure)[0]


def series(history: Columns, measure: str) -> Floats | None:
    """A number for each recorded round: of a vector, its largest entry. Path lengths add up."""
    name, player = _split(history, measure)
    if name == "exploitability" and "nash_conv" in history:
        return np.array(history["nash_conv"], float) / len(history["regret"][0])
    if name not in history:
        return None
    values = np.array(history[name], float)
    if player is not None:
        return values[:, player] if values.ndim > 1 and player < values.shape[1] else None
    if values.ndim == 1:
        return values
    return values.sum(axis=1) if name == "path_length" else values.max(axis=1)


def quartiles(histories: Sequence[Columns], measure: str) -> Floats | None:
    """Three rows: the lower quartile, median and upper quartile, at the rounds that all have."""
    columns = [series(history, measure) for history in histories]
    if not columns or any(each is None for each in columns):
        return None
    rounds = [history["rounds"] for history in histories]
    shared = list(set(rounds[0]).intersection(*rounds))
    table = np.array([x[np.isin(own, shared)] for x, own in zip(columns, rounds, strict=True)])  # type: ignore[index]
    return np.quantile(table, [0.25, 0.5, 0.75], axis=0) if shared else None


def without_rounding(curve: Floats) -> Floats:
    """With 0 for values so far below the largest that only rounding errors tell them apart."""
    return np.where(
        np.abs(curve) < 1e-13 * np.abs(curve[np.isfinite(curve)]).max(initial=0), 0, curve
    )


def title_of(measure: str, histories: Sequence[Columns], upper_bound: bool = False) -> str:
    name, player = _split(next((each for each in histories if each), {}), measure)
    if player is not None or name not in _TITLES:
        is_vector = player is None and any(np.ndim(each.get(name, 0)) > 1 for each in histories)
        return measure + " (largest)" * is_vector
    return _TITLES[name] + " (upper bound)" * (upper_bound and name in GAPS)


def last_power(histories: Sequence[Columns], measure: str) -> float | None:
    """The power of the round that weighted the last value. Over seeds, a median."""
    name = column_of(measure)
    name = "cce_gap" if name == "welfare" else name
    column = "average_powers" if name in _OF_THE_AVERAGE else f"{name}_power"
    powers = [float(x[-1]) for each in histories if (x := series(each, column)) is not None]
    return statistics.median_low(powers) if powers else None
