"""`load_game`: from whatever names a game to the game that the loop plays."""

import os
from pathlib import Path
from typing import Any, TypeGuard

import pyspiel

from lrl_agents.errors import InputError, flag, whole_number
from lrl_agents.games.base import Game
from lrl_agents.games.catalog import NAMED_GAMES, is_named_game, named_game
from lrl_agents.games.custom import ConvexGame
from lrl_agents.interop.openspiel.names import openspiel_game
from lrl_agents.interop.openspiel.reader import read_openspiel
from lrl_agents.interop.openspiel.size import node_limit

GameLike = Game | str | os.PathLike[str] | Any
"""Whatever `load_game` takes."""


def names_a_file(game: object) -> TypeGuard[str | os.PathLike[str]]:
    is_text = isinstance(game, str) and game.lower().endswith((".efg", ".nfg"))
    return is_text or isinstance(game, os.PathLike)


def load_game(
    game: GameLike,
    *,
    add_recall: bool = False,
    max_nodes: int | None = None,
    threads: int | None = None,
) -> Game:
    """Compile a game string, a `pyspiel.Game`, or the path of a Gambit .efg or .nfg file.

    A `Game` is returned as it is. Any other object with `strategy_sets` and
    `gradient(player, strategies)` becomes a `ConvexGame`.

    A game with imperfect recall is refused, unless `add_recall` splits its infosets by each
    player's own past. So is a tree of more than `max_nodes` nodes, or by default one too large
    for the memory at hand. A large OpenSpiel game is read on `threads` cores, by default on all.
    """
    if isinstance(game, Game):
        return game
    add_recall = flag("add_recall", add_recall)
    max_nodes = None if max_nodes is None else whole_number("max_nodes", max_nodes, 1)
    threads = None if threads is None else whole_number("threads", threads, 1)
    if names_a_file(game):
        from lrl_agents.interop.gambit.reader import read_gambit

        return read_gambit(Path(game), add_recall=add_recall, max_nodes=node_limit(max_nodes))
    if isinstance(game, str):
        if is_named_game(game):
            return named_game(game)
        game = openspiel_game(game, tuple(NAMED_GAMES), max_nodes)
    if isinstance(game, pyspiel.Game):
        return read_openspiel(game, add_recall=add_recall, max_nodes=max_nodes, threads=threads)
    if hasattr(game, "strategy_sets") and hasattr(game, "gradient"):
        return ConvexGame.wrapping(game)
    raise InputError(
        "Expected a game string, a path, a pyspiel.Game, or an object with strategy_sets and "
        f"gradient; not {type(game).__name__}. For payoff arrays, use normal_form_game."
    )
