"""Describes to OpenSpiel a game that we play for it in Python."""

from typing import Any

import pyspiel

from lrl_agents.games.base import Game


def sequential_type(short_name: str, compiled: Game, has_chance: bool) -> Any:
    kinds = pyspiel.GameType
    if compiled.constant_sum is None:
        utility = kinds.Utility.GENERAL_SUM
    else:
        utility = kinds.Utility.CONSTANT_SUM if compiled.constant_sum else kinds.Utility.ZERO_SUM
    return kinds(
        short_name=short_name,
        long_name=compiled.name,
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=(
            kinds.ChanceMode.EXPLICIT_STOCHASTIC if has_chance else kinds.ChanceMode.DETERMINISTIC
        ),
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=utility,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=compiled.num_players,
        min_num_players=compiled.num_players,
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
    )
