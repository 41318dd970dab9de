"""What a player may observe next, worked out from the rules of the game."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyspiel

from lrl_agents.episodes.agents.episode import KeysAt, Trail
from lrl_agents.interop.openspiel.copying import never_changes
from lrl_agents.interop.openspiel.moves import choices, make_move

MOST_STATES = 20_000
"""The most states that one step of an episode may pass through."""
_MOST_KEPT = 100_000


class Shown(NamedTuple):
    """The states that would show one observation."""

    kind: int
    """Two kinds of observation can look alike by accident. The first is the usual one."""
    states: list[Any]


States = dict[int, Shown]
"""By the key of the player's observation."""


def legal_actions(state: Any, player: int) -> list[int]:
    to_move = state.current_player() == player or state.is_simultaneous_node()
    return state.legal_actions(player) if to_move else []


def _children(state: Any, options: list[list[int]]) -> Iterator[Any]:
    for move in itertools.product(*options):
        make_move(child := state.clone(), move)
        yield child


class Successors:
    first: States
    """How an episode may begin."""

    def __init__(self, game: Any, player: int, keys_at: KeysAt) -> None:
        self._player, self._keys_at = player, keys_at
        self._pays_early = game.get_type().reward_model == pyspiel.GameType.RewardModel.REWARDS
        self._known: dict[Trail, States] = {}
        self._kept = 0

    def _ahead(self, states: Iterator[Any]) -> States | None:
        """Up to the player's next turn or the end, and on the way wherever it may be paid."""
        stack, shown = [states], []
        for _ in range(2 * MOST_STATES):
            if (state := next(stack[-1], None)) is None:
                stack.pop()
                if not stack:
                    break
            elif state.is_terminal() or legal_actions(state, self._player):
                shown.append(state)
            else:
                if self._pays_early and not state.is_chance_node():
                    shown.append(state)
                stack.append(_children(state, choices(state)))
            if len(shown) > MOST_STATES:
                return None
        if stack:
            return None
        found: States = {}
        for kind, keys in enumerate(zip(*map(self._keys_at, shown), strict=True)):
            for key, state in zip(keys, shown, strict=True):
                if found.setdefault(key, Shown(kind, [])).kind == kind:
                    found[key].states.append(state)
        self._kept += len(shown)
        return found

    @classmethod
    def listing(cls, game: Any, player: int, keys_at: KeysAt) -> "Successors | None":
        """None if even the ways for an episode to begin cannot be listed."""
        if not never_changes(game):  # To look ahead would use up its random numbers.
            return None
        successors = cls(game, player, keys_at)
        successors.first = successors._ahead(iter([game.new_initial_state()])) or {}
        return successors if successors.first else None

    def _played(self, states: list[Any], action: int) -> Iterator[Any]:
        for state in states:
            options = choices(state)
            options[self._player if state.is_simultaneous_node() else 0] = [action]
            yield from _children(state, options)

    def after(self, trail: Trail) -> States | None:
        """What may follow `trail`. None if that cannot be listed."""
        end = len(trail)
        while end and trail[:end] not in self._known:
            end -= 2
        found: States | None = self._known[trail[:end]] if end else self.first
        while found is not None and end < len(trail):
            states = found[trail[end]].states if trail[end] in found else []
            found = self._ahead(self._played(states, trail[end + 1]))
            end += 2
            if self._kept > _MOST_KEPT:
                self._known, self._kept = {}, 0
            if found is not None:
                self._known[trail[:end]] = found
        return found
