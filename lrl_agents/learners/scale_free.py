"""Arithmetic for adaptive steps, which must work in any unit of payoffs, or none yet."""

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value


def ratio(numerator: Value, denominator: Value) -> Value:
    """0 where `denominator` is, as it is until a utility has given a rule its scale."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def widened(spread: Value, error: Value, weights: Value = 1.0) -> Value:
    """`√(spread² + Σ weights error²)`. Measuring in a unit keeps the squares within range."""
    unit = np.maximum(spread, abs(error).max())
    variance = (weights * (error * ratio(1, unit)) ** 2).sum()
    return unit * np.sqrt(ratio(spread, unit) ** 2 + variance)
