"""Marks functions as kernels, and finds all the code that one depends on.

Inside a kernel an array is a bare pointer: it takes one integer index, with no length, slices,
negative indices or bounds checks. A kernel allocates nothing and raises nothing. It returns None
or a status. Called from Python it is an ordinary, slow function, which helps in debugging.
"""

import ctypes
import functools
import hashlib
import math
import types
from collections.abc import Callable
from typing import Any, TypeVar

from lrl_agents._support.arrays import Ints

Function = TypeVar("Function", bound=Callable[..., Any])
Handle = int
"""A routine as a kernel sees it: the address of its entry point and arguments."""

ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
FAST_MATH: dict[Callable[..., Any], set[str]] = {}


def kernel(function: Function) -> Function:
    """Mark `function` as a kernel. Its arithmetic is done exactly as written."""
    FAST_MATH[function] = set()
    return function


def reduction(function: Function) -> Function:
    """Mark `function` as a kernel whose sums may be reordered, so that they vectorise."""
    FAST_MATH[function] = {"reassoc", "nsz", "contract"}
    return function


def call(routine: Handle) -> int:
    """Run a routine from inside a kernel, and return its status."""
    address = int(routine)
    return ENTRY_POINT(ctypes.c_int64.from_address(address).value)(address)


def call_c(function: int, addresses: tuple[int, ...]) -> None:
    """Call the C function at this address, which takes pointers and returns nothing."""
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(addresses))(int(function))(*map(int, addresses))


def load(words: Ints, index: int) -> int:
    """`words[index]`, read afresh and atomically, for an int64 array that threads share."""
    return int(words[index])


def replace(words: Ints, index: int, expected: int, new: int) -> bool:
    """Atomically set `words[index]` to `new` if it is `expected`, and say whether it was."""
    found = bool(words[index] == expected)
    if found:
        words[index] = new
    return found


def _globals_used(function: Callable[..., Any]) -> dict[str, Any]:
    """Numba builds their values into the code, so anything that could change is refused."""
    scope = function.__globals__
    used = {name: scope[name] for name in function.__code__.co_names if name in scope}
    fixed = int | float | str | type | types.FunctionType
    changing = [
        name for name, value in used.items() if not (value is math or isinstance(value, fixed))
    ]
    for name in (*function.__code__.co_freevars, *changing):
        raise TypeError(f"Kernel {function.__name__} reads {name}. Make that an argument.")
    return used


def dependencies(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """`function` and every kernel that it can reach."""
    found = [function]
    for caller in found:
        for value in _globals_used(caller).values():
            if isinstance(value, types.FunctionType) and value in FAST_MATH and value not in found:
                found.append(value)
    return found


@functools.cache
def fingerprint(function: Callable[..., Any]) -> str:
    """A digest that changes with the code or constants of `function` or any callee."""
    digest = hashlib.sha256()
    for part in dependencies(function):
        code = part.__code__
        used = [
            (name, getattr(value, "__qualname__", None) or getattr(value, "__name__", value))
            for name, value in _globals_used(part).items()
        ]
        facts = (code.co_code, code.co_consts, code.co_names, part.__defaults__, used)
        digest.update(repr((part.__qualname__, facts, sorted(FAST_MATH[part]))).encode())
    return digest.hexdigest()
