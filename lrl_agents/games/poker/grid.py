"""The strategy at one node of a hold'em spot, on the 13×13 grid of starting hands."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.games.poker.cards import CARDS, HANDS, RANKS, hand_name, parse_cards
from lrl_agents.games.poker.holdem import Holdem

SIDE = len(RANKS)
_FAINTEST = 1e-3  # Of the fullest cell. A solver leaves traces of hands that it no longer plays.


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
    def keys(self) -> list[str]:
        """The actions in short: f, x, c, then b1, b2, ... or r1, r2, ..., and a for all in."""
        sizes = itertools.count(1)
        return [
            "x" if name == "check" else name[0] + (str(next(sizes)) if name[0] in "br" else "")
            for name in self.actions
        ]

    @cached_property
    def colors(self) -> list[str]:
        """Blue folds, green checks and calls, and bets from light red to dark."""
        shades = np.linspace(
            (240, 140, 110), (130, 25, 35), max(2, len(self.actions) - 1 - ("f" in self.keys))
        )
        reds = [f"#{r:02x}{g:02x}{b:02x}" for r, g, b in shades.astype(int).tolist()]
        known = {"f": "#5b8fc7", "x": "#5aa86e", "c": "#5aa86e", "a": reds[-1]}
        return [known.get(key) or reds[int(key[1:]) - 1] for key in self.keys]

    def cell_text(self, row: int, column: int) -> tuple[str, str]:
        """A cell's name, and its likeliest action with the percentage unless that is 100."""
        if not self.fullness[row, column] >= _FAINTEST:
            return ".", ""
        shares = self.probabilities[row, column]
        percent = round(100 * shares.max())
        return cell_name(row, column), self.keys[shares.argmax()] + f":{percent}" * (percent < 100)

    def legend(self) -> list[str]:
        pairs = zip(self.keys, self.frequencies.items(), strict=True)
        return [f"{key}: {action} ({share:.1%})" for key, (action, share) in pairs]

    def __str__(self) -> str:
        rows = ([self.cell_text(row, column) for column in range(SIDE)] for row in range(SIDE))
        lines = (" ".join(f"{c[line]:5}" for c in row).rstrip() for row in rows for line in (0, 1))
        return "\n".join([self.title, "", *lines, "", "   ".join(self.legend())])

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
    betting, steps = game.betting, list(steps)
    path: list[tuple[int, int]] = []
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


def strategy_grid(policy: Any, node: str | Sequence[str] = "") -> Grid:
    """A hold'em policy after the actions `node`, such as "check, bet 250, call, 2s"."""
    if not isinstance(game := getattr(policy, "compiled", None), Holdem):
        raise InputError(
            "A grid needs a policy of a hold'em spot, such as solution.policy or "
            "run.average_policy()."
        )
    steps = re.split("[,;]", node) if isinstance(node, str) else map(str, node)
    *path, (last, _) = _nodes_along(game, [step.strip() for step in steps if step.strip()])
    tree, (spot, _) = game.tree, game.betting.decision(last)
    hands, behavior = tree.hands[tree.deal[last]][spot.player], policy.behavior(spot.player)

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
