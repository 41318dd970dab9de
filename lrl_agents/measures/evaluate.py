"""The exact payoffs and best-response gains of a profile."""

from dataclasses import dataclass

from lrl_agents._support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Evaluation:
    values: Floats | None
    """Each player's expected payoff. None in a game that supplies only gradients."""
    gains: Floats
    """What each player would add by best-responding; an upper bound under concave utilities."""

    @property
    def nash_conv(self) -> float:
        return float(self.gains.sum())

    @property
    def exploitability(self) -> float:
        return self.nash_conv / len(self.gains)
