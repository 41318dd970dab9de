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

_KICKERS = re.compile(r"(.)(.)([so]?)-\1(.)\3")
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


def _hands_of(term: str) -> list[int]:
    from pokerkit import parse_range

    if (kickers := _KICKERS.fullmatch(term)) and kickers[1] not in (kickers[2], kickers[4]):
        top, first, kind, last = kickers.groups()  # PokerKit lacks the form A5s-A2s.
        low, high = sorted(map(RANKS.index, (first, last)))
        term = ",".join(top + rank + kind for rank in RANKS[low : high + 1] if rank != top)
    pairs = [sorted(CARDS.index(repr(card)) for card in hand) for hand in parse_range(term)]
    return [low * (101 - low) // 2 + high - 1 for low, high in pairs]


def _parse_range(name: str, text: str) -> Floats:
    weights = np.zeros(len(HANDS))
    for item in re.findall(r"[^\s,;]+", re.sub(r"\s*([:-])\s*", r"\1", text)):
        (term, colon, share), hands, weight = item.partition(":"), [], 1.0
        with suppress(ValueError):
            weight = float(share) if colon else weight
            hands = _hands_of(_usual(term))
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
