"""Sums that only some runs keep: swap regret, the joint distribution, and path length."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.kernel import reduction
from lrl_agents._support.arrays import Floats, Ints, starts_of
from lrl_agents._support.state import State
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.measures.correlated.kept_play import KeptPlay
from lrl_agents.measures.trigger_gaps import IS_COARSE, TriggerRegret
from lrl_agents.measures.weighting import Weighting, next_weight

MAX_CELLS = 2**27  # A gibibyte for each weighting.
_ALWAYS_CHEAP_CELLS, _MOST_CELLS_UNASKED = 2**14, 2**17


def _actions(game: Game) -> list[int]:
    """In a normal-form game, a player's actions follow the empty sequence."""
    return [each.dimension - 1 for each in game.strategy_sets]


class _Table(NamedTuple):
    power: int
    clock: Floats
    sums: Floats


class _Tables:
    """One table of sums under equal weights and, if `late_power` is not 0, one under late ones."""

    def __init__(self, game: Game, name: str, cells: int, late_power: int) -> None:
        self._game, self.state = game, State()
        self._weightings = {
            power: Weighting(power, game.num_players, self.state)
            for power in sorted({0, late_power})
        }
        self.tables = {
            power: _Table(power, each.clock, self.state.keep(each.prefix + name, np.zeros(cells)))
            for power, each in self._weightings.items()
        }


@kernel
def _add_swaps(
    offsets: Ints, starts: Ints, first: int, last: int, x: Floats, u: Floats, table: _Table
) -> None:
    gains = table.sums
    for player in range(first, last):
        fade, weight = next_weight(table.clock, player, table.power)
        at = offsets[player] + 1
        actions = offsets[player + 1] - at
        for a in range(actions):
            row, share, earned = starts[player] + a * actions, weight * x[at + a], u[at + a]
            for b in range(actions):
                gains[row + b] = fade * gains[row + b] + share * (u[at + b] - earned)


@kernel
def _sum_best_swaps(players: int, offsets: Ints, starts: Ints, gains: Floats, out: Floats) -> None:
    for player in range(players):
        actions, out[player] = offsets[player + 1] - offsets[player] - 1, 0.0
        for a in range(actions):
            best = 0.0
            for b in range(actions):
                best = max(best, gains[starts[player] + a * actions + b])
            out[player] += best


class SwapRegret(_Tables):
    """For each pair of actions, what playing `b` in place of `a` would have gained."""

    @staticmethod
    def cells(game: Game) -> int:
        return sum(actions**2 for actions in _actions(game))

    def __init__(self, game: Game, late_power: int) -> None:
        super().__init__(game, "gains", self.cells(game), late_power)
        self.starts = starts_of(np.square(_actions(game)))
        self._adders: dict[int, Routine] = {}
        self._out = np.zeros(game.num_players)

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        play = self._game.offsets, self.starts, players.start, players.stop, strategies, utilities
        return chain([bind(_add_swaps, *play, table) for table in self.tables.values()])

    def value(self, power: int = 0) -> Floats:
        if power not in self._adders:
            layout = self._game.num_players, self._game.offsets, self.starts
            gains = self.tables[power].sums
            self._adders[power] = bind(_sum_best_swaps, *layout, gains, self._out)
        self._adders[power]()
        return self._out.copy()

    def mean_regrets(self, rounds: int) -> dict[int, Floats]:
        """By the power of the weights."""
        return {
            power: self.value(power) / each.mass(rounds) for power, each in self._weightings.items()
        }


@kernel
def _add_product(players: int, offsets: Ints, x: Floats, product: Floats, table: _Table) -> None:
    fade, weight = next_weight(table.clock, 0, table.power)
    product[0], size, joint = weight, 1, table.sums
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
            joint[a * size + cell] = fade * joint[a * size + cell] + share * product[cell]


