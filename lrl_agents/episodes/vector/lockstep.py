"""The kernels that play many episodes on a `Tree`, each with one seat open.

They make short passes with no branch that depends on the play. The processor then works on many
episodes at once, where a long pass or a wrong guess at a branch would make it wait for each.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime import kernel
from lrl_agents._runtime.lanes import lanes_of, prefetch, read, write
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.referee.tree import (
    CERTAIN,
    CHOICE,
    COLUMNS,
    FIRST_CHILD,
    RETURNS,
    TURN,
    WIDTH,
    Part,
    Singles,
    Tree,
)

Flags = NDArray[np.bool_]
ANY_SEAT = -1
ASKED, NO_ONE = -1, -2
"""In `Lineups.start`: an opponent whose moves come from Python, and no opponent's turn."""

# SplitMix64's constants, as signed numbers. Its counter has 62 bits, since a sum must not overflow.
STREAMS, _GAMMA = 2**62, 0x9E3779B97F4A7C15 >> 2
_FIRST_MIX, _SECOND_MIX = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64


class Sizes(NamedTuple):
    """A kernel cannot ask an array for its shape."""

    envs: int
    players: int
    actions: int
    widest: int

    @classmethod
    def of(cls, tree: Tree, envs: int) -> "Sizes":
        return cls(envs, tree.returns.shape[1], tree.masks.shape[1], tree.nodes[:, WIDTH].max())


class Episodes(NamedTuple):
    """An entry for each environment."""

    node: Ints
    seat: Ints
    lineup: Ints
    child: Ints
    """Where its action leads, unless that is `illegal`."""
    action: Ints
    stream: Ints
    """The state of its own random generator."""
    luck: Ints
    """A draw for the opponent that it is waiting for."""
    paid: Floats
    reward: Floats
    illegal: Flags
    waiting: Flags
    """Whether an `ASKED` opponent is to move."""
    fresh: Flags
    """Whether the episode has begun in this step, which therefore pays nothing."""
    over: Flags
    offends: Flags

    @classmethod
    def blank(cls, envs: int) -> "Episodes":
        kinds = [np.int64] * 7 + [np.float64] * 2 + [np.bool_] * 5
        return cls._make(np.zeros(envs, kind) for kind in kinds)

    def for_kernels(self) -> "Episodes":
        """The same arrays. A kernel cannot read booleans, so it takes them as bytes."""
        return Episodes._make(each.view(np.int8) if each.dtype == bool else each for each in self)


class Draws(NamedTuple):
    """Room for a list of environments, each of which draws from a range of thresholds."""

    env: Ints
    place: Ints
    """The start of the range, which `_draw` moves on to the outcome."""
    last: Ints
    luck: Ints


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
def _draw(count: int, draws: Draws, streams: Ints, thresholds: Ints, widest: int) -> None:
    """Find the first threshold above each one's luck, by binary searches made side by side."""
    for draw in range(count):
        draws.luck[draw] = _luck(streams, draws.env[draw])
    while widest > 1:
        half = widest >> 1
        for draw in range(count):
            threshold = thresholds[min(draws.place[draw] + half - 1, draws.last[draw])]
            draws.place[draw] += _if_negative(threshold - draws.luck[draw] - 1, half)
        widest -= half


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
def begin(sizes: Sizes, episodes: Episodes, seat: int, lineups: Lineups, draws: Draws) -> None:
    """Start a new episode wherever one is over."""
    count = 0
    for env in range(sizes.envs):
        over = episodes.over[env]
        draws.env[count], episodes.fresh[env] = env, over
        count += int(over)
    for draw in range(count):
        env, draws.place[draw], draws.last[draw] = draws.env[draw], 0, lineups.size - 1
        episodes.over[env] = episodes.offends[env] = False
        episodes.node[env], episodes.paid[env], episodes.seat[env] = 0, 0.0, seat
        if seat == ANY_SEAT:
            episodes.seat[env] = _luck(episodes.stream, env) % sizes.players
    _draw(count, draws, episodes.stream, lineups.shares, lineups.size)
    for draw in range(count):
        episodes.lineup[draws.env[draw]] = draws.place[draw]


@kernel
def _fixed_movers(
    sizes: Sizes, episodes: Episodes, tree: Tree, lineups: Lineups, draws: Draws, count: int
) -> int:
    """Keep in `draws` the episodes where chance or a fixed opponent moves, and count them."""
    for draw in range(count):
        env = draws.env[draw]
        mover = tree.movers[tree.nodes[episodes.node[env] * COLUMNS + TURN]]
        start = lineups.start[episodes.lineup[env] * (sizes.players + 2) + mover]
        start += _if_negative((mover ^ episodes.seat[env]) - 1, NO_ONE - start)
        draws.place[draw], episodes.waiting[env] = start, start == ASKED
        if start == ASKED:
            episodes.luck[env] = _luck(episodes.stream, env)
    kept = 0
    for draw in range(count):
        draws.env[kept], draws.place[kept] = draws.env[draw], draws.place[draw]
        kept += draws.place[draw] >= 0
    return kept


@kernel
def play_on(sizes: Sizes, episodes: Episodes, tree: Tree, lineups: Lineups, draws: Draws) -> None:
    """Move for chance and the fixed opponents, until someone else must or the episode ends."""
    count = sizes.envs
    for env in range(count):
        draws.env[env] = env
    while count:
        count = _fixed_movers(sizes, episodes, tree, lineups, draws, count)
        for draw in range(count):
            env = draws.env[draw]
            row = episodes.node[env] * COLUMNS
            draws.place[draw] = first = draws.place[draw] + tree.nodes[row + CHOICE]
            draws.last[draw] = first + tree.nodes[row + WIDTH] - 1
            episodes.node[env] = tree.nodes[row + FIRST_CHILD] - first  # Plus the place drawn.
            _fetch(lineups.thresholds, first)
            _fetch(lineups.thresholds, draws.last[draw])
        _draw(count, draws, episodes.stream, lineups.thresholds, sizes.widest)
        for draw in range(count):
            env = draws.env[draw]
            episodes.node[env] += draws.place[draw]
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
def observe(
    sizes: Sizes, episodes: Episodes, tree: Tree, part: Part, rows: Ints, out: Singles
) -> None:
    """Write one part of what the open seats see."""
    for env in range(sizes.envs):
        row = tree.nodes[episodes.node[env] * COLUMNS + part.column]
        rows[env] = (row + episodes.seat[env] * part.by_player) * part.width
    for done in range(0, part.width, lanes_of(out)):
        left = part.width - done
        for env in range(sizes.envs):
            write(
                out,
                env * tree.size + part.start + done,
                left,
                read(part.table, rows[env] + done, left),
            )


@kernel
def mask(sizes: Sizes, episodes: Episodes, tree: Tree, out: Ints) -> None:
    for env in range(sizes.envs):
        legal = tree.nodes[episodes.node[env] * COLUMNS + TURN] * (episodes.offends[env] == 0)
        for action in range(sizes.actions):
            out[env * sizes.actions + action] = tree.masks[legal * sizes.actions + action]
