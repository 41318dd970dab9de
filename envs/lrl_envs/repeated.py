"""The repeated game as a PettingZoo environment: a step is one round of the library's loop."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from lrl_agents._runtime import Routine, chain
from lrl_agents._support.arrays import Floats
from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.errors import InputError, whole_number
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.base import BoundLearner
from lrl_agents.play.run import DEFAULT_ROUNDS, Run
from lrl_agents.referee.games import agent_names
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.treeplex import Treeplex
from lrl_envs.multi_agent import EPISODE_OVER

_SLACK = 1.001  # A strategy may miss its set by a rounding error.


class StrategySpace(spaces.Box):
    """The box around a strategy set. `sample` and `contains` keep to the set itself."""

    def __init__(self, strategy_set: StrategySet) -> None:
        self.strategy_set, size = strategy_set, strategy_set.dimension
        if isinstance(strategy_set, Treeplex):
            low, high = np.zeros(size), np.ones(size)
        else:
            low, high = (
                np.array(
                    [
                        strategy_set.best_response(sign * np.eye(1, size, i)[0])[i]
                        for i in range(size)
                    ]
                )
                for sign in (-1, 1)
            )
        super().__init__(low, high, dtype=np.float64)

    def sample(self, mask: None = None, probability: None = None) -> Floats:
        """A point between the centre and a random extreme point. It is not uniform."""
        corner = self.strategy_set.best_response(self.np_random.normal(size=self.shape))
        return corner + self.np_random.random() * (self.strategy_set.center() - corner)

    def contains(self, x: Any) -> bool:
        try:
            self.strategy_set.checked("The strategy", x)
        except InputError:
            return False
        return True


class _Caller(BoundLearner):
    """A seat of the loop whose strategy is written, and whose utility is read, from outside."""

    def __init__(self, strategy_set: StrategySet) -> None:
        super().__init__(strategy_set, strategy_set.center())
        self.rebuild = partial(_Caller, strategy_set)

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        self.utility = utility
        return chain([])


class RepeatedGame(CopiedWhole, ParallelEnv):
    """An action is a strategy, and an observation is that player's own utility vector.

    The reward is the round's payoff; in a game that supplies only gradients, `<utility, strategy>`.
    The first observation is zero, and is no round's utility. An episode is cut off after `rounds`.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "lrl_repeated_game_v0", "render_modes": []}
    render_mode = None
    run: Run
    """The episode so far as a run, with its regrets and its unweighted average strategies."""

    def __init__(self, game: GameLike, rounds: int = DEFAULT_ROUNDS) -> None:
        self.game, self.rounds = load_game(game), whole_number("rounds", rounds, 1)
        self.possible_agents = agent_names(self.game.num_players)
        self.agents: list[str] = []
        self.strategy_sets = dict(zip(self.possible_agents, self.game.strategy_sets, strict=True))
        """The set to build each agent's learner on."""
        sets = self.strategy_sets.items()
        self.action_spaces = {name: StrategySpace(each) for name, each in sets}
        bound = self.game.constants().gradient_bound
        bound = np.inf if bound is None else bound * _SLACK
        self.observation_spaces = {
            name: spaces.Box(-bound, bound, (each.dimension,), np.float64) for name, each in sets
        }
        self._bind()

    def _bind(self) -> None:
        self._profile, self._payoffs = self.game.new_profile(), np.zeros(self.game.num_players)
        self._find_payoffs = self.game.bind_payoffs(self._profile, self._payoffs, self.game.players)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_find_payoffs": None}  # Machine code points into this one's arrays.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._bind()

    @property
    def _callers(self) -> dict[str, Any]:
        return dict(zip(self.possible_agents, self.run.learners, strict=True))

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> StrategySpace:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Floats], dict[str, dict[str, Any]]]:
        """Nothing here is random, so `seed` has no effect."""
        self.run = Run(self.game, _Caller)
        self.agents = list(self.possible_agents)
        return self._utilities(), {name: {} for name in self.agents}

    def _utilities(self) -> dict[str, Floats]:
        return {name: caller.utility.copy() for name, caller in self._callers.items()}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not (names := self.agents):
            raise InputError(EPISODE_OVER)
        if set(actions) != set(names):
            raise InputError(f"A round needs a strategy from each of {names}, not {list(actions)}.")
        self._profile[:] = self.game.join([actions[name] for name in names])
        strategies = self.game.split(self._profile)
        for caller, strategy in zip(self._callers.values(), strategies, strict=True):
            caller.strategy[:] = strategy
        self.run.advance(1)
        utilities = self._utilities()
        if self._find_payoffs is None:
            self._payoffs[:] = [u @ x for u, x in zip(utilities.values(), strategies, strict=True)]
        else:
            self._find_payoffs()
        over = self.run.rounds >= self.rounds
        if over:
            self.agents = []
        rewards = dict(zip(names, self._payoffs.tolist(), strict=True))
        infos: dict[str, Any] = {name: {} for name in names}
        return utilities, rewards, dict.fromkeys(names, False), dict.fromkeys(names, over), infos


repeated_game = RepeatedGame
