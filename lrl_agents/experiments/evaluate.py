"""`evaluate`: the exact scores of anything that plays a fixed strategy, in all seats or in one."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.adapters.sampling import seat_number
from lrl_agents.episodes.networks import as_policy
from lrl_agents.errors import InputError, number_in
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.interop.openspiel.policy import TreeplexPolicy, behavior_of
from lrl_agents.measures.correlated.best import device_in
from lrl_agents.measures.evaluate import Evaluation
from lrl_agents.measures.solve import program_size
from lrl_agents.play.policies import for_seat, policy_of, reads_observations
from lrl_agents.play.seats import Seating, label_of
from lrl_agents.play.solving import solve

_QUICK_PROGRAM = 1e9
_VALUE_TOLERANCE = 1e-6
"""Past `_QUICK_PROGRAM`, as a share of the exploitability of uniform play."""
_VALUES: WeakKeyDictionary[Game, tuple[Floats, float]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class SeatEvaluation:
    """One seat of a two-player game, against an opponent who knows its strategy."""

    player: int
    best_response: TreeplexPolicy
    """The opponent's, which answers for that seat alone."""
    best_response_value: float
    """What the opponent gets with it."""
    worst_case: float | None = None
    """The least that the seat can expect. Like the rest, None unless the game is constant-sum."""
    game_value: float | None = None
    """What the seat gets in equilibrium."""
    value_error: float | None = None
    """The most by which `game_value` can be off, unless the caller gave it."""

    @property
    def exploitability(self) -> float | None:
        """`game_value - worst_case`. The mean over both seats is that of the whole policy."""
        if self.game_value is None or self.worst_case is None:
            return None
        return max(0.0, self.game_value - self.worst_case)

    def __repr__(self) -> str:
        names = "exploitability", "worst_case", "game_value", "best_response_value"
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
    """The strategy of anything that plays a fixed one. A vector is taken as it is."""
    game, item = seating.game, policy_of(for_seat(item, player))
    if reads_observations(item):
        item = as_policy(game, item, player_id=player, recall=recall)
    if is_policy(item):
        compiled = finite(game, "A policy")
        return compiled.treeplexes[player].sequence_form(behavior_of(compiled, item, player))
    if isinstance(item, Sized) and not isinstance(item, str):
        return item  # type: ignore[return-value]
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


def evaluate(
    game: GameLike,
    policy: Any,
    *,
    player: int | None = None,
    game_value: float | None = None,
    recall: bool = True,
) -> Any:
    """Measure anything that plays a fixed strategy, or a list with one for each seat.

    With `player`, or for a policy that answers for one seat only, it measures that seat alone.
    The game is then solved for its value, once for each loaded game, unless `game_value` gives it.
    A function is that of `lrl_envs.as_policy`, and is shown the observations of `recall`.
    """
    compiled = load_game(game)
    if device := device_in(policy):
        if player is not None or game_value is not None:
            raise InputError("A correlation device is measured in all seats. Read gains[player].")
        device.require_game(finite(compiled, "A correlation device"))
        return Evaluation(device.values, device.gains)
    players = compiled.num_players
    if isinstance(policy, list | tuple):
        if len(items := policy) != players:
            raise InputError(f"{len(items)} strategies for {players} players.")
    else:
        items = [policy := policy_of(policy)] * players
        if player is None and len(seats := getattr(policy, "player_ids", [])) == 1 < players:
            player = seats[0]
    if player is None:
        if game_value is not None:
            raise InputError("game_value belongs to one seat. Say which, with player=.")
        if isinstance(policy, TreeplexPolicy) and policy.compiled is compiled:
            profile = policy.profile  # It needs no checks.
        else:
            seating = Seating(compiled)
            profile = compiled.join([_strategy(seating, x, i, recall) for i, x in enumerate(items)])
        return Evaluation(*compiled.meter.values_and_gains(profile))
    player = seat_number(player, players)
    if players != 2:
        raise InputError(
            f"One seat alone can be measured only in a two-player game, and {compiled.name} has "
            f"{players}. Give a list with a policy for each player, and read gains[{player}]."
        )
    strategy = _strategy(Seating(compiled), items[player], player, recall)
    return _one_seat(finite(compiled, "One seat's exploitability"), strategy, player, game_value)
