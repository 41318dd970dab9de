"""PettingZoo and Gymnasium environments for OpenSpiel games."""

import gymnasium

from lrl_agents.episodes.agents.pettingzoo import Agent
from lrl_agents.episodes.returns import Returns, play_episodes
from lrl_agents.episodes.vector.opponents import Pool
from lrl_agents.referee.networks import as_policy
from lrl_envs.multi_agent import GameEnv, ParallelGameEnv, env, parallel_env
from lrl_envs.repeated import RepeatedGame, repeated_game
from lrl_envs.single_agent import GYMNASIUM_ID, SingleAgentEnv, single_agent_env
from lrl_envs.vector import VECTOR_ID, VectorGameEnv, vector_env

gymnasium.register(GYMNASIUM_ID, entry_point="lrl_envs.single_agent:SingleAgentEnv")
gymnasium.register(VECTOR_ID, vector_entry_point="lrl_envs.vector:VectorGameEnv")

__all__ = [
    "GYMNASIUM_ID",
    "VECTOR_ID",
    "Agent",
    "GameEnv",
    "ParallelGameEnv",
    "Pool",
    "RepeatedGame",
    "Returns",
    "SingleAgentEnv",
    "VectorGameEnv",
    "as_policy",
    "env",
    "parallel_env",
    "play_episodes",
    "repeated_game",
    "single_agent_env",
    "vector_env",
]
