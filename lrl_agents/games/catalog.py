"""The built-in games that are not OpenSpiel's, by game string and by recipe."""

import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lrl_agents._support.specs import Spec, parse_settings
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.games import examples
from lrl_agents.games.base import Game
from lrl_agents.games.cournot import LinearCournot
from lrl_agents.games.poker.holdem import holdem
from lrl_agents.games.poker.limit import kuhn, leduc
from lrl_agents.games.polymatrix import Polymatrix
from lrl_agents.games.routing import Routing

NAMED_GAMES: dict[str, Callable[..., Game]] = {
    "cournot": LinearCournot,
    "holdem": holdem,
    "kuhn": kuhn,
    "leduc": leduc,
    "pigou": examples.pigou,
    "braess": examples.braess,
    "grid_routing": examples.grid_routing,
    "shapley_variant": examples.shapley_variant,
    "random_normal_form": examples.random_normal_form,
    "random_polymatrix": examples.random_polymatrix,
}
_BUILDERS: dict[str, Callable[..., Game]] = {
    "cournot": LinearCournot,
    "holdem": holdem,
    "kuhn": kuhn,
    "leduc": leduc,
    "routing": Routing.from_data,
    "polymatrix": Polymatrix.from_data,
}
_TEXT_KEYS = ("file", "board", "range0", "range1")  # The range 99 is no number.


def is_named_game(text: str) -> bool:
    return text.partition("(")[0].strip() in NAMED_GAMES


def named_game(text: str, base: Path = Path()) -> Game:
    """Build `name` or `name(key=value,...)`. As in OpenSpiel, `;` separates a list's items.

    A relative `file` starts at `base`.
    """
    name, bracket, rest = (part.strip() for part in text.partition("("))
    if bracket and not rest.endswith(")"):
        raise InputError(f"The brackets in the game string {text!r} do not match.")
    spec = Spec(name, parse_settings(rest.removesuffix(")"), text))
    texts = {key: value for key, value in spec.settings.items() if key in _TEXT_KEYS}
    if any("[" in value for key, value in spec.settings.items() if key not in texts):
        raise InputError(
            f"In a game string, write a list as 1;2;3. This one has brackets: {text!r}."
        )
    spec.check_keys(inspect.signature(NAMED_GAMES[name]).parameters.keys() - {"name"})
    if "file" in texts:
        texts["file"] = str(base / os.path.expanduser(texts["file"]))
    arguments = {
        key: value.split(";") if isinstance(value, str) and ";" in value else value
        for key, value in spec.values().items()
    }
    settings = ",".join(f"{key}={value}" for key, value in spec.settings.items())
    return NAMED_GAMES[name](**arguments | texts, name=f"{name}({settings})")


def from_recipe(recipe: Mapping[str, Any]) -> Game:
    """Build again a game whose `recipe` is `{"builder": name, "arguments": {...}}`."""
    if recipe["builder"] not in _BUILDERS:
        raise unknown_name("kind of game", recipe["builder"], _BUILDERS)
    return _BUILDERS[recipe["builder"]](**recipe["arguments"])
