"""The exact equilibrium of a two-player constant-sum game, by the sequence-form linear program.

HiGHS drops entries nine orders below the largest. So where payoffs span more, the program is
solved again with the largest ones cut down, and the strategies are fitted to the true payoffs.
Failing that, a small game is solved in exact arithmetic. Every
answer is checked in the game itself, beside the payoffs that it involves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import ConvergenceError, InputError
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.operator import PayoffOperator
from lrl_agents.games.payoffs import PayoffTable
from lrl_agents.games.public_tree.payoffs import PublicPayoffs
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.measures.exact_pivots import double_oracle
from lrl_agents.sets.treeplex import Treeplex

# Gaps, as shares of the payoffs involved.
_ACCEPTED_GAP, _GOOD_GAP, _SOLVER_NOISE, _ROUNDING = 1e-9, 1e-12, 1e-13, 1e-15
_CUT, _NEXT_SCALE = 1e5, 1e4
_MOST_SCALES, _MOST_POLISHED = 10, 2000
LARGEST_PROGRAM = 1e11
"""Some minutes of work; see `program_size`."""


@dataclass(frozen=True, eq=False)
class Solution:
    values: Floats
    policy: TreeplexPolicy
    nash_conv: float
    """Of `policy`, measured afresh in double precision."""
    rounds: int = 0
    """How many rounds of learning found it; 0 if the linear program did."""

    @classmethod
    def measured(cls, policy: TreeplexPolicy, rounds: int = 0) -> "Solution":
        values, gains = policy.compiled.meter.values_and_gains(policy.profile)
        assert values is not None
        return cls(values, policy, float(gains.sum()), rounds)

    @property
    def exploitability(self) -> float:
        return self.nash_conv / 2

    @property
    def strategies(self) -> list[Floats]:
        """Probability vectors in a matrix game, and points of the treeplexes in any other."""
        game = self.policy.compiled
        return game.plain(game.split(self.policy.profile.copy()))


def require_constant_sum(game: Game) -> None:
    if not game.is_two_player_constant_sum:
        reason = "is general-sum" if game.num_players == 2 else f"has {game.num_players} players"
        raise InputError(
            "An equilibrium (solve, and the nash agent) needs a two-player constant-sum game. "
            f"{game.name} {reason if isinstance(game, FiniteGame) else 'has no payoff table'}."
        )


def program_size(game: Game) -> float:
    """Payoffs times sequences, which the linear program's time follows. Infinite if it has none."""
    if not isinstance(game, SequenceFormGame):
        return np.inf
    operator = game.operator
    payoffs = operator.full_leaves if isinstance(operator, PublicPayoffs) else operator.work / 2
    return payoffs * float(game.offsets[-1])


def solvable(game: Game) -> SequenceFormGame:
    """`game`, or an error if linear programming cannot solve it."""
    require_constant_sum(game)
    if isinstance(game, SequenceFormGame) and program_size(game) <= LARGEST_PROGRAM:
        return game
    reason = "is too large" if isinstance(game, SequenceFormGame) else "has no payoff table"
    raise InputError(
        f"{game.name} {reason} for an exact equilibrium by linear programming. Give solve an "
        "exploitability to reach, as in until=0.001 (--until 0.001), or in hold'em a share of the "
        "pot, as in until='0.1%'."
    )


