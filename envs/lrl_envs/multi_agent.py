"""PettingZoo's two interfaces to an OpenSpiel game. Neither compiles the game."""

from collections.abc import Mapping
from typing import Any, ClassVar

from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.interop.loading import GameLike
from lrl_agents.referee.games import GameSource, agent_names
from lrl_agents.referee.observations import Observation
from lrl_agents.referee.referee import RENDER_MODES, Referee

EPISODE_OVER = "No episode is in progress. Call reset()."


class _Seats(CopiedWhole):
    """What the two interfaces share. See `Referee` for `illegal`, and `Observer` for `recall`."""

    metadata: ClassVar[dict[str, Any]] = {"name": "lrl_openspiel_v0", "render_modes": RENDER_MODES}

    def __init__(
        self,
        game: GameLike,
        *,
        illegal: str = "forfeit",
        recall: bool = True,
        render_mode: str | None = None,
        correlation_device: Any = None,
    ) -> None:
        source = GameSource(game)
        self.render_mode = render_mode
        self._referee = Referee(source, illegal=illegal, recall=recall, render_mode=render_mode)
        if correlation_device is not None:
            self._referee.advise_from(correlation_device)
        self.possible_agents = names = agent_names(self.game.num_players())
        self.agents: list[str] = []
        self.observation_spaces = {name: self._referee.observer.space() for name in names}
        actions = self.game.num_distinct_actions()
        self.action_spaces: dict[str, Any] = {name: spaces.Discrete(actions) for name in names}

    @property
    def game(self) -> Any:
        """The `pyspiel.Game`."""
        return self._referee.game

    @property
    def openspiel_state(self) -> Any:
        """A copy of the `pyspiel.State`, hidden information included."""
        return self._referee.copy_of_state()

    def _player(self, agent: str) -> int:
        if agent not in self.action_spaces:
            raise unknown_name("agent", str(agent), self.possible_agents)
        return self.possible_agents.index(agent)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def render(self) -> Any:
        return self._referee.render()

    def close(self) -> None:
        """There is nothing to release."""


class GameEnv(_Seats, AECEnv):
    """Agents act one at a time. In a simultaneous move, none sees the actions before its own."""

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._referee.reset(seed)
        self.agents = list(self.possible_agents)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self.truncations = dict.fromkeys(self.agents, False)
        self._skip_agent_selection = None
        self._chosen: dict[int, Any] = {}
        self._select()
        if not self._referee.legal:  # Chance alone ended the episode, so no step will pay.
            self._pay()

    def observe(self, agent: str) -> Observation:
        return self._referee.observe(self._player(agent))

    def step(self, action: Any) -> None:
        if not self.agents:
            raise InputError(EPISODE_OVER)
        referee, player = self._referee, self._player(self.agent_selection)
        if not referee.legal:
            self._was_dead_step(action)
            return
        referee.allows(player, action)  # Any error comes before anything has changed.
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._chosen[player] = action
        if len(self._chosen) == len(referee.legal):
            chosen, self._chosen = self._chosen, {}
            referee.play(chosen)
        self._pay()
        self._select()

    def _pay(self) -> None:
        self.rewards = {name: self._referee.collect(i) for i, name in enumerate(self.agents)}
        self._accumulate_rewards()

    def _select(self) -> None:
        referee = self._referee
        self.terminations = dict.fromkeys(self.agents, not referee.legal)
        self.infos = {name: referee.info(player) for player, name in enumerate(self.agents)}
        waiting = (player for player in referee.legal if player not in self._chosen)
        self.agent_selection = self.agents[next(waiting, 0)]


class ParallelGameEnv(_Seats, ParallelEnv):
    """A step is one move. A player with no part in it has an empty mask, and is not heard."""

    def _seen(self) -> tuple[dict[str, Observation], dict[str, dict[str, Any]]]:
        seats = list(enumerate(self.possible_agents))
        return (
            {name: self._referee.observe(player) for player, name in seats},
            {name: self._referee.info(player) for player, name in seats},
        )

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Observation], dict[str, dict[str, Any]]]:
        self._referee.reset(seed)
        self.agents = list(self.possible_agents)
        return self._seen()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise InputError(EPISODE_OVER)
        referee, names = self._referee, self.possible_agents
        by_player = {self._player(name): action for name, action in actions.items()}
        if missing := [names[player] for player in referee.legal if player not in by_player]:
            raise InputError(f"This move needs an action from {' and '.join(missing)}.")
        if referee.legal:  # Chance alone may have ended the episode.
            referee.play(by_player)
        rewards = {name: referee.collect(player) for player, name in enumerate(names)}
        over = not referee.legal
        if over:
            self.agents = []
        observations, infos = self._seen()
        return observations, rewards, dict.fromkeys(names, over), dict.fromkeys(names, False), infos


env = GameEnv
parallel_env = ParallelGameEnv
