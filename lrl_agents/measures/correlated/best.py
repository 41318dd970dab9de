"""The best correlated or coarse correlated equilibrium, for a weighted sum of the payoffs."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from lrl_agents._support.arrays import Floats, finite_vector
from lrl_agents.errors import ConvergenceError, InputError, unknown_name, whole_number
from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.correlated.device import CorrelationDevice
from lrl_agents.measures.correlated.long_pivots import best_distribution_slowly
from lrl_agents.measures.correlated.plans import list_plans
from lrl_agents.measures.correlated.program import best_distribution
from lrl_agents.measures.correlated.tables import payoff_tables
from lrl_agents.measures.solve import LARGEST_PROGRAM, program_size, solve_exactly

MOST_JOINT_PLANS = {"cce": 1_000_000, "ce": 10_000}
_ROUNDING = 1e-14
Objective = str | int | Sequence[float]


@dataclass(frozen=True, eq=False)
class CorrelatedSolution:
    concept: str
    weights: Floats
    """Of the players' payoffs, in the objective."""
    device: CorrelationDevice

    @property
    def values(self) -> Floats:
        return self.device.values

    @property
    def welfare(self) -> float:
        return self.device.welfare

    @property
    def objective_value(self) -> float:
        return float(self.weights @ self.values)

    def evaluated_policy(self) -> NoReturn:
        self.device.evaluated_policy()


def device_in(item: object) -> CorrelationDevice | None:
    """The device that `item` is, or holds as its answer."""
    device = item.device if isinstance(item, CorrelatedSolution) else item
    return device if isinstance(device, CorrelationDevice) else None


def weights_of(game: FiniteGame, objective: Objective) -> Floats:
    """From "welfare", a player's number or name, or a weight for each player."""
    names = game.player_names
    if isinstance(objective, str):
        if objective == "welfare":
            return np.ones(game.num_players)
        if objective not in names:
            error = unknown_name("objective", objective, ["welfare", *names])
            raise InputError(f"{error} Or give a player's number, or a weight for each player.")
        if names.count(objective) > 1:
            raise InputError(f"Several players are called {objective!r}. Give a player's number.")
        objective = names.index(objective)
    if isinstance(objective, numbers.Number):
        player = whole_number("The objective's player", objective, 0, game.num_players - 1)
        return np.eye(1, game.num_players, player)[0]
    return finite_vector("The objective, a weight for each player,", objective, len(names)).copy()


def _is_nash(game: FiniteGame) -> bool:
    """With two players and a constant sum, every equilibrium of any kind pays the same."""
    return game.is_two_player_constant_sum and program_size(game) <= LARGEST_PROGRAM


def require_few_plans(game: FiniteGame, concept: str) -> None:
    digits = sum(tree.log_pure_strategies for tree in game.treeplexes) / math.log(10)
    if digits > math.log10(MOST_JOINT_PLANS[concept] + 0.5) and not _is_nash(game):
        count = f"{round(10**digits):,}" if digits < 12 else f"about 10^{digits:.0f}"
        raise InputError(
            f"{game.name} has {count} joint plans, and the best {concept.upper()} can be found for "
            f"at most {MOST_JOINT_PLANS[concept]:,}. To get some equilibrium, train with "
            "track=['joint_distribution'] (--track joint_distribution)."
        )


def _denoised(payoffs: Floats) -> Floats:
    """Beside a payoff of 1, one of 1e-17 is a zero that was rounded."""
    sizes = np.abs(payoffs)
    return payoffs * (sizes > _ROUNDING * min(1.0, sizes.max()))


def best_equilibrium(game: FiniteGame, concept: str, weights: Floats) -> CorrelatedSolution:
    """Call `require_few_plans` first."""
    if _is_nash(game):
        nash = CorrelationDevice(game, np.ones(1), solve_exactly(game).policy.profile[None])
        return CorrelatedSolution(concept, weights, nash)
    plans = [list_plans(tree) for tree in game.treeplexes]
    shape, (payoffs, shown) = [own.shape[0] for own in plans], payoff_tables(game, plans)
    # The objective's tolerance is a share of its size, so an offset would hide better answers.
    offsets = np.clip(0.0, payoffs.min(axis=1), payoffs.max(axis=1))[:, None]
    objective = weights / (np.abs(weights).max() or 1.0) @ (payoffs - offsets)
    program = np.array([*map(_denoised, shown)]), shape, _denoised(objective), concept == "cce"
    found, is_sure = best_distribution(*program)
    if not is_sure:
        found = best_distribution_slowly(*program) or found
    if found is None:
        raise ConvergenceError(
            f"No {concept.upper()} of {game.name} could be confirmed in 64-bit arithmetic: its "
            "payoffs differ too much in size. Make the largest ones smaller."
        )
    order = np.argsort(-found[1], kind="stable")
    joint, strategies = found[0][order], list[Floats]()
    for own in reversed(plans):
        joint, plan = np.divmod(joint, own.shape[0])
        strategies.insert(0, own[plan].toarray())
    device = CorrelationDevice(game, found[1][order], np.hstack(strategies))
    return CorrelatedSolution(concept, weights, device)
