"""Notices several environments that step one agent, where the rules cannot tell them apart."""

from typing import Any

from lrl_agents.errors import InputError

USE_HANDLES = "In several environments at once, give each an agent.handle() and step that."
_SAMPLE, _CHANGES_PER_SAMPLE = 16, 2**14
_ODDS = 1e12


class Callers:
    """Each sign is one that a single environment all but never gives. A handle is not watched."""

    def __init__(self, player: int) -> None:
        self._player = player
        self._tokens: dict[int, object] = {}
        self._latest: object = None
        self._changes = self._idle_ends = self._idle_before = 0
        self._odds = 1.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Callers, (self._player,)

    def hear(self, token: object) -> None:
        """An environment may keep `token`. Then it cannot come back in another's episode."""
        if token is self._latest:
            return
        if id(token) in self._tokens and self._latest is not None:
            raise InputError(
                f"Player {self._player} is being stepped by several environments or seats, and "
                f"cannot tell which episode an observation belongs to. {USE_HANDLES}"
            )
        self._latest, self._changes = token, self._changes + 1
        if not self._changes % _CHANGES_PER_SAMPLE:
            self._tokens.clear()
        if len(self._tokens) < _SAMPLE:
            self._tokens[id(token)] = token

    def end(self, has_moved: bool) -> None:
        """Environments that end together make one long episode, and then the same few with no move.

        By luck, `n` ends with no move come in a row with a chance of at most `1 / (2n + 2)`.
        """
        self._tokens.pop(id(self._latest), None)
        self._latest = None
        if not has_moved:
            self._idle_ends += 1
            return
        is_repeated = 0 < self._idle_ends == self._idle_before
        self._odds = self._odds * (2 * self._idle_ends + 2) if is_repeated else 1.0
        self._idle_ends, self._idle_before = 0, self._idle_ends
        if self._odds > _ODDS:
            raise InputError(
                f"Player {self._player} is shown {self._idle_before + 1} ends for each episode "
                f"that it plays. Show it each end once. {USE_HANDLES}"
            )
