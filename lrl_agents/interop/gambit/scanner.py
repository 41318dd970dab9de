"""Reads a Gambit file token by token, and words its errors with the line number."""

import re
from collections.abc import Callable
from typing import TypeVar

from lrl_agents.errors import InputError
from lrl_agents.interop.gambit.numbers import value_of

QUOTED = r'"[^"\\]*+(?:\\[\s\S][^"\\]*+)*+"'
# Commas count as space. A lone quote is one that never closes; the empty token ends the file.
_TOKEN = re.compile(rf'[\s,]*+([^\s,{{}}"]++|{QUOTED}|[{{}}"]|\Z)')
_ESCAPE = re.compile(r'\\(["\\])')
_MOST_DIGITS = 100
_MOST_SHOWN = 40

Item = TypeVar("Item")


def located(name: str, line: int, problem: str) -> InputError:
    return InputError(f"{name}, line {line}: {problem}")


def shown(token: str) -> str:
    return repr(token if len(token) <= _MOST_SHOWN else f"{token[:_MOST_SHOWN]}...")


class Scanner:
    """`token` is the next token, not yet taken. `what` names the thing a method should find."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self.seek(0)

    def seek(self, position: int) -> None:
        self._matches = _TOKEN.finditer(self.text, position)
        self._match = next(self._matches)
        self.token: str = self._match[1]

    @property
    def position(self) -> int:
        """Where `token` starts. The end of the file lies just after its last token."""
        return self._match.start(1 if self.token else 0)

    def line(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def error(self, problem: str, position: int | None = None) -> InputError:
        line = self.line(self.position if position is None else position)
        return located(self.name, line, problem)

    def expected(self, what: str) -> InputError:
        if not self.token:
            return self.error(f"expected {what}, but the file ends.")
        if self.token == '"':
            return self.error("a quotation mark is never closed. Is one missing here or above?")
        return self.error(f"expected {what}, but found {shown(self.token)}.")

    def take(self) -> str:
        """Move past `token`, which must not be the end of the file."""
        token = self.token
        self._match = match = next(self._matches)
        self.token = match[1]
        return token

    def skip(self, token: str, what: str) -> None:
        if self.token != token:
            raise self.expected(f"'{token}' {what}")
        self.take()

    def optional_quoted(self) -> str | None:
        if len(self.token) < 2 or self.token[0] != '"':
            return None
        text = self.take()[1:-1]
        return _ESCAPE.sub(r"\1", text) if "\\" in text else text

    def quoted(self, what: str) -> str:
        text = self.optional_quoted()
        if text is None:
            raise self.expected(f'{what} in "quotes"')
        return text

    def whole(self, what: str, low: int = 0, high: int | None = None) -> int:
        token = self.token
        if token.isdigit() and token.isascii() and len(token) <= _MOST_DIGITS:
            value = int(token)
            if low <= value and (high is None or value <= high):
                self.take()
                return value
        span = f"{low} or more" if high is None else f"from {low} to {high}"
        raise self.expected(f"{what} ({span})")

    def number(self, what: str) -> str:
        """A valid number, as it is spelled."""
        if self.token[:1] in '{}"':
            raise self.expected(what)
        try:
            value_of(self.token)
        except ValueError as problem:
            raise self.error(f"expected {what}, but {shown(self.token)} {problem}.") from None
        return self.take()

    def braced(self, what: str, read_item: Callable[[], Item]) -> list[Item]:
        """One item or more between braces."""
        self.skip("{", f"before {what}")
        if self.token == "}":
            raise self.error(f"the list of {what} is empty.")
        return self.until_brace(read_item)

    def until_brace(self, read_item: Callable[[], Item]) -> list[Item]:
        items = []
        while self.token != "}":
            items.append(read_item())
        self.take()
        return items

    def names(self, what: str) -> list[str]:
        return self.braced(what, lambda: self.quoted("'}' or a name"))

    def payoffs(self, players: int) -> list[str]:
        """An outcome's payoffs, and its closing brace."""
        start = self.position
        words = self.until_brace(lambda: self.number("'}' or a payoff"))
        if len(words) != players:
            raise self.error(
                f"an outcome needs one payoff for each player, {players} in all, "
                f"but this one has {len(words)}.",
                start,
            )
        return words

    def too_large(self, size: str, position: int) -> InputError:
        return self.error(
            f"the game has more than {size}. To load it, raise the limit with --max-nodes "
            "(max_nodes= in Python).",
            position,
        )
