"""`CorrelationDevice`: a distribution over the players' joint plans."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrl_agents._support.arrays import Floats, Ints, finite_vector, frozen
from lrl_agents._support.files import PathLike, creating
from lrl_agents.errors import InputError, whole_number
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.policy import TreeplexPolicy, behavior_of
from lrl_agents.measures.correlated.mediator import Mediator
from lrl_agents.measures.correlated.plans import actions_of, behavior_in, draw_plans, list_plans
from lrl_agents.measures.correlated.rows import Parts, parts_of, row_size, rows_of
from lrl_agents.sets.triggers import triggers_of

MOST_PLANS = 10**6
_NUMBERS_AT_ONCE, _SLACK = 2**21, 1e-5
Seed = int | np.random.Generator | None
_MOST_NUMBERS_IF_PURE, _MOST_NUMBERS = 2**22, 2**28


class CorrelationDevice:
    """Draws part `k` with the probability `weights[k]`, and then for each player, independently,
    a plan from its strategy in `profiles[k]`. Each player is told only its own plan."""

    def __init__(self, game: FiniteGame, weights: ArrayLike, profiles: ArrayLike) -> None:
        self.game, self.profiles = game, frozen(np.array(profiles, np.float64, order="C", ndmin=2))
        """For each part, all the players' strategies in sequence form, end to end."""
        weights = finite_vector("The weights", weights, len(self.profiles))
        if (weights < 0).any() or not weights.any():
            raise InputError("A device's weights cannot be negative or all zero.")
        self.weights = frozen(weights / weights.sum())
        if self.profiles.shape[1:] != (game.offsets[-1],):
            raise InputError(f"A profile of {game.name} has {game.offsets[-1]:,} entries.")
        for player, own in enumerate(self._by_player(self.profiles)):
            excess = game.treeplexes[player].constraints() @ own.T
            excess[0] -= 1
            if not (own.min() >= -_SLACK and np.abs(excess).max() <= _SLACK):
                raise InputError(f"Not every profile holds a strategy for player {player}.")

    @classmethod
    def of_policies(
        cls, game: GameLike, policies: Sequence[Any], weights: ArrayLike | None = None
    ) -> "CorrelationDevice":
        """Draws one of these OpenSpiel policies for all the players; by default, uniformly."""
        compiled = finite(load_game(game), "A correlation device")
        if not policies:
            raise InputError("A device needs at least one policy.")
        behaviors = ([behavior_of(compiled, x, i) for i in compiled.players] for x in policies)
        profiles = [TreeplexPolicy(compiled, each).profile for each in behaviors]
        return cls(compiled, np.ones(len(profiles)) if weights is None else weights, profiles)

    @classmethod
    def of_table(cls, game: FiniteGame, table: Floats) -> "CorrelationDevice":
        """From a normal-form game's joint distribution.

        The parts of a small one are its cells. In a large one, each part is a row of cells.
        """
        size, longest = int(game.offsets[-1]), int(np.argmax(table.shape))
        is_pure = table.size * size <= _MOST_NUMBERS_IF_PURE
        masses = table if is_pure else table.sum(axis=longest, keepdims=True)
        if np.count_nonzero(masses) * size > _MOST_NUMBERS:
            raise InputError(
                f"The device of {game.name} would need more than {_MOST_NUMBERS:,} numbers. "
                "Use run.joint_distribution, which holds the same play as a table."
            )
        cells = np.nonzero(masses)
        profiles = np.zeros((len(cells[0]), size))
        profiles[:, game.offsets[:-1]] = 1.0
        for player, actions in enumerate(cells):
            own = profiles[:, game.offsets[player] + 1 : game.offsets[player + 1]]
            if player == longest and not is_pure:
                others = cells[:player] + cells[player + 1 :]
                own[:] = np.moveaxis(table, player, -1)[others] / masses[cells][:, None]
            elif own.size:
                own[np.arange(len(own)), actions] = 1.0
        return cls(game, masses[cells], profiles)

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return f"<{len(self):,}-part CorrelationDevice for {self.game.name}>"

    def _by_player(self, profiles: Floats) -> list[Floats]:
        return np.split(profiles, self.game.offsets[1:-1], axis=-1)

    @cached_property
    def _means(self) -> Parts:
        total = np.zeros(row_size(self.game))
        for weight, row in zip(self.weights, rows_of(self.game, self.profiles), strict=True):
            total += weight * row
        return parts_of(self.game, total)

    @property
    def values(self) -> Floats:
        """Each player's expected payoff when all obey."""
        return self._means.payoffs.copy()

    @property
    def welfare(self) -> float:
        return float(self.values.sum())

    @property
    def gains(self) -> Floats:
        """What each player would add by ignoring the device, and playing its best strategy."""
        best = self.game.meter.best_values(self._means.utilities)
        return np.maximum(best - self._means.earned, 0.0)

    @property
    def cce_gap(self) -> float:
        return float(self.gains.max())

    @cached_property
    def efcce_gap(self) -> float:
        """The most that a player gains by leaving at one infoset, before it hears the advice."""
        return self._trigger_gap(coarse=True)

    @cached_property
    def efce_gap(self) -> float:
        """The most that a player gains by disobeying from one piece of advice on."""
        return self._trigger_gap(coarse=False)

    def _trigger_gap(self, coarse: bool) -> float:
        game = self.game
        triggers = [triggers_of(tree, coarse) for tree in game.treeplexes]
        totals = [each.deviations.zeros() for each in triggers]
        for weight, row in zip(self.weights, rows_of(game, self.profiles), strict=True):
            play = map(game.split, parts_of(game, row)[:2])
            for each, total, x, u in zip(triggers, totals, *play, strict=True):
                total += weight * each.gains(x, u)
        return max(0.0, *(float(x.best_gain(y)) for x, y in zip(triggers, totals, strict=True)))

    @cached_property
    def ce_gap(self) -> float | None:
        """The most that a player gains by swapping whole plans. None past a million plans."""
        game = self.game
        if max(tree.log_pure_strategies for tree in game.treeplexes) > math.log(MOST_PLANS + 0.5):
            return None
        utilities = [parts_of(game, row).utilities for row in rows_of(game, self.profiles)]
        weighted = self._by_player(self.weights[:, None] * utilities)
        return max(map(self._gain_by_swapping, game.players, weighted))

    def _gain_by_swapping(self, player: int, utilities: Floats) -> float:
        tree, strategies = self.game.treeplexes[player], self._by_player(self.profiles)[player]
        with np.errstate(divide="ignore"):
            logs = np.log([behavior_in(tree, each) for each in strategies]).T.copy()
        plans, gain, step = list_plans(tree), 0.0, _NUMBERS_AT_ONCE // max(logs.shape) + 1
        for start in range(0, plans.shape[0], step):
            chances = np.exp((some := plans[start : start + step]) @ logs)
            advised = np.flatnonzero(chances.any(axis=1))
            for plan, u in zip(some[advised].toarray(), chances[advised] @ utilities, strict=True):
                gain += max(0.0, float(tree.best_value(u) - plan @ u))
        return gain

    def _policy_of(self, profile: Floats) -> TreeplexPolicy:
        game = self.game
        return TreeplexPolicy(game, [*map(behavior_in, game.treeplexes, game.split(profile))])

    def policy(self, part: int) -> TreeplexPolicy:
        return self._policy_of(self.profiles[whole_number("part", part, 0, len(self) - 1)])

    def _draw(self, count: int, seed: Seed) -> Iterator[list[NDArray[np.bool_]]]:
        """Each player's plans, a few draws at a time."""
        is_number = not isinstance(seed, np.random.Generator | None)
        rng = np.random.default_rng(whole_number("seed", seed) if is_number else seed)
        parts = rng.choice(len(self), whole_number("count", count), p=self.weights)
        for some in np.array_split(
            parts, len(parts) * self.profiles[0].size // _NUMBERS_AT_ONCE + 1
        ):
            pairs = zip(self.game.treeplexes, self._by_player(self.profiles[some]), strict=True)
            yield [draw_plans(tree, own, rng) for tree, own in pairs]

    @overload
    def sample(self, count: None = None, *, seed: Seed = None) -> TreeplexPolicy: ...

    @overload
    def sample(self, count: int, *, seed: Seed = None) -> list[TreeplexPolicy]: ...

    def sample(self, count: int | None = None, *, seed: Seed = None) -> Any:
        """One draw, or a list of `count`: a deterministic policy with every player's plan."""
        drawn = self._draw(1 if count is None else count, seed)
        policies = [self._policy_of(row) for some in drawn for row in np.hstack(some, dtype=float)]
        return policies[0] if count is None else policies

    def sample_actions(self, count: int, *, seed: Seed = None) -> list[Ints]:
        """The draws of `sample`, as an array for each player, by draw and infoset.

        An entry is the action's place among the legal ones, or -1 where the plan never gets to.
        In a normal-form game there is no axis for the infosets.
        """
        trees = self.game.treeplexes
        drawn = ([*map(actions_of, trees, plans)] for plans in self._draw(count, seed))
        actions = [np.concatenate(own) for own in zip(*drawn, strict=True)]
        if self.game.is_normal_form:
            return [own.max(axis=1, initial=0) for own in actions]
        return actions

    def require_game(self, game: FiniteGame) -> None:
        """Raise an error unless `game` is the device's, in any build."""
        if game is not self.game:
            behavior_of(game, self.policy(0), 0)

    def mediator(self, seed: int | None = None) -> Mediator:
        return Mediator(self.game, self.weights, self.profiles, seed)

    def bots(self, seed: int | None = None) -> list[Any]:
        """A `pyspiel.Bot` for each seat. They obey one shared draw in each episode."""
        return [*map(self.mediator(seed).bot, self.game.players)]

    def evaluated_policy(self) -> NoReturn:
        raise InputError(
            "A correlation device is no policy for one seat, since its players share a draw. Use "
            "device.bots(), give it to play_episodes or an environment, or take device.sample()."
        )

    def to_pyspiel(self) -> list[tuple[float, Any]]:
        """Each part's probability and `pyspiel.TabularPolicy`, as `pyspiel.cce_dist` takes them."""
        return [
            (weight, self.policy(k).to_pyspiel()) for k, weight in enumerate(self.weights.tolist())
        ]

    def rows(self, part: int) -> Iterator[dict[str, Any]]:
        """The rows of `policy(part).table()` for the infosets that the part's strategies reach."""
        pairs = zip(self.game.treeplexes, self.game.split(self.profiles[part]), strict=True)
        reached = np.concatenate([x[tree.declared_order[tree.parents]] > 0 for tree, x in pairs])
        return (row for row, keep in zip(self.policy(part).rows(), reached, strict=True) if keep)

    def summary(self) -> dict[str, Any]:
        results = {name: getattr(self, name) for name in ("welfare", "cce_gap")}
        return {"game": self.game.name, "values": self.values.tolist(), **results}

    def as_json(self) -> Iterator[bytes]:
        """The file of `write`, in pieces."""
        head = json.dumps(self.summary() | {"fingerprint": self.game.fingerprint})
        yield f'{head[:-1]},\n"parts": [\n'.encode()
        for part, weight in enumerate(self.weights.tolist()):
            rows = ",\n".join(map(json.dumps, self.rows(part)))
            comma = "," * (part + 1 < len(self))
            yield f'{{"probability": {weight}, "policy": [\n{rows}]}}{comma}\n'.encode()
        yield b"]}\n"

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write it as JSON, in the game's own words."""
        with creating(path, overwrite, "device.json") as file:
            file.writelines(self.as_json())
