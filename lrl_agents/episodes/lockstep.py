"""The kernels that play many episodes on a `Tree`, each with one seat open.

They make short passes with no branch that depends on the play. The processor then reads the nodes
of many episodes at once, where a wrong guess at a branch would make it wait for each.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime import kernel
from lrl_agents._runtime.lanes import lanes_of, prefetch, read, write
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.episodes.tree import (
    CERTAIN,
    CHOICE,
    COLUMNS,
    EARLY,
    FIRST_CHILD,
    LATE,
    RETURNS,
    TENSOR,
    TURN,
    WIDTH,
    Singles,
    Tree,
)

Flags = NDArray[np.bool_]
ANY_SEAT = -1
ASKED, NO_ONE = -1, -2
"""In `Lineups.start`: an opponent whose moves come from Python, and the end of an episode."""

# SplitMix64's constants, as signed numbers. Its counter has 62 bits, since a sum must not overflow.
STREAMS, _GAMMA = 2**62, 0x9E3779B97F4A7C15 >> 2
_FIRST_MIX, _SECOND_MIX = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64


class Sizes(NamedTuple):
    """A kernel cannot ask an array for its shape."""

    envs: int
    players: int
    actions: int
    tensor: int
    early: int
    late: int
    widest: int

    @classmethod
    def of(cls, tree: Tree, envs: int) -> "Sizes":
        tables = tree.returns, tree.masks, tree.tensors, tree.early, tree.late
        return cls._make([envs, *(each.shape[1] for each in tables), tree.nodes[:, WIDTH].max()])


class Episodes(NamedTuple):
    """An entry for each environment."""

    node: Ints
    seat: Ints
    lineup: Ints
    child: Ints
    """Where its action leads, unless that is `illegal`."""
    queue: Ints
    """Room for a list of environments."""
    action: Ints
    stream: Ints
    """The state of its own random generator."""
    luck: Ints
    """A draw for the opponent that it is waiting for."""
    paid: Floats
    reward: Floats
    stays: Flags
    """Whether an entry of `queue` stays in it."""
    illegal: Flags
    waiting: Flags
    """Whether an `ASKED` opponent is to move."""
    fresh: Flags
    """Whether the episode has begun in this step, which therefore pays nothing."""
    over: Flags
    offends: Flags

    @classmethod
    def blank(cls, envs: int) -> "Episodes":
        kinds = [np.int64] * 8 + [np.float64] * 2 + [np.bool_] * 6
        return cls._make(np.zeros(envs, kind) for kind in kinds)

    def for_kernels(self) -> "Episodes":
        """The same arrays. A kernel cannot read booleans, so it takes them as bytes."""
        return Episodes._make(each.view(np.int8) if each.dtype == bool else each for each in self)


class Lineups(NamedTuple):
    """The ways to fill the seats, one of which is drawn for each episode."""

    size: int
    shares: Ints
    """As thresholds."""
    start: Ints
    """For each line-up and each value in `Tree.movers`, where its `thresholds` start."""
    thresholds: Ints


@kernel
def _luck(streams: Ints, env: int) -> int:
    """A uniform whole number below `CERTAIN`."""
    streams[env] = bits = (streams[env] + _GAMMA) & STREAMS - 1
    bits = (bits ^ (bits >> 30 & 2**34 - 1)) * _FIRST_MIX
    bits = (bits ^ (bits >> 27 & 2**37 - 1)) * _SECOND_MIX
    return (bits ^ (bits >> 31 & 2**33 - 1)) & CERTAIN - 1


@kernel
def _if_negative(test: int, value: int) -> int:
    """`value`, or else 0. The compiler would turn a comparison into a branch."""
    return value & test >> 63


@kernel
def _pick(luck: int, thresholds: Ints, start: int, width: int, widest: int) -> int:
    """The first threshold above `luck`, by a binary search whose length only `widest` sets."""
    chosen = 0
    while widest > 1:
        half = widest >> 1
        chosen += _if_negative(thresholds[start + min(chosen + half, width) - 1] - luck - 1, half)
        widest -= half
    return chosen


@kernel
def _fetch(array: NDArray[Any], entry: int) -> None:
    prefetch(array, entry // lanes_of(array))


@kernel
def judge(sizes: Sizes, episodes: Episodes, tree: Tree) -> None:
    """Find where each action leads. An episode with no move to make ignores its action."""
    for env in range(sizes.envs):
        node, action = episodes.node[env], episodes.action[env]
        row, known = node * COLUMNS, min(max(action, 0), sizes.actions - 1)
        place = tree.places[tree.nodes[row + TURN] * sizes.actions + known]
        moves = (tree.nodes[row + WIDTH] > 0) & (episodes.over[env] == 0)
        episodes.illegal[env] = moves & ((place < 0) | (known != action))
        child = tree.nodes[row + FIRST_CHILD] + place
        episodes.child[env] = node + _if_negative(~place & (episodes.over[env] - 1), child - node)
        _fetch(tree.nodes, child * COLUMNS)


@kernel
def move(sizes: Sizes, episodes: Episodes) -> None:
    for env in range(sizes.envs):
        episodes.offends[env] = episodes.illegal[env]
        if not episodes.illegal[env]:
            episodes.node[env] = episodes.child[env]


@kernel
def begin(sizes: Sizes, episodes: Episodes, seat: int, lineups: Lineups) -> None:
    """Start a new episode wherever one is over."""
    ended = 0
    for env in range(sizes.envs):
        episodes.queue[ended], episodes.fresh[env] = env, episodes.over[env]
        ended += episodes.over[env]
    for place in range(ended):
        env = episodes.queue[place]
        episodes.over[env] = episodes.offends[env] = False
        episodes.node[env], episodes.paid[env], episodes.seat[env] = 0, 0.0, seat
        if seat == ANY_SEAT:
            episodes.seat[env] = _luck(episodes.stream, env) % sizes.players
        luck = _luck(episodes.stream, env)
        episodes.lineup[env] = _pick(luck, lineups.shares, 0, lineups.size, lineups.size)


@kernel
def _start(sizes: Sizes, lineups: Lineups, lineup: int, mover: int) -> int:
    return lineups.start[lineup * (sizes.players + 2) + mover]


@kernel
def play_on(sizes: Sizes, episodes: Episodes, tree: Tree, lineups: Lineups) -> None:
    """Move for chance and the fixed opponents, until someone else must or the episode ends."""
    queue, stays, queued = episodes.queue, episodes.stays, sizes.envs
    for env in range(queued):
        queue[env], episodes.waiting[env] = env, False
    while queued:
        for place in range(queued):
            env = queue[place]
            row = episodes.node[env] * COLUMNS
            mover = tree.movers[tree.nodes[row + TURN]]
            start = _start(sizes, lineups, episodes.lineup[env], mover)
            other = mover ^ episodes.seat[env]  # 0 at the open seat's turn, which needs no fetch.
            _fetch(lineups.thresholds, start + _if_negative(-other, tree.nodes[row + CHOICE]))
            stays[place] = (start != NO_ONE) & (other != 0) & (episodes.waiting[env] == 0)
        kept = 0
        for place in range(queued):
            queue[kept] = queue[place]
            kept += stays[place]
        queued = kept
        for place in range(queued):
            env = queue[place]
            row, luck = episodes.node[env] * COLUMNS, _luck(episodes.stream, env)
            mover = tree.movers[tree.nodes[row + TURN]]
            start = _start(sizes, lineups, episodes.lineup[env], mover)
            if start == ASKED:
                episodes.waiting[env], episodes.luck[env] = True, luck
            else:
                start, width = start + tree.nodes[row + CHOICE], tree.nodes[row + WIDTH]
                chosen = _pick(luck, lineups.thresholds, start, width, sizes.widest)
                episodes.node[env] = tree.nodes[row + FIRST_CHILD] + chosen
                _fetch(tree.nodes, episodes.node[env] * COLUMNS)


@kernel
def settle(sizes: Sizes, episodes: Episodes, tree: Tree, forfeit: float) -> None:
    """Pay the open seat what it has earned since its last step."""
    for env in range(sizes.envs):
        row, plays = episodes.node[env] * COLUMNS, episodes.fresh[env] == 0
        earned = tree.returns[tree.nodes[row + RETURNS] * sizes.players + episodes.seat[env]]
        earned = forfeit if episodes.offends[env] else earned * plays + 0.0  # Never minus zero.
        episodes.reward[env], episodes.paid[env] = earned - episodes.paid[env], earned
        episodes.over[env] = episodes.offends[env] | (plays & (tree.nodes[row + WIDTH] == 0))


@kernel
def _copy_row(table: Singles, row: int, width: int, out: Singles, start: int) -> None:
    for done in range(0, width, lanes_of(out)):
        write(out, start + done, width - done, read(table, row * width + done, width - done))


@kernel
def observe(sizes: Sizes, episodes: Episodes, tree: Tree, vectors: Singles, masks: Ints) -> None:
    """`Tree.observations` for the open seats. Slots that no episode fills are left alone."""
    for env in range(sizes.envs):
        row, seat, start = episodes.node[env] * COLUMNS, episodes.seat[env], env * tree.size
        _copy_row(tree.tensors, tree.nodes[row + TENSOR] + seat, sizes.tensor, vectors, start)
        own, start = seat * tree.own_pasts, start + sizes.tensor
        _copy_row(tree.early, tree.nodes[row + EARLY] + own, sizes.early, vectors, start)
        _copy_row(tree.late, tree.nodes[row + LATE] + own, sizes.late, vectors, start + sizes.early)
    for env in range(sizes.envs):
        legal = tree.nodes[episodes.node[env] * COLUMNS + TURN] * (episodes.offends[env] == 0)
        for action in range(sizes.actions):
            masks[env * sizes.actions + action] = tree.masks[legal * sizes.actions + action]
