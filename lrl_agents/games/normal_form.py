"""Normal-form games from NumPy arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.finite import Labels
from lrl_agents.games.sequence_form import SequenceForm, SequenceFormGame


def one_choice(actions: Sequence[str]) -> Labels:
    """The labels of a player who decides once."""
    return Labels(["choice"], lambda infoset: actions)


def payoff_tables(payoffs: Sequence[ArrayLike] | Floats) -> Floats:
    try:
        tables = np.array(payoffs, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("The payoffs must be arrays of numbers, all of one shape.") from None
    if tables.ndim < 2 or tables.ndim != len(tables) + 1 or not tables.size:
        raise InputError(
            "The payoffs must be one array for each player, each with an axis for each player. "
            f"These have the shape {tables.shape}. For a zero-sum matrix A, pass [A, -A]."
        )
    return tables


def normal_form_game(
    payoffs: Sequence[ArrayLike] | Floats,
    *,
    name: str = "normal-form game",
    player_names: Sequence[str] | None = None,
    action_names: Sequence[Sequence[str]] | None = None,
) -> SequenceFormGame:
    """The game in which player `i` gets `payoffs[i][a_0, a_1, ...]`."""
    tables = payoff_tables(payoffs)
    players, *shape = tables.shape
    given = map(range, shape) if action_names is None else action_names
    actions = [[str(action) for action in names] for names in given]
    if [len(names) for names in actions] != shape:
        raise InputError(f"action_names must hold {shape} names, by player.")
    cells = tables[0].size
    form = SequenceForm.from_leaves(
        [[0]] * players,
        [[count] for count in shape],
        np.indices(shape, dtype=np.int32).reshape(players, cells).T + 1,
        tables.reshape(players, cells).T,
        np.ones(cells),
    )
    return SequenceFormGame(name, form, [one_choice(names) for names in actions], player_names)
