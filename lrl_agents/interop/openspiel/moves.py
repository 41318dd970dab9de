"""How play goes on from an OpenSpiel state, whoever is to move."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.failures import quietly
from lrl_agents.interop.openspiel.strings import shortened, title

CHANCE = int(pyspiel.PlayerId.CHANCE)
SIMULTANEOUS = int(pyspiel.PlayerId.SIMULTANEOUS)
TERMINAL = int(pyspiel.PlayerId.TERMINAL)
NO_ACTION = int(pyspiel.INVALID_ACTION)
"""What a player with nothing to choose submits at a simultaneous move."""

_CHANCE_TOLERANCE = 1e-6

KeyReader = Callable[[Any, int], str]
Outcomes = Callable[[Any], list[tuple[int, float]]]
"""Which outcomes of a chance state to follow."""


def samples_chance(game: Any) -> bool:
    """Whether it draws its own chance moves, and lists no probabilities."""
    return game.get_type().chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC


def listed_outcomes(state: Any) -> list[tuple[int, float]]:
    outcomes = state.chance_outcomes()
    probabilities = [probability for _, probability in outcomes]
    if not (abs(math.fsum(probabilities) - 1) < _CHANCE_TOLERANCE and min(probabilities) >= 0):
        raise InputError(
            f"{title(state.get_game())} is broken: after the actions {state.history()} its chance "
            f"probabilities {shortened(str(probabilities))} are not a distribution."
        )
    return outcomes


def only_possible(outcomes: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """A game need not make sense after an outcome of probability 0, such as a card dealt twice."""
    return [outcome for outcome in outcomes if outcome[1] > 0]


def possible_outcomes(state: Any) -> list[tuple[int, float]]:
    return only_possible(listed_outcomes(state))


class Chance:
    """`Outcomes` that follow the impossible ones too, or else note whether they skipped any."""

    def __init__(self, follows_impossible: bool = False) -> None:
        self.follows_impossible, self.skipped = follows_impossible, False

    def __call__(self, state: Any) -> list[tuple[int, float]]:
        listed = listed_outcomes(state)
        kept = listed if self.follows_impossible else only_possible(listed)
        self.skipped |= len(kept) < len(listed)
        return kept


def choices(state: Any, outcomes: Outcomes = possible_outcomes) -> list[list[int]]:
    """What can happen next: one list, or at a simultaneous move one for each player."""
    if state.is_chance_node():
        return [[action for action, _ in outcomes(state)]]
    if state.is_simultaneous_node():
        return [state.legal_actions(player) or [NO_ACTION] for player in range(state.num_players())]
    return [state.legal_actions()]


def nth_move(options: list[list[int]], number: int) -> list[int]:
    """The combination of `options`, from `choices`, that has this number."""
    move = []
    for actions in options:
        number, position = divmod(number, len(actions))
        move.append(actions[position])
    return move


def make_move(state: Any, move: Sequence[int]) -> None:
    if state.is_simultaneous_node():
        state.apply_actions(move)
    else:
        state.apply_action(move[0])


def child(state: Any, options: list[list[int]], number: int) -> Any:
    make_move(after := state.clone(), nth_move(options, number))
    return after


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
        if simultaneous:  # Not `make_move`: to ask a Python state again is slow.
            state.apply_actions(move)
        else:
            state.apply_action(move[0])
        at += len(move)
    yield state, []


def stuck(game: Any, state: Any) -> InputError:
    return InputError(
        f"{title(game)} is broken: after the actions {state.history()} it is not over, "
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
        state.apply_action(possible_outcomes(state)[0][0])
    try:
        with quietly():  # Some games answer although their type says that they cannot.
            state.information_state_string(max(state.current_player(), 0))
    except (RuntimeError, NotImplementedError, AttributeError):
        if game.get_type().information == pyspiel.GameType.Information.PERFECT_INFORMATION:
            return _history
        raise InputError(
            f"{title(game)} hides information but has no information state strings, "
            "so its infosets cannot be told apart."
        ) from None
    return _information_state
