"""The arrays that a learner or a run needs in order to resume."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Array, Ints
from lrl_agents.errors import InputError

Arrays = dict[str, NDArray[Any]]


class State:
    """Named arrays, which are copied out and back in without regard to the kernels' layout."""

    def __init__(self) -> None:
        self._arrays: dict[str, tuple[NDArray[Any], Ints | slice]] = {}

    def keep(self, name: str, array: Array, order: Ints | None = None) -> Array:
        """Register `array` and return it. A snapshot holds `array[order]`."""
        self._arrays[name] = (array, slice(None) if order is None else order)
        return array

    def include(self, prefix: str, part: "State") -> None:
        """Register all that `part` holds now, under `prefix`."""
        self._arrays.update({f"{prefix}.{name}": item for name, item in part._arrays.items()})

    def snapshot(self) -> dict[str, NDArray[Any]]:
        return {name: array[order].copy() for name, (array, order) in self._arrays.items()}

    def check(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Raise an error unless `snapshot` has just these arrays, with their shapes and types."""
        if different := sorted(snapshot.keys() ^ self._arrays.keys()):
            raise InputError(f"The saved state does not fit: it differs in {different[0]!r}.")
        for name, (array, _) in self._arrays.items():
            saved = snapshot[name]
            if saved.shape != array.shape or not np.can_cast(saved.dtype, array.dtype, "equiv"):
                raise InputError(
                    f"The saved state does not fit: {name!r} is {saved.dtype}{saved.shape}, "
                    f"and should be {array.dtype}{array.shape}."
                )

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Overwrite every array in place, or none if `snapshot` does not fit."""
        self.check(snapshot)
        for name, (array, order) in self._arrays.items():
            array[order] = snapshot[name]

    def restore_known(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """`restore`, from another version: arrays that only one side has are passed over."""
        self.restore({name: snapshot.get(name, own) for name, own in self.snapshot().items()})

    def memory(self) -> "Memory":
        return Memory([array for array, _ in self._arrays.values()])


class Memory:
    """Copies arrays out and back in as they lie in memory, which is far quicker than a snapshot."""

    def __init__(self, arrays: list[NDArray[Any]]) -> None:
        self._arrays = arrays
        self._views = [array.data for array in arrays]
        self.size = sum(view.nbytes for view in self._views)

    def dump(self) -> bytes:
        return b"".join(self._views)

    def load(self, dump: bytes) -> None:
        at = 0
        for array in self._arrays:
            array[...] = np.frombuffer(dump, array.dtype, array.size, at).reshape(array.shape)
            at += array.nbytes


def part_of(snapshot: Mapping[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    """The arrays under `prefix`, by the names that they had before `State.include`."""
    start = f"{prefix}."
    return {
        name.removeprefix(start): array
        for name, array in snapshot.items()
        if name.startswith(start)
    }


def under(prefix: str, snapshot: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The inverse of `part_of`."""
    return {f"{prefix}.{name}": array for name, array in snapshot.items()}


def to_npz(arrays: Mapping[str, Any], compress: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, **arrays)
    return buffer.getvalue()


def from_npz(data: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
