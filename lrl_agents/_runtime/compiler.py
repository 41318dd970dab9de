"""Turns a kernel into self-contained LLVM code. Numba is imported only through this module."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core.config import _OptLevel
from numba.extending import intrinsic, overload, register_jitable

from lrl_agents._runtime.compiled_lanes import register_lanes
from lrl_agents._runtime.kernel import FAST_MATH, call, call_c, dependencies, load, replace

# No reference counts, and IEEE division: neither needs Numba's run-time library.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True}
_registered: set[Callable[..., Any]] = set()
register_lanes(_OPTIONS)


@intrinsic
def _jump(typing_context: Any, routine: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        code = builder.load(builder.inttoptr(arguments[0], word.as_pointer()), typ=word)
        entry = builder.inttoptr(code, ir.FunctionType(word, [word]).as_pointer())
        return builder.call(entry, arguments)

    return types.int64(types.int64), generate


@overload(call, jit_options=_OPTIONS, strict=False)
def _compiled_call(routine: Any) -> Any:
    return lambda routine: _jump(routine)


@intrinsic
def _jump_to_c(typing_context: Any, function: Any, addresses: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = [builder.extract_value(arguments[1], index) for index in range(len(addresses))]
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * len(words))
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), words)
        return context.get_dummy_value()

    return types.none(types.int64, addresses), generate


@overload(call_c, jit_options=_OPTIONS, strict=False)
def _compiled_call_c(function: Any, addresses: Any) -> Any:
    return lambda function, addresses: _jump_to_c(function, addresses)


@intrinsic
def _atomic_load(typing_context: Any, words: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(builder.gep(arguments[0], arguments[1:]), "seq_cst", 8)

    return types.int64(words, types.int64), generate


@overload(load, jit_options=_OPTIONS, strict=False)
def _compiled_load(words: Any, index: Any) -> Any:
    return lambda words, index: _atomic_load(words, index)


@intrinsic
def _atomic_replace(typing_context: Any, words: Any, index: Any, expected: Any, new: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.gep(arguments[0], arguments[1:2])
        return builder.extract_value(builder.cmpxchg(word, *arguments[2:], "seq_cst"), 1)

    return types.boolean(words, types.int64, types.int64, types.int64), generate


@overload(replace, jit_options=_OPTIONS, strict=False)
def _compiled_replace(words: Any, index: Any, expected: Any, new: Any) -> Any:
    return lambda words, index, expected, new: _atomic_replace(words, index, expected, new)


def _numba_type(shape: Any) -> Any:
    if isinstance(shape, tuple):
        container, *fields = shape
        return types.BaseTuple.from_types([_numba_type(field) for field in fields], container)
    if shape.endswith("*"):
        return types.CPointer(getattr(types, shape[:-1]))
    return getattr(types, shape)


@contextmanager
def _usual_settings() -> Iterator[None]:
    """Users set Numba's switches for their own code. Ours cannot run unless it is optimised."""
    numba.config.reload_config()
    usual = {"DISABLE_JIT": 0, "BOUNDSCHECK": None, "DEBUGINFO_DEFAULT": 0, "OPT": _OptLevel(3)}
    theirs = {name: getattr(numba.config, name) for name in usual}
    vars(numba.config).update(usual)
    try:
        yield
    finally:
        vars(numba.config).update(theirs)


@_usual_settings()
def compile_kernel(function: Callable[..., Any], shape: tuple[Any, ...], name: str) -> Any:
    """An LLVM module whose function `name` runs `function` on arguments packed as `shape`."""
    for part in dependencies(function):
        if part not in _registered:
            register_jitable(fastmath=FAST_MATH[part] or False, **_OPTIONS)(part)
            _registered.add(part)

    def with_status(words: Any) -> int:
        return function(*words[0][1])

    def without_status(words: Any) -> int:
        function(*words[0][1])
        return 0

    words = types.CPointer(types.Tuple([types.int64, _numba_type(shape)]))
    entry = without_status if function.__annotations__["return"] is None else with_status
    compiled = numba.cfunc(types.int64(words), boundscheck=False, **_OPTIONS)(entry)

    module = llvm.parse_assembly(compiled.inspect_llvm())
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == compiled.native_name:
            symbol.name = name
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    return module
