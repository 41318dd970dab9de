"""Finds a player's infoset from what it observes and from its own earlier moves."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self

import numpy as np

from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame

ObservationsAt = Callable[[int], Iterable[Hashable]]
"""What a player may observe at an infoset, one entry for each kind of observation."""


class Recognizer:
    """An observation need only tell apart the infosets that follow the same sequence.

    Those are described when the sequence is first played, so a large game starts at once.
    """

    def __init__(self, game: FiniteGame, player: int) -> None:
        self._game, self._player = game, player
        parents = game.treeplexes[player].parents
        self._by_parent = np.argsort(parents, kind="stable")
        self._parents = parents[self._by_parent]
        self._known: dict[int | None, dict[Hashable, list[int]]] = {}

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # It holds only facts about the game.

    def __reduce__(self) -> tuple[Any, ...]:
        return Recognizer, (self._game, self._player)

    def _children(self, sequence: int | None) -> Iterable[int]:
        if sequence is None:
            return range(len(self._parents))
        ends = np.array([sequence, sequence + 1], self._parents.dtype)
        return self._by_parent[slice(*self._parents.searchsorted(ends))].tolist()

    def find(
        self, sequence: int | None, observed: Hashable, observations_at: ObservationsAt
    ) -> int | None:
        """The infoset after `sequence`, in declared order, that looks like `observed`, if any.

        With None for `sequence`, every infoset is a candidate.
        """
        if (known := self._known.get(sequence)) is None:
            known = {}
            for infoset in self._children(sequence):
                for each in set(observations_at(infoset)):
                    known.setdefault(each, []).append(infoset)
            self._known[sequence] = known
        if (found := known.get(observed)) is None:
            return None
        if len(found) > 1:
            names = self._game.labels[self._player].infosets
            evidence = "observations" if sequence is None else "observations and its own moves"
            raise InputError(
                f"In {self._game.name}, player {self._player} cannot tell {names[found[0]]!r} from "
                f"{names[found[1]]!r}: its {evidence} are the same in both. "
                "Train with lrl.train and play with lrl.Bot, which read the game's strings."
            )
        return found[0]
