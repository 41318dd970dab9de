"""Sums that only some runs keep: swap regret, the joint distribution, and path length."""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np

from lrl_agents._runtime import Routine, bind, kernel
from lrl_agents._runtime.kernel import reduction
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents._support.state import State
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame

MAX_CELLS = 2**27  # A gibibyte.
_ALWAYS_CHEAP_CELLS, _MOST_CELLS_UNASKED = 2**14, 2**17


def _actions(game: Game) -> list[int]:
    """In a normal-form game, a player's actions follow the empty sequence."""
    return [each.dimension - 1 for each in game.strategy_sets]


@kernel
def _add_swaps(
    offsets: Ints, starts: Ints, first: int, last: int, x: Floats, u: Floats, gains: Floats
) -> None:
    for player in range(first, last):
        at = offsets[player] + 1
        actions = offsets[player + 1] - at
        for a in range(actions):
            row, share, earned = starts[player] + a * actions, x[at + a], u[at + a]
            for b in range(actions):
                gains[row + b] += share * (u[at + b] - earned)


@kernel
def _sum_best_swaps(players: int, offsets: Ints, starts: Ints, gains: Floats, out: Floats) -> None:
    for player in range(players):
        actions, out[player] = offsets[player + 1] - offsets[player] - 1, 0.0
        for a in range(actions):
            best = 0.0
            for b in range(actions):
                best = max(best, gains[starts[player] + a * actions + b])
            out[player] += best


class SwapRegret:
    """For each pair of actions, what playing `b` in place of `a` would have gained."""

    @staticmethod
    def cells(game: Game) -> int:
        return sum(actions**2 for actions in _actions(game))

    def __init__(self, game: Game) -> None:
        self._game = game
        self._starts = starts_of(np.square(_actions(game)))
        self.state = State()
        self._gains = self.state.keep("gains", np.zeros(self.cells(game)))

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        layout = self._game.offsets, self._starts, players.start, players.stop
        return bind(_add_swaps, *layout, strategies, utilities, self._gains)

    @cached_property
    def _add_up(self) -> tuple[Routine, Floats]:
        game, out = self._game, np.zeros(self._game.num_players)
        layout = game.num_players, game.offsets, self._starts
        return bind(_sum_best_swaps, *layout, self._gains, out), out

    def value(self) -> Floats:
        add_up, out = self._add_up
        add_up()
        return out.copy()


@kernel
def _add_product(players: int, offsets: Ints, x: Floats, product: Floats, joint: Floats) -> None:
    product[0], size = 1.0, 1
    for player in range(players - 1, 0, -1):
        at = offsets[player] + 1
        actions = offsets[player + 1] - at
        for a in range(actions - 1, -1, -1):  # Backwards, so that the first block is read last.
            for cell in range(size):
                product[a * size + cell] = x[at + a] * product[cell]
        size *= max(actions, 1)
    # A first player who never moves has only the empty sequence, whose entry is 1.
    at = min(1, offsets[1] - 1)
    for a in range(offsets[1] - at):
        share = x[at + a]
        for cell in range(size):
            joint[a * size + cell] += share * product[cell]


class JointPlay:
    """The sum over the rounds of the product of the players' strategies."""

    @staticmethod
    def cells(game: Game) -> int:
        return math.prod(max(actions, 1) for actions in _actions(game))

    def __init__(self, game: Game) -> None:
        self._game = game
        self._shape = [max(actions, 1) for actions in _actions(game)]
        self.state = State()
        self._total = self.state.keep("total", np.zeros(self.cells(game)))

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        product = np.zeros(math.prod(self._shape[1:]))
        return bind(
            _add_product, len(players), self._game.offsets, strategies, product, self._total
        )

    def value(self) -> Floats:
        return (self._total / self._total.sum()).reshape(self._shape)


@reduction
def _add_steps(
    offsets: Ints, first: int, last: int, x: Floats, previous: Floats, begun: Floats, out: Floats
) -> None:
    for player in range(first, last):
        distance = 0.0
        for s in range(offsets[player], offsets[player + 1]):
            distance += abs(x[s] - previous[s])
            previous[s] = x[s]
        out[player] += begun[player] * distance * distance
        begun[player] = 1.0


class PathLength:
    """Each player's `Σ ‖x(t+1) - x(t)‖₁²` over the rounds played: Theorem 3's left side."""

    def __init__(self, game: Game) -> None:
        self._offsets = game.offsets
        self.state = State()
        self._previous = self.state.keep("previous", game.new_profile(), game.declared_order)
        self._begun = self.state.keep("begun", np.zeros(game.num_players))
        self._total = self.state.keep("total", np.zeros(game.num_players))

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        sums = self._previous, self._begun, self._total
        return bind(_add_steps, self._offsets, players.start, players.stop, strategies, *sums)

    def value(self) -> Floats:
        return self._total.copy()


Tracker = SwapRegret | JointPlay | PathLength
_NORMAL_FORM: dict[str, type[SwapRegret | JointPlay]] = {
    "swap_regret": SwapRegret,
    "joint_distribution": JointPlay,
}
TRACKABLE = (*_NORMAL_FORM, "path_length")


def _obstacle(name: str, game: Game, alternate: bool) -> str | None:
    if not (isinstance(game, FiniteGame) and game.is_normal_form):
        return "it needs a normal-form game, with at most one infoset a player"
    if name == "joint_distribution" and alternate:
        return "under alternating updates there is no joint play"
    if _NORMAL_FORM[name].cells(game) > MAX_CELLS:
        return f"it would need more than {MAX_CELLS:,} numbers"
    return None


def make_trackers(game: Game, track: Collection[str] | None, alternate: bool) -> dict[str, Tracker]:
    """The trackers named in `track`, and those that add little to the cost of a round."""
    asked = {track} if isinstance(track, str) else set(track or ())
    for name in asked - set(TRACKABLE):
        raise unknown_name("measure to track", name, TRACKABLE)
    trackers: dict[str, Tracker] = {}
    for name, kind in _NORMAL_FORM.items():
        obstacle = _obstacle(name, game, alternate)
        if obstacle and name in asked:
            raise InputError(f"{name} cannot be tracked in {game.name}: {obstacle}.")
        cheap = max(_ALWAYS_CHEAP_CELLS, min(8 * game.work, _MOST_CELLS_UNASKED))
        if not obstacle and (name in asked or kind.cells(game) <= cheap):
            trackers[name] = kind(game)
    if "path_length" in asked:
        trackers["path_length"] = PathLength(game)
    return trackers
