"""A Gymnasium environment with one seat open."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.episodes.seats import Table, one_for_each
from lrl_agents.errors import InputError
from lrl_agents.interop.loading import GameLike
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.observations import Observation
from lrl_agents.referee.referee import RENDER_MODES, Referee
from lrl_agents.referee.sampling import seat_number
from lrl_envs.multi_agent import EPISODE_OVER

GYMNASIUM_ID = "lrl_envs/SingleAgent-v0"


class SingleAgentEnv(CopiedWhole, gymnasium.Env[Observation, Any]):
    """The caller plays `player_id`, and `opponents` fill the other seats in order.

    See `Table` for the kinds of opponent, `Referee` for `illegal` and `Observer` for `recall`.
    If an episode ends before the caller's first turn, its mask is empty and any action collects
    the reward: to skip such episodes would bias the mean return.
    """

    # Gymnasium asks for a frame rate even of text.
    metadata = {"render_modes": RENDER_MODES, "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        game: GameLike,
        opponents: Any | Sequence[Any] = "uniform",
        *,
        player_id: int = 0,
        illegal: str = "forfeit",
        recall: bool = True,
        render_mode: str | None = None,
    ) -> None:
        source = GameSource(game)
        self.render_mode = render_mode
        self.player_id = seat_number(player_id, source.openspiel.num_players())
        self._referee = Referee(source, illegal=illegal, recall=recall, render_mode=render_mode)
        self.observation_space = self._referee.observer.space()
        self.action_space = gymnasium.spaces.Discrete(self.game.num_distinct_actions())
        others = [player for player in self._referee.players if player != self.player_id]
        self._table = Table(self._referee, one_for_each(others, opponents))
        self._live = False

    @property
    def game(self) -> Any:
        """The `pyspiel.Game`."""
        return self._referee.game

    @property
    def openspiel_state(self) -> Any:
        """A copy of the `pyspiel.State`, hidden information included."""
        return self._referee.copy_of_state()

    def action_masks(self) -> NDArray[np.bool_]:
        """The mask, under the name that libraries with masked policies look for."""
        return self._referee.observe(self.player_id)["action_mask"].astype(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._table.seed(seed)
        self._table.draw_from(self.np_random)
        self._table.reset()
        self._live = True
        return self._referee.observe(self.player_id), self._referee.info(self.player_id)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._live:
            raise InputError(EPISODE_OVER)
        referee, player = self._referee, self.player_id
        if referee.legal:
            referee.allows(player, action)  # Any error comes before an opponent has acted.
            self._table.draw_from(self.np_random)
            self._table.play({player: action})
        self._live = bool(referee.legal)
        reward = referee.collect(player)
        return referee.observe(player), reward, not self._live, False, referee.info(player)

    def render(self) -> Any:
        return self._referee.render()


single_agent_env = SingleAgentEnv
