"""Cournot competition: firm `i` makes the quantity `q_i` for `q_i price(Σ q) - cost_i(q_i)`."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrl_agents._runtime import Routine, bind, callback, kernel
from lrl_agents._runtime.vectors import total
from lrl_agents._support.arrays import Floats, finite_vector
from lrl_agents.errors import InputError, positive, whole_number
from lrl_agents.games.base import Game
from lrl_agents.sets.box import Box, LongInterval
from lrl_agents.sets.theorem_bounds import GameConstants

MAX_FIRMS = 100_000
_CHECKED_FIRMS = 20
_OVERSIZED = 32  # A capacity of this many times the market's whole supply is no place to start.
_HALVINGS = 50
_DIFFERENCE = 1e-5  # Relative step of a numerical derivative: about the cube root of rounding.


def _by_firm(name: str, value: ArrayLike, firms: int) -> Floats:
    values = finite_vector(name, value, firms if np.ndim(value) else 1)
    if values.min() < 0:
        raise InputError(f"{name} must not be negative.")
    return np.broadcast_to(values, firms).copy()


def _count(firms: int) -> int:
    if whole_number("firms", firms, 1) > MAX_FIRMS:
        raise InputError(f"A Cournot game takes at most {MAX_FIRMS:,} firms, not {firms:,}.")
    return int(firms)


def _glut_level(capacity: Floats, marginal_profit: Callable[[Floats], Floats]) -> float:
    """Within a factor of 2, the least output at which no firm wants more, when all make it."""
    level = float(capacity.max())
    for _ in range(_HALVINGS):
        if not (marginal_profit(np.minimum(capacity, level / 2))[capacity > level / 2] < 0).all():
            break
        level /= 2
    return level


class Market(Game):
    """What both kinds of Cournot game share."""

    def __init__(
        self, name: str, capacity: Floats, price: Callable[[float], float], glut: float
    ) -> None:
        ample = _OVERSIZED * np.minimum(capacity, glut).sum()
        boxes = {
            limit: LongInterval(limit, 2 * float(glut)) if limit > ample else Box(0, limit)
            for limit in set(capacity.tolist())
        }
        names = [f"Firm {firm}" for firm in range(len(capacity))]
        super().__init__(name, [boxes[limit] for limit in capacity.tolist()], names)
        self.capacity, self.price = capacity, price

    def outcome(self, strategies: Sequence[Floats]) -> dict[str, Any]:
        quantities = np.concatenate(strategies)
        return {"quantities": quantities, "price": float(self.price(quantities.sum()))}


class _Linear(NamedTuple):
    firms: int
    intercept: float
    slope: float
    cost: Floats
    quadratic_cost: Floats


@kernel
def _marginal_profits(market: _Linear, first: int, last: int, q: Floats, out: Floats) -> None:
    price = market.intercept - market.slope * total(q, 0, market.firms)
    for i in range(first, last):
        out[i] = price - market.cost[i] - (market.slope + 2.0 * market.quadratic_cost[i]) * q[i]


@kernel
def _profits(market: _Linear, first: int, last: int, q: Floats, out: Floats) -> None:
    price = market.intercept - market.slope * total(q, 0, market.firms)
    for i in range(first, last):
        out[i] = q[i] * (price - market.cost[i] - market.quadratic_cost[i] * q[i])


class LinearCournot(Market):
    """The price is `intercept - slope Σ q`, and a firm's cost is `cost q + quadratic_cost q²`.

    `cost`, `quadratic_cost` and `capacity` take one number, or one for each firm. The default
    capacity is `intercept / slope`, at which one firm alone brings the price to zero.
    """

    def __init__(
        self,
        firms: int = 2,
        *,
        intercept: float = 1.0,
        slope: float = 1.0,
        cost: ArrayLike = 0.0,
        quadratic_cost: ArrayLike = 0.0,
        capacity: ArrayLike | None = None,
        name: str = "linear Cournot",
    ) -> None:
        firms = _count(firms)
        intercept, slope = positive("intercept", intercept), positive("slope", slope)
        costs = _by_firm("cost", cost, firms), _by_firm("quadratic_cost", quadratic_cost, firms)
        limits = _by_firm("capacity", intercept / slope if capacity is None else capacity, firms)
        self._market = _Linear(firms, intercept, slope, *costs)
        # Without costs, no firm wants more once the price is zero.
        glut = intercept / slope / firms
        super().__init__(name, limits, lambda supply: intercept - slope * supply, glut)
        self._set_recipe("cournot", **self._market._asdict(), capacity=limits)

    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        firms = players.start, players.stop
        return [bind(_marginal_profits, self._market, *firms, strategies, utilities)]

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine:
        return bind(_profits, self._market, players.start, players.stop, strategies, payoffs)

    def constants(self) -> GameConstants:
        # Marginal profit falls with every quantity, so its extremes are at zero and at capacity.
        extremes = [self.meter.utilities(q) for q in (0 * self.capacity, self.capacity)]
        smoothness = 2 * (self._market.slope + float(self._market.quadratic_cost.max()))
        bound = float(np.abs(extremes).max())
        return replace(super().constants(), gradient_bound=bound, smoothness=smoothness)


def _derivative(function: Callable[[Any], Any], limit: Any, typical: Any) -> Callable[[Any], Any]:
    """A central difference that goes at most halfway to 0 or `limit`, where a pole may lie."""

    def slope(at: Any) -> Any:
        step = _DIFFERENCE * np.maximum(at, _DIFFERENCE * np.minimum(typical, limit))
        low, high = np.maximum(at - step, at / 2), np.minimum(at + step, (at + limit) / 2)
        return (function(high) - function(low)) / np.where(high > low, high - low, 1.0)

    return slope


class Cournot(Market):
    """`price(total)` gives the price, and `cost(quantities)` the array of all the firms' costs.

    Each firm's profit must be concave in its own quantity. `price_slope` and `marginal_cost` are
    the derivatives; where one is missing, it is found by differences.
    """

    def __init__(
        self,
        firms: int,
        *,
        price: Callable[[float], float],
        cost: Callable[[Floats], ArrayLike],
        capacity: ArrayLike,
        price_slope: Callable[[float], float] | None = None,
        marginal_cost: Callable[[Floats], ArrayLike] | None = None,
        name: str = "Cournot",
    ) -> None:
        if not (callable(price) and callable(cost)):
            raise InputError("price and cost must be functions. For numbers, use LinearCournot.")
        limits = _by_firm("capacity", capacity, _count(firms))
        self.price, self.num_players = price, len(limits)
        self._cost = self._checked("cost", cost)

        def differentiate(typical: float) -> None:
            self._price_slope = price_slope or _derivative(price, limits.sum(), typical)
            self._marginal_cost = self._checked(
                "marginal cost", marginal_cost or _derivative(self._cost, limits, typical)
            )

        differentiate(0.0)
        glut = _glut_level(limits, self._marginal_profit)
        differentiate(_OVERSIZED * glut * len(limits))
        super().__init__(name, limits, price, glut)
        self._check_concavity()

    def _check_concavity(self) -> None:
        """Gradients say nothing about a profit that is not concave: they can certify any point."""
        shares = np.linspace(0.02, 0.98, 13)
        for firm, rivals in itertools.product(self.players[:_CHECKED_FIRMS], shares[::3]):
            points = np.tile(rivals * self.capacity, (len(shares), 1))
            points[:, firm] = shares * self.capacity[firm]
            slopes = np.array([self._marginal_profit(q)[firm] for q in points])
            if (rises := np.diff(slopes)).max() > 1e-6 * np.abs(slopes).max():
                at = points[np.argmax(rises) + 1]
                raise InputError(
                    f"Firm {firm}'s profit is not concave in its quantity, near {at[firm]:.4g} out "
                    f"of a total of {at.sum():.4g}. A price that is cut off at zero does that: "
                    "let it go negative, or lower the capacities."
                )

    def _marginal_profit(self, q: Floats) -> Floats:
        return self.price(q.sum()) + q * self._price_slope(q.sum()) - self._marginal_cost(q)

    def _checked(self, what: str, function: Callable[[Floats], Any]) -> Callable[[Floats], Floats]:
        return lambda q: finite_vector(f"The {what}", function(q.copy()), self.num_players)

    def _bind(
        self, what: str, function: Callable[[Floats], Any], q: Floats, out: Floats
    ) -> Routine:
        checked = self._checked(what, function)
        return callback(lambda: out.__setitem__(..., checked(q)))

    def bind_gradients(
        self, strategies: Floats, utilities: Floats, players: range
    ) -> list[Routine]:
        return [self._bind("marginal profit", self._marginal_profit, strategies, utilities)]

    def bind_payoffs(self, strategies: Floats, payoffs: Floats, players: range) -> Routine:
        return self._bind(
            "profit", lambda q: q * self.price(q.sum()) - self._cost(q), strategies, payoffs
        )
