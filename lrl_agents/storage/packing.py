"""A game as plain data, from which it can be built when its source is gone."""

import copyreg
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import from_npz, to_npz
from lrl_agents._support.text import json_bytes
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.games.base import Game
from lrl_agents.games.catalog import from_recipe
from lrl_agents.games.cournot import LinearCournot
from lrl_agents.games.dense import DensePayoffs
from lrl_agents.games.fingerprints import format1_fingerprint, sketches_agree
from lrl_agents.games.finite import Labels, finite
from lrl_agents.games.operator import PayoffOperator
from lrl_agents.games.poker.holdem import Holdem
from lrl_agents.games.poker.limit import LimitPoker
from lrl_agents.games.polymatrix import Polymatrix
from lrl_agents.games.routing import Routing
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.built.game import BuiltGame
from lrl_agents.interop.openspiel.recipes import (
    built_again,
    game_of_recipe,
    is_recipe_of,
    view_to_send,
)
from lrl_agents.interop.openspiel.tensor_games import tensor_view
from lrl_agents.interop.openspiel.view import OpenSpielView
from lrl_agents.sets.treeplex import Treeplex

_ARRAYS, _LABELS = "game.npz", "labels.json"
_OPERATORS: dict[str, type[PayoffOperator]] = {"sparse": SparsePayoffs, "dense": DensePayoffs}
_MOST_TERMS_BESIDE_RULES = 3_200_000
_MAY_HOLD_OFFSETS = 1000.0
_PASS_THE_GAME = "In Python, pass the game itself: load_run(directory, game=...)."


class PackedGame(NamedTuple):
    facts: dict[str, Any]
    files: Mapping[str, bytes]

    @property
    def is_whole(self) -> bool:
        """False for a game made of Python code."""
        return _ARRAYS in self.files or bool(
            {"builder", "openspiel"} & {*(self.facts["recipe"] or ())}
        )


def _operator_to_save(game: Game, lasting: bool) -> PayoffOperator | None:
    """None if the recipe must do. That is also the only way to get a subclass back."""
    if isinstance(game, BuiltGame):
        return game.table() if lasting and game.work <= _MOST_TERMS_BESIDE_RULES else None
    if not isinstance(game, SequenceFormGame):
        return None
    is_subclass = "builder" in (game.recipe or ()) and type(game) is not SequenceFormGame
    return None if is_subclass else game.operator


def pack_game(game: Game, lasting: bool = False) -> PackedGame:
    """If `lasting`, it should open under any later OpenSpiel, as far as its size allows."""
    facts: dict[str, Any] = {
        "name": game.name,
        "fingerprint": game.fingerprint,
        "player_names": game.player_names,
        "recipe": game.recipe,
    }
    if game.is_code:
        return PackedGame(facts | {"sketch": game.sketch}, {})
    if (operator := _operator_to_save(game, lasting)) is None:
        return PackedGame(facts, {})
    game = finite(game, "Packing")
    kind = next(name for name, each in _OPERATORS.items() if isinstance(operator, each))
    own_facts, arrays = operator.pack()
    facts |= {"operator": kind, "is_matrix": game.is_matrix, **own_facts}
    for player, tree in enumerate(game.treeplexes):
        arrays = {**arrays, f"parents.{player}": tree.parents, f"widths.{player}": tree.widths}
        if (order := tree.stored_infosets()) is not None:
            arrays = {**arrays, f"order.{player}": order}
    labels = [
        {"infosets": list(each.infosets), "actions": [*map(each.actions, range(tree.num_infosets))]}
        for each, tree in zip(game.labels, game.treeplexes, strict=True)
    ]
    # Dense payoffs are slow to compress, and seldom shrink.
    files = {_ARRAYS: to_npz(arrays, compress=kind != "dense"), _LABELS: json_bytes(labels)}
    return PackedGame(facts, files)


def _different_game(facts: Mapping[str, Any], game: Game) -> InputError:
    return InputError(
        f"The saved run is from a different game: it was played on {facts['name']} "
        f"(fingerprint {facts['fingerprint'][:12]}), and this is {game.name} "
        f"({game.fingerprint[:12]})."
    )


def require_same_game(facts: Mapping[str, Any], game: Game) -> Game:
    """`game`, if it is the one that `facts` describe."""
    if isinstance(game, BuiltGame) and not game.has_table:  # A walk gave it another fingerprint.
        same = is_recipe_of(facts["recipe"], game)
    elif not game.is_code:
        same = game.fingerprint == facts["fingerprint"]
    elif "sketch" in facts:
        same = sketches_agree(facts["sketch"], game.sketch)
    else:
        same = "operator" not in facts and format1_fingerprint(game) == facts["fingerprint"]
    if not same:
        raise _different_game(facts, game)
    return game


