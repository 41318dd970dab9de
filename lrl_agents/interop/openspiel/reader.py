"""Compiles a `pyspiel.Game`, after refusing the kinds that cannot be compiled."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.games.finite import Labels
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.audit import Audit
from lrl_agents.interop.openspiel.cache import entry_path, read_entry, write_entry
from lrl_agents.interop.openspiel.failures import GameCode, quietly
from lrl_agents.interop.openspiel.moves import Outcomes, listed_outcomes, only_possible
from lrl_agents.interop.openspiel.names import has_game_string, runs_python
from lrl_agents.interop.openspiel.size import MAX_NODES, check_size, check_width
from lrl_agents.interop.openspiel.strings import exact_string, parameters_of, title
from lrl_agents.interop.openspiel.view import Infosets, OpenSpielView
from lrl_agents.interop.openspiel.walk import Walked, walk

_SPARE_NODES, _SPARE_NODES_PER_ENTRY = 200_000, 20


def check_start(game: Any) -> None:
    if game.new_initial_state().is_terminal():
        raise InputError(
            f"{title(game)} is over before anyone moves: its initial state is terminal."
        )


def _check_kind(game: Any) -> None:
    kind = game.get_type()
    if kind.dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
        raise InputError(f"{title(game)} is a mean-field game, which has no game tree to compile.")
    if kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC:
        raise InputError(
            f"{title(game)} uses sampled chance: it hides the probabilities of its chance moves, "
            "so exact payoffs cannot be computed."
        )


def assemble(game: Any, form: SparsePayoffs, infosets: Sequence[Infosets]) -> SequenceFormGame:
    view = OpenSpielView(game, infosets)
    labels = [
        Labels(each.keys, cache(partial(view.action_names, player)))
        for player, each in enumerate(infosets)
    ]
    compiled = SequenceFormGame(title(game), form, labels)
    compiled.openspiel = view
    return compiled


def checked_walk(game: Any, add_recall: bool, max_nodes: int, outcomes: Outcomes) -> Walked:
    plain_walk = partial(walk, game, add_recall=add_recall, max_nodes=max_nodes, outcomes=outcomes)
    with quietly():
        if audit := Audit(game) if runs_python(game) else None:
            audit.play_out()
        else:
            check_width(game, max(max_nodes, MAX_NODES))
        check_size(game, max_nodes, outcomes)
    return audit.walk(plain_walk) if audit else plain_walk()


def compile_game(game: Any, add_recall: bool, max_nodes: int) -> Walked:
    """Chance outcomes of probability 0 have no say in whether a game loads, or in its payoffs."""
    skipped = False

    def possible(state: Any) -> list[tuple[int, float]]:
        nonlocal skipped
        listed = listed_outcomes(state)
        kept = only_possible(listed)
        skipped |= len(kept) < len(listed)
        return kept

    with quietly():
        _check_kind(game)
        check_start(game)
    walked = checked_walk(game, add_recall, max_nodes, possible)
    if skipped:
        # OpenSpiel's own algorithms do follow them, and need a policy to answer there. So where
        # the game makes sense behind them, and is not much larger, it keeps those infosets.
        affordable = _SPARE_NODES + _SPARE_NODES_PER_ENTRY * len(walked[0].payoffs)
        with suppress(Exception), quietly():
            return checked_walk(game, add_recall, min(max_nodes, affordable), listed_outcomes)
    return walked


def read_openspiel(game: Any, *, add_recall: bool, max_nodes: int) -> SequenceFormGame:
    with GameCode(game):
        path = entry_path(game, add_recall)
        if not (walked := read_entry(path, max_nodes) if path else None):
            walked = compile_game(game, add_recall, max_nodes)
            if path:
                write_entry(path, title(game), max_nodes, walked)
    compiled = assemble(game, *walked)
    kind = game.get_type()
    compiled.is_matrix = kind.information == kind.Information.ONE_SHOT and all(
        tree.num_infosets == 1 for tree in compiled.treeplexes
    )
    if has_game_string(game):
        compiled.recipe = {
            "openspiel": exact_string(game),
            "parameters": parameters_of(game),
            "add_recall": add_recall,
            "max_nodes": max_nodes,
        }
    return compiled
