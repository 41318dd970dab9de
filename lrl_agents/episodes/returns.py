"""`play_episodes`: any mix of agents at one game, and their mean returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.episodes.seats import Table, one_for_each
from lrl_agents.errors import InputError, flag, number_in, whole_number
from lrl_agents.interop.loading import GameLike
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.referee import Referee


def checked_confidence(confidence: float) -> float:
    if number_in("confidence", confidence, 0, 1) in (0, 1):
        raise InputError(f"confidence must lie strictly between 0 and 1, not {confidence}.")
    return float(confidence)


def half_width_of(samples: Floats, confidence: float, bounds: Sequence[float] = ()) -> Floats:
    """Of the Student t interval of each column's mean. After one sample it is infinite.

    Samples that miss a rare outcome understate the variance, and fifty wins in fifty show none.
    So the variance takes in `z²` more samples at each of `bounds`.
    """
    from scipy.special import ndtri, stdtrit

    if (count := len(samples)) == 1:
        return np.full(samples.shape[1:], math.inf)
    level, mean = (1 + confidence) / 2, samples.mean(axis=0)
    squares = ((samples - mean) ** 2).sum(axis=0)
    squares += ndtri(level) ** 2 * sum((bound - mean) ** 2 for bound in bounds)
    return stdtrit(count - 1, level) * np.sqrt(squares / (count - 1) / count)


@dataclass(frozen=True, eq=False, repr=False)
class Returns:
    """The intervals assume independent episodes, which holds only while no agent learns."""

    returns: Floats
    """A row for each episode, and a column for each player."""
    confidence: float
    agents: list[Any]
    """Who sat in each seat. A learner's spec has become an `Agent`, and a policy a `Bot`."""

    @property
    def mean(self) -> Floats:
        return self.returns.mean(axis=0)

    @property
    def half_width(self) -> Floats:
        """Of each mean's Student t interval. After one episode it is infinite."""
        return half_width_of(self.returns, self.confidence)

    @property
    def interval(self) -> Floats:
        """A row of `(low, high)` for each player."""
        return np.column_stack((self.mean - self.half_width, self.mean + self.half_width))

    def __repr__(self) -> str:
        pairs = zip(self.mean, self.half_width, strict=True)
        means = ", ".join(f"{mean:.4g} ± {half_width:.2g}" for mean, half_width in pairs)
        level = f"{100 * self.confidence:g}% intervals"
        return f"<Mean returns over {len(self.returns):,} episodes, with {level}: {means}>"


def play_episodes(
    game: GameLike,
    agents: Any | Sequence[Any],
    episodes: int = 1000,
    *,
    seed: int | None = None,
    is_evaluation: bool = False,
    confidence: float = 0.95,
) -> Returns:
    """Play `episodes` episodes with one agent for each seat; see `Table` for the kinds.

    `seed` fixes chance, and the choices of specs, runs and policies. An agent or bot that the
    caller built has a seed of its own. Under `is_evaluation` no agent learns.
    """
    episodes = whole_number("episodes", episodes, 1)
    confidence = checked_confidence(confidence)
    referee = Referee(GameSource(game))
    seated = one_for_each(referee.players, agents)
    table = Table(referee, seated, flag("is_evaluation", is_evaluation))
    returns = np.empty((episodes, len(seated)))
    if seed is not None:
        table.seed(seed)
    for episode in range(episodes):
        table.reset()
        returns[episode] = referee.returns()
    return Returns(returns, confidence, [seat.agent for seat in table.seats.values()])
