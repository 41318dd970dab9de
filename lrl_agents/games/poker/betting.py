"""The betting of poker, whatever the cards: one street, or two with a public card between."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lrl_agents._support.arrays import Ints
from lrl_agents.errors import InputError
from lrl_agents.games.public_tree.payoffs import Leaves
from lrl_agents.games.public_tree.tree import PublicTree

_MOST_NODES, _MOST_BETS = 200_000, 100


class Spot(NamedTuple):
    """A point in the betting."""

    street: int
    player: int
    paid: tuple[float, ...]
    """By player, all that it has put in the pot."""
    folded: tuple[bool, ...]
    waiting: int
    """How many players have yet to act on this street, unless one of them raises."""
    bets: int
    """Bets and raises on this street."""
    last_raise: float
    settled: float
    """What those still in had paid when this street began."""
    history: tuple[tuple[str, ...], ...]
    """The actions of each street."""
    moves: tuple[int, ...]
    """Each player's last move, numbered as in a `PublicTree` with one board."""
    actions: tuple[str, ...] = ()
    """At a decision: any fold, then the check or call, then the bets or raises."""

    def line(self, card: str) -> str:
        """The actions so far, with `card` where it was dealt."""
        first, *later = self.history
        return ", ".join([*first, *(step for actions in later for step in (card, *actions))])


Raises = Callable[[Spot], dict[str, float]]
"""The bets or raises open at a spot, by name: what the player will then have paid in all."""


def _with(values: tuple, index: int, value: object) -> tuple:
    return (*values[:index], value, *values[index + 1 :])


def _next_player(folded: Sequence[bool], player: int) -> int:
    order = [*range(player + 1, len(folded)), *range(player + 1)]
    return next(each for each in order if not folded[each])


class Betting:
    """`decisions` and `ends` are those of one board. No one can pay more than `most_paid`.
    Each street starts with the player `first`.
    """

    def __init__(
        self,
        players: int,
        ante: float,
        streets: int,
        raises: Raises,
        most_paid: float = np.inf,
        first: int = 0,
    ) -> None:
        self.decisions: list[Spot] = []
        self.ends: list[Spot] = []
        self._streets, self._raises, self._most_paid = streets, raises, most_paid
        self._first = first
        antes, in_play = (ante,) * players, (False,) * players
        start = Spot(0, first, antes, in_play, players, 0, 0, ante, ((),), (0,) * players)
        stack, moves = [start], 1
        while stack:
            spot = stack.pop()
            if not spot.waiting:
                self.ends.append(spot)
                continue
            if moves > _MOST_NODES or spot.bets > _MOST_BETS:
                raise InputError(
                    f"The betting tree is too large: it may have {_MOST_NODES:,} nodes, and "
                    f"{_MOST_BETS} raises in a row. Use fewer or larger sizes."
                )
            options = self._options(spot)
            self.decisions.append(spot._replace(actions=tuple(options)))
            after = [self._after(spot, *each, moves + i) for i, each in enumerate(options.items())]
            stack += reversed(after)
            moves += len(options)
        streets_of = np.array([each.street for each in self.decisions])
        self._early, self._late = np.flatnonzero(streets_of == 0), np.flatnonzero(streets_of)
        self._widths = np.array([len(each.actions) for each in self.decisions])

    def _options(self, spot: Spot) -> dict[str, float | None]:
        owes = spot.paid[spot.player] < (high := max(spot.paid))
        passive: dict[str, float | None] = {"fold": None, "call": high} if owes else {"check": high}
        return passive | self._raises(spot)

    def _after(self, spot: Spot, action: str, total: float | None, move: int) -> Spot:
        street, player, paid, folded, waiting, bets, last_raise, settled, history, moves, _ = spot
        history, moves = _with(history, street, (*history[-1], action)), _with(moves, player, move)
        if total is None:
            folded = _with(folded, player, True)
        else:
            if total > max(paid):
                waiting, bets, last_raise = folded.count(False), bets + 1, total - max(paid)
            paid = _with(paid, player, total)
        left = folded.count(False)
        waiting = waiting - 1 if left > 1 else 0
        if not waiting and left > 1 and street + 1 < self._streets and max(paid) < self._most_paid:
            street, waiting, bets, last_raise = street + 1, left, 0, 0
            settled, history = max(paid), (*history, ())
        player = _next_player(folded, player if history[-1] else self._first - 1)
        return Spot(
            street, player, paid, folded, waiting, bets, last_raise, settled, history, moves
        )

    def decision(self, node: int) -> tuple[Spot, int | None]:
        """The decision at a node of `tree`, and the number of its board on the second street."""
        if node < len(self._early):
            return self.decisions[self._early[node]], None
        board, index = divmod(node - len(self._early), len(self._late))
        return self.decisions[self._late[index]], board

    def node(self, decision: int, board: int | None) -> int:
        if board is None:
            return int(self._early.searchsorted(decision))
        return len(self._early) + board * len(self._late) + int(self._late.searchsorted(decision))

    def moves_on(self, moves: Ints, boards: Ints) -> Ints:
        """These moves as `tree` numbers them on these boards. The two broadcast."""
        late = np.repeat([False, *(each.street > 0 for each in self.decisions)], [1, *self._widths])
        return (
            np.argsort(np.argsort(late, kind="stable"))[moves] + late[moves] * late.sum() * boards
        )

    def moves(self, boards: int) -> int:
        """How many a tree with so many boards has."""
        return int(self._widths[self._early].sum()) + boards * int(self._widths[self._late].sum())

    def name_actions(self, node: int) -> Sequence[str]:
        return self.decision(node)[0].actions

    def decision_numbers(self, boards: int) -> Ints:
        """For each node of a tree with so many boards, its number in `decisions`."""
        return np.concatenate((self._early, np.tile(self._late, boards)))

    def tree(self, hands: Sequence[Sequence[Ints]]) -> PublicTree:
        """`hands[0]` are the hands on the first street, and the rest those on each board."""
        boards = len(hands) - 1
        index = self.decision_numbers(boards)
        deal = np.repeat(np.arange(boards + 1), [len(self._early), *[len(self._late)] * boards])
        player, after = np.array([(e.player, e.moves[e.player]) for e in self.decisions])[index].T
        return PublicTree(hands, player, deal, self._widths[index], self.moves_on(after, deal - 1))

    def leaves(self, boards: int) -> tuple[Ints, Ints, Ints]:
        """For each leaf of the tree: its number in `ends`, its deal, and the players' last moves.

        A showdown comes on each board, even if the betting was over before.
        """
        dealt = np.array([e.street > 0 or e.folded.count(False) > 1 for e in self.ends]) & (
            boards > 0
        )
        early, late = np.flatnonzero(~dealt), np.flatnonzero(dealt)
        end = np.concatenate((early, np.tile(late, boards)))
        deal = np.repeat(np.arange(boards + 1), [len(early), *[len(late)] * boards])
        moves = np.array([each.moves for each in self.ends])[end]
        return end, deal, self.moves_on(moves, deal[:, None] - 1)

    def heads_up_leaves(self, boards: int) -> Leaves:
        """The leaves of two players, for one `Showdown` at each deal."""
        end, deal, moves = self.leaves(boards)
        stake = np.array([min(each.paid) for each in self.ends])[end]
        folded = np.array([each.folded for each in self.ends], dtype=np.float64)[end]
        bonus = stake[:, None] * (folded[:, ::-1] - folded)
        return Leaves(deal, moves, stake * (1 - folded.sum(axis=1)), bonus)
