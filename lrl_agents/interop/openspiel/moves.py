"""How play goes on from an OpenSpiel state, whoever is to move."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.names import quietly

CHANCE = int(pyspiel.PlayerId.CHANCE)
SIMULTANEOUS = int(pyspiel.PlayerId.SIMULTANEOUS)
TERMINAL = int(pyspiel.PlayerId.TERMINAL)
NO_ACTION = int(pyspiel.INVALID_ACTION)
"""What a player with nothing to choose submits at a simultaneous move."""

KeyReader = Callable[[Any, int], str]


def replay(game: Any, history: Sequence[int]) -> Iterator[tuple[Any, Sequence[int]]]:
    """Yield one state again and again as it follows `history`, with the move it makes next.

    A move is one action, or one for each player. The last state comes with an empty move.
    """
    state = game.new_initial_state()
    at = len(state.history())
    while at < len(history):
        simultaneous = state.is_simultaneous_node()
        move = history[at : at + (game.num_players() if simultaneous else 1)]
        yield state, move
        if simultaneous:
            state.apply_actions(move)
        else:
            state.apply_action(move[0])
        at += len(move)
    yield state, []


def stuck(game: Any, state: Any) -> InputError:
    return InputError(
        f"{game} is broken: after the actions {state.history()} it is not over, "
        "and yet no one has a legal action."
    )


def _information_state(state: Any, player: int) -> str:
    return state.information_state_string(player)


def _history(state: Any, player: int) -> str:
    return state.history_str()


def key_reader(game: Any) -> KeyReader:
    """The function that names a player's infoset at a state of `game`."""
    state = game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.chance_outcomes()[0][0])
    try:
        with quietly():  # Some games answer although their type says that they cannot.
            state.information_state_string(max(state.current_player(), 0))
    except (RuntimeError, NotImplementedError, AttributeError):
        if game.get_type().information == pyspiel.GameType.Information.PERFECT_INFORMATION:
            return _history
        raise InputError(
            f"{game} hides information but has no information state strings, "
            "so its infosets cannot be told apart."
        ) from None
    return _information_state
