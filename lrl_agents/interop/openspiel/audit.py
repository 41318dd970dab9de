"""Checks that a game written in Python is a function of its history, as a tree must be."""

import gc
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.moves import (
    choices,
    key_reader,
    make_move,
    nth_move,
    replay,
    stuck,
)
from lrl_agents.interop.openspiel.strings import shortened, title
from lrl_agents.interop.openspiel.walk import Walked

_PLAYOUT_NODES, _PLAYOUT_DEPTH = 3000, 100
_REPEATS = 6
_ROUNDING = 1e-12  # A sum over a set may come out in another order.


def _position(generator: Any) -> object:
    is_pythons = isinstance(generator, random.Random)
    return generator.getstate() if is_pythons else repr(generator.state)


def _moved(generators: list[Any], positions: list[object]) -> list[Any]:
    return [each for each, at in zip(generators, positions, strict=True) if _position(each) != at]


def _generators() -> list[Any]:
    """Every random generator in the process, wherever a game may keep its own."""
    kinds = random.Random, np.random.BitGenerator
    found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
    return [each for each in found if not isinstance(each, random.SystemRandom)]


def _agree(one: Any, other: Any) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_agree, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return repr(one) == repr(other) or math.isclose(one, other, rel_tol=_ROUNDING)
    return bool(one == other)


class Audit:
    """Compares each state that is reached through clones with a fresh replay of its history.

    A rare draw seldom shows in such a comparison, so random generators are watched as well.
    """

    def __init__(self, game: Any) -> None:
        self._game, self._read_key = game, key_reader(game)
        self._unchecked: dict[int, dict[str, Any]] = {}
        """What was read since the last replay, by length of history."""
        self._suspects: list[Any] = []

    def _facts(self, state: Any) -> dict[str, Any]:
        if state.is_terminal():
            return {"turn": "the end", "returns": [float(each) for each in state.returns()]}
        if state.is_chance_node():
            return {"turn": "chance", "chance outcomes": state.chance_outcomes()}
        mover = int(state.current_player())
        movers = range(state.num_players()) if state.is_simultaneous_node() else [mover]
        legal = [state.legal_actions(player) for player in movers]
        keys = [self._read_key(state, i) for i, own in zip(movers, legal, strict=True) if own]
        return {"turn": mover, "legal actions": legal, "information state": keys}

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"{title(self._game)} is not a function of its history: {cause}. Make every random "
            "draw a chance node, and keep all that changes in the state, where clone() copies it."
        )

    def _replay(self, history: Sequence[int], expected: dict[int, dict[str, Any]]) -> None:
        for state, _ in replay(self._game, history):
            if (before := expected.get(len(state.history()))) is None:
                continue
            if (now := self._facts(state)) == before:
                continue
            for subject, value in before.items():
                if not _agree(value, now.get(subject)):
                    raise self._refusal(
                        f"after the actions {state.history()} it gave the {subject} "
                        f"{shortened(repr(value))} once and {shortened(repr(now.get(subject)))} "
                        "another time, so it draws at random or its states share data"
                    )

    def _check(self, history: Sequence[int]) -> None:
        expected, self._unchecked = self._unchecked, {}
        self._replay(history, expected)
        # A generator that is seeded by the history ends each replay in the same place, and one
        # that another thread uses rests during some.
        moving = self._suspects
        for _ in range(_REPEATS):
            if not moving:
                return
            positions = list(map(_position, moving))
            self._replay(history, expected)
            moving = _moved(moving, positions)
        if moving:
            raise self._refusal(
                f"it draws random numbers outside a chance node, on the way through {history}"
            )

    def visit(self, state: Any) -> None:
        """Note a state on the way down to a leaf. At the leaf, check them all."""
        history = state.history()
        self._unchecked[len(history)] = self._facts(state)
        if state.is_terminal():
            self._check(history)

    def _playout(self, rng: random.Random) -> int:
        state = self._game.new_initial_state()
        for _ in range(_PLAYOUT_DEPTH):
            self.visit(state)
            if state.is_terminal():
                break
            if not (width := math.prod(map(len, options := choices(state)))):
                raise stuck(self._game, state)
            self._next(state, options, rng.randrange(width), in_place=False)
            if not _agree([*self._facts(state).items()], [*self._last_read().items()]):
                self._check(state.history())
                raise self._refusal(
                    f"after the actions {state.history()} a state changed without a move of its "
                    "own, so it draws at random or shares data with its clones"
                )
            state = self._next(state, options, rng.randrange(width), in_place=rng.random() < 0.5)
        else:
            self._check(state.history())
        return len(state.history()) + 1

    def _last_read(self) -> dict[str, Any]:
        return next(reversed(self._unchecked.values()))

    def _next(self, state: Any, options: list[list[int]], number: int, in_place: bool) -> Any:
        history = state.history()
        try:
            make_move(after := state if in_place else state.clone(), nth_move(options, number))
            return after
        except Exception as error:
            *_, (fresh, _) = replay(self._game, history)
            make_move(
                fresh, nth_move(options, number)
            )  # A move that always fails is another fault.
            raise self._refusal(
                f"after the actions {history} a move failed once and worked in a replay, "
                "so it draws at random or its states share data"
            ) from error

    def play_out(self) -> None:
        """Try random paths. They find most faults before these can mislead or trap a walk."""
        rng, nodes = random.Random(0), 0
        while nodes < _PLAYOUT_NODES:
            nodes += self._playout(rng)

    def walk(self, walk: Callable[..., Walked]) -> Walked:
        """Walk under audit. If a generator was used meanwhile, walk again to find out by whom."""
        self._unchecked = {}
        generators = _generators()
        positions = list(map(_position, generators))
        walked = walk(visit=self.visit)
        self._suspects = _moved(generators, positions)
        return walk(visit=self.visit) if self._suspects else walked
