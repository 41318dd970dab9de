"""Refuses what would teach an agent nonsense."""

from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.sets.treeplex import Treeplex

_LARGEST_REWARD = 1e100  # Its square, times those of the weights, must be finite.


def never_observed(player: int, game: str) -> InputError:
    return InputError(
        f"Player {player} of {game} never gets this observation after "
        "the moves that it chose. The environment must run the same game, with the same "
        "parameters, and must play the actions that the agent returns. "
        "Several environments may need an agent.handle() each."
    )


def checked_reward(reward: Any) -> float:
    try:
        if abs(number := float(reward)) <= _LARGEST_REWARD:
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"A reward must be one finite number, of at most 1e100, not {reward!r}.")


def checked_batch(
    tree: Treeplex, sequences: Ints, probabilities: Floats, returns: Floats
) -> tuple[Ints, Floats, Floats]:
    sequences, returns = np.asarray(sequences), np.asarray(returns, float)
    probabilities = np.asarray(probabilities, float)
    if not (
        sequences.ndim == 2
        and sequences.dtype.kind in "iu"
        and sequences.shape == probabilities.shape
        and returns.shape == sequences.shape[:1]
    ):
        raise InputError("Give sequences[N, L] of integers, probabilities[N, L] and returns[N].")
    made = sequences != 0
    before = np.zeros_like(sequences)
    before[:, 1:] = sequences[:, :-1]
    played, chances = sequences[made], probabilities[made]
    if (
        ((played < 0) | (played >= tree.dimension)).any()
        or (tree.parents[tree.starts.searchsorted(played, "right") - 1] != before[made]).any()
        or (made[:, 1:] > made[:, :-1]).any()
    ):
        raise InputError("Each row of sequences must be a path from the root, padded with 0.")
    if not ((chances > 0) & (chances <= 1 + 1e-9)).all():
        raise InputError("An action that was played must have a probability in (0, 1].")
    checked_reward(np.abs(returns).max(initial=0))
    return sequences, probabilities, returns
