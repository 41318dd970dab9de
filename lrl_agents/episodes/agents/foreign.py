"""Reads the observations and masks of an environment that is not ours."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.episodes.agents.episode import key_of
from lrl_agents.errors import InputError
from lrl_agents.learners.paths import PathLearner

_MOST_ACTIONS = 100_000
_MASK = "action_mask"
_EXACT_IN_A_FLOAT = 2**53


def _parts(value: Any) -> Iterator[bytes]:
    """Equal observations give equal bytes, whatever the types of their numbers."""
    if isinstance(value, Mapping):
        for name in sorted(value, key=repr):
            yield repr(name).encode()
            yield from _parts(value[name])
    elif isinstance(value, tuple | list):
        yield b"(%d" % len(value)
        for item in value:
            yield from _parts(item)
    elif value is None or isinstance(value, str | bytes):
        yield repr(str(value) if isinstance(value, str) else value).encode()
    else:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise InputError(
                "An observation must be made of numbers, arrays, text, tuples and dicts, "
                f"and this one holds {type(value).__name__}: {str(value)[:60]!r}."
            )
        numbers = np.add(array, 0.0, dtype="<f8")  # This also turns -0.0 into 0.0.
        is_long = array.dtype.kind in "iu" and array.itemsize == 8
        exact = not is_long or abs(numbers).max(initial=0) < _EXACT_IN_A_FLOAT
        yield b"[%r" % (array.shape,) + (numbers if exact else array).tobytes()


@dataclass
class Foreign:
    """One agent's side of an environment. Its actions are numbered from 0, in C order."""

    name: str
    shape: list[int] | None
    """That of a `MultiDiscrete` action, and None for a `Discrete` one."""
    sizes: list[int]
    starts: list[int]
    mask_in_info: bool

    @classmethod
    def of(cls, env: Any, name: Any) -> "Foreign":
        from gymnasium import spaces

        space = env.action_space(name)
        if isinstance(space, spaces.Discrete):
            shape, sizes, starts = None, [int(space.n)], [int(space.start)]
        elif isinstance(space, spaces.MultiDiscrete):
            shape, sizes = list(space.shape), space.nvec.ravel().tolist()
            starts = space.start.ravel().tolist()
        else:
            raise InputError(
                f"The actions of {name!r} are {space}. An agent needs Discrete or MultiDiscrete."
            )
        if math.prod(sizes) > _MOST_ACTIONS:
            raise InputError(
                f"{name!r} has {math.prod(sizes):,} actions, and the limit is {_MOST_ACTIONS:,}."
            )
        info = getattr(env, "infos", {}).get(name, {})
        return cls(str(name), shape, sizes, starts, _MASK in info)

    def _legal(self, mask: Any) -> list[int]:
        actions = math.prod(self.sizes)
        if mask is None:
            return list(range(actions))
        if self.shape is not None and isinstance(mask, tuple):
            mask = reduce(np.multiply.outer, mask)
        if np.size(mask) != actions:
            raise InputError(
                f"The action_mask has {np.size(mask)} entries, and {self.name!r} {actions} actions."
            )
        flags = np.ravel(mask)
        legal = flags.nonzero()[0]
        if not set(flags[legal].tolist()) <= {1}:  # Logits have 0 for the legal actions.
            raise InputError(f"An action_mask holds 1 for legal and 0 for illegal, not {flags}.")
        return legal.tolist()

    def read(self, observation: Any, info: Mapping[str, Any] | None) -> tuple[int, list[int]]:
        """The observation's key, and the legal actions."""
        mask = observation.get(_MASK) if isinstance(observation, Mapping) else None
        if mask is None and info is not None:
            if isinstance(info.get(self.name), Mapping):
                raise InputError(f"Give step this agent's own info, infos[{self.name!r}].")
            mask = info.get(_MASK)
            self.mask_in_info |= mask is not None
        elif mask is None and self.mask_in_info:
            raise InputError("This environment's action_mask is in its info, so pass info= too.")
        legal = self._legal(mask)
        return key_of(b"|".join(_parts(observation)), legal), legal

    def action(self, number: int) -> Any:
        if self.shape is None:
            return self.starts[0] + number
        return np.add(np.unravel_index(number, self.sizes), self.starts).reshape(self.shape)


@dataclass(frozen=True, eq=False, repr=False)
class ObservedPolicy:
    """A function from one observation to the probability of every action."""

    foreign: Foreign
    learner: PathLearner
    average: bool

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> Floats:
        key, legal = self.foreign.read(observation, info)
        probabilities = np.zeros(math.prod(self.foreign.sizes))
        if legal:
            weights = self.learner.weights(self.learner.find_alone(key), len(legal), self.average)
            probabilities[legal] = np.divide(weights, sum(weights))
        return probabilities.reshape(self.foreign.sizes)