def require_same_results(
    facts: Mapping[str, Any], game: Game, results: Mapping[str, Any], average: Floats
) -> None:
    """Format 1 knows a game of code by a few gradients. Its results tell of the payoffs too.

    `average` is the saved average profile, in declared order.
    """
    if "sketch" in facts or not game.is_code:
        return
    profile = game.new_profile()
    profile[game.declared_order] = average
    values, gains = game.meter.values_and_gains(profile)
    size = np.abs(game.meter.utilities(profile)).sum() * np.abs(profile).max()
    same = (values is None) == (results["values"] is None)
    if same and values is not None:
        same = np.allclose(values, results["values"], rtol=1e-13, atol=1e-13 * size)
    if not (same and np.isclose(gains.sum(), results["nash_conv"], rtol=1e-7, atol=1e-8 * size)):
        raise _different_game(facts, game)


def _from_source(facts: Mapping[str, Any]) -> Game:
    recipe = facts["recipe"]
    if "openspiel" in recipe:
        game: Game = game_of_recipe(recipe, facts["fingerprint"])
    elif "gambit" in recipe:
        from lrl_agents.interop.gambit.reader import parse_gambit

        text, add_recall = recipe["gambit"], recipe["add_recall"]
        game = parse_gambit(text, recipe["name"], add_recall=add_recall, max_nodes=sys.maxsize)
    else:
        game = from_recipe(recipe)
    return require_same_game(facts, game)


def _openspiel_view(facts: Mapping[str, Any], game: SequenceFormGame) -> OpenSpielView:
    """Only OpenSpiel's states need the source, so it is not looked for until they are wanted."""
    problem = "It was made in Python."
    if facts["recipe"]:
        try:
            return finite(_from_source(facts), "A policy").openspiel
        except InputError as error:
            problem = str(error)
    if any(tree.num_infosets != 1 for tree in game.treeplexes):
        raise InputError(f"{game.name} has no OpenSpiel form here. {problem} {_PASS_THE_GAME}")
    return tensor_view(game)


def _format1_operator(
    facts: Mapping[str, Any], table: SparsePayoffs, is_matrix: bool
) -> PayoffOperator:
    """Format 1 held every game as a sparse table, weighted by chance with its offsets still in."""
    if is_matrix:
        trees = table.treeplexes
        tables = np.zeros((len(trees), *(tree.dimension - 1 for tree in trees)))
        tables[:, *(table.sequences.T - 1)] = table.payoffs.T
        arrays = {f"table.{player}": each for player, each in enumerate(tables)}
        return DensePayoffs.unpack(trees, facts, arrays)
    if max(map(abs, table.payoff_range)) > _MAY_HOLD_OFFSETS:
        table.hides_offsets = True
        with suppress(InputError):  # A save opens without its source.
            if facts["recipe"] and isinstance(source := _from_source(facts), SequenceFormGame):
                return source.operator
    return table


def unpack_game(packed: PackedGame) -> Game:
    facts, files = packed
    if not packed.is_whole:
        raise InputError(f"{facts['name']} is Python code, which is not saved. {_PASS_THE_GAME}")
    if _ARRAYS in files:
        source: Game | None = built_again(facts["recipe"], facts["fingerprint"])
    else:
        source = _from_source(facts)
    if source is not None:
        source.name, source.recipe = facts["name"], facts["recipe"]  # As the user spelled it.
        return source
    arrays, names = from_npz(files[_ARRAYS]), json.loads(files[_LABELS])
    trees = [
        Treeplex(arrays[f"parents.{i}"], arrays[f"widths.{i}"], arrays.get(f"order.{i}"))
        for i in range(len(names))
    ]
    if "operator" in facts:
        if facts["operator"] not in _OPERATORS:
            raise unknown_name("kind of payoffs", facts["operator"], _OPERATORS)
        operator = _OPERATORS[facts["operator"]].unpack(trees, facts, arrays)
        is_matrix = facts["is_matrix"]
    else:
        table = SparsePayoffs.unpack(trees, facts, arrays)
        is_matrix = "EFG" not in (facts["recipe"] or {}).get("gambit", "").lstrip()[:3] and all(
            each["infosets"] in (["choice"], [f"Observing player: {player}. Non-terminal"])
            for player, each in enumerate(names)
        )
        operator = _format1_operator(facts, table, is_matrix)
    labels = [Labels(each["infosets"], each["actions"].__getitem__) for each in names]
    game: SequenceFormGame = SequenceFormGame(
        facts["name"], operator, labels, facts["player_names"], lambda: _openspiel_view(facts, game)
    )
    game.recipe, game.is_matrix = facts["recipe"], is_matrix
    return require_same_game(facts, game)


def _reduce(game: Game) -> Any:
    """Lets games and their policies travel to other processes, as their plain data."""
    packed = pack_game(game)
    return (unpack_game, (packed,), view_to_send(game)) if packed.is_whole else game.__reduce__()


for _kind in (SequenceFormGame, BuiltGame, Polymatrix, LinearCournot, Routing, LimitPoker, Holdem):
    copyreg.pickle(_kind, _reduce)
