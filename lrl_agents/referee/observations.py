"""What a player observes: the game's own tensor, then what that tensor may have forgotten."""

import struct
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyspiel
from gymnasium import spaces
from numpy.typing import NDArray

from lrl_agents.errors import InputError, flag
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.openspiel.failures import GameCode, quietly
from lrl_agents.interop.openspiel.moves import NO_ACTION, SIMULTANEOUS
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.referee.games import GameSource, check_entries
from lrl_agents.referee.tensor_bounds import tensor_bounds

Observation = dict[str, NDArray[Any]]
"""`observation` is a vector of float32, and `action_mask` one of int8."""
Pasts = tuple[bytes, ...]
"""The slots that each player has filled. Under perfect information, all share one."""

_MOST_RECALLED = 2**18
# Its information state strings count everyone's moves, which its tensors leave out.
_COUNTS_MOVES = "dark_hex"
_SINGLE = struct.Struct("f")


def _information_state(state: Any, player: int) -> Sequence[float]:
    return state.information_state_tensor(player)


def _observation(state: Any, player: int) -> Sequence[float]:
    return state.observation_tensor(player)


def _nothing(state: Any, player: int) -> Sequence[float]:
    return ()


def _one_hot(game: FiniteGame, size: int, state: Any, player: int) -> bytes:
    vector = np.zeros(size, np.float32)
    to_move = state.current_player() == player or state.is_simultaneous_node()
    if to_move and state.legal_actions(player):
        vector[game.openspiel.locate(state, player)] = 1
    return vector.tobytes()


class Observer:
    """Builds one game's observations, and holds what each player remembers of an episode.

    With `recall`, the tensor is followed by a slot for each move: everyone's under perfect
    information, and otherwise the player's own. A move `a` is `(a + 1) / actions`, and 0 is a
    move not yet made. Where information is hidden and the game has no information state tensor,
    each slot also keeps the tensor that the player saw then. Where it has no tensor at all, the
    game is compiled, and a player who is to move sees its infoset's number, one-hot.
    """

    def __init__(self, source: GameSource, recall: bool = True) -> None:
        game = source.openspiel
        kind = game.get_type()
        self._game, self._recall = game, flag("recall", recall)
        self._actions = game.num_distinct_actions()
        self.public = kind.information == pyspiel.GameType.Information.PERFECT_INFORMATION
        self.has_information_state = kind.provides_information_state_tensor
        self._tensor: Callable[[Any, int], Any]
        if kind.provides_information_state_tensor:
            self.tensor_size = game.information_state_tensor_size()
            self._tensor = _information_state
        elif kind.provides_observation_tensor:
            self.tensor_size, self._tensor = game.observation_tensor_size(), _observation
        elif self.public and recall:
            self.tensor_size, self._tensor = 0, _nothing
        else:
            try:
                infosets = source.compiled.openspiel.infosets
            except InputError as error:
                raise InputError(
                    f"{title(game)} has no tensors to observe, and cannot be compiled instead. "
                    f"{error}"
                ) from None
            self.tensor_size = max(len(each.keys) for each in infosets)
            self._tensor = partial(_one_hot, source.compiled, self.tensor_size)
            self.has_information_state = True
        check_entries(game, self.tensor_size, "an observation")
        self._format = f"{self.tensor_size}f"
        self._counts_moves = recall and kind.short_name == _COUNTS_MOVES
        self.present_size = self.tensor_size + self._counts_moves
        """How many entries come before the recalled moves."""

        self._keeps_tensors = not (self.public or self.has_information_state)
        self._slot = 1 + self.tensor_size * self._keeps_tensors
        self._move_unit = 1 / max(self._actions, game.max_chance_outcomes() * self.public)
        moves = game.max_game_length()
        if self.public:  # Games often declare too few chance moves, so leave room for more.
            moves = game.max_history_length() + moves * bool(game.max_chance_outcomes())
        self._recalled = moves * self._slot if recall else 0
        if not 0 <= self._recalled <= _MOST_RECALLED:
            raise InputError(
                f"Episodes of {title(game)} are too long for an observation to recall in full. "
                "Pass recall=False for the game's own tensor alone."
            )
        self.size = self.present_size + self._recalled
        self.no_pasts: Pasts = (b"",) * (1 if self.public else game.num_players())
        self.forget()

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        if self._tensor not in (_information_state, _observation):
            return 0, 1
        with GameCode(self._game), quietly():
            return tensor_bounds(self._game, self._tensor)

    def space(self) -> spaces.Space[Any]:
        """A new one, since a space has a random generator of its own."""
        low, high = np.array(self._bounds, np.float32)
        return spaces.Dict(
            observation=spaces.Box(low, high, (self.size,), np.float32),
            action_mask=spaces.Box(0, 1, (self._actions,), np.int8),
        )

    def forget(self) -> None:
        """Start an episode."""
        self._pasts = self.no_pasts

    def hear(self, state: Any, mover: int, move: Sequence[int]) -> None:
        """Note that `mover`, who may be chance or everyone, is about to make `move` at `state`."""
        self._pasts = self.pasts_after(self._pasts, state, mover, move)

    def pasts_after(self, pasts: Pasts, state: Any, mover: int, move: Sequence[int]) -> Pasts:
        """`pasts`, once `mover` has made `move` at `state`."""
        if mover == SIMULTANEOUS:
            for player, action in enumerate(move):
                if action != NO_ACTION:
                    pasts = self.pasts_after(pasts, state, player, [action])
            return pasts
        row = 0 if self.public else mover
        if row < 0 or not self._recall:
            return pasts
        if len(pasts[row]) == self._recalled * _SINGLE.size:
            raise InputError(
                f"{title(self._game)} has run longer than its max_game_length, so an observation "
                "cannot recall all of it. Pass recall=False for the game's own tensor alone."
            )
        past = pasts[row] + _SINGLE.pack((move[0] + 1) * self._move_unit)
        if self._keeps_tensors:
            past += self.present(state, mover)[: self.tensor_size * _SINGLE.size]
        return (*pasts[:row], past, *pasts[row + 1 :])

    def present(self, state: Any, player: int) -> bytes:
        """The entries before the slots, which depend on the state alone."""
        tensor = self._tensor(state, player)
        packed = tensor if isinstance(tensor, bytes) else struct.pack(self._format, *tensor)
        if self._counts_moves:
            packed += _SINGLE.pack(len(state.history()) / self._game.max_game_length())
        return packed

    def observe(self, state: Any, player: int, legal: Sequence[int]) -> Observation:
        filled = self.present(state, player) + self._pasts[0 if self.public else player]
        vector = bytearray(filled).ljust(self.size * _SINGLE.size, b"\0")
        mask = bytearray(self._actions)
        for action in legal:
            mask[action] = 1
        return {
            "observation": np.frombuffer(vector, np.float32),
            "action_mask": np.frombuffer(mask, np.int8),
        }
