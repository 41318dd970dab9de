"""A stand-in for a NumPy array, which has its back end record what is done to it."""

import operator
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from lrl_agents.errors import InputError

_LIBRARIES = Path(__file__).parents[2], Path(np.__file__).parent

_CONDITIONS = [
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "equal",
    "not_equal",
    "logical_and",
    "logical_or",
    "logical_not",
]
ELEMENTWISE = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "negative",
    "absolute",
    "sqrt",
    "floor",
    "ceil",
    "maximum",
    "minimum",
    "exp",
    "log",
    "log1p",
    "expm1",
    "tanh",
    "power",
    "hypot",
    "fmod",
    *_CONDITIONS,
]
"""The back ends implement these, `where` and `fill`. All else is spelled with them."""
_ON_CONDITIONS: dict[str, Callable[..., Any]] = {
    "add": np.logical_or,
    "maximum": np.logical_or,
    "bitwise_or": np.logical_or,
    "multiply": np.logical_and,
    "minimum": np.logical_and,
    "bitwise_and": np.logical_and,
    "bitwise_xor": np.not_equal,
    "invert": np.logical_not,
}
"""What NumPy makes of these when every operand is true or false."""


def users_line(frames: Sequence[traceback.FrameSummary]) -> str:
    """The innermost of `frames` that is not in this library or NumPy, as the start of a message."""
    for frame in reversed(frames):
        if not any(map(Path(frame.filename).is_relative_to, _LIBRARIES)):
            return f"{frame.filename}, line {frame.lineno}: "
    return ""


def mistake(problem: str) -> InputError:
    return InputError(users_line(traceback.extract_stack()) + problem)


def _remainder(value: Any, divisor: Any) -> Any:
    rest = np.fmod(value, divisor)
    return np.where(rest * divisor < 0, rest + divisor, rest)


def _log_add_exp(a: Any, b: Any) -> Any:
    return np.where(a == b, a + np.log(2), np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))))


