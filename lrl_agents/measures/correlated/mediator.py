"""Plays from a correlation device: one draw an episode, revealed an infoset at a time."""

import random
from itertools import accumulate
from typing import Any

import pyspiel

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError, whole_number
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.copying import blank_bot
from lrl_agents.interop.openspiel.moves import NO_ACTION


class Mediator:
    """It draws only the actions that are asked for, so an episode costs no pass over the tree."""

    def __init__(
        self, game: FiniteGame, weights: Floats, profiles: Floats, seed: int | None
    ) -> None:
        self.game, self.profiles = game, profiles
        self._cumulative = list(accumulate(weights.tolist()))
        self._random = random.Random(None if seed is None else whole_number("seed", seed))
        self.restart()

    def restart(self, seed: float | None = None) -> None:
        """Make the draw for a new episode."""
        if seed is not None:
            self._random.seed(seed)
        (self._part,) = self._random.choices(
            range(len(self.profiles)), cum_weights=self._cumulative
        )
        self._drawn: dict[tuple[int, int], int] = {}

    def _choice(self, player: int, infoset: int) -> int:
        """The place of the drawn action among the infoset's."""
        if (player, infoset) not in self._drawn:
            places = self.game.offsets[player] + self.game.treeplexes[player].sequences(infoset)
            weights = self.profiles[self._part, places].tolist()
            choice = self._random.choices(range(len(weights)), weights)[0] if any(weights) else 0
            self._drawn[player, infoset] = choice
        return self._drawn[player, infoset]

    def _is_on_plan(self, player: int, infoset: int) -> bool:
        tree = self.game.treeplexes[player]
        while sequence := tree.parents[infoset]:
            infoset = int(tree.starts.searchsorted(sequence, "right")) - 1
            if tree.starts[infoset] + self._choice(player, infoset) != sequence:
                return False
        return True

    def _action(self, player: int, infoset: int) -> int:
        legal = self.game.openspiel.infosets[player].legal_actions(infoset)
        return int(legal[self._choice(player, infoset)])

    def action(self, state: Any, player: int) -> int:
        """What `player`, who must be about to move, plays if it obeys from here on."""
        return self._action(player, self.game.openspiel.locate(state, player))

    def recommendation(self, state: Any, player: int) -> int | None:
        """The same, or None once the player has disobeyed: more advice would reveal the draw."""
        infoset = self.game.openspiel.locate(state, player)
        return self._action(player, infoset) if self._is_on_plan(player, infoset) else None

    def bot(self, player: int) -> "ObedientBot":
        return ObedientBot(self, whole_number("player", player, 0, self.game.num_players - 1))


class ObedientBot(pyspiel.Bot):
    """Restarting any of a mediator's bots makes a new draw for them all."""

    def __init__(self, mediator: Mediator, player: int) -> None:
        pyspiel.Bot.__init__(self)
        self.mediator, self._player = mediator, player

    def __reduce__(self) -> tuple[Any, ...]:
        return blank_bot, (type(self),), vars(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)

    def player_id(self) -> int:
        return self._player

    def restart(self) -> None:
        self.mediator.restart()

    def restart_at(self, state: Any) -> None:
        self.mediator.restart()

    def step(self, state: Any) -> int:
        if state.current_player() != self._player and not state.is_simultaneous_node():
            raise InputError(
                f"This bot is player {self._player}, who is not to move after {state.history()}. "
                "List the bots in seat order."
            )
        if not state.legal_actions(self._player):
            return NO_ACTION
        return self.mediator.action(state, self._player)
