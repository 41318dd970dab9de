"""A traced function: its operations, and apart from them the numbers and arrays that they use.

The operations refer to everything else by its place in `words`, which the machine code is given
at each call. So one compilation serves every setting of a rule, and every size of game.
"""

import hashlib
import math
import struct
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime.machine_code import vector_lanes
from lrl_agents._runtime.routine import Routine
from lrl_agents._runtime.rules.vocabulary import Groups
from lrl_agents._runtime.rules.walk import LEAST_RUN, MOST_LANES, parts_for, walk_of

Word = int
"""An index into `Graph.words`."""
Shape = tuple[int, ...]

_LAST_PLACES = 256


class Style(NamedTuple):
    """How sweeps go over a size or a tree."""

    lanes: int
    """How many entries they work on at once."""
    in_parts: bool
    actions: int = 0
    """In a batch on a simplex, their number. The code is then written for just that tree."""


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
    | entry      | One entry                                         | 0, or index's word |
    | is_root    | Whether this is entry 0                           |                    |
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
    is_rare: bool = False
    nodes: list[Node] = field(default_factory=list)
    outputs: dict[int, Node] = field(default_factory=dict)
    """By the word of the array that gets it; in a body, by its place among the carried values."""
    outer: dict[Node, Node] = field(default_factory=dict)
    """The parent's nodes that it uses, with their stand-ins here."""


class Graph:
    def __init__(self, games: int = 1) -> None:
        self.games = games
        """For how many games at once it computes. Above 1, that is each array's last axis."""
        self.blocks = [Block(-1)]
        self.words: list[int] = [0]  # The first is for the code's own address.
        self.shapes: dict[Word, Shape] = {}
        self.styles: dict[Word, Style] = {}
        self.binders: dict[Word, Callable[..., Routine]] = {}
        self.arrays: list[NDArray[Any]] = []
        """Those whose addresses are among the words."""
        self.ops: set[str] = set()
        self._sizes: dict[Shape, Word] = {}
        self._trees: dict[Groups, Word] = {}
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
        self.ops.add(op)
        return node

    def structure(self) -> Hashable:
        """All that decides the machine code."""
        outputs = [(at, node.index) for each in self.blocks for at, node in each.outputs.items()]
        numbers = repr(self._numbers) if self.games > 1 else None
        return (
            *self._structure,
            *outputs,
            numbers,
            len(self.words),
            self.games,
            *self.styles.items(),
        )

    def digest(self) -> str:
        """Changes with the function's operations or numbers."""
        return next(self.near_digests())

    def near_digests(self) -> Iterator[str]:
        """`digest`, and then what it would be if one number had been rounded otherwise.

        A solver works out some numbers, such as a polytope's radius, to all but their last bits.
        """
        # Machines may order and round a constant vector differently, so only its norm counts.
        norms = [f"{np.abs(a).sum():.6g}" for a in self.arrays if a.dtype == np.float64]
        structure = hashlib.sha256(f"({self._structure!r}, ".encode())

        def digest_with(numbers: list[float]) -> str:
            whole = structure.copy()
            whole.update(f"{', '.join(map(repr, [numbers, *norms]))})".encode())
            return whole.hexdigest()[:12]

        yield digest_with(self._numbers)
        for number in {each for each in self._numbers if each != float(f"{each:.12g}")}:
            for places in range(-_LAST_PLACES, _LAST_PLACES + 1):
                near = number + places * math.ulp(number)
                yield digest_with([near if each == number else each for each in self._numbers])

    @property
    def can_fail(self) -> bool:
        return bool(self.ops & {"require", "call"})

    def words_for(self, threads: int) -> list[int]:
        """One thread is quicker on uncut trees, and only sums of whole vectors could tell."""
        words = list(self.words)
        for groups, tree in self._trees.items():
            if threads == 1 and self.styles[tree].in_parts and "reduce" not in self.ops:
                for word, each in enumerate(groups.uncut_walk, tree):
                    words[word] = each if isinstance(each, int) else np.asarray(each).ctypes.data
        return words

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
        padded = np.zeros(len(indices) + MOST_LANES, np.uint32)
        padded[: len(indices)] = indices
        return self.address(padded)

    def size(self, shape: Shape) -> Word | None:
        """The first of three words: the number of entries, of parts, and of entries in a part."""
        if shape and shape not in self._sizes:
            count = math.prod(shape)
            word = self._sizes[shape] = self.word(count)
            self.shapes[word] = shape
            # The top is the few entries that are left over. There is at least one.
            parts = parts_for(count) if self.games == 1 else 0
            self.word(parts), self.word(parts and (count - 1) // parts // MOST_LANES * MOST_LANES)
            lanes = vector_lanes() if count >= 4 * LEAST_RUN and self.games == 1 else 1
            self.styles[word] = Style(lanes, parts > 0)
        return self._sizes.get(shape)

    def tree(self, groups: Groups) -> Word:
        """The first of the words that hold the fields of its `Walk`."""
        if groups not in self._trees:
            walk = groups.walk
            actions = groups.size - 1 if self.games > 1 and len(groups.parent) == 2 else 0
            if self.games > 1:
                walk = walk_of(groups.size, groups.table, groups.parent, None, 1)
            words = [self.word(f) if isinstance(f, int) else self.address(f) for f in walk]
            self._trees[groups] = words[0]
            self.styles[words[0]] = Style(walk.lanes, walk.parts > 0, actions)
        return self._trees[groups]
