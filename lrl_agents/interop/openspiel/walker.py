"""Walks an OpenSpiel game's tree once, depth first, into flat arrays."""

import itertools
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Ints
from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.infosets import ListedInfosets
from lrl_agents.interop.openspiel.moves import (
    CHANCE,
    NO_ACTION,
    SIMULTANEOUS,
    TERMINAL,
    Outcomes,
    key_reader,
    stuck,
)
from lrl_agents.interop.openspiel.parts import Found
from lrl_agents.interop.openspiel.size import tree_too_large
from lrl_agents.interop.openspiel.strings import shortened, title
from lrl_agents.interop.recall import ADD_RECALL, what_was_forgotten

Route = tuple[tuple[int, int], ...]
"""From the root down, the span of each state's moves to follow. Only the last may hold several."""
_NODES_PER_REPORT = 2**13


class _Player:
    """Collects one player's infosets as the walk meets them."""

    def __init__(self, game: Any, player: int, add_recall: bool) -> None:
        self._game, self._player, self._add_recall = game, player, add_recall
        self._read_key = key_reader(game)
        self._seen: dict[Any, tuple[int, int, list[int], int]] = {}
        self._keys: list[str] = []
        self._parents, self._widths, self._actions = array("i"), array("i"), array("i")
        self._histories, self._history_lengths = array("i"), array("i")
        self._action_lists: dict[tuple[int, ...], tuple[list[int], int]] = {}
        self._which_list = array("i")

    def __len__(self) -> int:
        return len(self._keys)

    def first_sequence(self, state: Any, parent: int, actions: list[int]) -> int:
        """The declared number of the first sequence of the infoset that `state` is in."""
        key = self._read_key(state, self._player)
        name = (key, parent, *actions) if self._add_recall else key
        seen = self._seen.get(name)
        if seen is None:
            first, history = len(self._actions) + 1, state.history()
            lists = self._action_lists
            shared, which = lists.setdefault(tuple(actions), (actions, len(lists)))
            self._which_list.append(which)
            self._seen[name] = first, parent, shared, len(self._keys)
            self._keys.append(key)
            self._parents.append(parent)
            self._widths.append(len(actions))
            self._actions.fromlist(actions)
            self._histories.fromlist(history)
            self._history_lengths.append(len(history))
            return first
        if seen[1] != parent or seen[2] != actions:
            cause = "its legal actions differ"
            if seen[1] != parent:
                cause = what_was_forgotten(
                    self._parents, self._widths, (seen[1], parent), self._quoted_key
                )
            raise InputError(
                f"{title(self._game)} has imperfect recall: player {self._player} sees "
                f"{shortened(key)!r} after both {self.infosets().history(seen[3])} and "
                f"{state.history()}, but {cause}. {ADD_RECALL}"
            )
        return seen[0]

    def _quoted_key(self, infoset: int) -> str:
        return repr(shortened(self._keys[infoset]))

    def action_lists(self) -> tuple[list[tuple[int, ...]], Ints]:
        return list(self._action_lists), np.array(self._which_list)

    def infosets(self) -> ListedInfosets:
        columns = self._parents, self._widths, self._actions, self._histories, self._history_lengths
        return ListedInfosets(self._keys, *(np.array(column, dtype=np.int32) for column in columns))


def _joint_moves(
    state: Any, last: tuple[int, ...], players: list[_Player]
) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each joint action at a simultaneous state, with everyone's last sequence after it."""
    actions, sequences = [], []
    for number, player in enumerate(players):
        legal = state.legal_actions(number)
        first = player.first_sequence(state, last[number], legal) if legal else last[number]
        actions.append(legal or [NO_ACTION])
        sequences.append(range(first, first + len(actions[-1])))
    if all(each == [NO_ACTION] for each in actions):
        return []
    return list(zip(itertools.product(*actions), itertools.product(*sequences), strict=True))


class Walker:
    """Infosets are declared as first met, taking actions in ascending order."""

    def __init__(self, game: Any, add_recall: bool, max_nodes: int, outcomes: Outcomes) -> None:
        self._game, self._max_nodes, self._outcomes = game, max_nodes, outcomes
        self._players = [_Player(game, number, add_recall) for number in range(game.num_players())]
        self._leaves = array("i"), array("d"), array("d")
        self.nodes = 0

    def walk(
        self,
        route: Route = (),
        visit: Callable[[Any], None] | None = None,
        show: Callable[[int], object] = lambda nodes: None,
    ) -> None:
        """Walk all that `route` leads to. `visit` is shown each state before it is read."""
        game, players, outcomes = self._game, self._players, self._outcomes
        leaf_sequences, leaf_returns, leaf_chance = self._leaves
        # The stack holds moves not yet made, so only the states along one path are alive.
        stack: list[tuple[Any, Any, tuple[int, ...], float]] = []
        push, pop, ahead = stack.append, stack.pop, list(reversed(route))
        state, last, chance = game.new_initial_state(), (0,) * len(players), 1.0
        while allowed := min(_NODES_PER_REPORT, self._max_nodes - self.nodes):
            for count in range(allowed):
                if visit:
                    visit(state)
                mover = state.current_player()
                if mover == TERMINAL or (mover >= 0 and not (actions := state.legal_actions())):
                    if mover != TERMINAL and not state.is_terminal():
                        raise stuck(game, state)
                    leaf_sequences.extend(last)
                    leaf_returns.extend(state.returns())
                    leaf_chance.append(chance)
                elif mover >= 0:
                    sequence = players[mover].first_sequence(state, last[mover], actions)
                    sequence += len(actions)
                    before, after = last[:mover], last[mover + 1 :]
                    for action in reversed(actions):
                        sequence -= 1
                        push((state, action, (*before, sequence, *after), chance))
                elif mover == CHANCE:
                    for action, probability in reversed(outcomes(state)):
                        push((state, action, last, chance * probability))
                elif mover == SIMULTANEOUS and (moves := _joint_moves(state, last, players)):
                    stack.extend((state, move, after, chance) for move, after in reversed(moves))
                else:
                    raise stuck(game, state)

                if ahead:
                    start, stop = ahead.pop()
                    stack[:] = stack[len(stack) - stop : len(stack) - start]
                if not stack:
                    self.nodes += count + 1
                    return
                state, move, last, chance = pop()
                needed_again = stack and stack[-1][0] is state
                if type(move) is tuple:
                    state = state.clone() if needed_again else state
                    state.apply_actions(move)
                elif needed_again:
                    state = state.child(move)
                else:
                    state.apply_action(move)
            self.nodes += allowed
            show(self.nodes)
        raise tree_too_large(game, self._max_nodes, self._max_nodes + 1)

    def counts(self) -> list[int]:
        """The infosets of each player so far, and then the leaves."""
        return [*map(len, self._players), len(self._leaves[2])]

    def action_lists(self) -> list[tuple[list[tuple[int, ...]], Ints]]:
        return [player.action_lists() for player in self._players]

    def found(self) -> Found:
        sequences, returns, chance = map(np.asarray, self._leaves)
        infosets, shape = [each.infosets() for each in self._players], (-1, len(self._players))
        return Found(infosets, sequences.reshape(shape), returns.reshape(shape), chance)
