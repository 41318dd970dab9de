"""The rules' vocabulary on JAX's arrays."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lrl_agents._runtime.device.bands import Band, Bands
from lrl_agents._runtime.device.row_sums import as_indices, gather
from lrl_agents._runtime.routine import OK
from lrl_agents._runtime.rules.nested import map_leaves
from lrl_agents._runtime.rules.traced import Traced
from lrl_agents._runtime.rules.vocabulary import Groups, Local, Value, running_on

_REDUCTIONS: dict[str, Any] = {"add": jnp.sum, "maximum": jnp.max, "minimum": jnp.min}


class Jax:
    """It works while JAX traces a function."""

    def __init__(self) -> None:
        self._bands = cache(Bands)
        self._fold: Band | None = None
        self._status: Any = OK
        self._loops = 0

    def call(self, function: Callable[..., Any], *arrays: Any) -> tuple[Any, Any]:
        """What `function` makes of stand-ins for `arrays`, and the first status that it raises."""
        self._status, self._loops = jnp.int32(OK), 0
        with running_on(self):
            return self._raw(function(*self._wrap(arrays))), self._status

    def _wrap(self, arrays: Any) -> Any:
        return map_leaves(
            lambda _, x: Traced(self, x, x.shape, (x.shape and self._fold) or None), arrays
        )

    def _raw(self, values: Any) -> Any:
        return map_leaves(lambda _, value: self._array(value), values)

    def _array(self, value: Value) -> Any:
        if isinstance(value, Traced):
            return value.value
        constant = np.array(value, dtype=np.float64)  # A copy: the rule may yet change its own.
        if constant.size and constant.min() == constant.max():
            return jnp.full(constant.shape, constant.flat[0], jnp.float64)
        return jnp.asarray(constant)

    def _settled(self, values: Sequence[Value]) -> list[Any]:
        """Their arrays, which from now on are computed once.

        XLA may otherwise compute a vector anew in each kernel that reads it, and a GPU may round
        each copy differently. Then no entry need equal the maximum, nor shares add up to 1.
        """
        arrays = [jax.lax.optimization_barrier(self._array(value)) for value in values]
        for value, array in zip(values, arrays, strict=True):
            if isinstance(value, Traced) and not self._loops:  # Nothing may leave a loop this way.
                value.value = array
        return arrays

    def elementwise(self, op: str, values: Sequence[Value]) -> Traced:
        arrays = [self._array(value) for value in values]
        if op == "fill":
            return self._wrap(
                jnp.broadcast_to(arrays[0], jnp.broadcast_shapes(*map(np.shape, arrays)))
            )
        return self._wrap(getattr(jnp, op)(*arrays).astype(jnp.float64))

    def reduce(self, how: str, value: Traced) -> Traced:
        if (band := self._fold) is None:
            may_be_sought = how != "add" and not value.is_condition
            vector = self._settled([value])[0] if may_be_sought else value.value
            return self._wrap(_REDUCTIONS[how](vector))
        matrix = jnp.broadcast_to(value.value, band.shape)
        if how == "add" and band.is_real is not None:
            matrix = jnp.where(band.is_real, matrix, 0.0)
        return self._wrap(matrix[0] if how == "first" else _REDUCTIONS[how](matrix, axis=0))

    def take(self, value: Traced, positions: Any) -> Traced:
        if np.ndim(positions) == 0:
            return self._wrap(value.value[int(positions)])
        return self._wrap(gather(value.value, as_indices(positions)))

    def _apply(self, local: Local, band: Band, matrices: Sequence[Any]) -> Any:
        self._fold = band
        try:
            return self._raw(local(*self._wrap(tuple(matrices))))
        finally:
            self._fold = None

    def fold_up(
        self, tree: Groups, local: Local, totals: Sequence[Value], vectors: Sequence[Value]
    ) -> list[Value]:
        totals, vectors = self._settled(totals), self._settled(vectors)
        below, pieces = [0.0] * len(totals), list[Any]()
        for level in reversed(self._bands(tree).levels):
            own = [
                x[level.start : level.stop] + more for x, more in zip(totals, below, strict=True)
            ]
            sums, outputs = [], []
            for band in level.bands:
                matrices = [band.matrix(x, level.start) for x in own]
                sent, kept = self._apply(local, band, [*matrices, *map(band.matrix, vectors)])
                sums.append(map(band.by_infoset, sent))
                outputs.append(map(band.entries, kept))
            below = [level.send_up(jnp.concatenate(each)) for each in zip(*sums, strict=True)]
            pieces[:0] = outputs
        return [self._wrap(jnp.concatenate(each)) for each in zip(*pieces, strict=True)]

    def fold_down(self, tree: Groups, local: Local, root: Value, vectors: Sequence[Value]) -> Value:
        vectors, pieces = self._settled(vectors), [self._array(root).ravel()[:1]]
        for level in self._bands(tree).levels[1:]:
            entries = []
            for band, parents in zip(level.bands, level.parents, strict=True):
                matrices = [gather(pieces[-1], parents), *map(band.matrix, vectors)]
                entries.append(band.entries(self._apply(local, band, matrices)))
            pieces.append(jnp.concatenate(entries))
        return self._wrap(jnp.concatenate(pieces))

    def by_infoset(self, tree: Groups, local: Local, vectors: Sequence[Value]) -> Value:
        vectors = self._settled(vectors)
        pieces = [
            band.entries(self._apply(local, band, [*map(band.matrix, vectors)]))
            for band in self._bands(tree).across_levels
        ]
        return self._wrap(jnp.concatenate(pieces))

    def at_parent(self, tree: Groups, vector: Value) -> Value:
        result = self._wrap(gather(self._array(vector), self._bands(tree).parent_entries))
        result.is_condition = getattr(vector, "is_condition", False)
        return result

    def at_root(self, root: Value, rest: Value) -> Value:
        return self._wrap(jnp.where(jnp.arange(len(rest)) == 0, *self._raw((root, rest))))

    def repeat(
        self, go: Value, body: Callable[[Any], tuple[Value, Any]], state: Any, once: bool
    ) -> Any:
        def step(carried: Any) -> Any:
            _, state, self._status = carried
            go, state = self._raw(body(self._wrap(state)))
            return go, state, self._status

        def goes_on(carried: Any) -> Any:
            return (carried[0] != 0) & (carried[2] == OK)

        first = *self._raw((go, state)), self._status
        self._loops += 1
        if once:
            _, state, self._status = jax.lax.cond(first[0] != 0, step, lambda same: same, first)
        else:
            _, state, self._status = jax.lax.while_loop(goes_on, step, first)
        self._loops -= 1
        return self._wrap(state)

    def require(self, holds: Value, status: int) -> None:
        fails = (self._status == OK) & (self._array(holds) == 0)
        self._status = jnp.where(fails, status, self._status)
