"""What a rule can do beyond NumPy's arithmetic. `NumPy` defines it, and other back ends follow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from lrl_agents._runtime.machine_code import vector_lanes
from lrl_agents._runtime.routine import NOT_CONVERGED, Routine, raise_status
from lrl_agents._runtime.rules.walk import Walk, walk_of
from lrl_agents._support.arrays import Ints
from lrl_agents.errors import InputError

Value = Any
"""A number or a vector: NumPy's, or another back end's stand-in for it."""
Carried = TypeVar("Carried")
Local = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Groups:
    """A tree's infosets, in groups of one depth and one number of actions, roots first.

    Action `a` of a group's `i`-th infoset is entry `base + a * count + i` of a vector, so that a
    group is a matrix with a row for each action. Group 0 is entry 0 alone, and is its own parent.
    """

    size: int
    table: Ints
    """A row for each group: `base`, `count`, `width` (its actions), and its start in `parent`."""
    parent: Ints
    """The parent entry of each infoset."""
    rank: Ints
    """Its place in one order of all the infosets, which every group follows."""

    @cached_property
    def walk(self) -> Walk:
        return walk_of(self.size, self.table, self.parent, self.rank, vector_lanes())

    @cached_property
    def uncut_walk(self) -> Walk:
        return walk_of(self.size, self.table, self.parent, None, vector_lanes())

    def blocks(self) -> list[tuple[slice, tuple[int, int], Ints]]:
        """For each group: its entries, their shape as a matrix, and its infosets' parents."""
        return [
            (slice(base, base + width * count), (width, count), self.parent[first : first + count])
            for base, count, width, first in self.table.tolist()
        ]


def as_tuple(values: Any) -> tuple[Any, ...]:
    return values if isinstance(values, tuple) else (values,)


class NumPy:
    def fold_up(
        self, tree: Groups, local: Local, totals: Sequence[Value], vectors: Sequence[Value]
    ) -> list[Value]:
        totals = [np.array(total, dtype=float) for total in totals]
        outputs: list[Value] = []
        for span, shape, parents in reversed(tree.blocks()):
            sent, kept = local(*(each[span].reshape(shape).copy() for each in (*totals, *vectors)))
            outputs = outputs or [np.empty(tree.size) for _ in kept]
            for output, block in zip(outputs, kept, strict=True):
                output[span] = np.broadcast_to(block, shape).ravel()
            for total, value in zip(totals, sent, strict=True):
                np.add.at(total, parents, value)
        return outputs

    def fold_down(self, tree: Groups, local: Local, root: Value, vectors: Sequence[Value]) -> Value:
        result = np.full(tree.size, root, dtype=float)
        for span, shape, parents in tree.blocks()[1:]:
            block = local(result[parents], *(each[span].reshape(shape).copy() for each in vectors))
            result[span] = np.broadcast_to(block, shape).ravel()
        return result

    def by_infoset(self, tree: Groups, local: Local, vectors: Sequence[Value]) -> Value:
        return self.fold_up(tree, lambda *blocks: ((), (local(*blocks),)), (), vectors)[0]

    def at_parent(self, tree: Groups, vector: Value) -> Value:
        parents = [np.tile(parents, width) for _, (width, _), parents in tree.blocks()]
        return vector[np.concatenate(parents)]

    def at_root(self, root: Value, rest: Value) -> Value:
        return np.where(np.arange(len(rest)) == 0, root, rest)

    def repeat(
        self, go: Value, body: Callable[[Any], tuple[Value, Any]], state: Any, once: bool
    ) -> Any:
        while go:
            go, state = body(state)
        return state

    def in_place(self, bind: Callable[..., Routine], values: Sequence[Value]) -> list[Value]:
        arrays = [np.array(value, dtype=float) for value in values]
        bind(*map(np.atleast_1d, arrays))()
        return [array[()] for array in arrays]

    def require(self, holds: Value, status: int) -> None:
        if not holds:
            raise_status(status)


_BY_DEFAULT = NumPy()
_backend: ContextVar[Any] = ContextVar("backend", default=_BY_DEFAULT)


@contextmanager
def running_on(backend: Any) -> Iterator[None]:
    token = _backend.set(backend)
    try:
        yield
    finally:
        _backend.reset(token)


def may_compile(*values: Value) -> bool:
    """Whether these are plain arrays, and nobody has asked to see them worked on by NumPy."""
    backend = _backend.get()
    asked = isinstance(backend, NumPy) and backend is not _BY_DEFAULT
    return not (asked or any(hasattr(value, "backend") for value in values))


def fold_up(tree: Groups, local: Local, totals: Any, *vectors: Value) -> Any:
    """See `Treeplex.fold_up`."""

    def in_tuples(*blocks: Value) -> tuple[Any, ...]:
        return tuple(map(as_tuple, local(*blocks)))

    outputs = _backend.get().fold_up(tree, in_tuples, as_tuple(totals), vectors)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def fold_down(tree: Groups, local: Local, root: Value, *vectors: Value) -> Value:
    """See `Treeplex.fold_down`."""
    return _backend.get().fold_down(tree, local, root, vectors)


def by_infoset(tree: Groups, local: Local, *vectors: Value) -> Value:
    """See `Treeplex.by_infoset`."""
    return _backend.get().by_infoset(tree, local, vectors)


def at_parent(tree: Groups, vector: Value) -> Value:
    """See `Treeplex.at_parent`."""
    return _backend.get().at_parent(tree, vector)


def at_root(root: Value, rest: Value) -> Value:
    """Entry 0 of `root`, which may be a number, and the other entries of `rest`."""
    return _backend.get().at_root(root, rest)


def when(condition: Value, change: Callable[[Carried], Carried], state: Carried) -> Carried:
    """`change(state)` if `condition` holds, and otherwise `state`, at no cost."""
    return _backend.get().repeat(condition, lambda state: (False, change(state)), state, True)


def while_loop(
    condition: Callable[[Carried], Value], change: Callable[[Carried], Carried], state: Carried
) -> Carried:
    """Replace `state` by `change(state)` for as long as `condition(state)` holds."""

    def body(state: Carried) -> tuple[Value, Carried]:
        changed = change(state)
        return condition(changed), changed

    return _backend.get().repeat(condition(state), body, state, False)


def has_kernels() -> bool:
    """Whether `in_place` can be used. On a device it cannot."""
    return hasattr(_backend.get(), "in_place")


def in_place(bind: Callable[..., Routine], *values: Value) -> list[Value]:
    """Copies of `values`, after the routine `bind(*copies)` has worked on them.

    This is how a rule uses a kernel. A number arrives as an array with one entry.
    """
    if not has_kernels():
        raise InputError("Its update calls a solver that runs only on the processor.")
    return _backend.get().in_place(bind, values)


def require(holds: Value, status: int = NOT_CONVERGED) -> None:
    """Stop with the error of `status` unless `holds`."""
    _backend.get().require(holds, status)
