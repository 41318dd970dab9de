"""`league`: plays every seating, exactly where it can and otherwise on shared deals."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.progress import progress_bar
from lrl_agents.episodes.returns import checked_confidence, half_width_of
from lrl_agents.errors import InputError, cause_of, flag, hand_over, whole_number
from lrl_agents.experiments.leagues.deals import sampled_returns
from lrl_agents.experiments.leagues.entrants import Arena, Contender, named_entrants
from lrl_agents.experiments.leagues.results import League, Meeting
from lrl_agents.experiments.leagues.stand_ins import global_generators_restored
from lrl_agents.experiments.match import Entrants, checked_seatings
from lrl_agents.interop.loading import GameLike
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.play.run import DEFAULT_ROUNDS, Run

logger = logging.getLogger(__name__)

DEFAULT_EPISODES = 1000
MAX_SEATINGS = 65_536


class LeaguePlan:
    """A league whose arguments have been checked. `play` plays it, and `result` is what is done."""

    def __init__(
        self,
        game: GameLike,
        entrants: Entrants,
        episodes: int,
        *,
        rounds: int,
        seed: int,
        confidence: float,
        exact: bool,
        recall: bool,
    ) -> None:
        self._episodes = whole_number("episodes", episodes, 2)
        self._seed, self._confidence = whole_number("seed", seed), checked_confidence(confidence)
        rounds = whole_number("rounds", rounds, 1)
        self._arena = Arena(game, flag("exact", exact), flag("recall", recall), rounds)
        self._named = named_entrants(entrants, self._arena.players)
        self.seatings = checked_seatings(self._named, self._arena.players, MAX_SEATINGS)
        self._meetings: dict[tuple[str, ...], Meeting] = {}
        self._failures: dict[tuple[str, ...], Exception] = {}
        self._bounds: tuple[float, ...] = ()

    def result(self) -> League:
        trained = {name: self._arena.trained_as(items) for name, items in self._named.items()}
        return League(
            self._arena.name,
            self._arena.players,
            tuple(self._named),
            {each: self._meetings[each] for each in self.seatings if each in self._meetings},
            dict(self._failures),
            {name: how for name, how in trained.items() if how},
            self._confidence,
            self._seed,
            self._bounds,
            self._arena.is_constant_sum,
        )

    def _exact_payoffs(self, learners: Sequence[Any]) -> Floats:
        game = self._arena.seating.game
        if any(each.responds for each in learners):
            agents = [
                "best-response" if each.responds else partial(FixedStrategy, strategy=each.strategy)
                for each in learners
            ]
            payoffs = Run(game, agents, track=()).advance(1).mean_payoff
        else:
            payoffs, _ = game.meter.values_and_gains(np.concatenate([x.strategy for x in learners]))
        if payoffs is None:
            raise InputError(f"A league needs payoffs, and {game.name} supplies only gradients.")
        return payoffs

    def _meeting(
        self, seating: tuple[str, ...], seated: Sequence[Contender], tick: Callable[[float], None]
    ) -> Meeting:
        if self._arena.exact and all(each.exact for each in seated):
            payoffs = self._exact_payoffs([each.exact for each in seated])
            return Meeting(seating, payoffs, np.zeros(len(seating)))
        source, stand_ins = self._arena.source, [each.stand_in for each in seated]
        returns = sampled_returns(
            source, stand_ins, self._episodes, self._seed, self._arena.recall, tick
        )
        limits = source.openspiel.min_utility(), source.openspiel.max_utility()
        self._bounds = tuple(filter(math.isfinite, limits))
        half_widths = half_width_of(returns, self._confidence, self._bounds)
        return Meeting(seating, returns.mean(axis=0), half_widths, returns)

    def _contenders(self, name: str) -> list[Contender] | Exception:
        try:
            return self._arena.contenders(self._named[name])
        except Exception as error:
            logger.warning("%s cannot play: %s", name, cause_of(error))
            return error

    def _play(
        self, seating: tuple[str, ...], ready: Mapping[str, Any], tick: Callable[[float], None]
    ) -> None:
        for name in seating:
            if isinstance(ready[name], Exception):
                self._failures[seating] = ready[name]
                return
        try:
            seated = [ready[name][seat] for seat, name in enumerate(seating)]
            self._meetings[seating] = self._meeting(seating, seated, tick)
        except Exception as error:
            self._failures[seating] = error
            logger.warning("%s failed: %s", " vs ".join(seating), cause_of(error))

    def play(self) -> None:
        """An entrant or a seating that fails does not stop the others."""
        with global_generators_restored():
            ready = {name: self._contenders(name) for name in self._named}
            with progress_bar("League, %", 100) as show:

                def tick(done: int, share: float) -> None:
                    show(int(100 * (done + share) / len(self.seatings)))

                for done, seating in enumerate(self.seatings):
                    tick(done, 0)
                    self._play(seating, ready, partial(tick, done))


def league(
    game: GameLike,
    entrants: Entrants,
    episodes: int = DEFAULT_EPISODES,
    *,
    rounds: int = DEFAULT_ROUNDS,
    seed: int = 0,
    confidence: float = 0.95,
    exact: bool = True,
    recall: bool = True,
) -> League:
    """Play the entrants, given by name, against each other in every seating. None of them learns.

    A seating is exact if the game compiles and all its entrants give probabilities. Any other, and
    with `exact=False` every one, plays the same `episodes` deals. A learner's spec first plays
    itself for `rounds` rounds. Functions are shown the observations of `recall`.

    A seating that fails is logged and listed in `failures`. If all do, or after Ctrl-C, the
    exception's attribute `league` has the seatings that were finished.
    """
    plan = LeaguePlan(
        game,
        entrants,
        episodes,
        rounds=rounds,
        seed=seed,
        confidence=confidence,
        exact=exact,
        recall=recall,
    )
    try:
        plan.play()
        if not (result := plan.result()).seatings:
            raise next(iter(result.failures.values()))
    except BaseException as error:
        hand_over(error, "league", plan.result())
        raise
    return result
