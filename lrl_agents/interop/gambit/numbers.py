"""Numbers as Gambit files spell them: `3`, `-.5`, `1e19` or `2/3`."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np

from lrl_agents._support.arrays import Floats

_LONGEST = 500
_LARGEST = 1e300  # Leaves room to add payoffs along a path.
_NUMBER = re.compile(r"[+-]?(?:\d++/\d++|(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)", re.ASCII)
_DECIMAL_CHARACTERS = re.compile(r"[0-9.eE+-]*")

_ALWAYS_FORGIVEN, _NEVER_FORGIVEN = 1e-6, 0.025
"""By how much probabilities may miss a sum of 1, whatever their digits."""


@lru_cache(maxsize=1024)
def value_of(word: str) -> float:
    """The float nearest to `word`. A `ValueError` says what is wrong with the word."""
    if not _NUMBER.fullmatch(word):
        raise ValueError("is not a number such as 3, -0.5, 1e6 or 2/3")
    if len(word) > _LONGEST:
        raise ValueError(f"is longer than {_LONGEST} characters")
    numerator, _, denominator = word.partition("/")
    try:
        value = int(numerator) / int(denominator) if denominator else float(word)
    except ZeroDivisionError:
        raise ValueError("has a denominator of zero") from None
    except OverflowError:
        value = math.inf
    if abs(value) > _LARGEST:
        raise ValueError(f"is too large: the limit is {_LARGEST:g}")
    return value


def values_of(words: Sequence[str]) -> Floats:
    """`value_of` for each word, at a speed that suits millions."""
    # Among these characters, float() accepts just what value_of does.
    if _DECIMAL_CHARACTERS.fullmatch("".join(words)) and max(map(len, words), default=0) < _LONGEST:
        values = np.fromiter(map(float, words), np.float64, len(words))
        if (np.abs(values) <= _LARGEST).all():
            return values
    known = {word: value_of(word) for word in set(words)}
    return np.fromiter(map(known.__getitem__, words), np.float64, len(words))


def exact_value_of(word: str) -> Fraction | int:
    # A word that counts as zero may have an exponent of any size.
    if not value_of(word):
        return 0
    return int(word) if word.lstrip("+-").isdigit() else Fraction(word)


def _rounding(word: str) -> float:
    """How far a probability may lie from the one its writer meant."""
    if "/" in word or not value_of(word):
        return 0.0
    places = -int(Decimal(word).as_tuple().exponent)
    if places < 2:
        return 0.0
    # People cut long decimals off, as in 0.666, but a miss in the second place is likely a slip.
    return 0.005 if places == 2 else 10.0**-places


def distribution_of(words: Sequence[str]) -> list[float]:
    """Probabilities scaled to add up to 1. A `ValueError` if rounding cannot explain their sum."""
    values = [value_of(word) for word in words]
    if min(values) < 0:
        raise ValueError(f"include {min(values):g}, which is negative")
    total = math.fsum(values)
    miss = abs(total - 1)
    if miss > _ALWAYS_FORGIVEN:
        allowance = min(math.fsum(map(_rounding, words)), _NEVER_FORGIVEN)
        if miss > allowance - 1e-12:  # Rounding stays strictly within the allowance.
            raise ValueError(f"add up to {total:.10g}, not 1. Fractions such as 1/3 are exact")
    return [value / total for value in values]
