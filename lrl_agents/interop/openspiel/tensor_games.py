"""A game in which everyone decides once, as one of OpenSpiel's tensor games."""

import numpy as np
import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.games.finite import default_openspiel_view
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.openspiel.moves import Chance
from lrl_agents.interop.openspiel.view import OpenSpielView
from lrl_agents.interop.openspiel.walk import walk


@default_openspiel_view.register
def tensor_view(game: SequenceFormGame) -> OpenSpielView:
    if any(tree.num_infosets != 1 for tree in game.treeplexes):
        raise InputError(f"{game.name} has no OpenSpiel form.")
    actions = [list(each.actions(0)) for each in game.labels]
    tables = np.zeros((*map(len, actions), game.num_players))
    for sequences, payoffs in game.operator.entries():
        whole = sequences.all(axis=1)
        tables[*(sequences[whole].T - 1)] += payoffs[whole]
        # The empty sequence means that the payoff is paid whatever that player does.
        for cell, paid in zip(sequences[~whole].tolist(), payoffs[~whole], strict=True):
            tables[tuple(each - 1 if each else slice(None) for each in cell)] += paid
    tensor_game = pyspiel.create_tensor_game(
        f"normal_form_{game.fingerprint[:16]}",  # OpenSpiel tells such games apart only by name.
        game.name,
        actions,
        [tables[..., player].ravel() for player in game.players],
    )
    infosets = walk(tensor_game, False, tables.size + 1, Chance()).infosets
    return OpenSpielView(tensor_game, infosets)
