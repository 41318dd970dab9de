"""The library's errors, and the checks on users' arguments that raise them."""

import difflib
import math
import numbers
import sys
import traceback
from collections.abc import Iterable
from typing import Any

import numpy as np

MOST_WHOLE = 2**62 - 1
"""The kernels count in 64 bits, and the sum of two counts must fit too."""


class LrlError(Exception):
    """Base of every error that the library raises on purpose."""


class InputError(LrlError, ValueError):
    """A game, agent, file or argument that cannot be used. The message names the cause."""


class ConvergenceError(LrlError, ArithmeticError):
    """A numerical method failed, so it has no result to offer."""


def cause_of(error: BaseException) -> str:
    """A failure on one line, with its notes. Others' exceptions keep their type and line."""
    cause = str(error)
    if not isinstance(error, LrlError):
        last = traceback.extract_tb(error.__traceback__)[-1:]
        cause = repr(error) + "".join(f" at {each.filename}:{each.lineno}." for each in last)
    return " ".join([cause, *getattr(error, "__notes__", ())])


class _Attributes(dict[str, Any]):
    """Process pools pickle exceptions. Finished work is left out, since it may not pickle."""

    work: str

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ({name: value for name, value in self.items() if name != self.work},)


def hand_over(error: BaseException, name: str, work: object) -> None:
    """Let whoever catches `error` have the work that was finished, as its attribute `name`."""
    error.add_note(f"What was finished is in this exception's attribute `{name}`.")
    attributes = _Attributes(vars(error), **{name: work})
    attributes.work = name
    error.__dict__ = attributes


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid ones."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), choices, n=3):
        hint = f"Did you mean {' or '.join(map(repr, nearest))}?"
    elif not choices:
        hint = "There are none."
    elif len(choices) <= 20:
        hint = f"Choose from: {', '.join(choices)}."
    else:
        hint = f"The nearest are: {', '.join(difflib.get_close_matches(name, choices, 3, 0))}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, numbers.Real)) and not isinstance(value, bool)


def _fits_a_float(value: object) -> bool:
    return _is_number(value) and not (isinstance(value, int) and abs(value) > sys.float_info.max)


def number_in(name: str, value: object, low: float, high: float) -> float:
    """`value` as a float in [low, high]."""
    if _fits_a_float(value) and low <= value <= high:  # type: ignore[operator]
        return float(value)  # type: ignore[arg-type]
    raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def positive(name: str, value: object, *words: str) -> float:
    """`value` as a finite float above zero. `words` are the caller's other valid values."""
    if _fits_a_float(value) and 0 < value < math.inf:  # type: ignore[operator]
        return float(value)  # type: ignore[arg-type]
    others = "".join(f" or {word!r}" for word in words)
    raise InputError(f"{name} must be a positive number{others}, not {value!r}.")


def whole_number(name: str, value: Any, minimum: int = 0, maximum: int = MOST_WHOLE) -> int:
    """`value` as an int from `minimum` to `maximum`. A whole float such as 1e6 counts."""
    if _is_number(value) and value > maximum:
        raise InputError(f"{name} must be a whole number of at most {maximum:,}, not {value!r}.")
    if _is_number(value) and minimum <= value and value % 1 == 0:
        return int(value)
    raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def flag(name: str, value: object) -> bool:
    """`value`, which must be True or False."""
    if isinstance(value, bool | np.bool):
        return bool(value)
    raise InputError(f"{name} must be true or false, not {value!r}.")
