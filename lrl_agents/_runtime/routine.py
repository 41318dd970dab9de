"""Routines: kernels and Python functions with their arguments fixed, all called the same way."""

import ctypes
import itertools
import struct
import threading
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from lrl_agents._runtime.kernel import ENTRY_POINT, Handle, call, kernel
from lrl_agents._runtime.machine_code import entry_point
from lrl_agents._support.arrays import Ints
from lrl_agents.errors import ConvergenceError, InputError

OK = 0
NOT_CONVERGED = 1
NOT_FINITE = 2
_PYTHON_RAISED = 3

_pending = threading.local()
_unused_statuses = itertools.count(_PYTHON_RAISED + 1)
_explanations: MutableMapping[int, Callable[[], BaseException]] = WeakValueDictionary()


class Routine:
    """A call with no arguments left. It works in place on the arrays that it was bound to."""

    def __init__(self, code: int, words: Sequence[int], owners: object, compiled: bool) -> None:
        self._words = (ctypes.c_int64 * (1 + len(words)))(code, *words)
        self._owners = owners  # The words point into these.
        self._enter = ENTRY_POINT(code)
        self.handle: Handle = ctypes.addressof(self._words)
        self.compiled = compiled
        """Whether it runs without ever calling back into Python."""

    def __call__(self) -> None:
        if status := self._enter(self.handle):
            raise_status(status)

    def __reduce__(self) -> NoReturn:
        # A copy would go on writing to the original's arrays.
        raise TypeError("A routine cannot be copied or pickled. Bind it anew.")


def new_status(explain: Callable[[], BaseException]) -> int:
    """A status that raises `explain()`, for as long as the caller keeps that function."""
    status = next(_unused_statuses)
    _explanations[status] = explain
    return status


def raise_status(status: int) -> NoReturn:
    if status in _explanations:
        raise _explanations[status]()
    if status == NOT_CONVERGED:
        raise ConvergenceError(
            "A learner's step did not converge, so it has no strategy to play. "
            "If its eta is a number, try a smaller one. If not, look for utilities or "
            "coordinates of very different sizes, and rescale them."
        )
    if status == NOT_FINITE:
        raise InputError("A utility is not finite, or the sum of the utilities overflowed.")
    raise vars(_pending).pop("error")


def address_of(array: NDArray[Any]) -> int:
    """NumPy's C interface puts it first. `array.ctypes` takes five times as long."""
    return ctypes.c_int64.from_address(id(array) + object.__basicsize__).value


def _pack(values: tuple[Any, ...], words: list[int], owners: list[Any]) -> tuple[Any, ...]:
    """Append `values` to `words`, eight bytes a field, and return their shape for the compiler."""
    shape: list[Any] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            flags, kind = value.flags, value.dtype
            if not (flags.c_contiguous and flags.aligned and kind.isnative):
                raise TypeError("A kernel takes only contiguous, aligned arrays in native order.")
            words.append(address_of(value))
            shape.append(kind.type.__name__ + "*")
        elif isinstance(value, tuple):
            shape.append(_pack(value, words, owners))
        elif isinstance(value, list):
            handles = np.array([routine.handle for routine in value], dtype=np.int64)
            owners += [*value, handles]
            shape.append(_pack((handles, len(value)), words, owners))
        elif isinstance(value, float):
            words.extend(struct.unpack("q", struct.pack("d", value)))
            shape.append("float64")
        else:
            if isinstance(value, Routine):
                owners.append(value)
            words.append(value.handle if isinstance(value, Routine) else value.__index__())
            shape.append("int64")
    return tuple(shape)


def bind(function: Callable[..., int | None], *arguments: Any) -> Routine:
    """Fix a kernel's arguments: arrays, ints, floats, routines, and (named) tuples of these.

    A bool arrives as an int, a routine as a `Handle` for `call`, and a list of routines as
    their handles and their number.
    """
    words: list[int] = []
    owners: list[Any] = [arguments]
    shape = _pack(arguments, words, owners)
    compiled = all(each.compiled for each in owners if isinstance(each, Routine))
    return Routine(entry_point(function, shape), words, owners, compiled)


def callback(function: Callable[[], object]) -> Routine:
    """A routine that runs Python code. Its exceptions reach the outermost caller unchanged."""

    def enter(handle: Handle) -> int:
        try:
            function()
        except BaseException as error:
            _pending.error = error
            return _PYTHON_RAISED
        return OK

    code = ENTRY_POINT(enter)
    return Routine(ctypes.cast(code, ctypes.c_void_p).value or 0, [], code, compiled=False)


@kernel
def _call_each(routines: tuple[Ints, int]) -> int:
    handles, count = routines
    for index in range(count):
        status = call(handles[index])
        if status != OK:
            return status
    return OK


def chain(routines: Sequence[Routine]) -> Routine:
    """A routine that runs these in order, and stops at the first that fails."""
    return routines[0] if len(routines) == 1 else bind(_call_each, list(routines))
