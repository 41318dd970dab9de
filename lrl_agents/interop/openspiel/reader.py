"""Compiles a `pyspiel.Game`, after refusing the kinds that cannot be compiled."""

from contextlib import suppress
from functools import cache, partial
from typing import Any

import pyspiel

from lrl_agents._runtime.threads import available_cores
from lrl_agents._support.progress import progress_bar
from lrl_agents.errors import InputError
from lrl_agents.games.finite import Labels
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.openspiel.audit import Audit
from lrl_agents.interop.openspiel.built.catalog import built_game
from lrl_agents.interop.openspiel.cache import entry_path, read_entry, write_entry
from lrl_agents.interop.openspiel.failures import GameCode, quietly
from lrl_agents.interop.openspiel.moves import Chance, samples_chance
from lrl_agents.interop.openspiel.names import has_game_string, is_fixed_by_name, runs_python
from lrl_agents.interop.openspiel.shared_walk import NODES_PER_PROCESS, shared_walk
from lrl_agents.interop.openspiel.size import check_size, check_width, listing_limit, node_limit
from lrl_agents.interop.openspiel.strings import exact_string, parameters_of, title
from lrl_agents.interop.openspiel.view import OpenSpielView
from lrl_agents.interop.openspiel.walk import Walked, walk, walked_from

_SPARE_NODES, _SPARE_NODES_PER_ENTRY = 200_000, 20
_NODES_FOR_A_BAR, _PYTHON_SLOWNESS = 300_000, 30


def check_start(game: Any) -> None:
    if game.new_initial_state().is_terminal():
        raise InputError(
            f"{title(game)} is over before anyone moves: its initial state is terminal."
        )


def _check_kind(game: Any) -> None:
    if game.get_type().dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
        raise InputError(f"{title(game)} is a mean-field game, which has no game tree to compile.")
    if samples_chance(game):
        raise InputError(
            f"{title(game)} uses sampled chance: it hides the probabilities of its chance moves, "
            "so exact payoffs cannot be computed."
        )


def assemble(game: Any, walked: Walked) -> SequenceFormGame:
    form, infosets, _ = walked
    view = OpenSpielView(game, infosets)
    labels = [
        Labels(each.keys, cache(partial(view.action_names, player)))
        for player, each in enumerate(infosets)
    ]
    compiled = SequenceFormGame(title(game), form, labels)
    compiled.openspiel = view
    return compiled


def checked_walk(
    game: Any, add_recall: bool, max_nodes: int | None, chance: Chance, threads: int | None = 1
) -> Walked:
    limit = node_limit(max_nodes)
    with quietly():
        if audit := Audit(game) if runs_python(game) else None:
            audit.play_out()
        else:
            check_width(game, listing_limit(max_nodes))
        estimate = check_size(game, limit, chance)
    processes = min(threads or available_cores(), int(estimate // NODES_PER_PROCESS))
    is_slow = estimate * (_PYTHON_SLOWNESS if audit else 1) > _NODES_FOR_A_BAR
    with progress_bar("Reading the game", round(estimate), wanted=is_slow) as show:
        if (
            processes > 1
            and is_fixed_by_name(game)
            and (shared := shared_walk(game, add_recall, limit, chance, estimate, processes, show))
        ):
            return walked_from(*shared, processes)
        plain_walk = partial(walk, game, add_recall, limit, chance, show)
        return audit.walk(plain_walk) if audit else plain_walk()


def compile_game(
    game: Any, add_recall: bool, max_nodes: int | None, threads: int | None = None
) -> Walked:
    """Chance outcomes of probability 0 have no say in whether a game loads, or in its payoffs."""
    with quietly():
        _check_kind(game)
        check_start(game)
    walked = checked_walk(game, add_recall, max_nodes, chance := Chance(), threads)
    if chance.skipped:
        # OpenSpiel's own algorithms do follow them, and need a policy to answer there. So where
        # the game makes sense behind them, and is not much larger, it keeps those infosets.
        affordable = _SPARE_NODES + _SPARE_NODES_PER_ENTRY * len(walked.form.payoffs)
        limit = min(node_limit(max_nodes), affordable)
        with suppress(Exception), quietly():
            return checked_walk(game, add_recall, limit, Chance(follows_impossible=True), threads)
    return walked


def walked_game(
    game: Any, add_recall: bool = False, max_nodes: int | None = None, threads: int | None = None
) -> SequenceFormGame:
    with GameCode(game):
        path = entry_path(game, add_recall)
        if not (walked := read_entry(path, node_limit(max_nodes)) if path else None):
            walked = compile_game(game, add_recall, max_nodes, threads)
            if path:
                write_entry(path, title(game), walked)
    return assemble(game, walked)


def read_openspiel(
    game: Any, *, add_recall: bool, max_nodes: int | None, threads: int | None = None
) -> SequenceFormGame:
    compiled = built_game(game, max_nodes) or walked_game(game, add_recall, max_nodes, threads)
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
