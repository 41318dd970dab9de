"""Samples a seating on the deals that all seatings share.

Episode `n` has one random stream for chance and one for each seat, which depend on the seed and on
`n` alone. No one else draws from chance's, so the deal does not depend on how it is played.
"""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.episodes.seats import Table, one_for_each
from lrl_agents.experiments.leagues.stand_ins import StandIn
from lrl_agents.referee.functions import network_actions
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.referee import Referee
from lrl_agents.referee.sampling import Stream, random_stream

_MOST_AT_ONCE, _MOST_ENTRIES = 256, 2**22


class _Episode:
    """Seats all but the networks, whose moves are found for many episodes at once."""

    def __init__(self, source: GameSource, stand_ins: Sequence[StandIn], recall: bool) -> None:
        self.referee, self._stand_ins = Referee(source, recall=recall), stand_ins
        agents = {seat: each.agent for seat, each in enumerate(stand_ins) if not each.is_network}
        self.table = Table(self.referee, one_for_each([*agents], [*agents.values()]), True)
        self.observation_size = self.referee.observer.size if len(agents) < len(stand_ins) else 0
        self.streams: Sequence[Stream] = ()

    def begin(self, seed: int, number: int) -> None:
        self.streams = streams = [
            random_stream(seed, f"{number} {x}") for x in self.referee.players
        ]
        for stand_in, stream in zip(self._stand_ins, streams, strict=True):
            stand_in.reseed(stream)
        self.table.use_streams(random_stream(seed, f"{number} chance"), streams)
        self.table.reset()


def _finish(episodes: Sequence[_Episode], stand_ins: Sequence[StandIn]) -> None:
    while episodes := [each for each in episodes if each.referee.legal]:
        moves: dict[_Episode, dict[int, int]] = {each: {} for each in episodes}
        for seat, stand_in in enumerate(stand_ins):
            if stand_in.is_network and (due := [x for x in episodes if seat in x.referee.legal]):
                turns = [each.referee for each in due], [each.streams[seat] for each in due]
                actions = network_actions(stand_in.agent, seat, *turns)
                for episode, action in zip(due, actions, strict=True):
                    moves[episode][seat] = action
        for episode, move in moves.items():
            episode.table.play(move)


def sampled_returns(
    source: GameSource,
    stand_ins: Sequence[StandIn],
    episodes: int,
    seed: int,
    recall: bool,
    show: Callable[[float], None],
) -> Floats:
    """A row for each episode. `show` is told the share that is done."""
    source = copy.deepcopy(source)  # A game that deals for itself then starts from the same deal.
    at_once = [_Episode(source, stand_ins, recall)]
    if (size := at_once[0].observation_size) and not any(each.has_state for each in stand_ins):
        count = min(episodes, _MOST_AT_ONCE, _MOST_ENTRIES // size)
        at_once += [_Episode(source, stand_ins, recall) for _ in range(count - 1)]
    returns = np.empty((episodes, len(stand_ins)))
    for first in range(0, episodes, len(at_once)):
        playing = at_once[: episodes - first]
        for number, episode in enumerate(playing, first):
            episode.begin(seed, number)
        _finish(playing, stand_ins)
        returns[first : first + len(playing)] = [each.referee.returns() for each in playing]
        show(first / episodes)
    return returns
