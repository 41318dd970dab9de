"""The stationary distribution of a Markov chain."""

import numpy as np

from lrl_agents._runtime import kernel
from lrl_agents._runtime.rules.vocabulary import Value, at_root, while_loop
from lrl_agents._runtime.vectors import total
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.sets.treeplex import Treeplex

_LEAST_TRANSITION = 1e-290  # Keeps the chain irreducible when a probability underflows.


@kernel
def stationary(actions: int, cells: Ints, rows: Floats, q: Floats, x: Floats) -> None:
    """Write into `x[1:]` the stationary distribution of the chain `rows[cells]`.

    This is the elimination of Grassmann, Taksar and Heyman (1985). It never subtracts, so every
    entry is accurate to rounding, however nearly reducible the chain.
    """
    for cell in range(actions * actions):
        q[cell] = max(rows[cells[cell]], _LEAST_TRANSITION)
    for k in range(actions - 1, 0, -1):
        per_exit = 1.0 / total(q, k * actions, k * actions + k)
        for a in range(k):
            share = q[a * actions + k] * per_exit
            q[a * actions + k] = share
            for b in range(k):
                q[a * actions + b] += share * q[k * actions + b]
    for k in range(actions):
        mass = 0.0 if k else 1.0
        for a in range(k):
            mass += x[1 + a] * q[a * actions + k]
        x[1 + k] = mass
        scale = 1.0 / (1.0 + mass) if k else 1.0
        for a in range(k + 1):
            x[1 + a] *= scale


def stationary_by_passes(chain: Treeplex, rows: Ints, columns: Ints, q: Value) -> Value:
    """The same for a device. `chain` has an infoset for each row; both are numbered from 1."""
    actions, cell = chain.num_infosets, np.zeros((chain.num_infosets + 1,) * 2, int)
    cell[rows, columns] = np.arange(len(rows))
    mirrored, q = cell[columns, rows], at_root(0.0, np.maximum(q, _LEAST_TRANSITION))

    def eliminate(state: tuple[Value, Value]) -> tuple[Value, Value]:
        k, q = state
        exits = np.where((rows == k) & (columns < k), q, 0.0)
        share = chain.sum_actions(np.where((columns == k) & (rows < k), q, 0.0)) / exits.sum()
        passed_on = share * chain.sum_actions(exits[mirrored])[mirrored]
        return k - 1, np.where(columns == k, share, q + passed_on)

    def restore(state: tuple[Value, Value]) -> tuple[Value, Value]:
        k, by_row = state
        mass = by_row @ np.where(columns == k, q, 0.0)
        return k + 1, np.where(rows == k, mass, by_row) / (1 + mass)

    _, q = while_loop(lambda state: state[0] > 1, eliminate, (actions, q))
    _, by_row = while_loop(lambda state: state[0] <= actions, restore, (2, 1.0 * (rows == 1)))
    return at_root(1.0, by_row[cell[:, 1]])
