"""All that is measured about a run's play."""

import math
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.games.finite import finite
from lrl_agents.games.gains import GainMeter
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.learners.base import BoundLearner
from lrl_agents.measures.evaluate import Evaluation
from lrl_agents.measures.history import History
from lrl_agents.measures.trackers import Tracker
from lrl_agents.play.ledger import Ledger
from lrl_agents.play.loop import Loop
from lrl_agents.play.seats import Seat

# Under concave payoffs NashConv is only a bound, and a lopsided one: it can favour the average that
# is further from equilibrium. So there the plain average must win by this factor.
_BOUND_MARGIN = 10.0


class _Average(NamedTuple):
    powers: Floats
    profile: Floats
    evaluation: Evaluation


class Results:
    """The reading side of a `Run`, which sets these fields and plays the rounds."""

    game: Game
    seats: list[Seat]
    learners: list[BoundLearner]
    alternate: bool
    seconds: float
    _loop: Loop
    _ledger: Ledger
    _meter: GainMeter
    _trackers: dict[str, Tracker]
    _records: list[dict[str, Any]]

    @property
    def rounds(self) -> int:
        return self._ledger.rounds

    @property
    def agents(self) -> list[str]:
        return [seat.label for seat in self.seats]

    @property
    def compiled(self) -> bool:
        """Whether the game and every seat run as machine code."""
        return self._loop.compiled

    @property
    def regret(self) -> Floats:
        """Equation (1) of the paper: unweighted, and possibly negative."""
        return self._ledger.regret()

    @property
    def cce_gap(self) -> float | None:
        """The largest gain from deviating from the average joint play. None with `alternate`."""
        return self._per_round(self.regret)

    @property
    def tracked(self) -> list[str]:
        """Which of `swap_regret`, `joint_distribution` and `path_length` this run keeps."""
        return list(self._trackers)

    def _tracked(self, name: str) -> Floats | None:
        return self._trackers[name].value() if name in self._trackers else None

    @property
    def swap_regret(self) -> Floats | None:
        """In a normal-form game, the gain from the best remapping of each player's actions."""
        return self._tracked("swap_regret")

    @property
    def ce_gap(self) -> float | None:
        """How far `joint_distribution` is from a correlated equilibrium."""
        return self._per_round(self.swap_regret)

    @property
    def joint_distribution(self) -> Floats | None:
        """In a normal-form game, the average joint play, with an axis for each player."""
        return self._tracked("joint_distribution") if self.rounds else None

    @property
    def path_length(self) -> Floats | None:
        """Each player's second-order path length, with `track=["path_length"]`."""
        return self._tracked("path_length")

    def _per_round(self, regret: Floats | None) -> float | None:
        if regret is None or self.alternate or not self.rounds:
            return None
        return max(0.0, float(regret.max())) / self.rounds

    @property
    def nash_conv(self) -> float:
        """The sum of the best-response gains against the average strategies."""
        return self._average().evaluation.nash_conv

    @property
    def exploitability(self) -> float:
        return self.nash_conv / self.game.num_players

    @property
    def current_nash_conv(self) -> float:
        """`nash_conv` of the current strategies."""
        return self._evaluate(self._loop.strategies).nash_conv

    @property
    def values(self) -> Floats | None:
        """The payoffs of the average strategies."""
        return self._average().evaluation.values

    @property
    def mean_payoff(self) -> Floats | None:
        """What each player earned, per round."""
        return self._ledger.mean_payoff()

    @property
    def gap_name(self) -> str:
        """The measure that `until` watches."""
        return "exploitability" if self.game.is_two_player_constant_sum else "cce_gap"

    @property
    def gap(self) -> float:
        """Exploitability in a two-player constant-sum game, and `cce_gap` in any other."""
        self._require_gap()
        gap = getattr(self, self.gap_name)
        return math.inf if gap is None else gap

    def _require_gap(self) -> None:
        if self.alternate and self.gap_name == "cce_gap":
            raise InputError(
                f"In {self.game.name}, until watches cce_gap, which has no meaning under "
                "alternating updates. Drop one of the two options."
            )

    def _average(self) -> _Average:
        """Of the averages that the learners ask for, the one with the lowest NashConv."""
        start = np.zeros(self.game.num_players), self._loop.strategies.copy()
        kept = self._ledger.averages() if self.rounds else [start]
        measured = [_Average(powers, x, self._evaluate(x)) for powers, x in kept]
        first, last = measured[0], measured[-1]
        margin = 1.0 if self.game.multilinear else _BOUND_MARGIN
        return first if margin * first.evaluation.nash_conv <= last.evaluation.nash_conv else last

    @property
    def average_powers(self) -> Floats:
        """Round `t` has the weight `t ** power` in each player's average, as it stands now."""
        return self._average().powers.copy()

    def _evaluate(self, profile: Floats) -> Evaluation:
        return Evaluation(*self._meter.values_and_gains(profile))

    def average_strategies(self) -> list[Floats]:
        """Each player's average, with its learner's own weights, as a point of its set."""
        return self.game.split(self._average().profile)

    def current_strategies(self) -> list[Floats]:
        """What each player will play in the next round."""
        return self.game.split(self._loop.strategies.copy())

    @property
    def outcome(self) -> dict[str, Any]:
        """The average strategies in the game's own terms, such as quantities or flows by edge."""
        return self.game.outcome(self.average_strategies())

    def average_policy(self) -> TreeplexPolicy:
        game = finite(self.game, "A policy (unlike average_strategies)")
        return TreeplexPolicy.from_strategies(game, self.average_strategies())

    def current_policy(self) -> TreeplexPolicy:
        game = finite(self.game, "A policy (unlike current_strategies)")
        return TreeplexPolicy(game, [learner.behavior() for learner in self.learners])

    def _record(self, measured: _Average | None = None) -> dict[str, Any]:
        regret, (powers, _, average) = self.regret, measured or self._average()
        swap_regret = self.swap_regret
        return {
            "rounds": self.rounds,
            "seconds": self.seconds,
            "regret": regret,
            "cce_gap": self._per_round(regret),
            "nash_conv": average.nash_conv,
            "current_nash_conv": self.current_nash_conv,
            "values": average.values,
            "average_powers": powers.copy(),
            "mean_payoff": self.mean_payoff,
            "swap_regret": swap_regret,
            "ce_gap": self._per_round(swap_regret),
            "path_length": self.path_length,
        }

    @property
    def history(self) -> History:
        """The measures at twenty rounds a decade, and at the latest round."""
        recorded = self._records[-1]["rounds"] if self._records else 0
        return History(self._records + ([self._record()] if self.rounds > recorded else []))

    def summary(self) -> dict[str, Any]:
        """The present results, under the names that they have on the run."""
        average = self._average()
        record = self._record(average)
        return {
            "game": self.game.name,
            "agents": self.agents,
            "alternate": self.alternate,
            **record,
            "exploitability": record["nash_conv"] / self.game.num_players,
            "outcome": self.game.outcome(self.game.split(average.profile)),
            "regret_is_upper_bound": not self.game.multilinear,
            "reports": [learner.report() for learner in self.learners],
        }