class JointPlay(_Tables):
    """The sum over the rounds of the product of the players' strategies."""

    @staticmethod
    def cells(game: Game) -> int:
        return math.prod(max(actions, 1) for actions in _actions(game))

    def __init__(self, game: Game, late_power: int) -> None:
        super().__init__(game, "total", self.cells(game), late_power)
        self._shape = [max(actions, 1) for actions in _actions(game)]

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        play = len(players), self._game.offsets, strategies, np.zeros(math.prod(self._shape[1:]))
        return chain([bind(_add_product, *play, table) for table in self.tables.values()])

    def value(self, power: int = 0) -> Floats:
        total = self.tables[power].sums
        return (total / total.sum()).reshape(self._shape)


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
        self.previous = self.state.keep("previous", game.new_profile(), game.declared_order)
        self.begun = self.state.keep("begun", np.zeros(game.num_players))
        self.total = self.state.keep("total", np.zeros(game.num_players))

    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        sums = self.previous, self.begun, self.total
        return bind(_add_steps, self._offsets, players.start, players.stop, strategies, *sums)

    def value(self) -> Floats:
        return self.total.copy()


Tracker = SwapRegret | JointPlay | PathLength | TriggerRegret | KeptPlay
_NORMAL_FORM: dict[str, type[SwapRegret | JointPlay]] = {
    "swap_regret": SwapRegret,
    "joint_distribution": JointPlay,
}
TRACKABLE = (*_NORMAL_FORM, "path_length", *IS_COARSE)


_NO_JOINT_PLAY = "under alternating updates there is no joint play"


def _kept_play(game: Game, others: Collection[str], late_power: int) -> KeptPlay:
    """Where no table holds the joint play. It keeps every gap that the run reports."""
    concept = "efcce" if "efcce_gap" in others else "cce"
    if "efce_gap" in others or "swap_regret" in others:  # In normal form, triggers are swaps.
        concept = "efce"
    return KeptPlay(finite(game, "joint_distribution"), concept, late_power)


def _obstacle(name: str, game: Game, alternate: bool) -> str | None:
    if not (isinstance(game, FiniteGame) and game.is_normal_form):
        return "it needs a normal-form game, with at most one infoset a player"
    if name == "joint_distribution" and alternate:
        return _NO_JOINT_PLAY
    if _NORMAL_FORM[name].cells(game) > MAX_CELLS:
        return f"it would need more than {MAX_CELLS:,} numbers"
    return None


def make_trackers(
    game: Game, track: Collection[str] | None, alternate: bool, late_power: int
) -> dict[str, Tracker]:
    """The trackers named in `track`, and those that add little to the cost of a round."""
    if not isinstance(track, Iterable | None):
        raise InputError(f"track takes a list of names from {', '.join(TRACKABLE)}; not {track!r}.")
    asked = {track} if isinstance(track, str) else set(track or ())
    for name in asked - set(TRACKABLE):
        raise unknown_name("measure to track", name, TRACKABLE)
    if alternate and (joint := asked & {"joint_distribution", *IS_COARSE}):
        raise InputError(f"{min(joint)} cannot be tracked in {game.name}: {_NO_JOINT_PLAY}.")
    trackers: dict[str, Tracker] = {}
    for name, kind in _NORMAL_FORM.items():
        obstacle = _obstacle(name, game, alternate)
        if obstacle and name in asked - {"joint_distribution"}:
            raise InputError(f"{name} cannot be tracked in {game.name}: {obstacle}.")
        cheap = max(_ALWAYS_CHEAP_CELLS, min(8 * game.work, _MOST_CELLS_UNASKED))
        if not obstacle and (name in asked or kind.cells(game) <= cheap):
            trackers[name] = kind(game, late_power)
    if "path_length" in asked:
        trackers["path_length"] = PathLength(game)
    for name in filter(asked.__contains__, IS_COARSE):
        trackers[name] = TriggerRegret(finite(game, name), IS_COARSE[name], late_power)
    if "joint_distribution" in asked - trackers.keys():
        trackers["joint_distribution"] = _kept_play(game, trackers, late_power)
    return trackers
