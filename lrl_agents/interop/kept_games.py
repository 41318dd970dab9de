"""Keeps small OpenSpiel games compiled, for the calls that scripts make again and again.

To load such a game and trace its rules takes longer than to solve it.
"""

import pyspiel

from lrl_agents.games.base import Game
from lrl_agents.games.catalog import NAMED_GAMES, is_named_game
from lrl_agents.interop.loading import GameLike, load_game, names_a_file
from lrl_agents.interop.openspiel.names import is_fixed_by_name, openspiel_game
from lrl_agents.interop.openspiel.strings import exact_string

_MOST_WORK, _MOST_GAMES = 100_000, 8
_kept: dict[str, tuple[GameLike, Game]] = {}
"""By game string: what was last given for it, and the compiled game."""


def uncompiled(game: GameLike) -> GameLike:
    """The `pyspiel.Game` of an OpenSpiel game string. Anything else is returned as it is."""
    if isinstance(game, str) and not (names_a_file(game) or is_named_game(game)):
        return openspiel_game(game, tuple(NAMED_GAMES))
    return game


def kept_game(game: GameLike, threads: int | None = None) -> Game:
    """`load_game`, which may give the same object as before."""
    for given, compiled in list(_kept.values()):
        if given is game:  # Even to find its string takes longer than to evaluate a policy.
            return compiled
    native = uncompiled(game)
    if not (isinstance(native, pyspiel.Game) and is_fixed_by_name(native)):
        return load_game(native, threads=threads)
    known = _kept.get(name := exact_string(native))
    compiled = known[1] if known else load_game(native, threads=threads)
    if compiled.work <= _MOST_WORK:
        if not known and len(_kept) >= _MOST_GAMES:
            _kept.clear()
        _kept[name] = game, compiled
    return compiled
