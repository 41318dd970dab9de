"""The game behind an environment, compiled only if something needs that."""

import copy
from functools import cached_property
from typing import Any, Self

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.interop.loading import GameLike, load_game, names_a_file
from lrl_agents.interop.openspiel.copying import make_copyable, never_changes
from lrl_agents.interop.openspiel.failures import GameCode, quietly
from lrl_agents.interop.openspiel.names import openspiel_game
from lrl_agents.interop.openspiel.reader import check_start
from lrl_agents.interop.openspiel.size import MOST_LISTED
from lrl_agents.interop.openspiel.strings import is_registered, title


def agent_names(players: int) -> list[str]:
    return [f"player_{player}" for player in range(players)]


def check_entries(game: Any, entries: int, subject: str) -> None:
    """OpenSpiel counts in 32 bits, so a negative number has wrapped around."""
    if not 0 <= entries <= MOST_LISTED:
        count = f"{entries:,}" if entries > 0 else f"over {2**31:,}"
        raise InputError(
            f"{title(game)} needs {subject} of {count} entries, and the limit is {MOST_LISTED:,}. "
            "Choose a smaller game."
        )


class GameSource:
    """Whatever `load_game` takes, as the `pyspiel.Game` in `openspiel`."""

    def __init__(self, game: GameLike) -> None:
        is_text = isinstance(game, str) and not names_a_file(game)
        if is_text and is_registered(str(game).partition("(")[0].strip()):
            game = openspiel_game(str(game))
        if not isinstance(game, pyspiel.Game):
            self.compiled = finite(load_game(game), "An environment other than repeated_game")
            game = self.compiled.openspiel.game
        self.openspiel: Any = game
        if game.get_type().dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
            raise InputError(f"{title(game)} is a mean-field game, which has no seats to play in.")
        with GameCode(game), quietly():
            check_entries(game, game.num_distinct_actions(), "an action mask")
            check_entries(game, game.max_chance_outcomes(), "a list of chance outcomes")
            make_copyable(game)
            check_start(game)

    @cached_property
    def compiled(self) -> FiniteGame:
        return finite(load_game(self.openspiel), "An environment")

    @property
    def given(self) -> Any:
        """The compiled game if there is one already, and otherwise OpenSpiel's."""
        return vars(self).get("compiled") or self.openspiel

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if never_changes(self.openspiel):
            memo.setdefault(id(self.openspiel), self.openspiel)
        twin = copy.copy(self)
        twin.openspiel = copy.deepcopy(self.openspiel, memo)
        return twin
