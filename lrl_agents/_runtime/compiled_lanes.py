"""Teaches Numba the values and functions of `lanes`, as LLVM's vectors."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from lrl_agents._runtime import lanes

_INT = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, array: Any) -> None:
        self.bits = array.dtype.bitwidth
        self.count = 8 * lanes.LINE_BYTES // self.bits
        self.vector = ir.VectorType(
            ir.DoubleType() if self.bits == 64 else ir.FloatType(), self.count
        )
        self.suffix = f"v{self.count}f{self.bits}.p0"
        super().__init__(f"Lanes{self.bits}")


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _numbers(values: Iterable[int], kind: Any = _INT) -> Any:
    listed = list(values)
    return ir.Constant(ir.VectorType(kind, len(listed)), listed)


def _in_every_lane(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _numbers([0] * count))


def _address(builder: Any, kind: _Lanes, array: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(array, [start]), kind.vector.as_pointer())


def _place(builder: Any, kind: _Lanes, array: Any, start: Any, count: Any) -> list[Any]:
    """The address, alignment and mask that LLVM's masked loads and stores take."""
    count = _in_every_lane(builder, builder.trunc(count, _INT), kind.count)
    mask = builder.icmp_signed("<", _numbers(range(kind.count)), count)
    return [_address(builder, kind, array, start), _INT(4), mask]


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def _lanes_of(typing_context: Any, array: Any) -> Any:
    return types.int64(array), lambda *_: ir.IntType(64)(_Lanes(array).count)


@intrinsic
def _spread(typing_context: Any, like: Any, value: Any) -> Any:
    kind = _Lanes(like)
    return kind(like, like.dtype), lambda _, builder, __, given: _in_every_lane(
        builder, given[1], kind.count
    )


@intrinsic
def _read(typing_context: Any, array: Any, start: Any, count: Any) -> Any:
    kind = _Lanes(array)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        arguments = [*_place(builder, kind, *given), kind.vector(None)]
        return _call(builder, f"llvm.masked.load.{kind.suffix}", kind.vector, arguments)

    return kind(array, types.int64, types.int64), generate


@intrinsic
def _write(typing_context: Any, array: Any, start: Any, count: Any, values: Any) -> Any:
    kind = _Lanes(array)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        arguments = [given[3], *_place(builder, kind, *given[:3])]
        _call(builder, f"llvm.masked.store.{kind.suffix}", ir.VoidType(), arguments)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, kind), generate


@intrinsic
def _prefetch(typing_context: Any, rows: Any, index: Any) -> Any:
    kind = _Lanes(rows)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        line = _address(builder, kind, given[0], builder.mul(given[1], given[1].type(kind.count)))
        for_reading, second_level, data = map(_INT, (0, 2, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, for_reading, second_level, data])
        return context.get_dummy_value()

    return types.none(rows, types.int64), generate


@intrinsic
def _if_above(typing_context: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *given[:2]), *given[2:])

    return left(left, left, left, left), generate


@intrinsic
def _transpose(typing_context: Any, rows: Any, first: Any) -> Any:
    kind = _Lanes(rows)
    size, half = kind.count, kind.count // 2
    zipped = [lane + side for lane in range(size) for side in (0, size)]

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        start = _address(builder, kind, given[0], builder.mul(given[1], given[1].type(size)))
        places = [builder.gep(start, [_INT(lane)]) for lane in range(size)]
        square = [builder.load(place, align=4, typ=kind.vector) for place in places]
        for _ in range(half.bit_length()):  # So many perfect shuffles are a transposition.
            square = [
                builder.shuffle_vector(square[lane], square[lane + half], _numbers(order))
                for lane in range(half)
                for order in (zipped[:size], zipped[size:])
            ]
        for value, place in zip(square, places, strict=True):
            builder.store(value, place, align=4)
        return context.get_dummy_value()

    return types.none(rows, types.int64), generate


def _arithmetic(instruction: str) -> Callable[..., Any]:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _, builder, __, two: getattr(builder, instruction)(*two)

    return lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) else None


def register_lanes(options: dict[str, Any]) -> None:
    implementations: dict[Any, Any] = {
        lanes.lanes_of: lambda a: lambda a: _lanes_of(a),
        lanes.spread: lambda a, b: lambda a, b: _spread(a, b),
        lanes.read: lambda a, b, c: lambda a, b, c: _read(a, b, c),
        lanes.write: lambda a, b, c, d: lambda a, b, c, d: _write(a, b, c, d),
        lanes.prefetch: lambda a, b: lambda a, b: _prefetch(a, b),
        lanes.if_above: lambda a, b, c, d: lambda a, b, c, d: _if_above(a, b, c, d),
        lanes.transpose: lambda a, b: lambda a, b: _transpose(a, b),
        operator.add: _arithmetic("fadd"),
        operator.sub: _arithmetic("fsub"),
        operator.mul: _arithmetic("fmul"),
        operator.truediv: _arithmetic("fdiv"),
    }
    for function, implementation in implementations.items():
        overload(function, jit_options=options, strict=False)(implementation)
