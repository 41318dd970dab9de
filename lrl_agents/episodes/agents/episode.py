"""One player's side of an episode in progress, and the keys by which it knows observations."""

import hashlib
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from lrl_agents.learners.paths import Path

_MOST_REMEMBERED = 512

KeysAt = Callable[[Any], Sequence[int]]
"""The player's key at a state, for each kind of observation that it may be given."""
Trail = tuple[int, ...]
"""Each observation's key, followed by the action that was taken there."""


@lru_cache(maxsize=2**14)
def _short_key(observed: bytes, *legal: int) -> int:
    digest = hashlib.sha256(observed + struct.pack(f"<{len(legal)}i", *legal)).digest()
    return int.from_bytes(digest[:8]) >> 2


def key_of(observed: bytes, legal: Sequence[int]) -> int:
    """62 bits of a digest, so that a key costs the same whatever it stands for."""
    is_short = len(observed) + len(legal) <= _MOST_REMEMBERED
    return (_short_key if is_short else _short_key.__wrapped__)(observed, *legal)


@dataclass(slots=True, eq=False)
class Episode(Path):
    trail: Trail = ()
    """Empty in a foreign environment."""
    evaluating: bool = False
    """An episode that was evaluated, even in part, teaches nothing."""
    turn: int = 0
    """When it last went on, counted over all the episodes that are open with it."""

    def earn(self, reward: float) -> None:
        if self.moves:  # What comes before its first move is no result of its play.
            self.moves[-1] += reward
