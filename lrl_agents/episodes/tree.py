"""Every history of a game as flat arrays, and what the environments show at each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime import bind, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents.episodes.observations import Layout, Observation
from lrl_agents.interop.openspiel.forms import after_turns
from lrl_agents.interop.openspiel.moves import TERMINAL

Singles = NDArray[np.float32]


class Tree(NamedTuple):
    """Node 0 is the root, and a node's children lie side by side.

    A simultaneous move is a node for each player who takes part, in turn. The arrays from `parent`
    to `returns_row` have an entry for each node.
    """

    parent: Ints
    action: Ints
    """The action that leads to the node."""
    mover: Ints
    """A player, `CHANCE` or `TERMINAL`."""
    first_child: Ints
    width: Ints
    choice: Ints
    """Where the children's probabilities start: in `chance`, or in the mover's declared order."""
    pending: Ints
    """How many of the last moves are part of a simultaneous one that is not yet made."""
    tensor_row: Ints
    """The mover's row of `tensors`. At the end of an episode, a row of `last_tensor_rows`."""
    returns_row: Ints
    chance: Floats
    tensors: Singles
    last_tensor_rows: Ints
    """A column for each player."""
    returns: Floats
    """What each player has earned so far."""
    players: int
    layout: Layout

    def __deepcopy__(self, memo: Any) -> "Tree":
        return self  # It holds only facts about the game.

    def legal(self, node: int) -> list[int]:
        return self.action[self.first_child[node] :][: self.width[node]].tolist()

    def state(self, game: Any, node: int) -> Any:
        return after_turns(game, self.history(node))

    def observations(self, nodes: Ints, player: Ints | int) -> Observation:
        """What `player` sees at each of `nodes`, where it moves or the episode is over."""
        vectors = np.empty((len(nodes), self.layout.size), np.float32)
        masks = np.empty((len(nodes), self.layout.actions), np.int8)
        players = np.full(len(nodes), player, np.int32)
        bind(observe, self, len(nodes), nodes.astype(np.int32), players, vectors, masks)()
        return {"observation": vectors, "action_mask": masks}

    def history(self, node: int) -> list[int]:
        """The actions that lead to `node`, those of a simultaneous move one after another."""
        actions = []
        while node:
            actions.append(int(self.action[node]))
            node = self.parent[node]
        return actions[::-1]


@kernel
def _copy_tensor(tree: Tree, row: int, vectors: Singles, start: int) -> None:
    size = tree.layout.present
    for entry in range(size):
        vectors[start + entry] = tree.tensors[row * size + entry]


@kernel
def _recall(tree: Tree, node: int, player: int, vectors: Singles, start: int) -> None:
    """Fill the slots from `start` on, as `Observer.hear` would have on the way to `node`."""
    layout = tree.layout
    for _ in range(tree.pending[node]):
        node = tree.parent[node]
    at, above = start, node
    while above:
        above = tree.parent[above]
        if layout.public or tree.mover[above] == player:
            at += layout.slot
    while at > start:
        above = tree.parent[node]
        if layout.public or tree.mover[above] == player:
            at -= layout.slot
            vectors[at] = (tree.action[node] + 1) * layout.move_unit
            if layout.slot > 1:
                _copy_tensor(tree, tree.tensor_row[above], vectors, at + 1)
        node = above


@kernel
def observe(
    tree: Tree, count: int, nodes: Ints, players: Ints, vectors: Singles, masks: Ints
) -> None:
    """What each of `players` sees at its node, where it moves or the episode is over."""
    layout = tree.layout
    for entry in range(count * layout.size):
        vectors[entry] = 0
    for entry in range(count * layout.actions):
        masks[entry] = 0
    for each in range(count):
        node, player, start = nodes[each], players[each], each * layout.size
        row = tree.tensor_row[node]
        if tree.mover[node] == TERMINAL:
            row = tree.last_tensor_rows[row * tree.players + player]
        _copy_tensor(tree, row, vectors, start)
        if layout.slot:
            _recall(tree, node, player, vectors, start + layout.present)
        first = tree.first_child[node]
        for child in range(first, first + tree.width[node]):
            masks[each * layout.actions + tree.action[child]] = 1
