"""Refuses a game that is too large, before its tree is walked."""

import math
import random
import sys
from contextlib import suppress
from typing import Any

from lrl_agents._support.machine import memory_at_hand
from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.moves import (
    Outcomes,
    child,
    choices,
    listed_outcomes,
    make_move,
    only_possible,
    possible_outcomes,
    stuck,
)
from lrl_agents.interop.openspiel.strings import title

MOST_LISTED = 5_000_000
"""The most cells, or options at one move, that a game may have unless `max_nodes` is higher."""
_BYTES_PER_NODE = 500  # To walk and train. It takes 100 to 500, as fewer nodes share an infoset.
_ALWAYS_ALLOWED = 10_000
BEYOND_COUNTING = 10**30
_FIRST_SAMPLE, _SECOND_SAMPLE = 64, 2048
_ACTIONS_PER_STATE = 250  # Where states have more, fewer of them are sampled.
_CELLS_IN_MEMORY = 50_000_000
_PLAYOUT_MOVES, _PLAYOUT_ACTIONS = 2000, 1_000_000
_PLAYOUT_MARGIN = 10**6  # By Markov's inequality, the odds against a wrong refusal.
_MARGIN = 1.3  # A closer call is left to the walk, which counts exactly.


class TooLargeError(InputError):
    """The game may be sound, but its tree has more nodes than were allowed."""


def node_limit(max_nodes: int | None) -> int:
    """`max_nodes`, or by default what the memory at hand would hold, to two digits."""
    return max_nodes or int(
        float(f"{max(_ALWAYS_ALLOWED, memory_at_hand() / _BYTES_PER_NODE):.1e}")
    )


def listing_limit(max_nodes: int | None) -> int:
    return max(max_nodes or 0, MOST_LISTED)


def too_large(
    name: str, max_nodes: int, estimate: float, things: str = "nodes", whole: bool = True
) -> InputError:
    rough = f"{min(estimate, BEYOND_COUNTING):.2g}".replace("e+0", "e").replace("e+", "e")
    size = f"{'about' if whole and estimate < BEYOND_COUNTING else 'at least'} {rough} {things}"
    needed = estimate * _BYTES_PER_NODE / 1e9 if things == "nodes" and estimate < 1e12 else 0
    memory = f" It may take {needed:,.0f} GB of memory." if needed >= 1 else ""
    return TooLargeError(
        f"{name} has more than {max_nodes:,} nodes ({size}).{memory} Choose a smaller game, "
        "or raise the limit with --max-nodes (max_nodes= in Python)."
    )


def estimate_nodes(
    game: Any, sample: int, enough: float, outcomes: Outcomes = possible_outcomes
) -> float:
    """An unbiased count of the tree's nodes, from at most `sample` random states at each depth.

    Unlike independent playouts, the sample follows the bushy parts of the tree, which keeps the
    variance low. The count stops early once it passes `enough`.
    """
    rng = random.Random(0)
    level, stands_for, nodes = [game.new_initial_state()], 1.0, 1.0
    while level := [state for state in level if not state.is_terminal()]:
        rng.shuffle(level)
        listed, room = [], sample * _ACTIONS_PER_STATE
        for state in level:
            listed.append(options := choices(state, outcomes))
            if not all(options):
                raise stuck(game, state)
            if (room := room - sum(map(len, options))) < 0:
                break
        widths = [math.prod(map(len, options)) for options in listed]
        children = sum(widths)
        stands_for *= len(level) / len(listed)
        nodes += stands_for * min(children, 1e300)
        if nodes > enough:
            break
        # A state with many actions tends to be large itself.
        most = max(1, min(sample, sample * _ACTIONS_PER_STATE // max(map(len, listed[0]))))
        picks = _distinct(rng, children, most)
        stands_for *= children / len(picks)
        parents, level, start = level, [], 0
        for state, options, width in zip(parents, listed, widths, strict=False):
            while picks and picks[-1] < start + width:
                level.append(child(state, options, picks.pop() - start))
            start += width
    return nodes


def _distinct(rng: random.Random, below: int, most: int) -> list[int]:
    """Random numbers, in descending order. `sample` cannot take a range beyond 64 bits."""
    if below > sys.maxsize:
        return sorted((rng.randrange(below) for _ in range(most)), reverse=True)
    return sorted(rng.sample(range(below), min(most, below)), reverse=True)


def _rough_size(game: Any, moves: int = _PLAYOUT_MOVES) -> float:
    """Knuth's unbiased estimate, from playouts of about `moves` moves in all, or a single one."""
    rng, total, playouts = random.Random(0), 0, 0
    actions = _PLAYOUT_ACTIONS

    def outcomes(state: Any) -> list[tuple[int, float]]:
        nonlocal actions
        listed = listed_outcomes(state)
        actions -= len(listed)  # The impossible ones cost as much to list.
        return only_possible(listed)

    while min(moves, actions) > 0 and total < BEYOND_COUNTING * max(playouts, 1):
        state, width = game.new_initial_state(), 1
        playouts, total, moves = playouts + 1, total + 1, moves - 1
        while not state.is_terminal() and all(options := choices(state, outcomes)):
            width *= math.prod(map(len, options))
            total, moves, actions = total + width, moves - 1, actions - sum(map(len, options))
            if width >= BEYOND_COUNTING or moves < -_PLAYOUT_MOVES:
                break
            make_move(state, [rng.choice(each) for each in options])
    return min(total // playouts, BEYOND_COUNTING)


def tree_too_large(game: Any, max_nodes: int, known: float) -> InputError:
    """The refusal of a game with at least `known` nodes."""
    rough = _rough_size(game)
    return too_large(title(game), max_nodes, max(known, rough), whole=rough >= known)


def _cells(game: Any) -> int:
    """A stand-in for the size of a state."""
    with suppress(Exception):  # Many games have no tensor.
        return max(1, game.observation_tensor_size())
    return 1


def check_size(game: Any, max_nodes: int, outcomes: Outcomes) -> float:
    """Returns an estimate of the nodes."""
    # A playout makes no clones, which are costly in a huge game and crash `morpion_solitaire`.
    if _rough_size(game, moves=1) > max_nodes * _PLAYOUT_MARGIN:
        raise tree_too_large(game, max_nodes, max_nodes + 1)
    suspect, certain = max_nodes / 2, max_nodes * _MARGIN
    fitting = _CELLS_IN_MEMORY // _cells(game) + 1
    nodes = estimate_nodes(game, min(_FIRST_SAMPLE, fitting), suspect, outcomes)
    if nodes > suspect:
        nodes = estimate_nodes(game, min(_SECOND_SAMPLE, fitting), certain, outcomes)
    if nodes > certain:
        raise tree_too_large(game, max_nodes, nodes)
    return nodes


def check_width(game: Any, limit: int) -> None:
    """Refuse a game in which even one move has too many options to list."""
    actions = game.num_distinct_actions()
    # A count beyond 32 bits wraps around.
    widest = max(actions if actions >= 0 else 2**31, game.max_chance_outcomes())
    if widest > limit:
        raise too_large(title(game), limit, widest, "options at one move")
