"""A state as a flat dict of named arrays, and back. States nest tuples, dataclasses and dicts."""

import dataclasses
from collections.abc import Callable
from typing import Any


def _parts(state: Any) -> dict[Any, Any] | None:
    if isinstance(state, tuple):
        return dict(zip(getattr(state, "_fields", range(len(state))), state, strict=True))
    if isinstance(state, dict):
        return state
    if dataclasses.is_dataclass(state):
        return {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
    return None


def map_leaves(function: Callable[[str, Any], Any], state: Any, name: str = "") -> Any:
    """The same state, with `function(dotted name, leaf)` in place of each leaf."""
    if (parts := _parts(state)) is None:
        return function(name, state)
    prefix = name and f"{name}."
    mapped = {key: map_leaves(function, part, f"{prefix}{key}") for key, part in parts.items()}
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)(mapped.values())
    return mapped if isinstance(state, dict) else dataclasses.replace(state, **mapped)


def leaves(state: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    map_leaves(found.__setitem__, state)
    return found


def with_leaves(state: Any, values: dict[str, Any]) -> Any:
    return map_leaves(lambda name, _: values[name], state)
