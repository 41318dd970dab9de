"""The link between an OpenSpiel game's states and the compiled game's infosets."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.copying import make_copyable
from lrl_agents.interop.openspiel.forms import GameCheck, turn_prefix
from lrl_agents.interop.openspiel.infosets import Infosets
from lrl_agents.interop.openspiel.moves import KeyReader, key_reader, replay
from lrl_agents.interop.openspiel.names import is_turn_based_form
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.interop.openspiel.tables import TableLayout


class OpenSpielView:
    """Finds the infoset of a state, and a state of an infoset.

    `game` is the `pyspiel.Game`. States of a simultaneous game and of its turn-based form are
    both understood, whichever of the two was compiled.
    """

    def __init__(self, game: Any, infosets: Sequence[Infosets]) -> None:
        self.game = game
        make_copyable(game)
        self.infosets = tuple(infosets)
        self._turn_based = is_turn_based_form(game)
        self._layouts: dict[tuple[int, ...], TableLayout] = {}
        self.check_game = GameCheck(game)
        """Refuses any game but this one. Returns whether it was given the turn-based form."""

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenSpielView, (self.game, self.infosets)

    @cached_property
    def _read_key(self) -> KeyReader:
        return key_reader(self.game)

    def table_layout(self, *players: int) -> TableLayout:
        if players not in self._layouts:
            self._layouts[players] = TableLayout(self.game, self.infosets, players, self.state_at)
        return self._layouts[players]

    def _key(self, state: Any, player: int, turn_based: bool) -> str:
        key = self._read_key(state, player)
        if turn_based == self._turn_based:
            return key
        return key.removeprefix(turn_prefix(player)) if turn_based else turn_prefix(player) + key

    def locate(self, state: Any, player: int) -> int:
        """The infoset at which `player`, who must be about to move, is in `state`."""
        turn_based = self.check_game(state.get_game())
        try:
            return self.infosets[player].find(
                state, player, lambda at: self._key(at, player, turn_based)
            )
        except KeyError:
            raise InputError(
                f"Player {player} has no decision in {title(self.game)} after {state.history()}."
            ) from None

    def state_at(self, player: int, infoset: int) -> Any:
        """A new state in `infoset`."""
        *_, (state, _) = replay(self.game, self.infosets[player].history(infoset))
        return state

    def action_names(self, player: int, infoset: int) -> list[str]:
        state = self.state_at(player, infoset)
        actions = self.infosets[player].legal_actions(infoset)
        return [state.action_to_string(player, action) for action in actions]
