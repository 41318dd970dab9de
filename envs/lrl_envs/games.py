"""The game behind an environment, compiled only if something needs that."""

import importlib
from functools import cached_property
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.names import openspiel_game


def agent_names(players: int) -> list[str]:
    return [f"player_{player}" for player in range(players)]


def _names_openspiel_game(text: str) -> bool:
    name = text.partition("(")[0].strip()
    if name not in pyspiel.registered_names():
        importlib.import_module("open_spiel.python.games")
    return name in pyspiel.registered_names()


class GameSource:
    """Whatever `load_game` takes, as the `pyspiel.Game` in `openspiel`."""

    def __init__(self, game: GameLike) -> None:
        if isinstance(game, str) and _names_openspiel_game(game):
            game = openspiel_game(game)
        if not isinstance(game, pyspiel.Game):
            self.compiled = finite(load_game(game), "An environment other than repeated_game")
            game = self.compiled.openspiel.game
        if game.get_type().dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
            raise InputError(f"{game} is a mean-field game, which has no seats to play in.")
        if game.new_initial_state().is_terminal():
            raise InputError(f"{game} is over before anyone moves: its initial state is terminal.")
        self.openspiel: Any = game

    @cached_property
    def compiled(self) -> FiniteGame:
        return finite(load_game(self.openspiel), "An environment")
