"""Compiles a function of arrays for one device, in double precision."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import jax
import numpy as np

from lrl_agents._runtime.devices import jax_device
from lrl_agents._support.machine import memory_at_hand
from lrl_agents.errors import InputError

COMPILER_OPTIONS: dict[str, Any] = {"xla_gpu_autotune_level": 0}
"""Autotuning picks kernels by the clock, and they round differently, so runs would not repeat."""

_constants = WeakValueDictionary[tuple[Any, ...], jax.Array]()


class Device:
    def __init__(self, name: str) -> None:
        self.name, self._device = name, jax_device(name)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """JAX's settings are the user's too, so they change only in here."""
        try:
            with (
                jax.enable_x64(),
                jax.default_device(self._device),
                jax.default_matmul_precision("highest"),
                jax.numpy_dtype_promotion("standard"),
                jax.numpy_rank_promotion("allow"),
                jax.transfer_guard("allow"),
                jax.disable_jit(False),
                jax.check_tracer_leaks(False),
                jax.debug_nans(False),
                jax.debug_infs(False),
            ):
                yield
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # Later calls raise the second.
            if "RESOURCE_EXHAUSTED" not in str(error) or isinstance(error, InputError):
                raise
            raise InputError(f"The device {self.name} has too little memory: {error}") from None

    def _free_memory(self) -> int:
        if (stats := self._device.memory_stats()) and "bytes_limit" in stats:
            return int(stats["bytes_limit"] - stats["bytes_in_use"])
        return memory_at_hand()

    def require_memory(self, size: int) -> None:
        if size > (free := self._free_memory()):
            raise InputError(
                f"The device {self.name} has too little memory: this run needs at least "
                f"{size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free."
            )

    def put(self, arrays: Any) -> Any:
        with self.in_use():
            # On the processor, JAX would share the memory of an array that may yet change.
            return jax.block_until_ready(jax.device_put(arrays, self._device, may_alias=False))

    def _constant(self, array: Any) -> jax.Array:
        """Functions share the tables that they have in common, also across runs."""
        table = np.asarray(array, order="C")
        key = self._device, table.shape, table.dtype, hashlib.sha256(table.data).digest()
        if (held := _constants.get(key)) is None:
            held = _constants[key] = self.put(table)
        return held

    def compiled(self, function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
        """`function`, for arguments like `examples`. A call returns once its results are ready."""
        with self.in_use():
            try:
                traced, form = jax.make_jaxpr(function, return_shape=True)(*examples)
            except InputError as error:  # Without JAX's note on its own frames.
                raise InputError(*error.args) from None
            # As arguments, a game's tables stay out of the program, which would take long to build.
            constants = [self._constant(each) for each in traced.consts]
            flat = jax.jit(partial(jax.core.eval_jaxpr, traced.jaxpr))
            program = flat.lower(constants, *jax.tree.leaves(examples)).compile(COMPILER_OPTIONS)
        needs: Any = program.memory_analysis()
        result = jax.tree.structure(form)
        self.require_memory(needs.temp_size_in_bytes + needs.output_size_in_bytes)

        def call(*arguments: Any) -> Any:
            with self.in_use():
                found = program(constants, *jax.tree.leaves(arguments))
                return jax.tree.unflatten(result, jax.block_until_ready(found))

        return call
