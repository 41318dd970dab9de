"""Loads the machine code of kernels and rules, from the user's cache where it can.

Numba's own cache misses a change to a callee in another file, and reading it means starting
Numba, which takes longer than a whole small run. An entry here is named by a digest of all that
went into it, so it is never stale, and processes can share the cache without a lock.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from lrl_agents._runtime.kernel import fingerprint
from lrl_agents._support.files import cache_directory, write_file

logger = logging.getLogger(__name__)
_CHECKSUM_BYTES = 32
_lock = threading.Lock()

C_FUNCTIONS = (
    *("exp", "exp2", "expm1", "log", "log1p", "pow", "tanh", "hypot", "fmod", "ldexp"),
    *("sqrt", "floor", "ceil", "fmax", "fmin", "memcpy", "memmove", "memset"),
)
"""All that our code calls outside itself. Numba would bind them, but a warm start skips Numba."""


def _bind_c_functions() -> None:
    windows = os.name == "nt"
    found = {name: ctypes.CDLL("ucrtbase" if windows else None)[name] for name in C_FUNCTIONS}
    if windows:  # A function with a large stack frame probes it.
        found["__chkstk"] = ctypes.CDLL("ntdll")["__chkstk"]
    for name, function in found.items():
        llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)


class _Host:
    """This processor, and the code loaded for it."""

    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        _bind_c_functions()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        cpu, self.features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
        features = self.features.flatten()
        self.machine = target.create_target_machine(cpu, features, opt=3, jit=True)
        self.engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self.machine)
        facts = (target.triple, cpu, features, llvmlite.__version__, Path(__file__).read_bytes())
        self.identity = hashlib.sha256(repr(facts).encode()).hexdigest()

    def emit(self, module: Any, passes: Callable[[Any], Any]) -> bytes:
        """The module's object file, after the passes that `passes(builder)` gives."""
        module.triple, module.data_layout = self.machine.triple, str(self.machine.target_data)
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self.machine, options)
        passes(builder).run(module, builder)
        # Such code might run now, with Numba loaded, and crash when read from the cache.
        for symbol in module.functions:
            name = symbol.name
            if symbol.is_declaration and name not in C_FUNCTIONS and not name.startswith("llvm."):
                raise TypeError(f"Compiled code needs {name}, which is not bound. Can it raise?")
        return self.machine.emit_object(module)


_host = functools.cache(_Host)


def vector_lanes() -> int:
    """How many doubles a rule should work on at once. Several need masked loads and stores."""
    return 8 if _host().features.get("avx") else 1


@functools.cache
def _numba_identity() -> str:
    """Numba's version and settings, and our use of it, found without importing it."""
    spec = importlib.util.find_spec("numba")
    package = Path(str(spec and spec.origin)).parent
    files = (
        package / "_version.py",
        Path(".numba_config.yaml"),
        Path(__file__).parent / "compiler.py",
        Path(__file__).parent / "compiled_lanes.py",
    )
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    return repr((settings, [path.read_bytes() for path in files if path.exists()]))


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
        write_file(path, hashlib.sha256(code).digest() + code)


def _load(title: str, source: object, build: Callable[[_Host, str], bytes]) -> int:
    """The address of the function that `build(host, name)` compiles from `source`."""
    with _lock:
        host = _host()
        name = f"{title}_{hashlib.sha256(repr((host.identity, source)).encode()).hexdigest()[:32]}"
        if address := host.engine.get_function_address(name):
            return address
        path = cache_directory() / "kernels" / f"{name}.bin"
        code = _read(path)
        if code is None:
            logger.info("Compiling the kernels for this machine. Later runs reuse them.")
            code = build(host, name)
            _write(path, code)
        host.engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        host.engine.finalize_object()
        return host.engine.get_function_address(name)


def _drop_unused(builder: Any) -> Any:
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    return passes


@functools.cache
def entry_point(function: Callable[..., Any], shape: tuple[Any, ...]) -> int:
    """The address of the code that runs the kernel `function` on arguments packed as `shape`."""

    def build(host: _Host, name: str) -> bytes:
        from lrl_agents._runtime.compiler import compile_kernel

        return host.emit(compile_kernel(function, shape, name), _drop_unused)

    source = _numba_identity(), fingerprint(function), _describe(shape)
    return _load(function.__name__.strip("_"), source, build)


def entry_point_of_text(text: str) -> int:
    """The address of the code for an LLVM function called NAME."""

    def build(host: _Host, name: str) -> bytes:
        module = llvm.parse_assembly(text.replace("@NAME", f"@{name}"))
        module.verify()
        return host.emit(module, lambda builder: builder.getModulePassManager())

    return _load("rule", text, build)
