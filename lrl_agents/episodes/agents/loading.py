"""`load_agent`: opens a saved agent."""

from typing import Any

from lrl_agents._support.files import PathLike
from lrl_agents.episodes.agents.files import read_agent
from lrl_agents.interop.loading import GameLike


def load_agent(path: PathLike, game: GameLike | None = None) -> Any:
    """The `lrl.Agent` or `lrl_envs.Agent` that wrote `path`, just as it was then.

    Only a game that OpenSpiel cannot load by name must be passed again.
    """
    from lrl_agents.episodes.agents import openspiel, pettingzoo  # The second imports Gymnasium.

    classes = {each.interface: each for each in (openspiel.Agent, pettingzoo.Agent)}
    return read_agent(path, game, classes)
