"""Builds a saved OpenSpiel game again from its recipe."""

import itertools
import math
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.openspiel.built.catalog import BUILT_NAMES, built_game
from lrl_agents.interop.openspiel.copying import is_python
from lrl_agents.interop.openspiel.failures import GameCode
from lrl_agents.interop.openspiel.moves import Chance
from lrl_agents.interop.openspiel.names import build_game, identity, openspiel_game
from lrl_agents.interop.openspiel.reader import assemble, checked_walk, read_openspiel
from lrl_agents.interop.openspiel.strings import decimals, parse, with_decimals

_MOST_GUESSES, _TERMS_TO_SPEND = 400, 500_000
_CUT_DIGITS = 12  # A number with so many decimals was probably longer still.


def _printed_as(digits: str) -> list[float]:
    """The floats that round to these 15 decimals: a simple fraction, then the nearest."""
    printed = float(digits)
    near = [float(Fraction(digits).limit_denominator(10**6)), printed]
    above = below = printed
    for _ in range(_MOST_GUESSES // 2):
        near += [
            above := math.nextafter(above, math.inf),
            below := math.nextafter(below, -math.inf),
        ]
    return [each for each in dict.fromkeys(near) if f"{each:.15f}" == f"{printed:.15f}"]


def _guesses(text: str) -> Iterator[str]:
    """Game strings that OpenSpiel prints as `text`, the likeliest first."""
    options = {each: _printed_as(each[1]) for each in decimals(text)}
    likeliest = {each: values[0] for each, values in options.items()}
    cut = [each for each in options if len(each[1].partition(".")[2]) >= _CUT_DIGITS]
    together = (
        dict(zip(cut, v, strict=True)) for v in itertools.product(*(options[k] for k in cut))
    )
    alone = (
        {each: values[rank]}
        for rank in range(1, _MOST_GUESSES)
        for each, values in options.items()
        if rank < len(values)
    )
    for changes in itertools.chain(together, alone):
        yield with_decimals(text, likeliest | changes)


def _format_1_readings(
    text: str, tries: int, add_recall: bool, max_nodes: int | None
) -> Iterator[Any]:
    """Format 1 kept only the 15 decimals that OpenSpiel prints, and followed every outcome."""
    for guess in itertools.chain(itertools.islice(_guesses(text), tries), [text]):
        with suppress(InputError), GameCode(game := openspiel_game(guess, max_nodes=max_nodes)):
            yield assemble(game, checked_walk(game, add_recall, max_nodes, Chance(True)))


def game_of_recipe(recipe: Mapping[str, Any], fingerprint: str) -> SequenceFormGame:
    """The game with this fingerprint, or failing that the one that the recipe now gives."""
    text, add_recall, max_nodes = recipe["openspiel"], recipe["add_recall"], recipe["max_nodes"]
    game = build_game(text, recipe.get("parameters") or parse(text), max_nodes)
    as_written = read_openspiel(game, add_recall=add_recall, max_nodes=max_nodes)
    if "parameters" in recipe or as_written.fingerprint == fingerprint:
        return as_written
    tries = min(_MOST_GUESSES, 2 + _TERMS_TO_SPEND // (1 + as_written.work))
    readings = _format_1_readings(text, tries, add_recall, max_nodes)
    return next((each for each in readings if each.fingerprint == fingerprint), as_written)


def is_recipe_of(recipe: Mapping[str, Any] | None, game: SequenceFormGame) -> bool:
    """Whether it has the name and parameters of this game, which was built from its rules."""
    text = (recipe or {}).get("openspiel", "")
    return text.partition("(")[0] in BUILT_NAMES and (
        identity(openspiel_game(text)) == identity(game.openspiel.game)
    )


def built_again(recipe: Mapping[str, Any] | None, fingerprint: str) -> SequenceFormGame | None:
    """For a game that was walked when it was saved, and is now built from its rules.

    Vectors from the save are then stored like those from `load_game`.
    """
    text = (recipe or {}).get("openspiel", "")
    if text.partition("(")[0] in BUILT_NAMES:
        with suppress(InputError):  # A save opens without its source.
            if (game := built_game(openspiel_game(text), None)) and game.fingerprint == fingerprint:
                return game
    return None


def view_to_send(game: Game) -> dict[str, Any] | None:
    """The attributes that a pickle of `game` must add to its arrays and its recipe.

    No recipe brings back a Python game as it was, and without it a policy can answer no state.
    """
    view = vars(game).get("openspiel")
    if view is None or {"gambit", "builder"} & {*(game.recipe or ())} or not is_python(view.game):
        return None
    try:
        pickle.dumps(view.game)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None  # Its arrays are still enough to train on.
    return {"openspiel": view}
