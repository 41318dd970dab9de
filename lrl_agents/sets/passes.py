"""A treeplex's layout, for kernels. It is `Groups` without the group of the empty sequence."""

from typing import NamedTuple

from lrl_agents._runtime import kernel
from lrl_agents._support.arrays import Ints


class Layout(NamedTuple):
    size: int
    groups: int
    table: Ints
    """Four entries a group: `base`, `count`, `width` (its actions) and its first infoset."""
    parent: Ints
    """The parent sequence of each infoset."""


@kernel
def group(tree: Layout, index: int) -> tuple[int, int, int, int]:
    at = 4 * index
    return tree.table[at], tree.table[at + 1], tree.table[at + 2], tree.table[at + 3]
