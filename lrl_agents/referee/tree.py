"""Every history of a game as flat arrays, and what the environments show at each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime.lanes import aligned_rows
from lrl_agents._support.arrays import Floats, Ints, spans
from lrl_agents.interop.openspiel.forms import after_turns
from lrl_agents.referee.observations import Observation

Singles = NDArray[np.float32]

# The columns of `Tree.nodes`. Side by side, all that a step needs of a node is one read of memory.
TURN = 0
"""Its row of `movers`, `masks` and `places`. Row 0 is the end of an episode."""
FIRST_CHILD, WIDTH = 1, 2
CHOICE = 3
"""Where its children's probabilities start: in the mover's declared order, or in `chance`."""
TENSOR, EARLY, LATE = 4, 5, 6
"""The rows of an observation's three `Part`s."""
RETURNS = 7
COLUMNS = 8
CERTAIN = 2**31
"""Probability 1, as a threshold. Four bytes hold a probability to within 5e-10."""


class Part(NamedTuple):
    """The entries of an observation from `start` on, which are a row of `table`."""

    table: Singles
    column: int
    """Of `Tree.nodes`, which gives the row."""
    by_player: bool
    """Whether the player's number is added to it."""
    start: int
    width: int


class Tree(NamedTuple):
    """Node 0 is the root, and a node's children lie side by side.

    A simultaneous move is a node for each player who takes part, in turn.
    """

    nodes: Ints
    parent: Ints
    action: Ints
    """The action that leads to each node."""
    chance: Ints
    """The `thresholds` of every distribution of chance, end to end."""
    tensors: Singles
    early: Singles
    late: Singles
    """The slots, as far as any episode fills them. Halves repeat far more than wholes do."""
    movers: Ints
    """A player. Chance comes after the last player, and the end of an episode after chance."""
    masks: Ints
    places: Ints
    """Each action's place among the legal ones, or -1."""
    returns: Floats
    """What each player has earned so far."""
    size: int
    """Of an observation."""
    own_pasts: bool

    def __deepcopy__(self, memo: Any) -> "Tree":
        return self  # It holds only facts about the game.

    def aligned(self) -> "Tree":
        """The same tree, with no node split between two cache lines."""
        nodes: Any = aligned_rows(len(self.nodes) // 2 + 1, np.int32)[: self.nodes.size]
        nodes[:] = self.nodes.ravel()
        return self._replace(nodes=nodes.reshape(self.nodes.shape))

    def mover(self, nodes: Any) -> Any:
        return self.movers[self.nodes[nodes, TURN]]

    def legal(self, node: int) -> list[int]:
        return np.flatnonzero(self.masks[self.nodes[node, TURN]]).tolist()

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

    def parts(self) -> list[Part]:
        """Of an observation, in order. Slots that no episode fills come after them."""
        tensor, early, late = (each.shape[1] for each in (self.tensors, self.early, self.late))
        return [
            Part(self.tensors, TENSOR, True, 0, tensor),
            Part(self.early, EARLY, self.own_pasts, tensor, early),
            Part(self.late, LATE, self.own_pasts, tensor + early, late),
        ]

    def observations(self, nodes: Ints, player: Ints | int) -> Observation:
        """What `player` sees at each of `nodes`, where it moves or the episode is over."""
        rows, vectors = self.nodes.take(nodes, 0), np.zeros((len(nodes), self.size), np.float32)
        for table, column, by_player, start, width in self.parts():
            vectors[:, start : start + width] = table.take(rows[:, column] + player * by_player, 0)
        return {"observation": vectors, "action_mask": self.masks.take(rows[:, TURN], 0)}


def thresholds(probabilities: Floats, widths: Ints) -> Ints:
    """The running sums of distributions that lie end to end. Each ends in `CERTAIN`.

    A uniform number picks the first that is above it, so never an outcome of probability 0.
    """
    sums = np.cumsum(np.maximum(probabilities, 0))
    ends = sums[np.cumsum(widths) - 1]
    starts = np.append(0, ends)[:-1]
    shares = (sums - np.repeat(starts, widths)) / np.repeat(ends - starts, widths)
    return (shares * CERTAIN).astype(np.uint32)
