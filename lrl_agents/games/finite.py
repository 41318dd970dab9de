"""Games with finitely many actions: every strategy set is a treeplex."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Any

from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.sets.treeplex import Treeplex


@dataclass(frozen=True)
class Labels:
    """One player's infosets and actions in the game's own words, in declared order."""

    infosets: Sequence[str]
    """A name for each infoset. Names may repeat."""
    actions: Callable[[int], Sequence[str]]
    """The names of an infoset's actions."""


class FiniteGame(Game):
    """A multilinear game on treeplexes, with names for its infosets and actions."""

    multilinear = True
    hides_offsets = False

    def __init__(
        self,
        name: str,
        treeplexes: Sequence[Treeplex],
        labels: Sequence[Labels],
        player_names: Sequence[str] | None = None,
        openspiel: Callable[[], Any] | None = None,
    ) -> None:
        super().__init__(name, treeplexes, player_names)
        self.treeplexes = tuple(treeplexes)
        self.labels = tuple(labels)
        self._make_view = openspiel

    @cached_property
    def openspiel(self) -> Any:
        """The game as OpenSpiel plays it, and the link from its states to our infosets."""
        return default_openspiel_view(self) if self._make_view is None else self._make_view()

    @property
    def is_normal_form(self) -> bool:
        return all(tree.num_infosets <= 1 for tree in self.treeplexes)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "infosets": [tree.num_infosets for tree in self.treeplexes],
            "sequences": [tree.dimension for tree in self.treeplexes],
        }


@singledispatch
def default_openspiel_view(game: FiniteGame) -> Any:
    """For a game that was not read from OpenSpiel. `interop` registers the kinds it can convert."""
    raise InputError(f"{game.name} has no OpenSpiel form.")


def finite(game: Game, purpose: str) -> FiniteGame:
    """`game`, or an error that says `purpose` needs a finite one."""
    if not isinstance(game, FiniteGame):
        raise InputError(f"{purpose} needs a game with finitely many actions; {game.name} is not.")
    return game
