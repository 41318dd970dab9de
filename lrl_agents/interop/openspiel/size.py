"""Refuses a game that is too large, before its tree is walked."""

import math
import random
from typing import Any

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.moves import NO_ACTION, stuck

MAX_NODES = 5_000_000
_FIRST_SAMPLE, _SECOND_SAMPLE = 64, 2048
_MARGIN = 1.3  # A closer call is left to the walk, which counts exactly.


class TooLargeError(InputError):
    """The game may be sound, but its tree has more nodes than were allowed."""


def too_large(name: object, max_nodes: int) -> InputError:
    return TooLargeError(
        f"{name} has more than {max_nodes:,} nodes. Choose a smaller game, "
        "or raise the limit with --max-nodes (max_nodes= in Python)."
    )


def _choices(state: Any, players: int) -> list[list[int]]:
    if state.is_simultaneous_node():
        return [state.legal_actions(player) or [NO_ACTION] for player in range(players)]
    return [state.legal_actions()]


def _child(state: Any, choices: list[list[int]], number: int) -> Any:
    if not state.is_simultaneous_node():
        return state.child(choices[0][number])
    move = []
    for actions in choices:
        number, position = divmod(number, len(actions))
        move.append(actions[position])
    child = state.clone()
    child.apply_actions(move)
    return child


def estimate_nodes(game: Any, sample: int, enough: float) -> float:
    """An unbiased count of the tree's nodes, from at most `sample` random states at each depth.

    Unlike independent playouts, the sample follows the bushy parts of the tree, which keeps the
    variance low. The count stops early once it passes `enough`.
    """
    rng, players = random.Random(0), game.num_players()
    level, stands_for, nodes = [game.new_initial_state()], 1.0, 1.0
    while level := [state for state in level if not state.is_terminal()]:
        choices = [_choices(state, players) for state in level]
        widths = [math.prod(map(len, each)) for each in choices]
        if 0 in widths:
            raise stuck(game, level[widths.index(0)])
        children = sum(widths)
        nodes += stands_for * children
        if nodes > enough:
            break
        picks = sorted(rng.sample(range(children), min(sample, children)), reverse=True)
        stands_for *= children / len(picks)
        parents, level, start = level, [], 0
        for state, options, width in zip(parents, choices, widths, strict=True):
            while picks and picks[-1] < start + width:
                level.append(_child(state, options, picks.pop() - start))
            start += width
    return nodes


def check_size(game: Any, max_nodes: int) -> None:
    suspect, certain = max_nodes / 2, max_nodes * _MARGIN
    if (
        estimate_nodes(game, _FIRST_SAMPLE, suspect) > suspect
        and estimate_nodes(game, _SECOND_SAMPLE, certain) > certain
    ):
        raise too_large(game, max_nodes)
