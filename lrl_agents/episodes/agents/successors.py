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
_HOPELESS = 50
"""It gives up at once where chance seems to have so many times more outcomes."""
_MOST_KEPT = 20_000
_MOST_CHECKED, _FIRST_CREDIT, _CREDIT_A_STEP = 500, 2_000.0, 0.02
"""How many states `denies` may pass through: in one call, at first, and then for each call."""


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


class UnlistedError(Exception):
    """Too much may follow."""


class Successors:
    """With `markov`, an observation is the whole state, so one state for each is enough."""

    first: States
    """How an episode may begin."""

    def __init__(self, game: Any, player: int, keys_at: KeysAt, markov: bool) -> None:
        self.game, self._player, self._keys_at, self._markov = game, player, keys_at, markov
        self._pays_early = game.get_type().reward_model == pyspiel.GameType.RewardModel.REWARDS
        self._known: dict[Trail, States] = {}
        self._kept, self._credit = 0, 0.0
        self.ends_at_once = False
        """Whether an episode can end before the player has moved."""
        self.usable = never_changes(game)  # To look ahead would use up a game's random numbers.
        """False once a look ahead has been too long."""
        if self.usable:
            try:
                self.first = self._ahead(iter([game.new_initial_state()]), MOST_STATES)
                states = (state for each in self.first.values() for state in each.states)
                self.ends_at_once = any(state.is_terminal() for state in states)
            except UnlistedError:
                self.usable = False
        self._credit = _FIRST_CREDIT

    def _walk(self, states: Iterator[Any], most: int) -> Iterator[Any]:
        """Up to the player's next turn or the end, and on the way wherever it may be paid."""
        stack, passed, left = [(states, 1)], set(), most
        while stack:
            siblings, deals = stack[-1]
            if (state := next(siblings, None)) is None:
                stack.pop()
                continue
            self._credit -= 1
            if (left := left - 1) < 0 or deals > _HOPELESS * most:
                raise UnlistedError
            if self._markov and not state.is_chance_node():
                if (seen := (str(state), state.current_player(), *state.returns())) in passed:
                    continue
                passed.add(seen)
            if state.is_terminal() or legal_actions(state, self._player):
                yield state
                continue
            options = choices(state)
            if state.is_chance_node():
                deals *= len(options[0])
            elif self._pays_early:
                yield state
            stack.append((_children(state, options), deals))

    def _ahead(self, states: Iterator[Any], most: int) -> States:
        shown = list(self._walk(states, most))
        found: States = {}
        for kind, keys in enumerate(zip(*map(self._keys_at, shown), strict=True)):
            for key, state in zip(keys, shown, strict=True):
                if found.setdefault(key, Shown(kind, [])).kind == kind:
                    found[key].states.append(state)
        self._kept += len(shown)
        return found

    def _played(self, states: list[Any], action: int) -> Iterator[Any]:
        for state in states:
            options = choices(state)
            options[self._player if state.is_simultaneous_node() else 0] = [action]
            yield from _children(state, options)

    def after(self, trail: Trail) -> States:
        """What may follow `trail`."""
        try:
            return self._after(trail, MOST_STATES)
        except UnlistedError:
            self.usable = False
            raise

    def _after(self, trail: Trail, most: int) -> States:
        end = len(trail)
        while end and trail[:end] not in self._known:
            end -= 2
        found = self._known[trail[:end]] if end else self.first
        for at in range(end, len(trail), 2):
            states = found[trail[at]].states if trail[at] in found else []
            found = self._ahead(self._played(states, trail[at + 1]), most)
            if self._kept > _MOST_KEPT:
                self._known, self._kept = {}, 0
            self._known[trail[: at + 2]] = found
        return found

    def denies(self, trail: Trail, key: int) -> bool:
        """Whether `key` cannot follow `trail`. It says no where finding out would cost too much."""
        self._credit += _CREDIT_A_STEP
        if (found := self._known.get(trail) if trail else self.first) is None:
            if self._credit < 0 or (len(trail) > 2 and trail[:-2] not in self._known):
                return False
            try:
                found = self._after(trail, _MOST_CHECKED)
            except UnlistedError:
                return False
        return key not in found

    def shows_another_move(self, trail: Trail, key: int) -> bool:
        """Whether `key` follows another last action instead. An episode cut short shows neither."""
        known = self._known.get(trail[:-2], {}) if len(trail) > 2 else self.first
        if not (self.denies(trail, key) and (before := known.get(trail[-2]))):
            return False
        others = [(*trail[:-1], each) for each in legal_actions(before.states[0], self._player)]
        return any(not self.denies(each, key) and each in self._known for each in others)
