"""Computes a run's results at one round from its sums, each at most once."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import State
from lrl_agents.errors import cause_of
from lrl_agents.games.base import Game
from lrl_agents.games.gains import GainMeter
from lrl_agents.measures.correlated.kept_play import KeptPlay
from lrl_agents.measures.evaluate import Evaluation
from lrl_agents.measures.trackers import JointPlay, SwapRegret, Tracker
from lrl_agents.measures.trigger_gaps import TriggerRegret
from lrl_agents.play.ledger import Ledger

logger = logging.getLogger(__name__)

COLUMNS = (
    *("rounds", "seconds", "regret", "cce_gap", "nash_conv", "current_nash_conv", "values"),
    *("average_powers", "mean_payoff", "swap_regret", "ce_gap", "path_length"),
    *("cce_gap_power", "ce_gap_power", "welfare"),
    *("trigger_regret", "efce_gap", "efce_gap_power", "efcce_gap", "efcce_gap_power"),
)
"""The results that the history keeps."""

# Under concave payoffs NashConv is only a bound, and a lopsided one: it can favour the average that
# is further from equilibrium. So there the plain average must win by this factor.
_BOUND_MARGIN = 10.0


class Sums(NamedTuple):
    """All that results are computed from."""

    game: Game
    alternate: bool
    meter: GainMeter | None
    """In place of the game's own."""
    strategies: Floats
    ledger: Ledger
    trackers: Mapping[str, Tracker]
    learned_gap: str | None
    """The strictest trigger gap that every seat learns to close."""

    def state(self) -> State:
        state = State()
        state.keep("strategies", self.strategies, self.game.declared_order)
        state.include("ledger", self.ledger.state)
        for name, tracker in self.trackers.items():
            state.include(name, tracker.state)
        return state


class _Average(NamedTuple):
    powers: Floats
    profile: Floats
    evaluation: Evaluation


class _Gap(NamedTuple):
    size: float | None = None
    power: int | None = None


