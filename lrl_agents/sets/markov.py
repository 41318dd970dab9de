"""The stationary distribution of a Markov chain."""

from lrl_agents._runtime import kernel
from lrl_agents._runtime.vectors import total
from lrl_agents._support.arrays import Floats, Ints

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
