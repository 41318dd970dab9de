"""Array types, and the check on a vector that a user hands in."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrl_agents.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Array = TypeVar("Array", bound=NDArray[Any])


def finite_vector(name: str, value: ArrayLike, size: int) -> Floats:
    """`value` as a contiguous vector of `size` finite floats. It may share memory with `value`."""
    if value is None:
        raise InputError(f"{name} is None. Is a return statement missing?")
    try:
        vector = np.ascontiguousarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be made of numbers, not {value!r}.") from None
    if vector.shape != (size,):
        raise InputError(f"{name} must have shape ({size},), not {vector.shape}.")
    if not np.isfinite(vector).all():
        index = int(np.argmin(np.isfinite(vector)))
        raise InputError(f"{name} is not finite: entry {index} is {vector[index]}.")
    return vector


def frozen(array: Array) -> Array:
    """`array`, made read-only. Kernels trust an index array, so no one may change it."""
    array.flags.writeable = False
    return array


def index_type(size: int) -> type[np.signedinteger[Any]]:
    """For indices into `size` entries: narrow where memory counts, and otherwise NumPy's own."""
    return np.int32 if 2**20 < size < 2**31 else np.int64


def spans(starts: Ints, sizes: Ints, steps: Ints | int = 1) -> Ints:
    """`starts[i] + steps[i] * arange(sizes[i])` for each `i`, end to end."""
    ends = np.cumsum(sizes, dtype=starts.dtype)
    result = np.arange(ends[-1] if len(ends) else 0, dtype=starts.dtype)
    result -= np.repeat(ends - sizes, sizes)
    result *= steps if isinstance(steps, int) else np.repeat(steps, sizes)
    result += np.repeat(starts, sizes)
    return result


def starts_of(sizes: ArrayLike, first: int = 0) -> Ints:
    """Where blocks of these sizes start when laid end to end, and where the last one ends."""
    return frozen(np.concatenate(([0], np.cumsum(np.asarray(sizes, dtype=np.int64)))) + first)
