"""`evaluate`: the exact scores of anything that plays a fixed strategy, in all seats or in one."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError, number_in
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.interop.kept_games import kept_game
from lrl_agents.interop.loading import GameLike
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.interop.openspiel.policy import TreeplexPolicy, behavior_of
from lrl_agents.measures.correlated.best import device_in
from lrl_agents.measures.evaluate import Evaluation
from lrl_agents.measures.solve import program_size
from lrl_agents.play.policies import for_seat, is_vector, one_or_each, policy_of, reads_observations
from lrl_agents.play.seats import Seating, label_of
from lrl_agents.play.solving import solve
from lrl_agents.referee.functions import NetworkPolicy
from lrl_agents.referee.sampling import seat_number

_QUICK_PROGRAM = 1e9
_VALUE_TOLERANCE = 1e-6
"""Past `_QUICK_PROGRAM`, as a share of the exploitability of uniform play."""
_VALUES: WeakKeyDictionary[Game, tuple[Floats, float]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class SeatEvaluation:
    """One seat. In a finite two-player game it faces an opponent who knows its strategy.

    In any other game it faces the others' given strategies, and has only `value` and `gain`.
    """

    player: int
    best_response: TreeplexPolicy | None = None
    """The opponent's, which answers for that seat alone."""
    best_response_value: float | None = None
    """What the opponent gets with it."""
    worst_case: float | None = None
    """The least that the seat can expect. Like the next two, it needs a constant-sum game."""
    game_value: float | None = None
    """What the seat gets in equilibrium."""
    value_error: float | None = None
    """The most by which `game_value` can be off, unless the caller gave it."""
    value: float | None = None
    """What the seat gets against the others."""
    gain: float | None = None
    """What it would add by best-responding to them: its share of NashConv."""

    @property
    def exploitability(self) -> float | None:
        """`game_value - worst_case`. The mean over both seats is that of the whole policy."""
        if self.game_value is None or self.worst_case is None:
            return None
        gap = self.game_value - self.worst_case
        # More than rounding below 0, it shows that the caller's `game_value` is too low.
        is_rounding = self.value_error is not None or -gap < 1e-12 * abs(self.game_value)
        return max(0.0, gap) if is_rounding else gap

    def __repr__(self) -> str:
        names = "exploitability", "worst_case", "game_value", "best_response_value", "value", "gain"
        known = [f"{name}={x:.6g}" for name in names if (x := getattr(self, name)) is not None]
        return f"<Player {self.player}: {', '.join(known)}>"


def _game_values(game: FiniteGame) -> tuple[Floats, float]:
    if game not in _VALUES:
        until = None
        if program_size(game) > _QUICK_PROGRAM:
            uniform = np.concatenate([tree.center() for tree in game.treeplexes])
            until = _VALUE_TOLERANCE * game.meter.values_and_gains(uniform)[1].mean() or 1.0
        solution = solve(game, until)
        _VALUES[game] = solution.values, solution.nash_conv
    return _VALUES[game]


def _strategy(seating: Seating, item: Any, player: int, recall: bool) -> Floats:
    game, item = seating.game, policy_of(for_seat(item, player))
    if reads_observations(item):
        item = NetworkPolicy(item, recall=recall)
    if is_policy(item):
        compiled = finite(game, "A policy")
        return compiled.treeplexes[player].sequence_form(behavior_of(compiled, item, player))
    if is_vector(item):  # `join` checks it.
        return item
    if (fixed := seating.fixed(item, player)) is None:
        raise InputError(
            f"{label_of(item)} has no strategy until it has played. "
            "Evaluate the run that lrl.train returns."
        )
    return fixed.strategy


def _one_seat(game: FiniteGame, strategy: Floats, player: int, value: Any) -> SeatEvaluation:
    other, tree = 1 - player, game.treeplexes[1 - player]
    strategies = [strategy, tree.center()][:: other - player]
    profile = game.join(strategies)
    values, gains = game.meter.values_and_gains(profile)
    assert values is not None
    response = tree.best_response(game.split(game.meter.utilities(profile))[other])
    facts = player, TreeplexPolicy.of_player(game, other, tree.normalize(response))
    best = float(values[other] + gains[other])
    if game.constant_sum is None:
        if value is not None:
            raise InputError(f"{game.name} is general-sum, so it has no game_value.")
        return SeatEvaluation(*facts, best)
    worst = float(values[player] - gains[other])
    if value is None:
        both, error = _game_values(game)
        return SeatEvaluation(*facts, best, worst, float(both[player]), error)
    return SeatEvaluation(*facts, best, worst, number_in("game_value", value, -1e308, 1e308))


def _all_seats(game: Game, policy: Any, items: list[Any], recall: bool) -> Evaluation:
    if device := device_in(policy):
        device.require_game(finite(game, "A correlation device"))
        return Evaluation(device.values, device.gains)
    if isinstance(policy, TreeplexPolicy) and policy.compiled is game:
        profile = policy.profile  # It needs no checks.
    elif all(isinstance(each, np.ndarray) for each in items):
        profile = game.join(items)
    else:
        seating = Seating(game)
        profile = game.join([_strategy(seating, x, i, recall) for i, x in enumerate(items)])
    return Evaluation(*game.meter.values_and_gains(profile))


def evaluate(
    game: GameLike,
    policy: Any,
    *,
    player: int | None = None,
    game_value: float | None = None,
    recall: bool = True,
) -> Any:
    """Measure anything that plays a fixed strategy, or a list with one for each seat.

    With `player`, or for a policy that answers for one seat only, it gives a `SeatEvaluation`. A
    two-player game is then solved for its value, once for each loaded game, unless `game_value`
    gives it.
    A function is that of `lrl_envs.as_policy`, and is shown the observations of `recall`.
    """
    compiled = kept_game(game)
    players = compiled.num_players
    if not isinstance(policy, list | tuple) and not device_in(policy):
        policy = policy_of(policy)
        if player is None and len(seats := getattr(policy, "player_ids", [])) == 1 < players:
            player = seats[0]
    if len(items := one_or_each(policy, players)) != players:
        raise InputError(f"{len(items)} strategies for {players} players.")
    if player is not None:
        player = seat_number(player, players)
        if players == 2 and isinstance(compiled, FiniteGame) and not device_in(policy):
            strategy = _strategy(Seating(compiled), items[player], player, recall)
            return _one_seat(compiled, strategy, player, game_value)
        if len(getattr(policy, "player_ids", items)) < players:
            raise InputError(
                f"With {players} players, what one seat gets depends on the others. Give a list "
                f"with a policy for each player, and player={player}."
            )
    if game_value is not None:
        raise InputError("game_value belongs to one seat, player=, of a finite two-player game.")
    whole = _all_seats(compiled, policy, items, recall)
    if player is None:
        return whole
    value = None if whole.values is None else float(whole.values[player])
    return SeatEvaluation(player, value=value, gain=float(whole.gains[player]))
