"""Conformance checks for a user's own set, game and learner. Each raises on the first fault."""

from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.registry import make_learner
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.oracle_set import as_set
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.treeplex import Treeplex

_TOLERANCE = 1e-6


class CheckError(InputError, AssertionError):
    """A set, game or learner does not behave as the library assumes."""


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise CheckError(fault)


def _per_unit(strategy_set: StrategySet, utilities: Floats) -> Floats:
    """Rescaled so that each coordinate counts alike, however narrow or wide it is."""
    units = strategy_set.units()
    return utilities / np.where(units > 0, units, 1.0)


def _rounding(strategy_set: StrategySet, utilities: Floats) -> float:
    """The error in `<utility, x>` that the set's distance from the origin brings."""
    return 1e-14 * float(np.max(np.abs(utilities) @ np.abs(strategy_set.center())))


def _random_point(strategy_set: StrategySet, rng: np.random.Generator) -> Floats:
    utilities = _per_unit(strategy_set, rng.normal(size=(2, strategy_set.dimension)))
    corners = [strategy_set.best_response(utility) for utility in utilities]
    return rng.dirichlet([1, 1, 1]) @ [strategy_set.center(), *corners]


def _check_proximal(standard: StandardSet, rng: np.random.Generator) -> None:
    center = rng.uniform(0.3, 1) * _random_point(standard, rng)
    gradient = rng.normal(size=standard.dimension) / center
    point = standard.proximal(gradient, center)
    _require(
        (point >= -_TOLERANCE * np.maximum(center, standard.ranges)).all()
        and point[0] <= 1 + _TOLERANCE,
        "The proximal oracle returned a negative entry, or λ above 1.",
    )
    # At the minimiser, the lifted set has no point further down the gradient, nor does the
    # minimiser lie further down than the whole set.
    descent: Floats = (center - point) / center**2 - gradient
    gap = max(float(descent @ standard.best_response(descent)), 0.0) - float(descent @ point)
    _require(
        abs(gap) <= 1e-4 * standard.dimension,
        f"The proximal oracle does not minimise equation (7) over the lifted set: "
        f"it is off by {gap:.3g}.",
    )


def check_set(strategy_set: Any, *, trials: int = 20, seed: int = 0) -> None:
    """Check that the oracles optimise, and that they describe the same set."""
    checked, rng = as_set(strategy_set), np.random.default_rng(seed)
    utilities = _per_unit(checked, rng.normal(size=(trials, checked.dimension)))
    responses = np.array([checked.best_response(utility) for utility in utilities])
    values = utilities @ (responses - checked.center()).T
    allowed = _TOLERANCE * np.abs(values).max() + _rounding(checked, utilities)
    shortfall = (values.max(axis=1) - values.diagonal()).max()
    _require(
        shortfall <= allowed,
        f"The linear oracle does not maximise: another of its answers does {shortfall:.3g} better.",
    )
    for utility, response in zip(utilities, responses, strict=True):
        scaled = checked.best_response(1e3 * utility)
        _require(
            abs(utility @ (scaled - response)) <= allowed,
            "The linear oracle's answer changes with the utility's length. Is the set bounded?",
        )
        if checked.standard.has_proximal_oracle:
            _check_proximal(checked.standard, rng)


def _check_player(game: Game, player: int, base: list[Floats], other: Floats) -> None:
    def along(share: float) -> list[Floats]:
        mixed = (1 - share) * base[player] + share * other
        return [*base[:player], mixed, *base[player + 1 :]]

    direction, shares = other - base[player], (0.0, 0.499, 0.5, 0.501, 1.0)
    gradients = np.array([game.utilities(along(share))[player] for share in shares])
    slopes, scale = gradients @ direction, np.abs(gradients).max(axis=0) @ np.abs(direction)
    _require(
        np.diff(slopes).max() <= _TOLERANCE * scale,
        f"Player {player}'s payoff is not concave in its own strategy: its gradient rises.",
    )
    before, after = (game.meter.values_and_gains(game.join(along(s)))[0] for s in shares[1::2])
    if before is not None and after is not None and not game.has_crowds:
        change = (after[player] - before[player]) / (shares[3] - shares[1])
        _require(
            abs(change - slopes[2]) <= 1e-3 * scale + 1e-10 * abs(before[player]),
            f"Player {player}'s gradient does not match its payoff: along one direction they "
            f"give the slopes {slopes[2]:.6g} and {change:.6g}.",
        )


def check_game(game: GameLike, *, trials: int = 20, seed: int = 0) -> None:
    """Check the sets, concavity, the gradients against the payoffs, and the bounds `B` and `L`."""
    compiled, rng = load_game(game), np.random.default_rng(seed)
    for strategy_set in dict.fromkeys(compiled.strategy_sets):
        check_set(strategy_set, trials=trials, seed=seed)
    constants = compiled.constants()
    # A treeplex's empty sequence is no part of the paper's strategy.
    counted = np.concatenate(
        [np.arange(each.dimension) >= isinstance(each, Treeplex) for each in compiled.strategy_sets]
    )
    for trial in range(trials):
        first, second = (
            [_random_point(each, rng) for each in compiled.strategy_sets] for _ in "12"
        )
        player = trial % compiled.num_players
        _check_player(compiled, player, first, second[player])

        utilities = [np.concatenate(compiled.utilities(x))[counted] for x in (first, second)]
        largest = np.abs(utilities).max(initial=0)
        _require(
            constants.gradient_bound is None
            or largest <= constants.gradient_bound * (1 + _TOLERANCE),
            f"gradient_bound is {constants.gradient_bound}, but a gradient reached {largest:.6g}.",
        )
        distance = np.abs(np.concatenate(first) - np.concatenate(second)).sum()
        change = np.abs(utilities[0] - utilities[1]).max(initial=0)
        _require(
            constants.smoothness is None
            or change <= constants.smoothness * distance + _TOLERANCE * largest,
            f"smoothness is {constants.smoothness}, but a gradient moved by {change:.6g} over a "
            f"distance of {distance:.6g}.",
        )


def check_learner(
    factory: Any,
    strategy_set: Any = None,
    *,
    rounds: int = 2000,
    seed: int = 0,
) -> None:
    """Check that a learner stays in its set, and that it learns.

    It faces a fixed utility, then a noisy one. Over the second half of the rounds it must close
    half the gap between the set's centre and the best response. The default set is a treeplex.
    """
    checked = as_set(strategy_set or Treeplex([0, 1, 0], [2, 3, 2]))
    rng = np.random.default_rng(seed)
    unit = _per_unit(checked, np.ones(checked.dimension))
    mean = unit * rng.uniform(-1, 1, checked.dimension)
    best, idle = mean @ checked.best_response(mean), mean @ checked.center()
    for noise in (0.0, 0.5):
        learner, earned = make_learner(factory, checked), []
        for _ in range(rounds):
            earned.append(mean @ checked.checked("The strategy", learner.next_strategy()))
            learner.observe_utility(mean + noise * unit * rng.uniform(-1, 1, len(mean)))
        late = np.mean(earned[rounds // 2 :])
        _require(
            late >= (best + idle) / 2 - _TOLERANCE - _rounding(checked, mean),
            f"The learner does not learn: late in {rounds:,} rounds it earns {late:.4g}, where the "
            f"set's centre earns {idle:.4g} and the best response {best:.4g}.",
        )