def _clip(
    value: Any, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Any:
    for limit, bound in zip([np.maximum, np.minimum] * 2, (min, max, a_min, a_max), strict=True):
        value = value if bound is None else limit(value, bound)
    return value


def _norm(vector: Any, ord: float | None = None, axis: int | None = None) -> Any:
    if ord in (np.inf, -np.inf):
        return abs(vector).max(axis) if ord == np.inf else abs(vector).min(axis)
    if ord == 0:
        return (vector != 0).sum(axis)
    if vector.fold is None and vector.ndim > 1 and ord is not None:
        raise _unknown("the norm of a matrix")
    return (abs(vector) ** (ord or 2)).sum(axis) ** (1 / (ord or 2))


def _dot(left: Any, right: Any) -> Any:
    if np.ndim(left) != 1 or np.ndim(right) != 1:
        raise mistake("A compiled rule takes dot products only of two whole vectors.")
    products = left * right
    return products.any() if products.is_condition else products.sum()


def is_condition(value: Any) -> bool:
    return value.is_condition if isinstance(value, Traced) else np.asarray(value).dtype == bool


def _elementwise(op: str, *values: Any) -> "Traced":
    backend = next(value for value in values if isinstance(value, Traced)).backend
    result = backend.elementwise(op, values)
    chooses_conditions = op == "where" and all(map(is_condition, values[1:]))
    result.is_condition = op in _CONDITIONS or chooses_conditions
    return result


def _where(condition: Any, *choices: Any) -> "Traced":
    if len(choices) != 2:
        raise _unknown("np.where without its two choices")
    return _elementwise("where", condition, *choices)


def _full_like(like: "Traced", value: Any, dtype: Any = None) -> "Traced":
    return _elementwise("fill", value, like).astype(dtype or (bool if like.is_condition else float))


def _method(name: str) -> Callable[..., Any]:
    return lambda value, *arguments, **options: getattr(value, name)(*arguments, **options)


_SPELLED: dict[str, Callable[..., Any]] = {
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "positive": lambda x: x.copy(),
    "fabs": np.absolute,
    "sign": lambda x: np.where(x > 0, 1.0, np.where(x < 0, -1.0, x)),
    "log2": lambda x: np.log(x) / np.log(2),
    "log10": lambda x: np.log(x) / np.log(10),
    "logaddexp": _log_add_exp,
    "remainder": _remainder,
    "floor_divide": lambda x, y: np.floor((x - x % y) / y + 0.5),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == np.inf,
    "isfinite": lambda x: abs(x) < np.inf,
    "exp2": lambda x: 2.0**x,
    "matmul": _dot,
    "dot": _dot,
    "clip": _clip,
    "norm": _norm,
    "where": _where,
    "full_like": _full_like,
    "zeros_like": lambda x, dtype=None: _full_like(x, 0.0, dtype),
    "ones_like": lambda x, dtype=None: _full_like(x, 1.0, dtype),
    "amax": _method("max"),
    "amin": _method("min"),
    **{name: _method(name) for name in ("sum", "max", "min", "mean", "any", "all", "copy")},
    **{name: operator.attrgetter(name) for name in ("shape", "ndim", "size")},
}
_CHEAP_POWERS: dict[float, Callable[..., Any]] = {
    1: np.copy,
    2: np.square,
    0.5: np.sqrt,
    -1: np.reciprocal,
}


def _unknown(what: str) -> InputError:
    return mistake(
        f"A compiled rule cannot use {what}. It has NumPy's elementwise arithmetic, where, sums, "
        "maxima and dot products, and the tree's passes and folds. For anything else, write a "
        "class with next_strategy() and observe_utility(u)."
    )


class Traced(NDArrayOperatorsMixin):
    """`value` is the back end's. Inside a fold, `fold` is that fold and axis 0 is the actions."""

    __slots__ = ("_owner", "_views", "backend", "fold", "is_condition", "shape", "value")

    def __init__(self, backend: Any, value: Any, shape: tuple[int, ...], fold: Any = None) -> None:
        self.backend: Any = backend
        self.value, self.shape, self.fold = value, shape, fold
        self.is_condition = False
        """Whether NumPy would hold booleans here. A back end has only numbers."""
        self._owner: tuple[Traced, Any] | None = None
        """For a slice: the vector whose entries it shares, and their positions there."""
        self._views: tuple[tuple[Traced, Any], ...] = ()

    def __array_ufunc__(self, ufunc: Any, method: str, *values: Any, **options: Any) -> Any:
        name, (target,) = ufunc.__name__, options.pop("out", (None,))
        if method != "__call__" or options:
            raise _unknown(f"np.{name}.{method}" if not options else f"{min(options)}=")
        if isinstance(target, np.ndarray):
            raise mistake(
                "A compiled rule cannot write into a plain array. Write `a = a + b` in place of "
                "`a += b` or `out=a`, and keep in the state whatever must last."
            )
        if name == "power" and isinstance(values[1], int | float) and values[1] in _CHEAP_POWERS:
            result = _CHEAP_POWERS[values[1]](values[0])
        elif name in _ON_CONDITIONS and all(map(is_condition, values)):
            result = _ON_CONDITIONS[name](*values)
        elif name in ELEMENTWISE:
            result = _elementwise(name, *values)
        elif name in _ON_CONDITIONS:
            raise mistake(
                "& | ^ ~ take conditions, and the state holds only numbers. Write `flag != 0` "
                "for a flag, and `t % 2` for a counter's parity."
            )
        else:
            result = self.__array_function__(ufunc, (), values, {})
        if target is None or not target.shape:
            return result
        target._overwrite(result if result.shape else np.full_like(target, result))
        return target

    def _overwrite(self, new: "Traced") -> None:
        """As with `+=` on an array, every name for it and every slice of it sees the change."""
        if self._owner is not None:
            owner, positions = self._owner
            owner[positions] = new
            return
        self.value = (new != 0 if self.is_condition else new).value
        for view, positions in self._views:
            view.value = self.backend.take(self, positions).value

    def _of_this_kind(self, result: "Traced") -> "Traced":
        result.is_condition = self.is_condition
        return result

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        if function.__name__ not in _SPELLED:
            raise _unknown(f"np.{function.__name__}")
        return _SPELLED[function.__name__](*values, **options)

    def _reduce(self, how: str, axis: int | None) -> "Traced":
        if self.fold is not None and axis != 0:
            raise mistake("Inside a fold, reduce over an infoset's actions, with axis=0.")
        if self.fold is None and axis is not None and (axis not in (0, -1) or self.ndim != 1):
            raise _unknown(f"axis={axis} here")
        result = self.backend.reduce(how, self) if self.shape else self.astype(float)
        return result if how == "add" else self._of_this_kind(result)

    def sum(self, axis: int | None = None) -> "Traced":
        return self._reduce("add", axis)

    def max(self, axis: int | None = None) -> "Traced":
        return self._reduce("maximum", axis)

    def min(self, axis: int | None = None) -> "Traced":
        return self._reduce("minimum", axis)

    def mean(self, axis: int | None = None) -> Any:
        return self.sum(axis) / (self.size if self.fold is None else np.ones_like(self).sum(axis))

    def any(self, axis: int | None = None) -> Any:
        return (self != 0).max(axis)

    def all(self, axis: int | None = None) -> Any:
        return (self != 0).min(axis)

    def copy(self) -> "Traced":
        return self._of_this_kind(self.astype(float))

    def astype(self, kind: Any) -> "Traced":
        if np.dtype(kind) == bool:
            return self != 0
        if np.dtype(kind) != float and not (self.is_condition and np.dtype(kind) == int):
            raise _unknown(f"the type {np.dtype(kind)}")
        return Traced(self.backend, self.value, self.shape, self.fold)

    dot, clip = _dot, _clip

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        if self.fold is not None:
            raise mistake("Inside a fold, count the actions with np.ones_like(x).sum(axis=0).")
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> "Traced":
        if self.fold is not None:
            if not (isinstance(index, int) and index == 0):
                raise mistake("Inside a fold, the only index is [0], for the first action.")
            return self._of_this_kind(self.backend.reduce("first", self))
        positions = self._positions(index)
        result = self._of_this_kind(self.backend.take(self, positions))
        if isinstance(index, slice) or index is ...:
            owner, places = self._owner or (self, np.arange(self.size))
            result._owner = owner, places[positions]
            owner._views += ((result, places[positions]),)
        return result

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, Traced) and index.is_condition and not np.ndim(value):
            self._overwrite(_elementwise("where", index, value, self))
            return
        if self.fold is not None:
            raise mistake("Inside a fold, change entries with np.where.")
        positions, source = self._positions(index), np.full(self.size, -1)
        if np.ndim(value) and np.shape(value) != np.shape(positions):
            raise mistake(f"{np.size(positions)} entries cannot take the shape {np.shape(value)}.")
        source[positions] = np.arange(np.size(positions)).reshape(np.shape(positions))
        if source.max() >= 0:
            value = value if isinstance(value, Traced) else np.asarray(value)
            spread = value[np.maximum(source, 0)] if value.ndim else value
            self._overwrite(_elementwise("where", source >= 0, spread, self))

    def _positions(self, index: Any) -> Any:
        if isinstance(index, Traced) or self.ndim != 1:
            raise _unknown("this index; to choose entries by a condition, there is np.where")
        try:
            return range(self.size)[index] if type(index) is int else np.arange(self.size)[index]
        except IndexError:
            raise mistake(f"The index is outside a vector of {self.size} entries.") from None

    def __bool__(self) -> NoReturn:
        raise mistake(
            "A compiled rule cannot branch on a value that changes from round to round. "
            "Use np.where(condition, a, b), np.maximum or np.minimum, and & | ~ for conditions."
        )

    def __float__(self) -> NoReturn:
        raise mistake(
            "A compiled rule cannot turn a value that changes from round to round into a Python "
            "number or a plain array. Use NumPy's functions, such as np.sqrt, in place of math's."
        )

    __int__ = __index__ = __float__

    def __round__(self, digits: int | None = None) -> NoReturn:
        self.__float__()

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        self.__float__()

    def __iter__(self) -> NoReturn:
        raise _unknown("a Python loop over a vector's entries")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"A vector has no attribute {name!r}.")
        raise _unknown(f".{name}")

    def __repr__(self) -> str:
        return "<a value that is being compiled; run the rule with lrl.on_numpy to see numbers>"
