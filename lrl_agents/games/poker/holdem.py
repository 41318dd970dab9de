"""Turn and river spots of heads-up no-limit hold'em."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.files import PathLike
from lrl_agents._support.machine import require_memory
from lrl_agents.errors import InputError, number_in, positive
from lrl_agents.games.poker.betting import Betting, Spot
from lrl_agents.games.poker.cards import (
    CARDS,
    HANDS,
    hand_name,
    parse_cards,
    range_weights,
    strengths,
)
from lrl_agents.games.poker.endgame_file import read_endgame
from lrl_agents.games.public_tree.game import BYTES_PER_SEQUENCE, PublicTreeGame
from lrl_agents.games.public_tree.payoffs import PublicPayoffs
from lrl_agents.games.public_tree.showdown import Showdown

Sizes = float | str | Sequence[float | str]

_STARTING_CHIPS = 20_000
_CHIPS = 1e-6, 1e15
_UNSEEN_CARDS = 44
# Blocked pairs are subtracted from all pairs, which loses digits where few others are left.
_LEAST_UNBLOCKED = 1e-6
_MOST_POTS = 20  # A larger size is a percentage that lacks its sign.


def _sizes(name: str, sizes: Sizes) -> list[float]:
    """Shares of the pot. All in is always allowed, so naming it adds nothing."""
    shares = set()
    for size in sizes if isinstance(sizes, list | tuple | np.ndarray) else [sizes]:
        for word in size.replace(",", " ").split() if isinstance(size, str) else [size]:
            if isinstance(word, str):
                if word.lower() in ("allin", "all-in"):
                    continue
                with suppress(ValueError):
                    word = float(word[:-1]) / 100 if word.endswith("%") else float(word)
            shares.add(positive(f"Each of {name}", word, "allin"))
    if (largest := max(shares, default=0)) >= _MOST_POTS:
        raise InputError(
            f"{name} has {largest:g} times the pot, and sizes must be below {_MOST_POTS}. "
            f"For a percentage, write {largest:g}% or {largest / 100:g}."
        )
    return sorted(shares)


def _without(hands: Ints, cards: ArrayLike) -> Ints:
    return hands[~np.isin(HANDS[hands], cards).any(axis=1)]


def _live_weights(name: str, given: Any, board: list[int]) -> Floats:
    weights = range_weights(name, given) * ~np.isin(HANDS, board).any(axis=1)
    if not weights.any():
        raise InputError(f"{name} is empty: it has no hand that the board leaves possible.")
    return weights


def _weight_of_deals(first: Floats, second: Floats) -> float:
    """The sum, over the pairs of hands that share no card, of their weights' product."""
    by_card = [np.bincount(HANDS.ravel(), np.repeat(each, 2)) for each in (first, second)]
    every = math.fsum(first) * math.fsum(second)
    total = every - math.fsum(by_card[0] * by_card[1]) + math.fsum(first * second)
    if total < _LEAST_UNBLOCKED * every:
        raise InputError(
            "The ranges block each other: all pairs of hands, or nearly, share a card."
        )
    return total