class Standing:
    """The results, for as long as the sums stay as they are. `Results` says what they mean."""

    def __init__(self, sums: Sums, seconds: float) -> None:
        self._sums, self._game = sums, sums.game
        self.rounds, self.seconds = sums.ledger.rounds, seconds
        self._meter, self._failed = sums.meter or sums.game.meter, False

    def result(self, name: str, lenient: bool) -> Any:
        """If `lenient`, what cannot be measured is None: a broken game must not cost the rest."""
        try:
            return getattr(self, name)
        except Exception as error:
            if not lenient:
                raise
            if not self._failed:
                cause, self._failed = cause_of(error), True
                logger.warning("Some results of round %d are missing: %s", self.rounds, cause)
        powers, profile = self._averages()[0]
        return {"average": profile, "average_powers": powers}.get(name)

    def row(self, lenient: bool) -> dict[str, Any]:
        return {name: self.result(name, lenient) for name in COLUMNS}

    @cached_property
    def regret(self) -> Floats:
        return self._sums.ledger.regret(self._meter)

    @property
    def mean_payoff(self) -> Floats | None:
        return self._sums.ledger.mean_payoff()

    def _tracked(self, name: str) -> Floats | None:
        tracker = self._sums.trackers.get(name)
        return None if tracker is None or isinstance(tracker, KeptPlay) else tracker.value()

    @cached_property
    def swap_regret(self) -> Floats | None:
        return self._tracked("swap_regret")

    @property
    def joint_distribution(self) -> Floats | None:
        joint = self._sums.trackers.get("joint_distribution")
        if not (self.rounds and isinstance(joint, JointPlay)):
            return None
        gap = self._cce if self._ce.size is None else self._ce
        return joint.value(gap.power or 0)

    @property
    def path_length(self) -> Floats | None:
        return self._tracked("path_length")

    @property
    def _has_joint_play(self) -> bool:
        return self.rounds > 0 and not self._sums.alternate

    @cached_property
    def _mean_regrets(self) -> dict[int, Floats]:
        return self._sums.ledger.mean_regrets(self._meter, self.regret)

    @property
    def gains_and_payoffs(self) -> dict[int, tuple[Floats, Floats | None]]:
        """Under the joint play, by the power of its weights."""
        ledger = self._sums.ledger
        return {power: (x, ledger.mean_payoff(power)) for power, x in self._mean_regrets.items()}

    def _gap(self, name: str, mean_regrets: Mapping[int, Floats]) -> _Gap:
        """The smallest, where equal weights win a tie.

        But all follow the weights of a learned gap, so that the run's one device is that
        equilibrium.
        """
        gaps = {power: _Gap(max(0.0, float(x.max())), power) for power, x in mean_regrets.items()}
        if self._sums.learned_gap in (None, name):
            return min(gaps.values())
        return gaps[getattr(self, f"{self._sums.learned_gap}_power")]

    @cached_property
    def _cce(self) -> _Gap:
        return self._gap("cce_gap", self._mean_regrets) if self._has_joint_play else _Gap()

    @cached_property
    def _ce(self) -> _Gap:
        swaps = self._sums.trackers.get("swap_regret")
        if not (self._has_joint_play and isinstance(swaps, SwapRegret)):
            return _Gap()
        return self._gap("ce_gap", swaps.mean_regrets(self.rounds))

    @property
    def cce_gap(self) -> float | None:
        return self._cce.size

    @property
    def cce_gap_power(self) -> int | None:
        return self._cce.power

    @property
    def welfare(self) -> float | None:
        if self._cce.power is None:
            return None
        if self._game.constant_sum is not None:
            return self._game.constant_sum
        payoffs = self._sums.ledger.mean_payoff(self._cce.power)
        return None if payoffs is None else float(payoffs.sum())

    @property
    def ce_gap(self) -> float | None:
        return self._ce.size

    @property
    def ce_gap_power(self) -> int | None:
        return self._ce.power

    def _trigger_gap(self, name: str) -> _Gap:
        regret = self._sums.trackers.get(name)
        if not (self._has_joint_play and isinstance(regret, TriggerRegret)):
            return _Gap()
        return self._gap(name, regret.mean_regrets())

    @cached_property
    def _efce(self) -> _Gap:
        return self._trigger_gap("efce_gap")

    @cached_property
    def _efcce(self) -> _Gap:
        return self._trigger_gap("efcce_gap")

    @property
    def trigger_regret(self) -> Floats | None:
        return self._tracked("efce_gap")

    @property
    def efce_gap(self) -> float | None:
        return self._efce.size

    @property
    def efce_gap_power(self) -> int | None:
        return self._efce.power

    @property
    def efcce_gap(self) -> float | None:
        return self._efcce.size

    @property
    def efcce_gap_power(self) -> int | None:
        return self._efcce.power

    def _evaluate(self, profile: Floats) -> Evaluation:
        return Evaluation(*self._meter.values_and_gains(profile))

    def _averages(self) -> Sequence[tuple[Floats, Floats]]:
        game = self._game
        if not self.rounds:
            return [(np.zeros(game.num_players), self.current)]
        averages = self._sums.ledger.averages()
        if game.is_code and not game.multilinear:
            for _, profile in averages:
                for each, own in zip(game.strategy_sets, game.split(profile), strict=True):
                    own[:] = each.off_faces(own)
        return averages

    @cached_property
    def _best(self) -> _Average:
        """Of the averages that the learners ask for, the one with the lowest NashConv."""
        measured = [_Average(powers, x, self._evaluate(x)) for powers, x in self._averages()]
        if len(measured) > 2:  # A shared choice, which must not depend on whose own came first.
            return min(measured, key=lambda each: (each.evaluation.nash_conv, each.powers.sum()))
        first, last = measured[0], measured[-1]
        margin = 1.0 if self._game.multilinear else _BOUND_MARGIN
        return first if margin * first.evaluation.nash_conv <= last.evaluation.nash_conv else last

    @property
    def average(self) -> Floats:
        return self._best.profile

    @property
    def average_powers(self) -> Floats:
        return self._best.powers

    @property
    def nash_conv(self) -> float:
        return self._best.evaluation.nash_conv

    @property
    def values(self) -> Floats | None:
        return self._best.evaluation.values

    @property
    def outcome(self) -> dict[str, Any]:
        return self._game.outcome(self._game.split(self.average.copy()))

    @property
    def current(self) -> Floats:
        return self._sums.strategies.copy()

    @cached_property
    def current_nash_conv(self) -> float:
        return self._evaluate(self._sums.strategies).nash_conv
