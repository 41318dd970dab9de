"""Fingerprints of games that are Python code, from what they answer at fixed points."""

import hashlib
import json
import math
from contextlib import suppress
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.sets.treeplex import Treeplex

_POINTS, _BINS = 12, 16
_ROUNDING = 1e-14


def digest_of(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _point(game: Any, number: int) -> list[Floats]:
    """Strategies that differ by player, and depend on no centre that a solver finds."""
    points = []
    for player, each in enumerate(game.strategy_sets):
        phase = 1 + number + math.pi * player / 5
        direction, share = np.cos(phase * (1 + np.arange(each.dimension))), phase * 0.382 % 1
        ends = each.best_response(direction), each.best_response(-direction)
        points.append(share * ends[0] + (1 - share) * ends[1])
    return points


def _answers(game: Any, number: int) -> list[Floats]:
    """A profile, and the utilities and payoffs there. Zeros stand for what is not known."""
    # Every action gets some probability, where that takes no solver, so that all payoffs count.
    parts = [
        0.875 * point + 0.125 * each.center() if isinstance(each.standard, Treeplex) else point
        for each, point in zip(game.strategy_sets, _point(game, number), strict=True)
    ]
    profile = np.concatenate(parts)
    utilities, values = game.new_profile(), None
    # A game need not be defined on the boundary, where some of these points lie.
    with suppress(ArithmeticError, ValueError), np.errstate(all="ignore"):
        utilities = game.meter.utilities(profile)
        values = game.meter.values_and_gains(profile)[0]
    order = game.declared_order
    return [profile[order], utilities[order], np.zeros(1) if values is None else values]


def sketch_of(game: Any) -> list[list[float]]:
    """A few weighted sums of a `Game`'s answers, and the sizes of their terms."""
    sums, sizes = [], []
    for answers in zip(*(_answers(game, number) for number in range(_POINTS)), strict=True):
        samples = np.nan_to_num(np.stack(np.broadcast_arrays(*answers)), posinf=0, neginf=0)
        samples *= (2 + np.cos(np.arange(samples.size))).reshape(samples.shape)
        bins = np.arange(samples.shape[1]) % _BINS
        sums += np.bincount(bins, samples.sum(axis=0)).tolist()
        sizes += np.bincount(bins, np.abs(samples).sum(axis=0)).tolist()
    return [[*game.offsets[-2:].tolist(), *sums], [0.0, 0.0, *sizes]]


def sketches_agree(first: list[list[float]], second: list[list[float]]) -> bool:
    """Whether they differ by no more than another machine's rounding would explain."""
    ours, theirs = np.array(first), np.array(second)
    return ours.shape == theirs.shape and bool((abs(ours - theirs) <= _ROUNDING * ours[1]).all())


def format1_fingerprint(game: Any) -> str:
    """What saves of format 1 hold: six digits of the gradients at three points."""
    points = [_point(game, number) for number in range(3)]
    samples = np.concatenate([part for point in points for part in point + game.utilities(point)])
    return digest_of([game.offsets.tolist(), [f"{sample:.5e}" for sample in samples]])
