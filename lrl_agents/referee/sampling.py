"""Seeded random choices, and the check on a seat's number."""

import random
from collections.abc import Sequence

import numpy as np

from lrl_agents.errors import InputError, whole_number

Stream = random.Random | np.random.Generator


def random_stream(seed: int | None, purpose: str) -> random.Random:
    """A generator of its own for each purpose, so that seats given one seed are independent."""
    return random.Random(None if seed is None else f"{whole_number('seed', seed)} {purpose}")


def draw(stream: Stream, weights: Sequence[float]) -> int:
    """An index, in proportion to `weights`. It is never one whose weight is zero."""
    left, chosen = stream.random() * sum(weights), -1
    for index, weight in enumerate(weights):
        if weight > 0:
            left, chosen = left - weight, index
            if left < 0:
                break
    return chosen


def seat_number(player: object, players: int) -> int:
    number = whole_number("The player's number", player)
    if number >= players:
        raise InputError(f"There is no player {number}: they are numbered 0 to {players - 1}.")
    return number
