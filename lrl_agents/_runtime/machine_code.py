"""Loads kernels' machine code, from the user's cache where it can.

Numba's own cache misses a change to a callee in another file, and reading it means starting
Numba, which takes longer than a whole small run. An entry here is named by a digest of all that
went into it, so it is never stale, and processes can share the cache without a lock.
"""

import contextlib
import functools
import hashlib
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from lrl_agents._runtime.kernel import fingerprint
from lrl_agents._support.files import cache_directory, replacing

logger = logging.getLogger(__name__)
_CHECKSUM_BYTES = 32
_lock = threading.Lock()


class _Host:
    """This processor, and the code loaded for it."""

    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        self.machine = target.create_target_machine(cpu, features, opt=3, jit=True)
        self.engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self.machine)
        toolchain = [Path(__file__), Path(__file__).with_name("compiler.py")]
        sources = [path.read_bytes() for path in toolchain]
        facts = (target.triple, cpu, features, llvmlite.__version__, sources)
        self.identity = hashlib.sha256(repr(facts).encode()).hexdigest()

    def compile(self, function: Callable[..., Any], shape: tuple[Any, ...], name: str) -> bytes:
        logger.info("Compiling the kernels for this machine. Later runs reuse them.")
        from lrl_agents._runtime.compiler import compile_kernel

        module = compile_kernel(function, shape, name)
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(
            module, llvm.create_pass_builder(self.machine, llvm.create_pipeline_tuning_options())
        )
        # Such code would run now, with Numba loaded, and crash when read from the cache.
        for symbol in module.functions:
            if symbol.is_declaration and symbol.name.startswith(("numba", "NRT", "Py", "_Py")):
                raise TypeError(f"Kernel {function.__name__} needs {symbol.name}: can it raise?")
        return self.machine.emit_object(module)


_host = functools.cache(_Host)


def _describe(shape: Any) -> Any:
    if not isinstance(shape, tuple):
        return shape
    return getattr(shape[0], "_fields", None), [_describe(field) for field in shape[1:]]


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    return None


def _write(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # A read-only cache costs time and nothing else.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(hashlib.sha256(code).digest() + code)


@functools.cache
def entry_point(function: Callable[..., Any], shape: tuple[Any, ...]) -> int:
    """The address of the code that runs `function` on arguments packed as `shape`."""
    with _lock:
        host = _host()
        key = repr((host.identity, fingerprint(function), _describe(shape)))
        name = f"{function.__name__.strip('_')}_{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        path = cache_directory() / "kernels" / f"{name}.bin"
        code = _read(path)
        if code is None:
            code = host.compile(function, shape, name)
            _write(path, code)
        host.engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        host.engine.finalize_object()
        return host.engine.get_function_address(name)
