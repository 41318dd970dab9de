"""Writes one LLVM function as text: loops, and arithmetic on `lanes` doubles at once.

Every value is a double, or a vector of them. A condition is 0 or 1, which LLVM sees through.
In a batch, each number is a *cell* with a double for each of `games`, and `lanes` stays 1.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

_BINARY = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "floor": "floor", "ceil": "ceil"}
_COMPARISONS = {
    "less": "olt",
    "less_equal": "ole",
    "greater": "ogt",
    "greater_equal": "oge",
    "equal": "oeq",
    "not_equal": "une",
}
_LOGIC = {"logical_and": "and", "logical_or": "or"}
_LOG_2_HEAD = math.floor(math.log(2) * 2**32) / 2**32  # Its multiples are exact.
_LOG_2_TAIL = 1.9082149292705877e-10
NEUTRAL = {"add": "0.0", "maximum": "0xFFF0000000000000", "minimum": "0x7FF0000000000000"}


def _bits(value: float) -> int:
    return struct.unpack("Q", struct.pack("d", value))[0]


class FunctionText:
    """The function `i64 @NAME(ptr %words)`. Each method adds code, and returns its value's name."""

    def __init__(self, games: int = 1) -> None:
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._declared: dict[str, str] = {}
        self._count = 0
        self.games, self.lanes = games, 1
        self.cell = self.of()
        self.active = "1"
        """How many of the lanes hold entries. The rest are never loaded or stored."""
        self._mask = ""

    def _body(self, result: str) -> str:
        return "\n".join(["nounwind {", *self._entry, *self._lines, f"ret {result}", "}\n"])

    def text(self) -> str:
        declared = "\n".join(self._declared.values())
        return f"{declared}\ndefine i64 @NAME(ptr %words) {self._body('i64 0')}"

    @contextmanager
    def function(self, parameters: str) -> Iterator[str]:
        """Within this block, code goes into a new function that returns nothing."""
        name, outside = f"@{self._name()}", (self._entry, self._lines)
        self._entry, self._lines = [], []
        yield name
        self._declared[name] = f"define internal void {name}({parameters}) {self._body('void')}"
        self._entry, self._lines = outside

    def _name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, expression: str) -> str:
        name = f"%{self._name()}"
        self._lines.append(f"{name} = {expression}")
        return name

    def call(self, result: str, function: str, *arguments: tuple[str, str]) -> str:
        kinds = ", ".join(kind for kind, _ in arguments)
        self._declared[function] = f"declare {result} @{function}({kinds})"
        call = f"call {result} @{function}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.let(call)
        self.do(call)
        return ""

    def variable(self, kind: str, start: str | None = None) -> str:
        name = f"%{self._name()}"
        self._entry.append(f"{name} = alloca {kind}")
        if start is not None:
            self.do(f"store {kind} {start}, ptr {name}")
        return name

    def zeros(self) -> str:
        """The address of a vector of them."""
        kind = f"[{8 * self.games} x double]"
        self._declared["zeros"] = f"@zeros = internal constant {kind} zeroinitializer, align 64"
        return "@zeros"

    def at(self, array: str, index: str | int, kind: str = "") -> str:
        return self.let(f"getelementptr {kind or self.cell}, ptr {array}, i64 {index}")

    def item(self, array: str, index: str | int, kind: str = "") -> str:
        align = "" if kind else ", align 8"
        return self.let(f"load {kind or self.cell}, ptr {self.at(array, index, kind)}{align}")

    def put(self, cell: str, address: str) -> None:
        self.do(f"store {self.cell} {cell}, ptr {address}, align 8")

    def fixed(self, array: str, index: str | int, kind: str) -> str:
        """An item of an array that never changes."""
        return self.let(f"load {kind}, ptr {self.at(array, index, kind)}, !invariant.load !{{}}")

    def word(self, index: int, kind: str = "ptr") -> str:
        return self.fixed("%words", index, kind)

    # Control

    @contextmanager
    def loop_while(self, condition: Callable[[], str]) -> Iterator[None]:
        name = self._name()
        self.do(f"br label %{name}.test\n{name}.test:")
        self.do(f"br i1 {condition()}, label %{name}.body, label %{name}.done\n{name}.body:")
        yield
        self.do(f"br label %{name}.test\n{name}.done:")

    @contextmanager
    def count_to(self, stop: str, step: int = 1, start: str = "0") -> Iterator[str]:
        """A loop. It runs at least once."""
        counter, name = self.variable("i64", start), self._name()
        self.do(f"br label %{name}.body\n{name}.body:")
        yield (index := self.let(f"load i64, ptr {counter}"))
        following = self.let(f"add nsw i64 {index}, {step}")
        self.do(f"store i64 {following}, ptr {counter}")
        more = self.let(f"icmp slt i64 {following}, {stop}")
        self.do(f"br i1 {more}, label %{name}.body, label %{name}.done\n{name}.done:")

    def each_of(self, count: int | str) -> Iterator[int | str]:
        """A loop's index, or if `count` is known already, each index in turn."""
        if isinstance(count, int):
            yield from range(count)
            return
        with self.count_to(count) as index:
            yield index

    def cases(self, value: str, known: Sequence[int]) -> Iterator[int | str]:
        """A branch for each of the `known` values, and then one for any other."""
        name = self._name()
        table = " ".join(f"i64 {each}, label %{name}.{each}" for each in known)
        self.do(f"switch i64 {value}, label %{name}.other [{table}]")
        values: list[int | str] = [*known, value]
        for each in values:
            label = each if isinstance(each, int) else "other"
            self.do(f"{name}.{label}:")
            yield each
            self.do(f"br label %{name}.done")
        self.do(f"{name}.done:")

    def return_if(self, condition: str, status: str | int) -> None:
        name = self._name()
        self.do(f"br i1 {condition}, label %{name}.stop, label %{name}.on")
        self.do(f"{name}.stop:\nret i64 {status}\n{name}.on:")

    # Vectors

    @property
    def _width(self) -> int:
        return self.lanes * self.games

    def of(self, kind: str = "double") -> str:
        return kind if self._width == 1 else f"<{self._width} x {kind}>"

    @property
    def _suffix(self) -> str:
        return "f64" if self._width == 1 else f"v{self._width}f64"

    def in_each_lane(self, cell: str) -> str:
        return cell if self.lanes == 1 else self.spread(cell)

    def spread(self, scalar: str, kind: str = "double") -> str:
        if self._width == 1:
            return scalar
        vector = self.of(kind)
        first = self.let(f"insertelement {vector} poison, {kind} {scalar}, i32 0")
        everywhere = f"{self.of('i32')} zeroinitializer"
        return self.let(f"shufflevector {vector} {first}, {vector} poison, {everywhere}")

    def compare_lane_numbers(self, relation: str, number: str) -> str:
        numbers = ", ".join(f"i64 {lane}" for lane in range(self.lanes))
        numbers = "zeroinitializer" if self.lanes == 1 else f"<{numbers}>"
        return self.let(f"icmp {relation} {self.of('i64')} {numbers}, {self.spread(number, 'i64')}")

    def limit_lanes(self, left: str) -> None:
        """From here on, use no more than `left` of the lanes."""
        self.active = self.call("i64", "llvm.smin.i64", ("i64", left), ("i64", str(self.lanes)))
        self._mask = self.compare_lane_numbers("slt", left)

    def load(self, address: str, masked: bool = True) -> str:
        if self.lanes == 1 or not masked:
            return self.let(f"load {self.of()}, ptr {address}, align 8")
        rest = ("i32", "8"), (self.of("i1"), self._mask), (self.of(), "zeroinitializer")
        return self.call(self.of(), f"llvm.masked.load.{self._suffix}.p0", ("ptr", address), *rest)

    def store(self, value: str, address: str, masked: bool = True) -> None:
        if self.lanes == 1 or not masked:
            return self.do(f"store {self.of()} {value}, ptr {address}, align 8")
        rest = ("ptr", address), ("i32", "8"), (self.of("i1"), self._mask)
        self.call("void", f"llvm.masked.store.{self._suffix}.p0", (self.of(), value), *rest)
        return None

    def index(self, indices: str, at: str | int) -> str:
        return self.let(f"zext i32 {self.fixed(indices, at, 'i32')} to i64")

    def gather(self, array: str, indices: str) -> str:
        """`array[indices[lane]]` in every lane, active or not."""
        items = [self.item(array, self.index(indices, lane)) for lane in range(self.lanes)]
        vector = self.in_each_lane(items[0])
        for lane, item in enumerate(items[1:], 1):
            vector = self.let(f"insertelement {self.of()} {vector}, double {item}, i32 {lane}")
        return vector

    def by_lane(self, vector: str) -> str:
        """An array of the lanes, to be read with `item`."""
        return self.variable(self.of(), vector)

    def where_active(self, value: str, otherwise: str) -> str:
        return value if self.lanes == 1 else self._select(self._mask, value, self.spread(otherwise))

    def where_bits(self, bits: str, yes: str, no: str) -> str:
        """`bits` is an integer with one for each lane."""
        if self.lanes == 1:
            return self.choose(bits, yes, no)
        return self._select(self.let(f"bitcast i{self.lanes} {bits} to {self.of('i1')}"), yes, no)

    def choose(self, condition: str, yes: str, no: str, kind: str = "") -> str:
        """By one condition for all lanes."""
        kind = kind or self.of()
        return self.let(f"select i1 {condition}, {kind} {yes}, {kind} {no}")

    # Arithmetic

    def holds(self, value: str) -> str:
        return self.let(f"fcmp une {self.of()} {value}, zeroinitializer")

    def holds_for_any(self, cell: str) -> str:
        bits = self.let(f"bitcast {self.of('i1')} {self.holds(cell)} to i{self.games}")
        return self.let(f"icmp ne i{self.games} {bits}, 0")

    def as_number(self, condition: str) -> str:
        return self.let(f"uitofp {self.of('i1')} {condition} to {self.of()}")

    def _select(self, condition: str, yes: str, no: str) -> str:
        return self.let(f"select {self.of('i1')} {condition}, {self.of()} {yes}, {self.of()} {no}")

    def compute(self, op: str, *values: str) -> str:
        """One of NumPy's elementwise functions. Arithmetic is done exactly as written."""
        kind, listed = self.of(), ", ".join(values)
        if op in ("same", "fill"):
            return values[0]
        if op in _BINARY:
            return self.let(f"{_BINARY[op]} {kind} {listed}")
        if op == "negative":
            return self.let(f"fneg {kind} {listed}")
        if op in _INTRINSICS:
            return self.call(kind, f"llvm.{_INTRINSICS[op]}.{self._suffix}", (kind, listed))
        if op in _COMPARISONS:
            return self.as_number(self.let(f"fcmp {_COMPARISONS[op]} {kind} {listed}"))
        if op in _LOGIC:
            conditions = ", ".join(map(self.holds, values))
            return self.as_number(self.let(f"{_LOGIC[op]} {self.of('i1')} {conditions}"))
        if op == "logical_not":
            return self.compute("equal", values[0], "zeroinitializer")
        if op == "where":
            return self._select(self.holds(values[0]), *values[1:])
        if op in ("maximum", "minimum"):  # A NaN wins, so that a rule's mistake is not hidden.
            first_wins = self.let(f"fcmp {'ogt' if op == 'maximum' else 'olt'} {kind} {listed}")
            is_nan = self.let(f"fcmp uno {kind} {values[0]}, zeroinitializer")
            return self._select(is_nan, values[0], self._select(first_wins, *values))
        if op in ("exp", "log") and self._width > 1:  # The C library takes one number at a time.
            return (self._exp if op == "exp" else self._log)(*values)
        return self._from_c("pow" if op == "power" else op, values)

    def _from_c(self, function: str, values: Sequence[str]) -> str:
        arrays, result = [self.by_lane(value) for value in values], self.variable(self.of())

        def at_lane(lane: int | str) -> str:
            items = [("double", self.item(array, lane, "double")) for array in arrays]
            return self.call("double", function, *items)

        count = self.active if self.lanes > 1 else str(self.games)
        if self.games > 1:  # Games often agree, as on the round's number, and one call will do.
            self.store(self.spread(at_lane(0)), result)
            differ = "zeroinitializer"
            for value, array in zip(values, arrays, strict=True):
                first = self.spread(self.item(array, 0, "double"))
                differ = self.compute("add", differ, self.compute("not_equal", value, first))
            count = self.choose(self.holds_for_any(differ), count, "1", "i64")
        with self.count_to(count) as lane:
            self.do(f"store double {at_lane(lane)}, ptr {self.at(result, lane, 'double')}")
        return self.load(result, masked=False)

    def _number(self, value: float) -> str:
        return self.spread(f"0x{_bits(value):016X}")

    def _with(self, op: str, value: str, number: float) -> str:
        return self.compute(op, value, self._number(number))

    def _multiply_add(self, value: str, factor: str, term: str) -> str:
        values = [(self.of(), each) for each in (value, factor, term)]
        return self.call(self.of(), f"llvm.fmuladd.{self._suffix}", *values)

    def _polynomial(self, x: str, coefficients: Sequence[float]) -> str:
        total = self._number(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self._multiply_add(total, x, self._number(coefficient))
        return total

    def _on_bits(self, value: str, *steps: tuple[str, int]) -> str:
        whole = self.of("i64")
        bits = self.let(f"bitcast {self.of()} {value} to {whole}")
        for op, operand in steps:
            bits = self.let(f"{op} {whole} {bits}, {self.spread(str(operand), 'i64')}")
        return self.let(f"bitcast {whole} {bits} to {self.of()}")

    def _exp(self, x: str) -> str:
        """`2ⁿ exp(r)`, with `r` small enough for a short Taylor series."""
        x = self._with("minimum", self._with("maximum", x, -746), 710)
        n = self.compute(
            "floor", self._with("add", self._with("multiply", x, 1 / math.log(2)), 0.5)
        )
        for part in (_LOG_2_HEAD, _LOG_2_TAIL):
            x = self._multiply_add(n, self._number(-part), x)
        result = self._polynomial(x, [1 / math.factorial(k) for k in range(14)])
        half = self.compute("floor", self._with("multiply", n, 0.5))  # 2ⁿ itself may overflow.
        for exponent in (half, self.compute("subtract", n, half)):
            power = self._on_bits(self._with("add", exponent, 2.0**52 + 1023), ("shl", 52))
            result = self.compute("multiply", result, power)
        return result

    def _log(self, x: str) -> str:
        """`n log 2 + 2 artanh(s)`, where `x = 2ⁿ (1 + s) / (1 - s)` and `s` is small."""
        tiny = self._with("less", x, 2.0**-900)
        scaled = self.compute("where", tiny, self._with("multiply", x, 2.0**200), x)
        shift = ("add", _bits(1.0) - _bits(0.5**0.5))
        n = self._on_bits(scaled, shift, ("lshr", 52), ("or", _bits(2.0**52)))
        n = self._multiply_add(tiny, self._number(-200), self._with("subtract", n, 2.0**52 + 1023))
        m = self._on_bits(scaled, shift, ("and", 2**52 - 1), ("add", _bits(0.5**0.5)))
        s = self.compute("divide", self._with("subtract", m, 1), self._with("add", m, 1))
        series = self._polynomial(self.compute("multiply", s, s), [2 / k for k in range(1, 23, 2)])
        result = self._multiply_add(
            n, self._number(math.log(2)), self.compute("multiply", s, series)
        )
        result = self.compute("where", self._with("less", x, math.inf), result, x)
        result = self.compute("where", self._with("equal", x, 0), self._number(-math.inf), result)
        return self.compute("where", self._with("less", x, 0), self._number(math.nan), result)
