"""One player's infosets in an OpenSpiel game: their strings, actions and histories."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Ints, starts_of
from lrl_agents.interop.openspiel.moves import replay


class Infosets(ABC):
    """One player's infosets as OpenSpiel knows them, in declared order."""

    keys: Sequence[str]
    """The information state strings. They repeat only where `add_recall` split an infoset."""
    parents: Ints
    widths: Ints

    @abstractmethod
    def span(self, infoset: int) -> slice:
        """An infoset's sequences in a vector in declared order."""

    @abstractmethod
    def legal_actions(self, infoset: int) -> list[int]: ...

    @abstractmethod
    def history(self, infoset: int) -> list[int]:
        """The actions, chance's too, that lead to a state in the infoset."""

    @abstractmethod
    def find(self, state: Any, player: int, key_at: Callable[[Any], str]) -> int:
        """The infoset that `state` is in. Raises `KeyError` if the player has no decision there."""

    def same_as(self, other: "Infosets") -> bool:
        """Given that both are one player's, in games of one name and the same parameters."""
        return (
            np.array_equal(self.parents, other.parents)
            and np.array_equal(self.widths, other.widths)
            and list(self.keys) == list(other.keys)
            and all(
                self.legal_actions(at) == other.legal_actions(at) for at in range(len(self.keys))
            )
        )


@dataclass(frozen=True, eq=False)
class ListedInfosets(Infosets):
    """As a walk found them."""

    keys: Sequence[str]
    parents: Ints
    widths: Ints
    actions: Ints
    """The legal actions of all the infosets, end to end."""
    histories: Ints
    """A history that leads to each infoset, end to end."""
    history_lengths: Ints

    @cached_property
    def _action_starts(self) -> list[int]:
        return starts_of(self.widths).tolist()

    @cached_property
    def _actions(self) -> list[int]:
        return self.actions.tolist()

    @cached_property
    def _history_starts(self) -> Ints:
        return starts_of(self.history_lengths)

    @cached_property
    def by_key(self) -> dict[str, int]:
        return {key: infoset for infoset, key in enumerate(self.keys)}

    @cached_property
    def by_recall(self) -> dict[tuple[str, int, tuple[int, ...]], int]:
        """The infosets by key, parent sequence and actions, which is always unambiguous."""
        return {
            (key, int(self.parents[infoset]), tuple(self.legal_actions(infoset))): infoset
            for infoset, key in enumerate(self.keys)
        }

    @property
    def recall_was_added(self) -> bool:
        return len(self.by_key) < len(self.keys)

    def span(self, infoset: int) -> slice:
        return slice(self._action_starts[infoset] + 1, self._action_starts[infoset + 1] + 1)

    def legal_actions(self, infoset: int) -> list[int]:
        return self._actions[self._action_starts[infoset] : self._action_starts[infoset + 1]]

    def history(self, infoset: int) -> list[int]:
        start, stop = self._history_starts[infoset : infoset + 2]
        return self.histories[start:stop].tolist()

    def find(self, state: Any, player: int, key_at: Callable[[Any], str]) -> int:
        if not self.recall_was_added:
            return self.by_key[key_at(state)]
        sequence, infoset = 0, None
        for past, move in replay(state.get_game(), state.history()):
            simultaneous = past.is_simultaneous_node()
            if (simultaneous or past.current_player() == player) and (
                legal := past.legal_actions(player)
            ):
                infoset = self.by_recall[key_at(past), sequence, tuple(legal)]
                if move:
                    action = move[player if simultaneous else 0]
                    sequence = self.span(infoset).start + legal.index(action)
        if infoset is None:
            raise KeyError
        return infoset
