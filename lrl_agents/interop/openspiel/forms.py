"""Tells whether two OpenSpiel games are one, and moves between a game and its turn-based form."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.moves import NO_ACTION, choices, key_reader, possible_outcomes
from lrl_agents.interop.openspiel.names import (
    READ_FROM_TEXT,
    identity,
    is_turn_based_form,
    runs_python,
)
from lrl_agents.interop.openspiel.size import MOST_LISTED
from lrl_agents.interop.openspiel.strings import title

_REMEMBERED = 32
_NODES_OF_NAMESAKES = 2000


def turn_prefix(player: int) -> str:
    """What OpenSpiel's turn-based form puts before a simultaneous game's own string."""
    return f"Current player: {player}\n"


def is_simultaneous(game: Any) -> bool:
    return game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS


def keys_in_both_forms(game: Any) -> Callable[[int, str], list[str]]:
    """Maps a player's key in `game` to its keys in every form.

    The turn-based one comes first, since only that is unique to the player.
    """
    if is_turn_based_form(game):
        return lambda player, key: [key, key.removeprefix(turn_prefix(player))]
    if is_simultaneous(game):
        return lambda player, key: [turn_prefix(player) + key, key]
    return lambda player, key: [key]


def after_turns(game: Any, actions: Sequence[int]) -> Any:
    """The state after `actions`, in which the players of a simultaneous move take turns."""
    state, at = game.new_initial_state(), 0
    while at < len(actions):
        if not state.is_simultaneous_node():
            state.apply_action(actions[at])
            at += 1
            continue
        movers = [each for each in range(game.num_players()) if state.legal_actions(each)]
        if at + len(movers) > len(actions):
            break  # The turns end partway through this joint move.
        chosen = dict(zip(movers, actions[at:], strict=False))
        state.apply_actions([chosen.get(each, NO_ACTION) for each in range(game.num_players())])
        at += len(movers)
    return state


def in_other_form(state: Any, player: int, game: Any) -> Any:
    """The state of `game`, the other form of `state`'s, where `player` has the same choice."""
    other = after_turns(game, [action for action in state.history() if action != NO_ACTION])
    while 0 <= other.current_player() < player:  # `player` does not see these moves.
        other.apply_action(other.legal_actions()[0])
    return other


def _string_says_all(name: str, parameters: dict[str, Any]) -> bool:
    """False for a game built from arrays or text, which any other such game may be named like."""
    inner = [value for value in parameters.values() if isinstance(value, dict)]
    return (
        name in pyspiel.registered_names()
        and name not in READ_FROM_TEXT
        and all(_string_says_all(each.get("name", ""), each) for each in inner)
    )


def _same_tree(games: Sequence[Any], most_nodes: int) -> bool | None:
    """Whether two games have the same moves, chances, infosets and returns.

    None if they agree on their first `most_nodes` nodes, and have more.
    """
    if games[0].num_players() != games[1].num_players():
        return False
    games = [
        pyspiel.convert_to_turn_based(game) if is_simultaneous(game) else game for game in games
    ]
    read_key = key_reader(games[0])

    def facts(state: Any) -> Any:
        if state.is_terminal():
            return state.returns()
        if state.is_chance_node():
            return possible_outcomes(state)
        return (
            state.current_player(),
            state.legal_actions(),
            read_key(state, state.current_player()),
        )

    stack = [[game.new_initial_state() for game in games]]
    for _ in range(most_nodes):
        if not stack:
            return True
        pair = stack.pop()
        if facts(pair[0]) != facts(pair[1]):
            return False
        if not pair[0].is_terminal():
            stack.extend([each.child(action) for each in pair] for action in choices(pair[0])[0])
    return None


def _same_game(game: Any, other: Any) -> bool:
    ours, theirs = identity(game), identity(other)
    if ours[0] != theirs[0]:
        return False
    if ours != theirs or not _string_says_all(*ours):
        # Different parameters can spell one game, as `board_size` and `num_rows` do.
        return bool(_same_tree([game, other], MOST_LISTED))
    # Python code can take any name, and can depend on more than its parameters.
    is_native = not (runs_python(game) or runs_python(other))
    return is_native or _same_tree([game, other], _NODES_OF_NAMESAKES) is not False


class GameCheck:
    """Refuses any game but `game`, in either of its forms, and remembers those it has passed."""

    def __init__(self, game: Any) -> None:
        self._game = game
        # Each entry holds its game, so that no other object can take over the id.
        self._passed = {id(game): (game, is_turn_based_form(game))}

    def __reduce__(self) -> tuple[Any, ...]:
        return GameCheck, (self._game,)  # An id means nothing in a copy.

    def __call__(self, game: Any) -> bool:
        """Whether `game` is the turn-based form."""
        if (passed := self._passed.get(id(game))) is None:
            if not _same_game(self._game, game):
                ours, theirs = title(self._game), title(game)
                namesake = ", although they share a name" if ours == theirs else ""
                raise InputError(
                    f"The policy and the game differ: {ours} is not {theirs}{namesake}."
                )
            if len(self._passed) > _REMEMBERED:
                self._passed = dict(itertools.islice(self._passed.items(), 1))
            passed = self._passed[id(game)] = game, is_turn_based_form(game)
        return passed[1]
