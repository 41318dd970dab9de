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


def starts_of(sizes: ArrayLike, first: int = 0) -> Ints:
    """Where blocks of these sizes start when laid end to end, and where the last one ends."""
    return frozen(np.concatenate(([0], np.cumsum(np.asarray(sizes, dtype=np.int64)))) + first)
