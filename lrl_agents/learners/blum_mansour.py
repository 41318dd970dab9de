"""The Blum-Mansour reduction from swap regret to external regret, over any inner learner.

There is one copy of the inner learner for each action `a`, and it is shown `x[a] u`. The copies'
strategies are the rows of a Markov chain, and the player plays its stationary distribution `x`.
Here all the copies are one learner on the product of their simplexes.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lrl_agents._runtime import Routine, bind, chain, kernel
from lrl_agents._runtime.vectors import total
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError, positive
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.learners.lrl_oftrl import barrier_oftrl
from lrl_agents.learners.omwu import OMWU
from lrl_agents.learners.safeguard import Safeguard
from lrl_agents.learners.wrapper import Wrapper
from lrl_agents.sets.standard import StandardSet
from lrl_agents.sets.theorem_bounds import GameConstants
from lrl_agents.sets.treeplex import Treeplex

MAX_ACTIONS = 2000
_LEAST_TRANSITION = 1e-290  # Keeps the chain irreducible when a probability underflows.


@kernel
def _share_out(actions: int, cells: Ints, x: Floats, u: Floats, out: Floats) -> None:
    for a in range(actions):
        for b in range(actions):
            out[cells[a * actions + b]] = x[1 + a] * u[1 + b]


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


class BlumMansour(Wrapper):
    """`make_inner` builds a learner on a treeplex, and should treat its infosets alike."""

    def __init__(
        self, standard: StandardSet, make_inner: Callable[[Treeplex], BoundLearner]
    ) -> None:
        tree = treeplex_for("Swap-regret learning", standard)
        if tree.num_infosets > 1:
            raise InputError(
                "Swap-regret learning needs a normal-form game: the reduction keeps a learner for "
                f"each action of one decision, and this player has {tree.num_infosets:,} infosets."
            )
        self._actions = actions = tree.dimension - 1
        if actions > MAX_ACTIONS:
            raise InputError(
                f"Swap-regret learning takes cubic time, so at most {MAX_ACTIONS:,} actions; "
                f"this player has {actions:,}."
            )
        copies = Treeplex([0] * actions, [actions] * actions)
        self._cells = copies.declared_order[1:].copy()
        super().__init__(tree, tree.center(), make_inner(copies))

    @property
    def transitions(self) -> Floats:
        """The Markov chain: row `a` is the strategy of action `a`'s learner."""
        return self.inner.strategy[self._cells].reshape(self._actions, self._actions)

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        rows, shape = self.inner.strategy, (self._actions, self._cells)
        shares = np.zeros(len(rows))
        return chain(
            [
                bind(_share_out, *shape, strategy, utility, shares),
                self.inner.attach(rows, shares),
                bind(stationary, *shape, rows, np.zeros(self._actions**2), strategy),
            ]
        )


def bm_mwu(
    standard: StandardSet, *, eta: float | str = "auto", decay: float = 0.0, average: float = 0.0
) -> BoundLearner:
    """The reduction over multiplicative weights."""
    inner = partial(OMWU, eta=eta, decay=decay, optimistic=False, average=average)
    learner = BlumMansour(standard, inner)
    del learner.settings["optimistic"]
    return learner


def bm_oftrl(
    standard: StandardSet,
    *,
    eta: float | str = "auto",
    optimistic: bool = True,
    average: float = 0.0,
    tolerance: float | None = None,
    constants: GameConstants | None = None,
) -> BoundLearner:
    """BM-OFTRL-LogBar (Anagnostides et al., 2022): the reduction over log-barrier OFTRL."""
    inner = partial(barrier_oftrl, optimistic=optimistic, average=average, tolerance=tolerance)
    if eta != "theory":
        eta = eta if eta == "auto" else positive("eta", eta, "auto", "theory")
        return BlumMansour(standard, partial(inner, eta=eta))
    if constants is None or not constants.complete or not optimistic:
        raise InputError(
            "bm-oftrl with eta=theory needs optimism, and a game that knows its bounds."
        )
    core = BlumMansour(standard, partial(inner, eta=constants.swap_eta))
    # Corollary 4.6 tunes BM-MWU to a known horizon T. With none known, the round stands in for it.
    actions = max(standard.dimension - 1, 2)
    rate = math.sqrt(actions * math.log(actions)) / constants.swap_unit
    robust = bm_mwu(standard, eta=rate, decay=0.5)
    learner = Safeguard(core, robust, constants.swap_variation_budget(), constants.swap_eta)
    learner.settings["eta"] = "theory"
    return learner
