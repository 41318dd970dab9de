"""A game as plain data, from which it can be built when its source is gone."""

import copyreg
import json
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from lrl_agents._support.state import from_npz, to_npz
from lrl_agents._support.text import json_bytes
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.games.catalog import from_recipe
from lrl_agents.games.cournot import LinearCournot
from lrl_agents.games.finite import Labels, finite
from lrl_agents.games.polymatrix import Polymatrix
from lrl_agents.games.routing import Routing
from lrl_agents.games.sequence_form import SequenceForm, SequenceFormGame
from lrl_agents.interop.loading import load_game
from lrl_agents.interop.openspiel.tensor_games import tensor_view
from lrl_agents.interop.openspiel.view import OpenSpielView

_ARRAYS, _LABELS = "game.npz", "labels.json"
_PASS_THE_GAME = "In Python, pass the game itself: load_run(directory, game=...)."


class PackedGame(NamedTuple):
    facts: dict[str, Any]
    files: Mapping[str, bytes]

    @property
    def is_whole(self) -> bool:
        """False for a game made of Python code."""
        return _ARRAYS in self.files or "builder" in (self.facts["recipe"] or ())


def pack_game(game: Game) -> PackedGame:
    facts: dict[str, Any] = {
        "name": game.name,
        "fingerprint": game.fingerprint,
        "player_names": game.player_names,
        "recipe": game.recipe,
    }
    # A recipe is the only way to get a subclass back.
    if not isinstance(game, SequenceFormGame) or (
        "builder" in (game.recipe or ()) and type(game) is not SequenceFormGame
    ):
        return PackedGame(facts, {})
    form = game.form
    facts |= {"payoff_range": form.payoff_range, "constant_sum": form.constant_sum}
    arrays = {"sequences": form.sequences, "payoffs": form.payoffs}
    for player, tree in enumerate(game.treeplexes):
        arrays |= {f"parents.{player}": tree.parents, f"widths.{player}": tree.widths}
    labels = [
        {"infosets": list(each.infosets), "actions": [*map(each.actions, range(tree.num_infosets))]}
        for each, tree in zip(game.labels, game.treeplexes, strict=True)
    ]
    return PackedGame(facts, {_ARRAYS: to_npz(arrays, compress=True), _LABELS: json_bytes(labels)})


def require_same_game(facts: Mapping[str, Any], game: Game) -> Game:
    """`game`, if it is the one that `facts` describe."""
    if game.fingerprint != facts["fingerprint"]:
        raise InputError(
            f"The saved run is from a different game: it was played on {facts['name']} "
            f"(fingerprint {facts['fingerprint'][:12]}), and this is {game.name} "
            f"({game.fingerprint[:12]})."
        )
    return game


def _from_source(facts: Mapping[str, Any]) -> Game:
    recipe = facts["recipe"]
    if "openspiel" in recipe:
        limits = {key: recipe[key] for key in ("add_recall", "max_nodes")}
        game = load_game(recipe["openspiel"], **limits)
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


def unpack_game(packed: PackedGame) -> Game:
    facts, files = packed
    if not packed.is_whole:
        raise InputError(f"{facts['name']} is Python code, which is not saved. {_PASS_THE_GAME}")
    if _ARRAYS not in files:
        return _from_source(facts)
    arrays, names = from_npz(files[_ARRAYS]), json.loads(files[_LABELS])
    form = SequenceForm(
        [arrays[f"parents.{player}"] for player in range(len(names))],
        [arrays[f"widths.{player}"] for player in range(len(names))],
        arrays["sequences"],
        arrays["payoffs"],
        tuple(facts["payoff_range"]),
        facts["constant_sum"],
    )
    labels = [Labels(each["infosets"], each["actions"].__getitem__) for each in names]
    game: SequenceFormGame = SequenceFormGame(
        facts["name"], form, labels, facts["player_names"], lambda: _openspiel_view(facts, game)
    )
    game.recipe = facts["recipe"]
    return require_same_game(facts, game)


def _reduce(game: Game) -> Any:
    """Lets games and their policies travel to other processes, as their plain data."""
    packed = pack_game(game)
    return (unpack_game, (packed,)) if packed.is_whole else game.__reduce__()


for _kind in (SequenceFormGame, Polymatrix, LinearCournot, Routing):
    copyreg.pickle(_kind, _reduce)
