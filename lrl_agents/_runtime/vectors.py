"""Small kernels on the stretch `start:stop` of vectors, for use inside other kernels."""

from lrl_agents._runtime.kernel import kernel, reduction
from lrl_agents._support.arrays import Floats


@kernel
def fill(target: Floats, value: float, start: int, stop: int) -> None:
    for i in range(start, stop):
        target[i] = value


@kernel
def copy(target: Floats, source: Floats, start: int, stop: int) -> None:
    for i in range(start, stop):
        target[i] = source[i]


@reduction
def dot(left: Floats, right: Floats, start: int, stop: int) -> float:
    result = 0.0
    for i in range(start, stop):
        result += left[i] * right[i]
    return result


@reduction
def total(values: Floats, start: int, stop: int) -> float:
    result = 0.0
    for i in range(start, stop):
        result += values[i]
    return result
