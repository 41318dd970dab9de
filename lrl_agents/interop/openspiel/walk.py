"""A walked game: its payoff table and its infosets."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.infosets import ListedInfosets
from lrl_agents.interop.openspiel.moves import (
    Outcomes,
)
from lrl_agents.interop.openspiel.parts import Found
from lrl_agents.interop.openspiel.walker import Walker


class Walked(NamedTuple):
    form: SparsePayoffs
    infosets: list[ListedInfosets]
    nodes: int


def walked_from(found: Found, nodes: int, threads: int = 1) -> Walked:
    infosets, sequences, returns, chance = found
    parents, widths = [each.parents for each in infosets], [each.widths for each in infosets]
    return Walked(
        SparsePayoffs.from_leaves(parents, widths, sequences, returns, chance, threads),
        infosets,
        nodes,
    )


def walk(
    game: Any,
    add_recall: bool,
    max_nodes: int,
    outcomes: Outcomes,
    show: Callable[[int], object] = lambda nodes: None,
    visit: Callable[[Any], None] | None = None,
) -> Walked:
    """Compile `game` in this process. `show` is told the nodes so far."""
    walker = Walker(game, add_recall, max_nodes, outcomes)
    walker.walk((), visit, show)
    return walked_from(walker.found(), walker.nodes)
