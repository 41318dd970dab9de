"""Refuses parameters under which OpenSpiel would not even finish building a game or a state."""

import math
from collections.abc import Callable
from typing import Any

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.moves import child, choices
from lrl_agents.interop.openspiel.size import BEYOND_COUNTING, too_large
from lrl_agents.interop.openspiel.strings import Parameters, defaults_of

_SIDES = [
    ("rows", "columns"),
    ("num_rows", "num_cols"),
    ("board_size", "board_size"),
    ("board_height", "board_width"),
    ("height", "width"),
    ("m", "n"),
    ("size", "size"),
]
_KINDS_OF_PIECE = ("ranks", "suits", "num_colors", "num_extra_coin_colors", "num_digits")
_EXPONENTS = ("players", "numPlayers", "numdice", "num_dice", "hand_length")
"""The size of a tree is exponential in these."""
_LARGEST_EXPONENT = 1000
_SEATS = ("starting_player", "dealer")
"""OpenSpiel indexes its arrays by these, unchecked."""
_TRIES_PER_NODE = 10
_MOST_FACTORS = 100  # So many factors of two or more are beyond counting.


def _power(base: int, exponent: int) -> int:
    return base ** min(exponent, _MOST_FACTORS)


def _allocations(coins: int, fields: int) -> int:
    return math.comb(coins + fields - 1, min(coins, fields - 1, _MOST_FACTORS))


def _listed(name: str, given: Parameters, limit: int) -> tuple[int, str]:
    """How many things of some kind the game lists in full, and what they are."""
    sizes = {key: max(value, 1) for key, value in given.items() if type(value) is int}
    crowd = max(sizes.get(key, 1) for key in _EXPONENTS)
    if crowd > _LARGEST_EXPONENT:
        return BEYOND_COUNTING, "nodes"
    if name == "blotto":
        actions = _allocations(sizes["coins"], sizes["fields"])
        # To list them, OpenSpiel also tries every allocation that leaves coins over.
        if actions <= limit < _allocations(sizes["coins"], sizes["fields"] + 1) // _TRIES_PER_NODE:
            return _power(actions, sizes["players"]), "nodes"
        return actions, "actions for each player"
    if name == "gomoku":
        return _power(sizes["size"], sizes["dims"]), "cells"
    boards = [sizes[a] * sizes[b] for a, b in _SIDES if a in sizes and b in sizes]
    pieces = [sizes[key] for key in _KINDS_OF_PIECE if key in sizes]
    return max((max(boards, default=0), "cells"), (max(pieces, default=0), "kinds of piece"))


def _pure_profiles(game: Any, enough: int) -> int:
    """The number of cells in the game's normal form, counted until it passes `enough`."""
    cells, seen, stack = 1, set(), [game.new_initial_state()]
    while stack and cells <= enough:
        if (state := stack.pop()).is_terminal():
            continue
        options = choices(state)
        if state.is_player_node():
            infoset = state.current_player(), state.information_state_string()
            cells *= 1 if infoset in seen else len(options[0])
            seen.add(infoset)
        stack.extend(child(state, options, number) for number in range(len(options[0])))
    return cells


def check_parameters(
    text: str, part: Parameters, limit: int, build: Callable[[Parameters], Any]
) -> None:
    """`part` is one of the games in the string `text`. Those that it wraps have passed."""
    name = part["name"]
    given = defaults_of(name) | part
    for key in _SEATS:
        players = given.get("players", 4)  # Bridge has no such parameter.
        if type(part.get(key)) is int and not 0 <= part[key] < players:
            raise InputError(f"{key} of {name} must be from 0 to {players - 1}, not {part[key]}.")
    if name == "normal_form_extensive_game" and "game" in part:
        count, things = _pure_profiles(build(part["game"]), BEYOND_COUNTING), "cells"
    else:
        count, things = _listed(name, given, limit)
    if count > limit:
        raise too_large(text, limit, count, things)
