"""What `rl_environment` shows an OpenSpiel agent."""

from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.failures import GameCode
from lrl_agents.interop.openspiel.moves import TERMINAL
from lrl_agents.interop.openspiel.names import loads_again
from lrl_agents.interop.openspiel.strings import exact_string, title
from lrl_agents.referee.referee import Referee


class _Observations(dict[str, Any]):
    """Explains itself to an agent that asks for a `serialized_state` where there can be none."""

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if key == "serialized_state" and not value:
            raise InputError(
                "This agent reads serialized_state, which OpenSpiel restores only for a game that "
                "it can load by name. Seat a bot, such as MCTSBot, which is given the state itself."
            )
        return value


class TimeStepObserver:
    """With `only`, it fills in that player's entries and leaves out the state, to save time."""

    def __init__(self, referee: Referee, only: int | None) -> None:
        self._referee, game = referee, referee.game
        self._informed = game.get_type().provides_information_state_tensor
        if not (self._informed or game.get_type().provides_observation_tensor):
            raise InputError(f"{title(game)} has no tensors to show an OpenSpiel agent.")
        self._shown = referee.players if only is None else [only]
        self._spelling = None
        if only is None and loads_again(game):
            self._spelling = str(game), exact_string(game)

    def observations(self) -> dict[str, Any]:
        referee, state = self._referee, self._referee.state
        tensor = state.information_state_tensor if self._informed else state.observation_tensor
        with GameCode(referee.game):
            tensors: Any = [tensor(i) if i in self._shown else [] for i in referee.players]
        seen = {
            "info_state": tensors,
            "legal_actions": [list(referee.legal.get(i, ())) for i in referee.players],
            "current_player": state.current_player() if referee.legal else TERMINAL,
            "serialized_state": [],
        }
        if self._spelling is None:
            return _Observations(seen)
        text = pyspiel.serialize_game_and_state(referee.game, state)
        return seen | {"serialized_state": text.replace(*self._spelling, 1)}
