"""`sequence_form_game`: a two-player game from a user's matrices or linear operators."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from lrl_agents._runtime import Routine, callback
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints, finite_vector
from lrl_agents.errors import InputError
from lrl_agents.games.constant_sum import constant_sum_of, precision_of
from lrl_agents.games.dense import DensePayoffs, bilinear_range, stored_tables
from lrl_agents.games.finite import Labels
from lrl_agents.games.normal_form import one_choice, real_arrays, simplex
from lrl_agents.games.operator import Bounds, PayoffOperator
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.sets.product import Simplex
from lrl_agents.sets.treeplex import Treeplex

MAX_EXPANDED_CELLS = 2**24


class LinearPayoffs(PayoffOperator):
    """One or two of SciPy's `LinearOperator`s, which are known only by their products."""

    hides_offsets = is_code = True

    def __init__(self, trees: Sequence[Treeplex], operators: Sequence[Any]) -> None:
        self.treeplexes, self._operators = trees, operators
        self.constant_sum = 0.0 if len(operators) == 1 else None
        self.work = sum(operators[0].shape)
        sizes = zip(trees, operators[0].shape, strict=True)
        self._places = [tree.declared_order[tree.dimension - size :] for tree, size in sizes]

    def _product(self, player: int, other: Floats) -> Floats:
        name, size = f"The operator's {('matvec', 'rmatvec')[player]}", len(self._places[player])
        if player == 0:
            return finite_vector(name, self._operators[0].matvec(other), size)
        try:
            product = finite_vector(name, self._operators[-1].rmatvec(other), size)
        except NotImplementedError:
            raise InputError("The second player's utilities need the operator's rmatvec.") from None
        return product if self.constant_sum is None else -product

    def bind(
        self, strategies: Floats, utilities: Floats, players: range, team: ThreadTeam
    ) -> Routine:
        inputs, outputs = self.split(strategies), self.split(utilities)

        def multiply() -> None:
            for player in players:
                other = inputs[1 - player][self._places[1 - player]]
                outputs[player][self._places[player]] = self._product(player, other)

        return callback(multiply)

    def check_transpose(self) -> None:
        """A wrong `rmatvec` would make another game, and every gap of it would look plausible."""
        rng = np.random.default_rng(0)
        x, y = (rng.random(len(places)) for places in self._places)
        by_row, by_column = self._product(0, y), self._product(1, x)
        size = x @ np.abs(by_row) + np.abs(by_column) @ y
        tolerance = max(1e-5, 16 * precision_of(*self._operators))
        if self.constant_sum == 0 and abs(x @ by_row + by_column @ y) > tolerance * size:
            raise InputError("The operator's rmatvec is not the transpose of its matvec.")

    def bounds(self) -> Bounds:
        return Bounds()

    def entries(self) -> Iterator[tuple[Ints, Floats]]:
        rows, columns = self._operators[0].shape
        if rows * columns > MAX_EXPANDED_CELLS:
            raise InputError(
                f"This needs the payoff matrix, and an operator of {rows:,} by {columns:,} has "
                f"more than {MAX_EXPANDED_CELLS:,} cells. Pass a sparse matrix, or use train."
            )
        first = np.column_stack(
            [self._product(0, np.eye(1, columns, j)[0]) for j in range(columns)]
        )
        second = -first
        if self.constant_sum is None:
            second = np.array([self._product(1, np.eye(1, rows, i)[0]) for i in range(rows)])
        cells = np.nonzero((first != 0) | (second != 0))
        skipped = self.treeplexes[0].dimension - rows
        yield np.column_stack(cells) + skipped, np.column_stack((first[cells], second[cells]))

    def summary(self) -> dict[str, Any]:
        return {}


