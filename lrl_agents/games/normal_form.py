"""Normal-form games from NumPy arrays."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.constant_sum import precision_of
from lrl_agents.games.dense import DensePayoffs, stored_tables
from lrl_agents.games.finite import Labels
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.sets.treeplex import Treeplex

simplex = lru_cache(maxsize=256)(Treeplex.simplex)


def one_choice(actions: Iterable[object]) -> Labels:
    """The labels of a player who decides once."""
    return Labels(["choice"], lambda infoset: [str(action) for action in actions])


def real_arrays(payoffs: Any) -> list[NDArray[Any]]:
    """Each of `payoffs` as an array, which is not copied if it is one already."""
    try:
        arrays = [np.asarray(each) for each in payoffs]
        if len({each.shape for each in arrays}) == 1:
            return [
                each if each.dtype.kind in "fiub" else np.array(each.tolist(), np.float64)
                for each in arrays
            ]
    except (TypeError, ValueError):
        pass
    raise InputError("The payoffs must be arrays of real numbers, all of one shape.")


def normal_form_game(
    payoffs: Sequence[ArrayLike] | Floats,
    *,
    name: str = "normal-form game",
    player_names: Sequence[str] | None = None,
    action_names: Sequence[Sequence[str]] | None = None,
) -> SequenceFormGame:
    """The game in which player `i` gets `payoffs[i][a_0, a_1, ...]`.

    One matrix of two or more rows is a zero-sum game: what the column player pays the row player.
    """
    arrays = real_arrays(payoffs)
    if arrays[0].ndim == 1 and len(arrays) > 1:
        arrays = real_arrays([payoffs])
    elif arrays[0].ndim != len(arrays):
        raise InputError(
            "The payoffs must be one array for each player, each with an axis for each player, "
            f"or one zero-sum matrix. These have the shape {(len(arrays), *arrays[0].shape)}."
        )
    shape = list(arrays[0].shape)
    if 0 in shape:
        raise InputError(f"Each player needs an action, but the payoffs have the shape {shape}.")
    actions = [*map(range, shape)] if action_names is None else [*map(tuple, action_names)]
    if [len(names) for names in actions] != shape:
        raise InputError(f"action_names must hold {shape} names, by player.")
    trees = [simplex(count) for count in shape]
    operator = DensePayoffs.taking(trees, stored_tables(trees, arrays), precision_of(*arrays))
    game = SequenceFormGame(name, operator, [one_choice(names) for names in actions], player_names)
    game.is_matrix = True
    return game
