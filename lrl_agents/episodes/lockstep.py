"""The kernels that play many episodes on a `Tree`, each with one seat open."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime import kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.episodes.tree import Tree
from lrl_agents.interop.openspiel.moves import CHANCE

Flags = NDArray[np.bool_]
ANY_SEAT = -1
ASKED = -1
"""In `Lineups.start`, an opponent whose moves come from Python."""

# SplitMix64's constants, as signed numbers.
_GAMMA = 0x9E3779B97F4A7C15 - 2**64
_FIRST_MIX, _SECOND_MIX = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64


class Episodes(NamedTuple):
    """An entry for each environment."""

    node: Ints
    seat: Ints
    lineup: Ints
    stream: Ints
    """The state of its own random generator."""
    paid: Floats
    reward: Floats
    action: Ints
    fresh: Flags
    """Whether the episode has begun in this step, which therefore pays nothing."""
    over: Flags
    offends: Flags
    waiting: Flags
    """Whether an `ASKED` opponent is to move."""

    @classmethod
    def blank(cls, count: int) -> "Episodes":
        kinds = [np.int32] * 3 + [np.int64, np.float64, np.float64, np.int64] + [np.bool_] * 4
        return cls._make(np.zeros(count, kind) for kind in kinds)

    def for_kernels(self) -> "Episodes":
        """The same arrays. A kernel cannot read booleans, so it takes them as bytes."""
        return Episodes._make(each.view(np.int8) if each.dtype == bool else each for each in self)


class Lineups(NamedTuple):
    """The ways to fill the seats, one of which is drawn for each episode."""

    size: int
    shares: Floats
    start: Ints
    """For each line-up and seat, where `behaviors` has its declared sequences, or `ASKED`."""
    behaviors: Floats


@kernel
def _uniform(streams: Ints, each: int) -> float:
    streams[each] += _GAMMA
    bits = streams[each]
    bits = (bits ^ (bits >> 30 & 2**34 - 1)) * _FIRST_MIX
    bits = (bits ^ (bits >> 27 & 2**37 - 1)) * _SECOND_MIX
    return ((bits ^ (bits >> 31 & 2**33 - 1)) >> 11 & 2**53 - 1) * 2.0**-53


@kernel
def _draw(streams: Ints, each: int, probabilities: Floats, start: int, width: int) -> int:
    """An index below `width`, and never one whose probability is zero."""
    left, chosen = _uniform(streams, each), 0
    for index in range(width - 1):  # No branch, since none could be predicted.
        left -= probabilities[start + index]
        chosen += left >= 0
    while probabilities[start + chosen] <= 0:  # Rounding left a little over.
        chosen -= 1
    return chosen


@kernel
def begin(count: int, episodes: Episodes, players: int, seat: int, lineups: Lineups) -> None:
    """Start a new episode wherever one is over."""
    for each in range(count):
        episodes.fresh[each] = episodes.over[each]
        if episodes.over[each]:
            episodes.over[each] = episodes.offends[each] = False
            episodes.node[each], episodes.paid[each], episodes.seat[each] = 0, 0.0, seat
            if seat == ANY_SEAT:
                episodes.seat[each] = int(_uniform(episodes.stream, each) * players)
            episodes.lineup[each] = _draw(episodes.stream, each, lineups.shares, 0, lineups.size)


@kernel
def judge(count: int, episodes: Episodes, tree: Tree, children: Ints) -> None:
    """Find where each action leads, or -1 if it is illegal. Without a move, any action stays."""
    for each in range(count):
        node = episodes.node[each]
        first, width = tree.first_child[node], 0 if episodes.over[each] else tree.width[node]
        found = -1 if width else node
        for child in range(first, first + width):
            found = child if tree.action[child] == episodes.action[each] else found
        children[each] = found


@kernel
def move(count: int, episodes: Episodes, children: Ints) -> None:
    for each in range(count):
        if children[each] < 0:
            episodes.offends[each] = True
        else:
            episodes.node[each] = children[each]


@kernel
def play_on(count: int, episodes: Episodes, tree: Tree, lineups: Lineups) -> None:
    """Move for chance and the fixed opponents, until someone else must or the episode ends."""
    streams = episodes.stream
    for each in range(count):
        node, row = episodes.node[each], episodes.lineup[each] * tree.players
        episodes.waiting[each] = False
        while tree.width[node] and tree.mover[node] != episodes.seat[each]:
            mover, choice, width = tree.mover[node], tree.choice[node], tree.width[node]
            if mover == CHANCE:
                chosen = _draw(streams, each, tree.chance, choice, width)
            elif lineups.start[row + mover] == ASKED:
                episodes.waiting[each] = True
                break
            else:
                start = lineups.start[row + mover] + choice
                chosen = _draw(streams, each, lineups.behaviors, start, width)
            node = tree.first_child[node] + chosen
        episodes.node[each] = node


@kernel
def draw_each(
    count: int, streams: Ints, envs: Ints, probabilities: Floats, starts: Ints, chosen: Ints
) -> None:
    """Row `i` of `probabilities` runs from `starts[i]` to `starts[i + 1]`."""
    for row in range(count):
        width = starts[row + 1] - starts[row]
        chosen[row] = _draw(streams, envs[row], probabilities, starts[row], width)


@kernel
def settle(count: int, episodes: Episodes, tree: Tree, forfeit: float) -> None:
    """Pay the open seat what it has earned since its last step."""
    for each in range(count):
        node, plays = episodes.node[each], not episodes.fresh[each]
        earned = tree.returns[tree.returns_row[node] * tree.players + episodes.seat[each]]
        earned = forfeit if episodes.offends[each] else earned if plays else 0.0
        episodes.reward[each], episodes.paid[each] = earned - episodes.paid[each], earned
        episodes.over[each] = episodes.offends[each] | (plays & (tree.width[node] == 0))
