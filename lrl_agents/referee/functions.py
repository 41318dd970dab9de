"""Plays a function of observations, which gives either one action or a batch of probabilities.

The answer tells which: a whole number for one observation, or a table for a batch. Neither can be
taken for the other.
"""

import copy
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lrl_agents.errors import InputError, cause_of, flag
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.loading import GameLike
from lrl_agents.interop.openspiel.foreign_policies import Row, distribution
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.networks import Network, answer_of, as_policy
from lrl_agents.referee.referee import Referee, whole_action
from lrl_agents.referee.sampling import Stream, draw

_ROUNDING, _NEGLIGIBLE = 1e-2, 1e-5
"""As in `as_policy`: how far half precision may move a sum, and the weight of illegal actions."""
_PLAYOUTS = 100


def _table(function: Network, player: int, referees: Sequence[Referee]) -> Any:
    seen = [referee.observe(player) for referee in referees]
    return answer_of(function, {name: np.array([each[name] for each in seen]) for name in seen[0]})


def _row(player: int, row: Any, referee: Referee) -> Row:
    legal = referee.legal[player]
    answer = dict(zip(legal, row[legal].tolist(), strict=True))
    if (illegal := row.sum(dtype=float) - sum(answer.values())) > _NEGLIGIBLE:
        raise InputError(
            f"The function gives weight {illegal:.3g} to illegal actions of player {player} after "
            f"{referee.state.history()}. Apply action_mask, and for logits a softmax."
        )
    return distribution(
        answer, legal, player, lambda: f"the history {referee.state.history()}", _ROUNDING
    )


def _rows(table: Any, player: int, referees: Sequence[Referee]) -> list[Row]:
    if table.shape != (shape := (len(referees), referees[0].game.num_distinct_actions())):
        raise InputError(
            f"The function must return probabilities of shape {shape}, not {table.shape}."
        )
    return list(map(partial(_row, player), table, referees))


def _actions(
    table: Any, player: int, referees: Sequence[Referee], streams: Sequence[Stream]
) -> list[int]:
    pairs = zip(_rows(table, player, referees), streams, strict=True)
    return [list(row)[draw(stream, list(row.values()))] for row, stream in pairs]


def network_actions(
    function: Network, player: int, referees: Sequence[Referee], streams: Sequence[Stream]
) -> list[int]:
    """The move of `player` in each of these episodes, from one call of a batched function."""
    return _actions(_table(function, player, referees), player, referees, streams)


class NetworkPolicy:
    """A batched function as an OpenSpiel policy, which asks it at each state and needs no tree.

    Without `game`, it observes the game of each state that it is asked about.
    """

    def __init__(self, function: Network, game: GameLike = None, recall: bool = True) -> None:
        self.function, self.recall = function, flag("recall", recall)
        self._source = None if game is None else GameSource(game)
        self._latest: tuple[Any, Referee] | None = None

    @property
    def game(self) -> Any:
        return self._source and self._source.openspiel

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def _new_referee(self, game: Any = None) -> Referee:
        referee = Referee(copy.deepcopy(self._source or GameSource(game)), recall=self.recall)
        referee.observer  # noqa: B018 - it must watch from the start.
        return referee

    def action_probabilities(self, state: Any, player_id: int | None = None) -> Row:
        player = state.current_player() if player_id is None else player_id
        game = self.game or state.get_game()
        if self._latest is None or self._latest[0] is not game:
            self._latest = game, self._new_referee(game)
        (referee := self._latest[1]).follow(state.history())
        return _rows(_table(self.function, player, [referee]), player, [referee])[0]

    def try_out(self, player: int) -> Any:
        """The answer to a batch of one turn that random play reaches. None if it reaches none."""
        referee = self._new_referee()
        stream = referee.chance = random.Random(0)
        for _ in range(_PLAYOUTS):
            referee.reset()
            while referee.legal and player not in referee.legal:
                referee.play({each: stream.choice(legal) for each, legal in referee.legal.items()})
            if referee.legal:
                return _table(self.function, player, [referee])
        return None

    def snapshot_on(self, game: FiniteGame, player: int) -> TreeplexPolicy:
        observed = game if self.game is None or self.game is game.openspiel.game else self.game
        return as_policy(observed, self.function, player_id=player, recall=self.recall)


class FunctionPlayer:
    """Its first move shows which kind the function is, at no extra call if it gives an action."""

    def __init__(self, function: Callable[..., Any], player: int, referee: Referee) -> None:
        self._function, self._player, self._referee = function, player, referee
        self._is_network: bool | None = None
        self.stream: Stream = random.Random()

    def _own_action(self) -> int:
        return whole_action(self._player, self._function(self._referee.observe(self._player)))

    def _first_action(self) -> int:
        try:
            action, self._is_network = self._own_action(), False
            return action
        except Exception as error:
            try:
                table = _table(self._function, self._player, [self._referee])
            except Exception as other:
                if repr(other) != repr(error):
                    error.add_note(f"Given a batch in place of one observation: {cause_of(other)}")
                    error.add_note("To make a player for each seat, call the parameter player_id.")
                raise error from None
            if table.ndim != 2:
                raise
        self._is_network = True
        return _actions(table, self._player, [self._referee], [self.stream])[0]

    def action(self) -> int:
        if self._is_network is None:
            return self._first_action()
        if self._is_network:
            return network_actions(self._function, self._player, [self._referee], [self.stream])[0]
        return self._own_action()
