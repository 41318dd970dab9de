"""The kernels that play many episodes on a `Tree`, each with one seat open.

They make short passes with no branch that depends on the play. The processor then reads the nodes
of many episodes at once, where a wrong guess at a branch would make it wait for each.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime import kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.episodes.tree import (
    CHOICE,
    COLUMNS,
    FIRST_CHILD,
    LEGAL,
    MOVER,
    PAST,
    RETURNS,
    TENSOR,
    WIDTH,
    Singles,
    Tree,
)

Flags = NDArray[np.bool_]
ANY_SEAT = -1
ASKED, NO_ONE = -1, -2
"""In `Lineups.start`: an opponent whose moves come from Python, and the end of an episode."""

# SplitMix64's constants, as signed numbers.
_GAMMA = 0x9E3779B97F4A7C15 - 2**64
_FIRST_MIX, _SECOND_MIX = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64


class Sizes(NamedTuple):
    """A kernel cannot ask an array for its shape."""

    envs: int
    players: int
    actions: int
    tensor: int
    past: int
    widest: int

    @classmethod
    def of(cls, tree: Tree, envs: int) -> "Sizes":
        tables = tree.returns, tree.masks, tree.tensors, tree.pasts
        return cls._make([envs, *(each.shape[1] for each in tables), tree.nodes[:, WIDTH].max()])


class Episodes(NamedTuple):
    """An entry for each environment."""

    node: Ints
    seat: Ints
    lineup: Ints
    child: Ints
    """Where its action leads, or -1 if that is illegal."""
    queue: Ints
    """Room for a list of environments."""
    action: Ints
    stream: Ints
    """The state of its own random generator."""
    paid: Floats
    reward: Floats
    luck: Floats
    """A uniform number for the opponent that it is waiting for."""
    waiting: Flags
    """Whether an `ASKED` opponent is to move."""
    fresh: Flags
    """Whether the episode has begun in this step, which therefore pays nothing."""
    over: Flags
    offends: Flags

    @classmethod
    def blank(cls, envs: int) -> "Episodes":
        kinds = [np.int64] * 7 + [np.float64] * 3 + [np.bool_] * 4
        return cls._make(np.zeros(envs, kind) for kind in kinds)

    def for_kernels(self) -> "Episodes":
        """The same arrays. A kernel cannot read booleans, so it takes them as bytes."""
        return Episodes._make(each.view(np.int8) if each.dtype == bool else each for each in self)


class Lineups(NamedTuple):
    """The ways to fill the seats, one of which is drawn for each episode."""

    size: int
    shares: Floats
    """As thresholds."""
    start: Ints
    """For each line-up and each value of `MOVER`, where its `thresholds` start."""
    thresholds: Floats


@kernel
def _uniform(streams: Ints, env: int) -> float:
    streams[env] += _GAMMA
    bits = streams[env]
    bits = (bits ^ (bits >> 30 & 2**34 - 1)) * _FIRST_MIX
    bits = (bits ^ (bits >> 27 & 2**37 - 1)) * _SECOND_MIX
    return ((bits ^ (bits >> 31 & 2**33 - 1)) >> 11 & 2**53 - 1) * 2.0**-53


@kernel
def _pick(luck: float, thresholds: Floats, start: int, width: int, widest: int) -> int:
    """The first threshold above `luck`, by a binary search whose length only `widest` sets."""
    chosen = 0
    while widest > 1:
        half = widest >> 1
        chosen += half * (thresholds[start + min(chosen + half, width) - 1] <= luck)
        widest -= half
    return chosen


@kernel
def judge(sizes: Sizes, episodes: Episodes, tree: Tree) -> None:
    """Find where each action leads. An episode with no move to make ignores its action."""
    for env in range(sizes.envs):
        node, action = episodes.node[env], episodes.action[env]
        row, known = node * COLUMNS, min(max(action, 0), sizes.actions - 1)
        place = tree.places[tree.nodes[row + LEGAL] * sizes.actions + known]
        legal = (place >= 0) & (known == action)
        child = legal * (tree.nodes[row + FIRST_CHILD] + place + 1) - 1
        moves = (tree.nodes[row + WIDTH] > 0) & (episodes.over[env] == 0)
        episodes.child[env] = node + moves * (child - node)


@kernel
def move(sizes: Sizes, episodes: Episodes) -> None:
    """A child's number is above its parent's, so an offender stays where it is."""
    for env in range(sizes.envs):
        episodes.offends[env] = episodes.child[env] < 0
        episodes.node[env] = max(episodes.node[env], episodes.child[env])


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
            episodes.seat[env] = int(_uniform(episodes.stream, env) * sizes.players)
        luck = _uniform(episodes.stream, env)
        episodes.lineup[env] = _pick(luck, lineups.shares, 0, lineups.size, lineups.size)


@kernel
def _start(sizes: Sizes, lineups: Lineups, lineup: int, mover: int) -> int:
    return lineups.start[lineup * (sizes.players + 2) + mover]


@kernel
def play_on(sizes: Sizes, episodes: Episodes, tree: Tree, lineups: Lineups) -> None:
    """Move for chance and the fixed opponents, until someone else must or the episode ends."""
    queue, queued = episodes.queue, sizes.envs
    for env in range(queued):
        queue[env], episodes.waiting[env] = env, False
    while queued:
        kept = 0
        for place in range(queued):
            queue[kept] = env = queue[place]
            mover = tree.nodes[episodes.node[env] * COLUMNS + MOVER]
            goes_on = _start(sizes, lineups, episodes.lineup[env], mover) != NO_ONE
            kept += goes_on & (mover != episodes.seat[env]) & (episodes.waiting[env] == 0)
        queued = kept
        for place in range(queued):
            env = queue[place]
            row, luck = episodes.node[env] * COLUMNS, _uniform(episodes.stream, env)
            start = _start(sizes, lineups, episodes.lineup[env], tree.nodes[row + MOVER])
            if start == ASKED:
                episodes.waiting[env], episodes.luck[env] = True, luck
            else:
                start, width = start + tree.nodes[row + CHOICE], tree.nodes[row + WIDTH]
                chosen = _pick(luck, lineups.thresholds, start, width, sizes.widest)
                episodes.node[env] = tree.nodes[row + FIRST_CHILD] + chosen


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
def _copy_row(table: NDArray[Any], row: int, width: int, out: NDArray[Any], start: int) -> None:
    for entry in range(width):
        out[start + entry] = table[row * width + entry]


@kernel
def observe(sizes: Sizes, episodes: Episodes, tree: Tree, vectors: Singles, masks: Ints) -> None:
    """`Tree.observations` for the open seats. Slots that no episode fills are left alone."""
    for env in range(sizes.envs):
        tensor = tree.nodes[episodes.node[env] * COLUMNS + TENSOR] + episodes.seat[env]
        _copy_row(tree.tensors, tensor, sizes.tensor, vectors, env * tree.size)
    for env in range(sizes.envs):
        past = tree.nodes[episodes.node[env] * COLUMNS + PAST] + episodes.seat[env] * tree.own_pasts
        _copy_row(tree.pasts, past, sizes.past, vectors, env * tree.size + sizes.tensor)
    for env in range(sizes.envs):
        legal = tree.nodes[episodes.node[env] * COLUMNS + LEGAL] * (episodes.offends[env] == 0)
        _copy_row(tree.masks, legal, sizes.actions, masks, env * sizes.actions)
