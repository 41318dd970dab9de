"""Hold'em's cards, hands and ranges.

Cards are numbered 2s, 2h, 2d, 2c, 3s, ..., Ac, and hands are their 1,326 pairs in that order.
"""

import re
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._support.arrays import Floats, Ints, finite_vector, frozen
from lrl_agents.errors import InputError

RANKS, SUITS = "23456789TJQKA", "shdc"
CARDS = [rank + suit for rank in RANKS for suit in SUITS]
HANDS = frozen(np.column_stack(np.triu_indices(len(CARDS), 1)))
"""The lower and the higher card of each hand."""

_CLASSES = re.compile(
    rf"(?P<first>[{RANKS}]{{2}})(?P<suits>[so]?)((?P<plus>\+)|-(?P<last>[{RANKS}]{{2}})(?P=suits))?"
)
_WRITTEN = str.maketrans("tjqkaSHDCO♠♥♦♣", "TJQKAshdcoshdc")


def _usual(text: str) -> str:
    return text.replace("10", "T").translate(_WRITTEN)


def hand_name(hand: int) -> str:
    low, high = HANDS[hand]
    return CARDS[low] + CARDS[high] if low // 4 == high // 4 else CARDS[high] + CARDS[low]


def parse_cards(text: object) -> list[int]:
    names = re.findall("..?", re.sub(r"[\s,;]", "", _usual(str(text))))
    for name in names:
        if name not in CARDS:
            raise InputError(
                f"{name!r} in {text!r} is not a card. Write a rank from {RANKS} and a suit from "
                f"{SUITS}, as in As."
            )
        if names.count(name) > 1:
            raise InputError(f"{text!r} has {name} twice.")
    return [CARDS.index(name) for name in names]


def strengths(board: list[int], hands: Ints) -> Ints:
    """By hand, a number that grows with its strength on this board. Only `hands` are rated."""
    from phevaluator import evaluate_cards

    strength = np.zeros(len(HANDS), dtype=np.int16)
    strength[hands] = [-evaluate_cards(*board, *cards) for cards in HANDS[hands].tolist()]
    return strength


def _hands_of(term: str) -> Ints:
    """One hand, a class such as AKs, a class and those above it, or the classes between two."""
    low, high = HANDS.T
    if not (found := _CLASSES.fullmatch(term)):
        first, second = sorted(map(CARDS.index, (term[:2], term[2:])))
        return np.flatnonzero((low == first) & (high == second))
    kicker, top = sorted(map(RANKS.index, found["first"]))
    last_kicker, last_top = sorted(map(RANKS.index, found["last"] or found["first"]))
    if found["plus"]:  # Pairs and connectors climb to the ace. Otherwise only the kicker does.
        last_top = len(RANKS) - 1 if top - kicker <= 1 else top
        last_kicker = last_top - (kicker < top)
    least, most = sorted((kicker, last_kicker))
    if last_top - last_kicker == top - kicker:  # Both cards climb, as in 99-66 and T9s-65s.
        fits = high // 4 - low // 4 == top - kicker
    else:
        fits = (high // 4 == top) & (top == last_top > most)
    suits = {"": True, "s": low % 4 == high % 4, "o": low % 4 != high % 4}[found["suits"]]
    return np.flatnonzero(fits & suits & (least <= low // 4) & (low // 4 <= most))


def _parse_range(name: str, text: str) -> Floats:
    weights = np.zeros(len(HANDS))
    for item in re.findall(r"[^\s,;]+", re.sub(r"\s*([:-])\s*", r"\1", text)):
        (term, colon, share), hands, weight = item.partition(":"), [], 1.0
        with suppress(ValueError):
            weight = float(share) if colon else weight
            hands = _hands_of(_usual(term)).tolist()
        if not (hands and 0 <= weight <= 1):
            raise InputError(
                f"{name} has {item!r}. Write hands as in QQ+, 99-66, AK, ATs+, A5s-A2s, KQo or "
                "AsKh, and any weight from 0 to 1 as in JJ:0.5."
            )
        weights[hands] = weight
    return weights


def range_weights(name: str, hands: str | ArrayLike | None) -> Floats:
    """A weight for each hand, from range notation or from those weights. None is every hand."""
    if hands is None:
        return np.ones(len(HANDS))
    if isinstance(hands, str):
        return _parse_range(name, hands)
    weights = finite_vector(name, hands, len(HANDS))
    if weights.min() < 0:
        raise InputError(f"{name} gives {hand_name(int(weights.argmin()))} a negative weight.")
    return weights
