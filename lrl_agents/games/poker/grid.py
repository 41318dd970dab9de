"""The strategy at one node of a hold'em spot, on the 13×13 grid of starting hands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.games.poker.cards import CARDS, HANDS, RANKS, hand_name, parse_cards
from lrl_agents.games.poker.holdem import Holdem

SIDE = len(RANKS)


def cell_name(row: int, column: int) -> str:
    """Aces come first, and suited hands lie above the diagonal."""
    kind = "" if row == column else "s" if row < column else "o"
    return RANKS[-1 - min(row, column)] + RANKS[-1 - max(row, column)] + kind


def _cells(hands: Ints) -> tuple[Ints, Ints]:
    (low, high), (suit, other_suit) = SIDE - 1 - HANDS[hands].T // 4, HANDS[hands].T % 4
    return np.where(suit == other_suit, high, low), np.where(suit == other_suit, low, high)


@dataclass(frozen=True, eq=False)
class Grid:
    """What a player does with each hand. A hand's weight is that in the range, times the chance
    that the player's own earlier actions bring it here."""

    title: str
    player: int
    actions: Sequence[str]
    hand_numbers: Ints
    hand_weights: Floats
    hand_probabilities: Floats
    """A row for each hand, and a column for each action."""

    @cached_property
    def hands(self) -> dict[str, dict[str, float]]:
        """Each hand's action probabilities, as in `hands["AsKs"]["check"]`."""
        rows = zip(self.hand_numbers, self.hand_probabilities.tolist(), strict=True)
        return {hand_name(hand): dict(zip(self.actions, row, strict=True)) for hand, row in rows}

    def _by_cell(self, values: Floats) -> Floats:
        totals = np.zeros((SIDE, SIDE, *values.shape[1:]))
        np.add.at(totals, _cells(self.hand_numbers), values)
        return totals

    @cached_property
    def weights(self) -> Floats:
        """By cell, the weight of its hands."""
        return self._by_cell(self.hand_weights)

    @cached_property
    def probabilities(self) -> Floats:
        """By cell and action. NaN in a cell with no weight."""
        totals = self._by_cell(self.hand_weights[:, None] * self.hand_probabilities)
        with np.errstate(invalid="ignore"):
            return totals / self.weights[..., None]

    @cached_property
    def fullness(self) -> Floats:
        """By cell, the mean weight of its hands, beside that of the fullest cell."""
        means = self.weights / np.maximum(self._by_cell(np.ones(len(self.hand_numbers))), 1)
        return means / means.max()

    @cached_property
    def frequencies(self) -> dict[str, float]:
        """The share of the whole range that takes each action."""
        shares = self.hand_weights @ self.hand_probabilities / self.hand_weights.sum()
        return dict(zip(self.actions, shares.tolist(), strict=True))


def _plain(action: str) -> str:
    return re.sub(r"[\s_-]|to", "", action.lower())


def _action_named(step: str, actions: Sequence[str], place: str) -> str:
    """By its name, or by its first word if only one has that."""
    found = [each for each in actions if _plain(step) in map(_plain, (each, each.split()[0]))]
    if len(found) != 1:
        raise InputError(f"{step!r} is not one action {place}. Choose from: {', '.join(actions)}.")
    return found[0]


def _nodes_along(game: Holdem, steps: Sequence[str]) -> list[tuple[int, int]]:
    """The node and the action of each step, and then the node that they lead to."""
    betting, path, steps = game.betting, [], list(steps)
    numbers = {sum(each.history, ()): number for number, each in enumerate(betting.decisions)}
    history: tuple[str, ...] = ()
    board = None
    while history in numbers:
        spot = betting.decisions[numbers[history]]
        if spot.street and board is None:
            if not steps or steps[0].lower().startswith(("check", "bet", "all")):
                raise InputError(f"The river comes after {', '.join(history)}. Name its card next.")
            card = parse_cards(steps.pop(0))
            if len(card) != 1 or card[0] not in game.rivers:
                raise InputError(f"The river cannot be {''.join(CARDS[each] for each in card)}.")
            board = game.rivers.index(card[0])
        node = betting.node(numbers[history], board)
        if not steps:
            return [*path, (node, 0)]
        place = f"after {game.line(node)}" if history else "at the start"
        history += (_action_named(steps.pop(0), spot.actions, place),)
        path.append((node, spot.actions.index(history[-1])))
    raise InputError(f"No one acts after {', '.join(history)}: the betting is over.")


def grid_at(game: Holdem, behaviors: Callable[[int], Floats], node: str | Sequence[str]) -> Grid:
    """`behaviors(player)` gives a player's action probabilities."""
    steps = re.split("[,;]", node) if isinstance(node, str) else map(str, node)
    *path, (last, _) = _nodes_along(game, [step.strip() for step in steps if step.strip()])
    tree, (spot, _) = game.tree, game.betting.decision(last)
    hands, behavior = tree.hands[tree.deal[last]][spot.player], behaviors(spot.player)

    def probabilities(node: int, action: int) -> Floats:
        start = tree.run_start[tree.first_move[node] + action]
        return behavior[start + tree.places(hands, spot.player, tree.deal[node])]

    weights = game.ranges[spot.player][hands]
    for step in path:
        if tree.player[step[0]] == spot.player:
            weights = weights * probabilities(*step)
    name, line = game.player_names[spot.player], game.line(last)
    if not weights.any():
        raise InputError(f"{name} has no hand that plays {line}.")
    table = np.column_stack([probabilities(last, action) for action in range(len(spot.actions))])
    board = " ".join(re.findall("..", game.board))
    title = f"{board}, pot {sum(spot.paid):g}: {name} to act" + (line and f" after {line}")
    return Grid(title, spot.player, spot.actions, hands, weights, table)