def _linear_program(trees: Sequence[Treeplex], matrix: Any) -> list[Floats] | None:
    """Solve `max_x min_y xᵀAy` with HiGHS. The program's dual is the second player's strategy."""
    from scipy import sparse
    from scipy.optimize import linprog

    first, second = trees
    # The variables are x, then the value v of each of the second player's constraints.
    own, other = first.constraints(), second.constraints()
    objective = np.zeros(first.dimension + other.shape[0])
    objective[first.dimension] = -1.0
    result = linprog(
        objective,
        A_ub=sparse.hstack([-matrix.T, other.T]),
        b_ub=np.zeros(second.dimension),
        A_eq=sparse.hstack([own, sparse.csr_array((own.shape[0], other.shape[0]))]),
        b_eq=np.eye(1, own.shape[0])[0],
        bounds=[(0, None)] * first.dimension + [(None, None)] * other.shape[0],
        method="highs",
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    return [result.x[: first.dimension], -result.ineqlin.marginals] if result.success else None


def _at_each_scale(matrix: Any) -> Iterator[Any]:
    """`matrix` in units of its largest entry; then of smaller ones, with the rest cut down."""
    sizes = np.abs(matrix.data)
    unit = sizes.max(initial=0) or 1.0
    while unit:
        scaled = matrix.copy()
        cut = _CUT * float(unit)
        scaled.data = np.clip(matrix.data, -cut, cut) / unit
        yield scaled
        sizes = sizes[sizes < unit / _NEXT_SCALE]
        unit = sizes.max(initial=0)


def _on_support(trees: Sequence[Treeplex], matrix: Any, x: Floats, y: Floats) -> Floats:
    """`y`, moved on its support so that all that `x` plays is equally good under `matrix`."""
    rows, columns = np.flatnonzero(x), np.flatnonzero(y)
    if len(rows) + len(columns) > _MOST_POLISHED:
        return y
    own, other = (
        each[np.flatnonzero(abs(each).sum(axis=1))].toarray()
        for each in (trees[0].constraints()[:, rows], trees[1].constraints()[:, columns])
    )
    payoffs = matrix[rows][:, columns].toarray()
    unit = np.median(np.abs(payoffs[payoffs != 0])) if payoffs.any() else 1.0
    system = np.block([[payoffs / unit, -own.T], [other, np.zeros((len(other), len(own)))]])
    target = np.eye(1, len(system), len(rows))[0]
    scales = np.abs(system).max(axis=0)
    inverse = np.linalg.pinv(system / scales, rcond=1e-13) / scales[:, None]
    point = np.append(y[columns] * np.minimum(1, _CUT / scales[: len(columns)]), np.zeros(len(own)))
    for _ in range(4):
        point += inverse @ (target - system @ point)
    return np.bincount(columns, point[: len(columns)], len(y)).astype(np.float64)


class _Problem:
    """A game's matrices: each player's own without its offsets, and one for both."""

    def __init__(self, game: SequenceFormGame) -> None:
        self._trees, centered = game.treeplexes, game.operator.centered
        first, second = self._matrices(centered.shifted if centered else game.operator)
        self._own = self._matrices(centered.shown) if centered else (first, second)
        # Half the difference is the zero-sum game with the same equilibria, free of the constant.
        self._shared = first / 2 - second / 2
        self._tries = [self._shared]
        if centered and game.is_matrix:
            self._shared = self._tries[0] = _around_its_value(self._shared)
        elif centered and centered.shown is not centered.shifted:
            # This is the same game too, if no player's offset depends on the other's play.
            self._tries.insert(0, self._own[0] / 2 - self._own[1] / 2)
        sizes = np.abs(self._shared.data)
        self._typical = float(np.median(sizes)) if sizes.size else 0.0

    def _matrices(self, operator: PayoffOperator) -> tuple[Any, Any]:
        from scipy.sparse import csr_array

        table = PayoffTable.of(self._trees, operator.entries())
        shape, cells = [tree.dimension for tree in self._trees], tuple(table.sequences.T)
        return tuple(csr_array((own, cells), shape=shape) for own in table.payoffs.T)

    def _gap(self, matrices: Sequence[Any], x: Floats, y: Floats, noise: float) -> Floats:
        """The NashConv under two matrices, and the size of the payoffs that are played.

        A deviation counts only beyond the share `noise` of its own terms.
        """
        result = np.zeros(2)
        sides = zip(self._trees, (matrices[0], matrices[1].T), (x, y), (y, x), strict=True)
        for tree, matrix, own, other in sides:
            utility, sizes = matrix @ other, abs(matrix) @ other
            sure = utility - np.minimum(noise * sizes, _ACCEPTED_GAP * self._typical)
            result += max(0.0, tree.best_response(sure) @ sure - own @ utility), own @ sizes
        return result

    def _error(self, strategies: Sequence[Floats], noise: float = _ROUNDING) -> float:
        x, y = strategies
        gap, size = self._gap(self._own, x, y, noise)
        # A game that is constant-sum only up to rounding has no closer answer than this one's.
        shared_gap, shared_size = self._gap((self._shared, -self._shared), x, y, noise)
        gap = min(gap, shared_gap + _ROUNDING * max(0.0, shared_size - size))
        size = min(size, shared_size)
        return gap / size if size else gap and np.inf

    def _cleaned(self, strategies: Sequence[Floats]) -> list[Floats]:
        pairs = zip(self._trees, strategies, strict=True)
        return [tree.sequence_form(tree.normalize(np.maximum(x, 0.0))) for tree, x in pairs]

    def _programs(self) -> Iterator[list[Floats]]:
        trees = self._trees
        for matrix in self._tries:
            for scaled in islice(_at_each_scale(matrix), _MOST_SCALES):
                if found := _linear_program(trees, scaled):
                    x, y = self._cleaned(found)
                    yield [x, y]
                    yield self._cleaned(
                        [_on_support(trees[::-1], matrix.T, y, x), _on_support(trees, matrix, x, y)]
                    )

    def equilibrium(self) -> list[Floats] | None:
        least, best = np.inf, None
        exact = map(self._cleaned, double_oracle(self._trees, self._shared))
        for answers in (self._programs(), exact):
            for answer in answers:
                if (error := self._error(answer)) <= least:
                    least, best = error, answer
                if least <= _GOOD_GAP:
                    break
            if least <= _ACCEPTED_GAP:
                return best
        return best if best and self._error(best, _SOLVER_NOISE) <= _ACCEPTED_GAP else None


def _around_its_value(matrix: Any) -> Any:
    """A matrix game less a constant that lies between 0 and its value."""
    table = matrix.toarray()
    actions = table[1:, 1:]
    actions -= np.clip(0.0, actions.min(axis=1).max(), actions.max(axis=0).min())
    return type(matrix)(table)


def solve_exactly(game: GameLike) -> Solution:
    """An equilibrium of a two-player constant-sum game, or an error if none can be confirmed."""
    compiled = solvable(load_game(game))
    if (strategies := _Problem(compiled).equilibrium()) is None:
        raise ConvergenceError(
            f"No equilibrium of {compiled.name} could be confirmed in 64-bit arithmetic: its "
            "payoffs differ too much in size. Make the largest ones smaller."
        )
    return Solution.measured(TreeplexPolicy.from_strategies(compiled, strategies))
