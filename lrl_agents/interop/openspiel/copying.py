"""Teaches `copy` and `pickle` the OpenSpiel objects that our own objects hold.

OpenSpiel sends a game as its string. That rounds its parameters, drops a Python game's attributes,
and cannot name a game that was made in memory. Its bots and C++ policies do not travel at all.
"""

import copy
import copyreg
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pyspiel

from lrl_agents.interop.openspiel.moves import samples_chance
from lrl_agents.interop.openspiel.names import game_from, loads_again
from lrl_agents.interop.openspiel.strings import parameters_of, title

_GENERATORS = random.Random, np.random.Generator, np.random.RandomState
_GAME_INFO = (
    *("num_distinct_actions", "max_chance_outcomes", "num_players"),
    *("min_utility", "max_utility", "utility_sum", "max_game_length"),
)


class _StaysHere:
    """Passes an object as it is to a reducer's function in a deep copy, and refuses a pickle."""

    def __init__(self, value: Any, refusal: str) -> None:
        self._value, self._refusal = value, refusal

    def __deepcopy__(self, memo: Any) -> Any:
        return self._value

    def __reduce__(self) -> NoReturn:
        raise TypeError(self._refusal)


def is_python(thing: Any) -> bool:
    return hasattr(thing, "__dict__")


def _own_generators(game: Any) -> dict[str, Any]:
    attributes = getattr(game, "__dict__", {})
    return {name: each for name, each in attributes.items() if isinstance(each, _GENERATORS)}


def never_changes(game: Any) -> bool:
    """Whether copies of an environment can share `game`. Some keep a random generator in it."""
    return not (samples_chance(game) or _own_generators(game))


def _same(game: Any) -> Any:
    return getattr(game, "_value", game)  # `copy.copy` hands over the `_StaysHere` itself.


def _python_game(cls: Any, kind: Any, info: Any, parameters: Any, attributes: Any) -> Any:
    game = cls.__new__(cls)
    pyspiel.Game.__init__(game, kind, pyspiel.GameInfo(**info), parameters)
    vars(game).update(attributes)
    return game


def _tensor_game(short_name: str, long_name: str, actions: Any, tables: Any, matrix: bool) -> Any:
    game = pyspiel.create_tensor_game(short_name, long_name, actions, tables)
    return game.as_matrix_game() if matrix else game


def _reduce_game(game: Any) -> Any:
    kind, players = game.get_type(), range(game.num_players())
    if is_python(game):
        info = {name: getattr(game, name)() for name in _GAME_INFO}
        return _python_game, (type(game), kind, info, game.get_parameters(), vars(game))
    if isinstance(game, pyspiel.MatrixGame | pyspiel.TensorGame):
        state = game.new_initial_state()
        actions = [[state.action_to_string(i, a) for a in state.legal_actions(i)] for i in players]
        tables = [np.ravel(game.player_utilities(player)).tolist() for player in players]
        matrix = isinstance(game, pyspiel.MatrixGame)
        return _tensor_game, (kind.short_name, kind.long_name, actions, tables, matrix)
    if samples_chance(game):  # Only this text holds the state of its generator.
        return pyspiel.deserialize_game, (game.serialize(),)
    if loads_again(game):
        return game_from, (parameters_of(game),)
    refusal = f"{title(game)} cannot be pickled: OpenSpiel made it in memory. Load it from a file."
    return _same, (_StaysHere(game, refusal),)


@contextmanager
def _without_drawing(game: Any) -> Iterator[None]:
    """OpenSpiel makes a new initial state for every copy, which may draw from these generators."""
    generators, attributes = _own_generators(game), getattr(game, "__dict__", {})
    attributes.update(copy.deepcopy(generators))
    try:
        yield
    finally:
        attributes.update(generators)


def _state(game: Any, text: str, attributes: dict[str, Any]) -> Any:
    with _without_drawing(game):
        state = game.deserialize_state(text)
    getattr(state, "__dict__", {}).update(attributes)
    return state


def _reduce_state(state: Any) -> Any:
    game = state.get_game()
    if not is_python(state):
        # `negotiation` cannot read its own last newline.
        return _state, (game, state.serialize().removesuffix("\n"), {})
    with _without_drawing(game):
        bare = state.clone()
    vars(bare).clear()  # Or they would be pickled apart from the objects that they share.
    return _state, (game, bare.serialize(), vars(state))


def blank_bot(cls: Any) -> Any:
    bot = cls.__new__(cls)
    pyspiel.Bot.__init__(bot)
    return bot


def _clone(bot: Any) -> Any:
    return _same(bot).clone()


def _reduce_bot(bot: Any) -> Any:
    if is_python(bot):
        return blank_bot, (type(bot),), vars(bot)
    advice = "Use one written in Python, or lrl.Bot."
    if not bot.is_clonable():
        raise TypeError(f"OpenSpiel cannot copy this C++ bot. {advice}")
    return _clone, (_StaysHere(bot, f"OpenSpiel cannot pickle its C++ bots. {advice}"),)


def _reduce_table(policy: Any) -> Any:
    return pyspiel.TabularPolicy, (policy.policy_table(),)


_REDUCERS: dict[type, Callable[[Any], Any]] = {
    pyspiel.Game: _reduce_game,
    pyspiel.State: _reduce_state,
    pyspiel.Bot: _reduce_bot,
    pyspiel.TabularPolicy: _reduce_table,
    pyspiel.UniformPolicy: lambda policy: (pyspiel.UniformPolicy, ()),
}


def _rebuilt(build: Callable[..., Any], *arguments: Any) -> Any:
    """Another process may go on to copy what it was sent."""
    _register(type(thing := build(*arguments)))
    return thing


def _reduced(reducer: Callable[[Any], Any], thing: Any) -> Any:
    build, arguments, *attributes = reducer(thing)
    return _rebuilt, (build, *arguments), *attributes


def _register(cls: type) -> None:
    for base, reducer in _REDUCERS.items():
        if issubclass(cls, base) and not any(
            hasattr(getattr(cls, name), "__code__")
            for name in ("__reduce__", "__reduce_ex__", "__getstate__")
        ):
            copyreg.pickle(cls, partial(_reduced, reducer))


def make_copyable(thing: Any) -> None:
    """From now on, objects of this class copy and pickle exactly, unless it has its own way.

    So do the OpenSpiel objects in an agent, a bot or a policy, such as a table's states.
    """
    parts, seen = [thing], set()
    for part in parts:
        _register(type(part))
        plays = hasattr(type(part), "step") or hasattr(type(part), "action_probabilities")
        if plays and id(part) not in seen:
            seen.add(id(part))
            for value in getattr(part, "__dict__", {}).values():
                parts += value[:1] if isinstance(value, list) else [value]
