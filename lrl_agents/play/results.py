"""All that is measured about a run's play."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.finite import finite
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.measures.correlated.device import CorrelationDevice
from lrl_agents.measures.history import History
from lrl_agents.play.archive import Archive
from lrl_agents.play.correlation import device_of
from lrl_agents.play.engine import Engine
from lrl_agents.play.marks import history_of
from lrl_agents.play.seats import titled
from lrl_agents.play.standing import COLUMNS
from lrl_agents.play.turns import Turns, between_rounds


def _starts(seats: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    seed = next((seat["seed"] for seat in seats if seat.get("seed") is not None), None)
    return {"starts": [seat.get("start") for seat in seats], "seed": seed}


class Results:
    """The reading side of a `Run`. Any thread may read, and sees the state between two rounds."""

    def __init__(self, source: Engine | Archive, alternate: bool) -> None:
        self.game, self.alternate = source.game, alternate
        self.checkpoints: set[str] = set()
        """The checksums of the saves that this run continues, and so may replace unasked."""
        self._source = source  # A loaded run's is its record, until it has played another round.
        self._turns = Turns()

    @between_rounds
    def _result(self, name: str) -> Any:
        return self._source.result(name)

    def _number(self, name: str) -> float:
        """NaN where a failure of the game kept it from being measured."""
        value = self._result(name)
        return math.nan if value is None else value

    @property
    @between_rounds
    def rounds(self) -> int:
        return self._source.rounds

    @property
    @between_rounds
    def seconds(self) -> float:
        """Time spent playing rounds, without loading, compiling or measuring."""
        return self._source.seconds

    @property
    def agents(self) -> list[str]:
        return list(self._source.labels)

    @property
    @between_rounds
    def settings(self) -> list[dict[str, Any]]:
        """Each seat's settings, as resolved."""
        return self._source.seat_settings()

    @property
    @between_rounds
    def starts(self) -> list[str | None]:
        """What each seat was given to start from. None is its learner's own start."""
        return _starts(self._source.seat_facts())["starts"]

    @property
    @between_rounds
    def seed(self) -> int | None:
        """The seed of a random start."""
        return _starts(self._source.seat_facts())["seed"]

    @property
    def titles(self) -> list[str]:
        """`agents`, each with the step size that ran, as in `lrl-oftrl:eta=auto`."""
        return [*map(titled, self.agents, self.settings)]

    @property
    @between_rounds
    def changes(self) -> list[dict[str, Any]]:
        """Each time that the run was resumed under another revision of an agent's rule."""
        return copy.deepcopy(self._source.changes)

    @property
    def regret(self) -> Floats:
        """Equation (1) of the paper: unweighted, and possibly negative."""
        return self._result("regret")

    @property
    def cce_gap(self) -> float | None:
        """The largest gain from deviating from the average joint play. None with `alternate`.

        Of equal and late weights on the rounds, it takes those with the smaller gap; or if every
        seat is trigger-oftrl, those of `gap`.
        """
        return self._result("cce_gap")

    @property
    def cce_gap_power(self) -> int | None:
        """Round `t` has the weight `t ** power` in `cce_gap`, as it stands now."""
        return self._result("cce_gap_power")

    @property
    def welfare(self) -> float | None:
        """The sum of the players' payoffs under the joint play that `cce_gap` measures."""
        return self._result("welfare")

    @property
    def tracked(self) -> list[str]:
        """Which of the measures that `track` can name this run keeps."""
        return list(self._source.tracked)

    @property
    def swap_regret(self) -> Floats | None:
        """In a normal-form game, the gain from the best remapping of each player's actions."""
        return self._result("swap_regret")

    @property
    def ce_gap(self) -> float | None:
        """How far `joint_distribution` is from a correlated equilibrium."""
        return self._result("ce_gap")

    @property
    def ce_gap_power(self) -> int | None:
        """Round `t` has the weight `t ** power` in `ce_gap` and `joint_distribution`."""
        return self._result("ce_gap_power")

    @property
    def joint_distribution(self) -> Floats | None:
        """In a normal-form game, the average joint play, with an axis for each player."""
        return self._result("joint_distribution")

    def correlation_device(
        self, concept: str = "cce", *, approximate: bool = False
    ) -> CorrelationDevice:
        """The joint play whose gap is `cce_gap`; or that of "efcce", "efce" or "ce".

        It needs `track=["joint_distribution"]`. `approximate` accepts one that lost precision to
        the bound on its memory.
        """
        if self.alternate:
            raise InputError("Under alternating updates there is no joint play, and so no device.")
        return self._turns.take(lambda: device_of(self._source, concept, approximate))

    @property
    def efce_gap(self) -> float | None:
        """The most that a player gains by one trigger: disobeying from one piece of advice on."""
        return self._result("efce_gap")

    @property
    def efce_gap_power(self) -> int | None:
        """Round `t` has the weight `t ** power` in `efce_gap`."""
        return self._result("efce_gap_power")

    @property
    def efcce_gap(self) -> float | None:
        """The most that a player gains by leaving at one infoset, before it hears the advice."""
        return self._result("efcce_gap")

    @property
    def efcce_gap_power(self) -> int | None:
        """Round `t` has the weight `t ** power` in `efcce_gap`."""
        return self._result("efcce_gap_power")

    @property
    def trigger_regret(self) -> Floats | None:
        """Each player's gain from its best trigger, summed over the rounds. See `efce_gap`."""
        return self._result("trigger_regret")

    @property
    def path_length(self) -> Floats | None:
        """Each player's second-order path length, with `track=["path_length"]`."""
        return self._result("path_length")

    @property
    def nash_conv(self) -> float:
        """The sum of the best-response gains against the average strategies."""
        return self._number("nash_conv")

    @property
    def exploitability(self) -> float:
        return self.nash_conv / self.game.num_players

    @property
    def current_nash_conv(self) -> float:
        """`nash_conv` of the current strategies."""
        return self._number("current_nash_conv")

    @property
    def values(self) -> Floats | None:
        """The payoffs of the average strategies."""
        return self._result("values")

    @property
    def mean_payoff(self) -> Floats | None:
        """What each player earned, per round."""
        return self._result("mean_payoff")

    @property
    def measures(self) -> dict[str, Any]:
        """The present value of each function in `track`, by name."""
        values = (self._result("measures") or {}).items()
        return {name: None if x is None else np.array(x, float)[()] for name, x in values}

    @property
    def gap_name(self) -> str:
        """The measure that `until` watches."""
        usual = "exploitability" if self.game.is_two_player_constant_sum else "cce_gap"
        return self._result("learned_gap") or usual

    @property
    def gap(self) -> float:
        """Exploitability in a two-player constant-sum game, and `cce_gap` in any other.

        If every seat is trigger-oftrl, it is `efce_gap`, or with a coarse one `efcce_gap`.
        """
        self._require_gap()
        gap = getattr(self, self.gap_name)
        return math.inf if gap is None else gap

    def _require_gap(self) -> None:
        if self.alternate and self.gap_name == "cce_gap":
            raise InputError(
                f"In {self.game.name}, until watches cce_gap, which has no meaning under "
                "alternating updates. Drop one of the two options."
            )

    @property
    def average_powers(self) -> Floats:
        """Round `t` has the weight `t ** power` in each player's average, as it stands now."""
        return self._result("average_powers")

    def average_strategies(self) -> list[Floats]:
        """Each player's average, with its learner's own weights, as a point of its set.

        In a matrix game that is a plain vector of probabilities.
        """
        return self.game.plain(self.points("average"))

    def current_strategies(self) -> list[Floats]:
        """What each player will play in the next round."""
        return self.game.plain(self.points("current"))

    def points(self, which: Literal["average", "current"] = "average") -> list[Floats]:
        """The strategies as learners see them: in a finite game, always with the leading 1."""
        return self.game.split(self._result(which))

    @property
    def outcome(self) -> dict[str, Any]:
        """The average strategies in the game's own terms, such as quantities or flows by edge."""
        return self._result("outcome")

    def average_policy(self) -> TreeplexPolicy:
        game = finite(self.game, "A policy (unlike average_strategies)")
        return TreeplexPolicy.from_strategies(game, self.points("average"))

    def current_policy(self) -> TreeplexPolicy:
        game = finite(self.game, "A policy (unlike current_strategies)")
        return TreeplexPolicy(game, game.split(self._result("behaviors")))

    @property
    @between_rounds
    def history(self) -> History:
        """The measures at the rounds that `record_every` sets, and at the latest round."""
        return history_of(self._source.history_rows())

    @between_rounds
    def summary(self) -> dict[str, Any]:
        """The present results, under the names that they have on the run."""
        results = {name: self._result(name) for name in COLUMNS}
        asked = {"measures": self.measures, "record_every": self._result("record_every")}
        asked |= {name: self._result(name) for name in ("device", "learned_gap")}
        results |= {name: value for name, value in asked.items() if value}
        nash_conv, seats = results["nash_conv"], self._source.seat_facts()
        starts = _starts(seats)
        return {
            "game": self.game.name,
            "agents": self.agents,
            "settings": self.settings,
            "alternate": self.alternate,
            **(starts if any(starts["starts"]) else {}),
            **results,
            "exploitability": None if nash_conv is None else self.exploitability,
            "outcome": self.outcome,
            "regret_is_upper_bound": not self.game.multilinear,
            "reports": [seat["report"] for seat in seats],
            "changes": self.changes,
        }