class Holdem(PublicTreeGame):
    """See `holdem`. `ranges` holds each player's weights, and `rivers` the cards that may come."""

    def __init__(
        self,
        board: str,
        pot: float,
        stack: float | None,
        bets: Sizes,
        raises: Sizes,
        range0: str | ArrayLike | None,
        range1: str | ArrayLike | None,
        name: str,
    ) -> None:
        cards = parse_cards(board)
        if len(cards) not in (4, 5):
            raise InputError(
                f"A board has 4 cards on the turn and 5 on the river. {board!r} has {len(cards)}."
            )
        self.board, self.pot = "".join(CARDS[c] for c in cards), number_in("pot", pot, *_CHIPS)
        if stack is None and self.pot >= 2 * _STARTING_CHIPS:
            raise InputError(f"A pot of {self.pot:g} needs a stack: the chips that each has left.")
        stack = _STARTING_CHIPS - self.pot / 2 if stack is None else stack
        self.stack = number_in("stack", stack, *_CHIPS)
        self.bets, self.raises = _sizes("bets", bets), _sizes("raises", raises)
        self.ranges = _live_weights("range0", range0, cards), _live_weights("range1", range1, cards)

        hands: list[list[Ints]] = [[np.flatnonzero(each) for each in self.ranges]]
        self.rivers = []
        for card in range(len(CARDS)) if len(cards) == 4 else ():
            left = [_without(own, card) for own in hands[0]]
            if card not in cards and all(map(len, left)):
                hands.append(left)
                self.rivers.append(card)
        self._all_in = self.pot / 2 + self.stack
        self.betting = Betting(2, self.pot / 2, 6 - len(cards), self._raises, self._all_in)
        sequences = self.betting.moves(len(self.rivers)) * sum(map(len, hands[-1])) // 2
        require_memory(name, sequences * BYTES_PER_SEQUENCE)

        leaves = self.betting.heads_up_leaves(len(self.rivers))
        operator = PublicPayoffs(self.betting.tree(hands), self._showdowns(cards, hands), leaves)
        super().__init__(
            name, operator, self._name_infoset, self.betting.name_actions, ["OOP", "IP"]
        )
        chips = {"pot": self.pot, "stack": self.stack, "bets": self.bets, "raises": self.raises}
        range0, range1 = self.ranges
        self._set_recipe("holdem", board=self.board, **chips, range0=range0, range1=range1)

    def _raises(self, spot: Spot) -> dict[str, float]:
        high = max(spot.paid)
        if high >= self._all_in:
            return {}
        word, shares = ("raise", self.raises) if spot.bets else ("bet", self.bets)
        totals = [high + max(share * 2 * high, spot.last_raise) for share in shares]
        return {
            f"{word} {total - spot.settled:.7g}": total
            for total in totals
            if high < total < self._all_in * (1 - 1e-12)
        } | {f"all-in {self._all_in - spot.settled:.7g}": self._all_in}

    def _showdowns(self, board: list[int], hands: list[list[Ints]]) -> list[Showdown]:
        first, second = (each / each.max() for each in self.ranges)
        first = first / _weight_of_deals(first, second)
        endings = []
        for own, river in zip(hands, [None, *self.rivers], strict=True):
            shown = board if river is None else [*board, river]
            rated = np.union1d(*own) if len(shown) == 5 else np.arange(0)
            weights = [first if river is None else first / _UNSEEN_CARDS, second]
            endings.append(Showdown(own, strengths(shown, rated), weights, cards=HANDS))
        return endings

    def line(self, node: int) -> str:
        """The actions and the river card that lead to a node."""
        spot, board = self.betting.decision(node)
        return spot.line("" if board is None else CARDS[self.rivers[board]])

    def _name_infoset(self, node: int, hand: int) -> str:
        return f"{hand_name(hand)}: {self.line(node)}".removesuffix(": ")


def holdem(
    board: str | None = None,
    pot: float | None = None,
    stack: float | None = None,
    bets: Sizes = (0.5, 1),
    raises: Sizes = 1,
    range0: str | ArrayLike | None = None,
    range1: str | ArrayLike | None = None,
    file: PathLike | None = None,
    name: str | None = None,
) -> Holdem:
    """A turn or river spot, from an endgame `file` or from a board, a pot and ranges.

    Player 0 acts first on each street. `stack` is what each has behind: by default, 20,000 less
    half the pot. `bets` are shares of the pot, and `raises` shares of the pot after a call. All
    in is always allowed. A range is text such as "QQ+,AKs,AQo:0.5"; by default, every hand.
    """
    spot: dict[str, Any] = {"board": board, "pot": pot, "range0": range0, "range1": range1}
    if file is not None:
        if given := [key for key, value in spot.items() if value is not None]:
            raise InputError(f"An endgame file has its own {given[0]}. Give one or the other.")
        spot = read_endgame(file)
    elif board is None or pot is None:
        raise InputError("holdem needs a board and a pot, as in holdem(board=4s8hTc9h2s,pot=500).")
    name = name or (
        f"holdem(file={Path(file).name})" if file else f"holdem(board={board},pot={pot})"
    )
    return Holdem(**spot, stack=stack, bets=bets, raises=raises, name=name)
