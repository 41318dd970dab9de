"""Reads and writes game strings. OpenSpiel's own parser and printer both lose information."""

import hashlib
import importlib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyspiel

from lrl_agents.errors import InputError, unknown_name

Parameters = dict[str, Any]
"""A game's parameters, with its own name under "name". A wrapped game is such a dict too."""

NAMES_A_FILE = re.compile("file|path|root", re.IGNORECASE)
_SETTING = re.compile(r"\s*(\w+)\s*=(.*)", re.DOTALL)
_DECIMAL = re.compile(r"(?<=[(,])(\w+)=(-?\d+\.\d+)(?=[,)])")
_LONGEST_TITLE, _LONGEST_VALUE = 400, 60
_KINDS = {bool: "True or False", int: "a whole number within ±2,147,483,647", float: "a number"}


def shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def is_registered(name: str) -> bool:
    if name not in pyspiel.registered_names():
        importlib.import_module("open_spiel.python.games")
    return name in pyspiel.registered_names()


def defaults_of(name: str) -> Parameters:
    types = (each for each in pyspiel.registered_games() if each.short_name == name)
    return next((each.parameter_specification for each in types), {})


def _settings(body: str, defaults: Parameters) -> Iterator[tuple[str, str]]:
    """Split at commas, except those inside a wrapped game or a text such as a file's name."""
    key, value = "", ""
    for piece in body.rstrip().removesuffix(",").split(","):
        setting, default = _SETTING.fullmatch(piece), defaults.get(key)
        if isinstance(default, str):
            goes_on = not setting or bool(NAMES_A_FILE.search(key) and setting[1] not in defaults)
        else:
            goes_on = isinstance(default, dict) and value.count("(") > value.count(")")
        if goes_on:
            value += f",{piece}"
        elif setting:
            if key:
                yield key, value.strip()
            key, value = setting.groups()
        elif piece.strip():
            raise InputError(f"In a game string, write key=value, not {shortened(piece)!r}.")
    if key:
        yield key, value.strip()


def _typed(subject: str, text: str, default: Any) -> Any:
    if isinstance(default, dict):
        return parse(text)
    if isinstance(default, str):
        return text
    kind = type(default)
    try:
        value = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
        if abs(value) < (2**31 if kind is int else math.inf):
            return value
    except (KeyError, ValueError):
        pass
    raise InputError(f"{subject} must be {_KINDS[kind]}, not {shortened(text)!r}.")


def parse(text: str, other_names: tuple[str, ...] = ()) -> Parameters:
    """Each value takes the type of its default. `other_names` are offered for a mistyped name."""
    name, bracket, body = (part.strip() for part in text.partition("("))
    if ")" in name or (bracket and not body.endswith(")")):
        raise InputError(f"The brackets in the game string {shortened(text)!r} do not match.")
    if not is_registered(name):
        raise unknown_name("game", shortened(name), [*pyspiel.registered_names(), *other_names])
    defaults, parameters = defaults_of(name), {"name": name}
    for key, value in _settings(body[:-1], defaults):
        if key not in defaults:
            raise unknown_name(f"parameter of {name}", key, defaults)
        parameters[key] = _typed(f"{key} of {name}", value, defaults[key])
    return parameters


def parameters_of(game: Any) -> Parameters:
    return game.get_parameters() | {"name": game.get_type().short_name}


def parts(parameters: Parameters) -> list[Parameters]:
    """The game's own parameters, and those of every game that it wraps."""
    found = [parameters]
    for part in found:
        found.extend(value for value in part.values() if isinstance(value, dict) and value)
    return found


def with_decimals(text: str, values: Mapping[tuple[str, str], float]) -> str:
    """The game string with new values for some of `decimals(text)`."""

    def written(found: re.Match[str]) -> str:
        value = values.get((found[1], found[2]))
        digits = found[2] if value is None else np.format_float_positional(value, trim="0")
        return f"{found[1]}={digits}"

    return _DECIMAL.sub(written, text)


def decimals(text: str) -> list[tuple[str, str]]:
    """The key and the digits of each parameter that has a decimal point."""
    return _DECIMAL.findall(text)


def exact_string(game: Any) -> str:
    """`str(game)`, with the digits that OpenSpiel drops after the 15th decimal."""
    text = str(game)
    rounded = {
        (key, digits): value
        for key, digits in decimals(text)
        for part in parts(parameters_of(game))
        if type(value := part.get(key)) is float and 0 < abs(value - float(digits)) < 1e-15
    }
    return with_decimals(text, rounded)


def title(game: Any) -> str:
    """The game string. If it is too long to print, each long value gives way to its digest."""
    text = exact_string(game)
    if len(text) <= _LONGEST_TITLE:
        return text

    def digest(value: re.Match[str]) -> str:
        return f"{value[0][:20]}…{hashlib.sha256(value[0].encode()).hexdigest()[:8]}"

    return re.sub(f"[^=]{{{_LONGEST_VALUE},}}(?=,\\w+=|\\)$)", digest, text)
