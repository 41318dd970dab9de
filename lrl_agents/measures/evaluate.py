"""The exact payoffs and best-response gains of a policy."""

from dataclasses import dataclass
from typing import Any

from lrl_agents._support.arrays import Floats
from lrl_agents.games.base import Game
from lrl_agents.games.finite import finite
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.interop.openspiel.policy import as_policy, behavior_of


@dataclass(frozen=True, eq=False)
class Evaluation:
    values: Floats | None
    """Each player's expected payoff. None in a game that supplies only gradients."""
    gains: Floats
    """What each player would add by best-responding; an upper bound under concave utilities."""

    @property
    def nash_conv(self) -> float:
        return float(self.gains.sum())

    @property
    def exploitability(self) -> float:
        return self.nash_conv / len(self.gains)


def _strategy(game: Game, item: Any, player: int) -> Any:
    if not is_policy(item) or player >= game.num_players:
        return item
    compiled = finite(game, "A policy")
    return compiled.treeplexes[player].sequence_form(behavior_of(compiled, item, player))


def evaluate(game: GameLike, policy: Any) -> Evaluation:
    """Measure an OpenSpiel policy, or a list with a policy or a strategy vector for each player."""
    compiled = load_game(game)
    if isinstance(policy, list | tuple):
        profile = compiled.join([_strategy(compiled, *pair[::-1]) for pair in enumerate(policy)])
    else:
        profile = as_policy(finite(compiled, "A policy"), policy).profile
    return Evaluation(*compiled.meter.values_and_gains(profile))
