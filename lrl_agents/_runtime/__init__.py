"""Compiled calls that the loop can chain without knowing what they are.

A *kernel* is a Python function that Numba can compile. `bind` fixes its arguments and gives a
`Routine`, which takes none. Other kernels run a routine with `call`, and `callback` makes one
from any Python function. So each kernel is compiled once, however the seats are filled, and a
user's Python learner runs in the same loop as a built-in one.
"""

from lrl_agents._runtime.kernel import Handle, call, kernel
from lrl_agents._runtime.routine import (
    NOT_CONVERGED,
    NOT_FINITE,
    OK,
    Routine,
    bind,
    callback,
    chain,
)

__all__ = [
    "NOT_CONVERGED",
    "NOT_FINITE",
    "OK",
    "Handle",
    "Routine",
    "bind",
    "call",
    "callback",
    "chain",
    "kernel",
]
