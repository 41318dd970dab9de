"""Compiles a `pyspiel.Game`, after refusing the kinds that cannot be compiled."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.games.finite import Labels
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.cache import Walked, entry_path, read_entry, write_entry
from lrl_agents.interop.openspiel.names import first_line, has_game_string, quietly
from lrl_agents.interop.openspiel.size import check_size
from lrl_agents.interop.openspiel.view import Infosets, OpenSpielView
from lrl_agents.interop.openspiel.walk import walk


def _check_kind(game: Any) -> None:
    kind = game.get_type()
    if kind.dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
        raise InputError(f"{game} is a mean-field game, which has no game tree to compile.")
    if kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC:
        raise InputError(
            f"{game} uses sampled chance: it hides the probabilities of its chance moves, "
            "so exact payoffs cannot be computed."
        )
    if game.new_initial_state().is_terminal():
        raise InputError(f"{game} is over before anyone moves: its initial state is terminal.")


def assemble(game: Any, form: SparsePayoffs, infosets: Sequence[Infosets]) -> SequenceFormGame:
    view = OpenSpielView(game, infosets)
    labels = [
        Labels(each.keys, cache(partial(view.action_names, player)))
        for player, each in enumerate(infosets)
    ]
    return SequenceFormGame(str(game), form, labels, openspiel=lambda: view)


def _walked(game: Any, add_recall: bool, max_nodes: int) -> Walked:
    path = entry_path(game, add_recall)
    if path and (cached := read_entry(path, max_nodes)):
        return cached
    with quietly():
        _check_kind(game)
        check_size(game, max_nodes)
    walked = walk(game, add_recall=add_recall, max_nodes=max_nodes)
    if path:
        write_entry(path, str(game), max_nodes, walked)
    return walked


def read_openspiel(game: Any, *, add_recall: bool, max_nodes: int) -> SequenceFormGame:
    try:
        compiled = assemble(game, *_walked(game, add_recall, max_nodes))
    except pyspiel.SpielError as error:
        raise InputError(f"OpenSpiel failed inside {game}: {first_line(error)}") from None
    kind = game.get_type()
    compiled.is_matrix = kind.information == kind.Information.ONE_SHOT and all(
        tree.num_infosets == 1 for tree in compiled.treeplexes
    )
    if has_game_string(game):
        compiled.recipe = {"openspiel": str(game), "add_recall": add_recall, "max_nodes": max_nodes}
    return compiled
