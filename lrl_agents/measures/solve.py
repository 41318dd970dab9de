"""The exact equilibrium of a two-player constant-sum game, by the sequence-form linear program."""

from dataclasses import dataclass

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import ConvergenceError, InputError
from lrl_agents.games.base import Game
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.measures.evaluate import evaluate

_ACCEPTED_GAP = 1e-6


@dataclass(frozen=True, eq=False)
class Solution:
    values: Floats
    policy: TreeplexPolicy
    nash_conv: float
    """Of `policy`, measured afresh: what the solver's rounding left."""


def solvable(game: Game) -> SequenceFormGame:
    """`game`, or an error if linear programming cannot solve it."""
    if not isinstance(game, SequenceFormGame):
        reason = "has no payoff table"
    elif game.num_players != 2:
        reason = f"has {game.num_players} players"
    elif game.constant_sum is None:
        reason = "is general-sum"
    else:
        return game
    raise InputError(
        "An exact equilibrium (solve, and the nash agent) needs a two-player constant-sum game. "
        f"{game.name} {reason}."
    )


def solve(game: GameLike) -> Solution:
    """Solve `max_x min_y xᵀAy` with HiGHS. The program's dual is the second player's strategy."""
    from scipy import sparse
    from scipy.optimize import linprog

    compiled = solvable(load_game(game))
    first, second = compiled.treeplexes
    table = compiled.payoffs
    # Half the difference is the zero-sum game with the same equilibria, free of the constant.
    entries = (table.payoffs[:, 0] - table.payoffs[:, 1]) / 2
    unit = np.abs(entries).max(initial=0) or 1.0
    shape = second.dimension, first.dimension
    transposed = sparse.csr_array((entries / unit, tuple(table.sequences.T[::-1])), shape=shape)

    # The variables are x, then the value v of each of the second player's constraints.
    own, other = first.constraints(), second.constraints()
    objective = np.zeros(first.dimension + other.shape[0])
    objective[first.dimension] = -1.0
    result = linprog(
        objective,
        A_ub=sparse.hstack([-transposed, other.T]),
        b_ub=np.zeros(second.dimension),
        A_eq=sparse.hstack([own, sparse.csr_array((own.shape[0], other.shape[0]))]),
        b_eq=np.eye(1, own.shape[0])[0],
        bounds=[(0, None)] * first.dimension + [(None, None)] * other.shape[0],
        method="highs",
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    if not result.success:
        raise ConvergenceError(f"HiGHS could not solve {compiled.name}: {result.message}")
    strategies = [result.x[: first.dimension], -result.ineqlin.marginals]
    policy = TreeplexPolicy.from_strategies(compiled, [np.maximum(x, 0.0) for x in strategies])
    check = evaluate(compiled, policy)
    if check.values is None or check.nash_conv > _ACCEPTED_GAP * max(
        map(abs, compiled.form.payoff_range)
    ):
        raise ConvergenceError(f"HiGHS left a NashConv of {check.nash_conv:g} in {compiled.name}.")
    return Solution(check.values, policy, check.nash_conv)
