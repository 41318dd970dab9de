"""Reads the body of an .nfg file, in payoff form or in outcome form."""

import math
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents.games.normal_form import normal_form_game
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.gambit.names import distinct
from lrl_agents.interop.gambit.numbers import values_of
from lrl_agents.interop.gambit.scanner import QUOTED, Item, Scanner

_MOST_PLAYERS = 32  # The table has an axis for each, and NumPy allows few.
_OUTCOME = re.compile(rf'[\s,]*+\{{\s*+(?:{QUOTED})?([^{{}}"]*+)\}}')

# Tables run to millions of entries, so each list is first read in bulk. Only a list with a fault
# is read again token by token, which finds the line.


def read_nfg(scanner: Scanner, players: list[str], max_nodes: int) -> SequenceFormGame:
    start = scanner.position
    if len(players) > _MOST_PLAYERS:
        raise scanner.error(f"a table can have {_MOST_PLAYERS} players, not {len(players):,}.")
    strategies = scanner.braced("strategies", lambda: _strategies(scanner))
    if len(strategies) != len(players):
        raise scanner.error(
            f"there are {len(players)} players, but strategies for {len(strategies)}.", start
        )
    shape = [each if isinstance(each, int) else len(each) for each in strategies]
    cells = math.prod(shape)
    if cells > max_nodes:
        raise scanner.too_large(f"{max_nodes:,} cells in its table", start)

    scanner.optional_quoted()
    if scanner.token == "{":
        outcomes = _outcomes(scanner, len(players))
        payoffs = outcomes[_outcome_numbers(scanner, cells, len(outcomes) - 1)]
    else:
        payoffs = _payoffs(scanner, cells * len(players))
    return normal_form_game(
        # The player varies fastest, then the first player's strategy, then the second's.
        payoffs.reshape(*reversed(shape), len(players)).T,
        name=scanner.name,
        player_names=players,
        action_names=[
            distinct([""] * each if isinstance(each, int) else each) for each in strategies
        ],
    )


def _strategies(scanner: Scanner) -> list[str] | int:
    if scanner.token == "{":
        return scanner.names("strategies")
    return scanner.whole("'}' or a count of strategies", 1)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _outcomes(scanner: Scanner, players: int) -> Floats:
    """The payoffs by outcome number. Outcome 0 pays nothing."""
    scanner.take()
    words, position = ["0"] * players, scanner.position
    while (match := _OUTCOME.match(scanner.text, position)) and (
        len(row := _words(match[1])) == players
    ):
        words += row
        position = match.end()
    try:
        values = values_of(words)
        scanner.seek(position)
    except ValueError:
        values = np.zeros(players)

    def outcome() -> list[str]:
        scanner.skip("{", "before an outcome, or '}' after the last")
        scanner.optional_quoted()
        return scanner.payoffs(players)

    rest = [word for row in scanner.until_brace(outcome) for word in row]
    return np.append(values, values_of(rest)).reshape(-1, players)


def _payoffs(scanner: Scanner, count: int) -> Floats:
    words = _words(scanner.text[scanner.position :])
    if len(words) == count:
        with suppress(ValueError):
            return values_of(words)
    return values_of(_one_by_one(scanner, count, "payoffs", lambda: scanner.number("a payoff")))


def _outcome_numbers(scanner: Scanner, count: int, highest: int) -> list[int]:
    words = _words(scanner.text[scanner.position :])
    digits = "".join(words)
    if len(words) == count and digits.isascii() and digits.isdigit():
        with suppress(ValueError):
            if max(numbers := list(map(int, words))) <= highest:
                return numbers
    return _one_by_one(
        scanner, count, "outcome numbers", lambda: scanner.whole("an outcome number", 0, highest)
    )


def _one_by_one(scanner: Scanner, count: int, what: str, read: Callable[[], Item]) -> list[Item]:
    """The `count` items that end the file."""
    items: list[Item] = []
    while scanner.token and len(items) < count:
        items.append(read())
    if len(items) < count:
        raise scanner.error(
            f"the table needs {count:,} {what}, but the file ends after {len(items):,}."
        )
    if scanner.token:
        raise scanner.expected(f"the file to end after the table's {count:,} {what}")
    return items
