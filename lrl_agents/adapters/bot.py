"""`Bot`: a policy as a `pyspiel.Bot`."""

import copy
from typing import Any, Self

import pyspiel

from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.errors import InputError, whole_number
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.copying import blank_bot, make_copyable
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.interop.openspiel.moves import NO_ACTION
from lrl_agents.interop.openspiel.policy import policy_reader
from lrl_agents.play.policies import for_seat, policy_of, reads_observations
from lrl_agents.play.seats import Seating, label_of
from lrl_agents.referee.functions import NetworkPolicy
from lrl_agents.referee.sampling import Stream, draw, random_stream, seat_number


class Bot(CopiedWhole, pyspiel.Bot):
    """Samples one player's moves from any OpenSpiel policy, or from whatever has one.

    A spec such as "nash", or the path of a saved run, needs `game`. A function is that of
    `lrl_envs.as_policy`. It is asked at each move, about the observations of `recall`.
    """

    def __init__(
        self,
        policy: Any,
        player_id: int,
        seed: int | None = None,
        *,
        game: GameLike | None = None,
        recall: bool = True,
    ) -> None:
        pyspiel.Bot.__init__(self)
        self._player = whole_number("player_id", player_id)
        self.policy = policy_of(for_seat(policy, self._player))
        if reads_observations(self.policy):
            self.policy = NetworkPolicy(self.policy, game, recall)
        elif game is not None:
            seating = Seating(load_game(game))
            seat = seat_number(player_id, seating.game.num_players)
            self.policy = seating.policy(self.policy, seat)
        if not is_policy(self.policy):
            raise InputError(
                "A Bot needs an OpenSpiel policy, or a run, solver, solution or network; not "
                f"{label_of(policy)}. For 'uniform', 'nash' or a saved run, also pass game=."
            )
        self._read = policy_reader(self.policy)
        if isinstance(own := getattr(self.policy, "game", None), pyspiel.Game):
            seat_number(player_id, own.num_players())
        make_copyable(self.policy)
        self.stream: Stream = random_stream(seed, f"bot {self._player}")
        """Where its random choices come from."""

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = {name: value for name, value in vars(self).items() if name != "_read"}
        return blank_bot, (type(self),), attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self._read = policy_reader(self.policy)

    def evaluated_policy(self) -> Any:
        return self.policy

    def is_clonable(self) -> bool:
        return True

    def clone(self) -> Self:
        return copy.deepcopy(self)

    def player_id(self) -> int:
        return self._player

    def restart(self) -> None:
        """A bot keeps nothing between moves."""

    def restart_at(self, state: Any) -> None:
        """A bot keeps nothing between moves."""

    def provides_policy(self) -> bool:
        return True

    def get_policy(self, state: Any) -> list[tuple[int, float]]:
        """Each legal action with its probability. Empty if the others move without this player."""
        if state.current_player() != self._player:
            if not state.is_simultaneous_node():
                raise InputError(
                    f"This bot is player {self._player}, who is not to move "
                    f"after {state.history()}. List the bots in seat order."
                )
            if not state.legal_actions(seat_number(self._player, state.num_players())):
                return []
        return list(self._read(state, self._player).items())

    def step_with_policy(self, state: Any) -> tuple[list[tuple[int, float]], int]:
        row = self.get_policy(state)
        if not row:
            return row, NO_ACTION
        return row, row[draw(self.stream, [probability for _, probability in row])][0]

    def step(self, state: Any) -> int:
        return self.step_with_policy(state)[1]
