"""Every history of a game as flat arrays, and what the environments show at each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Floats, Ints, spans
from lrl_agents.episodes.observations import Observation
from lrl_agents.interop.openspiel.forms import after_turns

Singles = NDArray[np.float32]

# The columns of `Tree.nodes`. Side by side, all that a step needs of a node is one read of memory.
MOVER = 0
"""A player. Chance comes after the last player, and the end of an episode after chance."""
FIRST_CHILD, WIDTH = 1, 2
CHOICE = 3
"""Where its children's probabilities start: in the mover's declared order, or in `chance`."""
TENSOR, PAST = 4, 5
"""Add a player's number for its row of `tensors`, and of `pasts` unless all share one past."""
LEGAL, RETURNS = 6, 7
COLUMNS = 8


class Tree(NamedTuple):
    """Node 0 is the root, and a node's children lie side by side.

    A simultaneous move is a node for each player who takes part, in turn.
    """

    nodes: Ints
    parent: Ints
    action: Ints
    """The action that leads to each node."""
    chance: Floats
    """The `thresholds` of every distribution of chance, end to end."""
    tensors: Singles
    pasts: Singles
    """The slots that follow the tensor, as far as the longest episode fills them."""
    masks: Ints
    places: Ints
    """For each row of `masks`, each action's place among the legal ones, or -1."""
    returns: Floats
    """What each player has earned so far."""
    size: int
    """Of an observation."""
    own_pasts: bool

    def __deepcopy__(self, memo: Any) -> "Tree":
        return self  # It holds only facts about the game.

    def legal(self, node: int) -> list[int]:
        return np.flatnonzero(self.masks[self.nodes[node, LEGAL]]).tolist()

    def history(self, node: int) -> list[int]:
        """The actions that lead to `node`, those of a simultaneous move one after another."""
        actions = []
        while node:
            actions.append(int(self.action[node]))
            node = self.parent[node]
        return actions[::-1]

    def state(self, game: Any, node: int) -> Any:
        return after_turns(game, self.history(node))

    def children(self, nodes: Ints) -> Ints:
        return spans(self.nodes[nodes, FIRST_CHILD], self.nodes[nodes, WIDTH])

    def observations(self, nodes: Ints, player: Ints | int) -> Observation:
        """What `player` sees at each of `nodes`, where it moves or the episode is over."""
        rows, vectors = self.nodes.take(nodes, 0), np.zeros((len(nodes), self.size), np.float32)
        present, past = self.tensors.shape[1], self.pasts.shape[1]
        vectors[:, :present] = self.tensors.take(rows[:, TENSOR] + player, 0)
        vectors[:, present:][:, :past] = self.pasts.take(rows[:, PAST] + player * self.own_pasts, 0)
        return {"observation": vectors, "action_mask": self.masks.take(rows[:, LEGAL], 0)}


def thresholds(probabilities: Floats, widths: Ints) -> Floats:
    """The running sums of distributions that lie end to end. Each ends in exactly 1.

    A uniform number picks the first that is above it, so never an outcome of probability 0.
    """
    sums = np.cumsum(np.maximum(probabilities, 0))
    ends = sums[np.cumsum(widths) - 1]
    starts = np.append(0, ends)[:-1]
    return (sums - np.repeat(starts, widths)) / np.repeat(ends - starts, widths)
