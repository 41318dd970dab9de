"""Turns a game string into a `pyspiel.Game`, and tells whether two games are the same."""

import importlib
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyspiel

from lrl_agents.errors import InputError, unknown_name

TURN_BASED = "turn_based_simultaneous_game"
READ_FROM_TEXT = ("efg_game", "nfg_game")
_PLAIN_WRAPPERS = (TURN_BASED, "misere", "zerosum", "repeated_game", "repeated_poker")
_NAMES_A_FILE = re.compile("file|path|root", re.IGNORECASE)
_redirecting = threading.RLock()  # Two threads at once could leave standard error shut for good.


@contextmanager
def quietly() -> Iterator[None]:
    """Hide what OpenSpiel's C++ prints before it raises, so that a mistake gets one message."""
    with _redirecting:
        sys.stderr.flush()
        original = os.dup(2)
        try:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _game_type(name: str, other_names: tuple[str, ...]) -> Any:
    if name not in pyspiel.registered_names():
        importlib.import_module("open_spiel.python.games")
    for game_type in pyspiel.registered_games():
        if game_type.short_name == name:
            return game_type
    raise unknown_name("game", name, [*pyspiel.registered_names(), *other_names])


def _checked(parameters: dict[str, Any], other_names: tuple[str, ...] = ()) -> dict[str, Any]:
    """The parameters with known keys, and whole numbers made floats where OpenSpiel insists."""
    name = parameters["name"]
    defaults = _game_type(name, other_names).parameter_specification
    checked: dict[str, Any] = {}
    for key, value in parameters.items():
        if key != "name" and key not in defaults:
            raise unknown_name(f"parameter of {name}", key, defaults)
        default = defaults.get(key, value)
        if isinstance(value, dict) and "name" in value:
            value = _checked(value)
        elif type(default) is float and type(value) is int:
            value = float(value)
        elif type(default) is str and type(value) is int:
            value = str(value)
        elif type(default) in (bool, int, float) and type(value) is not type(default):
            kind = {bool: "True or False", int: "a whole number", float: "a number"}[type(default)]
            raise InputError(f"{key} of {name} must be {kind}, not {value!r}.")
        checked[key] = value
    return checked


def _tidied(text: str) -> str:
    """`text` without spaces around its punctuation, which OpenSpiel would take as part of a key."""
    for mark in "(),=":
        text = mark.join(part.strip() for part in text.split(mark))
    return text


def openspiel_game(text: str, other_names: tuple[str, ...] = ()) -> Any:
    """Load a game string. `other_names` are offered too when the name is mistyped."""
    if text.count("(") != text.count(")"):
        raise InputError(f"The brackets in the game string {text!r} do not match.")
    try:
        with quietly():
            parameters = {"name": ""} | pyspiel.game_parameters_from_string(_tidied(text))
            parameters = _checked(parameters, other_names)
            return pyspiel.load_game(parameters.pop("name"), parameters)
    except InputError:
        raise
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"OpenSpiel cannot load {text!r}: {first_line(error)}") from None


def parts(game: Any) -> list[dict[str, Any]]:
    """The name and parameters of `game`, and of every game that it wraps."""
    found = [game.get_parameters() | {"name": game.get_type().short_name}]
    for part in found:
        found.extend(value for value in part.values() if isinstance(value, dict) and value)
    return found


def has_game_string(game: Any) -> bool:
    """Whether OpenSpiel can load `str(game)`. What it loads may yet be another game."""
    names = pyspiel.registered_names()
    return all(
        part.get("name") in names and (part["name"] not in READ_FROM_TEXT or part.get("filename"))
        for part in parts(game)
    )


def _outline(game: Any) -> tuple[Any, ...]:
    sizes = game.num_players(), game.num_distinct_actions(), game.max_game_length()
    return type(game), game.get_type().long_name, *sizes


def _is_plain(part: dict[str, Any]) -> bool:
    """Whether this game or wrapper is C++ that depends on nothing but its parameters."""
    for key, value in part.items():
        if _NAMES_A_FILE.search(key) and value:
            return False
        if "seed" in key and isinstance(value, int) and value < 0:  # Seeded by the clock.
            return False
        if isinstance(value, dict) and value and part["name"] not in _PLAIN_WRAPPERS:
            return False
    loaded = pyspiel.load_game(part["name"], {k: v for k, v in part.items() if k != "name"})
    # Anyone can create a matrix game under the name of a built-in one.
    return type(loaded).__module__.startswith("pyspiel") and not isinstance(
        loaded, pyspiel.NormalFormGame
    )


def is_fixed_by_name(game: Any) -> bool:
    """Whether the name, the parameters and OpenSpiel's version alone decide the game's tree."""
    if not (type(game).__module__.startswith("pyspiel") and has_game_string(game)):
        return False
    try:
        with quietly():
            if not all(map(_is_plain, parts(game))):
                return False
            again = pyspiel.load_game(game.get_type().short_name, game.get_parameters())
            return _outline(again) == _outline(game)
    except (RuntimeError, ValueError, IndexError):
        return False


def is_turn_based_form(game: Any) -> bool:
    return game.get_type().short_name == TURN_BASED


def identity(game: Any) -> tuple[str, dict[str, Any]]:
    """A game's name and all its parameters, the same for it and for its turn-based form."""
    given = game.get_parameters()
    name = game.get_type().short_name
    if is_turn_based_form(game):
        given = given["game"]
        name = given.pop("name")
    return name, _with_defaults(name, given)


def _with_defaults(name: str, given: dict[str, Any]) -> dict[str, Any]:
    types = [each for each in pyspiel.registered_games() if each.short_name == name]
    merged = (types[0].parameter_specification if types else {}) | given
    return {
        key: _with_defaults(value.get("name", ""), value) if isinstance(value, dict) else value
        for key, value in merged.items()
    }