def _sparse(trees: Sequence[Treeplex], matrices: Sequence[Any]) -> PayoffOperator:
    from scipy.sparse import csr_array

    own = [csr_array(each, dtype=np.float64, copy=True) for each in matrices]
    if not all(np.isfinite(each.data).all() for each in own):
        raise InputError("A utility is not finite.")
    pattern = csr_array(abs(own[0]) + abs(own[-1]))
    pattern.sum_duplicates()
    cells = pattern.nonzero()
    first, second = (each[cells] if pattern.nnz else np.zeros(0) for each in (own[0], own[-1]))
    payoffs = np.column_stack((first, second if len(own) == 2 else -first))
    skipped = trees[0].dimension - pattern.shape[0]
    sequences = np.column_stack(cells).astype(np.int32) + skipped
    total = constant_sum_of(payoffs.T, precision_of(*matrices))
    if skipped:
        payoff_range = float(payoffs.min(initial=0)), float(payoffs.max(initial=0))
    else:
        row_sums = np.bincount(cells[0], np.abs(payoffs).max(axis=1), trees[0].dimension)
        payoff_range = bilinear_range(trees, trees[0].from_declared(row_sums))
    total = 0.0 if total == 0 else None
    return SparsePayoffs(trees, sequences, payoffs, payoff_range, total, hides_offsets=True)


def _operator(trees: Sequence[Treeplex], matrices: Sequence[Any]) -> PayoffOperator:
    if any(hasattr(each, "matvec") for each in matrices):
        from scipy.sparse.linalg import aslinearoperator

        copies = [each if hasattr(each, "matvec") else each.copy() for each in matrices]
        operator = LinearPayoffs(trees, [aslinearoperator(each) for each in copies])
        operator.check_transpose()
        return operator
    # A mostly full matrix is faster and smaller as an array, and its offsets can be found.
    if all(hasattr(each, "nnz") and 2 * each.nnz < np.prod(each.shape) for each in matrices):
        return _sparse(trees, matrices)
    arrays = [each.toarray() if hasattr(each, "nnz") else each for each in matrices]
    return DensePayoffs.taking(trees, stored_tables(trees, arrays), precision_of(*arrays))


def _matrices(payoffs: Any) -> list[Any]:
    """One or two, each an array, a sparse matrix or an operator."""

    def is_special(item: Any) -> bool:
        return hasattr(item, "matvec") or hasattr(item, "nnz")

    if is_special(payoffs):
        listed = [payoffs]
    elif isinstance(payoffs, list | tuple) and any(map(is_special, payoffs)):
        listed = list(payoffs)
    else:
        listed = real_arrays(payoffs)
        listed = [payoffs] if listed[0].ndim == 1 else listed
    matrices = [each if is_special(each) else real_arrays([each])[0] for each in listed]
    if len(matrices) > 2 or any(np.dtype(each.dtype).kind == "c" for each in matrices):
        raise InputError("The payoffs must be one real matrix, for a zero-sum game, or a pair.")
    return matrices


def _numbered(tree: Treeplex) -> Labels:
    def actions(widths: Ints, infoset: int) -> list[str]:
        return [str(action) for action in range(widths[infoset])]

    return Labels([f"infoset {j}" for j in range(tree.num_infosets)], partial(actions, tree.widths))


def sequence_form_game(
    treeplexes: Sequence[Treeplex | Simplex],
    payoffs: Any,
    *,
    name: str = "sequence-form game",
    player_names: Sequence[str] | None = None,
) -> SequenceFormGame:
    """The two-player game with the payoffs `xᵀAy` and `xᵀBy`, for `payoffs = (A, B)`.

    One matrix means `B = -A`. Each is an array, a SciPy sparse matrix or a `LinearOperator`. It is
    indexed by sequences in declared order, the empty one first; for two `Simplex`es, by actions.
    """
    sets = list(treeplexes) if isinstance(treeplexes, Sequence) else []
    is_matrix = all(isinstance(each, Simplex) for each in sets)
    if len(sets) != 2 or not (is_matrix or all(isinstance(each, Treeplex) for each in sets)):
        raise InputError(
            "sequence_form_game needs a list of two Treeplexes, or of two Simplexes. "
            "Treeplex.simplex(n) is a simplex with an empty sequence."
        )
    matrices, shape = _matrices(payoffs), tuple(each.dimension for each in sets)
    for each in matrices:
        if each.shape != shape:
            index = "action" if is_matrix else "sequence, the empty one included"
            raise InputError(
                f"The payoffs need a row or column for each {index}: the shape {shape}, "
                f"not {each.shape}."
            )
    trees = [each if isinstance(each, Treeplex) else simplex(each.dimension) for each in sets]
    labels = [one_choice(range(size)) for size in shape] if is_matrix else [*map(_numbered, trees)]
    game = SequenceFormGame(name, _operator(trees, matrices), labels, player_names)
    game.is_matrix = is_matrix
    return game
