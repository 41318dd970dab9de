"""The Blum-Mansour reduction from swap regret to external regret, over any inner learner.

There is one copy of the inner learner for each action `a`, and it is shown `x[a] u`. The copies'
strategies are the rows of a Markov chain, and the player plays its stationary distribution `x`.
Here all the copies are one learner on the product of their simplexes.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import Routine, bind
from lrl_agents._runtime.rules.vocabulary import Value, at_root, has_kernels, in_place
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.errors import InputError
from lrl_agents.learners.base import treeplex_for
from lrl_agents.learners.lrl_oftrl import barrier_oftrl
from lrl_agents.learners.omwu import OMWU
from lrl_agents.learners.rule import Rule, Wrapper
from lrl_agents.learners.safeguard import Safeguard
from lrl_agents.learners.settings import check_step
from lrl_agents.learners.start import Start
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.markov import stationary, stationary_by_passes
from lrl_agents.sets.theorem_bounds import GameConstants
from lrl_agents.sets.treeplex import Treeplex

MAX_ACTIONS = 2000


class State(NamedTuple):
    inner: Any
    strategy: Value


@dataclass(frozen=True)
class BlumMansour(Wrapper):
    """`inner` plays on `copies`, which has an infoset for each action."""

    copies: Treeplex

    def init(self, tree: Treeplex) -> State:
        return State(self.inner.init(self.copies), tree.center())

    def update(self, tree: Treeplex, state: State, utility: Value) -> State:
        actions, cells = tree.dimension - 1, self.copies.declared_order[1:]
        rows, columns = np.zeros((2, self.copies.dimension), dtype=int)
        rows[cells], columns[cells] = 1 + np.indices((actions, actions)).reshape(2, -1)
        shares = at_root(0, state.strategy[rows] * utility[columns])
        inner = self.inner.update(self.copies, state.inner, shares)

        def bind_stationary(chain: Floats, x: Floats) -> Routine:
            return bind(stationary, actions, cells, chain, np.zeros(actions**2), x)

        chain = self.inner.strategy(self.copies, inner)
        if not has_kernels():
            return State(inner, stationary_by_passes(self.copies, rows, columns, chain))
        return State(inner, in_place(bind_stationary, chain, state.strategy)[1])

    def _in_every_row(self, strategy: Floats) -> Floats:
        return self.copies.from_declared(np.append(1.0, np.tile(strategy[1:], len(strategy) - 1)))

    def start_at(self, tree: Treeplex, start: Start) -> State:
        strategy = start.inside().strategy
        rows = self._in_every_row(strategy)
        return State(self.inner.start_at(self.copies, Start(self.copies, rows, rows)), strategy)

    def restart(self, tree: Treeplex, strategy: Floats) -> State:
        return State(self.inner.restart(self.copies, self._in_every_row(strategy)), strategy)

    def report(self, tree: Treeplex, state: State) -> dict[str, Any]:
        return self.inner.report(self.copies, state.inner)

    def declared_orders(self, tree: Treeplex) -> list[Ints | None]:
        return [self.copies.declared_order]


@lru_cache(maxsize=16)
def _copies_of(actions: int) -> Treeplex:
    return Treeplex([0] * actions, [actions] * actions)


def _copies(strategy_set: StrategySet) -> Treeplex:
    tree = treeplex_for("Swap-regret learning", strategy_set.standard)
    if tree.num_infosets > 1:
        raise InputError(
            "Swap-regret learning needs a normal-form game: the reduction keeps a learner for "
            f"each action of one decision, and this player has {tree.num_infosets:,} infosets."
        )
    if tree.dimension - 1 > MAX_ACTIONS:
        raise InputError(
            f"Swap-regret learning takes cubic time, so at most {MAX_ACTIONS:,} actions; "
            f"this player has {tree.dimension - 1:,}."
        )
    return _copies_of(tree.dimension - 1)


def bm_mwu(
    strategy_set: StrategySet,
    *,
    eta: float | str = "auto",
    decay: float = 0.0,
    average: float = 0.0,
) -> Rule:
    """The reduction over multiplicative weights."""
    return BlumMansour(OMWU(eta, decay, False, average), _copies(strategy_set))


def bm_oftrl(
    strategy_set: StrategySet,
    *,
    eta: float | str = "auto",
    optimistic: bool = True,
    average: float = 0.0,
    tolerance: float | None = None,
    constants: GameConstants | None = None,
) -> Rule:
    """BM-OFTRL-LogBar (Anagnostides et al., 2022): the reduction over log-barrier OFTRL."""
    check_step(eta, "auto", "theory")
    copies = _copies(strategy_set)

    def with_step(eta: float | str) -> Rule:
        options: dict[str, Any] = {"average": average, "tolerance": tolerance}
        return BlumMansour(barrier_oftrl(copies, eta=eta, optimistic=optimistic, **options), copies)

    if eta != "theory":
        return with_step(eta)
    if constants is None or not constants.complete or not optimistic:
        raise InputError(
            "bm-oftrl with eta=theory needs optimism, and a game that knows its bounds."
        )
    # Corollary 4.6 tunes BM-MWU to a known horizon T. With none known, the round stands in for it.
    actions = max(copies.num_infosets, 2)
    rate = math.sqrt(actions * math.log(actions)) / constants.swap_unit
    robust, step = bm_mwu(strategy_set, eta=rate, decay=0.5), constants.swap_eta
    return Safeguard(with_step(step), robust, constants.swap_variation_budget(), step)
