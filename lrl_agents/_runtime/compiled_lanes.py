"""Teaches Numba the values and functions of `lanes`, as LLVM's vectors."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from lrl_agents._runtime import lanes
from lrl_agents._runtime.lanes import LANES

_VECTOR, _INT = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _numbers(values: Any, kind: Any = _INT) -> Any:
    return ir.Constant(ir.VectorType(kind, LANES), list(values))


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _numbers([0] * LANES))


def _place(builder: Any, array: Any, start: Any, count: Any) -> list[Any]:
    """The address, alignment and mask that LLVM's masked loads and stores take."""
    address = builder.bitcast(builder.gep(array, [start]), _VECTOR.as_pointer())
    lane = _numbers(range(LANES), count.type)
    return [address, _INT(8), builder.icmp_signed("<", lane, _in_every_lane(builder, count))]


def _masked(builder: Any, verb: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    name = f"llvm.masked.{verb}.v{LANES}f64.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def _spread(typing_context: Any, value: Any) -> Any:
    return _LANES(types.float64), lambda _, builder, __, given: _in_every_lane(builder, *given)


@intrinsic
def _read(typing_context: Any, array: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _masked(builder, "load", _VECTOR, [*_place(builder, *given), _VECTOR(None)])

    return _LANES(types.CPointer(types.float64), types.int64, types.int64), generate


@intrinsic
def _write(typing_context: Any, array: Any, start: Any, count: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        _masked(builder, "store", ir.VoidType(), [given[3], *_place(builder, *given[:3])])
        return context.get_dummy_value()

    return types.none(types.CPointer(types.float64), types.int64, types.int64, _LANES), generate


@intrinsic
def _interleave(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        order = [lane + side for lane in range(LANES) for side in (0, LANES)]
        halves = [_numbers(order[:LANES]), _numbers(order[LANES:])]
        mixed = [builder.shuffle_vector(*given, half) for half in halves]
        return context.make_tuple(builder, signature.return_type, mixed)

    return types.UniTuple(_LANES, 2)(_LANES, _LANES), generate


def _arithmetic(instruction: str) -> Callable[..., Any]:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        return _LANES(left, right), lambda _, builder, __, two: getattr(builder, instruction)(*two)

    return lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None


def register_lanes(options: dict[str, Any]) -> None:
    implementations: dict[Any, Any] = {
        lanes.spread: lambda value: lambda value: _spread(value),
        lanes.read: lambda array, at, count: lambda array, at, count: _read(array, at, count),
        lanes.write: lambda array, at, count, x: (
            lambda array, at, count, x: _write(array, at, count, x)
        ),
        lanes.interleave: lambda left, right: lambda left, right: _interleave(left, right),
        operator.add: _arithmetic("fadd"),
        operator.sub: _arithmetic("fsub"),
        operator.mul: _arithmetic("fmul"),
    }
    for function, implementation in implementations.items():
        overload(function, jit_options=options, strict=False)(implementation)
