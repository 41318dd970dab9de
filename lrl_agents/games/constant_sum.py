"""Whether payoffs add up to one constant, at the precision that they were given in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Floats

_DOUBLE, _SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
_ARITHMETIC = 1e-14  # What a few dozen operations on a payoff may leave.
_LARGEST_SHARE = 1 / 64  # Of the differences between payoffs. More than this is never rounding.
_SAMPLE, _CHUNK = 1001, 2**14


def precision_of(*arrays: Any) -> float:
    """The machine epsilon of the coarsest type among these arrays."""
    types = {each.dtype for each in arrays if each.dtype.kind == "f"} - {np.dtype(np.float64)}
    return max([_DOUBLE, *(float(np.finfo(each).eps) for each in types)])


def _rounded_to(sample: Floats, precision: float) -> float:
    """`precision`, unless the numbers themselves show that they are exact, or were singles."""
    if not (sample % 1).any() and np.abs(sample).max() * precision < 1:
        return _DOUBLE
    mantissas = np.frexp(sample)[0]
    if not (mantissas % 2.0**-24).any() and np.mean(sample % 2.0**-12 != 0) >= 0.25:
        return max(precision, _SINGLE)
    return precision


@np.errstate(over="ignore", invalid="ignore")
def constant_sum_of(payoffs: Sequence[Floats] | NDArray[Any], precision: float = 0) -> float | None:
    """What the players' vectors add up to in every entry, or None if that varies."""
    table = np.asarray(payoffs)
    if not table.size:
        return 0.0
    sample = table[:, :: -(-table.shape[1] // _SAMPLE)]
    sums = sample.sum(axis=0)
    spread = sums.max() - sums.min()
    if spread and spread > 8 * len(table) * max(precision, _SINGLE) * np.abs(sample).max():
        return None
    chunks = [table[:, at : at + _CHUNK] for at in range(0, table.shape[1], _CHUNK)]
    if not spread and not sums[0] and not any(chunk.sum(axis=0).any() for chunk in chunks):
        return 0.0

    precision = max(_rounded_to(sample, precision), 2 * _DOUBLE)
    middle = np.sort(sample)[:, [sample.shape[1] // 2]]
    distances = np.sort(np.abs(sample - middle).sum(axis=0))
    distances = distances[distances > 0]
    typical = distances[(len(distances) - 1) // 2] if len(distances) else 0.0
    low, high, surest = -np.inf, np.inf, (np.inf, 0.0)
    for chunk in chunks:
        # Each entry gets its own allowance, so that one huge payoff cannot hide the rest. An
        # offset widens it only as far as rounding does.
        sums, sizes = chunk.sum(axis=0), np.abs(chunk).sum(axis=0)
        differences = np.abs(chunk - middle).sum(axis=0) + typical
        allowance = 2 * precision * sizes + _ARITHMETIC * np.minimum(sizes, differences)
        allowance = np.minimum(allowance, _LARGEST_SHARE * differences)
        low, high = max(low, (sums - allowance).max()), min(high, (sums + allowance).min())
        if not low <= high or not np.isfinite(sums).all():
            return None
        surest = min(surest, (sizes.min(), sums[sizes.argmin()]))
    return 0.0 if low <= 0 <= high else float(surest[1])
