"""Turns a game's name and parameters into a `pyspiel.Game`, and tells how much they say of it."""

import sys
import threading
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.failures import first_line, quietly
from lrl_agents.interop.openspiel.oversized import check_parameters
from lrl_agents.interop.openspiel.size import listing_limit
from lrl_agents.interop.openspiel.strings import (
    NAMES_A_FILE,
    Parameters,
    defaults_of,
    is_registered,
    parameters_of,
    parse,
    parts,
    shortened,
)

TURN_BASED = "turn_based_simultaneous_game"
READ_FROM_TEXT = ("efg_game", "nfg_game")
_PLAIN_WRAPPERS = (TURN_BASED, "misere", "zerosum", "repeated_game", "repeated_poker")


def _accepted(parameters: Parameters) -> Parameters:
    """Some games, such as `liars_dice_ir`, report a parameter that they would refuse."""
    is_registered(name := parameters["name"])  # This imports OpenSpiel's Python games if need be.
    keys = {"name", *defaults_of(name)}
    return {
        key: _accepted(value) if isinstance(value, dict) and value else value
        for key, value in parameters.items()
        if key in keys
    }


def game_from(parameters: Parameters) -> Any:
    settings = _accepted(parameters)
    with quietly():
        return pyspiel.load_game(settings.pop("name"), settings)


def openspiel_game(
    text: str, other_names: tuple[str, ...] = (), max_nodes: int | None = None
) -> Any:
    """Load a game string. `other_names` are offered too when the name is mistyped."""
    return build_game(text, parse(text, other_names), max_nodes)


def build_game(text: str, parameters: Parameters, max_nodes: int | None) -> Any:
    """`game_from`, for parameters that may be wrong. `text` names the game in any error."""
    try:
        for part in reversed(parts(parameters)):
            check_parameters(shortened(text), part, listing_limit(max_nodes), game_from)
        return game_from(parameters)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"OpenSpiel cannot load {shortened(text)!r}: {first_line(error)}"
        ) from error


def runs_python(game: Any) -> bool:
    """Whether `game`, or one that it wraps, is written in Python.

    A wrapper does not show what it holds, and a name proves nothing, so this watches a state
    being made. It does so in a new thread, to leave the caller's profiler alone.
    """
    called: list[bool] = []

    def watch() -> None:
        sys.setprofile(lambda frame, event, argument: called.append(event == "call"))
        try:
            game.new_initial_state()
        except Exception:  # Whoever plays the game will meet this again, and report it.
            pass
        finally:
            sys.setprofile(None)

    thread = threading.Thread(target=watch)
    thread.start()
    thread.join()
    return any(called)


def has_game_string(game: Any) -> bool:
    """Whether OpenSpiel can load its name and parameters. What it loads may yet be another game."""
    names = pyspiel.registered_names()
    return all(
        part.get("name") in names and (part["name"] not in READ_FROM_TEXT or part.get("filename"))
        for part in parts(parameters_of(game))
    )


def _outline(game: Any) -> tuple[Any, ...]:
    sizes = game.num_players(), game.num_distinct_actions(), game.max_game_length()
    return type(game), game.get_type().long_name, *sizes, game.min_utility(), game.max_utility()


def loads_again(game: Any) -> bool:
    """Whether its name and parameters give a game that looks just like it."""
    try:
        return has_game_string(game) and _outline(game_from(parameters_of(game))) == _outline(game)
    except Exception:  # A Python game's constructor may raise anything.
        return False


def _is_plain(part: Parameters) -> bool:
    """Whether this game or wrapper depends on nothing but its parameters."""
    for key, value in part.items():
        if NAMES_A_FILE.search(key) and value:
            return False
        if "seed" in key and isinstance(value, int) and value < 0:  # Seeded by the clock.
            return False
        if isinstance(value, dict) and value and part["name"] not in _PLAIN_WRAPPERS:
            return False
    loaded = game_from(part)
    # Anyone can create a matrix game, or register a factory, under the name of a built-in game.
    return not isinstance(loaded, pyspiel.NormalFormGame) and (
        loaded.get_type().short_name == part["name"]
    )


def is_fixed_by_name(game: Any) -> bool:
    """Whether the name, the parameters and OpenSpiel's version alone decide the game's tree."""
    return (
        not runs_python(game)
        and loads_again(game)
        and all(map(_is_plain, parts(parameters_of(game))))
    )


def is_turn_based_form(game: Any) -> bool:
    return game.get_type().short_name == TURN_BASED


def identity(game: Any) -> tuple[str, Parameters]:
    """A game's name and all its parameters, the same for it and for its turn-based form."""
    given = game.get_parameters()
    name = game.get_type().short_name
    if is_turn_based_form(game):
        given = given["game"]
        name = given.pop("name")
    return name, _with_defaults(name, given)


def _with_defaults(name: str, given: Parameters) -> Parameters:
    return {
        key: _with_defaults(value.get("name", ""), value) if isinstance(value, dict) else value
        for key, value in (defaults_of(name) | given).items()
    }
