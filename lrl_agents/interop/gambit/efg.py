"""Parses the body of an .efg file into a flat tree, in one pass and without recursion."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from lrl_agents.errors import InputError
from lrl_agents.interop.gambit.numbers import distribution_of, exact_value_of, value_of
from lrl_agents.interop.gambit.scanner import Scanner
from lrl_agents.interop.openspiel.moves import CHANCE

_PLAYERS_PER_NODE = 16
"""A node costs memory for each player, so `max_nodes` is for games of up to this many."""
_MOST_DENOMINATOR_BITS = 2048

Exact = Sequence[Fraction | int]


class FileInfoset(NamedTuple):
    """An infoset as the file describes it. `player` counts from 0, or is `CHANCE`."""

    player: int
    number: int
    name: str
    actions: list[str]
    probabilities: list[float]
    position: int


@dataclass(eq=False)
class Tree:
    """A game's nodes in the file's order: each node, and then its subtrees from first to last."""

    players: list[str]
    infosets: list[FileInfoset | None] = field(default_factory=list)
    """Each node's infoset. A leaf has none."""
    parents: "array[int]" = field(default_factory=lambda: array("q"))
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    """Where each node starts in the text."""
    returns: "array[float]" = field(default_factory=lambda: array("d"))
    """Each leaf's payoffs, with those of the outcomes above it, end to end."""


@dataclass(eq=False)
class _Outcome:
    name: str
    words: list[str]
    position: int

    @cached_property
    def exact(self) -> Exact:
        return [exact_value_of(word) for word in self.words]


def _added(earned: Exact | None, outcome: _Outcome | None) -> Exact | None:
    """Sums are exact, so that stakes which cancel leave a zero-sum game zero-sum."""
    if outcome is None:
        return earned
    if earned is None:
        return outcome.exact
    sums = [before + now for before, now in zip(earned, outcome.exact, strict=True)]
    # Unlike denominators would otherwise grow all the way down a deep tree.
    return [
        each if each.denominator.bit_length() < _MOST_DENOMINATOR_BITS else Fraction(float(each))
        for each in sums
    ]


class _Parser:
    def __init__(self, scanner: Scanner, players: int) -> None:
        self._scanner, self._players = scanner, players
        self._infosets: dict[tuple[int, int], FileInfoset] = {}
        self._outcomes: dict[int, _Outcome] = {}

    def node(self) -> tuple[FileInfoset | None, _Outcome | None]:
        scanner = self._scanner
        if scanner.token not in ("p", "c", "t"):
            raise scanner.expected("a node (p, c or t)")
        kind = scanner.take()
        scanner.quoted("the node's name")
        if kind == "t":
            return None, self._outcome()
        player = CHANCE if kind == "c" else scanner.whole("a player number", 1, self._players) - 1
        return self._infoset(player), self._outcome()

    def _infoset(self, player: int) -> FileInfoset:
        scanner = self._scanner
        position, number = scanner.position, scanner.whole("an infoset number")
        name, first = scanner.optional_quoted(), self._infosets.get((player, number))
        if scanner.token == "{":
            actions, probabilities = self._actions(player)
        elif first:
            actions, probabilities = first.actions, first.probabilities
        else:
            raise scanner.error(f"infoset {number} is new here, so it needs its actions.", position)
        if first is None:
            first = FileInfoset(player, number, name or "", actions, probabilities, position)
            self._infosets[player, number] = first
        elif actions != first.actions:
            raise self._differs(f"the actions of infoset {number} differ", first, position)
        elif probabilities != first.probabilities:
            raise self._differs(f"the probabilities of infoset {number} differ", first, position)
        elif name not in (None, first.name):
            raise self._differs(f"the name of infoset {number} differs", first, position)
        return first

    def _actions(self, player: int) -> tuple[list[str], list[float]]:
        scanner = self._scanner
        if player != CHANCE:
            return scanner.names("actions"), []
        position = scanner.position
        branches = scanner.braced(
            "actions", lambda: (scanner.quoted("'}' or a name"), scanner.number("a probability"))
        )
        try:
            return [name for name, _ in branches], distribution_of([word for _, word in branches])
        except ValueError as problem:
            raise scanner.error(f"the chance probabilities {problem}.", position) from None

    def _outcome(self) -> _Outcome | None:
        scanner = self._scanner
        position, number = scanner.position, scanner.whole("an outcome number")
        name, first = scanner.optional_quoted(), self._outcomes.get(number)
        if scanner.token == "{":
            scanner.take()
            words = scanner.payoffs(self._players)
        elif number == 0:
            return None
        elif first:
            words = first.words
        else:
            raise scanner.error(f"outcome {number} is new here, so it needs its payoffs.", position)
        if number == 0:
            if any(map(value_of, words)):
                raise scanner.error("outcome 0 means no outcome, so it cannot pay.", position)
        elif first is None:
            first = self._outcomes[number] = _Outcome(name or "", words, position)
        elif words != first.words and [*map(value_of, words)] != [*map(value_of, first.words)]:
            raise self._differs(f"the payoffs of outcome {number} differ", first, position)
        elif name not in (None, first.name):
            raise self._differs(f"the name of outcome {number} differs", first, position)
        return first

    def _differs(self, problem: str, first: FileInfoset | _Outcome, position: int) -> InputError:
        line = self._scanner.line(first.position)
        return self._scanner.error(
            f"{problem} from line {line}. Make the two match, or give one another number.", position
        )


def parse_tree(scanner: Scanner, players: list[str], max_nodes: int) -> Tree:
    most_nodes = max_nodes * _PLAYERS_PER_NODE // max(len(players), _PLAYERS_PER_NODE)
    scanner.optional_quoted()
    tree, parser = Tree(players), _Parser(scanner, len(players))
    # For each branch still to be read: its parent node, and the payoffs earned on the way there.
    branches: list[tuple[int, Exact | None]] = [(-1, None)]
    while branches:
        parent, earned = branches.pop()
        if not scanner.token and parent >= 0:
            line = scanner.line(tree.positions[parent])
            raise scanner.expected(f"a node for each action on line {line}")
        node, position = len(tree.infosets), scanner.position
        infoset, outcome = parser.node()
        tree.infosets.append(infoset)
        tree.parents.append(parent)
        tree.positions.append(position)
        if infoset:
            if len(tree.infosets) + len(branches) + len(infoset.actions) > most_nodes:
                raise scanner.too_large(f"{most_nodes:,} nodes", position)
            branches += [(node, _added(earned, outcome))] * len(infoset.actions)
        elif earned is None and outcome:
            tree.returns.extend(map(value_of, outcome.words))
        else:
            tree.returns.extend(map(float, _added(earned, outcome) or [0] * len(players)))
    if scanner.token:
        raise scanner.expected("the file to end, as the tree is complete")
    return tree
