"""The arrays that a learner or a run needs in order to resume."""

import io
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrl_agents._support.arrays import Array, Ints
from lrl_agents.errors import InputError

Arrays = dict[str, NDArray[Any]]
_MOST_BYTES_SET_ASIDE = 2**27
_MOST_BYTES_WRITTEN_IN_TURN = 2**22


class OnDemand(Mapping[str, NDArray[Any]]):
    """Arrays that are made at each request and not kept, so that one at a time is in memory."""

    def __init__(self, makers: Mapping[str, Callable[[], NDArray[Any]]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class State:
    """Named arrays, which are copied out and back in without regard to the kernels' layout."""

    def __init__(self) -> None:
        self._arrays: dict[str, tuple[NDArray[Any], Ints | slice]] = {}
        self._apart: dict[str, tuple[Callable[[], OnDemand], Callable[[Arrays], None]]] = {}

    def keep(self, name: str, array: Array, order: Ints | None = None) -> Array:
        """Register `array` and return it. A snapshot holds `array[order]`."""
        self._arrays[name] = (array, slice(None) if order is None else order)
        return array

    def keep_apart(
        self, prefix: str, read: Callable[[], OnDemand], restore: Callable[[Arrays], None]
    ) -> None:
        """Register arrays whose number and shapes vary. Snapshots hold them; `memory` does not."""
        self._apart[prefix] = read, restore

    def include(self, prefix: str, part: "State") -> None:
        """Register all that `part` holds now, under `prefix`."""
        self._arrays.update({f"{prefix}.{name}": item for name, item in part._arrays.items()})
        self._apart.update({f"{prefix}.{name}": item for name, item in part._apart.items()})

    def _copy(self, name: str) -> NDArray[Any]:
        array, order = self._arrays[name]
        return array.copy() if isinstance(order, slice) else array[order]

    def on_demand(self) -> OnDemand:
        """A snapshot that is taken as it is read."""
        makers = {name: partial(self._copy, name) for name in self._arrays}
        for prefix, (read, _) in self._apart.items():
            arrays = read()
            makers |= {f"{prefix}.{name}": partial(arrays.__getitem__, name) for name in arrays}
        return OnDemand(makers)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        return dict(self.on_demand())

    def _fitting(self, name: str, saved: NDArray[Any]) -> NDArray[Any]:
        array = self._arrays[name][0]
        if saved.shape != array.shape or not np.can_cast(saved.dtype, array.dtype, "equiv"):
            raise InputError(
                f"The saved state does not fit: {name!r} is {saved.dtype}{saved.shape}, "
                f"and should be {array.dtype}{array.shape}."
            )
        return saved

    def check(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Raise an error unless `snapshot` has just these arrays, with their shapes and types."""
        apart = tuple(f"{prefix}." for prefix in self._apart)
        fixed = {name for name in snapshot if not name.startswith(apart)}
        if different := sorted(fixed ^ self._arrays.keys()):
            raise InputError(f"The saved state does not fit: it differs in {different[0]!r}.")
        for name in self._arrays:
            self._fitting(name, snapshot[name])

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Overwrite every array in place, or none if `snapshot` does not fit."""
        self.check(snapshot)
        self.restore_known(snapshot)

    def restore_known(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Overwrite the arrays that `snapshot` has too, one at a time."""
        for name, (array, order) in self._arrays.items():
            if name in snapshot:
                array[order] = self._fitting(name, snapshot[name])
        for prefix, (_, restore) in self._apart.items():
            if arrays := part_of(snapshot, prefix):
                restore(arrays)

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

    def set_aside(self) -> Callable[[], None]:
        """Returns a function that puts the present values back. Large ones wait in a file."""
        if self.size <= _MOST_BYTES_SET_ASIDE:
            return partial(self.load, self.dump())
        file = tempfile.TemporaryFile()  # noqa: SIM115

        def put_back() -> None:
            file.seek(0)
            for view in self._views:
                file.readinto(view)

        weakref.finalize(put_back, file.close)
        try:
            file.writelines(self._views)
            file.flush()
        except OSError as error:
            error.add_note(
                f"A run this large needs {self.size / 1e9:.1f} GB in {tempfile.gettempdir()}, to "
                "undo a round that fails. Set TMPDIR to choose another directory."
            )
            raise
        return put_back


def part_of(snapshot: Mapping[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    """The arrays under `prefix`, by the names that they had before `State.include`."""
    start = f"{prefix}."
    return {name.removeprefix(start): snapshot[name] for name in snapshot if name.startswith(start)}


def under(prefix: str, snapshot: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The inverse of `part_of`."""
    return {f"{prefix}.{name}": array for name, array in snapshot.items()}


def to_npz(arrays: Mapping[str, Any], compress: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, **arrays)
    return buffer.getvalue()


def write_npz(arrays: Mapping[str, Any], file: Any) -> None:
    """`np.savez`, which never seeks, and asks for each array while it writes the one before."""

    def write(name: str, array: NDArray[Any]) -> None:
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)

    with zipfile.ZipFile(file, "w") as archive, ThreadPoolExecutor(1) as writer:
        writing = None
        for name in arrays:
            array = np.asarray(arrays[name])
            if writing:
                writing.result()
            if array.nbytes > _MOST_BYTES_WRITTEN_IN_TURN:
                writing = writer.submit(write, name, array)
            else:
                write(name, array)
            del array
        if writing:
            writing.result()


def from_npz(data: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
