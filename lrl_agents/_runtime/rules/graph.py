"""A traced function: its operations, and apart from them the numbers and arrays that they use.

The operations refer to everything else by its place in `words`, which the machine code is given
at each call. So one compilation serves every setting of a rule, and every size of game.
"""

import hashlib
import math
import struct
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime.machine_code import vector_lanes
from lrl_agents._runtime.routine import Routine
from lrl_agents._runtime.rules.vocabulary import Groups

Word = int
"""An index into `Graph.words`."""
Shape = tuple[int, ...]

_MOST_LANES = 8
# Shorter runs of adjacent entries are faster one entry at a time.
_LEAST_RUN = 6


@dataclass(eq=False, slots=True)
class Node:
    """One operation. Those that are not elementwise are:

    | `op`       | Its value                                         | `detail`           |
    |------------|---------------------------------------------------|--------------------|
    | number     | A constant                                        | Its word           |
    | read       | An array that must not change                     | Its address's word |
    | state      | An array that the function may overwrite          | Its address's word |
    | reduce     | A whole vector's sum, maximum or minimum          | How                |
    | over_rows  | The same, or the first, of each infoset's actions | How                |
    | entry      | One entry                                         | Its index's word   |
    | is_entry   | Whether this is that entry                        | Its index's word   |
    | gather     | The entries at an array of indices                | Its address's word |
    | parent     | The parent's entry                                |                    |
    | below      | The sum of what the infosets below have sent up   |                    |
    | above      | The parent's entry of the `fold_down` in progress |                    |
    | fold_up    | None. Takes pairs (`below`, sent), then outputs.  | The pairs' number  |
    | fold_down  | None. Takes `above`, then the result.             |                    |
    | loop       | None. Takes the carried values, then outer ones.  | The body's number  |
    | call       | None. Takes the values that a routine changes.    | Its handle's word  |
    | result     | A value after its `loop` or `call`                | Its place          |
    | carried    | A value at the start of a loop's body             | Its place          |
    | outer      | A value from outside a loop's body                | Its place          |
    | require    | None. Returns a status unless its value holds.    | The status's word  |
    """

    op: str
    args: tuple["Node", ...]
    size: Word | None
    """Where its number of entries is. A scalar has None."""
    detail: Hashable
    tree: Word | None
    """Where the tree is that it walks."""
    same_within: Word | None
    """The tree in each of whose infosets all actions have one value."""
    index: int
    block: int


@dataclass
class Block:
    """The whole function, or a loop's body."""

    parent: int
    nodes: list[Node] = field(default_factory=list)
    outputs: dict[int, Node] = field(default_factory=dict)
    """By the word of the array that gets it; in a body, by its place among the carried values."""
    outer: dict[Node, Node] = field(default_factory=dict)
    """The parent's nodes that it uses, with their stand-ins here."""


class Graph:
    def __init__(self) -> None:
        self.blocks = [Block(-1)]
        self.words: list[int] = [0]  # The first is for the code's own address.
        self.shapes: dict[Word, Shape] = {}
        self.lanes: dict[Word, int] = {}
        """For each size and each tree, how many entries to work on at once."""
        self.binders: dict[Word, Callable[..., Routine]] = {}
        self.arrays: list[NDArray[Any]] = []
        """Those whose addresses are among the words."""
        self._sizes: dict[Shape, Word] = {}
        self._trees: dict[int, Word] = {}
        self._structure: list[Hashable] = []
        self._numbers: list[float] = []

    def add(
        self,
        block: int,
        op: str,
        args: tuple[Node, ...] = (),
        size: Word | None = None,
        detail: Hashable = None,
        tree: Word | None = None,
        same_within: Word | None = None,
    ) -> Node:
        node = Node(op, args, size, detail, tree, same_within, len(self._structure), block)
        self._structure.append((block, op, size, detail, tree, *[arg.index for arg in args]))
        self.blocks[block].nodes.append(node)
        return node

    def structure(self) -> Hashable:
        """All that decides the machine code."""
        outputs = [(at, node.index) for each in self.blocks for at, node in each.outputs.items()]
        return *self._structure, *outputs, len(self.words), *self.lanes.items()

    def digest(self) -> str:
        """Changes with the function's operations or numbers, and is the same on every machine."""
        return hashlib.sha256(repr((self._structure, self._numbers)).encode()).hexdigest()[:12]

    def word(self, value: int = 0) -> Word:
        self.words.append(value)
        return len(self.words) - 1

    def number(self, value: float) -> Word:
        self._numbers.append(value)
        return self.word(struct.unpack("q", struct.pack("d", value))[0])

    def address(self, array: NDArray[Any]) -> Word:
        self.arrays.append(array)
        return self.word(array.ctypes.data)

    def indices(self, indices: NDArray[Any]) -> Word:
        """Padded, since a group's last entries are read with a whole vector's worth."""
        padded = np.zeros(len(indices) + _MOST_LANES, np.uint32)
        padded[: len(indices)] = indices
        return self.address(padded)

    def _choose_lanes(self, word: Word, run: float) -> None:
        self.lanes[word] = min(vector_lanes(), _MOST_LANES) if run >= _LEAST_RUN else 1

    def size(self, shape: Shape) -> Word | None:
        if shape and shape not in self._sizes:
            word = self._sizes[shape] = self.word(math.prod(shape))
            self.shapes[word] = shape
            self._choose_lanes(word, self.words[word] / 4)
            if not self.words[word]:  # Loops run at least once, so only a mask can skip all.
                self.lanes[word] = _MOST_LANES
        return self._sizes.get(shape)

    def tree(self, groups: Groups) -> Word:
        """The first of four words: the table, its rows, the parents, and the most actions."""
        if id(groups.table) not in self._trees:
            word = self._trees[id(groups.table)] = self.address(groups.table)
            widths = groups.table[:, 2]
            self.word(len(widths)), self.indices(groups.parent), self.word(int(widths.max()))
            self._choose_lanes(word, groups.size / widths.sum())
        return self._trees[id(groups.table)]
