"""The one loop: what happens in a round, and in what order."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from lrl_agents._runtime import OK, Handle, Routine, bind, call, chain, kernel
from lrl_agents._runtime.rules.walk import parts_for
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.games.base import Game
from lrl_agents.learners.base import BoundLearner


class Recorder(Protocol):
    def bind(self, strategies: Floats, utilities: Floats, players: range) -> Routine:
        """A routine that notes what `players` played and saw in this round."""


@kernel
def _repeat(one_round: Handle, count: Ints) -> int:
    for _ in range(count[0]):
        status = call(one_round)
        if status != OK:
            return status
    return OK


def turns_of(learners: Sequence[BoundLearner], alternate: bool) -> tuple[list[int], list[range]]:
    """Who responds before a round, and who is then recorded and updated together."""
    players = range(len(learners))
    responders = [player for player in players if learners[player].responds]
    in_turn = responders + [player for player in players if not learners[player].responds]
    return responders, [range(i, i + 1) for i in in_turn] if alternate else [players]


class Loop:
    """Plays rounds. In each, players see their utility vectors, are recorded, and update.

    They do so all together, or with `alternate` one after another, so that each sees the new
    strategies of those before it. Best responders move first, in seat order.
    """

    def __init__(
        self,
        game: Game,
        learners: Sequence[BoundLearner],
        recorders: Sequence[Recorder],
        *,
        alternate: bool = False,
        team: ThreadTeam,
    ) -> None:
        self.strategies, self.utilities = game.new_profile(), game.new_profile()
        for learner in learners:
            learner.team = team
        vectors = zip(
            learners, game.split(self.strategies), game.split(self.utilities), strict=True
        )
        updates = [learner.attach(strategy, utility) for learner, strategy, utility in vectors]

        def show(players: range) -> Routine:
            return game.bind_centered(self.strategies, self.utilities, players, team)

        def turn(players: range) -> list[Routine]:
            records = [each.bind(self.strategies, self.utilities, players) for each in recorders]
            learning = [updates[player] for player in players if not learners[player].responds]
            in_parts = all(parts_for(len(learners[player].strategy)) for player in players)
            return [show(players), *records, team.share(learning, divisible=in_parts)]

        responders, turns = turns_of(learners, alternate)
        steps = [step for i in responders for step in (show(range(i, i + 1)), updates[i])]
        for players in turns:
            steps += turn(players)

        self._count = np.zeros(1, dtype=np.int64)
        self._play = bind(_repeat, chain(steps), self._count)
        self.compiled = self._play.compiled
        """Whether a round runs without entering Python, so that no signal can cut it short."""

    def play(self, rounds: int) -> None:
        self._count[0] = rounds
        self._play()
